//! The redo pointer, and the segments' life cycle.

use std::io::ErrorKind;

use flushlab_native::Native;
use flushlab_platform::{Nanos, Platform, Threads};
use flushlab_sim::Sim;
use flushlab_wal::{Counters, Lsn};

use crate::support::*;

#[test]
fn no_record_lands_after_a_redo_pointer_that_it_did_not_know() {
    let mut refusals = 0;
    for seed in 0..30 {
        let results = simulate(seed, |directory| {
            let wal = open::<Sim>(&directory, "insert_locks=3");
            backends(&wal, (6, true), |backend, session| {
                let (mut redos, mut inserts) = (Vec::new(), Vec::new());
                for _ in 0..40 {
                    let redo = session.redo();
                    Sim::compute(Nanos(Sim::random() % 3_000));
                    if backend < 2 {
                        redos.push(session.begin_checkpoint());
                    } else {
                        inserts.push((
                            redo,
                            session.insert_if_redo(redo, 0, 0, &[&[0; 900]]).unwrap(),
                        ));
                    }
                }
                (redos, inserts)
            })
        });
        let redos: Vec<_> = results.iter().flat_map(|(redos, _)| redos).collect();
        for &(known, span) in results.iter().flat_map(|(_, inserts)| inserts) {
            match span {
                Some(span) => {
                    assert!(!redos.iter().any(|&&redo| known < redo && redo <= span.start))
                }
                None => refusals += 1,
            }
        }
    }
    assert!(refusals > 0);
}

/// Cycles of about three segments. Records of one size line up with the stale ones beneath them.
fn cycles<P: Platform>(directory: &P::Directory, changes: &str) -> Counters {
    let wal = open::<P>(directory, changes);
    let mut session = wal.session().unwrap();
    let mut written = Vec::new();
    for cycle in 0..6 {
        let redo = checkpoint(&mut session, 2, 8);
        let since_redo = written.len();
        written.extend((0..190).map(|index| append(&mut session, cycle << 8 | index, 997)));
        let end = session.flush_all().unwrap();
        assert_eq!(read::<P>(directory, Some(redo)).unwrap(), written[since_redo..]);
        assert_eq!(read::<P>(directory, Some(end)).unwrap(), []);
        let kept = read::<P>(directory, None).unwrap();
        assert!(written.ends_with(&kept) && kept[0].span.start <= redo);
        assert!(segment_count(directory) <= 9);
    }
    let gone = read::<P>(directory, Some(written[0].span.start));
    assert_eq!(gone.unwrap_err().kind(), ErrorKind::NotFound);
    let (inserted, counters) = (wal.inserted(), wal.counters());
    drop((session, wal));
    assert_eq!(open::<P>(directory, changes).inserted(), inserted);
    counters
}

#[test]
fn recycled_segments_replace_new_ones_and_are_never_read_as_log() {
    let simulated =
        PATHS.map(|path| simulate(0, move |at| cycles::<Sim>(&at, &format!("io={path}"))));
    let native =
        native_paths().map(|path| natively(move |at| cycles::<Native>(&at, &format!("io={path}"))));
    for counters in native.chain(simulated) {
        assert!(counters.segments_recycled >= 13 && counters.segments_created <= 8, "{counters:?}");
    }
}

#[test]
fn without_recycling_old_segments_are_removed() {
    for changes in ["recycle=off", "recycle=off init_zero=off io=mmap"] {
        let counters = simulate(0, move |directory| cycles::<Sim>(&directory, changes));
        assert_eq!((counters.segments_recycled, counters.segments_removed), (0, 14));
    }
}

#[test]
fn a_burst_is_cut_back_to_the_maximum_size() {
    simulate(0, |directory| {
        let wal = open::<Sim>(&directory, "");
        let mut session = wal.session().unwrap();
        append(&mut session, 1, 10 * SEGMENT as usize);
        checkpoint(&mut session, 2, 4);
        let counters = wal.counters();
        assert_eq!((counters.segments_recycled, counters.segments_removed), (3, 7));
        assert_eq!(segment_count(&directory), 4);

        // All that is left of the log is the tail of that record.
        let reopened = open::<Sim>(&directory, "");
        assert_eq!(reopened.inserted(), wal.inserted());
        let mut session = reopened.session().unwrap();
        let next = append(&mut session, 2, 10);
        session.flush_all().unwrap();
        assert_eq!(read::<Sim>(&directory, None).unwrap(), [next]);
    });
}

#[test]
fn a_checkpoint_preallocates_by_the_paths_rule() {
    let files = |changes: &'static str, fill: u64| {
        simulate(0, move |directory| {
            let mut session = open::<Sim>(&directory, changes).session().unwrap();
            append(&mut session, 1, (SEGMENT * fill / 100) as usize);
            checkpoint(&mut session, 5, 8);
            segment_count(&directory)
        })
    };
    assert_eq!([files("", 70), files("", 80)], [1, 2]);
    assert_eq!([files("io=mmap mmap.preallocate=off", 70), files("io=mmap", 70)], [1, 5]);
}

#[test]
fn a_log_that_ends_with_its_segment_keeps_its_place() {
    simulate(0, |directory| {
        let mut session = open::<Sim>(&directory, "").session().unwrap();
        let filling = 8 * (8192 - 24) - 16 - 24;
        let end = [1, 2].map(|xid| append(&mut session, xid, filling).span.end)[1];
        assert_eq!(end, Lsn(3 * SEGMENT));
        checkpoint(&mut session, 2, 4);
        assert_eq!(open::<Sim>(&directory, "").inserted(), end);
    });
}

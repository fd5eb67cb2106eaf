//! What concurrent backends write reads back record for record.

use flushlab_native::Native;
use flushlab_platform::{Join, Platform};
use flushlab_sim::Sim;
use flushlab_wal::{Lsn, Options, PAGE_SIZE};

use crate::support::*;

/// Inserts, commits of both kinds and checkpoints, all at once, in two lives of one log.
fn mixed_load<P: Platform>(directory: &P::Directory, changes: &str, threads: bool, records: u32) {
    let mut written = Vec::new();
    for life in 0..2 {
        let options = Options::new(settings(&format!("writer_delay=300us {changes}")));
        let wal =
            open_with::<P>(directory, options.backends_are_threads(threads).keep_segments(true));
        let (writer, start) = (start_writer(&wal, !threads), wal.inserted());
        let entries = backends(&wal, (6, !threads), move |backend, session| {
            let step = |index| {
                let entry = append(session, life << 24 | backend << 16 | index, any_size::<P>());
                match P::random() % 16 {
                    0..4 => {
                        session.commit(entry.span.end).unwrap();
                        assert!(session.is_flushed(entry.span.end));
                    }
                    4..8 => session.commit_async(entry.span.end).unwrap(),
                    8 => assert!(checkpoint(session, 2, 4) >= entry.span.end),
                    _ => {}
                }
                entry
            };
            (0..records).map(step).collect::<Vec<_>>()
        });
        wal.stop_writer();
        writer.join();

        written.extend(in_order(entries.concat()));
        let (end, counters) = (written.last().unwrap().span.end, wal.counters());
        assert_eq!((wal.inserted(), wal.flushed()), (end, end));
        assert_eq!((counters.records, counters.bytes), (u64::from(6 * records), (end - start).0));
        assert!(read::<P>(directory, None).unwrap() == written, "{changes}: the log differs");
    }
    let middle = written.len() / 2;
    assert_eq!(read::<P>(directory, Some(written[middle].span.start)).unwrap(), written[middle..]);
}

#[test]
fn every_path_and_protocol_under_many_schedules() {
    for (path, protocol) in PATHS.into_iter().flat_map(|path| PROTOCOLS.map(|each| (path, each))) {
        for seed in 0..32 {
            let on = |bit: u64| seed >> bit & 1;
            let changes = format!(
                "io={path} commit_protocol={protocol} insert_locks={} init_zero={} \
                 mmap.populate={} mmap.preallocate={} mmap.lazy_unmap={} mmap.map_ahead={} \
                 commit_delay={}us commit_siblings=0 buffers={}KiB reservation={}",
                [8, 1, 3][seed as usize % 3],
                seed % 5 != 0,
                on(0),
                on(1),
                on(2),
                on(3),
                on(0) * 20,
                32 + on(1) * 24,
                RESERVATIONS[seed as usize / 3 % 3],
            );
            let threads = on(4) == 1;
            simulate(seed, move |directory| mixed_load::<Sim>(&directory, &changes, threads, 20));
        }
    }
}

#[test]
fn every_path_and_protocol_natively() {
    for path in native_paths() {
        for (protocol, threads) in PROTOCOLS.into_iter().zip([false, true]) {
            let changes = format!("io={path} commit_protocol={protocol}");
            natively(move |directory| mixed_load::<Native>(&directory, &changes, threads, 30));
        }
    }
}

/// Without syncs to slow them, real threads race far harder.
#[test]
fn natively_at_full_speed() {
    for (path, protocol) in [("fdatasync", "group"), ("fdatasync", "pipelined"), ("mmap", "group")]
    {
        for reservation in RESERVATIONS {
            let changes =
                format!("io={path} commit_protocol={protocol} reservation={reservation} fsync=off");
            natively(move |directory| mixed_load::<Native>(&directory, &changes, false, 500));
        }
    }
}

/// A record that ends, or whose successor's header is split, at each place near a boundary.
#[test]
fn records_meet_page_and_segment_ends_at_every_offset() {
    let first_page = PAGE_SIZE - 40 - 24;
    let first_segment = first_page + 7 * (PAGE_SIZE - 24);
    for path in ["fdatasync", "mmap"] {
        for (fill, boundary) in [(first_page, PAGE_SIZE as u64), (first_segment, SEGMENT)] {
            for size in (fill - 40..fill + 20).step_by(4) {
                simulate(0, move |directory| {
                    let mut written = Vec::new();
                    for (xid, size) in [(1, size), (2, 0), (3, 50)] {
                        let wal = open::<Sim>(&directory, &format!("io={path}"));
                        let mut session = wal.session().unwrap();
                        written.push(append(&mut session, xid, size));
                        session.flush_all().unwrap();
                    }
                    assert_eq!(read::<Sim>(&directory, None).unwrap(), written);
                    let from_an_end = read::<Sim>(&directory, Some(written[0].span.end)).unwrap();
                    assert_eq!(from_an_end, written[1..]);
                    assert!(size != fill || written[0].span.end == Lsn(SEGMENT + boundary));
                });
            }
        }
    }
}

#[test]
fn all_paths_write_the_same_bytes() {
    let images = PATHS.map(|path| {
        simulate(0, move |directory| {
            let mut session = open::<Sim>(&directory, &format!("io={path}")).session().unwrap();
            for xid in 0..40 {
                let end = append(&mut session, xid, xid as usize * 123).span.end;
                session.commit(end).unwrap();
            }
            [1, 2].map(|segment| peek(&directory, Lsn(segment * SEGMENT), SEGMENT as usize))
        })
    });
    assert!(images.iter().all(|image| *image == images[0]));
}

#[test]
fn a_reader_follows_a_live_log() {
    simulate(0, |directory| {
        let wal = open::<Sim>(&directory, "");
        let mut session = wal.session().unwrap();
        let mut reader = wal.reader(None).unwrap();
        for xid in 0..3 {
            assert_eq!(reader.next_record().unwrap(), None);
            let span = append(&mut session, xid, 100).span;
            session.flush(span.end).unwrap();
            assert_eq!(reader.next_record().unwrap().map(|record| record.span), Some(span));
        }
    });
}

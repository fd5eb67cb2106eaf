//! Who flushes, and how often.

use std::io::ErrorKind;

use flushlab_platform::{Join, Nanos, Threads};
use flushlab_sim::Sim;
use flushlab_wal::{Counters, Lsn, Options, events};

use crate::support::*;

const COMMITS: u64 = 12 * 50;

fn committing(changes: String, siblings: u32) -> Counters {
    simulate(1, move |directory| {
        let options = Options::new(settings(&format!("segment_size=1MiB {changes}")));
        let wal = open_with::<Sim>(&directory, options.active_siblings(move || siblings));
        backends(&wal, (12, true), |_, session| {
            for xid in 0..50 {
                let end = append(session, xid, 100).span.end;
                session.commit(end).unwrap();
            }
        });
        assert_eq!(wal.flushed(), wal.inserted());
        wal.counters()
    })
}

#[test]
fn group_commit_shares_the_syncs_that_serial_makes_alone() {
    for path in PATHS {
        let syncs = |protocol| committing(format!("io={path} commit_protocol={protocol}"), 0).syncs;
        let (group, serial) = (syncs("group"), syncs("serial"));
        assert!(group * 2 < serial, "{path}: {group} against {serial}");
        assert!((COMMITS * 9 / 10..=COMMITS).contains(&serial), "{path}: {serial}");
    }
}

#[test]
fn a_commit_delay_gathers_larger_groups_if_there_are_siblings() {
    let syncs = |delay, siblings| committing(format!("commit_delay={delay}"), siblings).syncs;
    assert_eq!(syncs("1ms", 4), syncs("0", 4));
    assert!(syncs("1ms", 5) < syncs("0", 5));
    assert!(syncs("1ms", 5) <= COMMITS / 11);
}

#[test]
fn without_fsync_nothing_is_synced() {
    for path in PATHS {
        assert_eq!(committing(format!("io={path} fsync=off"), 0).syncs, 0);
    }
}

#[test]
fn a_lone_commit_is_one_write_and_one_sync_under_their_events() {
    simulate(0, |directory| {
        let wal = open::<Sim>(&directory, "");
        let mut session = wal.session().unwrap();
        let end = append(&mut session, 1, 10).span.end;
        session.commit(end).unwrap();
        session.commit(end).unwrap();
        let (counters, usage) = (wal.counters(), Sim::usage());
        assert_eq!((counters.writes, counters.syncs, counters.segments_created), (1, 1, 1));
        for event in [events::WRITE, events::SYNC, events::INIT_WRITE, events::INIT_SYNC] {
            assert!(usage.waited(event) > Nanos::ZERO, "{event}");
        }
    });
}

#[test]
fn a_full_ring_is_written_but_not_synced() {
    simulate(0, |directory| {
        let wal = open::<Sim>(&directory, "");
        append(&mut wal.session().unwrap(), 1, 6 * 8192);
        let counters = wal.counters();
        assert_eq!((counters.buffers_full, counters.writes, counters.syncs), (3, 3, 0));
    });
}

#[test]
fn the_writer_flushes_an_asynchronous_commit_in_time_even_from_hibernation() {
    for path in PATHS {
        simulate(0, move |directory| {
            let wal = open::<Sim>(&directory, &format!("io={path} synchronous_commit=off"));
            let (writer, mut session) = (start_writer(&wal, true), wal.session().unwrap());
            let delay = wal.config().writer_delay;
            for (idle_delays, size) in [(0, 10), (1, 10), (0, 20_000), (60, 10), (90, 9_000)] {
                Sim::sleep(delay * idle_delays + Nanos::millis(7));
                let end = append(&mut session, 1, size).span.end;
                session.commit(end).unwrap();
                assert!(wal.flushed() < end);
                Sim::sleep(delay * 3);
                assert_eq!(wal.flushed(), end, "{path}, after {idle_delays} idle delays");
            }
            wal.stop_writer();
            writer.join();
        });
    }
}

#[test]
fn the_writer_syncs_early_only_when_enough_is_outstanding() {
    let syncs = |flush_after: &'static str| {
        simulate(0, move |directory| {
            let changes = format!("segment_size=1MiB writer_flush_after={flush_after}");
            let wal = open::<Sim>(&directory, &changes);
            let (_writer, mut session) = (start_writer(&wal, true), wal.session().unwrap());
            for xid in 0..33 {
                let end = append(&mut session, xid, 8192).span.end;
                session.commit_async(end).unwrap();
                Sim::sleep(Nanos::millis(5));
            }
            wal.counters().syncs
        })
    };
    let (never, every_eighth, always) = (syncs("1MiB"), syncs("64KiB"), syncs("0"));
    assert!(never == 1 && (4..=5).contains(&every_eighth) && always > 28, "{never} {every_eighth}");
}

#[test]
fn flushing_past_the_end_is_refused_and_harms_nothing() {
    for protocol in PROTOCOLS {
        simulate(0, move |directory| {
            let wal = open::<Sim>(&directory, &format!("commit_protocol={protocol}"));
            let mut session = wal.session().unwrap();
            let end = append(&mut session, 1, 10).span.end;
            for beyond in [Lsn(end.0 + 8), Lsn(u64::MAX)] {
                assert_eq!(session.flush(beyond).unwrap_err().kind(), ErrorKind::InvalidInput);
            }
            session.flush(Lsn::ZERO).unwrap();
            assert_eq!(session.flush_all().unwrap(), end);
        });
    }
}

#[test]
fn an_overlong_body_is_refused() {
    simulate(0, |directory| {
        let wal = open::<Sim>(&directory, "");
        let mebibyte = vec![0; 1 << 20];
        let refused = wal.session().unwrap().insert(0, 0, &vec![&mebibyte[..]; 1024]);
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidInput);
        assert_eq!(wal.counters().records, 0);
    });
}

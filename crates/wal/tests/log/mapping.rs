//! What the mapped path costs in page faults, and where it pays.

use flushlab_platform::{Nanos, Threads};
use flushlab_sim::Sim;
use flushlab_wal::{Options, events};

use crate::support::*;

/// The faults of four backends that take turns at one record each, and then one commit.
fn faults_per_round(changes: &'static str, threads: bool) -> u64 {
    const ROUNDS: u64 = 20;
    simulate(0, move |directory| {
        let options = Options::new(settings(changes)).backends_are_threads(threads);
        let wal = open_with::<Sim>(&directory, options);
        let start = Sim::now();
        let faults = backends(&wal, (4, !threads), move |backend, session| {
            let mut turn = |round: u64| {
                let slot = round * 4 + u64::from(backend) + 1;
                Sim::sleep(start + Nanos::millis(50) * slot - Sim::now());
                let end = append(session, 0, 8).span.end;
                if backend == 3 {
                    session.commit(end).unwrap();
                }
            };
            turn(0);
            let before = Sim::usage();
            (1..=ROUNDS).for_each(turn);
            Sim::usage().since(&before).minor_faults
        });
        faults.iter().sum::<u64>() / ROUNDS
    })
}

#[test]
fn each_process_faults_once_after_each_sync_but_threads_share_the_fault() {
    assert_eq!(faults_per_round("io=fdatasync", false), 0);
    assert_eq!(faults_per_round("io=mmap", false), 4);
    assert_eq!(faults_per_round("io=mmap mmap.populate=on", false), 4);
    assert_eq!(faults_per_round("io=mmap", true), 1);
}

#[test]
fn a_record_touches_only_its_own_pages_and_makes_no_write() {
    simulate(0, |directory| {
        let wal = open::<Sim>(&directory, "io=mmap mmap.populate=on");
        let mut session = wal.session().unwrap();
        append(&mut session, 0, 8192 - 40 - 24);
        let before = Sim::usage();
        let end = append(&mut session, 1, 100).span.end;
        session.commit(end).unwrap();
        assert_eq!(Sim::usage().since(&before).minor_faults, 1);
        assert_eq!((wal.counters().writes, wal.counters().syncs), (0, 1));
    });
}

/// Time asleep for the only insert lock, while backends keep moving to new segments.
fn insert_lock_wait(switches: &'static str, seed: u64) -> Nanos {
    simulate(seed, move |directory| {
        let common = "io=mmap mmap.populate=on insert_locks=1 fsync=off";
        let wal = open::<Sim>(&directory, &format!("{common} {switches}"));
        checkpoint(&mut wal.session().unwrap(), 64, 64);
        let waits = backends(&wal, (8, true), |_, session| {
            for xid in 0..100 {
                append(session, xid, 4_000);
                Sim::compute(Nanos::micros(Sim::random() % 400));
            }
            Sim::usage().waited(events::INSERT_LOCK)
        });
        waits.into_iter().sum()
    })
}

#[test]
fn each_switch_moves_work_out_of_the_insert_lock() {
    // Mapping takes the lock for only a moment, which one seed's noise would hide.
    let wait = |switches| (0..8).map(|seed| insert_lock_wait(switches, seed)).sum::<Nanos>();
    let all_on = wait("");
    for switch in ["mmap.map_ahead=off", "mmap.lazy_unmap=off", "mmap.preallocate=off"] {
        let without = wait(switch);
        assert!(without > all_on, "{switch}: {without} against {all_on}");
    }
}

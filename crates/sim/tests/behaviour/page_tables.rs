//! Several processes that store into one file: their own faults, the page lock, and shootdowns.

use std::sync::Arc;

use flushlab_platform::{File, Join, MapOptions, Mapping, Nanos, Threads, WaitClass, WaitEvent};
use flushlab_sim::Sim;

use crate::bench::*;

const PAGE_LOCK: WaitEvent = WaitEvent::new(WaitClass::Kernel, "PageLock");

/// The faults of three writers, when one page is stored into by each and then synced, five times.
fn faults_of_writers(own_process: bool) -> Vec<u64> {
    run(&[], move |volumes| {
        let file = Arc::new(warm(&volumes.wal, 2));
        let shared = Arc::new(file.map(MapOptions::default()).unwrap());
        together((1..4).map(|core| pinned(0, core).own_process(own_process)), move |number| {
            let own = own_process.then(|| file.map(MapOptions::default()).unwrap());
            let mapping = own.as_ref().unwrap_or(&shared);
            for round in 1..=5 {
                resume_at(Nanos::millis(round) + Nanos::micros(number * 50));
                mapping.store(number as usize * 8, &[2; 8]);
                if number == 2 {
                    mapping.sync(0..8).unwrap();
                }
            }
            Sim::usage().minor_faults
        })
    })
}

#[test]
fn every_process_faults_again_after_every_sync() {
    assert_eq!(faults_of_writers(true), [5, 5, 5]);
    assert_eq!(faults_of_writers(false), [5, 0, 0]);
}

/// Three processes fault at once, `stride` apart. Returns each one's time, and its wait for the lock.
fn simultaneous_faults(stride: u64) -> Vec<(Nanos, Nanos)> {
    run(&[], move |volumes| {
        let file = Arc::new(warm(&volumes.wal, 4));
        together((1..4).map(|core| pinned(0, core).own_process(true)), move |number| {
            let mapping = file.map(MapOptions::default().populate(true)).unwrap();
            resume_at(Nanos::millis(1));
            let took = timed(|| mapping.store((number * stride) as usize, &[2; 8]));
            (took, Sim::usage().waited(PAGE_LOCK))
        })
    })
}

#[test]
fn faults_on_one_page_sleep_in_a_queue() {
    let turn = FAULT_LOCKED + WAKEUP;
    let alone = FAULT_UNLOCKED + FAULT_LOCKED;
    let expected = [
        (alone + WAKEUP_CALL, Nanos::ZERO),
        (alone + turn + WAKEUP_CALL, turn),
        (alone + turn * 2, turn * 2),
    ];
    assert_eq!(simultaneous_faults(8), expected);
}

#[test]
fn faults_on_different_pages_do_not() {
    assert_eq!(simultaneous_faults(PAGE), [(PROTECT_FAULT, Nanos::ZERO); 3]);
}

/// Syncs a page that another process has written, while that one passes its time in `pass`.
/// Returns what the sync and the other process took beyond their undisturbed times.
fn sync_beside(pass: fn(Nanos)) -> (Nanos, Nanos) {
    run(&[], move |volumes| {
        let file = Arc::new(warm(&volumes.wal, 2));
        let theirs = Arc::clone(&file);
        let writer = Sim::spawn(pinned(0, 1).own_process(true), move || {
            let mapping = theirs.map(MapOptions::default()).unwrap();
            mapping.store(0, &[2; 8]);
            timed(|| pass(Nanos::micros(500))) - Nanos::micros(500) - WAKEUP
        });
        Sim::sleep(Nanos::micros(100));
        (timed(|| file.sync_data().unwrap()) - plain_sync(), writer.join())
    })
}

#[test]
fn a_sync_interrupts_only_writers_that_are_running() {
    let compute = |time| {
        Sim::compute(time);
        // A thread that has run ahead learns of an interrupt at its next shared operation.
        Sim::sleep(Nanos::ZERO);
    };
    assert_eq!(sync_beside(compute), (TABLE_ENTRY + SHOOTDOWN, INTERRUPT));
    assert_eq!(sync_beside(Sim::sleep), (TABLE_ENTRY, Nanos::ZERO));
}

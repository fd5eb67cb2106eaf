//! A run that can't go on says who waits for what.

use std::sync::Arc;

use flushlab_platform::{File, Join, Nanos, Semaphore, ThreadSpec, Threads, WaitClass, WaitEvent};
use flushlab_sim::{Sim, SimError};

use crate::bench::*;

const WAL_WRITE: WaitEvent = WaitEvent::new(WaitClass::LwLock, "WALWrite");
const ROW: WaitEvent = WaitEvent::new(WaitClass::Lock, "transactionid");

fn stuck(name: &str, event: WaitEvent) -> Handle<()> {
    Sim::spawn(ThreadSpec::new(name), move || Sim::waiting(event, || Signal::new().wait()))
}

fn stalled(text: &str) -> Result<(), SimError> {
    Err(SimError::Stalled(text.to_owned()))
}

#[test]
fn a_deadlock_groups_the_threads_by_cause() {
    let outcome = simulation(&[]).run(|_| {
        for name in ["a", "b", "c", "d", "e", "f"] {
            stuck(name, WAL_WRITE);
        }
        stuck("updater", ROW).join();
    });
    let text = "every thread is asleep with no timer set: a, b, c, d and 2 more on LWLock:WALWrite; \
                updater on Lock:transactionid; main on another thread's end";
    assert_eq!(outcome.result, stalled(text));
}

#[test]
fn a_lost_wakeup_is_found_while_a_timer_keeps_running() {
    let outcome = simulation(&[]).stall_limit(Nanos::seconds(1)).run(|_| {
        stuck("backend", WAL_WRITE);
        (0..1000).for_each(|_| Sim::sleep(Nanos::millis(10)));
    });
    assert_eq!(outcome.result, stalled("asleep for more than 1s: backend on LWLock:WALWrite"));
    assert_within(outcome.statistics.elapsed, Nanos::millis(990), Nanos::millis(280));
}

#[test]
fn a_lost_wakeup_is_found_while_a_background_process_keeps_writing() {
    let outcome = simulation(&[]).stall_limit(Nanos::seconds(1)).run(|volumes| {
        stuck("backend", WAL_WRITE);
        let file = create(&volumes.data, "table");
        for _ in 0..1000 {
            write_page(&file, 0, 1);
            file.sync_data().unwrap();
            Sim::sleep(Nanos::millis(10));
        }
    });
    assert_eq!(outcome.result, stalled("asleep for more than 1s: backend on LWLock:WALWrite"));
}

/// Threads take turns with one lock, and each does `work` under it. Returns how long all took.
fn convoy(changes: Changes<'_>, threads: usize, work: fn(&OpenFile)) -> Nanos {
    let outcome = simulation(changes).stall_limit(Nanos::seconds(1)).run(move |volumes| {
        let (lock, file) = (Signal::new(), Arc::new(create(&volumes.wal, "log")));
        let start = |_| {
            let file = Arc::clone(&file);
            Sim::spawn(ThreadSpec::new("backend"), move || {
                Sim::waiting(ROW, || lock.wait());
                work(&file);
                lock.post();
            })
        };
        let backends = Vec::from_iter((0..threads).map(start));
        lock.post();
        backends.into_iter().for_each(Join::join);
        Sim::now()
    });
    outcome.result.unwrap()
}

#[test]
fn a_long_wait_behind_slow_work_is_no_stall() {
    let syncs = |file: &OpenFile| {
        for _ in 0..5 {
            write_page(file, 0, 1);
            file.sync_data().unwrap();
        }
    };
    let ten_limits = Nanos::seconds(10);
    assert!(convoy(&[("wal_device.write_latency", "1s")], 2, syncs) >= ten_limits);
    assert!(convoy(&[], 2, |_| Sim::compute(Nanos::seconds(5))) >= ten_limits);
    assert!(convoy(&[], 20, |_| Sim::sleep(Nanos::millis(500))) >= ten_limits);
}

#[test]
fn idling_joining_and_long_timers_are_no_stall() {
    let outcome = simulation(&[]).stall_limit(Nanos::seconds(1)).run(|_| {
        stuck("walwriter", WaitEvent::new(WaitClass::Activity, "WalWriterMain"));
        stuck("backend", WaitEvent::new(WaitClass::Client, "ClientRead"));
        on(1, 0, || Signal::new().wait_timeout(Nanos::seconds(100)))
    });
    assert_eq!(outcome.result, Ok(false));
}

#[test]
fn time_runs_out_rather_than_wrapping() {
    let result = simulation(&[]).run(|_| Sim::sleep(Nanos(u64::MAX))).result;
    assert!(matches!(result, Err(SimError::Halted(text)) if text.contains("time has run out")));
}

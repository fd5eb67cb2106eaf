//! A run that can't go on says who waits for what.

use flushlab_platform::{Join, Nanos, Semaphore, ThreadSpec, Threads, WaitClass, WaitEvent};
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

//! Telling that threads will never wake, and saying who waits for what.

use std::collections::BTreeMap;

use flushlab_platform::{Nanos, WaitClass};

use crate::host::KERNEL_THREAD;
use crate::scheduler::{Scheduler, State, Thread};

/// How many threads are named for each cause.
const NAMED: usize = 4;

/// Describes a world in which nothing can run.
pub(crate) fn describe_deadlock(scheduler: &Scheduler) -> String {
    let is_program = |thread: &Thread| thread.ledger.current() != Some(KERNEL_THREAD);
    format!("every thread is asleep with no timer set: {}", who_waits(scheduler, is_program))
}

/// Describes the threads that have slept for `limit` on something that should have come. Others may
/// still be running: a lost wake-up does not stop a background process's timer.
pub(crate) fn find_stuck(scheduler: &Scheduler, now: Nanos, limit: Nanos) -> Option<String> {
    let is_stuck = |thread: &Thread| {
        let class = thread.ledger.current().map(|event| event.class());
        let may_idle =
            thread.joining || matches!(class, Some(WaitClass::Client | WaitClass::Activity));
        !may_idle && now.saturating_sub(thread.since) >= limit
    };
    let stuck = who_waits(scheduler, is_stuck);
    (!stuck.is_empty()).then(|| format!("asleep for more than {limit}: {stuck}"))
}

fn who_waits(scheduler: &Scheduler, chosen: impl Fn(&Thread) -> bool) -> String {
    let mut by_cause: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for thread in scheduler.threads.iter().filter(|t| t.state == State::Blocked && chosen(t)) {
        let unnamed = if thread.joining { "another thread's end" } else { "a semaphore" };
        let cause = thread.ledger.current().map_or(unnamed.to_owned(), |event| event.to_string());
        by_cause.entry(cause).or_default().push(&thread.name);
    }
    let describe = |(cause, names): (String, Vec<&str>)| match names.len().checked_sub(NAMED) {
        Some(more @ 1..) => format!("{} and {more} more on {cause}", names[..NAMED].join(", ")),
        _ => format!("{} on {cause}", names.join(", ")),
    };
    by_cause.into_iter().map(describe).collect::<Vec<_>>().join("; ")
}

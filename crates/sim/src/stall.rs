//! Telling that threads will never wake, and saying who waits for what.
//!
//! A lost wake-up does not stop the background processes' timers, so the agenda never empties. Nor
//! does a long sleep prove anything: behind a slow device, a queue for a lock can take any time.

use std::collections::BTreeMap;

use flushlab_platform::{Nanos, WaitClass, WaitEvent};

use crate::host::KERNEL_THREAD;
use crate::scheduler::{Scheduler, State, Thread};

/// How many threads are named for each cause.
const NAMED: usize = 4;

/// Describes a world in which nothing can run.
pub(crate) fn describe_deadlock(scheduler: &Scheduler) -> String {
    let is_program = |thread: &&Thread| {
        thread.state == State::Blocked && thread.ledger.current() != Some(KERNEL_THREAD)
    };
    let asleep = scheduler.threads.iter().filter(is_program);
    format!("every thread is asleep with no timer set: {}", who_waits(asleep))
}

/// Looks for threads whose sleep nothing explains. Time in which a device or a processor works
/// explains it, and so does a queue that moves: another thread waking from the same wait event.
pub(crate) struct Watchdog {
    limit: Nanos,
    last_look: Nanos,
    /// The busy time of all devices and processors, at the last look.
    work: Nanos,
    /// By thread, as of the last look.
    sleeps: BTreeMap<usize, Sleep>,
}

struct Sleep {
    since: Nanos,
    event: Option<WaitEvent>,
    unexplained: Nanos,
}

impl Watchdog {
    pub(crate) fn new(limit: Nanos) -> Self {
        Self { limit, last_look: Nanos::ZERO, work: Nanos::ZERO, sleeps: BTreeMap::new() }
    }

    pub(crate) fn next_look(&self) -> Nanos {
        self.last_look + self.limit / 4 + Nanos(1)
    }

    /// Describes the threads that have reached the limit, if there are any.
    pub(crate) fn look(
        &mut self,
        scheduler: &Scheduler,
        devices_busy: Nanos,
        now: Nanos,
    ) -> Option<String> {
        let threads = &scheduler.threads;
        let cpu = threads.iter().map(|thread| thread.cpu_until(now).0);
        let work = Nanos(cpu.fold(devices_busy.0, u64::saturating_add));
        let new_work = work.saturating_sub(self.work);

        let mut moving = Vec::new();
        for (&index, sleep) in &self.sleeps {
            let has_woken = !must_be_woken(&threads[index]) || threads[index].since != sleep.since;
            if has_woken && !moving.contains(&sleep.event) {
                moving.push(sleep.event);
            }
        }

        let mut sleeps = BTreeMap::new();
        for (index, thread) in threads.iter().enumerate().filter(|(_, it)| must_be_woken(it)) {
            let (since, event) = (thread.since, thread.ledger.current());
            let earlier = self.sleeps.get(&index).filter(|sleep| sleep.since == since);
            let slept = now.saturating_sub(since.max(self.last_look));
            let mut unexplained = earlier.map_or(Nanos::ZERO, |sleep| sleep.unexplained);
            unexplained += slept.saturating_sub(new_work);
            if moving.contains(&event) {
                unexplained = Nanos::ZERO;
            }
            sleeps.insert(index, Sleep { since, event, unexplained });
        }
        self.sleeps = sleeps;
        self.work = work;
        self.last_look = now;

        let stuck = self.sleeps.iter().filter(|(_, sleep)| sleep.unexplained >= self.limit);
        let stuck = who_waits(stuck.map(|(&index, _)| &threads[index]));
        (!stuck.is_empty()).then(|| format!("asleep for more than {}: {stuck}", self.limit))
    }
}

/// Whether a thread sleeps without a timer, and on something that ought to come.
fn must_be_woken(thread: &Thread) -> bool {
    let class = thread.ledger.current().map(|event| event.class());
    let may_idle = thread.joining || matches!(class, Some(WaitClass::Client | WaitClass::Activity));
    thread.state == State::Blocked && !may_idle
}

fn who_waits<'a>(threads: impl Iterator<Item = &'a Thread>) -> String {
    let mut by_cause: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for thread in threads {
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

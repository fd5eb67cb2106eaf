//! One processor's threads, ordered by how much of it each has had.
//!
//! Every thread has a virtual run time, which grows while it runs. The one with the least goes next.
//! Under CFS a sleeper keeps its place, up to a limit, so a thread that sleeps much is soon far enough
//! behind to take the processor from a busier one as it wakes. Under EEVDF it only keeps its lag: how
//! far it was behind the queue's mean when it fell asleep.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use flushlab_platform::Nanos;

use crate::TaskId;

/// Nanoseconds of virtual run time. Only differences on one processor mean anything.
pub(crate) type Runtime = i64;

#[derive(Clone, Debug, Default)]
pub(crate) struct FairQueue {
    /// The least run time of its threads. It never goes back.
    floor: Runtime,
    /// The running thread's run time, and when that was brought up to date.
    running: Option<(Runtime, Nanos)>,
    waiters: BinaryHeap<Reverse<(Runtime, u32)>>,
    /// The sum of the waiters' run times.
    waiting: Runtime,
}

impl FairQueue {
    #[inline]
    pub(crate) fn floor(&self) -> Runtime {
        self.floor
    }

    /// The mean run time of the running thread and the waiters.
    #[inline]
    pub(crate) fn mean(&self) -> Runtime {
        let running = self.running.map(|(runtime, _)| runtime);
        let count = self.waiters.len() + usize::from(running.is_some());
        (self.waiting + running.unwrap_or(0)).checked_div(count as Runtime).unwrap_or(self.floor)
    }

    pub(crate) fn len(&self) -> usize {
        self.waiters.len()
    }

    #[inline]
    pub(crate) fn next(&self) -> Option<TaskId> {
        self.waiters.peek().map(|&Reverse((_, task))| TaskId(task))
    }

    /// Accounts for the running thread up to `now`, and returns its run time.
    #[inline]
    pub(crate) fn update(&mut self, now: Nanos) -> Option<Runtime> {
        let (runtime, since) = self.running.as_mut()?;
        *runtime += now.saturating_sub(*since).0 as Runtime;
        *since = now.max(*since);
        let least =
            self.waiters.peek().map_or(*runtime, |&Reverse((waiter, _))| waiter.min(*runtime));
        self.floor = self.floor.max(least);
        Some(*runtime)
    }

    #[inline]
    pub(crate) fn start(&mut self, runtime: Runtime, now: Nanos) {
        self.running = Some((runtime, now));
    }

    /// Returns the run time of the thread that stops.
    #[inline]
    pub(crate) fn stop(&mut self, now: Nanos) -> Runtime {
        let runtime = self.update(now).expect("a thread is running");
        self.running = None;
        runtime
    }

    #[inline]
    pub(crate) fn push(&mut self, task: TaskId, runtime: Runtime) {
        self.waiting += runtime;
        self.waiters.push(Reverse((runtime, task.0)));
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<TaskId> {
        let Reverse((runtime, task)) = self.waiters.pop()?;
        self.waiting -= runtime;
        Some(TaskId(task))
    }
}

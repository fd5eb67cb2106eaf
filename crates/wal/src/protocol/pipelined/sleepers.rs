//! The followers that sleep, in the order of their records.

use std::collections::VecDeque;

use flushlab_platform::Platform;

use crate::Lsn;

pub(super) struct Sleepers<P: Platform> {
    /// Sorted by LSN.
    queue: VecDeque<(Lsn, P::Semaphore)>,
    /// How many of them the last flush made durable.
    last_served: usize,
}

impl<P: Platform> Sleepers<P> {
    pub(super) fn new() -> Self {
        Self { queue: VecDeque::new(), last_served: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(super) fn add(&mut self, end: Lsn, sleeper: P::Semaphore) {
        self.queue.insert(self.count_up_to(end), (end, sleeper));
    }

    /// Whether a flush of what lies after `claimed` would serve as many as the present one and the
    /// last. Otherwise overlapping would only cut the groups smaller.
    pub(super) fn has_group_after(&self, claimed: Lsn) -> bool {
        let covered = self.count_up_to(claimed);
        self.queue.len() - covered >= self.last_served.max(covered)
    }

    pub(super) fn take_served(&mut self, durable: Lsn) -> Vec<P::Semaphore> {
        self.last_served = self.count_up_to(durable);
        self.queue.drain(..self.last_served).map(|(_, sleeper)| sleeper).collect()
    }

    pub(super) fn take_last_after(&mut self, claimed: Lsn) -> Option<P::Semaphore> {
        self.queue.pop_back_if(|(end, _)| *end > claimed).map(|(_, sleeper)| sleeper)
    }

    fn count_up_to(&self, limit: Lsn) -> usize {
        self.queue.partition_point(|(end, _)| *end <= limit)
    }
}

//! Syncs that overlap, and count in the order in which they started.
//!
//! A later sync covers all that an earlier one does, but may not hear of its error: the kernel tells
//! each open file once, and one that is opened afterwards not at all.

use flushlab_platform::{Platform, Semaphore};
use flushlab_sync::SpinLock;

use crate::events;

pub(crate) struct Flights<P: Platform>(SpinLock<P, Order<P>>);

struct Order<P: Platform> {
    landed: u64,
    /// Sleepers, each with the number of flights that it waits for.
    waiting: Vec<(u64, P::Semaphore)>,
}

impl<P: Platform> Flights<P> {
    pub(crate) fn new() -> Self {
        Self(SpinLock::new(Order { landed: 0, waiting: Vec::new() }))
    }

    /// Sleeps until the first `count` flights have landed. One thread at most waits for each count.
    pub(crate) fn await_first(&self, count: u64) {
        let mut order = self.0.lock();
        if order.landed < count {
            let own = P::own_semaphore();
            order.waiting.push((count, own.clone()));
            drop(order);
            P::waiting(events::WRITE_LOCK, || own.wait());
        }
    }

    /// Lands the earliest flight.
    pub(crate) fn land(&self) {
        let mut order = self.0.lock();
        order.landed += 1;
        let next = order.waiting.iter().position(|(count, _)| *count == order.landed);
        let next = next.map(|index| order.waiting.swap_remove(index));
        drop(order);
        if let Some((_, next)) = next {
            next.post();
        }
    }
}

//! The queue of a lock's sleepers, and the rules on whom to wake.
//!
//! PostgreSQL links the queue through the waiters' own `PGPROC`s. So each entry that a thread visits
//! is another process's cache line, which it fetches while it holds the list's lock.

use std::collections::VecDeque;

use flushlab_platform::{Footprint, Semaphore, Threads};
use smallvec::SmallVec;

use crate::process::searches_wait_lists;

/// What a thread wants of a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wish {
    Exclusive,
    Shared,
    /// Only to hear when it is released, or when its holder makes progress.
    Watch,
}

/// Sleepers in the order in which they are considered.
pub(crate) struct WaitList<P: Threads>(VecDeque<Waiter<P>>);

pub(crate) struct Waiter<P: Threads> {
    wish: Wish,
    sleeper: P::Semaphore,
    line: P::Footprint,
}

/// Sleepers that have left the list and are owed a wake-up. A crowd too large for the stack costs
/// one allocation, which is nothing beside waking it.
pub(crate) type Woken<S> = SmallVec<[S; 32]>;

impl<P: Threads> Waiter<P> {
    /// The calling thread's entry.
    pub(crate) fn new(wish: Wish, sleeper: P::Semaphore) -> Self {
        let line = P::Footprint::new();
        line.write(1);
        Self { wish, sleeper, line }
    }

    fn unlink(self) -> P::Semaphore {
        self.line.write(1);
        self.sleeper
    }
}

impl<P: Threads> WaitList<P> {
    /// Allocates nothing until somebody has to wait.
    pub(crate) fn new() -> Self {
        Self(VecDeque::new())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Watchers go first, so that an exclusive waiter never keeps them asleep.
    pub(crate) fn push(&mut self, waiter: Waiter<P>) {
        let is_first = waiter.wish == Wish::Watch;
        if let Some(neighbour) = if is_first { self.0.front() } else { self.0.back() } {
            neighbour.line.write(1);
        }
        if is_first { self.0.push_front(waiter) } else { self.0.push_back(waiter) }
    }

    /// Removes the calling thread, and returns whether it was still there.
    pub(crate) fn remove(&mut self, own: &P::Semaphore) -> bool {
        let position = self.0.iter().rposition(|waiter| waiter.sleeper.is(own));
        if searches_wait_lists::<P>() {
            let passed = self.0.iter().take(position.unwrap_or(usize::MAX));
            passed.for_each(|waiter| waiter.line.read(1));
        }
        position.and_then(|position| self.0.remove(position)).is_some()
    }

    pub(crate) fn take_watchers(&mut self, woken: &mut Woken<P::Semaphore>) {
        while let Some(watcher) = self.0.pop_front_if(|waiter| waiter.wish == Wish::Watch) {
            woken.push(watcher.unlink());
        }
    }

    /// Takes the first waiter if it is exclusive, and otherwise every shared one. The watchers
    /// must have been taken. Returns whether there was anybody.
    pub(crate) fn take_contenders(&mut self, woken: &mut Woken<P::Semaphore>) -> bool {
        let Some(first) = self.0.pop_front() else { return false };
        let is_shared = first.wish == Wish::Shared;
        woken.push(first.unlink());
        // One full rotation keeps the exclusive waiters in order.
        for _ in 0..if is_shared { self.0.len() } else { 0 } {
            let waiter = self.0.pop_front().expect("the list has as many as were counted");
            if waiter.wish == Wish::Shared {
                woken.push(waiter.unlink());
            } else {
                waiter.line.read(1);
                self.0.push_back(waiter);
            }
        }
        true
    }
}

//! The queue of a lock's sleepers, and the rules on whom to wake.

use std::collections::VecDeque;

use smallvec::SmallVec;

/// What a thread wants of a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wish {
    Exclusive,
    Shared,
    /// Only to hear when it is released, or when its holder makes progress.
    Watch,
}

/// Sleepers in the order in which they are considered. `S` is the means of waking one.
pub(crate) struct WaitList<S>(VecDeque<(Wish, S)>);

/// Sleepers that have left the list and are owed a wake-up. A crowd too large for the stack costs
/// one allocation, which is nothing beside waking it.
pub(crate) type Woken<S> = SmallVec<[S; 32]>;

impl<S> WaitList<S> {
    /// Allocates nothing until somebody has to wait.
    pub(crate) fn new() -> Self {
        Self(VecDeque::new())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Watchers go first, so that an exclusive waiter never keeps them asleep.
    pub(crate) fn push(&mut self, wish: Wish, sleeper: S) {
        match wish {
            Wish::Watch => self.0.push_front((wish, sleeper)),
            Wish::Exclusive | Wish::Shared => self.0.push_back((wish, sleeper)),
        }
    }

    /// Removes a sleeper, and returns whether it was still there.
    pub(crate) fn remove(&mut self, is_wanted: impl Fn(&S) -> bool) -> bool {
        let position = self.0.iter().position(|(_, sleeper)| is_wanted(sleeper));
        position.and_then(|position| self.0.remove(position)).is_some()
    }

    pub(crate) fn take_watchers(&mut self, woken: &mut Woken<S>) {
        while let Some((_, sleeper)) = self.0.pop_front_if(|(wish, _)| *wish == Wish::Watch) {
            woken.push(sleeper);
        }
    }

    /// Takes the first waiter if it is exclusive, and otherwise every shared one. The watchers
    /// must have been taken. Returns whether there was anybody.
    pub(crate) fn take_contenders(&mut self, woken: &mut Woken<S>) -> bool {
        let Some((first, sleeper)) = self.0.pop_front() else { return false };
        woken.push(sleeper);
        if first == Wish::Shared {
            // One full rotation keeps the exclusive waiters in order.
            for _ in 0..self.0.len() {
                match self.0.pop_front() {
                    Some((Wish::Shared, sleeper)) => woken.push(sleeper),
                    other => self.0.extend(other),
                }
            }
        }
        true
    }
}

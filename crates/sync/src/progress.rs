//! A lock whose holder can tell the waiters how far it has come.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use flushlab_platform::{Threads, WaitEvent};

use crate::is_unwinding;
use crate::raw::{Held, Mode, RawLock};

/// An exclusive [`LwLock`](crate::LwLock) with a number that others can wait on: PostgreSQL's
/// `LWLockWaitForVar`. The number is zero until the holder advertises another.
///
/// A log flusher needs the copies before some position to be finished, not the lock. If it waited
/// for the release, it would deadlock with an inserter that is waiting for the flusher.
pub struct ProgressLock<P: Threads> {
    raw: RawLock<P>,
    /// It shares the lock's cache line.
    progress: AtomicU64,
    /// Whether the number is read and reset without the wait list's lock.
    is_atomic: bool,
}

impl<P: Threads> ProgressLock<P> {
    /// A free lock, whose number is guarded by its wait list's lock, as through PostgreSQL 16. Time
    /// asleep on it is booked to `event`.
    pub fn new(event: WaitEvent) -> Self {
        Self { raw: RawLock::new(event), progress: AtomicU64::new(0), is_atomic: false }
    }

    /// The same with an atomic number, as from PostgreSQL 17.
    pub fn atomic(event: WaitEvent) -> Self {
        Self { is_atomic: true, ..Self::new(event) }
    }

    /// Takes the lock.
    #[inline]
    pub fn exclusive(&self) -> ProgressGuard<'_, P> {
        ProgressGuard { owner: self, held: self.raw.acquire(Mode::Exclusive) }
    }

    /// Sleeps while the lock is held and its number is `seen`. Returns the new number, or `None`
    /// if the lock is free. Whatever a holder did before advertising or releasing is then visible.
    #[inline]
    pub fn wait_for_change(&self, seen: u64) -> Option<u64> {
        self.raw.watch(|| match self.raw.is_held_exclusively() {
            true => self.changed_from(seen).map(Some),
            false => Some(None),
        })
    }

    #[cold]
    fn changed_from(&self, seen: u64) -> Option<u64> {
        Some(self.guarded(|| self.progress.load(Acquire))).filter(|&progress| progress != seen)
    }

    #[inline]
    fn guarded<T>(&self, access: impl FnOnce() -> T) -> T {
        if self.is_atomic { access() } else { self.raw.with_list(|_| access()) }
    }
}

/// Holds a [`ProgressLock`] until it is dropped, which resets the number to zero.
#[must_use = "dropping the guard releases the lock"]
pub struct ProgressGuard<'a, P: Threads> {
    owner: &'a ProgressLock<P>,
    held: Held<'a, P>,
}

impl<P: Threads> ProgressGuard<'_, P> {
    /// Sets the number, and wakes those who wait for it to change.
    pub fn advertise(&self, progress: u64) {
        self.held.lock.notify_watchers(|| self.owner.progress.store(progress, Release));
    }

    /// Whether the thread had to sleep for the lock.
    pub fn waited(&self) -> bool {
        self.held.waited
    }
}

impl<P: Threads> Drop for ProgressGuard<'_, P> {
    #[inline]
    fn drop(&mut self) {
        if !is_unwinding::<P>() {
            self.owner.guarded(|| self.owner.progress.store(0, Release));
        }
    }
}

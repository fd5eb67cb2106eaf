//! A lock whose holder can tell the waiters how far it has come.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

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
    /// The wait list's lock orders every access, and it shares that lock's cache line.
    progress: AtomicU64,
}

impl<P: Threads> ProgressLock<P> {
    /// A free lock. Time asleep on it is booked to `event`.
    pub fn new(event: WaitEvent) -> Self {
        Self { raw: RawLock::new(event), progress: AtomicU64::new(0) }
    }

    /// Takes the lock.
    #[inline]
    pub fn exclusive(&self) -> ProgressGuard<'_, P> {
        ProgressGuard { progress: &self.progress, held: self.raw.acquire(Mode::Exclusive) }
    }

    /// Sleeps while the lock is held and its number is `seen`. Returns the new number, or `None`
    /// if the lock is free. Whatever a holder did before advertising or releasing is then visible.
    pub fn wait_for_change(&self, seen: u64) -> Option<u64> {
        self.raw.watch(|| {
            if !self.raw.is_held_exclusively() {
                return Some(None);
            }
            let progress = self.raw.with_list(|_| self.progress.load(Relaxed));
            (progress != seen).then_some(Some(progress))
        })
    }
}

/// Holds a [`ProgressLock`] until it is dropped, which resets the number to zero.
#[must_use = "dropping the guard releases the lock"]
pub struct ProgressGuard<'a, P: Threads> {
    progress: &'a AtomicU64,
    held: Held<'a, P>,
}

impl<P: Threads> ProgressGuard<'_, P> {
    /// Sets the number, and wakes those who wait for it to change.
    pub fn advertise(&self, progress: u64) {
        self.held.lock.notify_watchers(|| self.progress.store(progress, Relaxed));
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
            self.held.lock.with_list(|_| self.progress.store(0, Relaxed));
        }
    }
}

//! The lightweight lock with its data and its guards.

use std::ops::{Deref, DerefMut};

use atomic_refcell::{AtomicRef, AtomicRefCell, AtomicRefMut};
use flushlab_platform::{Threads, WaitEvent};

use crate::raw::{Held, Mode, RawLock};

/// PostgreSQL's `LWLock`: a reader-writer lock that sleeps at once and is not fair.
///
/// - Whoever finds it free takes it, ahead of any sleepers. Readers can starve a writer.
/// - A release wakes the first waiter if that is a writer, and otherwise all waiting readers.
/// - After a wake-up, releases wake nobody until a woken thread has run.
///
/// Only the lock's own word costs simulated time. Declare the data's cache misses with a
/// [`Footprint`](flushlab_platform::Footprint).
#[repr(C)]
pub struct LwLock<P: Threads, T> {
    raw: RawLock<P>,
    /// Borrowed only while `raw` is held in the same mode, so no borrow fails.
    value: AtomicRefCell<T>,
}

impl<P: Threads, T> LwLock<P, T> {
    /// A free lock. Time asleep on it is booked to `event`.
    pub fn new(event: WaitEvent, value: T) -> Self {
        Self { raw: RawLock::new(event), value: AtomicRefCell::new(value) }
    }

    /// The lock's own word. Its upper 32 bits are free for state that shares the lock's cache line,
    /// and must be changed only by read-modify-write operations that leave the lower 32 alone.
    #[doc(hidden)]
    #[inline]
    pub fn word(&self) -> &P::Atomic {
        &self.raw.state
    }

    /// Takes the lock alone.
    #[inline]
    pub fn exclusive(&self) -> ExclusiveGuard<'_, P, T> {
        self.exclusive_guard(self.raw.acquire(Mode::Exclusive))
    }

    /// Takes the lock beside other readers.
    #[inline]
    pub fn shared(&self) -> SharedGuard<'_, P, T> {
        self.shared_guard(self.raw.acquire(Mode::Shared))
    }

    /// As [`shared`](Self::shared), for a caller that does not read the value. On real hardware
    /// that saves the two contended atomics of borrowing it.
    #[inline]
    pub fn hold_shared(&self) -> SharedHold<'_, P> {
        SharedHold { _held: self.raw.acquire(Mode::Shared) }
    }

    /// Takes the lock alone, if nobody holds it.
    #[inline]
    pub fn try_exclusive(&self) -> Option<ExclusiveGuard<'_, P, T>> {
        self.raw.try_acquire(Mode::Exclusive).map(|held| self.exclusive_guard(held))
    }

    /// Takes the lock beside other readers, if no writer holds it.
    #[inline]
    pub fn try_shared(&self) -> Option<SharedGuard<'_, P, T>> {
        self.raw.try_acquire(Mode::Shared).map(|held| self.shared_guard(held))
    }

    /// Takes the lock alone if it is free. Otherwise sleeps until it is released, and returns
    /// without it: the holder may have done the caller's work too. All such sleepers wake at once.
    pub fn exclusive_or_wait(&self) -> Option<ExclusiveGuard<'_, P, T>> {
        self.raw.acquire_or_wait().map(|held| self.exclusive_guard(held))
    }

    #[inline]
    fn exclusive_guard<'a>(&'a self, held: Held<'a, P>) -> ExclusiveGuard<'a, P, T> {
        ExclusiveGuard { value: self.value.borrow_mut(), held }
    }

    #[inline]
    fn shared_guard<'a>(&'a self, held: Held<'a, P>) -> SharedGuard<'a, P, T> {
        SharedGuard { value: self.value.borrow(), held }
    }
}

/// Holds an [`LwLock`] alone until it is dropped.
#[must_use = "dropping the guard releases the lock"]
pub struct ExclusiveGuard<'a, P: Threads, T> {
    // Fields drop in order: the borrow must end before the next holder can begin its own.
    value: AtomicRefMut<'a, T>,
    held: Held<'a, P>,
}

impl<P: Threads, T> ExclusiveGuard<'_, P, T> {
    /// Whether the thread had to sleep for the lock.
    pub fn waited(&self) -> bool {
        self.held.waited
    }
}

impl<P: Threads, T> Deref for ExclusiveGuard<'_, P, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<P: Threads, T> DerefMut for ExclusiveGuard<'_, P, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// Holds an [`LwLock`] beside other readers until it is dropped, without access to its value.
#[must_use = "dropping the hold releases the lock"]
pub struct SharedHold<'a, P: Threads> {
    _held: Held<'a, P>,
}

/// Holds an [`LwLock`] beside other readers until it is dropped.
#[must_use = "dropping the guard releases the lock"]
pub struct SharedGuard<'a, P: Threads, T> {
    // In this order, as in `ExclusiveGuard`.
    value: AtomicRef<'a, T>,
    held: Held<'a, P>,
}

impl<P: Threads, T> SharedGuard<'_, P, T> {
    /// Whether the thread had to sleep for the lock.
    pub fn waited(&self) -> bool {
        self.held.waited
    }
}

impl<P: Threads, T> Deref for SharedGuard<'_, P, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

//! A test-and-set lock for critical sections of a few instructions.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use atomic_refcell::{AtomicRefCell, AtomicRefMut};
use flushlab_platform::{Atomic, Threads};

use crate::backoff::Backoff;
use crate::is_unwinding;

const FREE: u64 = 0;
const TAKEN: u64 = 1;

/// PostgreSQL's `slock_t`, with the data that it protects.
///
/// Nobody is woken: a waiter that outlasts its spin sleeps for at least 1 ms, however soon the lock
/// is released. The data is taken to share the lock's cache line, so keep it small.
pub struct SpinLock<P: Threads, T> {
    word: P::Atomic,

    value: AtomicRefCell<T>,
}

impl<P: Threads, T> SpinLock<P, T> {
    /// A free lock.
    pub fn new(value: T) -> Self {
        let value = AtomicRefCell::new(value);
        Self { word: P::Atomic::new(FREE), value }
    }

    /// Takes the lock. If it stays taken for minutes, the run halts.
    #[inline]
    pub fn lock(&self) -> SpinGuard<'_, P, T> {
        if !self.test_and_set() {
            self.contend();
        }
        self.guard()
    }

    /// Takes the lock if it is free. It looks first, so that a failure leaves the holder its cache line.
    #[inline]
    pub fn try_lock(&self) -> Option<SpinGuard<'_, P, T>> {
        (self.word.load(Relaxed) == FREE && self.test_and_set()).then(|| self.guard())
    }

    #[inline]
    fn guard(&self) -> SpinGuard<'_, P, T> {
        SpinGuard { value: self.value.borrow_mut(), _held: Held(&self.word) }
    }

    #[inline]
    fn test_and_set(&self) -> bool {
        self.word.swap(TAKEN, Acquire) == FREE
    }

    #[cold]
    fn contend(&self) {
        let mut backoff = Backoff::new::<P>();
        loop {
            backoff.wait_until_clear::<P>(&self.word, TAKEN);
            if self.test_and_set() {
                return backoff.finish::<P>();
            }
        }
    }
}

/// Holds a [`SpinLock`] until it is dropped.
#[must_use = "dropping the guard releases the lock"]
pub struct SpinGuard<'a, P: Threads, T> {
    // Fields drop in order: the borrow must end before the next holder can begin its own.
    value: AtomicRefMut<'a, T>,
    _held: Held<'a, P>,
}

impl<P: Threads, T> Deref for SpinGuard<'_, P, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<P: Threads, T> DerefMut for SpinGuard<'_, P, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

struct Held<'a, P: Threads>(&'a P::Atomic);

impl<P: Threads> Drop for Held<'_, P> {
    #[inline]
    fn drop(&mut self) {
        if !is_unwinding::<P>() {
            self.0.store(FREE, Release);
        }
    }
}

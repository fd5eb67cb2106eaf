//! The lightweight lock's protocol, apart from any data: one state word and a list of sleepers.
//!
//! Every change of the word is a read-modify-write, so all threads agree on their order. That is
//! why no wake-up is lost: a waiter announces itself and then tries again, so either that try sees
//! the release, or the release sees the waiter.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use atomic_refcell::AtomicRefCell;
use flushlab_platform::{Atomic, Mark, Semaphore, Threads, WaitEvent};

use crate::backoff::Backoff;
use crate::is_unwinding;
use crate::wait_list::{WaitList, Waiter, Wish, Woken};

/// The low 24 bits count the shared holders.
const ONE_SHARED: u64 = 1;
const EXCLUSIVE: u64 = 1 << 24;
const HOLDERS: u64 = (EXCLUSIVE << 1) - 1;
/// A spinlock for the wait list.
const LIST_LOCKED: u64 = 1 << 28;
/// Clear from a wake-up until a woken thread has run, so that releases meanwhile wake no more.
const WAKE_ALLOWED: u64 = 1 << 29;
const HAS_WAITERS: u64 = 1 << 30;

pub(crate) struct RawLock<P: Threads> {
    /// The lock uses the lower half.
    pub(crate) state: P::Atomic,
    /// Borrowed only under `LIST_LOCKED`.
    waiters: AtomicRefCell<WaitList<P>>,

    event: WaitEvent,
}

/// The two ways to hold a lock.
#[derive(Clone, Copy)]
pub(crate) enum Mode {
    Exclusive,
    Shared,
}

impl Mode {
    /// What a holder adds to the state.
    fn share(self) -> u64 {
        match self {
            Self::Exclusive => EXCLUSIVE,
            Self::Shared => ONE_SHARED,
        }
    }

    fn conflicts(self) -> u64 {
        match self {
            Self::Exclusive => HOLDERS,
            Self::Shared => EXCLUSIVE,
        }
    }

    fn wish(self) -> Wish {
        match self {
            Self::Exclusive => Wish::Exclusive,
            Self::Shared => Wish::Shared,
        }
    }
}

impl<P: Threads> RawLock<P> {
    pub(crate) fn new(event: WaitEvent) -> Self {
        Self {
            state: P::Atomic::new(WAKE_ALLOWED),
            waiters: AtomicRefCell::new(WaitList::new()),

            event,
        }
    }

    #[inline]
    pub(crate) fn acquire(&self, mode: Mode) -> Held<'_, P> {
        self.try_acquire(mode).unwrap_or_else(|| self.contend(mode))
    }

    /// Waiters are ignored: whoever finds the lock free takes it.
    #[inline]
    pub(crate) fn try_acquire(&self, mode: Mode) -> Option<Held<'_, P>> {
        let is_free = |state| state & mode.conflicts() == 0;
        // A taken lock is swapped for itself, which confirms that the load was not stale. So even a
        // failed attempt pulls the cache line away from everybody else.
        let take = |state| if is_free(state) { state + mode.share() } else { state };
        is_free(self.state.update(Acquire, take)).then(|| self.held(mode))
    }

    #[inline]
    fn held(&self, mode: Mode) -> Held<'_, P> {
        let shared = matches!(mode, Mode::Shared);
        P::mark(Mark::Acquired { lock: self.address(), event: self.event, shared });
        Held { lock: self, mode, waited: false }
    }

    #[inline]
    fn address(&self) -> u64 {
        std::ptr::from_ref(self).addr() as u64
    }

    /// There is no hand-off: a woken thread competes again, and queues at the tail if it loses.
    #[cold]
    fn contend(&self, mode: Mode) -> Held<'_, P> {
        let mut waited = false;
        let mut held = loop {
            if let Some(held) = self.queue_and_retry(mode, mode.wish()) {
                break held;
            }
            waited = true;
            self.allow_wake_ups();
            if let Some(held) = self.try_acquire(mode) {
                break held;
            }
        };
        held.waited = waited;
        held
    }

    pub(crate) fn acquire_or_wait(&self) -> Option<Held<'_, P>> {
        (self.try_acquire(Mode::Exclusive))
            .or_else(|| self.queue_and_retry(Mode::Exclusive, Wish::Watch))
    }

    /// Returns the lock if it came free before we were queued, or nothing after a sleep.
    fn queue_and_retry(&self, mode: Mode, wish: Wish) -> Option<Held<'_, P>> {
        let own = P::own_semaphore();
        self.enqueue(wish, &own);
        let held = self.try_acquire(mode);
        match held {
            Some(_) => self.dequeue(&own),
            None => self.sleep(&own),
        }
        held
    }

    /// Sleeps as a watcher until `look` returns something.
    #[inline]
    pub(crate) fn watch<T>(&self, look: impl Fn() -> Option<T>) -> T {
        look().unwrap_or_else(|| self.keep_watching(look))
    }

    #[cold]
    fn keep_watching<T>(&self, look: impl Fn() -> Option<T>) -> T {
        loop {
            let own = P::own_semaphore();
            self.enqueue(Wish::Watch, &own);
            // The next release must wake us, even if the last woken thread has not run yet.
            self.allow_wake_ups();
            if let Some(seen) = look() {
                self.dequeue(&own);
                return seen;
            }
            self.sleep(&own);
            if let Some(seen) = look() {
                return seen;
            }
        }
    }

    /// Runs `change` under the wait list's lock, then wakes the watchers.
    pub(crate) fn notify_watchers(&self, change: impl FnOnce()) {
        let mut woken = Woken::new();
        self.with_list(|waiters| {
            change();
            waiters.take_watchers(&mut woken);
        });
        woken.iter().for_each(Semaphore::post);
    }

    #[inline]
    pub(crate) fn is_held_exclusively(&self) -> bool {
        self.state.load(Acquire) & EXCLUSIVE != 0
    }

    #[inline]
    fn release(&self, mode: Mode) {
        let state = self.state.fetch_sub(mode.share(), Release) - mode.share();
        P::mark(Mark::Released(self.address()));
        if state & (HOLDERS | HAS_WAITERS | WAKE_ALLOWED) == HAS_WAITERS | WAKE_ALLOWED {
            self.wake();
        }
    }

    #[cold]
    fn wake(&self) {
        let mut woken = Woken::new();
        self.lock_list();
        let mut waiters = self.waiters.borrow_mut();
        waiters.take_watchers(&mut woken);
        // Watchers may never come back to the lock, so they cannot be left to allow wake-ups.
        let allowed = if waiters.take_contenders(&mut woken) { 0 } else { WAKE_ALLOWED };
        let emptied = if waiters.is_empty() { HAS_WAITERS } else { 0 };
        drop(waiters);

        // One exchange updates the flags and unlocks the list.
        let cleared = LIST_LOCKED | WAKE_ALLOWED | emptied;
        self.state.update(AcqRel, |state| state & !cleared | allowed);
        woken.iter().for_each(Semaphore::post);
    }

    fn enqueue(&self, wish: Wish, own: &P::Semaphore) {
        let waiter = Waiter::new(wish, own.clone());
        self.with_list(|waiters| {
            self.state.fetch_or(HAS_WAITERS, Relaxed);
            waiters.push(waiter);
        });
    }

    fn dequeue(&self, own: &P::Semaphore) {
        let was_queued = self.with_list(|waiters| {
            let was_queued = waiters.remove(own);
            if waiters.is_empty() && self.state.load(Relaxed) & HAS_WAITERS != 0 {
                self.state.fetch_and(!HAS_WAITERS, Relaxed);
            }
            was_queued
        });
        if !was_queued {
            // Somebody is waking us. Take that post now, or it would cut short a later sleep.
            self.allow_wake_ups();
            self.sleep(own);
        }
    }

    fn sleep(&self, own: &P::Semaphore) {
        P::waiting(self.event, || own.wait());
    }

    fn allow_wake_ups(&self) {
        self.state.fetch_or(WAKE_ALLOWED, Relaxed);
    }

    #[inline]
    pub(crate) fn with_list<T>(&self, body: impl FnOnce(&mut WaitList<P>) -> T) -> T {
        self.lock_list();
        let result = body(&mut self.waiters.borrow_mut());
        self.state.fetch_and(!LIST_LOCKED, Release);
        result
    }

    #[inline]
    fn lock_list(&self) {
        while self.state.fetch_or(LIST_LOCKED, Acquire) & LIST_LOCKED != 0 {
            let mut backoff = Backoff::new::<P>();
            backoff.wait_until_clear::<P>(&self.state, LIST_LOCKED);
            backoff.finish::<P>();
        }
    }
}

/// Releases the lock when it is dropped.
pub(crate) struct Held<'a, P: Threads> {
    pub(crate) lock: &'a RawLock<P>,
    mode: Mode,
    pub(crate) waited: bool,
}

impl<P: Threads> Drop for Held<'_, P> {
    #[inline]
    fn drop(&mut self) {
        if !is_unwinding::<P>() {
            self.lock.release(self.mode);
        }
    }
}

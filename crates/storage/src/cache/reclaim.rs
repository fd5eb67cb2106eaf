//! What adding pages to a full cache costs: reclaim, and the lock on each file's index of pages.
//!
//! `eviction` drops a page the moment that its memory is needed, and leaves the work to be paid for
//! here. kswapd does that work on a processor of its own. If it falls so far behind that the free
//! pages are gone, whoever needs a page reclaims a batch first (direct reclaim).
//!
//! Adding and removing a page take the file's index lock, which spins. Holding it is part of
//! `cache_page` and `reclaim_page`, so only the wait for it is added.
//!
//! Omitted: a kswapd for each socket, and the index lock when a page is tagged as dirty.

use flushlab_platform::Nanos;

use crate::kernel_threads::Job;
use crate::{Host, InodeId, State, Storage, WaiterId};

/// Linux reclaims this many pages at a time.
const BATCH: usize = 32;
/// Linux's watermarks lie a thousandth of memory apart.
const WATERMARK_DIVISOR: u64 = 1000;

/// The latest unbroken period in which a file's index lock is held.
#[derive(Default)]
pub(crate) struct IndexLock {
    held_from: Nanos,
    free_at: Nanos,
    holder: Option<WaiterId>,
}

impl IndexLock {
    /// Books a turn, and returns the wait for it.
    fn take(&mut self, taker: WaiterId, now: Nanos, hold: Nanos) -> Nanos {
        // The period belongs to a thread whose clock has run ahead.
        if now < self.held_from {
            return Nanos::ZERO;
        }
        if now >= self.free_at {
            self.held_from = now;
            self.free_at = now;
        }
        let is_own = self.holder.replace(taker) == Some(taker);
        let wait = if is_own { Nanos::ZERO } else { self.free_at - now };
        self.free_at += hold;
        wait
    }
}

impl<H: Host> Storage<H> {
    /// Marks a page as cached and used, and pays for adding it if it is new. No other thread runs.
    pub(crate) fn admit(&self, state: &mut State, id: InodeId, index: u64) {
        if !state.admit(id, index) {
            return;
        }
        self.lock_index(state, id);
        let residents = &mut state.residents;
        if self.cache.reclaim_page == Nanos::ZERO {
            return residents.unpaid.clear();
        }
        let watermark = ((residents.capacity / WATERMARK_DIVISOR) as usize).max(2 * BATCH);
        if residents.unpaid.len() >= 2 * watermark {
            self.reclaim_batch(state);
        }
        if state.residents.unpaid.len() >= watermark && !state.thread(0, Job::Reclaim).is_busy {
            self.schedule(state, 0, Job::Reclaim, H::now());
        }
    }

    /// kswapd's work, until it has caught up.
    pub(crate) fn run_kswapd(&self) {
        while self.state().residents.unpaid.len() >= BATCH {
            self.reclaim_batch(&mut self.state());
            H::settle();
        }
    }

    fn reclaim_batch(&self, state: &mut State) {
        for _ in 0..BATCH {
            let Some(id) = state.residents.unpaid.pop_front() else { return };
            self.lock_index(state, id);
            H::run(self.cache.reclaim_page);
        }
    }

    fn lock_index(&self, state: &mut State, id: InodeId) {
        let wait = state.inodes[id].index_lock.take(H::waiter(), H::now(), self.cache.index_lock);
        if wait != Nanos::ZERO {
            H::run(wait);
        }
    }
}

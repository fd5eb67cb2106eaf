//! What adding pages to a full cache costs: reclaim, and the lock on each file's index of pages.
//!
//! `eviction` drops a page the moment that its memory is needed, and leaves the work to be paid for
//! here. kswapd does that work on a processor of its own. If it falls so far behind that the free
//! pages are gone, whoever needs a page reclaims a batch first (direct reclaim).
//!
//! Adding and removing a page take the file's index lock, which spins. Holding it is part of
//! `cache_page` and `reclaim_page`, so only the wait for it is added.
//!
//! A mapped page costs more. Each look at it walks the reverse map to its page-table entries, and a
//! batch that has cleared any entry ends with a TLB shootdown. Only one thread at a time reclaims
//! such batches, and a fault that finds no free page spins meanwhile.
//!
//! Omitted: a kswapd for each socket, and the index lock when a page is tagged as dirty.

use std::cell::RefMut;
use std::collections::VecDeque;

use flushlab_platform::{Nanos, WaitClass, WaitEvent};

use crate::kernel_threads::Job;
use crate::{Host, InodeId, ProcessId, State, Storage, WaiterId, Word};

const RECLAIM: WaitEvent = WaitEvent::new(WaitClass::Kernel, "Reclaim");

/// Linux looks at this many pages at a time.
const BATCH: usize = 32;
/// The page-table entries in one cache line.
const ENTRIES_IN_LINE: u64 = 8;
/// Linux's watermarks lie a thousandth of memory apart.
const WATERMARK_DIVISOR: u64 = 1000;

/// The work of reclaim that has had its effect, and has not been paid for.
#[derive(Default)]
pub(crate) struct Debt {
    scans: VecDeque<Scan>,
    /// How many of those evicted their page.
    evicted: usize,
    /// When the latest batch with mapped pages ends.
    busy_until: Nanos,
    /// The faults that wait for free pages, oldest first.
    waiting: VecDeque<WaiterId>,
}

/// One look at a page that was evicted or is mapped.
pub(super) struct Scan {
    pub file: InodeId,
    pub page: u64,
    pub is_evicted: bool,
    /// The process of each page table that held it.
    pub mappers: Vec<ProcessId>,
}

impl Debt {
    pub(super) fn add(&mut self, scan: Scan) {
        self.evicted += usize::from(scan.is_evicted);
        self.scans.push_back(scan);
    }

    fn take(&mut self) -> Option<Scan> {
        self.scans.pop_front().inspect(|scan| self.evicted -= usize::from(scan.is_evicted))
    }
}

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
        if self.cache.reclaim_page == Nanos::ZERO {
            state.residents.debt = Debt::default();
            return;
        }
        let watermark = watermark(state);
        if state.residents.debt.evicted >= 2 * watermark {
            self.reclaim_batch(state);
        }
        if state.residents.debt.evicted >= watermark && !state.thread(0, Job::Reclaim).is_busy {
            self.schedule(state, 0, Job::Reclaim, H::now());
        }
    }

    /// Reclaims until a fault can have `pages` free pages. The caller is settled, and so it returns.
    pub(crate) fn await_free_pages(&self, pages: u64) {
        let most_owed = (2 * watermark(&self.state())).saturating_sub(pages as usize).max(1);
        let debt = || RefMut::map(self.state(), |state| &mut state.residents.debt);
        if debt().evicted < most_owed && debt().waiting.is_empty() {
            return;
        }
        let outer = H::set_wait(Some(RECLAIM));
        // Like the kernel's spinlocks, it serves its waiters in order, or the same ones would always win.
        let (me, queues) = (H::waiter(), self.cache.serial_reclaim);
        debt().waiting.extend(queues.then_some(me));
        while debt().waiting.front().is_some_and(|&first| first != me) {
            H::spin(Word::Turn(me), Nanos(u64::MAX));
        }
        self.reclaim_below(most_owed);
        debt().waiting.pop_front();
        if let Some(&next) = debt().waiting.front() {
            H::alert(Word::Turn(next));
        }
        H::set_wait(outer);
    }

    /// kswapd's work, until it has caught up.
    pub(crate) fn run_kswapd(&self) {
        self.reclaim_below(BATCH);
    }

    fn reclaim_below(&self, most_owed: usize) {
        while self.state().residents.debt.evicted >= most_owed {
            let busy_until = self.state().residents.debt.busy_until;
            if self.cache.serial_reclaim && busy_until > H::now() {
                H::spin(Word::Turn(H::waiter()), busy_until);
            } else {
                self.reclaim_batch(&mut self.state());
                H::settle();
            }
        }
    }

    fn reclaim_batch(&self, state: &mut State) {
        let (mut last_mapped, mut stale) = (None, Vec::new());
        for _ in 0..BATCH {
            let Some(Scan { file, page, is_evicted, mappers }) = state.residents.debt.take() else {
                break;
            };
            // The walk for a page's neighbour has just brought the same lines into the cache.
            let place = Some((file, page / ENTRIES_IN_LINE));
            if !mappers.is_empty() && std::mem::replace(&mut last_mapped, place) != place {
                // One walk tests the accessed bits, and another clears the entries.
                let walks = mappers.len() as u64 * (1 + u64::from(is_evicted));
                H::stall(H::memory_latency() * (self.cache.reverse_map_misses * walks));
            }
            if is_evicted {
                self.lock_index(state, file);
                H::run(self.cache.reclaim_page);
                stale.extend(mappers);
            }
        }
        stale.sort_by_key(|process| process.0);
        stale.dedup();
        state.tlb_shootdowns += stale.into_iter().map(H::shoot_down).sum::<u64>();
        if last_mapped.is_some() {
            let debt = &mut state.residents.debt;
            debt.busy_until = debt.busy_until.max(H::now());
        }
    }

    fn lock_index(&self, state: &mut State, id: InodeId) {
        let wait = state.inodes[id].index_lock.take(H::waiter(), H::now(), self.cache.index_lock);
        if wait != Nanos::ZERO {
            H::run(wait);
        }
    }
}

/// kswapd starts once so many pages are owed, and at twice as many none is free.
fn watermark(state: &State) -> usize {
    ((state.residents.capacity / WATERMARK_DIVISOR) as usize).max(2 * BATCH)
}

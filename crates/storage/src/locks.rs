//! The kernel's sleeping locks, above all the page lock.
//!
//! As with Linux's page lock, nobody spins, a release wakes the first waiter only, and the lock is
//! not handed over: a newcomer may take it first, and the woken thread then queues again.
//! Only the writeback lock is handed over, or the flusher would keep a sync out for a whole file. The
//! end of a commit wakes all who wait for it, since one commit serves many.

use std::collections::VecDeque;

use crate::{Host, InodeId, Storage, WaiterId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lock {
    /// A folio, by its file and first page.
    Folio(InodeId, u64),
    /// A page of persistent memory, by its file and offset, while it is given its blocks.
    DaxFault(InodeId, u64),
    /// The right to clean a file's pages and send them to the device.
    Writeback(InodeId),
    /// The right to commit a device's journal.
    Journal(usize),
    /// The right to write ZFS's intent log.
    IntentLog(usize),
    /// The right to commit everything on a device.
    FullCommit(usize),
}

/// The locks that are held or waited for. There are few at a time.
#[derive(Default)]
pub(crate) struct Locks(Vec<Entry>);

struct Entry {
    lock: Lock,
    held: bool,
    waiters: VecDeque<WaiterId>,
}

impl<H: Host> Storage<H> {
    /// Takes a lock if it is free. Returns settled.
    pub(crate) fn try_lock(&self, lock: Lock) -> bool {
        H::settle();
        let entries = &mut self.state().locks.0;
        let is_taken = match entries.iter_mut().find(|entry| entry.lock == lock) {
            Some(entry) => !std::mem::replace(&mut entry.held, true),
            None => {
                entries.push(Entry { lock, held: true, waiters: VecDeque::new() });
                true
            }
        };
        if is_taken {
            lock.mark::<H>(true);
        }
        is_taken
    }

    /// Takes a lock, sleeping while it is held. Returns settled.
    pub(crate) fn lock(&self, lock: Lock) {
        self.lock_unless(lock, || false);
    }

    /// The same, unless another holder has done the caller's work. Returns whether it took the lock.
    pub(crate) fn lock_unless(&self, lock: Lock, is_done: impl Fn() -> bool) -> bool {
        loop {
            H::settle();
            if is_done() {
                return false;
            }
            if self.try_lock(lock) {
                return true;
            }
            let mut state = self.state();
            let entry = state.locks.0.iter_mut().find(|entry| entry.lock == lock);
            entry.expect("the lock is held").waiters.push_back(H::waiter());
            drop(state);
            H::block();
            if matches!(lock, Lock::Writeback(_)) {
                return true;
            }
        }
    }

    /// Releases a lock. The caller is settled, and no other thread runs.
    pub(crate) fn unlock(&self, lock: Lock) {
        lock.mark::<H>(false);
        let entries = &mut self.state().locks.0;
        let position =
            entries.iter().position(|entry| entry.lock == lock).expect("the lock is held");
        let entry = &mut entries[position];
        entry.held = false;
        if matches!(lock, Lock::Journal(_) | Lock::IntentLog(_)) {
            entry.waiters.drain(..).for_each(H::wake);
        } else if let Some(waiter) = entry.waiters.pop_front() {
            entry.held = matches!(lock, Lock::Writeback(_));
            H::wake(waiter);
        }
        if entry.waiters.is_empty() && !entry.held {
            entries.swap_remove(position);
        }
    }
}

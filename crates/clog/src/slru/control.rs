//! What is done under an exclusive control lock: replacing pages, and their I/O.
//!
//! The lock is released around every I/O and every wait for one. Anything may have changed by the
//! time it is back, which is why these functions are loops that look again.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_platform::Platform;
use flushlab_sync::ExclusiveGuard;

use super::{Bank, Busy, Durability, Frame, Slru, State, Table};
use crate::FlushLog;

const HELD: &str = "the control lock is released only inside `unlocked`";

/// One bank's control lock, held exclusively.
pub(crate) struct Control<'a, P: Platform> {
    slru: &'a Slru<P>,
    bank: &'a Bank<P>,
    guard: Option<ExclusiveGuard<'a, P, Table<P>>>,
}

impl<'a, P: Platform> Control<'a, P> {
    pub(super) fn lock(slru: &'a Slru<P>, bank: usize) -> Self {
        let bank = &slru.banks[bank];
        Self { slru, bank, guard: Some(bank.control.exclusive()) }
    }

    pub(super) fn try_lock(slru: &'a Slru<P>, bank: usize) -> Option<Self> {
        let bank = &slru.banks[bank];
        bank.control.try_exclusive().map(|guard| Self { slru, bank, guard: Some(guard) })
    }

    pub(crate) fn table(&self) -> &Table<P> {
        self.guard.as_ref().expect(HELD)
    }

    /// Trades the lock for that of the page's bank, if that is another.
    pub(crate) fn move_to(&mut self, page: u32) {
        let bank = &self.slru.banks[self.slru.bank_of(page)];
        if !std::ptr::eq(bank, self.bank) {
            self.bank = bank;
            self.unlocked(|| ());
        }
    }

    /// Returns the slot that holds `page`, after reading it from its file if need be.
    pub(crate) fn read(&mut self, page: u32, busy: Busy, flush: FlushLog<'_>) -> io::Result<usize> {
        let slot = match self.choose(page, busy, flush)? {
            Choice::Holds(slot) => slot,
            Choice::Free(slot) => self.read_into(slot, page).map(|()| slot)?,
        };
        self.table().touch(slot);
        Ok(slot)
    }

    /// Takes in, as the newest, a page of which only the first `written_words` are sure to be in its
    /// file. It is left dirty, so that the next checkpoint completes it. Nobody else may be running.
    pub(crate) fn read_unfinished(
        &mut self,
        page: u32,
        written_words: usize,
        flush: FlushLog<'_>,
    ) -> io::Result<usize> {
        let bytes = self.slru.files.read_unfinished(page, written_words)?;
        self.add(page, flush, |has_lsns| Frame::from_bytes(&bytes, has_lsns))
    }

    pub(super) fn zero(&mut self, page: u32, flush: FlushLog<'_>) -> io::Result<()> {
        self.add(page, flush, Frame::zeroed).map(drop)
    }

    fn add(
        &mut self,
        page: u32,
        flush: FlushLog<'_>,
        make: impl FnOnce(bool) -> Frame<P>,
    ) -> io::Result<usize> {
        let (Choice::Holds(slot) | Choice::Free(slot)) = self.choose(page, Busy::Wait, flush)?;
        let frame = make(self.slru.has_lsns);
        let table = self.table_mut();
        table.claim(slot, page);
        table.fill(slot, frame);
        table.mark_dirty(slot);
        table.touch(slot);
        self.slru.newest.store(page, Relaxed);
        Ok(slot)
    }

    /// Writes the slot's page if it is dirty, and then returns its number.
    pub(super) fn write(
        &mut self,
        slot: usize,
        durability: Durability,
        flush: FlushLog<'_>,
    ) -> io::Result<Option<u32>> {
        // A write under way may have missed later changes. If the page is replaced meanwhile, it
        // was written in full first.
        let page = self.table().page(slot);
        while self.table().state(slot) == State::Writing && self.table().page(slot) == page {
            self.wait_for_io(slot);
        }
        let table = self.table_mut();
        if table.page(slot) != page || table.state(slot) != State::Valid || !table.is_dirty(slot) {
            return Ok(None);
        }

        let (frame, files) = (table.start_writing(slot), &self.slru.files);
        let written = self.io(slot, || {
            // Asynchronous commits wait while the page is being written, so none can slip past.
            frame.latest_lsn().map_or(Ok(()), flush)?;
            files.write(page, &frame, durability)
        });
        self.table_mut().finish_writing(slot, written.is_ok());
        written.map(|()| Some(page))
    }

    /// Empties the slots of pages before `cutoff`, so that no write can bring their files back.
    pub(super) fn discard_before(&mut self, cutoff: u32, flush: FlushLog<'_>) -> io::Result<()> {
        let mut from = 0;
        while let Some(slot) = self.table().next_before(cutoff, from) {
            from = 0;
            if self.table().state(slot) != State::Valid {
                self.wait_for_io(slot);
            } else if self.table().is_dirty(slot) {
                self.write(slot, Durability::Evicted, flush)?;
            } else {
                self.table_mut().empty(slot);
                from = slot;
            }
        }
        Ok(())
    }

    /// Finds the page ready for use, or else a slot that can be overwritten.
    fn choose(&mut self, page: u32, busy: Busy, flush: FlushLog<'_>) -> io::Result<Choice> {
        loop {
            let table = self.table();
            if let Some(slot) = table.scan(page) {
                if table.is_ready(slot, busy) {
                    return Ok(Choice::Holds(slot));
                }
                self.wait_for_io(slot);
                continue;
            }
            let slot = table.victim(self.slru.newest.load(Relaxed));
            match table.state(slot) {
                State::Reading | State::Writing => self.wait_for_io(slot),
                State::Valid if table.is_dirty(slot) => {
                    self.write(slot, Durability::Evicted, flush)?;
                }
                State::Valid | State::Empty => return Ok(Choice::Free(slot)),
            }
        }
    }

    fn read_into(&mut self, slot: usize, page: u32) -> io::Result<()> {
        let slru = self.slru;
        let evicted = self.table_mut().claim(slot, page);
        let read = self.io(slot, || {
            // Freeing it is this crate's own overhead, so it stays outside the control lock.
            drop(evicted);
            slru.files.read(page).map(|bytes| Frame::from_bytes(&bytes, slru.has_lsns))
        });
        match read {
            Ok(frame) => self.table_mut().fill(slot, frame),
            Err(error) => {
                self.table_mut().empty(slot);
                return Err(error);
            }
        }
        Ok(())
    }

    /// The slot's lock is taken before the control lock goes, and kept until that is back. So
    /// whoever sees the slot busy can sleep on it, and finds the outcome recorded on waking.
    fn io<T>(&mut self, slot: usize, body: impl FnOnce() -> T) -> T {
        let _io_lock = self.bank.io_locks[slot].exclusive();
        self.unlocked(body)
    }

    fn wait_for_io(&mut self, slot: usize) {
        let io_lock = &self.bank.io_locks[slot];
        self.unlocked(|| drop(io_lock.shared()));
    }

    fn unlocked<T>(&mut self, body: impl FnOnce() -> T) -> T {
        self.guard = None;
        let result = body();
        self.guard = Some(self.bank.control.exclusive());
        result
    }

    fn table_mut(&mut self) -> &mut Table<P> {
        self.guard.as_mut().expect(HELD)
    }
}

enum Choice {
    Holds(usize),
    Free(usize),
}

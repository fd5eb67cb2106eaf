//! PostgreSQL's "simple least recently used" cache: a few buffers in front of numbered pages.
//!
//! A control lock guards which page is in which buffer, and the pages' contents too. There is no
//! hash table and no pin: a page is found by a linear scan, and stays only while the lock is held.
//! I/O runs under a lock of the buffer's own, with the control lock released. The buffers may be
//! split into banks, each with its own control lock and its own share of the page numbers.

mod control;
mod files;
mod frame;
mod packing;
mod table;

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub(crate) use control::Control;
pub use files::FORMAT_VERSION;
use files::{Durability, Segment};
pub(crate) use files::{Files, Layout, Syncing};
use flushlab_platform::{Platform, WaitEvent};
use flushlab_sync::{LwLock, SharedGuard};
pub(crate) use frame::{Frame, PAGE_SIZE};
use table::{State, Table};

use crate::FlushLog;
use crate::costs::Costs;

pub(crate) struct Slru<P: Platform> {
    pub(crate) files: Files<P>,
    pub(crate) costs: Costs,
    banks: Box<[Bank<P>]>,
    shape: Shape,
    has_lsns: bool,
    /// The last page to be added. It will be wanted again at once, so it is never evicted.
    newest: AtomicU32,
}

struct Bank<P: Platform> {
    control: LwLock<P, Table<P>>,
    /// One for each slot, held exclusively for the length of its I/O.
    io_locks: Box<[LwLock<P, ()>]>,
}

/// What tells one cache from another.
pub(crate) struct Kind {
    /// The start of its files' names.
    pub(crate) name: &'static str,
    pub(crate) control_event: WaitEvent,
    pub(crate) buffer_event: WaitEvent,
    /// Whether its pages must wait for the write-ahead log.
    pub(crate) has_lsns: bool,
    pub(crate) layout: Layout,
}

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) banks: usize,
    pub(crate) bank_size: usize,
}

impl Shape {
    pub(crate) fn buffers(self) -> usize {
        self.banks * self.bank_size
    }
}

/// What to do about a page that is being written out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Busy {
    /// Use it. A change makes it dirty again, and may or may not be part of this write.
    Use,
    /// Wait, because the change must not be part of this write.
    Wait,
}

/// The [`FlushLog`] for pages that hold no LSN.
pub(crate) fn no_log(lsn: u64) -> io::Result<()> {
    Err(io::Error::other(format!("a page waits for LSN {lsn}, and there is no log to flush")))
}

impl<P: Platform> Slru<P> {
    pub(crate) fn open(
        directory: P::Directory,
        kind: Kind,
        shape: Shape,
        costs: Costs,
        syncing: Syncing,
        newest: u32,
    ) -> io::Result<Self> {
        let bank = |_| Bank {
            control: LwLock::new(kind.control_event, Table::new(shape.bank_size, costs)),
            io_locks: (0..shape.bank_size).map(|_| LwLock::new(kind.buffer_event, ())).collect(),
        };
        Ok(Self {
            files: Files::open(directory, kind.name, kind.layout, syncing)?,
            costs,
            banks: (0..shape.banks).map(bank).collect(),
            shape,
            has_lsns: kind.has_lsns,
            newest: AtomicU32::new(newest),
        })
    }

    pub(crate) fn buffers(&self) -> usize {
        self.shape.buffers()
    }

    /// Takes the control lock of the page's bank exclusively.
    pub(crate) fn lock(&self, page: u32) -> Control<'_, P> {
        Control::lock(self, self.bank_of(page))
    }

    pub(crate) fn try_lock(&self, page: u32) -> Option<Control<'_, P>> {
        Control::try_lock(self, self.bank_of(page))
    }

    /// Finds a page under the shared lock. A miss takes the lock again, exclusively.
    pub(crate) fn find(
        &self,
        page: u32,
        busy: Busy,
        flush: FlushLog<'_>,
    ) -> io::Result<Found<'_, P>> {
        let bank = self.bank_of(page);
        let first_buffer = bank * self.shape.bank_size;
        let table = self.banks[bank].control.shared();
        if let Some(slot) = table.scan(page).filter(|&slot| table.is_ready(slot, busy)) {
            table.touch(slot);
            return Ok(Found { hold: Hold::Shared(table), slot, first_buffer });
        }
        drop(table);
        let mut control = Control::lock(self, bank);
        let slot = control.read(page, busy, flush)?;
        Ok(Found { hold: Hold::Exclusive(control), slot, first_buffer })
    }

    /// Adds a page of zeros, in memory only, as the newest.
    pub(crate) fn extend(&self, page: u32, flush: FlushLog<'_>) -> io::Result<()> {
        self.lock(page).zero(page, flush)
    }

    /// Writes every dirty page, and then syncs each file once.
    pub(crate) fn write_all(&self, flush: FlushLog<'_>) -> io::Result<()> {
        let mut segments = BTreeSet::new();
        let written: io::Result<()> = (0..self.shape.banks).try_for_each(|bank| {
            let mut control = Control::lock(self, bank);
            for slot in 0..self.shape.bank_size {
                segments.extend(control.write(slot, Durability::Later, flush)?.map(Segment::of));
            }
            Ok(())
        });
        // Even after a failure: the written pages are clean now, so no later call would sync them.
        written.and(self.files.sync(segments))
    }

    /// Removes the files that lie wholly before `page`, but never the newest page's.
    pub(crate) fn truncate(&self, page: u32, flush: FlushLog<'_>) -> io::Result<()> {
        let kept = Segment::of(page.min(self.newest.load(Relaxed)));
        for bank in 0..self.shape.banks {
            Control::lock(self, bank).discard_before(kept.first_page(), flush)?;
        }
        self.files.remove_before(kept)
    }

    /// Reads every file, and then puts the newest pages into the free buffers.
    pub(crate) fn warm(&self) -> io::Result<()> {
        let newest = self.newest.load(Relaxed);
        let wanted = (newest + 1).saturating_sub(self.buffers() as u32)..=newest;
        for page in self.files.read_through()?.into_iter().filter(|page| wanted.contains(page)) {
            let mut control = self.lock(page);
            if control.table().has_room() || page == newest {
                control.read(page, Busy::Use, &mut no_log)?;
            }
        }
        Ok(())
    }

    fn bank_of(&self, page: u32) -> usize {
        page as usize % self.shape.banks
    }
}

/// A page in a buffer, and the control lock that keeps it there.
pub(crate) struct Found<'a, P: Platform> {
    hold: Hold<'a, P>,
    slot: usize,
    first_buffer: usize,
}

enum Hold<'a, P: Platform> {
    Shared(SharedGuard<'a, P, Table<P>>),
    Exclusive(Control<'a, P>),
}

impl<P: Platform> Found<'_, P> {
    pub(crate) fn frame(&self) -> &Frame<P> {
        self.table().frame(self.slot)
    }

    pub(crate) fn mark_dirty(&self) {
        self.table().mark_dirty(self.slot);
    }

    /// Its buffer's number among those of all banks.
    pub(crate) fn buffer(&self) -> usize {
        self.first_buffer + self.slot
    }

    pub(crate) fn missed(&self) -> bool {
        matches!(self.hold, Hold::Exclusive(_))
    }

    fn table(&self) -> &Table<P> {
        match &self.hold {
            Hold::Shared(table) => table,
            Hold::Exclusive(control) => control.table(),
        }
    }
}

//! PostgreSQL's `pg_subtrans`: four bytes for each id, which name its parent.
//!
//! Parents matter only while a transaction runs, so they are never synced and never survive.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use flushlab_platform::Platform;

use crate::costs::Costs;
use crate::slru::{Busy, Kind, Layout, PAGE_SIZE, Shape, Slru, Syncing, no_log};
use crate::{Xid, events};

const XIDS_PER_PAGE: u32 = PAGE_SIZE as u32 / 4;

const KIND: Kind = Kind {
    name: "subtrans",
    control_event: events::SUBTRANS_SLRU,
    buffer_event: events::SUBTRANS_BUFFER,
    has_lsns: false,
    layout: Layout::Plain,
};

pub(crate) struct Parents<P: Platform> {
    pub(crate) slru: Slru<P>,
    /// Older ids have no parent. PostgreSQL's backends each know such a bound, so it costs nothing.
    oldest: AtomicU32,
}

impl<P: Platform> Parents<P> {
    pub(crate) fn open(
        directory: P::Directory,
        shape: Shape,
        costs: Costs,
        next_xid: Xid,
    ) -> io::Result<Self> {
        let (page, ..) = place_of(next_xid);
        let slru = Slru::open(directory, KIND, shape, costs, Syncing::Never, page)?;
        slru.extend(page, &mut no_log)?;
        Ok(Self { slru, oldest: AtomicU32::new(next_xid.0) })
    }

    #[inline]
    pub(crate) fn extend(&self, xid: Xid) -> io::Result<()> {
        if xid.opens_page(XIDS_PER_PAGE) {
            self.slru.extend(place_of(xid).0, &mut no_log)?;
        }
        Ok(())
    }

    pub(crate) fn set(&self, xid: Xid, parent: Xid) -> io::Result<()> {
        if self.is_forgotten(xid) {
            return Ok(());
        }
        let (page, index, shift) = place_of(xid);
        let mut control = self.slru.lock(page);
        let slot = control.read(page, Busy::Use, &mut no_log)?;
        let word = control.table().frame(slot).word_to_change(index);
        let other = word.load(Relaxed) & !(u64::from(u32::MAX) << shift);
        word.store(other | u64::from(parent.0) << shift, Relaxed);
        control.table().mark_dirty(slot);
        Ok(())
    }

    pub(crate) fn get(&self, xid: Xid) -> io::Result<Option<Xid>> {
        if self.is_forgotten(xid) {
            return Ok(None);
        }
        let (page, index, shift) = place_of(xid);
        let page = self.slru.find(page, Busy::Use, &mut no_log)?;
        let parent = Xid((page.frame().word(index).load(Relaxed) >> shift) as u32);
        Ok((parent != Xid::INVALID).then_some(parent))
    }

    /// Nothing needs them on disk, but each page that a checkpoint writes spares a backend.
    pub(crate) fn write_all(&self) -> io::Result<()> {
        self.slru.write_all(&mut no_log)
    }

    pub(crate) fn truncate(&self, oldest: Xid) -> io::Result<()> {
        self.oldest.fetch_max(oldest.0, Relaxed);
        self.slru.truncate(place_of(oldest).0, &mut no_log)
    }

    fn is_forgotten(&self, xid: Xid) -> bool {
        xid.0 < self.oldest.load(Relaxed)
    }
}

/// The page, the word of that page, and the shift within that word.
fn place_of(xid: Xid) -> (u32, usize, u32) {
    (xid.0 / XIDS_PER_PAGE, (xid.0 % XIDS_PER_PAGE / 2) as usize, xid.0 % 2 * 32)
}

//! Locking a row, for a statement that changes it or selects it FOR UPDATE.
//!
//! A row's lock is its `xmax`. Whoever finds it taken sleeps until that transaction ends. At READ
//! COMMITTED it then follows the row to its newest version, locks that, and tests it again.

use std::io;

use flushlab_platform::{Mark, Platform};

use super::Found;
use crate::backend::Backend;
use crate::buffers::{Exclusive, Pin};
use crate::error::{Error, Result};
use crate::page::Slot;
use crate::page::heap::Author;
use crate::redo::Change;
use crate::row::Row;
use crate::transaction::{Holder, Mode, Tag};

/// What to do about a row that another transaction has locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    Wait,
    Skip,
}

/// A row's newest version, on its locked page, with no other transaction's claim on it.
pub(super) struct Claimed<'a, P: Platform> {
    /// Declared first, so that it is released before the pin.
    pub page: Exclusive<'a, P>,
    /// The pin, if the version is not on the page where the row was found.
    pub moved_to: Option<Pin<'a, P>>,
    pub slot: Slot,
    /// Whether this transaction has the row locked.
    pub is_locked: bool,
    /// Whether it is newer than the version that the snapshot saw.
    pub is_newer: bool,
}

impl<'f, 'a, P: Platform> Found<'f, 'a, P> {
    /// The pin of the page that the row has `moved_to`, or else of the one where it was found.
    #[inline]
    pub(super) fn pin_of<'p>(&'p self, moved_to: &'p Option<Pin<'a, P>>) -> &'p Pin<'a, P> {
        moved_to.as_ref().or(self.pin).expect("a scan that locks is not covered by its index")
    }
}

impl<'a, P: Platform> Backend<'a, P> {
    /// `SELECT … FOR UPDATE`. It gives the newest version, and whether that is another than was
    /// found, unless the row is skipped, is gone, or has left the scan's range.
    pub fn lock_row(
        &mut self,
        found: &Found<'_, 'a, P>,
        waiting: Waiting,
    ) -> Result<Option<(Row, bool)>> {
        // A lock that this transaction holds already needs no xid for the present sub-transaction.
        if self.is_own(found.xmax) {
            return Ok(Some((found.row.copy(), false)));
        }
        let author = self.author()?;
        let Some(mut claimed) = self.claim(found, waiting)? else { return Ok(None) };
        self.lock_version(found, &mut claimed, author)?;
        let row = claimed.page.row(claimed.slot);
        Ok((!claimed.is_newer || found.scan.covers(&row)).then_some((row, claimed.is_newer)))
    }

    /// Claims a row in order to change it, unless it is gone or has left the scan's range.
    #[inline]
    pub(super) fn claim_to_change(
        &mut self,
        found: &Found<'_, 'a, P>,
        author: Author,
    ) -> Result<Option<Claimed<'a, P>>> {
        let Some(mut claimed) = self.claim(found, Waiting::Wait)? else { return Ok(None) };
        if claimed.is_newer {
            // PostgreSQL locks the newest version, and lets go of the page while it tests it again.
            self.lock_version(found, &mut claimed, author)?;
            drop(claimed.page);
            claimed.page = found.pin_of(&claimed.moved_to).exclusive();
            if !found.scan.covers(&claimed.page.row(claimed.slot)) {
                return Ok(None);
            }
        } else if claimed.is_locked {
            let locker = claimed.page.version(claimed.slot).expect("it is claimed").xmax;
            self.keep_lock(locker, author.xid, found.pin_of(&claimed.moved_to).id(), claimed.slot);
        }
        Ok(Some(claimed))
    }

    /// Waits out other transactions, and follows their updates.
    #[inline]
    fn claim(
        &mut self,
        found: &Found<'_, 'a, P>,
        waiting: Waiting,
    ) -> Result<Option<Claimed<'a, P>>> {
        let (mut moved_to, mut slot, mut is_newer, mut turn) = (None, found.slot, false, None);
        loop {
            let pin = found.pin_of(&moved_to);
            let page = pin.exclusive();
            let version = page.version(slot).expect("the snapshot keeps it from being pruned");
            let holder = self.holder(pin, &page, version)?;
            if let (Holder::Running(xid), Waiting::Wait) = (holder, waiting) {
                drop(page);
                // Only the first in line waits for the holder. Those who follow a row queue no more.
                let tag = Tag::Version(pin.id(), slot);
                if !is_newer && turn.is_none() {
                    self.database.locks.acquire_watching(self.slot, tag, Mode::Exclusive)?;
                    turn = Some(tag);
                }
                let waited = self.wait_for_row(xid);
                if waited.is_err() {
                    turn.into_iter().for_each(|turn| self.database.locks.release(turn));
                }
                waited?;
                continue;
            }
            turn.take().into_iter().for_each(|turn| self.database.locks.release(turn));
            let next = match holder {
                Holder::Nobody | Holder::Own => {
                    let key =
                        found.row.padded().first_chunk().map_or(0, |key| u32::from_le_bytes(*key));
                    P::mark(Mark::RowLocked(found.scan.table.name, key));
                    let is_locked = holder == Holder::Own;
                    return Ok(Some(Claimed { page, moved_to, slot, is_locked, is_newer }));
                }
                Holder::Replaced(_) | Holder::Deleted if self.transaction.is_repeatable_read => {
                    return Err(Error::Conflict);
                }
                Holder::Replaced(next) => next,
                Holder::Running(_) | Holder::Deleted | Holder::OwnChange => return Ok(None),
            };
            drop(page);
            if next.block != pin.id().block {
                moved_to = Some(self.pin(found.scan.table.relation.page(next.block))?);
            }
            slot = next.slot;
            is_newer = true;
        }
    }

    fn wait_for_row(&mut self, holder: flushlab_clog::Xid) -> Result<()> {
        let half = self.database.config.cpu_per_row_wait / 2;
        P::compute(half);
        self.wait_for_transaction(holder)?;
        P::compute(half);
        self.counts.row_waits += 1;
        Ok(())
    }

    pub(super) fn lock_version(
        &mut self,
        found: &Found<'_, 'a, P>,
        claimed: &mut Claimed<'a, P>,
        author: Author,
    ) -> io::Result<()> {
        if std::mem::replace(&mut claimed.is_locked, true) {
            return Ok(());
        }
        let (pin, change) = (found.pin_of(&claimed.moved_to), Change::Lock { slot: claimed.slot });
        self.log.change_one(author, pin, &mut claimed.page, change)
    }
}

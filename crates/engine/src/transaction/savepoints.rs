//! Setting a savepoint, releasing it, and rolling back to it.

use std::io;

use flushlab_clog::Xid;
use flushlab_platform::Platform;

use super::Tag;
use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::page::Slot;
use crate::page::heap::Author;
use crate::redo::Change;
use crate::relation::PageId;

pub(super) struct Savepoint {
    name: usize,
    /// The place of its sub-transaction's xid among the transaction's. All later ones are its children's.
    pub first_xid: Option<usize>,
    /// How many of the transaction's tallies and kept locks came before it.
    pub tallies: usize,
    kept_locks: usize,
}

/// A row lock whose `xmax` a sub-transaction has overwritten. PostgreSQL keeps both xids in a
/// multixact. Here the lock is taken again if the sub-transaction aborts.
pub(super) struct KeptLock {
    locker: Xid,
    page: PageId,
    slot: Slot,
}

impl<P: Platform> Backend<'_, P> {
    pub fn savepoint(&mut self, name: usize) {
        let transaction = &mut self.transaction;
        let (tallies, kept_locks) = (transaction.tallies.len(), transaction.kept_locks.len());
        transaction.savepoints.push(Savepoint { name, first_xid: None, tallies, kept_locks });
    }

    /// Its changes, and those of later savepoints, now share the fate of the level above.
    pub fn release_savepoint(&mut self, name: usize) -> Result<()> {
        self.level_of(name).map(|level| self.close_savepoints(level))
    }

    /// The savepoint stays, with a new sub-transaction.
    pub fn rollback_to_savepoint(&mut self, name: usize) -> Result<()> {
        let level = self.level_of(name)?;
        let Savepoint { first_xid, tallies, kept_locks, .. } = self.transaction.savepoints[level];
        if let Some(first) = first_xid {
            self.restore_locks(kept_locks, self.transaction.xids[first])?;
        }
        self.abort_savepoints(level)?;
        self.report_tallies(tallies, false);
        self.savepoint(name);
        Ok(())
    }

    /// Notes that `writer` is about to replace or delete a version that `locker` has locked.
    pub(crate) fn keep_lock(&mut self, locker: Xid, writer: Xid, page: PageId, slot: Slot) {
        if locker != writer {
            self.transaction.kept_locks.push(KeptLock { locker, page, slot });
        }
    }

    /// Ends the sub-transactions from this level on, and wakes those who wait for them.
    pub(super) fn close_savepoints(&mut self, level: usize) {
        let transaction = &mut self.transaction;
        for place in transaction.savepoints.drain(level..).rev().filter_map(|it| it.first_xid) {
            self.database.locks.release(Tag::Transaction(transaction.xids[place]));
        }
    }

    /// Aborts the sub-transactions from this level on. As in PostgreSQL, each that is open logs a record.
    pub(super) fn abort_savepoints(&mut self, level: usize) -> io::Result<()> {
        for level in (level..self.transaction.savepoints.len()).rev() {
            let first_xid = self.transaction.savepoints[level].first_xid;
            if let Some(first) = first_xid {
                self.record_abort(first)?;
                self.database.transactions.leave_subtransactions(self.slot, first);
            }
            self.close_savepoints(level);
            self.transaction.xids.truncate(first_xid.unwrap_or(usize::MAX));
        }
        Ok(())
    }

    fn level_of(&self, name: usize) -> Result<usize> {
        let level = self.transaction.savepoints.iter().rposition(|it| it.name == name);
        level.ok_or_else(|| Error::refused("there is no such savepoint"))
    }

    /// Takes again the kept locks from the `first` on, of the xids before `aborted`.
    fn restore_locks(&mut self, first: usize, aborted: Xid) -> io::Result<()> {
        for KeptLock { locker, page, slot } in self.transaction.kept_locks.split_off(first) {
            if locker < aborted {
                let pin = self.pin(page)?;
                self.log.change_one(
                    Author::of(locker),
                    &pin,
                    &mut pin.exclusive(),
                    Change::Lock { slot },
                )?;
            }
        }
        Ok(())
    }
}

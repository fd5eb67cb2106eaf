//! A transaction's life: its snapshots, getting an xid at its first write, and its end.

mod commits;
mod locks;
mod process_array;
mod relation_locks;
mod savepoints;
mod subtransactions;
mod visibility;

use std::io;

use commits::CommitStart;
pub(crate) use commits::Commits;
pub use commits::{commit_means, commit_metrics};
use flushlab_clog::{Status, Xid};
use flushlab_platform::{Mark, Nanos, Platform};
use flushlab_wal::Lsn;
pub(crate) use locks::{LockConfig, LockManager, Mode, Tag};
pub(crate) use process_array::{ProcessArray, Snapshot};
use relation_locks::WeakLock;
pub(crate) use relation_locks::{RelationId, RelationLocks};
use savepoints::{KeptLock, Savepoint};
pub(crate) use visibility::{Fate, Holder, Rival};

use crate::backend::Backend;
use crate::catalog::Query;
use crate::maps::Tally;
use crate::page::heap::Author;
use crate::schema::TableDescriptor;

/// The state of a backend's transaction.
#[derive(Default)]
pub(crate) struct Transaction {
    /// Its own xid, and those of its sub-transactions that have not aborted, in rising order.
    xids: Vec<Xid>,
    /// Those that are open, outermost first.
    savepoints: Vec<Savepoint>,
    relation_locks: Vec<WeakLock>,
    tallies: Vec<Tally>,
    kept_locks: Vec<KeptLock>,
    /// How many of its earlier statements have written, and whether the present one has.
    command: u32,
    has_written: bool,
    pub is_repeatable_read: bool,
    /// Whether it has taken the one snapshot of REPEATABLE READ.
    has_snapshot: bool,
}

impl<P: Platform> Backend<'_, P> {
    /// Until the transaction ends, all its statements share the first one's snapshot.
    pub fn use_repeatable_read(&mut self) {
        self.transaction.is_repeatable_read = true;
    }

    #[inline]
    pub fn take_snapshot(&mut self) {
        if !self.transaction.has_snapshot {
            self.database.transactions.take_snapshot(self.slot, &mut self.snapshot);
            self.transaction.has_snapshot = self.transaction.is_repeatable_read;
        }
    }

    /// Ends a statement that took a snapshot. Later ones see its changes.
    #[inline]
    pub fn release_snapshot(&mut self) {
        let transaction = &mut self.transaction;
        transaction.command += u32::from(std::mem::take(&mut transaction.has_written));
        if !transaction.has_snapshot {
            self.database.transactions.release_snapshot(self.slot);
        }
    }

    /// The top-level xid, which it takes if it has none yet.
    pub fn top_xid(&mut self) -> io::Result<Xid> {
        self.transaction.xids.first().copied().map_or_else(|| self.assign_xid(None), Ok)
    }

    /// Who makes the present statement's changes. Each level gets its xid when it first needs one,
    /// parents first.
    #[inline]
    pub(crate) fn author(&mut self) -> io::Result<Author> {
        let mut xid = self.top_xid()?;
        for level in 0..self.transaction.savepoints.len() {
            xid = match self.transaction.savepoints[level].first_xid {
                Some(place) => self.transaction.xids[place],
                None => {
                    self.transaction.savepoints[level].first_xid =
                        Some(self.transaction.xids.len());
                    self.assign_xid(Some(xid))?
                }
            };
        }
        self.transaction.has_written = true;
        Ok(Author { xid, command: self.transaction.command })
    }

    fn assign_xid(&mut self, parent: Option<Xid>) -> io::Result<Xid> {
        let (clog, log, place) = (&mut self.clog, &mut self.log, self.transaction.xids.len());
        let xid = self.database.transactions.assign(self.slot, place, |xid| {
            let is_new_page = clog.extend(xid, &mut |lsn| log.wal.flush(Lsn(lsn)))?;
            if is_new_page { log.clog_page(xid).map(drop) } else { Ok(()) }
        })?;
        if let Some(parent) = parent {
            self.clog.set_parent(xid, parent)?;
            self.log_assignment(place)?;
        }
        let locked =
            self.database.locks.acquire_watching(self.slot, Tag::Transaction(xid), Mode::Exclusive);
        locked.expect("nobody else knows the xid yet");
        self.transaction.xids.push(xid);
        Ok(xid)
    }

    #[inline]
    pub(crate) fn is_own(&self, xid: Xid) -> bool {
        let xids = &self.transaction.xids;
        xids.first().is_some_and(|&top| xid >= top) && xids.binary_search(&xid).is_ok()
    }

    /// Where the innermost level counts its changes to a table.
    #[inline]
    pub(crate) fn tally(&mut self, table: &TableDescriptor) -> &mut Tally {
        let Transaction { tallies, savepoints, .. } = &mut self.transaction;
        let (table, earlier) =
            (table.relation.number(), savepoints.last().map_or(0, |it| it.tallies));
        if tallies[earlier..].last().is_none_or(|last| last.table != table) {
            tallies.push(Tally { table, ..Tally::default() });
        }
        tallies.last_mut().expect("there is one")
    }

    /// Adds the tallies from the `first` on to their tables' statistics.
    fn report_tallies(&mut self, first: usize, has_committed: bool) {
        for tally in self.transaction.tallies.drain(first..) {
            let table = self.database.config.schema.table(tally.table);
            self.database.maps.of(table).statistics.add(tally, has_committed);
        }
    }

    /// The locks are kept until the transaction ends, so asking again touches nothing shared.
    pub fn lock_relations(&mut self, query: Query) {
        let (database, held) = (self.database, &mut self.transaction.relation_locks);
        let earlier = held.len();
        database.config.catalog.relations_of(query, |relation| {
            if held[..earlier].iter().all(|lock| lock.relation != relation) {
                let lock = database.relation_locks.acquire(self.slot, relation);
                self.counts.shared_relation_locks += u64::from(lock.slot.is_none());
                held.push(lock);
            }
        });
    }

    /// A whole transaction without tables: it computes, logs bytes that mean nothing, and commits.
    pub fn append(&mut self, computing: Nanos, bytes: &[u8]) -> io::Result<()> {
        self.database.transactions.set_appending(self.slot, true);
        P::compute(computing);
        let start = CommitStart::now::<P>();
        let end = self.log.opaque(bytes)?;
        self.log.wal.commit(end)?;
        self.counts.commits.end::<P>(start);
        self.database.transactions.set_appending(self.slot, false);
        self.database.checkpoints.logged_up_to(end);
        Ok(())
    }

    /// Commits, in PostgreSQL's order. The locks go last, so rows stay locked across the flush.
    #[inline]
    pub fn commit(&mut self) -> io::Result<()> {
        if !self.transaction.xids.is_empty() {
            // Sub-transactions end before the flush, and their waiters go on to wait for the parent.
            self.close_savepoints(0);
            self.record_commit()?;
        }
        self.end_transaction(true);
        Ok(())
    }

    /// Nothing is undone: the commit log says that the transaction's versions never were.
    pub fn rollback(&mut self) -> io::Result<()> {
        if !self.transaction.xids.is_empty() {
            self.abort_savepoints(0)?;
            self.record_abort(0)?;
        }
        self.end_transaction(false);
        Ok(())
    }

    fn record_commit(&mut self) -> io::Result<()> {
        let (&xid, subxids) = self.transaction.xids.split_first().expect("it has an xid");
        let (database, log) = (self.database, &mut self.log);
        // A checkpoint that starts after the record must not write the commit log without it.
        database.transactions.delay_checkpoints(self.slot);
        let start = CommitStart::now::<P>();
        let end = log.commit(xid, subxids)?;
        // A crash resets unlogged tables anyway, so a commit that changed no other is not worth waiting for.
        if log.has_logged {
            log.wal.commit(end)?
        } else {
            log.wal.commit_async(end)?
        }
        self.counts.commits.end::<P>(start);
        database.checkpoints.logged_up_to(end);
        let waits = log.has_logged && database.wal.config().synchronous_commit;
        let unflushed = (!waits).then_some(end.0);
        self.clog.finish(xid, subxids, Status::Committed, unflushed, &mut |lsn| {
            log.wal.flush(Lsn(lsn))
        })?;
        database.transactions.allow_checkpoints(self.slot);
        Ok(())
    }

    /// Aborts the xids from the `first` on. The record needs no flush, since a crash aborts them too.
    fn record_abort(&mut self, first: usize) -> io::Result<()> {
        let (xid, subxids) = (self.transaction.xids[first], &self.transaction.xids[first + 1..]);
        let (database, log) = (self.database, &mut self.log);
        let end = log.abort(xid, subxids)?;
        if first == 0 {
            log.wal.commit_async(end)?;
        }
        database.checkpoints.logged_up_to(end);
        database.transactions.note_abort();
        self.counts.aborts += 1;
        self.clog.finish(xid, subxids, Status::Aborted, None, &mut |lsn| log.wal.flush(Lsn(lsn)))
    }

    #[inline]
    fn end_transaction(&mut self, has_committed: bool) {
        let database = self.database;
        if let Some(&xid) = self.transaction.xids.first() {
            database.transactions.leave(self.slot);
            P::mark(Mark::RowsReleased);
            database.locks.release(Tag::Transaction(xid));
            self.report_tallies(0, has_committed);
            self.log.has_logged = false;
        }
        let transaction = &mut self.transaction;
        if std::mem::take(&mut transaction.has_snapshot) {
            database.transactions.release_snapshot(self.slot);
        }
        for lock in transaction.relation_locks.drain(..) {
            database.relation_locks.release(self.slot, lock);
        }
        transaction.xids.clear();
        transaction.savepoints.clear();
        transaction.kept_locks.clear();
        transaction.command = 0;
        transaction.has_written = false;
        transaction.is_repeatable_read = false;
    }
}

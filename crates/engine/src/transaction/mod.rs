//! A transaction's life: getting an xid at its first write, savepoints, and the commit.

mod commits;
mod locks;
mod process_array;
mod relation_locks;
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
pub(crate) use visibility::Holder;

use crate::backend::Backend;
use crate::catalog::Query;

/// The state of a backend's transaction.
#[derive(Default)]
pub(crate) struct Transaction {
    /// The xid of each level that has one, outermost first.
    xids: Vec<Xid>,
    savepoints: usize,
    relation_locks: Vec<WeakLock>,
}

impl<P: Platform> Backend<'_, P> {
    pub fn savepoint(&mut self) {
        self.transaction.savepoints += 1;
    }

    /// The xid of the innermost level. The levels get theirs when they first need them, parents first.
    pub(crate) fn xid(&mut self) -> io::Result<Xid> {
        for depth in self.transaction.xids.len()..=self.transaction.savepoints {
            let (clog, log) = (&mut self.clog, &mut self.log);
            let xid = self.database.transactions.assign(self.slot, depth, |xid| {
                let is_new_page = clog.extend(xid, &mut |lsn| log.wal.flush(Lsn(lsn)))?;
                if is_new_page { log.clog_page(xid).map(drop) } else { Ok(()) }
            })?;
            if let Some(&parent) = self.transaction.xids.last() {
                self.clog.set_parent(xid, parent)?;
                self.log_assignment(depth)?;
            }
            self.database.locks.acquire(Tag::Transaction(xid), Mode::Exclusive);
            self.transaction.xids.push(xid);
        }
        Ok(self.transaction.xids[self.transaction.savepoints])
    }

    pub(crate) fn is_own(&self, xid: Xid) -> bool {
        let xids = &self.transaction.xids;
        xids.first().is_some_and(|&top| xid >= top) && xids.binary_search(&xid).is_ok()
    }

    /// The locks are kept until the transaction ends, so asking again touches nothing shared.
    pub(crate) fn lock_relations(&mut self, query: Query) {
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
    pub fn commit(&mut self) -> io::Result<()> {
        self.transaction.savepoints = 0;
        self.commit_xids()?;
        for lock in self.transaction.relation_locks.drain(..) {
            self.database.relation_locks.release(self.slot, lock);
        }
        Ok(())
    }

    fn commit_xids(&mut self) -> io::Result<()> {
        let Some((&xid, subxids)) = self.transaction.xids.split_first() else { return Ok(()) };
        let (database, log) = (self.database, &mut self.log);

        // Sub-transactions end before the flush, and their waiters go on to wait for the parent.
        subxids.iter().rev().for_each(|&sub| database.locks.release(Tag::Transaction(sub)));
        // A checkpoint that starts after the record must not write the commit log without it.
        database.transactions.delay_checkpoints(self.slot);
        let start = CommitStart::now::<P>();
        let end = log.commit(xid, subxids)?;
        // A crash empties unlogged tables anyway, so their commits are not worth waiting for.
        let is_logged = database.config.tables.logged;
        if is_logged {
            log.wal.commit(end)?
        } else {
            log.wal.commit_async(end)?
        }
        self.counts.commits.end::<P>(start);
        database.checkpoints.logged_up_to(end);
        let waits = is_logged && database.wal.config().synchronous_commit;
        let unflushed = (!waits).then_some(end.0);
        self.clog.finish(xid, subxids, Status::Committed, unflushed, &mut |lsn| {
            log.wal.flush(Lsn(lsn))
        })?;
        database.transactions.allow_checkpoints(self.slot);

        database.transactions.leave(self.slot);
        P::mark(Mark::RowsReleased);
        database.locks.release(Tag::Transaction(xid));
        self.transaction.xids.clear();
        Ok(())
    }
}

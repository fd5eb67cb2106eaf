//! A transaction's life: getting an xid at its first write, savepoints, and the commit.

mod commits;
mod locks;
mod process_array;
mod visibility;

use std::io;

use commits::CommitStart;
pub(crate) use commits::Commits;
pub use commits::{commit_means, commit_metrics};
use flushlab_clog::{Status, Xid};
use flushlab_platform::{Mark, Nanos, Platform};
use flushlab_wal::Lsn;
pub(crate) use locks::{LockManager, Tag};
pub(crate) use process_array::{ProcessArray, Snapshot};
pub(crate) use visibility::Holder;

use crate::backend::Backend;

/// The state of a backend's transaction.
#[derive(Default)]
pub(crate) struct Transaction {
    /// The xid of each level that has one, outermost first.
    xids: Vec<Xid>,
    savepoints: usize,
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
            }
            self.database.locks.acquire(Tag::Transaction(xid));
            self.transaction.xids.push(xid);
        }
        Ok(self.transaction.xids[self.transaction.savepoints])
    }

    pub(crate) fn is_own(&self, xid: Xid) -> bool {
        self.transaction.xids.contains(&xid)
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
        let Some((&xid, subxids)) = self.transaction.xids.split_first() else { return Ok(()) };
        let (database, log) = (self.database, &mut self.log);

        // A checkpoint that starts after the record must not write the commit log without it.
        database.transactions.set_committing(self.slot, true);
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
        database.transactions.set_committing(self.slot, false);

        database.transactions.leave(self.slot);
        P::mark(Mark::RowsReleased);
        self.transaction.xids.drain(..).for_each(|xid| database.locks.end(xid));
        Ok(())
    }
}

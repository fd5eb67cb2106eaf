//! What others must do about a backend's sub-transactions.
//!
//! A backend advertises only `proc_array.cached_subxids` of them. While any backend has more, a
//! snapshot can't tell a running sub-transaction from an ended one. It must then follow each recent
//! xid to its top-level transaction through `pg_subtrans`, whatever the hint bits say.

use std::io;

use flushlab_clog::Xid;
use flushlab_platform::Platform;

use crate::backend::Backend;
use crate::error::Result;

/// The bytes of PostgreSQL's assignment record, besides its header and its list of xids.
const ASSIGNMENT_BODY: usize = 13;

impl<P: Platform> Backend<'_, P> {
    /// Whether the backend's snapshot takes `xid` as running.
    #[inline]
    pub(super) fn snapshot_sees_running(&mut self, xid: Xid) -> io::Result<bool> {
        let xid = if self.snapshot.needs_parent_of(xid) { self.top_level(xid)? } else { xid };
        Ok(self.snapshot.sees_running(xid))
    }

    /// Sleeps until the whole transaction that `xid` belongs to has ended.
    pub(crate) fn wait_for_transaction(&mut self, xid: Xid) -> Result<()> {
        let database = self.database;
        database.locks.wait_for(self.slot, xid)?;
        if database.transactions.is_running(xid, &mut self.snapshot) {
            database.locks.wait_for(self.slot, self.top_level(xid)?)?;
        }
        Ok(())
    }

    /// Tells standbys about each full cache of sub-transactions. `depth` counts the new one.
    pub(super) fn log_assignment(&mut self, depth: usize) -> io::Result<()> {
        let cached = self.database.transactions.cached_subxids();
        if self.database.logs_for_standbys && depth.is_multiple_of(cached) {
            self.log.opaque(&vec![0; ASSIGNMENT_BODY + cached * size_of::<Xid>()])?;
        }
        Ok(())
    }

    /// Stops at an ancestor from before the snapshot, since that has ended with all its children.
    #[inline(never)]
    fn top_level(&mut self, mut xid: Xid) -> io::Result<Xid> {
        while xid >= self.snapshot.xmin {
            self.counts.parent_lookups += 1;
            let Some(parent) = self.clog.parent(xid)? else { break };
            xid = parent;
        }
        Ok(xid)
    }
}

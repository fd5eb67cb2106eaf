//! One thread's use of the commit log.

use std::io;
use std::sync::Arc;

use flushlab_platform::Platform;

use crate::clog::Shared;
use crate::locking::{Pages, Update};
use crate::slru::Busy;
use crate::statuses::{self, Entry, XIDS_PER_PAGE, page_of};
use crate::{Damage, FlushLog, Status, Xid};

/// One thread's access to a [`Clog`](crate::Clog), with what a PostgreSQL backend keeps privately.
pub struct Session<P: Platform> {
    shared: Arc<Shared<P>>,
    slot: usize,
    /// The last final status that was looked up. Neighbouring rows often share their writer.
    last: Option<(Xid, Entry)>,
    /// The running transaction's sub-transactions, in rising order.
    children: Vec<Xid>,
}

impl<P: Platform> Session<P> {
    pub(crate) fn new(shared: Arc<Shared<P>>, slot: usize) -> Self {
        Self { shared, slot, last: None, children: Vec::new() }
    }

    /// Makes room for a new id, and returns whether that took a new page of statuses. Call it for
    /// every id in order, under the lock that assigns them. It is free for all but a page's first.
    #[inline]
    pub fn extend(&mut self, xid: Xid, flush: FlushLog<'_>) -> io::Result<bool> {
        let is_new = xid.opens_page(XIDS_PER_PAGE);
        if is_new {
            self.shared.statuses.extend(page_of(xid), flush)?;
        }
        self.shared.parents.extend(xid)?;
        Ok(is_new)
    }

    /// Records that `xid` is a sub-transaction of the older `parent`. Call it before anybody else
    /// can learn of `xid`.
    pub fn set_parent(&mut self, xid: Xid, parent: Xid) -> io::Result<()> {
        if !(Xid::FIRST..xid).contains(&parent) {
            return Err(invalid(format!("transaction {parent} cannot be the parent of {xid}")));
        }
        self.shared.parents.set(xid, parent)?;
        self.children.push(xid);
        Ok(())
    }

    /// The parent of `xid`. There is none for a top-level transaction, or for one from before the
    /// last opening or [`truncate_parents`](Self::truncate_parents).
    pub fn parent(&mut self, xid: Xid) -> io::Result<Option<Xid>> {
        self.shared.parents.get(xid)
    }

    /// Marks `xid` and its surviving sub-transactions, best given in rising order, as committed or
    /// aborted. To readers the whole tree commits at one instant.
    ///
    /// `async_lsn` is the end of the commit record, if that may not be durable yet.
    pub fn finish(
        &mut self,
        xid: Xid,
        subxids: &[Xid],
        status: Status,
        async_lsn: Option<u64>,
        flush: FlushLog<'_>,
    ) -> io::Result<()> {
        if xid < Xid::FIRST || !status.is_final() {
            return Err(invalid(format!("transaction {xid} cannot finish as {status:?}")));
        }
        let is_top_level = self.children.binary_search(&xid).is_err();
        if is_top_level {
            self.children.clear();
        }
        let Shared { statuses, updater, tallies, .. } = &*self.shared;
        let session = self.slot;
        let mut pages = Pages { statuses, session, tally: &tallies[session], flush };

        let near = subxids.iter().take_while(|&&sub| page_of(sub) == page_of(xid)).count();
        let (near, far) = subxids.split_at(near);
        let far = far.chunk_by(|&a, &b| page_of(a) == page_of(b));
        let is_whole = is_top_level && near.len() == subxids.len();
        let mut set = |xid: Option<Xid>, subxids: &[Xid], status| {
            let page = page_of(xid.unwrap_or_else(|| subxids[0]));
            let subxids = subxids.into();
            let update = Update { page, xid, subxids, status, async_lsn, session, is_whole };
            updater.update(&mut pages, &update)
        };

        // Only one page can change at a time. So the others first defer to the parent, and its
        // page decides for all. An abort needs no such care: in progress is as invisible.
        if status == Status::Committed {
            far.clone().try_for_each(|subxids| set(None, subxids, Status::SubCommitted))?;
        }
        set(Some(xid), near, status)?;
        far.into_iter().try_for_each(|subxids| set(None, subxids, status))
    }

    /// What has become of `xid`. It is never [`Status::SubCommitted`], which is resolved through
    /// the parent. An id whose page was truncated away, or is not made yet, is an error.
    pub fn status(&mut self, mut xid: Xid, flush: FlushLog<'_>) -> io::Result<Status> {
        loop {
            match self.look_up(xid, flush)?.status {
                Status::SubCommitted => {}
                status => return Ok(status),
            }
            match self.parent(xid)? {
                Some(parent) => xid = parent,
                // Either the commit has ended since and its parents are gone, or a crash cut it
                // short and no replay has finished it.
                None => {
                    let status = self.look_up(xid, flush)?.status;
                    return Ok(if status.is_final() { status } else { Status::Aborted });
                }
            }
        }
    }

    /// How far the write-ahead log must be durable before a hint may say that `xid` committed.
    /// It can be later than the commit's own record, since 32 ids share it. `None` means no wait.
    pub fn commit_lsn(&mut self, xid: Xid, flush: FlushLog<'_>) -> io::Result<Option<u64>> {
        Ok(self.look_up(xid, flush)?.lsn)
    }

    /// Writes every changed page, and makes the statuses durable. Run one checkpoint at a time.
    pub fn checkpoint(&mut self, flush: FlushLog<'_>) -> io::Result<()> {
        self.shared.statuses.write_all(flush)?;
        self.shared.parents.write_all()
    }

    /// Removes the files that hold only statuses older than `oldest`. Nobody may ask for those.
    pub fn truncate(&mut self, oldest: Xid, flush: FlushLog<'_>) -> io::Result<()> {
        self.shared.statuses.truncate(page_of(oldest), flush)
    }

    /// Forgets the parents of ids older than `oldest`, which no running transaction may need.
    pub fn truncate_parents(&mut self, oldest: Xid) -> io::Result<()> {
        self.shared.parents.truncate(oldest)
    }

    fn look_up(&mut self, xid: Xid, flush: FlushLog<'_>) -> io::Result<Entry> {
        match self.last {
            Some((last, entry)) if last == xid => return Ok(entry),
            _ if xid == Xid::INVALID => return Ok(Entry { status: Status::Aborted, lsn: None }),
            _ if xid < Xid::FIRST => return Ok(Entry { status: Status::Committed, lsn: None }),
            _ => {}
        }
        let page = self.shared.statuses.find(page_of(xid), Busy::Use, flush).map_err(|error| {
            match Damage::of(&error) {
                Some(_) => error,
                None => io::Error::new(
                    error.kind(),
                    format!("no status for transaction {xid}: {error}"),
                ),
            }
        })?;
        let (entry, missed) = (statuses::get(page.frame(), xid), page.missed());
        drop(page);

        let tally = &self.shared.tallies[self.slot];
        tally.reads.add_one();
        if missed {
            tally.read_misses.add_one();
        }
        if entry.status.is_final() {
            self.last = Some((xid, entry));
        }
        Ok(entry)
    }
}

fn invalid(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause)
}

//! What one backend does with the log.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_platform::{Bytes, Platform};

use crate::flush::Flusher;
use crate::insert::Inserter;
use crate::log::{Local, Log};
use crate::planted::Bug;
use crate::{Lsn, Span, retention, writer};

/// One backend's handle on a [`Wal`](crate::Wal).
pub struct Session<P: Platform> {
    log: Arc<Log<P>>,
    local: Local<P>,
    inserter: Inserter,
}

impl<P: Platform> Session<P> {
    pub(crate) fn new(log: Arc<Log<P>>) -> io::Result<Self> {
        let inserter = Inserter::new(log.sessions.fetch_add(1, Relaxed) % log.config.insert_locks);
        Ok(Self { local: log.connect()?, inserter, log })
    }

    /// Appends a record whose body is `parts`, joined. `kind` and `xid` mean nothing to the log.
    /// The record is not durable until it is flushed.
    pub fn insert(&mut self, kind: u8, xid: u32, parts: &[&[u8]]) -> io::Result<Span> {
        let mut flusher = Flusher::new(&self.log, &mut self.local);
        let span = self.inserter.insert(&mut flusher, None, kind, xid, parts)?;
        Ok(span.expect("only a moved redo pointer refuses a record"))
    }

    /// As [`insert`](Self::insert), for a record whose page images were chosen against `redo`.
    /// If a checkpoint has moved the pointer since, it inserts nothing and returns `None`: choose
    /// again. The check is made under an insert lock, so no checkpoint can slip in after it.
    pub fn insert_if_redo(
        &mut self,
        redo: Lsn,
        kind: u8,
        xid: u32,
        parts: &[&[u8]],
    ) -> io::Result<Option<Span>> {
        let mut flusher = Flusher::new(&self.log, &mut self.local);
        self.inserter.insert(&mut flusher, Some(redo), kind, xid, parts)
    }

    /// The redo pointer, read without a lock. A page whose LSN is not past it needs an image.
    #[inline]
    pub fn redo(&self) -> Lsn {
        self.log.inserts.redo()
    }

    /// Returns once the log is durable up to `end`.
    pub fn flush(&mut self, end: Lsn) -> io::Result<()> {
        Flusher::new(&self.log, &mut self.local).flush(end)
    }

    /// Flushes every record inserted so far, by any session, and returns their end.
    pub fn flush_all(&mut self) -> io::Result<Lsn> {
        Flusher::new(&self.log, &mut self.local).flush_all()
    }

    /// Whether the log is durable up to `end`. It takes a spinlock only if this session does not
    /// know so already.
    pub fn is_flushed(&mut self, end: Lsn) -> bool {
        let end = self.log.format.geometry.before_header(end);
        Flusher::new(&self.log, &mut self.local).has_flushed(end)
    }

    /// Commits a record that ends at `end`, as `wal.synchronous_commit` says.
    pub fn commit(&mut self, end: Lsn) -> io::Result<()> {
        let waits =
            self.log.config.synchronous_commit && !self.log.planted.is(Bug::EarlyAcknowledgement);
        if waits { self.flush(end) } else { self.commit_async(end) }
    }

    /// Leaves it to the WAL writer to flush up to `end`, which takes up to three of its delays,
    /// and the flush itself.
    pub fn commit_async(&mut self, end: Lsn) -> io::Result<()> {
        writer::request(&mut Flusher::new(&self.log, &mut self.local), end)
    }

    /// Starts a checkpoint: fixes the redo pointer at the place of the next record, and returns it.
    pub fn begin_checkpoint(&mut self) -> Lsn {
        self.log.inserts.advance_redo()
    }

    /// Gives up the segments before `redo`, once the checkpoint is durable, and prepares future
    /// ones. `wal_size` runs from `min_wal_size` to `max_wal_size`.
    ///
    /// At start-up, call it with the redo pointer that recovery would need, so that a path that
    /// preallocates can do so.
    pub fn end_checkpoint(
        &mut self,
        redo: Lsn,
        wal_size: RangeInclusive<Bytes>,
        completion_target: f64,
    ) -> io::Result<()> {
        self.flush(redo)?;
        retention::apply(&self.log, redo, wal_size, completion_target)
    }
}

//! What a row version's xids mean: to a snapshot, to an updater, and to pruning.
//!
//! The first backend to meet a version after its writer has ended asks the commit log, and leaves
//! the answer in the version as a hint bit. So hint bits decide how often the commit log is read.

use std::io;

use flushlab_clog::{Status, Xid};
use flushlab_platform::Platform;
use flushlab_wal::Lsn;

use crate::backend::Backend;
use crate::buffers::Pin;
use crate::page::heap::{Version, XMAX_COMMITTED, XMAX_VOID, XMIN_ABORTED, XMIN_COMMITTED};
use crate::page::{Page, Tid};

/// What stands between an updater and a version.
pub(crate) enum Holder {
    Nobody,
    /// This transaction has locked it already.
    Own,
    Running(Xid),
    /// A committed transaction replaced it with this version.
    Replaced(Tid),
}

/// One of a version's two xids, with the hints for its outcomes.
#[derive(Clone, Copy)]
struct Writer {
    xid: Xid,
    committed: u16,
    aborted: u16,
}

impl Writer {
    #[inline]
    fn maker(version: Version) -> Self {
        Self { xid: version.xmin, committed: XMIN_COMMITTED, aborted: XMIN_ABORTED }
    }

    #[inline]
    fn replacer(version: Version) -> Self {
        Self { xid: version.xmax, committed: XMAX_COMMITTED, aborted: XMAX_VOID }
    }

    #[inline]
    fn is_hinted(self, version: Version) -> bool {
        version.has_hint(self.committed | self.aborted)
    }
}

/// In all of these the caller holds the page's content lock, in either mode.
impl<P: Platform> Backend<'_, P> {
    /// Whether the version is the row's current one in the backend's snapshot.
    #[inline]
    pub(crate) fn sees(
        &mut self,
        pin: &Pin<'_, P>,
        page: &Page,
        version: Version,
    ) -> io::Result<bool> {
        let mut has_happened = |writer: Writer| {
            if self.is_own(writer.xid) {
                return Ok(true);
            }
            Ok::<_, io::Error>(
                !self.snapshot_sees_running(writer.xid)?
                    && self.committed(pin, page, version, writer)?,
            )
        };
        let is_standing = version.has_hint(XMAX_VOID) || version.is_lock_only();
        Ok(has_happened(Writer::maker(version))?
            && (is_standing || !has_happened(Writer::replacer(version))?))
    }

    pub(crate) fn holder(
        &mut self,
        pin: &Pin<'_, P>,
        page: &Page,
        version: Version,
    ) -> io::Result<Holder> {
        let writer = Writer::replacer(version);
        Ok(if version.has_hint(XMAX_VOID) {
            Holder::Nobody
        } else if self.is_own(writer.xid) {
            Holder::Own
        } else if self.is_running(version, writer) {
            Holder::Running(writer.xid)
        } else if self.committed(pin, page, version, writer)? && !version.is_lock_only() {
            // As in PostgreSQL, the commit log is asked even about a lock that has ended.
            Holder::Replaced(version.next)
        } else {
            Holder::Nobody
        })
    }

    /// Whether no snapshot can ever see the version again.
    #[inline]
    pub(crate) fn is_dead(
        &mut self,
        pin: &Pin<'_, P>,
        page: &Page,
        version: Version,
    ) -> io::Result<bool> {
        let (maker, replacer) = (Writer::maker(version), Writer::replacer(version));
        if !version.has_hint(XMIN_COMMITTED) {
            if self.is_running(version, maker) {
                return Ok(false);
            }
            if !self.committed(pin, page, version, maker)? {
                return Ok(true);
            }
        }
        if version.has_hint(XMAX_VOID)
            || version.is_lock_only()
            || self.is_running(version, replacer)
        {
            return Ok(false);
        }
        Ok(self.committed(pin, page, version, replacer)? && self.is_behind_horizon(replacer.xid))
    }

    #[inline]
    fn is_running(&mut self, version: Version, writer: Writer) -> bool {
        !writer.is_hinted(version)
            && (self.is_own(writer.xid)
                || self.database.transactions.is_running(writer.xid, &mut self.snapshot))
    }

    /// Whether a writer that has ended committed.
    #[inline]
    fn committed(
        &mut self,
        pin: &Pin<'_, P>,
        page: &Page,
        version: Version,
        writer: Writer,
    ) -> io::Result<bool> {
        if writer.is_hinted(version) {
            return Ok(version.has_hint(writer.committed));
        }
        self.ask_commit_log(pin, page, version, writer)
    }

    /// A writer that the commit log still shows as running was cut off by a crash.
    #[inline(never)]
    fn ask_commit_log(
        &mut self,
        pin: &Pin<'_, P>,
        page: &Page,
        version: Version,
        writer: Writer,
    ) -> io::Result<bool> {
        let xid =
            self.database.config.schema.xid_to_look_up(pin.id(), writer.xid, self.snapshot.xmin);
        let wal = &mut self.log.wal;
        let committed = self.clog.status(xid, &mut |lsn| wal.flush(Lsn(lsn)))? == Status::Committed;
        if !committed || self.may_hint_commit(page, xid)? {
            page.set_hint(version.slot, if committed { writer.committed } else { writer.aborted });
            self.mark_dirty_for_hint(pin, page)?;
        }
        Ok(committed)
    }

    /// A torn write of hints alone would fail its checksum, so with checksums the first hint after a
    /// checkpoint logs the page. That is how readers come to write WAL.
    pub(crate) fn mark_dirty_for_hint(&mut self, pin: &Pin<'_, P>, page: &Page) -> io::Result<()> {
        let database = self.database;
        if pin.is_dirty() {
            return Ok(());
        }
        if !(database.config.buffers.checksums && database.config.tables.logged) {
            pin.mark_dirty();
            return Ok(());
        }
        // A checkpoint that starts after the test must find the page dirty.
        database.transactions.delay_checkpoints(self.slot);
        if page.lsn() <= self.log.wal.redo() {
            database.checkpoints.logged_up_to(self.log.hint(pin, page)?);
            self.counts.hint_records += 1;
        }
        pin.mark_dirty();
        database.transactions.allow_checkpoints(self.slot);
        Ok(())
    }

    /// The hint must not reach the disk before the commit record, or a crash could leave half a
    /// transaction. It can't if the record is durable, or if the page's LSN holds the page back.
    fn may_hint_commit(&mut self, page: &Page, xid: Xid) -> io::Result<bool> {
        if !self.database.config.tables.logged {
            return Ok(true);
        }
        let wal = &mut self.log.wal;
        let commit = self.clog.commit_lsn(xid, &mut |lsn| wal.flush(Lsn(lsn)))?.map(Lsn);
        Ok(commit.is_none_or(|commit| commit <= page.lsn() || wal.is_flushed(commit)))
    }
}

//! What a row version's xids mean: to a snapshot, to an updater, to a unique index and to pruning.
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
use crate::page::{Page, Slot, Tid};

/// What stands between an updater and a version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    Nobody,
    /// This transaction has locked it already.
    Own,
    /// This transaction has replaced or deleted it already.
    OwnChange,
    Running(Xid),
    /// A committed transaction replaced it with this version.
    Replaced(Tid),
    Deleted,
}

/// What a version is to pruning and to vacuum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Live,
    /// The transaction that made it, or that is replacing it, is running.
    Unsettled,
    /// It was replaced, but some snapshot may still see it.
    RecentlyDead,
    Dead,
    Aborted,
}

impl Fate {
    pub(crate) fn is_removable(self) -> bool {
        matches!(self, Self::Dead | Self::Aborted)
    }
}

/// What a version is to a new row with the same unique key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rival {
    Live,
    Undecided(Xid),
    /// It no longer counts, though some snapshot may still see it.
    Gone,
    Dead,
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
    #[inline(always)]
    pub(crate) fn sees(
        &mut self,
        pin: &Pin<'_, P>,
        page: &Page,
        version: Version,
    ) -> io::Result<bool> {
        // For most versions the hints decide. Whether one is alive can't be predicted, so that takes no branch.
        let is_settled = |xid, hint| version.has_hint(hint) & (xid < self.snapshot.xmin);
        let is_standing = version.has_hint(XMAX_VOID) | version.is_lock_only();
        if is_settled(version.xmin, XMIN_COMMITTED)
            & (is_standing | is_settled(version.xmax, XMAX_COMMITTED))
        {
            return Ok(is_standing);
        }
        self.sees_unsettled(pin, page, version, is_standing)
    }

    #[inline(never)]
    fn sees_unsettled(
        &mut self,
        pin: &Pin<'_, P>,
        page: &Page,
        version: Version,
        is_standing: bool,
    ) -> io::Result<bool> {
        if self.is_own(version.xmin) {
            // A statement does not see its own changes, or an update would find its rows again.
            let is_earlier = version.command < self.transaction.command;
            return Ok(is_earlier && (is_standing || !self.is_own(version.xmax)));
        }
        let mut has_happened = |writer: Writer| {
            if self.is_own(writer.xid) {
                return Ok(true);
            }
            Ok::<_, io::Error>(
                !self.snapshot_sees_running(writer.xid)?
                    && self.committed(pin, page, version, writer)?,
            )
        };
        Ok(has_happened(Writer::maker(version))?
            && (is_standing || !has_happened(Writer::replacer(version))?))
    }

    #[inline]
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
            if version.is_lock_only() { Holder::Own } else { Holder::OwnChange }
        } else if self.is_running(version, writer) {
            Holder::Running(writer.xid)
        } else if !self.committed(pin, page, version, writer)? || version.is_lock_only() {
            // As in PostgreSQL, the commit log is asked even about a lock that has ended.
            Holder::Nobody
        } else if version.next == (Tid { block: pin.id().block, slot: version.slot }) {
            Holder::Deleted
        } else {
            Holder::Replaced(version.next)
        })
    }

    #[inline]
    pub(crate) fn fate(
        &mut self,
        pin: &Pin<'_, P>,
        page: &Page,
        version: Version,
    ) -> io::Result<Fate> {
        let (maker, replacer) = (Writer::maker(version), Writer::replacer(version));
        if !version.has_hint(XMIN_COMMITTED) {
            if self.is_running(version, maker) {
                return Ok(Fate::Unsettled);
            }
            if !self.committed(pin, page, version, maker)? {
                return Ok(Fate::Aborted);
            }
        }
        Ok(if version.has_hint(XMAX_VOID) || version.is_lock_only() {
            Fate::Live
        } else if self.is_running(version, replacer) {
            Fate::Unsettled
        } else if !self.committed(pin, page, version, replacer)? {
            Fate::Live
        } else if self.is_behind_horizon(replacer.xid) {
            Fate::Dead
        } else {
            Fate::RecentlyDead
        })
    }

    pub(crate) fn rival(
        &mut self,
        pin: &Pin<'_, P>,
        page: &Page,
        version: Version,
    ) -> io::Result<Rival> {
        let is_replaced = !version.has_hint(XMAX_VOID) && !version.is_lock_only();
        let is_own_maker = self.is_own(version.xmin);
        Ok(match self.fate(pin, page, version)? {
            Fate::Live => Rival::Live,
            Fate::RecentlyDead => Rival::Gone,
            Fate::Dead | Fate::Aborted => Rival::Dead,
            Fate::Unsettled if is_replaced && self.is_own(version.xmax) => Rival::Gone,
            Fate::Unsettled if is_own_maker => Rival::Live,
            // Whichever of the two has ended meanwhile, the wait returns at once and the check is repeated.
            Fate::Unsettled if self.is_running(version, Writer::maker(version)) || !is_replaced => {
                Rival::Undecided(version.xmin)
            }
            Fate::Unsettled => Rival::Undecided(version.xmax),
        })
    }

    /// Whether no snapshot can ever see a version of the chain that starts at `root`.
    pub(crate) fn is_chain_dead(
        &mut self,
        pin: &Pin<'_, P>,
        page: &Page,
        root: Slot,
    ) -> io::Result<bool> {
        for version in page.chain(root) {
            if !self.fate(pin, page, version)?.is_removable() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether its hints alone show that no snapshot can ever see the version.
    pub(crate) fn is_hinted_dead(&mut self, version: Version) -> bool {
        if !version.has_hint(XMIN_COMMITTED) {
            return version.has_hint(XMIN_ABORTED);
        }
        version.has_hint(XMAX_COMMITTED)
            && !version.is_lock_only()
            && self.is_behind_horizon(version.xmax)
    }

    /// How far the log must be durable before an index may say that versions on this page are dead.
    /// An asynchronous commit that they died of could otherwise be lost, and the hint survive.
    pub(crate) fn relied_on(&self, page: &Page) -> Lsn {
        if self.database.wal.config().synchronous_commit { Lsn::ZERO } else { page.lsn() }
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
        let (schema, wal) = (&self.database.config.schema, &mut self.log.wal);
        let file = schema.file(pin.id().relation);
        let xid = match file.is_shrunk {
            true => schema.wear().xid_to_look_up(writer.xid, self.snapshot.xmin),
            false => writer.xid,
        };
        let mut status = self.clog.status(xid, &mut |lsn| wal.flush(Lsn(lsn)))?;
        // While nothing has aborted, an older xid's status is also the writer's.
        if xid != writer.xid && self.database.transactions.has_aborts() {
            status = self.clog.status(writer.xid, &mut |lsn| wal.flush(Lsn(lsn)))?;
        }
        let committed = status == Status::Committed;
        if !committed || !file.is_logged || self.may_hint_commit(page, xid)? {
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
        if !(database.config.buffers.checksums
            && database.config.schema.file(pin.id().relation).is_logged)
        {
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
        let wal = &mut self.log.wal;
        let commit = self.clog.commit_lsn(xid, &mut |lsn| wal.flush(Lsn(lsn)))?.map(Lsn);
        Ok(commit.is_none_or(|commit| commit <= page.lsn() || wal.is_flushed(commit)))
    }
}

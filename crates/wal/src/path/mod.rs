//! I/O paths: how the log reaches its device, and comes back.
//!
//! Implement [`IoPath`] and pass it to [`Strategies::register_path`](crate::Strategies::register_path).
//! A path supplies a [`Medium`], which has two halves:
//!
//! - [`Segments`], shared by all: reading back, and the life cycle of the space.
//! - A channel for each session: a [`Writer`] that takes pages from the buffer ring, or a [`Window`]
//!   through which inserters store straight into the medium.
//!
//! Everything is addressed by [`Lsn`], so a medium needs no files. One that has them can use
//! [`SegmentFiles`]. The log books the wait events, counts the calls and stops at the first error.

mod bounds;
mod direct;
mod fdatasync;
mod file_writer;
mod fsync;
mod io_uring;
mod mapper;
mod mmap;
mod nvme;
mod open_datasync;
mod pmem;
mod segment_files;
mod trial;

use std::io;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use direct::Direct;
pub(crate) use fdatasync::Fdatasync;
pub use file_writer::FileWriter;
use flushlab_platform::{Platform, Source};
use flushlab_settings::{Key, SettingError, Settings};
pub(crate) use fsync::Fsync;
pub(crate) use io_uring::IoUring;
pub(crate) use mmap::Mmap;
pub(crate) use nvme::UserspaceNvme;
pub(crate) use open_datasync::OpenDatasync;
pub(crate) use pmem::Pmem;
pub use segment_files::SegmentFiles;

use crate::log::Connect;
use crate::{Lsn, PAGE_SIZE, Setup};

/// A value of `wal.io`.
pub trait IoPath: Send + Sync + 'static {
    /// What users call it.
    fn name(&self) -> &str;

    /// Its own keys. An outside crate puts them under `ext.NAME`.
    fn keys(&self) -> Vec<Key> {
        Vec::new()
    }

    /// Refuses settings that it cannot run with. It is asked only when it is the chosen path.
    fn check(&self, _settings: &Settings) -> Result<(), SettingError> {
        Ok(())
    }

    /// Tries whether this machine can run it, and leaves nothing behind. If not, the error is
    /// [`Unsupported`](io::ErrorKind::Unsupported), with the reason and the remedy. Otherwise it
    /// returns what users must be warned of.
    fn probe<P: Platform>(&self, _setup: &Setup<'_, P>) -> io::Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Opens one log's medium. It must change nothing there, since the caller may only want to read.
    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Medium>;
}

/// An opened path.
pub struct Medium {
    pub(crate) segments: Arc<dyn Segments>,
    pub(crate) access: Access,
    pub(crate) granularity: usize,
    pub(crate) pads: bool,
    pub(crate) overlaps: bool,
}

pub(crate) enum Access {
    Buffered(Connect<dyn Writer>),
    InPlace(Connect<dyn Window>),
}

impl Medium {
    /// Records gather in the buffer ring and are written from there. `connect` runs on each
    /// session's own thread.
    pub fn buffered<W: Writer>(
        segments: impl Segments,
        connect: impl Fn() -> io::Result<W> + Send + Sync + 'static,
    ) -> Self {
        let access = Access::Buffered(Box::new(move || Ok(Box::new(connect()?))));
        Self::new(Arc::new(segments), access)
    }

    /// The medium is itself the log's buffer. `connect` runs on each session's own thread.
    pub fn in_place<W: Window>(
        segments: impl Segments,
        connect: impl Fn() -> io::Result<W> + Send + Sync + 'static,
    ) -> Self {
        let access = Access::InPlace(Box::new(move || Ok(Box::new(connect()?))));
        Self::new(Arc::new(segments), access)
    }

    /// Says that a [`Writer`] takes any multiple of `bytes`, at such a multiple, so that a protocol
    /// need not write whole pages.
    ///
    /// # Panics
    /// Unless `bytes` is a power of two from 8 to [`PAGE_SIZE`].
    #[must_use]
    pub fn granularity(self, bytes: usize) -> Self {
        assert!(bytes.is_power_of_two() && (8..=PAGE_SIZE).contains(&bytes));
        Self { granularity: bytes, ..self }
    }

    /// As [`granularity`](Self::granularity), for a medium on which every byte costs and no page
    /// is cached: under any protocol, its writes are never widened further.
    pub(crate) fn never_padded(self, bytes: usize) -> Self {
        Self { pads: false, ..self.granularity(bytes) }
    }

    /// Says that a [`Writer`]'s write is quick and its sync is slow, and that others may write and
    /// sync the same pages while it syncs.
    #[must_use]
    pub fn overlapping_syncs(self) -> Self {
        Self { overlaps: matches!(self.access, Access::Buffered(_)), ..self }
    }

    fn new(segments: Arc<dyn Segments>, access: Access) -> Self {
        Self { segments, access, granularity: PAGE_SIZE, pads: true, overlaps: false }
    }
}

/// One session's channel for writing the ring's pages.
///
/// Nothing counts as done until [`complete`](Self::complete) returns, so a path may queue its
/// submissions or carry them out at once. No submission crosses a segment's end.
pub trait Writer: Send + 'static {
    /// Starts writing whole pages at `at`, or whole units of a finer
    /// [granularity](Medium::granularity). The first may have been written before, less full.
    fn submit_write(&mut self, at: Lsn, pages: Source<'_>) -> io::Result<()>;

    /// Starts making a range durable. Its writes were submitted here before, or were completed on
    /// another session's channel. It is never called with `wal.fsync` off.
    fn submit_sync(&mut self, range: Range<Lsn>) -> io::Result<()>;

    /// Waits for all that was submitted here. The default suits submissions that block.
    fn complete(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// One session's view of a medium that inserters store into, many at once.
pub trait Window: Send + 'static {
    /// Says, before an insert lock is taken, that the next record will probably be in the segment
    /// that starts at `segment`. It will not be in an earlier one.
    fn prepare(&mut self, _segment: Lsn) -> io::Result<()> {
        Ok(())
    }

    /// Stores whole words within one page, under an insert lock.
    fn store(&mut self, at: Lsn, bytes: &[u8]) -> io::Result<()>;

    /// Starts making a range within one segment durable, whoever stored it. It is never called
    /// with `wal.fsync` off.
    fn submit_sync(&mut self, range: Range<Lsn>) -> io::Result<()>;

    /// Waits for all that was submitted here. The default suits submissions that block.
    fn complete(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Is called after an insert or a flush, with no lock held, for work that could wait.
    fn tidy(&mut self) {}
}

/// The space that holds a log, in segments of `wal.segment_size`.
pub trait Segments: Send + Sync + 'static {
    /// The start of the oldest segment that the log should have, if there is any.
    fn oldest(&self) -> io::Result<Option<Lsn>>;

    /// Reads whole pages within one segment, and returns the number of bytes. That is short, or
    /// zero, where the medium holds nothing. Stale pages may be returned as they are.
    fn read(&self, at: Lsn, pages: &mut [u8]) -> io::Result<usize>;

    /// What the medium knows of its segments without reading them. By default that is nothing, and
    /// the loss of the log's last segment can't be told from its end.
    fn inventory(&self) -> io::Result<Inventory> {
        Ok(Inventory::default())
    }

    /// The name of the file or device that holds `at`, and the offset in it, for error messages.
    fn locate(&self, _at: Lsn) -> Option<(String, u64)> {
        None
    }

    /// Makes later reads come from the device, wherever a cache takes its pages for written. After a
    /// failed sync those may exist nowhere else, and a log continued behind them would have a hole.
    fn forget_cached(&self) -> io::Result<()> {
        Ok(())
    }

    /// Makes all before `end` durable, and durably erases all that was ever written for a later
    /// place. It is called once, before any channel is made.
    ///
    /// A crash can leave intact records beyond a torn one. If they stayed, a new record of the
    /// torn one's size would bring them back to life.
    fn truncate(&self, end: Lsn) -> io::Result<()>;

    /// Frees or reuses old space, oldest first, and prepares new. Sessions keep writing meanwhile.
    fn retain(&self, retention: &Retention) -> io::Result<()>;
}

/// Which segments a medium has, and which it should have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inventory {
    /// The starts of the segments that are there, in order, whether or not the log has reached them.
    pub stored: Vec<Lsn>,
    /// Every segment from the oldest up to this boundary was made durable at its full size, and
    /// starting with the magic of a page header. One that is not so now has been damaged.
    pub promised_until: Option<Lsn>,
}

/// What a checkpoint has decided about the log's space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retention {
    /// The start of the oldest segment that must stay.
    pub needed_from: Lsn,
    /// The log's present end.
    pub inserted: Lsn,
    /// The segment boundary up to which space is worth having ready.
    pub wanted_until: Lsn,
}

//! A file for each segment, and its life cycle: created, filled, then recycled or removed.
//!
//! A segment has its full size before it gets its name. Writing the log then changes no metadata,
//! so a sync needs no journal commit.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use flushlab_platform::{Atomic, Directory, File, OpenOptions, Platform, Source};
use flushlab_sync::LwLock;

use crate::counters::Tally;
use crate::lsn::Geometry;
use crate::path::{Retention, Segments};
use crate::planted::{Bug, Planted};
use crate::{Config, Lsn, PAGE_SIZE, Setup, events};

const TEMPORARY: &str = "segment.tmp";
const SUFFIX: &str = ".wal";
static ZEROS: [u8; PAGE_SIZE] = [0; PAGE_SIZE];

/// [`Segments`] kept as files in the log's folder. Clones are handles to the same ones.
pub struct SegmentFiles<P: Platform> {
    folder: Arc<Folder<P>>,
    preallocate_all: bool,
}

struct Folder<P: Platform> {
    directory: P::Directory,
    config: Config,
    geometry: Geometry,
    /// The first segment without a file. It rises only once the name is durable, so that no commit
    /// is acknowledged in a file that a power cut could take away.
    missing: P::Atomic,
    /// Held while `missing` is being raised.
    installing: LwLock<P, ()>,
    tally: Arc<Tally>,
    planted: Planted,
}

impl<P: Platform> Clone for SegmentFiles<P> {
    fn clone(&self) -> Self {
        Self { folder: Arc::clone(&self.folder), preallocate_all: self.preallocate_all }
    }
}

impl<P: Platform> SegmentFiles<P> {
    /// Takes charge of the segments in the log's folder. Other files there are left alone.
    pub fn open(setup: &Setup<'_, P>) -> io::Result<Self> {
        let folder = Folder {
            directory: setup.directory.clone(),
            config: setup.config.clone(),
            geometry: Geometry::new(setup.config.segment_size),
            missing: P::Atomic::new(Geometry::FIRST_SEGMENT),
            installing: LwLock::new(events::SEGMENTS_LOCK, ()),
            tally: Arc::clone(&setup.tally),
            planted: setup.planted,
        };
        Ok(Self { folder: Arc::new(folder), preallocate_all: false })
    }

    /// Makes a checkpoint create every segment that it would keep. By default it creates at most
    /// the next one, when the current one is three quarters full.
    #[must_use]
    pub fn preallocate_all(self, preallocate_all: bool) -> Self {
        Self { preallocate_all, ..self }
    }

    /// Opens the segment that holds `at`. If it is new, the caller has to create it first.
    pub fn file(&self, at: Lsn, options: OpenOptions) -> io::Result<P::File> {
        let segment = self.folder.geometry.segment_of(at);
        self.folder.create_below(segment + 1)?;
        self.folder.open(segment, options.create(false))
    }

    /// The start of the segment that holds `at`, which is offset 0 of its file.
    pub fn segment_start(&self, at: Lsn) -> Lsn {
        self.folder.geometry.segment_start(self.folder.geometry.segment_of(at))
    }

    /// For `map_err`: adds the action and the name of the file that holds `at`.
    pub fn failed(
        &self,
        action: &'static str,
        at: Lsn,
    ) -> impl Fn(io::Error) -> io::Error + use<P> {
        failed(action, self.folder.geometry.segment_of(at))
    }
}

impl<P: Platform> Segments for SegmentFiles<P> {
    fn oldest(&self) -> io::Result<Option<Lsn>> {
        Ok(self.folder.list()?.first().map(|&segment| self.folder.geometry.segment_start(segment)))
    }

    fn read(&self, at: Lsn, pages: &mut [u8]) -> io::Result<usize> {
        let geometry = self.folder.geometry;
        match self.folder.open(geometry.segment_of(at), OpenOptions::default()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
            file => {
                file?.read_at(geometry.segment_offset(at), pages).map_err(self.failed("read", at))
            }
        }
    }

    fn forget_cached(&self) -> io::Result<()> {
        let forget = |segment| self.folder.open(segment, OpenOptions::default())?.drop_cache();
        self.folder.list()?.into_iter().try_for_each(forget)
    }

    fn truncate(&self, end: Lsn) -> io::Result<()> {
        let (folder, geometry) = (&self.folder, self.folder.geometry);
        let missing = end.0.div_ceil(geometry.segment_size().0);
        let segments = folder.list()?;
        for &segment in segments.iter().rev() {
            if segment >= missing {
                folder.directory.remove(&name(segment)).map_err(failed("remove", segment))?;
                continue;
            }
            let file = folder.open(segment, OpenOptions::default())?;
            if segment == geometry.segment_of(end) {
                folder
                    .zero(&file, geometry.segment_offset(end))
                    .map_err(failed("erase", segment))?;
            }
            folder.sync(|| file.sync_all()).map_err(failed("sync", segment))?;
        }
        if !segments.is_empty() {
            folder.sync(|| folder.directory.sync())?;
        }
        folder.missing.store(missing, Release);
        Ok(())
    }

    fn retain(&self, retention: &Retention) -> io::Result<()> {
        let (folder, geometry) = (&self.folder, self.folder.geometry);
        let needed = geometry.segment_of(retention.needed_from);
        let wanted = geometry.segment_of(retention.wanted_until);
        for segment in folder.list()?.into_iter().take_while(|&segment| segment < needed) {
            folder.retire(segment, wanted).map_err(failed("retire", segment))?;
        }
        if self.preallocate_all {
            folder.create_below(wanted)?;
        }
        let last_byte = Lsn(retention.inserted.0 - 1);
        let nearly_full = geometry.segment_offset(last_byte) >= geometry.segment_size().0 / 4 * 3;
        if nearly_full {
            folder.create_below(geometry.segment_of(last_byte) + 2)?;
        }
        Ok(())
    }
}

impl<P: Platform> Folder<P> {
    fn open(&self, segment: u64, options: OpenOptions) -> io::Result<P::File> {
        self.directory.open(&name(segment), options).map_err(failed("open", segment))
    }

    /// The segments that have files, in order.
    fn list(&self) -> io::Result<Vec<u64>> {
        let possible = Geometry::FIRST_SEGMENT..self.geometry.segment_of(Lsn::LIMIT);
        let number = |file: &String| {
            let segment = u64::from_str_radix(file.strip_suffix(SUFFIX)?, 16).ok()?;
            (possible.contains(&segment) && name(segment) == *file).then_some(segment)
        };
        Ok(self.directory.list()?.iter().filter_map(number).collect())
    }

    fn create_below(&self, limit: u64) -> io::Result<()> {
        while self.missing.load(Acquire) < limit {
            // The holder may be making the very segment that we need.
            let Some(_installing) = self.installing.exclusive_or_wait() else { continue };
            let segment = self.missing.load(Acquire);
            if segment < limit {
                self.create(segment).map_err(failed("create", segment))?;
            }
        }
        Ok(())
    }

    fn create(&self, segment: u64) -> io::Result<()> {
        match self.directory.remove(TEMPORARY) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let file = self.directory.open(TEMPORARY, OpenOptions::default().create(true))?;
        // Without the zeros, the last byte alone gives a sparse file its size.
        self.zero(&file, if self.config.init_zero { 0 } else { self.config.segment_size.0 - 1 })?;
        self.sync(|| file.sync_all())?;
        self.install(TEMPORARY, segment)?;
        self.tally.segments_created.add_one();
        Ok(())
    }

    /// Makes an old segment the next missing one, if that is below `wanted`, or else removes it.
    /// Each change is durable before the next, so that a power cut leaves no gap in the log.
    fn retire(&self, segment: u64, wanted: u64) -> io::Result<()> {
        if self.config.recycle {
            let _installing = self.installing.exclusive();
            let future = self.missing.load(Acquire);
            if future < wanted {
                self.install(&name(segment), future)?;
                self.tally.segments_recycled.add_one();
                return Ok(());
            }
        }
        self.directory.remove(&name(segment))?;
        self.tally.segments_removed.add_one();
        self.sync(|| self.directory.sync())
    }

    fn install(&self, file: &str, segment: u64) -> io::Result<()> {
        self.directory.rename(file, &name(segment))?;
        if !self.planted.is(Bug::MissingDirectorySync) {
            self.sync(|| self.directory.sync())?;
        }
        self.missing.store(segment + 1, Release);
        Ok(())
    }

    /// Zeroes a file from `offset` to a segment's size, a page at a time.
    fn zero(&self, file: &P::File, mut offset: u64) -> io::Result<()> {
        P::waiting(events::INIT_WRITE, || {
            while offset < self.config.segment_size.0 {
                let zeros = &ZEROS[offset as usize % PAGE_SIZE..];
                file.write_at(offset, Source::Slice(zeros))?;
                offset += zeros.len() as u64;
            }
            Ok(())
        })
    }

    fn sync(&self, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        if self.config.fsync { P::waiting(events::INIT_SYNC, sync) } else { Ok(()) }
    }
}

fn name(segment: u64) -> String {
    format!("{segment:016X}{SUFFIX}")
}

fn failed(action: &'static str, segment: u64) -> impl Fn(io::Error) -> io::Error {
    move |error| {
        let cause = format!("cannot {action} the log segment {}: {error}", name(segment));
        io::Error::new(error.kind(), cause)
    }
}

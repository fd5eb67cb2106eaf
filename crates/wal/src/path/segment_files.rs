//! A file for each segment, and its life cycle: created, filled, then recycled or removed.
//!
//! A segment has its full size before it gets its name. Writing the log then changes no metadata,
//! so a sync needs no journal commit. Two more names give the log's [bounds](super::bounds).

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use flushlab_platform::{Atomic, Directory, File, OpenOptions, Platform, Source};
use flushlab_sync::LwLock;

use crate::counters::Tally;
use crate::format::SIGNATURE;
use crate::lsn::Geometry;
use crate::path::bounds::{Listing, Role};
use crate::path::{Inventory, Retention, Segments};
use crate::planted::{Bug, Planted};
use crate::{Config, Lsn, Setup, events};

/// Where a segment is filled in a log without bounds. With them, it is filled as `N.next`.
const TEMPORARY: &str = "segment.tmp";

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
        Ok(self.folder.list()?.oldest().map(|segment| self.folder.geometry.segment_start(segment)))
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

    fn inventory(&self) -> io::Result<Inventory> {
        let listing = self.folder.list()?;
        let start = |segment| self.folder.geometry.segment_start(segment);
        Ok(Inventory {
            stored: listing.segments.iter().copied().map(start).collect(),
            promised_until: listing.promised_until().map(start),
        })
    }

    fn locate(&self, at: Lsn) -> Option<(String, u64)> {
        let geometry = self.folder.geometry;
        Some((name(geometry.segment_of(at)), geometry.segment_offset(at)))
    }

    fn forget_cached(&self) -> io::Result<()> {
        let forget = |segment| self.folder.open(segment, OpenOptions::default())?.drop_cache();
        self.folder.list()?.segments.into_iter().try_for_each(forget)
    }

    fn truncate(&self, end: Lsn) -> io::Result<()> {
        let (folder, geometry) = (&self.folder, self.folder.geometry);
        let missing = end.0.div_ceil(geometry.segment_size().0);
        let listing = folder.list()?;
        let oldest = listing.oldest().unwrap_or(Geometry::FIRST_SEGMENT);
        let (kept, unused): (Vec<u64>, Vec<u64>) =
            listing.segments.iter().partition(|segment| (oldest..missing).contains(segment));
        for &segment in &kept {
            let file = folder.open(segment, OpenOptions::default())?;
            if segment == geometry.segment_of(end) {
                folder
                    .zero(&file, geometry.segment_offset(end))
                    .map_err(failed("erase", segment))?;
            }
            folder.sync(|| file.sync_all()).map_err(failed("sync", segment))?;
        }
        folder.set_bounds(&listing, oldest..missing)?;
        for &segment in unused.iter().rev() {
            folder.directory.remove(&name(segment)).map_err(failed("remove", segment))?;
        }
        if !unused.is_empty() {
            folder.sync_names()?;
        }
        folder.missing.store(missing, Release);
        Ok(())
    }

    fn retain(&self, retention: &Retention) -> io::Result<()> {
        let (folder, geometry) = (&self.folder, self.folder.geometry);
        let needed = geometry.segment_of(retention.needed_from);
        let wanted = geometry.segment_of(retention.wanted_until);
        let listing = folder.list()?;
        // The bound moves first, or a segment that is retired would seem to be lost.
        if let Some(&first) = listing.firsts.last().filter(|&&first| first < needed) {
            folder.directory.rename(&Role::First.name(first), &Role::First.name(needed))?;
            folder.sync_names()?;
        }
        for segment in listing.segments.into_iter().take_while(|&segment| segment < needed) {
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

    fn list(&self) -> io::Result<Listing> {
        Listing::of(&self.directory, self.geometry)
    }

    /// Promises exactly `segments`, whose contents are durable. Without syncs it promises nothing.
    fn set_bounds(&self, listing: &Listing, segments: Range<u64>) -> io::Result<()> {
        match self.directory.remove(TEMPORARY) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let firsts = listing.firsts.iter().map(|&segment| Role::First.name(segment));
        let nexts = listing.nexts.iter().map(|&segment| Role::Next.name(segment));
        let mut outdated: Vec<_> = firsts.chain(nexts).collect();
        if self.config.fsync {
            // A new log's bounds can wait for its first segment's sync.
            let is_new = listing.segments.is_empty() && outdated.is_empty();
            let sync_unless_new = || if is_new { Ok(()) } else { self.sync_names() };
            sync_unless_new()?;
            if listing.firsts.is_empty() && !is_new {
                // `N.first` alone would promise every segment, even the unused ones past the end.
                self.create_bound(Role::Next, segments.end)?;
                self.sync_names()?;
            }
            for (role, segment) in [(Role::First, segments.start), (Role::Next, segments.end)] {
                self.create_bound(role, segment)?;
                outdated.retain(|name| *name != role.name(segment));
            }
            sync_unless_new()?;
        }
        if outdated.is_empty() {
            return Ok(());
        }
        outdated.iter().try_for_each(|name| self.directory.remove(name))?;
        // Even with `wal.fsync` off: a promise that came back would turn a power cut into damage.
        P::waiting(events::INIT_SYNC, || self.directory.sync())
    }

    fn create_bound(&self, role: Role, segment: u64) -> io::Result<()> {
        self.directory.open(&role.name(segment), OpenOptions::default().create(true)).map(drop)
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
        let options = OpenOptions::default().create(true);
        let file = self.directory.open(&self.staging_name(segment), options)?;
        let mut head = if self.config.init_zero { self.zeros() } else { vec![0; SIGNATURE.len()] };
        head[..SIGNATURE.len()].copy_from_slice(&SIGNATURE);
        P::waiting(events::INIT_WRITE, || file.write_at(0, Source::Slice(&head)))?;
        // Without the zeros, the last byte alone gives a sparse file its size.
        let last_byte = self.config.segment_size.0 - 1;
        self.zero(&file, if self.config.init_zero { head.len() as u64 } else { last_byte })?;
        self.sync(|| file.sync_all())?;
        self.install(segment)?;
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
                self.directory.rename(&name(segment), &self.staging_name(future))?;
                self.install(future)?;
                self.tally.segments_recycled.add_one();
                return Ok(());
            }
        }
        self.directory.remove(&name(segment))?;
        self.tally.segments_removed.add_one();
        self.sync_names()
    }

    /// The name under which a file is made ready to become `segment`.
    fn staging_name(&self, segment: u64) -> String {
        if self.config.fsync { Role::Next.name(segment) } else { TEMPORARY.to_owned() }
    }

    /// One rename both names the segment and gives up the lower bound file. So whichever of these
    /// changes a power cut keeps, no segment is promised that is not there.
    fn install(&self, segment: u64) -> io::Result<()> {
        if self.config.fsync {
            self.create_bound(Role::Next, segment + 1)?;
        }
        let staged = self.staging_name(segment);
        let is_synced = self.config.sync_around_rename && self.config.fsync;
        let file =
            is_synced.then(|| self.directory.open(&staged, OpenOptions::default())).transpose()?;
        let sync_file = || file.as_ref().map_or(Ok(()), |file| self.sync(|| file.sync_all()));
        sync_file()?;
        self.directory.rename(&staged, &name(segment))?;
        sync_file()?;
        if !self.planted.is(Bug::MissingDirectorySync) {
            self.sync_names()?;
        }
        self.missing.store(segment + 1, Release);
        Ok(())
    }

    /// Zeroes a file from `offset` to a segment's size.
    fn zero(&self, file: &P::File, mut offset: u64) -> io::Result<()> {
        let piece = self.zeros();
        P::waiting(events::INIT_WRITE, || {
            while offset < self.config.segment_size.0 {
                let zeros = &piece[offset as usize % piece.len()..];
                file.write_at(offset, Source::Slice(zeros))?;
                offset += zeros.len() as u64;
            }
            Ok(())
        })
    }

    /// One write's worth, which divides a segment.
    fn zeros(&self) -> Vec<u8> {
        vec![0; self.config.zero_write_size.min(self.config.segment_size).0 as usize]
    }

    fn sync_names(&self) -> io::Result<()> {
        self.sync(|| self.directory.sync())
    }

    fn sync(&self, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        if self.config.fsync { P::waiting(events::INIT_SYNC, sync) } else { Ok(()) }
    }
}

fn name(segment: u64) -> String {
    Role::Segment.name(segment)
}

fn failed(action: &'static str, segment: u64) -> impl Fn(io::Error) -> io::Error {
    move |error| {
        let cause = format!("cannot {action} the log segment {}: {error}", name(segment));
        io::Error::new(error.kind(), cause)
    }
}

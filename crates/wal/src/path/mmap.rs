//! The mapped segments are the log's buffer, after Takashi Menjo's patch set of 2020.
//!
//! It saves the copy from the ring to the page cache, and the write call. It pays in page faults:
//! each `msync` write-protects the log's last page in every process, and each of them faults on its
//! next store there, holding an insert lock.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};

use flushlab_platform::{File, MapOptions, Mapping, OpenOptions, Platform};
use flushlab_settings::{Key, Section, section};
use flushlab_sync::LwLock;

use crate::path::{IoPath, Medium, SegmentFiles, Window};
use crate::{Lsn, Setup, events};

section! {
    /// The parts of the patch set that can be switched.
    pub(crate) struct Switches in "wal.mmap" {
        /// Whether segments are mapped with MAP_POPULATE, which takes the read faults up front.
        populate: bool = "off";
        /// Whether a checkpoint creates all the segments that it would keep, so that inserters
        /// need not.
        preallocate: bool = "on";
        /// Whether a finished segment is unmapped after the insert lock is released, not under it.
        lazy_unmap: bool = "on";
        /// Whether the segment that a record will probably land in is mapped before the insert lock
        /// is taken.
        map_ahead: bool = "on";
    }
}

pub(crate) struct Mmap;

impl IoPath for Mmap {
    fn name(&self) -> &str {
        "mmap"
    }

    fn keys(&self) -> Vec<Key> {
        Switches::keys()
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        let switches = Switches::read(setup.settings);
        let files = SegmentFiles::open(setup)?.preallocate_all(switches.preallocate);
        let shared = || LwLock::new(events::SHARED_MAPPING_LOCK, Vec::new());
        let shared = setup.backends_are_threads.then(shared);
        let mapper = Arc::new(Mapper { files: files.clone(), switches, shared });
        Ok(Medium::in_place(files, move || {
            Ok(MappedWindow { mapper: Arc::clone(&mapper), current: None, finished: Vec::new() })
        }))
    }
}

/// A session only moves forward through the segments, so it keeps one mapped.
struct MappedWindow<P: Platform> {
    mapper: Arc<Mapper<P>>,
    current: Option<(Lsn, Arc<P::Mapping>)>,
    /// Waiting to be unmapped.
    finished: Vec<Arc<P::Mapping>>,
}

impl<P: Platform> Window for MappedWindow<P> {
    fn prepare(&mut self, segment: Lsn) -> io::Result<()> {
        if !self.mapper.switches.map_ahead || self.is_past(segment) {
            return Ok(());
        }
        match self.enter(segment) {
            // The guess was so stale that a checkpoint has taken the segment away.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.map(drop),
        }
    }

    fn store(&mut self, at: Lsn, bytes: &[u8]) -> io::Result<()> {
        let segment = self.mapper.files.segment_start(at);
        self.enter(segment)?.store((at - segment).0 as usize, bytes);
        Ok(())
    }

    fn submit_sync(&mut self, range: Range<Lsn>) -> io::Result<()> {
        let segment = self.mapper.files.segment_start(range.start);
        let offsets = (range.start - segment).0 as usize..(range.end - segment).0 as usize;
        let synced = if self.is_past(segment) {
            // Nothing will be stored through this mapping, so it is not worth populating.
            let mapping = self.mapper.map(segment, false)?;
            let synced = mapping.sync(offsets);
            self.finish(mapping);
            synced
        } else {
            self.enter(segment)?.sync(offsets)
        };
        synced.map_err(self.mapper.files.failed("sync", segment))
    }

    fn tidy(&mut self) {
        self.finished.clear();
    }
}

impl<P: Platform> MappedWindow<P> {
    fn is_past(&self, segment: Lsn) -> bool {
        self.current.as_ref().is_some_and(|(current, _)| *current > segment)
    }

    fn enter(&mut self, segment: Lsn) -> io::Result<&P::Mapping> {
        if let Some((_, old)) = self.current.take_if(|(current, _)| *current != segment) {
            self.finish(old);
        }
        let current = match self.current.take() {
            Some(current) => current,
            None => (segment, self.mapper.map(segment, self.mapper.switches.populate)?),
        };
        Ok(&self.current.insert(current).1)
    }

    /// Dropping the last handle unmaps the segment.
    fn finish(&mut self, mapping: Arc<P::Mapping>) {
        if self.mapper.switches.lazy_unmap {
            self.finished.push(mapping);
        }
    }
}

struct Mapper<P: Platform> {
    files: SegmentFiles<P>,
    switches: Switches,
    /// If the backends are threads: the segments that any of them has mapped.
    shared: Option<LwLock<P, Mappings<P::Mapping>>>,
}

type Mappings<M> = Vec<(Lsn, Weak<M>)>;

impl<P: Platform> Mapper<P> {
    fn map(&self, segment: Lsn, populate: bool) -> io::Result<Arc<P::Mapping>> {
        let Some(shared) = &self.shared else { return self.map_anew(segment, populate) };
        let mut mappings = shared.exclusive();
        mappings.retain(|(_, mapping)| mapping.strong_count() > 0);
        let mut known = mappings.iter().filter(|(start, _)| *start == segment);
        if let Some(mapping) = known.find_map(|(_, mapping)| mapping.upgrade()) {
            return Ok(mapping);
        }
        let mapping = self.map_anew(segment, populate)?;
        mappings.push((segment, Arc::downgrade(&mapping)));
        Ok(mapping)
    }

    fn map_anew(&self, segment: Lsn, populate: bool) -> io::Result<Arc<P::Mapping>> {
        let file = self.files.file(segment, OpenOptions::default())?;
        let mapping = file.map(MapOptions::default().populate(populate));
        mapping.map(Arc::new).map_err(self.files.failed("map", segment))
    }
}

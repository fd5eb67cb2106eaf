//! Keeping segments mapped, whatever the kind of mapping `M`.
//!
//! Each backend maps the segments itself, unless the backends are threads, which share them.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};

use flushlab_platform::{OpenOptions, Platform};
use flushlab_sync::LwLock;

use crate::path::SegmentFiles;
use crate::{Lsn, Setup, events};

/// One session's mappings. It only moves forward through the segments, so it keeps one mapped.
pub(super) struct View<P: Platform, M> {
    mapper: Arc<Mapper<P, M>>,
    current: Option<(Lsn, Arc<M>)>,
    /// Whether finished segments wait for [`tidy`](Self::tidy) to be unmapped.
    is_lazy: bool,
    finished: Vec<Arc<M>>,
}

impl<P: Platform, M: Send + Sync> View<P, M> {
    pub(super) fn new(mapper: &Arc<Mapper<P, M>>, is_lazy: bool) -> Self {
        Self { mapper: Arc::clone(mapper), current: None, is_lazy, finished: Vec::new() }
    }

    /// Moves on to a segment that will probably be needed.
    pub(super) fn prepare(
        &mut self,
        segment: Lsn,
        map: impl FnOnce(&P::File) -> io::Result<M>,
    ) -> io::Result<()> {
        if self.is_past(segment) {
            return Ok(());
        }
        match self.seek(segment, map) {
            // The guess was so stale that a checkpoint has taken the segment away.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.map(drop),
        }
    }

    /// Moves on to the segment that holds `at`. Returns its mapping, and the offset in it.
    pub(super) fn seek(
        &mut self,
        at: Lsn,
        map: impl FnOnce(&P::File) -> io::Result<M>,
    ) -> io::Result<(&M, usize)> {
        let segment = self.mapper.files.segment_start(at);
        if let Some((_, old)) = self.current.take_if(|(current, _)| *current != segment) {
            self.finish(old);
        }
        let current = match self.current.take() {
            Some(current) => current,
            None => (segment, self.mapper.map(segment, map)?),
        };
        Ok((&self.current.insert(current).1, (at - segment).0 as usize))
    }

    /// Calls `body` with the mapping and the offsets of a range within one segment. If the session
    /// has left that segment, it is mapped only for the call, and `map` is told so.
    pub(super) fn visit<T>(
        &mut self,
        range: Range<Lsn>,
        map: impl FnOnce(&P::File, bool) -> io::Result<M>,
        body: impl FnOnce(&M, Range<usize>) -> T,
    ) -> io::Result<T> {
        let segment = self.mapper.files.segment_start(range.start);
        let offsets = (range.start - segment).0 as usize..(range.end - segment).0 as usize;
        if !self.is_past(segment) {
            return Ok(body(self.seek(segment, |file| map(file, false))?.0, offsets));
        }
        let mapping = self.mapper.map(segment, |file| map(file, true))?;
        let result = body(&mapping, offsets);
        self.finish(mapping);
        Ok(result)
    }

    pub(super) fn tidy(&mut self) {
        self.finished.clear();
    }

    fn is_past(&self, segment: Lsn) -> bool {
        self.current.as_ref().is_some_and(|(current, _)| *current > segment)
    }

    /// Dropping the last handle unmaps the segment.
    fn finish(&mut self, mapping: Arc<M>) {
        if self.is_lazy {
            self.finished.push(mapping);
        }
    }
}

/// What the sessions of one log share.
pub(super) struct Mapper<P: Platform, M> {
    files: SegmentFiles<P>,
    /// If the backends are threads: the segments that any of them has mapped.
    shared: Option<LwLock<P, Mappings<M>>>,
}

type Mappings<M> = Vec<(Lsn, Weak<M>)>;

impl<P: Platform, M: Send + Sync> Mapper<P, M> {
    pub(super) fn new(setup: &Setup<'_, P>, files: &SegmentFiles<P>) -> Arc<Self> {
        let shared = || LwLock::new(events::SHARED_MAPPING_LOCK, Vec::new());
        Arc::new(Self { files: files.clone(), shared: setup.backends_are_threads.then(shared) })
    }

    fn map(&self, segment: Lsn, map: impl FnOnce(&P::File) -> io::Result<M>) -> io::Result<Arc<M>> {
        let map_anew = || {
            let file = self.files.file(segment, OpenOptions::default())?;
            map(&file).map(Arc::new).map_err(self.files.failed("map", segment))
        };
        let Some(shared) = &self.shared else { return map_anew() };
        let mut mappings = shared.exclusive();
        mappings.retain(|(_, mapping)| mapping.strong_count() > 0);
        let mut known = mappings.iter().filter(|(start, _)| *start == segment);
        if let Some(mapping) = known.find_map(|(_, mapping)| mapping.upgrade()) {
            return Ok(mapping);
        }
        let mapping = map_anew()?;
        mappings.push((segment, Arc::downgrade(&mapping)));
        Ok(mapping)
    }
}

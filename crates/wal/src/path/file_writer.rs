//! Blocking writes to segment files.

use std::io;
use std::ops::Range;

use flushlab_platform::{File, OpenOptions, Platform, Source};

use crate::Lsn;
use crate::path::{SegmentFiles, Writer};

/// A [`Writer`] over [`SegmentFiles`] that keeps one segment open, as a PostgreSQL backend does.
pub struct FileWriter<P: Platform> {
    files: SegmentFiles<P>,
    options: OpenOptions,
    sync: fn(&P::File) -> io::Result<()>,
    open: Option<(Lsn, P::File)>,
}

impl<P: Platform> FileWriter<P> {
    /// Opens segments with `options`, and makes them durable with `sync`.
    pub fn new(
        files: &SegmentFiles<P>,
        options: OpenOptions,
        sync: fn(&P::File) -> io::Result<()>,
    ) -> Self {
        Self { files: files.clone(), options, sync, open: None }
    }

    /// The file that holds `at`, and the offset in it, for a writer that wraps this one.
    #[inline]
    pub fn seek(&mut self, at: Lsn) -> io::Result<(&P::File, u64)> {
        let segment = self.files.segment_start(at);
        self.open.take_if(|(start, _)| *start != segment);
        let (_, file) = match &mut self.open {
            Some(open) => open,
            closed => closed.insert((segment, self.files.file(at, self.options)?)),
        };
        Ok((file, (at - segment).0))
    }
}

impl<P: Platform> Writer for FileWriter<P> {
    fn submit_write(&mut self, at: Lsn, pages: Source<'_>) -> io::Result<()> {
        let (file, offset) = self.seek(at)?;
        file.write_at(offset, pages).map_err(self.files.failed("write", at))
    }

    fn submit_sync(&mut self, range: Range<Lsn>) -> io::Result<()> {
        let sync = self.sync;
        sync(self.seek(range.start)?.0).map_err(self.files.failed("sync", range.start))
    }
}

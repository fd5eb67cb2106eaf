//! The mapped segments are the log's buffer, after Takashi Menjo's patch set of 2020.
//!
//! It saves the copy from the ring to the page cache, and the write call. It pays in page faults:
//! each `msync` write-protects the log's last page in every process, and each of them faults on its
//! next store there, holding an insert lock.

use std::io;
use std::ops::Range;

use flushlab_platform::{File, MapOptions, Mapping, Platform};
use flushlab_settings::{Key, Section, section};

use crate::path::mapper::{Mapper, View};
use crate::path::{IoPath, Medium, SegmentFiles, Window};
use crate::{Lsn, Setup};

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
        let mapper = Mapper::new(setup, &files);
        Ok(Medium::in_place(files.clone(), move || {
            let (view, switches) = (View::new(&mapper, switches.lazy_unmap), switches.clone());
            Ok(MappedWindow { view, files: files.clone(), switches })
        }))
    }
}

struct MappedWindow<P: Platform> {
    view: View<P, P::Mapping>,
    files: SegmentFiles<P>,
    switches: Switches,
}

impl<P: Platform> Window for MappedWindow<P> {
    fn prepare(&mut self, segment: Lsn) -> io::Result<()> {
        if !self.switches.map_ahead {
            return Ok(());
        }
        self.view.prepare(segment, |file| map(file, self.switches.populate))
    }

    fn store(&mut self, at: Lsn, bytes: &[u8]) -> io::Result<()> {
        let (mapping, offset) = self.view.seek(at, |file| map(file, self.switches.populate))?;
        mapping.store(offset, bytes);
        mapping.check()
    }

    fn submit_sync(&mut self, range: Range<Lsn>) -> io::Result<()> {
        let failed = self.files.failed("sync", range.start);
        // Nothing will be stored in a past segment, so it is not worth populating.
        let map = |file: &P::File, is_past: bool| map(file, self.switches.populate && !is_past);
        self.view.visit(range, map, Mapping::sync)?.map_err(failed)
    }

    fn tidy(&mut self) {
        self.view.tidy();
    }
}

fn map<F: File>(file: &F, populate: bool) -> io::Result<F::Mapping> {
    file.map(MapOptions::default().populate(populate))
}

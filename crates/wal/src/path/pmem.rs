//! The log in persistent memory, made durable by the processor's own instructions.
//!
//! In place, the mapped segments are the log's buffer, and inserters wait on the medium under
//! their insert locks. Otherwise the flusher copies from the ring, and is the only one to touch it.
//!
//! A fence covers only its own thread's stores. So whoever streams bytes fences before it tells
//! anybody of them, and a flusher of cached stores writes all their lines back itself.

use std::io;
use std::ops::Range;

use flushlab_platform::{
    File, LineFlush, OpenOptions, PersistentMemory, PersistentOptions, Platform, Source,
};
use flushlab_settings::{Key, Section, choice, section};

use crate::path::mapper::{Mapper, View};
use crate::path::trial::with_trial_file;
use crate::path::{IoPath, Medium, SegmentFiles, Window, Writer};
use crate::planted::Bug;
use crate::{Lsn, Setup};

const CACHE_LINE: usize = 64;
const NOT_DURABLE: &str = "Persistent memory is emulated on a file without DAX, so the log is NOT \
    DURABLE. The times are those of the same instructions on ordinary memory.";

section! {
    /// How persistent memory is used.
    pub(crate) struct Switches in "wal.pmem" {
        /// With `copy` the flusher copies from the ring. With `in-place` there is no ring, and
        /// inserters store straight into persistent memory.
        design: Design = "copy";
        /// What takes the bytes to the medium. `auto` is non-temporal stores for `copy`, and for
        /// `in-place` the first of clwb, clflushopt and clflush that the processor has.
        persist: Persist = "auto";
        /// Whether a file without DAX is accepted. The log is then not durable.
        emulate: bool = "off";
    }
}

choice! {
    /// Where the log's buffer is.
    pub(crate) enum Design {
        /// In ordinary memory.
        Copy = "copy",
        /// In persistent memory.
        InPlace = "in-place",
    }
}

choice! {
    /// The instruction that takes bytes out of the processor.
    pub(crate) enum Persist {
        /// By the design and the processor.
        Auto = "auto",
        /// Stores, then `clwb`.
        Clwb = "clwb",
        /// Stores, then `clflushopt`.
        Clflushopt = "clflushopt",
        /// Non-temporal stores.
        NonTemporal = "non-temporal",
    }
}

impl Switches {
    fn streams(&self) -> bool {
        matches!(
            (self.persist, self.design),
            (Persist::NonTemporal, _) | (Persist::Auto, Design::Copy)
        )
    }

    fn options(&self) -> PersistentOptions {
        PersistentOptions::default().emulate(self.emulate).instruction(match self.persist {
            Persist::Clwb => Some(LineFlush::Clwb),
            Persist::Clflushopt => Some(LineFlush::Clflushopt),
            Persist::Auto | Persist::NonTemporal => None,
        })
    }
}

pub(crate) struct Pmem;

impl IoPath for Pmem {
    fn name(&self) -> &str {
        "pmem"
    }

    fn keys(&self) -> Vec<Key> {
        Switches::keys()
    }

    fn probe<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Vec<String>> {
        let options = Switches::read(setup.settings).options();
        with_trial_file(setup, OpenOptions::default(), |file| {
            let is_durable = file.map_persistent(options)?.is_durable();
            Ok(Vec::from_iter((!is_durable).then(|| NOT_DURABLE.to_owned())))
        })
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        let switches = Switches::read(setup.settings);
        let files = SegmentFiles::open(setup)?.preallocate_all(switches.design == Design::InPlace);
        let (mapper, options) = (Mapper::new(setup, &files), switches.options());
        let (streams, fsync) = (switches.streams(), setup.config.fsync);
        let fences = !setup.planted.is(Bug::MissingFence);
        let connect = move || {
            Ok(Channel::<P> { view: View::new(&mapper, true), options, streams, fsync, fences })
        };
        Ok(match switches.design {
            Design::Copy => Medium::buffered(files, connect).never_padded(CACHE_LINE),
            Design::InPlace => Medium::in_place(files, connect),
        })
    }
}

/// One session's way to the medium, in either design.
struct Channel<P: Platform> {
    view: View<P, P::Persistent>,
    options: PersistentOptions,
    streams: bool,
    fsync: bool,
    /// Off only as a planted bug.
    fences: bool,
}

impl<P: Platform> Channel<P> {
    /// Returns the mapping that holds `at`, and the offset in it.
    fn seek(&mut self, at: Lsn) -> io::Result<(&P::Persistent, usize)> {
        let options = self.options;
        self.view.seek(at, |file| file.map_persistent(options))
    }

    /// Stores bytes. If they are streamed, or with `writes_back`, they are durable on return.
    fn put(&mut self, at: Lsn, bytes: Source<'_>, writes_back: bool) -> io::Result<()> {
        let (streams, fences) = (self.streams, self.fences);
        let (memory, offset) = self.seek(at)?;
        let range = offset..offset + bytes.size();
        if streams {
            memory.stream(offset, bytes);
        } else {
            memory.store(offset, bytes);
            if !writes_back {
                return memory.check();
            }
            memory.write_back(range);
        }
        if fences {
            memory.fence();
        }
        memory.check()
    }
}

impl<P: Platform> Writer for Channel<P> {
    fn submit_write(&mut self, at: Lsn, lines: Source<'_>) -> io::Result<()> {
        let put = self.put(at, lines, self.fsync);
        self.view.tidy();
        put
    }

    /// Whoever wrote the range has made it durable.
    fn submit_sync(&mut self, _: Range<Lsn>) -> io::Result<()> {
        Ok(())
    }
}

impl<P: Platform> Window for Channel<P> {
    fn prepare(&mut self, segment: Lsn) -> io::Result<()> {
        let options = self.options;
        self.view.prepare(segment, |file| file.map_persistent(options))
    }

    fn store(&mut self, at: Lsn, bytes: &[u8]) -> io::Result<()> {
        self.put(at, Source::Slice(bytes), false)
    }

    fn submit_sync(&mut self, range: Range<Lsn>) -> io::Result<()> {
        if self.streams {
            return Ok(());
        }
        let (options, fences) = (self.options, self.fences);
        let map = |file: &P::File, _| file.map_persistent(options);
        self.view.visit(range, map, |memory, offsets| {
            memory.write_back(offsets);
            if fences {
                memory.fence();
            }
            memory.check()
        })?
    }

    fn tidy(&mut self) {
        self.view.tidy();
    }
}

//! A write with its sync linked to it, in one submission to an io_uring.
//!
//! A write waits in the ring's registered buffer until it is known whether a sync follows. That
//! costs a copy. Registering the log's own buffer instead would pin it once for each session.

use std::io;
use std::ops::Range;

use flushlab_platform::{Directory, File, IoRing, OpenOptions, Platform, RingOptions, Source};
use flushlab_settings::condition::is;
use flushlab_settings::{Bytes, Key, Section, SettingError, Settings, section};

use crate::path::trial::{self, with_trial_file};
use crate::path::{FileWriter, IoPath, Medium, SegmentFiles, Writer, direct};
use crate::{Lsn, PAGE_SIZE, Setup};

section! {
    /// How the ring is used.
    pub(crate) struct Switches in "wal.io_uring" {
        /// Whether segments are opened with O_DIRECT. Otherwise writes go to the page cache.
        direct: bool = "on";
        /// Whether an fdatasync is linked to the write, which a kernel thread then has to make.
        /// Otherwise segments are opened with O_DSYNC. `auto` is on, unless `iopoll` is.
        linked_sync: Option<bool> = "auto", when is("wal.fsync", ["on"]);
        /// Whether one kernel thread polls for all sessions' submissions, on a processor of its own.
        sqpoll: bool = "off";
        /// Whether the device is polled for completions, and does not interrupt.
        iopoll: bool = "off";
        /// The size of each session's registered buffer, in whole pages. Longer writes are split.
        buffer_size: Bytes = "64KiB", within "8KiB" to "64MiB";
    }
}

impl Switches {
    fn links_sync(&self) -> bool {
        self.linked_sync.unwrap_or(!self.iopoll)
    }

    fn ring(&self) -> RingOptions {
        let options = RingOptions::new(self.buffer_size.0 as usize);
        options.poll_submissions(self.sqpoll).poll_completions(self.iopoll)
    }

    fn file(&self, fsync: bool) -> OpenOptions {
        OpenOptions::default().direct(self.direct).data_sync(fsync && !self.links_sync())
    }
}

pub(crate) struct IoUring;

impl IoPath for IoUring {
    fn name(&self) -> &str {
        "io-uring"
    }

    fn keys(&self) -> Vec<Key> {
        Switches::keys()
    }

    fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        let switches = Switches::read(settings);
        let refuse = |key, cause| Err(SettingError::new(format!("wal.io_uring.{key}"), cause));
        if !switches.buffer_size.0.is_multiple_of(PAGE_SIZE as u64) {
            refuse("buffer_size", "it must be a multiple of 8KiB")
        } else if switches.iopoll && !switches.direct {
            refuse("direct", "only direct writes can be polled; turn it on, or iopoll off")
        } else if switches.iopoll && switches.links_sync() {
            refuse("linked_sync", "a polled ring takes no sync; turn it off, or iopoll")
        } else {
            Ok(())
        }
    }

    fn probe<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Vec<String>> {
        let switches = Switches::read(setup.settings);
        let mut ring = setup.directory.open_ring(switches.ring())?;
        with_trial_file(setup, switches.file(setup.config.fsync), |file| {
            ring.stage(0, Source::Slice(&trial::PAGE));
            write_all(&mut ring, file, 0, PAGE_SIZE, switches.links_sync()).map(|()| Vec::new())
        })
        .map_err(|error| match setup.directory.direct_alignment() {
            Err(_) if switches.direct && error.kind() == io::ErrorKind::Unsupported => {
                io::Error::new(error.kind(), format!("{error}, or turn wal.io_uring.direct off"))
            }
            _ => error,
        })
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        let switches = Switches::read(setup.settings);
        let granularity = if switches.direct { direct::granularity(setup) } else { 8 };
        let (files, folder) = (SegmentFiles::open(setup)?, setup.directory.clone());
        let options = switches.file(setup.config.fsync);
        let medium = Medium::buffered(files.clone(), move || {
            Ok(RingWriter {
                ring: folder.open_ring(switches.ring())?,
                segment: FileWriter::new(&files, options, File::sync_data),
                files: files.clone(),
                capacity: switches.buffer_size.0 as usize,
                links_sync: switches.links_sync(),
                staged: Lsn::ZERO..Lsn::ZERO,
            })
        });
        Ok(medium.granularity(granularity))
    }
}

struct RingWriter<P: Platform> {
    ring: P::Ring,
    /// Only keeps a segment open.
    segment: FileWriter<P>,
    files: SegmentFiles<P>,
    capacity: usize,
    links_sync: bool,
    /// The part of the log, within one segment, that waits at the start of the ring's buffer.
    staged: Range<Lsn>,
}

impl<P: Platform> Writer for RingWriter<P> {
    fn submit_write(&mut self, at: Lsn, pages: Source<'_>) -> io::Result<()> {
        let mut done = 0;
        while done < pages.size() {
            let next = at.after(done);
            let continues = self.staged.end == next && self.stages_in_segment_of(next);
            if !continues || self.staged_size() == self.capacity {
                self.send(false)?;
                self.staged = next..next;
            }
            let size = (pages.size() - done).min(self.capacity - self.staged_size());
            self.ring.stage(self.staged_size(), pages.part(done..done + size));
            self.staged.end = next.after(size);
            done += size;
        }
        Ok(())
    }

    fn submit_sync(&mut self, range: Range<Lsn>) -> io::Result<()> {
        if !self.links_sync {
            return Ok(());
        }
        if self.stages_in_segment_of(range.start) {
            return self.send(true);
        }
        let (file, _) = self.segment.seek(range.start)?;
        self.ring.sync_data(file).map_err(self.files.failed("sync", range.start))
    }

    fn complete(&mut self) -> io::Result<()> {
        self.send(false)
    }
}

impl<P: Platform> RingWriter<P> {
    fn staged_size(&self) -> usize {
        (self.staged.end - self.staged.start).0 as usize
    }

    fn stages_in_segment_of(&self, at: Lsn) -> bool {
        let segment = |at| self.files.segment_start(at);
        !self.staged.is_empty() && segment(self.staged.start) == segment(at)
    }

    fn send(&mut self, then_sync: bool) -> io::Result<()> {
        let (at, size) = (self.staged.start, self.staged_size());
        if size == 0 {
            return Ok(());
        }
        self.staged.start = self.staged.end;
        let (file, offset) = self.segment.seek(at)?;
        write_all(&mut self.ring, file, offset, size, then_sync)
            .map_err(self.files.failed(if then_sync { "write and sync" } else { "write" }, at))
    }
}

/// A short write cancels the sync that is linked to it, so the rest is sent with the sync again.
fn write_all<R: IoRing>(
    ring: &mut R,
    file: &R::File,
    offset: u64,
    size: usize,
    then_sync: bool,
) -> io::Result<()> {
    let mut done = 0;
    while done < size {
        match ring.write(file, offset + done as u64, done..size, then_sync)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            taken => done += taken,
        }
    }
    Ok(())
}

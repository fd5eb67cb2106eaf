//! The files behind the buffers: 32 pages each, opened and closed for every I/O.
//!
//! A name such as `xact-v1-002A` gives the kind, the format's version and the file's number. Pages
//! have no room for a header, and a version in the name cannot be lost apart from its file.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use flushlab_platform::{Directory, File, OpenOptions, Platform, Source};

use super::{Frame, PAGE_SIZE};
use crate::counters::Count;
use crate::events::{SLRU_READ, SLRU_SYNC, SLRU_WRITE};

/// The version of the files that this crate writes. It refuses any other.
pub const FORMAT_VERSION: u32 = 1;

const PAGES_PER_SEGMENT: u32 = 32;

/// One file's number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Segment(u16);

impl Segment {
    /// Even at four bytes for each id, the last id's file has a number that fits.
    pub(super) fn of(page: u32) -> Self {
        Self((page / PAGES_PER_SEGMENT) as u16)
    }

    pub(super) fn first_page(self) -> u32 {
        u32::from(self.0) * PAGES_PER_SEGMENT
    }
}

/// When a written page is synced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Durability {
    /// At once: the page will look clean to the next checkpoint.
    Now,
    /// By the caller, with [`Files::sync`].
    Later,
}

/// Produces a page's contents from its number.
type FillPage = Arc<dyn Fn(u32, &mut [u8]) + Send + Sync>;

pub(crate) struct Files<P: Platform> {
    directory: P::Directory,
    kind: &'static str,
    fsync: bool,
    pub(crate) reads: Count,
    pub(crate) writes: Count,
}

impl<P: Platform> Files<P> {
    /// Refuses a folder with files in another format.
    pub(crate) fn open(
        directory: P::Directory,
        kind: &'static str,
        fsync: bool,
    ) -> io::Result<Self> {
        let (reads, writes) = Default::default();
        let files = Self { directory, kind, fsync, reads, writes };
        files.segments()?;
        Ok(files)
    }

    /// Puts the first `pages` pages in place, as if they had been written before the run.
    pub(crate) fn preload(&self, pages: u32, fill: FillPage) -> io::Result<()> {
        (0..pages).step_by(PAGES_PER_SEGMENT as usize).try_for_each(|first| {
            let size = u64::from((pages - first).min(PAGES_PER_SEGMENT)) * PAGE_SIZE as u64;
            let (name, fill) = (self.name(Segment::of(first)), Arc::clone(&fill));
            let fill = move |offset, bytes: &mut [u8]| {
                fill(first + (offset / PAGE_SIZE as u64) as u32, bytes);
            };
            self.directory.preload(&name, size, Arc::new(fill)).map_err(|e| blame(&name, &e))
        })
    }

    pub(crate) fn holds(&self, page: u32) -> io::Result<bool> {
        match self.with_file(Segment::of(page), false, File::size) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            size => Ok(size? >= offset_of(page) + PAGE_SIZE as u64),
        }
    }

    pub(super) fn read(&self, page: u32) -> io::Result<Vec<u8>> {
        let (mut bytes, offset) = (vec![0; PAGE_SIZE], offset_of(page));
        self.with_file(Segment::of(page), false, |file| {
            if P::waiting(SLRU_READ, || file.read_at(offset, &mut bytes))? < PAGE_SIZE {
                let cause = format!("the file has no whole page at offset {offset}");
                return Err(io::Error::new(ErrorKind::UnexpectedEof, cause));
            }
            Ok(())
        })?;
        self.reads.add_one();
        Ok(bytes)
    }

    pub(super) fn write(&self, page: u32, frame: &Frame<P>, when: Durability) -> io::Result<()> {
        self.with_file(Segment::of(page), true, |file| {
            let bytes = frame.to_bytes();
            P::waiting(SLRU_WRITE, || file.write_at(offset_of(page), Source::Slice(&bytes)))?;
            self.writes.add_one();
            if self.fsync && when == Durability::Now {
                P::waiting(SLRU_SYNC, || file.sync_all())?;
            }
            Ok(())
        })
    }

    /// Makes these files durable, and the names of all.
    pub(super) fn sync(&self, segments: impl IntoIterator<Item = Segment>) -> io::Result<()> {
        if !self.fsync {
            return Ok(());
        }
        for segment in segments {
            let sync = |file: &P::File| P::waiting(SLRU_SYNC, || file.sync_all());
            unless_gone(self.with_file(segment, false, sync))?;
        }
        P::waiting(SLRU_SYNC, || self.directory.sync())
    }

    pub(super) fn remove_before(&self, kept: Segment) -> io::Result<()> {
        self.segments()?.into_iter().filter(|&segment| segment < kept).try_for_each(|segment| {
            let name = self.name(segment);
            unless_gone(self.directory.remove(&name).map_err(|error| blame(&name, &error)))
        })
    }

    /// Reads every file to its end, and returns the numbers of the pages in rising order.
    pub(super) fn read_through(&self) -> io::Result<Vec<u32>> {
        let mut bytes = vec![0; PAGES_PER_SEGMENT as usize * PAGE_SIZE];
        let mut pages = Vec::new();
        for segment in self.segments()? {
            let read = |file: &P::File| P::waiting(SLRU_READ, || file.read_at(0, &mut bytes));
            let count = self.with_file(segment, false, read)? / PAGE_SIZE;
            pages.extend((segment.first_page()..).take(count));
        }
        Ok(pages)
    }

    fn segments(&self) -> io::Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for name in self.directory.list()? {
            let rest = name.strip_prefix(self.kind).and_then(|rest| rest.strip_prefix("-v"));
            let Some((version, number)) = rest.and_then(|rest| rest.split_once('-')) else {
                continue;
            };
            match version.parse::<u32>() {
                Ok(FORMAT_VERSION) => segments.extend(u16::from_str_radix(number, 16).map(Segment)),
                Ok(version) => {
                    let cause = format!(
                        "{name}: the commit log is in format {version}, and this flushlab reads \
                         only format {FORMAT_VERSION}"
                    );
                    return Err(io::Error::new(ErrorKind::InvalidData, cause));
                }
                Err(_) => {}
            }
        }
        Ok(segments)
    }

    fn with_file<T>(
        &self,
        segment: Segment,
        create: bool,
        body: impl FnOnce(&P::File) -> io::Result<T>,
    ) -> io::Result<T> {
        let name = self.name(segment);
        let file = self.directory.open(&name, OpenOptions::default().create(create));
        file.and_then(|file| body(&file)).map_err(|error| blame(&name, &error))
    }

    fn name(&self, segment: Segment) -> String {
        format!("{}-v{FORMAT_VERSION}-{:04X}", self.kind, segment.0)
    }
}

fn offset_of(page: u32) -> u64 {
    u64::from(page % PAGES_PER_SEGMENT) * PAGE_SIZE as u64
}

fn blame(name: &str, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{name}: {error}"))
}

/// A truncation may have removed the file meanwhile, and then nothing is left to do.
fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

//! The files behind the buffers: 32 pages each, opened and closed for every I/O.
//!
//! A name such as `xact-v2-002A` gives the kind, the format's version and the file's number. Pages
//! have no room for a header, and a version in the name cannot be lost apart from its file.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flushlab_platform::{Directory, File, OpenOptions, Platform, Source};
use flushlab_sync::SpinLock;

use super::packing::{self, SubCommitted, WORDS_PER_PAGE};
use super::{Frame, PAGE_SIZE};
use crate::Damage;
use crate::counters::Count;
use crate::events::{SLRU_READ, SLRU_SYNC, SLRU_WRITE};

/// The version in which this crate writes statuses, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 2;

/// How pages are stored. Its number is the version in the files' names.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Layout {
    /// As they are in memory.
    Plain = 1,
    /// Statuses, [with checksums](packing).
    Packed = FORMAT_VERSION,
}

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

/// When the pages that leave the buffers become durable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syncing {
    Never,
    AtEviction,
    AtCheckpoint,
}

/// When a written page is synced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Durability {
    /// As [`Syncing`] says, since the page will look clean to the next checkpoint.
    Evicted,
    /// By the caller, with [`Files::sync`].
    Later,
}

/// Produces a page's contents from its number.
type FillPage = Arc<dyn Fn(u32, &mut [u8]) + Send + Sync>;

pub(crate) struct Files<P: Platform> {
    directory: P::Directory,
    kind: &'static str,
    layout: Layout,
    syncing: Syncing,
    /// The files that evictions have left for the next checkpoint to sync.
    unsynced: SpinLock<P, BTreeSet<Segment>>,
    /// What packing left out of each written page. Few pages ever have any.
    sub_committed: SpinLock<P, BTreeMap<u32, SubCommitted>>,
    /// Whether that map has entries. It spares the usual I/O a lock that PostgreSQL does not have.
    has_sub_committed: AtomicBool,
    pub(crate) reads: Count,
    pub(crate) writes: Count,
}

impl<P: Platform> Files<P> {
    /// Refuses a folder with files in a newer format, and rewrites those in an older one.
    pub(crate) fn open(
        directory: P::Directory,
        kind: &'static str,
        layout: Layout,
        syncing: Syncing,
    ) -> io::Result<Self> {
        let files = Self {
            directory,
            kind,
            layout,
            syncing,
            unsynced: SpinLock::new(BTreeSet::new()),
            sub_committed: SpinLock::new(BTreeMap::new()),
            has_sub_committed: AtomicBool::new(false),
            reads: Count::default(),
            writes: Count::default(),
        };
        let plain = files.segments(Layout::Plain)?;
        if layout == Layout::Packed {
            plain.into_iter().try_for_each(|segment| files.upgrade(segment))?;
        }
        Ok(files)
    }

    /// Puts the first `pages` pages in place, as if they had been written before the run.
    pub(crate) fn preload(&self, pages: u32, fill: FillPage) -> io::Result<()> {
        (0..pages).step_by(PAGES_PER_SEGMENT as usize).try_for_each(|first| {
            let size = u64::from((pages - first).min(PAGES_PER_SEGMENT)) * PAGE_SIZE as u64;
            let (name, fill) = (self.name(Segment::of(first)), Arc::clone(&fill));
            let layout = self.layout;
            let fill = move |offset, bytes: &mut [u8]| {
                let page = first + (offset / PAGE_SIZE as u64) as u32;
                fill(page, bytes);
                if layout == Layout::Packed {
                    packing::pack(page, bytes);
                }
            };
            self.directory.preload(&name, size, Arc::new(fill)).map_err(|e| blame(&name, &e))
        })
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
        self.unpack(page, &mut bytes, WORDS_PER_PAGE)?;
        if self.has_sub_committed.load(Relaxed)
            && let Some(sub_committed) = self.sub_committed.lock().get(&page)
        {
            packing::restore(&mut bytes, sub_committed);
        }
        Ok(bytes)
    }

    /// Reads a page that may be blank or absent after its first `written_words`.
    pub(super) fn read_unfinished(&self, page: u32, written_words: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; PAGE_SIZE];
        unless_gone(self.with_file(Segment::of(page), false, |file| {
            if P::waiting(SLRU_READ, || file.read_at(offset_of(page), &mut bytes))? > 0 {
                self.reads.add_one();
            }
            Ok(())
        }))?;
        self.unpack(page, &mut bytes, written_words)?;
        Ok(bytes)
    }

    pub(super) fn write(&self, page: u32, frame: &Frame<P>, when: Durability) -> io::Result<()> {
        self.with_file(Segment::of(page), true, |file| {
            let mut bytes = frame.to_bytes();
            self.pack(page, &mut bytes);
            P::waiting(SLRU_WRITE, || file.write_at(offset_of(page), Source::Slice(&bytes)))?;
            self.writes.add_one();
            match (when, self.syncing) {
                (Durability::Evicted, Syncing::AtEviction) => {
                    P::waiting(SLRU_SYNC, || file.sync_all())?
                }
                (Durability::Evicted, Syncing::AtCheckpoint) => {
                    self.unsynced.lock().insert(Segment::of(page));
                }
                _ => {}
            }
            Ok(())
        })
    }

    /// Makes these files durable, and those that evictions have left, and the names of all.
    pub(super) fn sync(&self, mut segments: BTreeSet<Segment>) -> io::Result<()> {
        if self.syncing == Syncing::Never {
            return Ok(());
        }
        segments.append(&mut self.unsynced.lock());
        for segment in segments {
            let sync = |file: &P::File| P::waiting(SLRU_SYNC, || file.sync_all());
            unless_gone(self.with_file(segment, false, sync))?;
        }
        P::waiting(SLRU_SYNC, || self.directory.sync())
    }

    pub(super) fn remove_before(&self, kept: Segment) -> io::Result<()> {
        self.segments(self.layout)?.into_iter().filter(|&segment| segment < kept).try_for_each(
            |segment| {
                let name = self.name(segment);
                unless_gone(self.directory.remove(&name).map_err(|error| blame(&name, &error)))
            },
        )
    }

    /// Reads every file to its end, and returns the numbers of the pages in rising order.
    pub(super) fn read_through(&self) -> io::Result<Vec<u32>> {
        let mut bytes = vec![0; PAGES_PER_SEGMENT as usize * PAGE_SIZE];
        let mut pages = Vec::new();
        for segment in self.segments(self.layout)? {
            let read = |file: &P::File| P::waiting(SLRU_READ, || file.read_at(0, &mut bytes));
            let count = self.with_file(segment, false, read)? / PAGE_SIZE;
            pages.extend((segment.first_page()..).take(count));
        }
        Ok(pages)
    }

    fn pack(&self, page: u32, bytes: &mut [u8]) {
        if self.layout == Layout::Plain {
            return;
        }
        let left_out = packing::pack(page, bytes);
        if left_out.is_empty() && !self.has_sub_committed.load(Relaxed) {
            return;
        }
        let mut sub_committed = self.sub_committed.lock();
        if left_out.is_empty() {
            sub_committed.remove(&page);
        } else {
            sub_committed.insert(page, left_out);
        }
        self.has_sub_committed.store(!sub_committed.is_empty(), Relaxed);
    }

    fn unpack(&self, page: u32, bytes: &mut [u8], written_words: usize) -> Result<(), Damage> {
        if self.layout == Layout::Plain {
            return Ok(());
        }
        packing::unpack(page, bytes, written_words).map_err(|offset| Damage {
            file: self.name(Segment::of(page)),
            offset: offset_of(page) + offset as u64,
        })
    }

    /// Rewrites a plain file of statuses. Until its copy is durable, a crash only starts this over.
    fn upgrade(&self, segment: Segment) -> io::Result<()> {
        let old = self.name_in(Layout::Plain, segment);
        let mut bytes = vec![0; PAGES_PER_SEGMENT as usize * PAGE_SIZE];
        let read = || self.directory.open(&old, OpenOptions::default())?.read_at(0, &mut bytes);
        let size = P::waiting(SLRU_READ, read).map_err(|error| blame(&old, &error))?;
        bytes.truncate(size.next_multiple_of(PAGE_SIZE));
        for (page, bytes) in (segment.first_page()..).zip(bytes.chunks_mut(PAGE_SIZE)) {
            packing::pack(page, bytes);
        }
        self.with_file(segment, true, |file| {
            P::waiting(SLRU_WRITE, || file.write_at(0, Source::Slice(&bytes)))?;
            P::waiting(SLRU_SYNC, || file.sync_all())
        })?;
        P::waiting(SLRU_SYNC, || self.directory.sync())?;
        self.directory.remove(&old).map_err(|error| blame(&old, &error))?;
        // If the old file came back, it would be copied over newer statuses.
        P::waiting(SLRU_SYNC, || self.directory.sync())
    }

    fn segments(&self, layout: Layout) -> io::Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for name in self.directory.list()? {
            let rest = name.strip_prefix(self.kind).and_then(|rest| rest.strip_prefix("-v"));
            let Some((version, number)) = rest.and_then(|rest| rest.split_once('-')) else {
                continue;
            };
            match version.parse::<u32>() {
                Ok(version) if version == layout as u32 => {
                    segments.extend(u16::from_str_radix(number, 16).map(Segment));
                }
                Ok(version) if version > self.layout as u32 => {
                    let cause = format!(
                        "{name}: the commit log is in format {version}, and this flushlab reads \
                         only up to format {}",
                        self.layout as u32
                    );
                    return Err(io::Error::new(ErrorKind::InvalidData, cause));
                }
                _ => {}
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
        self.name_in(self.layout, segment)
    }

    fn name_in(&self, layout: Layout, segment: Segment) -> String {
        format!("{}-v{}-{:04X}", self.kind, layout as u32, segment.0)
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

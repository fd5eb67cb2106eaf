//! A file's pages: their bytes in the cache and on the medium, and their state.
//!
//! The versions of a page share one copy until it changes. Pages that were never touched take no
//! memory, and a preloaded file's bytes are generated each time they are read.

use std::ops::{Index, IndexMut, Range};
use std::rc::Rc;

use flushlab_platform::{Fill, Nanos};

use crate::MappingId;
use crate::cache::dirty::Aging;
use crate::cache::read_ahead::Stream;
use crate::cache::reclaim::IndexLock;
use crate::failures::Errors;
use crate::filesystems::Changes;
use crate::pages::{PAGE, PageSet};

const CHUNK: usize = 64;
/// The unit in which a [`Fill`] produces bytes.
const FILL: usize = 8192;

/// A file, whatever its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InodeId(u32);

pub(crate) type Block = Rc<[u8; PAGE]>;

#[derive(Clone, Default)]
pub(crate) struct Page {
    /// What a read returns. `None` is the file's initial contents. Eviction keeps it, since a
    /// clean page equals what the device would return, unless its write has `failed`.
    pub current: Option<Block>,
    /// What a power cut leaves.
    pub durable: Option<Block>,
    /// The [`PageWrite::version`] of `durable`, where commits can overtake each other.
    pub durable_version: u32,
    /// When the last read or write of it completes.
    pub io_done: Nanos,
    /// When its bytes were last copied, by the [`CopyClock`](crate::cache::cold::CopyClock).
    pub copied_at: u32,
    pub cached: bool,
    /// Whether `io_done` belongs to a read, so that the bytes can't be used before it.
    pub reading: bool,
    /// Used since the eviction hand last passed.
    pub referenced: bool,
    /// Whether the filesystem has given it a block, beyond the preloaded ones.
    pub allocated: bool,
    /// Whether its last write failed, so that only the cache has `current`.
    pub failed: bool,
}

impl Page {
    /// Whether it is cached, and has its bytes.
    pub(crate) fn is_usable(&self, now: Nanos) -> bool {
        self.cached && !(self.reading && self.io_done > now)
    }
    /// Without a cached copy, nothing is left of a write that the device refused.
    pub(crate) fn forget_failed_write(&mut self) {
        if std::mem::take(&mut self.failed) {
            self.current = self.durable.clone();
        }
    }
}

/// One page's bytes on their way to the medium.
pub(crate) struct PageWrite {
    pub inode: InodeId,
    pub page: u64,
    pub block: Option<Block>,
    /// Higher for bytes that were taken later.
    pub version: u32,
    /// Whether the page had no block before.
    pub is_new: bool,
}

/// A preloaded file's size and generator.
#[derive(Clone)]
pub(crate) struct Preloaded {
    pub size: u64,
    pub fill: Fill,
}

#[derive(Default)]
pub(crate) struct Inode {
    pub device: usize,
    /// Whether it lies among the tables, which a shrunk run makes smaller.
    pub is_table: bool,
    pub size: u64,
    pub durable_size: u64,
    pub preloaded: Option<Preloaded>,
    /// The blocks that it has, and those promised to its dirty pages.
    pub blocks: u64,
    pub dirty: PageSet,
    pub aging: Aging,
    pub stream: Stream,
    pub index_lock: IndexLock,
    /// When the last write sent to the device completes.
    pub writes_done: Nanos,
    /// Where the latest write to its persistent memory ended.
    pub lines_end: u64,
    /// The reverse map: every mapping of this file.
    pub mappings: Vec<MappingId>,
    pub changes: Changes,
    pub errors: Errors,
    /// Whether writes only take their time, and leave no bytes. A read must not follow one.
    pub discards: bool,
    has_discarded: bool,
    versions: u32,
    /// Names, in the cache or on the medium, and open handles and mappings.
    references: u32,
    chunks: Vec<Option<Box<[Page; CHUNK]>>>,
}

impl Inode {
    pub(crate) fn page(&mut self, index: u64) -> &mut Page {
        let chunk = index as usize / CHUNK;
        if chunk >= self.chunks.len() {
            self.chunks.resize_with(chunk + 1, || None);
        }
        let fresh = || Box::new(std::array::from_fn(|_| Page::default()));
        &mut self.chunks[chunk].get_or_insert_with(fresh)[index as usize % CHUNK]
    }

    /// A page, if it may have been touched. Looking takes no memory.
    pub(crate) fn peek(&self, index: u64) -> Option<&Page> {
        Some(&self.chunks.get(index as usize / CHUNK)?.as_ref()?[index as usize % CHUNK])
    }

    pub(crate) fn is_being_written(&self, index: u64, now: Nanos) -> bool {
        self.peek(index).is_some_and(|page| !page.reading && page.io_done > now)
    }

    /// Every page that may have been touched, with its index.
    pub(crate) fn touched_pages(&mut self) -> impl Iterator<Item = (u64, &mut Page)> {
        let chunks = (0..).step_by(CHUNK).zip(&mut self.chunks);
        chunks.flat_map(|(first, chunk)| (first..).zip(chunk.iter_mut().flat_map(|c| c.iter_mut())))
    }

    pub(crate) fn page_count(&self) -> u64 {
        self.size.div_ceil(PAGE as u64)
    }

    /// Whether the page has a block on the device. A hole has none, and needs no read.
    pub(crate) fn has_block(&mut self, index: u64) -> bool {
        self.is_preloaded(index) || self.page(index).allocated
    }

    /// A page's present bytes, to be written. `id` is this file.
    pub(crate) fn capture(&mut self, id: InodeId, page: u64) -> PageWrite {
        self.versions = self.versions.saturating_add(1);
        let block = self.page(page).current.clone();
        PageWrite { inode: id, page, block, version: self.versions, is_new: !self.has_block(page) }
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.references == 0
    }

    /// Copies bytes out, whether or not they are cached.
    pub(crate) fn read(&mut self, offset: u64, buffer: &mut [u8]) {
        assert!(!self.has_discarded, "a file was read after its bytes had been discarded");
        let mut generated = None;
        for piece in crate::pages::pieces(offset, buffer.len()) {
            let target = &mut buffer[piece.in_whole];
            if let Some(block) = self.peek(piece.page).and_then(|page| page.current.as_ref()) {
                target.copy_from_slice(&block[piece.in_page]);
            } else if let Some(file) =
                self.preloaded.as_ref().filter(|_| self.is_preloaded(piece.page))
            {
                let start = piece.page * PAGE as u64;
                let (unit, within) = (start - start % FILL as u64, start as usize % FILL);
                let (at, bytes) = generated.get_or_insert((u64::MAX, [0; FILL]));
                if std::mem::replace(at, unit) != unit {
                    bytes.fill(0);
                    (file.fill)(unit, bytes);
                }
                target.copy_from_slice(&bytes[within..][piece.in_page]);
            } else {
                target.fill(0);
            }
        }
    }

    /// Copies out what the device holds of clean pages, which lacks the writes that it has failed.
    pub(crate) fn read_from_device(&mut self, offset: u64, buffer: &mut [u8]) {
        self.read(offset, buffer);
        for piece in crate::pages::pieces(offset, buffer.len()) {
            if let Some(page) = self.peek(piece.page).filter(|page| page.failed) {
                let block = self.bytes_of(piece.page, page.durable.clone());
                buffer[piece.in_whole].copy_from_slice(&block[piece.in_page]);
            }
        }
    }

    /// The bytes of one version of a page, of which `None` is the initial one.
    pub(crate) fn bytes_of(&mut self, index: u64, version: Option<Block>) -> Block {
        version.unwrap_or_else(|| {
            let (mut bytes, current) = ([0; PAGE], self.page(index).current.take());
            self.read(index * PAGE as u64, &mut bytes);
            self.page(index).current = current;
            Rc::new(bytes)
        })
    }

    /// Lets `copy` change `range` of one page, leaving older versions of the page as they are.
    pub(crate) fn change(&mut self, index: u64, range: Range<usize>, copy: impl FnOnce(&mut [u8])) {
        if self.discards {
            self.has_discarded = true;
            return;
        }
        if let Some(block) = self.page(index).current.as_mut().and_then(Rc::get_mut) {
            return copy(&mut block[range]);
        }
        let mut block = Rc::new([0; PAGE]);
        let bytes = Rc::get_mut(&mut block).expect("the block is new");
        if range.len() < PAGE {
            self.read(index * PAGE as u64, bytes);
        }
        copy(&mut bytes[range]);
        // Zero-filled log segments would otherwise take their full size in the host's memory.
        let is_initial = *bytes == [0; PAGE] && !self.is_preloaded(index);
        self.page(index).current = (!is_initial).then_some(block);
    }

    fn is_preloaded(&self, index: u64) -> bool {
        self.preloaded.as_ref().is_some_and(|file| index < file.size / PAGE as u64)
    }
}

/// Every file that has existed. Numbers are never reused.
#[derive(Default)]
pub(crate) struct Inodes(Vec<Inode>);

impl Inodes {
    /// Adds an empty file with one reference.
    pub(crate) fn create(&mut self, device: usize) -> InodeId {
        self.0.push(Inode { device, references: 1, ..Inode::default() });
        InodeId(self.0.len() as u32 - 1)
    }

    pub(crate) fn live(&mut self) -> impl Iterator<Item = &mut Inode> {
        self.0.iter_mut().filter(|inode| !inode.is_deleted())
    }

    pub(crate) fn retain(&mut self, id: InodeId) {
        self[id].references += 1;
    }

    /// Drops a reference. With the last one it hands over what the file was.
    pub(crate) fn release(&mut self, id: InodeId) -> Option<Inode> {
        let inode = &mut self[id];
        inode.references -= 1;
        inode.is_deleted().then(|| std::mem::take(inode))
    }
}

impl Index<InodeId> for Inodes {
    type Output = Inode;
    fn index(&self, id: InodeId) -> &Inode {
        &self.0[id.0 as usize]
    }
}

impl IndexMut<InodeId> for Inodes {
    fn index_mut(&mut self, id: InodeId) -> &mut Inode {
        &mut self.0[id.0 as usize]
    }
}

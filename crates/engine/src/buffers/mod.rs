//! The buffer pool: a partitioned map from pages to buffers, and a clock sweep to free one.
//!
//! Omitted: ring buffers for scans and for vacuum, and a separate lock for I/O in progress
//! (a reader of a page that is being loaded waits on its content lock).

mod buffer;
mod cleaner;
mod files;
mod mapping;
mod sync_queue;
mod writeback;

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use buffer::{Buffer, Swept};
pub(crate) use buffer::{Exclusive, Pin, Shared};
pub(crate) use cleaner::{Cleaner, CleanerConfig};
pub(crate) use files::Files;
use flushlab_platform::{Atomic, Platform, Work};
use flushlab_sync::LwLock;
use flushlab_wal::Session;
use mapping::Mapping;
use sync_queue::Writer;
pub(crate) use writeback::Writeback;

use crate::config::Config;
use crate::events;
use crate::page::{PAGE_SIZE, Page};
use crate::relation::{PageId, Relation, partition_of};

const PARTITIONS: usize = 128;
/// Buffers are allocated this many at a time, so that a large pool costs only what is used.
const CHUNK: usize = 64;

pub(crate) struct Pool<P: Platform> {
    pub files: Files<P>,
    pub reads: AtomicU64,
    pub writes: AtomicU64,
    /// The writes that the background writer made.
    pub cleaned: AtomicU64,
    /// The writes that were made to free a buffer.
    pub evicted_dirty: AtomicU64,
    pub extended: AtomicU64,
    demand: cleaner::Demand<P>,
    size: usize,
    lines_visited: u32,
    read_cycles: u32,
    shared_descriptor_line: bool,
    chunks: Vec<OnceLock<Box<[Buffer<P>]>>>,
    mapping: Mapping<P>,
    hand: P::Atomic,
    /// With checksums, a page is written under one of these. Without, there are none.
    writing: Vec<LwLock<P, ()>>,
}

impl<P: Platform> Pool<P> {
    pub(crate) fn new(files: Files<P>, config: &Config) -> Self {
        let size = config.buffers.size.0 as usize / PAGE_SIZE;
        let writing = if files.checksums { PARTITIONS } else { 0 };
        Self {
            writing: (0..writing).map(|_| LwLock::new(events::DATA_FILE_WRITE, ())).collect(),
            files,
            reads: AtomicU64::new(0),
            writes: AtomicU64::new(0),
            cleaned: AtomicU64::new(0),
            evicted_dirty: AtomicU64::new(0),
            extended: AtomicU64::new(0),
            demand: cleaner::Demand::new(),
            size,
            lines_visited: config.costs.lines_visited,
            read_cycles: config.costs.read_cycles,
            shared_descriptor_line: config.buffers.shared_descriptor_line,
            chunks: (0..size.div_ceil(CHUNK)).map(|_| OnceLock::new()).collect(),
            mapping: Mapping::new(config.schema.files().len(), config.costs.lookup_cycles),
            hand: P::Atomic::new(0),
        }
    }

    /// Pins a page, reading it first if it is not in the pool.
    pub(crate) fn pin(&self, id: PageId, wal: &mut Session<P>) -> io::Result<Pin<'_, P>> {
        if let Some(pin) = self.find(id, true) {
            return Ok(pin);
        }
        P::charge(Work::Cycles(self.read_cycles));
        self.load(id, wal, |page| {
            self.reads.fetch_add(1, Relaxed);
            self.files.read(id, page)
        })
    }

    /// Adds a page of zeros to a relation. The caller holds its extension lock.
    pub(crate) fn extend(
        &self,
        relation: Relation,
        wal: &mut Session<P>,
    ) -> io::Result<Pin<'_, P>> {
        let id = relation.page(self.files.blocks(relation));
        self.extended.fetch_add(1, Relaxed);
        self.load(id, wal, |page| {
            page.clear();
            self.files.extend(id)
        })
    }

    /// Pins a page that recovery is about to overwrite whole, and says whether it was damaged on
    /// disk. Only with checksums is it read to find out.
    pub(crate) fn pin_to_overwrite(
        &self,
        id: PageId,
        wal: &mut Session<P>,
    ) -> io::Result<(Pin<'_, P>, bool)> {
        if let Some(pin) = self.find(id, true) {
            return Ok((pin, false));
        }
        let mut was_damaged = false;
        let pin = self.load(id, wal, |page| {
            match self.files.checksums.then(|| self.files.read(id, page)) {
                Some(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    was_damaged = true
                }
                Some(Err(error)) => return Err(error),
                _ => {}
            }
            page.clear();
            Ok(())
        })?;
        Ok((pin, was_damaged))
    }

    /// Fills the pool from the files, small relations first, as far as they fit.
    pub(crate) fn prewarm(&self, wal: &mut Session<P>) -> io::Result<()> {
        let mut relations = Vec::from_iter(self.files.schema.files().map(|(relation, _)| relation));
        relations.sort_by_key(|&relation| self.files.blocks(relation));
        let pages = relations
            .into_iter()
            .flat_map(|r| (0..self.files.blocks(r)).map(move |block| r.page(block)));
        pages.take(self.size).try_for_each(|id| self.pin(id, wal).map(drop))
    }

    /// Tells the simulator's host which bytes of a page are about to be read, if it is in the pool.
    #[inline]
    pub(crate) fn prefetch(&self, id: PageId, places: [usize; 3]) {
        if let Some(index) = self.mapping.glance(id) {
            self.buffer(index).prefetch_within(places);
        }
    }

    /// Whether a page is in the pool. Without a pin, that is only a guess.
    pub(crate) fn holds(&self, id: PageId) -> bool {
        self.mapping.glance(id).is_some()
    }

    /// The logged pages that are dirty now, in file order. A crash resets the others, so nothing is
    /// gained by writing them.
    pub(crate) fn dirty_pages(&self) -> Vec<PageId> {
        let buffers = self.chunks.iter().filter_map(OnceLock::get).flatten();
        let mut pages: Vec<_> =
            buffers.filter(|buffer| buffer.is_dirty()).filter_map(Buffer::page_id).collect();
        pages.retain(|id| self.files.schema.file(id.relation).is_logged);
        pages.sort_unstable();
        pages
    }

    /// Writes a page for a checkpoint, if it is still in the pool and dirty. Returns whether it did.
    pub(crate) fn write_if_dirty(&self, id: PageId, wal: &mut Session<P>) -> io::Result<bool> {
        let Some(pin) = self.find(id, false).filter(|pin| pin.is_dirty()) else {
            return Ok(false);
        };
        self.write_out(&pin, &pin.shared(), Writer::Checkpointer, wal)?;
        Ok(true)
    }

    fn find(&self, id: PageId, counts_as_use: bool) -> Option<Pin<'_, P>> {
        if let Some(index) = self.mapping.glance(id) {
            self.buffer(index).prefetch();
        }
        self.mapping.find(id, |index| self.buffer(index).pin(counts_as_use))
    }

    #[inline(never)]
    fn load(
        &self,
        id: PageId,
        wal: &mut Session<P>,
        fill: impl FnOnce(&mut Page) -> io::Result<()>,
    ) -> io::Result<Pin<'_, P>> {
        let (index, pin) = self.free_buffer(wal)?;
        self.demand.count();
        // Locked before it can be found, so that nobody sees it half read.
        let mut page = pin.exclusive();
        let entry = self.mapping.entry(id);
        if let Some(winner) = entry.buffer() {
            return Ok(self.buffer(winner).pin(true));
        }
        entry.set(Some(index));
        pin.set_page_id(Some(id));
        drop(entry);
        // Others are waiting for this page, and must not go on with the one that was here.
        let name = self.files.schema.file(id.relation).name;
        fill(&mut page).unwrap_or_else(|error| P::halt(&format!("{name}: {error}")));
        drop(page);
        Ok(pin)
    }

    /// Sweeps until it has a pinned buffer that holds no page.
    fn free_buffer(&self, wal: &mut Session<P>) -> io::Result<(usize, Pin<'_, P>)> {
        let mut pinned_in_a_row = 0;
        while pinned_in_a_row < 4 * self.size {
            let index = self.hand.fetch_add(1, Relaxed) as usize % self.size;
            match self.buffer(index).sweep() {
                Swept::Taken(pin) if self.evict(&pin, wal)? => return Ok((index, pin)),
                Swept::Pinned => pinned_in_a_row += 1,
                _ => pinned_in_a_row = 0,
            }
        }
        Err(io::Error::other("every buffer is pinned; raise buffers.size"))
    }

    /// Empties a buffer, unless somebody starts to use its page meanwhile.
    fn evict(&self, pin: &Pin<'_, P>, wal: &mut Session<P>) -> io::Result<bool> {
        let Some(id) = pin.0.page_id() else { return Ok(true) };
        if pin.is_dirty() {
            // Waiting here could deadlock, since the caller may hold another page's lock.
            let Some(page) = pin.try_shared() else { return Ok(false) };
            self.write_out(pin, &page, Writer::Other, wal)?;
            self.evicted_dirty.fetch_add(1, Relaxed);
        }
        let entry = self.mapping.entry(id);
        let replaceable = pin.is_replaceable();
        if replaceable {
            entry.set(None);
            pin.set_page_id(None);
        }
        Ok(replaceable)
    }

    /// The caller holds the content lock, so only hint bits can change, and losing those is harmless.
    fn write_out(
        &self,
        pin: &Pin<'_, P>,
        page: &Page,
        writer: Writer,
        wal: &mut Session<P>,
    ) -> io::Result<()> {
        // A second write could come after the checkpoint that waited for the first, and tear the
        // page when no image covers it. With other hints in each part, its checksum would fail.
        let writing = self.writing.get(partition_of(pin.id().packed(), PARTITIONS));
        let writing = writing.map(LwLock::exclusive);
        if writing.is_some() && !pin.is_dirty() {
            return Ok(());
        }
        // The write-ahead rule: no change reaches the file before its record is durable. A hint may
        // raise the LSN meanwhile, and other hints then rely on that.
        let is_logged = self.files.schema.file(pin.id().relation).is_logged;
        let mut bytes = [0; PAGE_SIZE];
        loop {
            let lsn = page.lsn_to_flush();
            if is_logged {
                wal.flush(lsn)?;
            }
            page.read(0, &mut bytes);
            if page.lsn_to_flush() == lsn {
                break;
            }
        }
        self.files.write(pin.id(), &mut bytes, page.is_abandoned(), writer)?;
        self.writes.fetch_add(1, Relaxed);
        pin.mark_clean();
        Ok(())
    }

    #[inline]
    fn buffer(&self, index: usize) -> &Buffer<P> {
        let allocate = || {
            (0..CHUNK)
                .map(|_| Buffer::new(self.lines_visited, self.shared_descriptor_line))
                .collect()
        };
        &self.chunks[index / CHUNK].get_or_init(allocate)[index % CHUNK]
    }
}

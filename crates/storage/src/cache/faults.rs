//! Shared mappings: a page table for each, and the faults that fill it.
//!
//! A load's fault maps the cached neighbourhood read-only. A store's fault takes the folio's lock,
//! dirties the folio and makes the page writable, until the next writeback protects it again. So
//! every process that stores into a page faults on it once for each time it is synced, and these
//! faults queue on one sleeping lock.
//!
//! Omitted: huge pages, the address space's own lock, TLB misses, and reading ahead of a sequential
//! reader before it faults.

use std::io::Result;
use std::ops::{Index, IndexMut, Range};

use flushlab_platform::{Advice, Bytes, MapOptions, Nanos, WaitClass, WaitEvent};

use crate::inode::Inode;
use crate::locks::Lock;
use crate::pages::{PAGE, pieces, window};
use crate::{FaultKind, Host, InodeId, ProcessId, State, Storage};

pub(crate) const PAGE_FAULT: WaitEvent = WaitEvent::new(WaitClass::Kernel, "PageFault");
const PAGE_LOCK: WaitEvent = WaitEvent::new(WaitClass::Kernel, "PageLock");

/// A mapping of a whole file into one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MappingId(u32);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Entry {
    Absent,
    ReadOnly,
    Writable,
}

pub(crate) struct PageTable {
    inode: InodeId,
    process: ProcessId,
    advice: Advice,
    entries: Vec<Entry>,
}

impl PageTable {
    pub(crate) fn maps(&self, page: u64) -> bool {
        self.entries.get(page as usize).is_some_and(|&entry| entry != Entry::Absent)
    }

    /// Returns its process if it maps a page, which it no longer does if the page `is_evicted`.
    pub(super) fn visit(&mut self, page: u64, is_evicted: bool) -> Option<ProcessId> {
        let entry = self.entries.get_mut(page as usize).filter(|entry| **entry != Entry::Absent)?;
        if is_evicted {
            *entry = Entry::Absent;
        }
        Some(self.process)
    }

    /// Whether an access gives a page a second chance. A sequential reader will not come back.
    fn counts_accesses(&self) -> bool {
        self.advice != Advice::Sequential
    }

    fn entries(&mut self, pages: Range<u64>) -> impl Iterator<Item = &mut Entry> {
        self.entries.iter_mut().take(pages.end as usize).skip(pages.start as usize)
    }
}

impl<H: Host> Storage<H> {
    /// Maps the first `size` bytes of a file into the caller's process.
    pub fn map(&self, id: InodeId, size: usize, options: MapOptions) -> MappingId {
        H::run(self.cache.mapping_call);
        H::settle();
        let pages = size.div_ceil(PAGE);
        let entries = vec![Entry::Absent; pages];
        let table = PageTable { inode: id, process: H::process(), advice: options.advice, entries };
        let mapping = {
            let state = &mut *self.state();
            let mapping = state.mappings.insert(table);
            state.inodes.retain(id);
            state.inodes[id].mappings.push(mapping);
            mapping
        };
        if options.populate {
            // Populating a shared mapping takes read faults only, so stores still fault.
            (0..pages as u64).for_each(|page| self.make_readable(mapping, page));
        }
        mapping
    }

    /// Removes a mapping. Its dirty pages stay dirty. No other thread runs.
    pub fn unmap(&self, mapping: MappingId) {
        let state = &mut *self.state();
        let table = state.mappings.remove(mapping);
        let present = table.entries.iter().filter(|&&entry| entry != Entry::Absent).count();
        H::run(self.cache.mapping_call + self.cache.page_table_entry * present as u64);
        state.tlb_shootdowns += H::shoot_down(table.process);
        state.inodes[table.inode].mappings.retain(|&other| other != mapping);
        state.release(table.inode);
    }

    /// Copies bytes out of a mapping.
    pub fn load(&self, mapping: MappingId, offset: usize, buffer: &mut [u8]) {
        for piece in pieces(offset as u64, buffer.len()) {
            H::settle();
            self.make_readable(mapping, piece.page);
            let state = &mut *self.state();
            let inode = state.note_access(mapping, piece.page);
            inode.read((offset + piece.in_whole.start) as u64, &mut buffer[piece.in_whole]);
        }
        H::copy(buffer.len());
    }

    /// Copies bytes into a mapping. It fails where Linux sends `SIGBUS`: the device is full.
    pub fn store(&self, mapping: MappingId, offset: usize, bytes: &[u8]) -> Result<()> {
        for piece in pieces(offset as u64, bytes.len()) {
            H::settle();
            if self.entry(mapping, piece.page) != Entry::Writable {
                self.store_fault(mapping, piece.page)?;
            }
            let state = &mut *self.state();
            let inode = state.note_access(mapping, piece.page);
            inode
                .change(piece.page, piece.in_page, |to| to.copy_from_slice(&bytes[piece.in_whole]));
        }
        H::copy(bytes.len());
        Ok(())
    }

    /// Walks the reverse map and makes `folio` read-only wherever it is writable. The caller holds
    /// the folio's lock.
    pub(crate) fn write_protect(&self, id: InodeId, folio: Range<u64>) {
        H::run(self.cache.write_protect_call);
        let state = &mut *self.state();
        for &mapping in &state.inodes[id].mappings {
            let table = &mut state.mappings[mapping];
            let process = table.process;
            H::run(self.cache.page_table_entry * (folio.end - folio.start));
            for entry in table.entries(folio.clone()).filter(|entry| **entry == Entry::Writable) {
                *entry = Entry::ReadOnly;
                state.tlb_shootdowns += H::shoot_down(process);
            }
        }
    }

    fn entry(&self, mapping: MappingId, page: u64) -> Entry {
        self.state().mappings[mapping].entries[page as usize]
    }

    fn make_readable(&self, mapping: MappingId, page: u64) {
        if self.entry(mapping, page) != Entry::Absent {
            return;
        }
        let outer = H::set_wait(Some(PAGE_FAULT));
        H::run(self.cache.read_fault);
        let id = self.find_page(mapping, page);
        let state = &mut *self.state();
        // A small cache may have lost the page again while the thread slept.
        if !state.inodes[id].page(page).cached {
            self.admit(state, id, page);
        }
        let reach = (self.cache.fault_around.0 / PAGE as u64).max(self.folio_pages());
        let around = window(page, reach, u64::MAX);
        let counts_accesses = state.mappings[mapping].counts_accesses();
        for (index, entry) in around.clone().zip(state.mappings[mapping].entries(around)) {
            if *entry == Entry::Absent && state.inodes[id].page(index).is_usable(H::now()) {
                *entry = Entry::ReadOnly;
                state.inodes[id].page(index).referenced |= counts_accesses;
                H::run(self.cache.page_table_entry);
            }
        }
        H::set_wait(outer);
    }

    /// Returns with the page writable, and no other thread has run since it became so.
    fn store_fault(&self, mapping: MappingId, page: u64) -> Result<()> {
        let outer = H::set_wait(Some(PAGE_FAULT));
        let locked = self.cache.write_protect_fault.scaled(self.cache.page_lock_share);
        H::run(self.cache.write_protect_fault - locked);
        let id = self.find_page(mapping, page);
        let folio = window(page, self.folio_pages(), self.state().inodes[id].page_count());
        self.throttle(self.device_of(id), folio.end - folio.start);
        self.await_stable(id, folio.clone());
        self.make_room(id, self.records_of(id, folio.clone())).inspect_err(|_| {
            H::set_wait(outer);
        })?;
        let lock = Lock::Folio(id, folio.start);
        let takes_lock = locked != Nanos::ZERO;
        if takes_lock && !self.try_lock(lock) {
            H::set_wait(Some(PAGE_LOCK));
            self.lock(lock);
            H::set_wait(Some(PAGE_FAULT));
        }
        // A first fault maps the whole folio; a write-protect fault frees only its own page.
        let is_first = self.entry(mapping, page) == Entry::Absent;
        let extra = if is_first { self.cache.first_store_extra } else { 0.0 };
        H::run(locked + self.cache.write_protect_fault.scaled(extra));
        H::settle();
        {
            let state = &mut *self.state();
            self.mark_dirty(state, id, folio.clone());
            let freed = if is_first { folio } else { page..page + 1 };
            state.mappings[mapping].entries(freed).for_each(|entry| *entry = Entry::Writable);
        }
        if takes_lock {
            self.unlock(lock);
        }
        H::set_wait(outer);
        Ok(())
    }

    /// Counts a fault, and brings its page into the cache with the window around it.
    fn find_page(&self, mapping: MappingId, page: u64) -> InodeId {
        H::settle();
        let PageTable { inode: id, advice, .. } = self.state().mappings[mapping];
        let is_cached = self.state().inodes[id].page(page).cached;
        H::count_fault(if is_cached { FaultKind::Minor } else { FaultKind::Major });
        let mut pages = page..page + 1;
        if !is_cached {
            let page_count = self.state().inodes[id].page_count();
            let reach = |size: Bytes| (size.0 / PAGE as u64).max(self.folio_pages());
            pages = match advice {
                Advice::Random => pages,
                Advice::Sequential => page..page_count.min(page + reach(self.cache.read_ahead)),
                _ => window(page, reach(self.cache.read_around), page_count),
            };
            self.await_free_pages(pages.end - pages.start);
        }
        self.fetch(id, pages);
        id
    }
}

impl State {
    /// Sets a mapped page's accessed bit, and returns its file.
    fn note_access(&mut self, mapping: MappingId, page: u64) -> &mut Inode {
        let table = &self.mappings[mapping];
        let inode = &mut self.inodes[table.inode];
        inode.page(page).referenced |= table.counts_accesses();
        inode
    }
}

/// Every live mapping.
#[derive(Default)]
pub(crate) struct Mappings {
    tables: Vec<Option<PageTable>>,
    free: Vec<MappingId>,
}

impl Mappings {
    fn insert(&mut self, table: PageTable) -> MappingId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.tables.push(None);
            MappingId(self.tables.len() as u32 - 1)
        });
        self.tables[id.0 as usize] = Some(table);
        id
    }

    fn remove(&mut self, id: MappingId) -> PageTable {
        self.free.push(id);
        self.tables[id.0 as usize].take().expect("the mapping is live")
    }
}

impl Index<MappingId> for Mappings {
    type Output = PageTable;
    fn index(&self, id: MappingId) -> &PageTable {
        self.tables[id.0 as usize].as_ref().expect("the mapping is live")
    }
}

impl IndexMut<MappingId> for Mappings {
    fn index_mut(&mut self, id: MappingId) -> &mut PageTable {
        self.tables[id.0 as usize].as_mut().expect("the mapping is live")
    }
}

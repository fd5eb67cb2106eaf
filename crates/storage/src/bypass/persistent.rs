//! Persistent memory that a program maps, and makes durable with its own instructions.
//!
//! Streaming bytes or writing their lines back sends whole media blocks to the device. They become
//! durable when the same thread's fence has waited for them. A cached store first reads its line
//! from the medium. Each process takes one fault for each page that it touches, and no more.
//!
//! Omitted: lines that the caches evict by themselves, except in a torn power cut; the transfer of
//! lines between cores; the differences between the instructions that write back; and media
//! errors, so that no injected fault meets a store. A word that changes between its write-back and
//! the fence becomes durable with its new value.

use std::collections::BTreeMap;
use std::io::Result;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flushlab_platform::{Layer, Nanos, Source};

use super::direct::whole_blocks;
use super::unsupported;
use crate::cache::faults::PAGE_FAULT;
use crate::device::{Direction, Place};
use crate::filesystems::Allocation;
use crate::inode::Block;
use crate::locks::Lock;
use crate::pages::{PAGE, pages_of, pieces};
use crate::{FaultKind, Host, InodeId, ProcessId, Storage};

pub(crate) const CACHE_LINE: u64 = 64;

/// A file's persistent memory, mapped into one process.
#[derive(Debug)]
pub struct DaxMapping {
    file: InodeId,
    process: ProcessId,
    /// For each of its pages, whether that is in the page table.
    present: Box<[AtomicBool]>,
}

/// What each thread has sent since its last fence.
#[derive(Default)]
pub(crate) struct Unfenced(BTreeMap<u32, Vec<Sent>>);

struct Sent {
    file: InodeId,
    bytes: Range<u64>,
    device: usize,
    done: Nanos,
}

impl<H: Host> Storage<H> {
    /// Whether a device's files are reached without the page cache and the block layer.
    pub(crate) fn has_dax(&self, device: usize) -> bool {
        self.policy.allocation != Allocation::CopyOnWrite
            && self.state().devices[device].config.persistent_memory
    }

    /// Maps the first `size` bytes of a file with `MAP_SYNC`.
    pub fn map_dax(&self, file: InodeId, size: usize) -> Result<DaxMapping> {
        H::run(self.cache.mapping_call);
        H::settle();
        if !self.has_dax(self.device_of(file)) {
            return Err(unsupported(
                "it is not on persistent memory; set hardware.wal_device.model to optane-pmem, \
                 under ext4 or xfs, or set wal.pmem.emulate, which is not durable",
            ));
        }
        self.state().inodes.retain(file);
        let pages = (size as u64).div_ceil(self.dax_page());
        let present = (0..pages).map(|_| AtomicBool::new(false)).collect();
        Ok(DaxMapping { file, process: H::process(), present })
    }

    /// Removes a mapping. No other thread runs.
    pub fn unmap_dax(&self, mapping: &DaxMapping) {
        let present = mapping.present.iter().filter(|page| page.load(Relaxed)).count();
        H::run(self.cache.mapping_call + self.cache.page_table_entry * present as u64);
        H::shoot_down(mapping.process);
        self.state().release(mapping.file);
    }

    /// Copies bytes out. It fails where Linux sends `SIGBUS`: the device is full.
    pub fn load_dax(&self, mapping: &DaxMapping, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let bytes = offset..offset + buffer.len() as u64;
        self.touch(mapping, bytes.clone())?;
        self.state().inodes[mapping.file].read(offset, buffer);
        self.read_lines(mapping.file, bytes);
        H::copy(buffer.len());
        Ok(())
    }

    /// Copies bytes in, past the caches if they are `streamed`. It fails as a load does.
    pub fn store_dax(
        &self,
        mapping: &DaxMapping,
        offset: u64,
        source: &Source<'_>,
        streamed: bool,
    ) -> Result<()> {
        let (file, bytes) = (mapping.file, offset..offset + source.size() as u64);
        self.touch(mapping, bytes.clone())?;
        let outer = H::book(Some(Layer::Device));
        for piece in pieces(offset, source.size()) {
            let copy = |to: &mut [u8]| source.copy_to(piece.in_whole.start, to);
            self.state().inodes[file].change(piece.page, piece.in_page.clone(), copy);
        }
        if streamed {
            self.send_lines(file, bytes);
        } else {
            self.read_lines(file, bytes);
        }
        H::copy(source.size());
        H::book(outer);
        Ok(())
    }

    /// Starts writing back the lines that a range touches. It fails as a load does.
    pub fn write_back_dax(&self, mapping: &DaxMapping, bytes: Range<u64>) -> Result<()> {
        self.touch(mapping, bytes.clone())?;
        if !bytes.is_empty() {
            let lines =
                bytes.start / CACHE_LINE * CACHE_LINE..bytes.end.next_multiple_of(CACHE_LINE);
            self.send_lines(mapping.file, lines);
        }
        self.issue_write_backs(bytes);
        Ok(())
    }

    /// The instructions that write a range's lines back, wherever those go. No other thread runs.
    pub fn issue_write_backs(&self, bytes: Range<u64>) {
        let lines = whole_blocks(bytes, CACHE_LINE).0 / CACHE_LINE;
        H::run_in(Layer::Device, self.cache.line_write_back * lines);
    }

    /// Waits for what this thread has sent, and makes it durable.
    pub fn fence(&self) {
        H::settle();
        let Some(all) = self.state().unfenced.0.remove(&H::waiter().0) else { return };
        all.iter().for_each(|sent| self.await_device(sent.device, sent.done));
        let state = &mut *self.state();
        for Sent { file, bytes, device, .. } in all {
            // The kernel's earlier writes must not land on top of these.
            state.devices[device].land(H::now(), &mut state.inodes);
            let inode = &mut state.inodes[file];
            if inode.is_deleted() || inode.discards {
                continue;
            }
            for piece in pieces(bytes.start, (bytes.end - bytes.start) as usize) {
                let old = inode.page(piece.page).durable.take();
                let mut durable = inode.bytes_of(piece.page, old);
                let offset = bytes.start + piece.in_whole.start as u64;
                inode.read(offset, &mut Block::make_mut(&mut durable)[piece.in_page]);
                inode.page(piece.page).durable = Some(durable);
            }
        }
    }

    fn send_lines(&self, file: InodeId, bytes: Range<u64>) {
        if bytes.is_empty() {
            return;
        }
        let (device, done) = self.transfer_lines(Direction::Write, file, bytes.clone());
        let sent = Sent { file, bytes, device, done };
        self.state().unfenced.0.entry(H::waiter().0).or_default().push(sent);
    }

    fn read_lines(&self, file: InodeId, bytes: Range<u64>) {
        if !bytes.is_empty() {
            let (device, done) = self.transfer_lines(Direction::Read, file, bytes);
            self.await_device(device, done);
        }
    }

    fn transfer_lines(
        &self,
        direction: Direction,
        file: InodeId,
        bytes: Range<u64>,
    ) -> (usize, Nanos) {
        let index = self.device_of(file);
        let device = &mut self.state().devices[index];
        let place = Place::File(file, bytes.start / PAGE as u64);
        let size = whole_blocks(bytes, device.config.media_block.0);
        (index, Self::submit(device, direction, place, size))
    }

    /// Takes the faults that are due. Returns settled.
    fn touch(&self, mapping: &DaxMapping, bytes: Range<u64>) -> Result<()> {
        let size = self.dax_page();
        for index in bytes.start / size..bytes.end.div_ceil(size) {
            let present = &mapping.present[index as usize];
            if !present.load(Relaxed) {
                let outer = H::set_wait(Some(PAGE_FAULT));
                let taken = self.dax_fault(mapping.file, index * size..(index + 1) * size);
                H::set_wait(outer);
                taken?;
                present.store(true, Relaxed);
            }
        }
        H::settle();
        Ok(())
    }

    /// With `MAP_SYNC`, a fault returns only once its page's blocks exist durably.
    fn dax_fault(&self, file: InodeId, bytes: Range<u64>) -> Result<()> {
        H::count_fault(FaultKind::Minor);
        H::run(self.cache.write_protect_fault);
        let lock = Lock::DaxFault(file, bytes.start);
        self.lock(lock);
        let bytes = bytes.start..bytes.end.min(self.state().inodes[file].size);
        let pages = pages_of(bytes.clone());
        let room = self.make_room(file, pages.clone());
        if room.is_ok() {
            let has_hole = pages.clone().any(|page| !self.state().inodes[file].has_block(page));
            if has_hole {
                self.send_bytes(file, bytes.clone(), false);
            }
            self.await_pages(file, pages);
            if self.has_uncommitted_layout(file) {
                self.make_durable(file, bytes, false);
            }
        }
        H::settle();
        self.unlock(lock);
        room
    }

    fn dax_page(&self) -> u64 {
        self.cache.dax_page_size.0.next_multiple_of(PAGE as u64)
    }
}

//! Persistent memory that a program maps, and makes durable with its own instructions.
//!
//! Streaming bytes or writing their lines back sends them to the module that holds them. A write that
//! continues an earlier one costs its lines, and any other whole media blocks. The thread goes on until
//! the module's buffer is full, and the bytes are durable once its own fence has waited for them. A
//! cached store first reads its line from the medium, unless the thread has just used that line.
//! Each process takes one fault for each page that it touches, and no more.
//!
//! Omitted: lines that the caches evict by themselves, except in a torn power cut; the transfer of
//! lines between cores; and media errors, so that no injected fault meets a store. A word
//! that changes between its write-back and the fence becomes durable with its new value.

use std::collections::BTreeMap;
use std::io::Result;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flushlab_platform::{Bytes, Layer, LineFlush, Nanos, Source};

use super::direct::whole_blocks;
use super::unsupported;
use crate::cache::faults::PAGE_FAULT;
use crate::device::{Direction, Place, Storer, Transfer, time_for};
use crate::filesystems::Allocation;
use crate::inode::Block;
use crate::locks::Lock;
use crate::pages::{PAGE, Piece, pages_of, pieces};
use crate::requests::Flags;
use crate::{FaultKind, Host, InodeId, ProcessId, Storage};

pub(crate) const CACHE_LINE: u64 = 64;
/// How much of what a thread has just used stays in its cache: a small second-level cache.
const MOST_CACHED: u64 = 256 << 10;

/// A file's persistent memory, mapped into one process.
#[derive(Debug)]
pub struct DaxMapping {
    file: InodeId,
    process: ProcessId,
    /// Whether writing a line back leaves it in the cache.
    keeps_lines: bool,
    /// For each of its pages, whether that is in the page table.
    present: Box<[AtomicBool]>,
}

/// What the core of each thread knows of persistent memory.
#[derive(Default)]
pub(crate) struct Cores(BTreeMap<u32, Core>);

#[derive(Default)]
struct Core {
    /// What it has sent since its last fence.
    unfenced: Vec<Sent>,
    /// Where its last write ended.
    lines_end: u64,
    /// The latest run of lines that it has loaded or stored to.
    cached: Option<(InodeId, Range<u64>)>,
    /// When the last of those arrives.
    prefetched_at: Nanos,
}

impl Cores {
    fn current<H: Host>(&mut self) -> &mut Core {
        self.0.entry(H::waiter().0).or_default()
    }
}

impl Core {
    /// Brings `lines` into its cache, and returns those that it has to read. If they continue its
    /// latest run, that includes the `ahead` bytes after them.
    fn fill(&mut self, file: InodeId, lines: Range<u64>, ahead: u64) -> Range<u64> {
        match &mut self.cached {
            Some((id, run)) if *id == file && (run.start..=run.end).contains(&lines.start) => {
                let missing = run.end..run.end.max(lines.end + ahead);
                *run = run.start.max(missing.end.saturating_sub(MOST_CACHED))..missing.end;
                missing
            }
            cached => {
                *cached = Some((file, lines.clone()));
                lines
            }
        }
    }
}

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
    pub fn map_dax(
        &self,
        file: InodeId,
        size: usize,
        instruction: Option<LineFlush>,
    ) -> Result<DaxMapping> {
        H::run(self.cache.mapping_call);
        H::settle();
        if !self.has_dax(self.device_of(file)) {
            return Err(unsupported(
                "it is not on persistent memory; set hardware.wal_device.model to optane-pmem, \
                 under ext4 or xfs, or set wal.pmem.emulate or workload.io.emulate, which is not durable",
            ));
        }
        self.state().inodes.retain(file);
        let pages = (size as u64).div_ceil(self.dax_page());
        let present = (0..pages).map(|_| AtomicBool::new(false)).collect();
        let keeps_lines = instruction.is_none_or(|instruction| instruction == LineFlush::Clwb);
        Ok(DaxMapping { file, process: H::process(), keeps_lines, present })
    }

    /// Removes a mapping. No other thread runs.
    pub fn unmap_dax(&self, mapping: &DaxMapping) {
        let present = mapping.present.iter().filter(|page| page.load(Relaxed)).count();
        H::run(self.cache.mapping_call + self.cache.page_table_entry * present as u64);
        self.state().tlb_shootdowns += H::shoot_down(mapping.process);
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
            self.stream_lines(file, bytes);
        } else {
            self.read_lines(file, bytes);
            H::copy(source.size());
        }
        H::book(outer);
        Ok(())
    }

    /// Starts writing back the lines that a range touches. It fails as a load does.
    pub fn write_back_dax(&self, mapping: &DaxMapping, bytes: Range<u64>) -> Result<()> {
        self.touch(mapping, bytes.clone())?;
        self.send_lines(mapping.file, lines_of(bytes.clone()), true);
        if !mapping.keeps_lines {
            self.state().cores.current::<H>().cached = None;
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
        let all = std::mem::take(&mut self.state().cores.current::<H>().unfenced);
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

    fn stream_lines(&self, file: InodeId, bytes: Range<u64>) {
        let size = Bytes(bytes.end - bytes.start);
        self.send_lines(file, bytes, false);
        self.state().cores.current::<H>().cached = None;
        let device = self.device_of(file);
        let rate = self.state().devices[device].config.stream_bandwidth;
        let copied = H::now() + time_for(size, rate);
        H::copy(size.0 as usize);
        H::stall(copied.saturating_sub(H::now()));
    }

    /// Sends bytes page by page, and stalls while the module's buffer is full. The caller is settled,
    /// and so it returns.
    fn send_lines(&self, file: InodeId, bytes: Range<u64>, writes_back: bool) {
        let device = self.device_of(file);
        for piece in pieces(bytes.start, (bytes.end - bytes.start) as usize) {
            let start = bytes.start + piece.in_whole.start as u64;
            let accepted =
                self.send_piece(file, start..start + piece.in_page.len() as u64, writes_back);
            self.await_device(device, accepted);
        }
    }

    /// Sends bytes of one page, and returns when the module has room for them.
    fn send_piece(&self, file: InodeId, bytes: Range<u64>, writes_back: bool) -> Nanos {
        let state = &mut *self.state();
        let (inode, core) = (&mut state.inodes[file], state.cores.current::<H>());
        let device = &mut state.devices[inode.device];
        let config = &device.config;
        let ends = [&mut core.lines_end, &mut inode.lines_end];
        let ends = ends.map(|end| std::mem::replace(end, bytes.end));
        let continues = ends.iter().any(|end| end.abs_diff(bytes.start) <= CACHE_LINE);
        let size =
            whole_blocks(bytes.clone(), if continues { CACHE_LINE } else { config.media_block.0 });
        let mut storer = Storer::current::<H>(config);
        storer.writes_back = writes_back;
        let slack = config.write_latency + time_for(config.line_buffer, config.write_bandwidth);
        let place = Place::File(file, bytes.start / PAGE as u64);
        let transfer = Transfer { direction: Direction::Write, place, size, storer: Some(storer) };
        let done = device.submit(transfer, H::now(), H::uniform());
        match core.unfenced.last_mut() {
            Some(last) if last.file == file && last.bytes.end == bytes.start => {
                last.bytes.end = bytes.end;
                last.done = last.done.max(done);
            }
            _ => core.unfenced.push(Sent { file, bytes, device: inode.device, done }),
        }
        done.saturating_sub(slack)
    }

    /// Waits for the lines of a range that the thread's cache lacks. In a sequential run, the core
    /// prefetches the next media block.
    fn read_lines(&self, file: InodeId, bytes: Range<u64>) {
        let (index, lines) = (self.device_of(file), lines_of(bytes));
        let arrives = {
            let state = &mut *self.state();
            let (core, device) = (state.cores.current::<H>(), &mut state.devices[index]);
            let block = device.config.media_block.0;
            let missing = core.fill(file, lines.clone(), block);
            let mut read = |bytes: Range<u64>| {
                let pieces = pieces(bytes.start, (bytes.end - bytes.start) as usize);
                let ends = pieces.map(|Piece { page, in_page, .. }| {
                    let size = whole_blocks(in_page.start as u64..in_page.end as u64, block);
                    Self::submit(device, Direction::Read, Place::File(file, page), size)
                });
                ends.max().unwrap_or_default()
            };
            let wanted_end = lines.end.clamp(missing.start, missing.end);
            let arrives = core.prefetched_at.max(read(missing.start..wanted_end));
            core.prefetched_at = core.prefetched_at.max(read(wanted_end..missing.end));
            arrives
        };
        self.await_device(index, arrives);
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
                self.send_bytes(file, bytes.clone(), Flags::default());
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

/// The cache lines that a range touches, as bytes.
fn lines_of(bytes: Range<u64>) -> Range<u64> {
    if bytes.is_empty() {
        return bytes;
    }
    bytes.start / CACHE_LINE * CACHE_LINE..bytes.end.next_multiple_of(CACHE_LINE)
}

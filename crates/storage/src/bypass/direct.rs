//! Reads and writes that go straight to the device: direct ones, and all on a file with DAX.
//!
//! They skip the copy into the cache and the cleaning of pages. An `O_DSYNC` overwrite skips the
//! sync too, unless the file has changes to commit, or the device has a volatile cache and no forced
//! unit access.
//!
//! Omitted: blocks under 4 KiB, and forced unit access for a write of several requests.

use std::io::Result;
use std::ops::Range;

use flushlab_platform::{Bytes, Nanos, Source};

use super::unsupported;
use crate::device::{Direction, Place};
use crate::filesystems::Allocation;
use crate::pages::{PAGE, pages_of, pieces, size_of_pages};
use crate::requests::Flags;
use crate::{Host, InodeId, Storage};

/// How a direct request reaches the driver. The default is that of a system call.
#[derive(Clone, Copy, Default)]
pub(crate) struct Route {
    /// Its buffer is pinned already.
    pub is_pinned: bool,
    /// It is an NVMe command, and skips the filesystem and the block layer.
    pub is_passthrough: bool,
}

impl Route {
    pub(super) fn flags(self) -> Flags {
        Flags { is_passthrough: self.is_passthrough, ..Flags::default() }
    }
}

/// A direct write that is on its way.
#[derive(Clone, Copy, Default)]
pub(super) struct Sent {
    pub done: Nanos,
    is_forced: bool,
}

impl<H: Host> Storage<H> {
    /// The multiple that direct reads and writes keep to.
    pub fn direct_alignment(&self) -> Result<usize> {
        if self.policy.intent_log {
            return Err(unsupported(
                "the simulated ZFS does no direct I/O; choose another hardware.filesystem.kind",
            ));
        }
        Ok(PAGE)
    }

    /// As [`read`](Self::read), past the cache.
    pub fn read_direct(&self, id: InodeId, offset: u64, buffer: &mut [u8]) -> usize {
        self.system_call();
        self.read_through(id, offset, buffer)
    }

    pub(crate) fn read_through(&self, id: InodeId, offset: u64, buffer: &mut [u8]) -> usize {
        let (count, done) = self.start_direct_read(id, offset, buffer, Route::default());
        self.await_device(self.device_of(id), done);
        count
    }

    /// Sends a read, and returns its count and when it completes. The caller is settled, and so it
    /// returns.
    pub(super) fn start_direct_read(
        &self,
        id: InodeId,
        offset: u64,
        buffer: &mut [u8],
        route: Route,
    ) -> (usize, Nanos) {
        let count = self.count_within(id, offset, buffer.len());
        let (mut pages, device) = (pages_of(offset..offset + count as u64), self.device_of(id));
        self.empty_cache_onto_device(id, pages.clone());
        self.state().inodes[id].read_from_device(offset, &mut buffer[..count]);
        self.prepare_direct(device, pages.clone(), route);
        let longest = self.state().devices[device].config.largest_request.0 as usize / PAGE;
        let mut done = Nanos::ZERO;
        while !pages.is_empty() {
            let has_block = |&page: &u64| self.state().inodes[id].has_block(page);
            let run = pages.clone().take(longest).take_while(has_block).count() as u64;
            if run > 0 {
                let (place, size) = (Place::File(id, pages.start), size_of_pages(run));
                self.pass_request_with(device, route.flags());
                if self.policy.allocation == Allocation::CopyOnWrite {
                    H::checksum(size.0 as usize);
                }
                H::settle();
                let device = &mut self.state().devices[device];
                done = done.max(Self::submit(device, Direction::Read, place, size));
            }
            // A hole needs no read.
            pages.start += run.max(1);
        }
        H::settle();
        (count, done)
    }

    /// Writes back the dirty ones of `pages`, and waits for the cache's requests for any of them.
    /// Returns settled.
    fn empty_cache_onto_device(&self, id: InodeId, pages: Range<u64>) {
        let first_dirty = self.state().inodes[id].dirty.from(pages.start).next();
        if first_dirty.is_some_and(|page| page < pages.end) {
            self.write_back(id, pages.clone());
        }
        let is_cached = |index| self.state().inodes[id].peek(index).is_some_and(|page| page.cached);
        if pages.clone().any(is_cached) {
            self.await_pages(id, pages);
        }
        H::settle();
    }

    /// Maps a range to its blocks, and pins the caller's buffer. No other thread runs.
    fn prepare_direct(&self, device: usize, pages: Range<u64>, route: Route) {
        if !route.is_passthrough {
            H::run(self.filesystem.direct_call);
        }
        // With DAX the processor copies, and no device needs the buffer's address.
        if !route.is_pinned && !self.has_dax(device) {
            let further_pages = (pages.end - pages.start).saturating_sub(1);
            H::run(self.cache.pin_buffer + self.cache.page_table_entry * further_pages);
        }
    }

    /// As [`write`](Self::write), past the cache. If the device fails it, that is left to be
    /// [collected](Self::collect_error).
    pub fn write_direct(
        &self,
        id: InodeId,
        offset: u64,
        source: &Source<'_>,
        data_sync: bool,
    ) -> Result<()> {
        self.system_call();
        self.write_through(id, offset, source, data_sync, Route::default())
    }

    pub(crate) fn write_through(
        &self,
        id: InodeId,
        offset: u64,
        source: &Source<'_>,
        data_sync: bool,
        route: Route,
    ) -> Result<()> {
        let sent = self.start_direct(id, offset, source, data_sync, route)?;
        self.await_device(self.device_of(id), sent.done);
        if data_sync && !self.is_durable_on_completion(id, sent) {
            self.make_durable(id, offset..offset + source.size() as u64, false);
        }
        Ok(())
    }

    /// Whether an `O_DSYNC` write that has just been sent needs no sync after it.
    pub(super) fn is_durable_on_completion(&self, id: InodeId, sent: Sent) -> bool {
        let device = self.device_of(id);
        let has_cache = self.state().devices[device].config.volatile_cache;
        !(has_cache && !sent.is_forced || self.has_dax(device) || self.has_uncommitted_layout(id))
    }

    /// Whether a write can be sent without sleeping, as it needs no new blocks and no writeback.
    pub(super) fn is_plain_overwrite(&self, id: InodeId, bytes: Range<u64>) -> bool {
        let inode = &mut self.state().inodes[id];
        self.policy.allocation != Allocation::CopyOnWrite
            && bytes.end <= inode.size
            && pages_of(bytes).all(|page| inode.has_block(page) && !inode.dirty.contains(page))
    }

    /// Sends a write. The caller is settled, and so it returns.
    pub(super) fn start_direct(
        &self,
        id: InodeId,
        offset: u64,
        source: &Source<'_>,
        data_sync: bool,
        route: Route,
    ) -> Result<Sent> {
        let bytes = offset..offset + source.size() as u64;
        let pages = pages_of(bytes.clone());
        if pages.is_empty() {
            return Ok(Sent::default());
        }
        self.empty_cache_onto_device(id, pages.clone());
        self.make_room(id, pages.clone())?;
        let is_forced = data_sync && self.can_force(id, bytes.clone());
        let is_private = self.is_plain_overwrite(id, bytes.clone());
        {
            let inode = &mut self.state().inodes[id];
            for piece in pieces(offset, source.size()) {
                inode.change(piece.page, piece.in_page, |to| {
                    source.copy_to(piece.in_whole.start, to)
                });
            }
            inode.size = inode.size.max(bytes.end);
        }
        self.prepare_direct(self.device_of(id), pages, route);
        let flags = Flags { is_forced, is_private, ..route.flags() };
        Ok(Sent { done: self.send_bytes(id, bytes, flags), is_forced })
    }

    /// Whether one request with forced unit access would make a write durable.
    fn can_force(&self, id: InodeId, bytes: Range<u64>) -> bool {
        let is_taken = {
            let state = self.state();
            let device = &state.devices[state.inodes[id].device];
            device.takes_forced_writes()
                && bytes.end - bytes.start <= device.config.largest_request.0
        };
        is_taken && self.is_plain_overwrite(id, bytes) && !self.has_uncommitted_layout(id)
    }

    /// Sends what a file holds in a range, giving it blocks if need be. Returns when that completes.
    pub(super) fn send_bytes(&self, id: InodeId, bytes: Range<u64>, flags: Flags) -> Nanos {
        let (pages, device) = (pages_of(bytes.clone()), self.device_of(id));
        let (mut writes, longest, block) = {
            let state = &mut *self.state();
            let new = pages.clone().filter(|&page| !state.inodes[id].has_block(page)).count();
            state.take_blocks(id, new as u64);
            self.note_write(state, id, pages.clone());
            let mut writes = Vec::new();
            for page in pages {
                writes.push(state.inodes[id].capture(id, page));
                state.inodes[id].page(page).allocated = true;
                if state.inodes[id].page(page).cached {
                    state.try_evict(id, page);
                }
            }
            let config = &state.devices[device].config;
            (writes, config.largest_request.0 as usize / PAGE, config.media_block.0)
        };
        let unit = if self.has_dax(device) { block } else { PAGE as u64 };
        let mut done = Nanos::ZERO;
        while !writes.is_empty() {
            let rest = writes.split_off(longest.min(writes.len()));
            let request = std::mem::replace(&mut writes, rest);
            let start = request[0].page * PAGE as u64;
            let end = bytes.end.min(start + (request.len() * PAGE) as u64);
            let size = whole_blocks(bytes.start.max(start)..end, unit);
            done = done.max(self.send_part(id, request, size, flags));
        }
        done
    }
}

/// The size of the blocks that a range touches.
pub(super) fn whole_blocks(bytes: Range<u64>, block: u64) -> Bytes {
    Bytes(bytes.end.next_multiple_of(block) - bytes.start / block * block)
}

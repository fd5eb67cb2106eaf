//! Buffered reads and writes, and bringing pages into the cache.
//!
//! A write reads first only if it covers part of an uncached page that has a block. Reads fetch
//! what they ask for and no more: sequential read-ahead is omitted.

use std::ops::Range;

use flushlab_platform::{Bytes, Nanos, Source};

use crate::device::Direction;
use crate::pages::{PAGE, pages_of, pieces};
use crate::{Host, InodeId, Storage};

impl<H: Host> Storage<H> {
    /// A file's size.
    pub fn size(&self, id: InodeId) -> u64 {
        self.system_call();
        self.state().inodes[id].size
    }

    /// Reads until `buffer` is full or the file ends, and returns the count.
    pub fn read(&self, id: InodeId, offset: u64, buffer: &mut [u8]) -> usize {
        self.system_call();
        let left = self.state().inodes[id].size.saturating_sub(offset);
        let count = left.min(buffer.len() as u64) as usize;
        let pages = pages_of(offset..offset + count as u64);
        self.fetch(id, pages.clone());
        self.state().inodes[id].read(offset, &mut buffer[..count]);
        H::run(self.cache.cache_page * (pages.end - pages.start));
        H::copy(count);
        count
    }

    /// Brings a whole file into the cache, without producing its bytes.
    pub fn warm_cache(&self, id: InodeId) {
        let pages = pages_of(0..self.size(id));
        self.fetch(id, pages);
    }

    /// Writes into the cache, growing the file if need be, and syncs that range if asked (`O_DSYNC`).
    pub fn write(&self, id: InodeId, offset: u64, source: &Source<'_>, data_sync: bool) {
        self.system_call();
        self.copy_in(id, offset, source);
        if data_sync {
            self.make_durable(id, offset..offset + source.size() as u64, false);
        }
    }

    fn copy_in(&self, id: InodeId, offset: u64, source: &Source<'_>) {
        let size = source.size();
        for piece in pieces(offset, size).filter(|piece| piece.in_page.len() < PAGE) {
            self.fetch(id, piece.page..piece.page + 1);
        }
        let state = &mut *self.state();
        state.touch_timestamp(id, H::now(), self.cache.timer_tick);
        for piece in pieces(offset, size) {
            state.admit(id, piece.page);
            let inode = &mut state.inodes[id];
            inode.change(piece.page, piece.in_page, |bytes| {
                source.copy_to(piece.in_whole.start, bytes)
            });
            inode.dirty.insert(piece.page);
            inode.size = inode.size.max(offset + piece.in_whole.end as u64);
            H::run(self.cache.cache_page);
        }
        H::copy(size);
    }

    /// Brings `pages` into the cache, and sleeps until they can be used. The caller is settled,
    /// and so it returns.
    pub(crate) fn fetch(&self, id: InodeId, pages: Range<u64>) {
        let (mut ready, mut index) = (Nanos::ZERO, pages.start);
        while index < pages.end {
            let missing = self.missing_run(id, index..pages.end);
            if !missing.is_empty() {
                ready = ready.max(self.start_read(id, missing.clone()));
                index = missing.end;
                continue;
            }
            let state = &mut *self.state();
            state.admit(id, index);
            let page = state.inodes[id].page(index);
            ready = ready.max(if page.reading { page.io_done } else { Nanos::ZERO });
            index += 1;
        }
        let device = self.state().inodes[id].device;
        self.await_device(device, ready);
    }

    /// The leading pages that must come from the device, as far as one request goes.
    fn missing_run(&self, id: InodeId, pages: Range<u64>) -> Range<u64> {
        let state = &mut *self.state();
        let inode = &mut state.inodes[id];
        let longest = state.devices[inode.device].config.largest_request.0 as usize / PAGE;
        let missing = |&index: &u64| !inode.page(index).cached && inode.has_block(index);
        pages.start..pages.start + pages.take(longest).take_while(missing).count() as u64
    }

    fn start_read(&self, id: InodeId, pages: Range<u64>) -> Nanos {
        H::run(self.cache.block_request);
        let state = &mut *self.state();
        let size = Bytes((pages.end - pages.start) * PAGE as u64);
        let device = &mut state.devices[state.inodes[id].device];
        let done = device.submit(Direction::Read, size, H::now(), H::uniform());
        for index in pages {
            state.admit(id, index);
            let page = state.inodes[id].page(index);
            (page.io_done, page.reading) = (page.io_done.max(done), true);
        }
        done
    }

    pub(crate) fn await_device(&self, device: usize, done: Nanos) {
        let socket = self.state().devices[device].config.socket;
        H::await_device(done, socket);
    }
}

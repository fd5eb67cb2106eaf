//! Buffered reads and writes, and bringing pages into the cache.
//!
//! The unit of reading is the filesystem's record, which is one page except on ZFS. A write reads
//! first only if it covers part of an uncached record that has blocks.

use std::io::Result;
use std::ops::Range;

use flushlab_platform::{Nanos, Source};

use crate::bypass::direct::Route;
use crate::device::{Direction, Place};
use crate::filesystems::Allocation;
use crate::pages::{PAGE, pages_of, pieces, size_of_pages, widen};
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
        if self.has_dax(self.device_of(id)) {
            return self.read_through(id, offset, buffer);
        }
        let (count, ready) = self.start_cached_read(id, offset, buffer.len());
        self.await_device(self.device_of(id), ready);
        self.copy_out(id, offset, &mut buffer[..count]);
        count
    }

    /// Asks for a read's pages. Returns its count, and when the pages can be used.
    pub(crate) fn start_cached_read(
        &self,
        id: InodeId,
        offset: u64,
        size: usize,
    ) -> (usize, Nanos) {
        let count = self.count_within(id, offset, size);
        let bytes = offset..offset + count as u64;
        let ready = self.start_fetch(id, pages_of(bytes.clone()), true);
        self.read_ahead(id, bytes);
        (count, ready)
    }

    /// No other thread runs.
    pub(crate) fn copy_out(&self, id: InodeId, offset: u64, buffer: &mut [u8]) {
        let pages = pages_of(offset..offset + buffer.len() as u64);
        self.state().inodes[id].read(offset, buffer);
        H::run(self.cache.cache_page * (pages.end - pages.start));
        self.charge_copy(&mut self.state(), id, offset, buffer.len());
    }

    /// How many of `size` bytes at `offset` a file has.
    pub(crate) fn count_within(&self, id: InodeId, offset: u64, size: usize) -> usize {
        self.state().inodes[id].size.saturating_sub(offset).min(size as u64) as usize
    }

    /// Brings a whole file into the cache, without producing its bytes.
    pub fn warm_cache(&self, id: InodeId) {
        let pages = pages_of(0..self.size(id));
        self.fetch(id, pages);
    }

    /// Writes into the cache, growing the file if need be, and syncs that range if asked
    /// (`O_DSYNC`). A write that does not fit on the device changes nothing.
    pub fn write(
        &self,
        id: InodeId,
        offset: u64,
        source: &Source<'_>,
        data_sync: bool,
    ) -> Result<()> {
        self.system_call();
        self.write_cached(id, offset, source, data_sync)
    }

    /// With DAX there is no cache to write to.
    pub(crate) fn write_cached(
        &self,
        id: InodeId,
        offset: u64,
        source: &Source<'_>,
        data_sync: bool,
    ) -> Result<()> {
        if self.has_dax(self.device_of(id)) {
            return self.write_through(id, offset, source, data_sync, Route::default());
        }
        let bytes = offset..offset + source.size() as u64;
        if !bytes.is_empty() {
            self.prepare(id, bytes.clone())?;
            let dirtied = self.copy_in(id, offset, source);
            self.throttle(self.device_of(id), dirtied);
        }
        if data_sync {
            self.make_durable(id, bytes, false);
        }
        Ok(())
    }

    fn prepare(&self, id: InodeId, bytes: Range<u64>) -> Result<()> {
        self.await_inode_block(id);
        let (pages, record) = (pages_of(bytes.clone()), self.policy.record_pages);
        for (edge, page) in [(bytes.start, pages.start), (bytes.end, pages.end - 1)] {
            if !edge.is_multiple_of(size_of_pages(record).0) {
                self.fetch(id, page..page + 1);
            }
        }
        self.await_stable(id, pages.clone());
        self.make_room(id, self.records_of(id, pages))
    }

    /// Returns how many pages became dirty.
    fn copy_in(&self, id: InodeId, offset: u64, source: &Source<'_>) -> u64 {
        let (state, size) = (&mut *self.state(), source.size());
        let inode = &mut state.inodes[id];
        for piece in pieces(offset, size) {
            if !inode.page(piece.page).cached {
                H::run(self.cache.new_cache_page);
            }
            inode.change(piece.page, piece.in_page, |bytes| {
                source.copy_to(piece.in_whole.start, bytes)
            });
            H::run(self.cache.cache_page);
        }
        inode.size = inode.size.max(offset + size as u64);
        let dirtied = self.mark_dirty(state, id, pages_of(offset..offset + size as u64));
        self.charge_copy(state, id, offset, size);
        dirtied
    }

    /// Brings `pages` into the cache, and sleeps until they can be used. The caller is settled,
    /// and so it returns.
    pub(crate) fn fetch(&self, id: InodeId, pages: Range<u64>) {
        let ready = self.start_fetch(id, pages, true);
        self.await_device(self.device_of(id), ready);
    }

    /// Asks for the records of `pages` that are missing, and returns when all can be used.
    pub(crate) fn start_fetch(&self, id: InodeId, pages: Range<u64>, is_use: bool) -> Nanos {
        let pages = self.records_of(id, pages);
        let (mut ready, mut index) = (Nanos::ZERO, pages.start);
        while index < pages.end {
            let missing = self.missing_run(id, index..pages.end);
            if !missing.is_empty() {
                ready = ready.max(self.start_read(id, missing.clone()));
                index = missing.end;
                continue;
            }
            let state = &mut *self.state();
            if is_use {
                self.admit(state, id, index);
            }
            let page = state.inodes[id].page(index);
            ready = ready.max(if page.reading { page.io_done } else { Nanos::ZERO });
            index += 1;
        }
        ready
    }

    pub(crate) fn records_of(&self, id: InodeId, pages: Range<u64>) -> Range<u64> {
        widen(pages, self.policy.record_pages, self.state().inodes[id].page_count())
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
        let size = size_of_pages(pages.end - pages.start);
        self.pass_request(self.device_of(id));
        let state = &mut *self.state();
        let device = &mut state.devices[state.inodes[id].device];
        let place = Place::File(id, pages.start);
        let done = Self::submit(device, Direction::Read, place, size);
        for index in pages {
            self.admit(state, id, index);
            let page = state.inodes[id].page(index);
            page.io_done = page.io_done.max(done);
            page.reading = true;
        }
        if self.policy.allocation == Allocation::CopyOnWrite {
            H::checksum(size.0 as usize);
        }
        done
    }
}

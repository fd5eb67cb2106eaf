//! Cleaning dirty pages and sending them to the device.
//!
//! Each folio is cleaned under its lock, which write-protects it in every process that maps it.
//! The bytes are those at that moment. Stores need not wait for the write to finish, as on ext4.

use std::ops::Range;

use flushlab_platform::Bytes;

use crate::device::{Direction, PageWrite};
use crate::locks::Lock;
use crate::pages::{PAGE, pages_of, window};
use crate::{Host, InodeId, Storage};

impl<H: Host> Storage<H> {
    /// Sends a range's dirty pages to the device, and does not wait for them.
    pub fn start_writeback(&self, id: InodeId, bytes: Range<u64>) {
        self.system_call();
        self.write_back(id, pages_of(bytes));
    }

    pub(crate) fn write_back(&self, id: InodeId, mut pages: Range<u64>) {
        // Between cleaning and sending, a page is neither dirty nor in flight. The lock keeps a
        // second sync from taking it for durable.
        self.lock(Lock::Writeback(id));
        let mut request: Vec<PageWrite> = Vec::new();
        while let Some(folio) = self.next_dirty_folio(id, pages.clone()) {
            pages.start = folio.end.min(pages.end);
            for write in self.clean(id, folio) {
                if !self.extends(id, &request, write.page) {
                    self.send(id, std::mem::take(&mut request));
                }
                request.push(write);
            }
        }
        self.send(id, request);
        H::settle();
        self.unlock(Lock::Writeback(id));
    }

    fn next_dirty_folio(&self, id: InodeId, pages: Range<u64>) -> Option<Range<u64>> {
        let inode = &self.state().inodes[id];
        let &first = inode.dirty.range(pages).next()?;
        Some(window(first, self.folio_pages(), inode.page_count()))
    }

    /// Marks a folio clean, and returns its pages that were dirty.
    fn clean(&self, id: InodeId, folio: Range<u64>) -> Vec<PageWrite> {
        // Two writes of one page must not be in flight together: they could land in either order.
        let (device, earlier) = {
            let inode = &mut self.state().inodes[id];
            (inode.device, folio.clone().map(|index| inode.page(index).io_done).max())
        };
        self.await_device(device, earlier.unwrap_or_default());

        let lock = Lock::Folio(id, folio.start);
        self.lock(lock);
        self.write_protect(id, folio.clone());
        let writes = self.take_dirty(id, folio);
        H::run(self.cache.writeback_page * writes.len() as u64);
        H::settle();
        self.unlock(lock);
        writes
    }

    fn take_dirty(&self, id: InodeId, folio: Range<u64>) -> Vec<PageWrite> {
        let state = &mut *self.state();
        let mut writes = Vec::new();
        for page in folio {
            if state.inodes[id].dirty.remove(&page) {
                state.allocate(id, page);
                let block = state.inodes[id].page(page).current.clone();
                writes.push(PageWrite { inode: id, page, block });
            }
        }
        writes
    }

    /// Whether `page` can join the end of `request`.
    fn extends(&self, id: InodeId, request: &[PageWrite], page: u64) -> bool {
        let state = self.state();
        let largest = state.devices[state.inodes[id].device].config.largest_request;
        let has_room = ((request.len() + 1) * PAGE) as u64 <= largest.0;
        has_room && request.last().is_none_or(|last| last.page + 1 == page)
    }

    fn send(&self, id: InodeId, request: Vec<PageWrite>) {
        if request.is_empty() {
            return;
        }
        H::run(self.cache.block_request);
        H::settle();
        let state = &mut *self.state();
        let device = &mut state.devices[state.inodes[id].device];
        device.land(H::now(), &mut state.inodes);
        let size = Bytes((request.len() * PAGE) as u64);
        let done = device.submit(Direction::Write, size, H::now(), H::uniform());
        let inode = &mut state.inodes[id];
        inode.writes_done = inode.writes_done.max(done);
        for write in &request {
            let page = inode.page(write.page);
            (page.io_done, page.reading) = (done, false);
        }
        device.accept(request, done);
    }
}

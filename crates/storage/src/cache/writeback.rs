//! Cleaning dirty pages and sending them to the device.
//!
//! A mapped folio is cleaned under its lock, which write-protects it in every process that maps it.
//! The bytes are those at that moment. Under copy-on-write they go to fresh blocks, and count for
//! nothing until a commit points to them.

use std::ops::Range;

use flushlab_platform::{Bytes, Nanos};

use crate::device::{Direction, Place};
use crate::filesystems::Allocation;
use crate::inode::PageWrite;
use crate::locks::Lock;
use crate::pages::{PAGE, pages_of, size_of_pages, widen};
use crate::requests::Flags;
use crate::{Host, InodeId, Storage};

/// After this many pages, others get a turn at the file.
const BATCH: u64 = 1024;

/// What to do with a dirty page whose last write is still in flight.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BusyPage {
    Await,
    Skip,
}

impl<H: Host> Storage<H> {
    /// Sends a range's dirty pages to the device, and does not wait for them. ZFS ignores it.
    pub fn start_writeback(&self, id: InodeId, bytes: Range<u64>) {
        self.system_call();
        if !self.policy.intent_log {
            self.await_queue(self.device_of(id));
            self.write_back_some(id, &mut pages_of(bytes), u64::MAX, self.unhurried());
        }
    }

    /// For writeback that promises nothing about durability.
    pub(crate) fn unhurried(&self) -> BusyPage {
        if self.cache.skip_busy_pages { BusyPage::Skip } else { BusyPage::Await }
    }

    /// Returns how many pages it sent.
    pub(crate) fn write_back(&self, id: InodeId, mut pages: Range<u64>) -> u64 {
        self.write_back_some(id, &mut pages, u64::MAX, BusyPage::Await)
    }

    /// The same for a file that the caller does not hold, and that may be gone.
    pub(crate) fn write_back_unheld(&self, id: InodeId, pages: Range<u64>) -> u64 {
        if self.state().inodes[id].is_deleted() {
            return 0;
        }
        self.state().inodes.retain(id);
        let written = self.write_back(id, pages);
        self.state().release(id);
        written
    }

    pub(crate) fn write_back_all(&self, device: usize) -> u64 {
        let files = self.state().dirty_files(device);
        files.into_iter().map(|id| self.write_back_unheld(id, 0..u64::MAX)).sum()
    }

    /// Sends about `most` pages at most, and leaves in `pages` what it has not looked at.
    pub(crate) fn write_back_some(
        &self,
        id: InodeId,
        pages: &mut Range<u64>,
        most: u64,
        busy: BusyPage,
    ) -> u64 {
        // Stop at the size seen on entry: a file that keeps growing would otherwise never finish.
        pages.end = pages.end.min(self.state().inodes[id].page_count());
        let mut written = 0;
        loop {
            written += self.write_batch(id, pages, BATCH.min(most - written), busy);
            if pages.is_empty() || written >= most {
                return written;
            }
            self.await_queue(self.device_of(id));
        }
    }

    fn write_batch(&self, id: InodeId, pages: &mut Range<u64>, most: u64, busy: BusyPage) -> u64 {
        // Between cleaning and sending, a page is neither dirty nor in flight. The lock keeps a
        // second sync from taking it for durable.
        self.lock(Lock::Writeback(id));
        let device = self.device_of(id);
        let longest = self.state().devices[device].config.largest_request.0 as usize / PAGE;
        let is_congested = || self.state().devices[device].congested_until(H::now()).is_some();
        let (mut request, mut written) = (Vec::<PageWrite>::new(), 0);
        while let Some(unit) = self.next_dirty(id, pages, longest, busy) {
            if written >= most || written > 0 && is_congested() {
                break;
            }
            if written == 0 {
                H::run(self.cache.writeback_call);
            }
            pages.start = unit.end.min(pages.end);
            for write in self.clean(id, unit) {
                if request.last().is_some_and(|last| last.page + 1 != write.page) {
                    self.send(id, std::mem::take(&mut request));
                }
                request.push(write);
                written += 1;
                if request.len() == longest {
                    self.send(id, std::mem::take(&mut request));
                }
            }
        }
        self.send(id, request);
        H::settle();
        self.unlock(Lock::Writeback(id));
        written
    }

    /// What to clean next: one folio of a mapped file, or else a run of them. If there is nothing,
    /// it empties `pages`.
    fn next_dirty(
        &self,
        id: InodeId,
        pages: &mut Range<u64>,
        longest: usize,
        busy: BusyPage,
    ) -> Option<Range<u64>> {
        let inode = &self.state().inodes[id];
        let (end, now) = (pages.end, H::now());
        let is_wanted = |&page: &u64| busy == BusyPage::Await || !inode.is_being_written(page, now);
        let mut dirty =
            inode.dirty.from(pages.start).take_while(|&page| page < end).filter(is_wanted);
        let Some(first) = dirty.next() else {
            pages.start = end;
            return None;
        };
        let more = if inode.mappings.is_empty() { longest - 1 } else { 0 };
        let run = dirty.take(more).zip(first + 1..).take_while(|(page, next)| page == next);
        Some(widen(first..first + 1 + run.count() as u64, self.folio_pages(), inode.page_count()))
    }

    /// Marks whole folios clean, and returns their pages that were dirty.
    fn clean(&self, id: InodeId, pages: Range<u64>) -> Vec<PageWrite> {
        // Two writes of one page must not be in flight together: they could land in either order.
        self.await_pages(id, pages.clone());
        // Only faults compete for the lock.
        let is_mapped = !self.state().inodes[id].mappings.is_empty();
        let lock = Lock::Folio(id, pages.start);
        if is_mapped {
            self.lock(lock);
            self.write_protect(id, pages.clone());
        }
        let writes = self.take_dirty(id, pages);
        H::run(self.cache.writeback_page * writes.len() as u64);
        if is_mapped {
            H::settle();
            self.unlock(lock);
        }
        writes
    }

    /// Sleeps until no request for `pages` is in flight. Returns settled.
    pub(crate) fn await_pages(&self, id: InodeId, pages: Range<u64>) {
        self.await_device(self.device_of(id), self.requests_done(id, pages));
    }

    /// When the last request for any of `pages` completes.
    pub(crate) fn requests_done(&self, id: InodeId, pages: Range<u64>) -> Nanos {
        let inode = &mut self.state().inodes[id];
        pages.map(|index| inode.page(index).io_done).max().unwrap_or_default()
    }

    fn take_dirty(&self, id: InodeId, pages: Range<u64>) -> Vec<PageWrite> {
        let state = &mut *self.state();
        let inode = &mut state.inodes[id];
        let mut writes = Vec::new();
        for page in pages {
            if inode.dirty.remove(page) {
                let write = inode.capture(id, page);
                inode.page(page).allocated |= write.is_new;
                writes.push(write);
            }
        }
        state.mounts[inode.device].backlog.pages -= writes.len() as u64;
        writes
    }

    fn send(&self, id: InodeId, request: Vec<PageWrite>) {
        if !request.is_empty() {
            let (pages, device) = (request.len() as u64, self.device_of(id));
            let done = self.send_part(id, request, size_of_pages(pages), Flags::default());
            if self.cache.throttle_counts_writeback {
                self.state().mounts[device].backlog.note_sent(pages, H::now(), done);
            }
        }
    }

    /// Sends a run of pages, of which `size` has to be transferred. Returns when that completes.
    pub(crate) fn send_part(
        &self,
        id: InodeId,
        mut request: Vec<PageWrite>,
        size: Bytes,
        flags: Flags,
    ) -> Nanos {
        let mut place = Place::File(id, request[0].page);
        if self.policy.allocation == Allocation::CopyOnWrite {
            place = Place::Fresh;
            H::checksum(size.0 as usize);
            H::run(self.filesystem.extent_update);
        }
        self.pass_request_with(self.device_of(id), flags);
        H::settle();
        let state = &mut *self.state();
        let device = &mut state.devices[state.inodes[id].device];
        device.land(H::now(), &mut state.inodes);
        let mut done = Self::submit(device, Direction::Write, place, size);
        // Direct writes of one page may be in flight together, and land in the order of their sending.
        for write in &request {
            done = done.max(state.inodes[id].page(write.page).io_done);
        }
        if flags.is_forced {
            done = device.force(done, H::uniform());
        }
        let fails =
            !self.policy.intent_log && device.failure.spoil::<H>(&mut request, &mut state.inodes);
        let inode = &mut state.inodes[id];
        if !flags.is_private {
            inode.writes_done = inode.writes_done.max(done);
        }
        for write in &request {
            let page = inode.page(write.page);
            page.io_done = done;
            page.reading = false;
            page.failed = fails;
            if !page.cached {
                page.forget_failed_write();
            }
        }
        if fails {
            inode.errors.count += 1;
        } else if flags.is_forced {
            state.devices[inode.device].accept_forced(request, done);
        } else {
            self.note_request(state, id, request, done);
        }
        done
    }
}

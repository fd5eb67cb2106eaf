//! The flusher: it writes files that have been dirty too long, and any while too much is dirty.
//!
//! Age belongs to the file and not to the page, so all of a file's dirty pages leave together. Files
//! take turns, a slice each, and each is swept from start to end.

use flushlab_platform::Nanos;

use crate::kernel_threads::Job;
use crate::{Host, InodeId, PAGE, Storage};

/// Linux's least slice, in pages. A low background threshold makes it smaller.
const SLICE: u64 = 1024;
const SMALLEST_SLICE: u64 = 16;

impl<H: Host> Storage<H> {
    /// Writes until nothing is due, and arranges its next round.
    pub(crate) fn run_flusher(&self, device: usize) {
        let is_due = |id: InodeId| {
            let is_over = self.is_over(device, self.thresholds.background);
            let inode = &self.state().inodes[id];
            !inode.dirty.is_empty() && (is_over || self.expiry(inode.aging.since) <= H::now())
        };
        loop {
            let files = self.state().dirty_files(device);
            let mut due = files.into_iter().filter(|&id| is_due(id)).peekable();
            if due.peek().is_none() {
                break;
            }
            due.for_each(|id| self.write_slice(device, id));
        }
        let state = &mut *self.state();
        let files = state.dirty_files(device);
        if let Some(oldest) = files.into_iter().map(|id| state.inodes[id].aging.since).min() {
            self.schedule(state, device, Job::Flush, self.expiry(oldest));
        }
    }

    /// The flusher's first round that finds a file, dirty `since` then, too old.
    pub(crate) fn expiry(&self, since: Nanos) -> Nanos {
        let interval = self.cache.flusher_interval;
        interval * ((since + self.cache.dirty_expiry).0 / interval.0 + 1)
    }

    /// The pages of one turn at a file.
    fn slice(&self, device: usize) -> u64 {
        let least = (self.thresholds.background / 4).clamp(SMALLEST_SLICE, SLICE);
        let in_turn = self.cache.flusher_turn.0 / self.time_to_write(device, 1).0.max(1);
        in_turn.min(self.thresholds.limit().0 / PAGE as u64 / 8).max(least)
    }

    fn write_slice(&self, device: usize, id: InodeId) {
        let start = H::now();
        self.state().inodes.retain(id);
        self.await_queue(device);
        let cursor = self.state().inodes[id].aging.cursor;
        let mut pages = cursor..u64::MAX;
        let written = self.write_back_some(id, &mut pages, self.slice(device), self.unhurried());
        if written == 0 && cursor == 0 {
            // Every dirty page was skipped, and would be again until its write completes.
            let done = self.state().inodes[id].writes_done;
            self.await_device(device, done);
        }
        let state = &mut *self.state();
        state.mounts[device].backlog.observe(written, H::now() - start);
        let aging = &mut state.inodes[id].aging;
        aging.cursor = pages.start;
        if pages.is_empty() {
            aging.cursor = 0;
            aging.since = H::now();
        }
        state.release(id);
    }
}

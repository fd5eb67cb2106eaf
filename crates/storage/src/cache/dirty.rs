//! Dirty pages: counting them, and slowing those who make too many.
//!
//! Above the background threshold the kernel starts to write. From midway between that and the
//! limit, a device's writers together are held to the rate at which it has been taking pages, times
//! a factor that falls from 2 to 0 along Linux's cubic. At the limit they stop. For slowing
//! writers, a page counts until its write has completed.
//!
//! Omitted: each device's own share of the limit, and control groups.

use std::collections::VecDeque;
use std::ops::Range;

use flushlab_platform::{Bytes, Nanos};

use crate::filesystems::Allocation;
use crate::kernel_threads::Job;
use crate::pages::{PAGE, widen};
use crate::{CacheConfig, Host, InodeId, State, Storage};

const LONGEST_PAUSE: Nanos = Nanos::millis(200);
/// A device with no more dirty pages than this is left alone, whatever the other has.
const FEW_PAGES: u64 = 16;
/// The weight that the measured rate keeps at each new sample.
const MEMORY: f64 = 0.875;

/// In pages, over all devices.
#[derive(Clone, Copy)]
pub(crate) struct Thresholds {
    pub background: u64,
    limit: u64,
}

impl Thresholds {
    pub(crate) fn limit(&self) -> Bytes {
        Bytes(self.limit * PAGE as u64)
    }

    pub(crate) fn new(background: Bytes, limit: Bytes) -> Self {
        let (background, limit) = (background.0 / PAGE as u64, limit.0 / PAGE as u64);
        Self { background: if background < limit { background } else { limit / 2 }, limit }
    }

    /// Linux's, for a page cache of `size`.
    pub(crate) fn of_page_cache(config: &CacheConfig, size: Bytes) -> Self {
        let either = |bytes: Bytes, percent: f64| {
            if bytes == Bytes::ZERO { size.scaled(percent / 100.0) } else { bytes.min(size) }
        };
        Self::new(
            either(config.dirty_background_bytes, config.dirty_background_ratio),
            either(config.dirty_bytes, config.dirty_ratio),
        )
    }

    fn free_run(self) -> u64 {
        self.background.midpoint(self.limit)
    }

    /// The part of the device's rate that writers may have.
    fn allowance(self, dirty: u64) -> f64 {
        let setpoint = self.free_run().midpoint(self.limit) as f64;
        let error = (setpoint - dirty as f64) / (self.limit as f64 - setpoint).max(1.0);
        (1.0 + error * error * error).clamp(0.01, 2.0)
    }
}

/// One device's dirty pages.
#[derive(Default)]
pub(crate) struct Backlog {
    pub pages: u64,
    /// Every file that has some, and others that had.
    pub files: Vec<InodeId>,
    /// Pages written in the background and the seconds that took, both fading.
    written: (f64, f64),
    /// Until when the writers have used up their allowance.
    spent_until: Nanos,
    /// When each request in flight completes and its pages, and the sum of those pages.
    requests: VecDeque<(Nanos, u64)>,
    in_flight: u64,
}

impl Backlog {
    pub(crate) fn note_sent(&mut self, pages: u64, now: Nanos, done: Nanos) {
        self.in_flight = self.pages_in_flight(now) + pages;
        self.requests.push_back((done, pages));
    }

    fn pages_in_flight(&mut self, now: Nanos) -> u64 {
        while let Some(&(_, pages)) = self.requests.front().filter(|&&(done, _)| done <= now) {
            self.requests.pop_front();
            self.in_flight -= pages;
        }
        self.in_flight
    }

    pub(crate) fn observe(&mut self, pages: u64, time: Nanos) {
        if pages > 0 {
            let (earlier, seconds) = self.written;
            self.written = (earlier * MEMORY + pages as f64, seconds * MEMORY + time.as_seconds());
        }
    }
}

/// A file's standing with the flusher.
#[derive(Default)]
pub(crate) struct Aging {
    /// When it became dirty, or the flusher last reached its end.
    pub since: Nanos,
    /// Where the flusher goes on.
    pub cursor: u64,
    /// Whether it is in its device's [`Backlog::files`].
    pub is_listed: bool,
}

impl<H: Host> Storage<H> {
    /// Dirties `pages` with the rest of their records, and returns how many were clean. The file
    /// has its new size.
    pub(crate) fn mark_dirty(&self, state: &mut State, id: InodeId, pages: Range<u64>) -> u64 {
        let (device, before) = (state.inodes[id].device, state.inodes[id].dirty.len());
        for page in widen(pages.clone(), self.policy.record_pages, state.inodes[id].page_count()) {
            self.admit(state, id, page);
            let inode = &mut state.inodes[id];
            if inode.dirty.insert(page) && !inode.has_block(page) {
                state.take_blocks(id, 1);
            }
        }
        self.note_write(state, id, pages);
        let inode = &mut state.inodes[id];
        let (backlog, added) = (&mut state.mounts[device].backlog, inode.dirty.len() - before);
        backlog.pages += added;
        if before == 0 {
            inode.aging.since = H::now();
            inode.aging.cursor = 0;
            if !std::mem::replace(&mut inode.aging.is_listed, true) {
                backlog.files.push(id);
            }
            let job = self.cleaner();
            let time = match job {
                Job::Flush => self.expiry(H::now()),
                _ => H::now() + self.filesystem.interval(),
            };
            self.schedule(state, device, job, time);
        }
        added
    }

    /// Starts background writing if it is due, and makes the caller pay for `dirtied` pages.
    pub(crate) fn throttle(&self, device: usize, dirtied: u64) {
        if !self.is_behind(device, self.thresholds.background) {
            return;
        }
        H::settle();
        self.start_cleaner(device);
        if dirtied > 0 && self.is_behind(device, self.thresholds.free_run()) {
            let until = self.spend(device, dirtied);
            H::sleep_until(until);
        }
        while self.is_behind(device, self.thresholds.limit) {
            self.start_cleaner(device);
            let pause = self.time_to_write(device, FEW_PAGES);
            H::sleep_until(H::now() + pause.clamp(Nanos::micros(100), LONGEST_PAUSE));
        }
    }

    /// Sleeps while any of `pages` is being written, if a checksum or the device forbids changing it
    /// meanwhile. The caller is settled, and so it returns.
    pub(crate) fn await_stable(&self, id: InodeId, pages: Range<u64>) {
        let device = self.device_of(id);
        let must_be_stable = self.policy.allocation == Allocation::CopyOnWrite
            || self.state().devices[device].config.stable_writes;
        // ZFS changes a copy instead.
        if must_be_stable && !self.policy.intent_log {
            // A device's queue is not shrunk, so it holds too large a part of a shrunk table. Writers
            // meet a page in flight that much more often, and so wait that much less for each.
            let divisor = if self.state().inodes[id].is_table { self.scale.shrink } else { 1 };
            let left = self.requests_done(id, pages).saturating_sub(H::now());
            self.await_device(device, H::now() + left / divisor);
        }
    }

    /// Whether the machine has more than `threshold` dirty pages, and `device` a real part in that.
    pub(crate) fn is_over(&self, device: usize, threshold: u64) -> bool {
        let state = self.state();
        state.dirty_pages() > threshold && state.mounts[device].backlog.pages > FEW_PAGES
    }

    /// The same, counting the pages that are being written too.
    fn is_behind(&self, device: usize, threshold: u64) -> bool {
        self.unwritten_pages() > threshold && self.unwritten_on(device) > FEW_PAGES
    }

    fn unwritten_pages(&self) -> u64 {
        let devices = self.state().mounts.len();
        (0..devices).map(|device| self.unwritten_on(device)).sum()
    }

    /// A device's queue is not shrunk, so its pages are divided as the thresholds were.
    fn unwritten_on(&self, device: usize) -> u64 {
        let backlog = &mut self.state().mounts[device].backlog;
        backlog.pages + backlog.pages_in_flight(H::now()) / self.scale.shrink
    }

    /// Who writes dirty pages in the background.
    fn cleaner(&self) -> Job {
        if self.policy.intent_log { Job::Commit } else { Job::Flush }
    }

    fn start_cleaner(&self, device: usize) {
        if !self.is_over(device, self.thresholds.background) {
            return;
        }
        let state = &mut *self.state();
        // A busy one looks at the threshold again before it rests.
        if !state.thread(device, self.cleaner()).is_busy {
            self.schedule(state, device, self.cleaner(), H::now());
        }
    }

    /// Books `pages` against the writers' shared allowance, and returns when they are paid for.
    fn spend(&self, device: usize, pages: u64) -> Nanos {
        let at_full_rate = self.time_to_write(device, pages);
        let cost = at_full_rate.scaled(1.0 / self.thresholds.allowance(self.unwritten_pages()));
        let state = &mut *self.state();
        let spent = &mut state.mounts[device].backlog.spent_until;
        *spent = ((*spent).max(H::now()) + cost).min(H::now() + LONGEST_PAUSE);
        *spent
    }

    /// At the measured rate, or at the device's best until there is one.
    pub(super) fn time_to_write(&self, device: usize, pages: u64) -> Nanos {
        let state = self.state();
        let best = PAGE as f64 / state.devices[device].config.write_bandwidth.0 as f64;
        let (written, seconds) = state.mounts[device].backlog.written;
        Nanos::seconds(pages).scaled((seconds / written.max(1.0)).max(best))
    }
}

impl State {
    pub(crate) fn dirty_pages(&self) -> u64 {
        self.mounts.iter().map(|mount| mount.backlog.pages).sum()
    }

    /// The files with dirty pages, in the order in which they were listed.
    pub(crate) fn dirty_files(&mut self, device: usize) -> Vec<InodeId> {
        let files = &mut self.mounts[device].backlog.files;
        files.retain(|&id| {
            let inode = &mut self.inodes[id];
            inode.aging.is_listed = !inode.dirty.is_empty();
            inode.aging.is_listed
        });
        files.clone()
    }
}

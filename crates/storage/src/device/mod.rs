//! A block device: when each request completes, and when its bytes become durable.
//!
//! A request waits for one of the device's channels, takes its turn on the one link that all
//! transfers share, and then spends the latency. A flush makes durable the writes that completed
//! before it was sent.
//!
//! On a disk a request first seeks, unless it lies just ahead of the last one. `throttle` holds
//! requests to the limits of a cloud volume, and `medium` has what writing costs besides its transfer.
//!
//! Omitted: a limit to the volatile cache, seeks that depend on distance, and reordering by the
//! kernel or the device.

mod medium;
mod throttle;

use std::collections::{BTreeMap, VecDeque};

use flushlab_platform::{Bytes, Nanos};
use medium::{Medium, WriteCost};
use throttle::Throttle;
pub(crate) use throttle::allowance_used;

use crate::bypass::persistent::CACHE_LINE;
use crate::failures::Failure;
use crate::inode::{InodeId, Inodes, PageWrite};
use crate::pages::{PAGE, size_of_pages};
use crate::{DeviceConfig, Request};

/// What a device has been asked to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceCounters {
    /// Bytes read.
    pub bytes_read: u64,
    /// Bytes written, the journal's included.
    pub bytes_written: u64,
    /// Flushes of the volatile cache.
    pub flushes: u64,
    /// Writes that its filesystem refused for want of space.
    pub refusals: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

/// Where on the device a request goes. Each file is taken to lie in one piece.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// From this page of a file on.
    File(InodeId, u64),
    /// The end of the journal or the log.
    Log,
    /// The next free blocks.
    Fresh,
    /// Metadata at a fixed address.
    Fixed,
}

pub(crate) struct Device {
    pub config: DeviceConfig,
    pub counters: DeviceCounters,
    /// Its latest requests, if somebody watches.
    pub watched: Option<Vec<Request>>,
    /// The link's time that the next write wastes, for whoever watches.
    pub hindrance: Nanos,
    pub failure: Failure,
    channels_free_at: Vec<Nanos>,
    link_free_at: Nanos,
    last_flush_done: Nanos,
    /// When the last request completes, and how long the device will have been busy by then.
    idle_at: Nanos,
    busy: Nanos,
    /// Where the last request ended.
    head: Place,
    medium: Medium,
    throttle: Throttle,
    /// When the last `queue_depth` writes complete.
    last_writes: VecDeque<Nanos>,
    /// Writes by when they reach the medium. The number keeps equal times in order.
    landing: BTreeMap<(Nanos, u64), Vec<PageWrite>>,
    next_landing: u64,
    /// Writes that only a flush will land, with their completion times, oldest first.
    volatile: Vec<(Nanos, Vec<PageWrite>)>,
}

impl Device {
    pub(crate) fn new(config: &DeviceConfig) -> Self {
        Self {
            config: config.clone(),
            counters: DeviceCounters::default(),
            watched: None,
            hindrance: Nanos::ZERO,
            failure: Failure::default(),
            channels_free_at: vec![Nanos::ZERO; config.parallelism as usize],
            link_free_at: Nanos::ZERO,
            last_flush_done: Nanos::ZERO,
            idle_at: Nanos::ZERO,
            busy: Nanos::ZERO,
            head: Place::Fixed,
            medium: Medium::default(),
            throttle: Throttle::default(),
            last_writes: VecDeque::new(),
            landing: BTreeMap::new(),
            next_landing: 0,
            volatile: Vec::new(),
        }
    }

    /// Queues a transfer and returns when it completes. `draw` is uniform, above 0 and at most 1.
    pub(crate) fn submit(
        &mut self,
        direction: Direction,
        place: Place,
        size: Bytes,
        now: Nanos,
        draw: f64,
    ) -> Nanos {
        let (latency, bandwidth) = match direction {
            Direction::Read => (self.config.read_latency, self.config.read_bandwidth),
            Direction::Write => (self.config.write_latency, self.config.write_bandwidth),
        };
        let mut latency = self.vary(latency, draw);
        let mut cost = WriteCost::default();
        match direction {
            Direction::Read => latency += self.medium.read_delay(&self.config, now, redraw(draw)),
            Direction::Write => {
                cost = self.medium.write(&self.config, (place, size), now, redraw(draw));
            }
        }
        let ready = self.throttle.admit(&self.config, size, now).max(cost.fits_at);
        let seek = self.seek(direction, place, size, now, draw);
        let on_link = seek + cost.blocking + time_for(size, bandwidth);
        let channel = self.channels_free_at.iter_mut().min().expect("a device has a channel");
        self.link_free_at = self.link_free_at.max(*channel).max(ready) + on_link;
        let done = self.link_free_at + latency;
        *channel = done;
        let times = [now, self.link_free_at - on_link, done];
        self.watch_transfer((direction, size), times, [on_link, cost.draining]);
        self.occupy(now, done);
        match direction {
            Direction::Read => self.counters.bytes_read += size.0,
            Direction::Write => self.note_write(size, done),
        }
        done
    }

    /// Holds the link for as much longer as the next write to persistent memory takes.
    ///
    /// A module gathers lines into media blocks for only a few writers at once. With more, it writes
    /// blocks that are partly filled, at worst one for each line.
    pub(crate) fn hinder(&mut self, size: Bytes, is_remote: bool, now: Nanos) {
        let config = &self.config;
        let writers = 1 + self.last_writes.iter().rev().take_while(|&&done| done > now).count();
        let worst = (config.media_block.0 / CACHE_LINE) as f64;
        let crowding = (writers as f64 / f64::from(config.parallelism)).clamp(1.0, worst);
        let slowdown = crowding * if is_remote { config.remote_slowdown } else { 1.0 };
        let extra = time_for(size, config.write_bandwidth).scaled(slowdown - 1.0);
        self.link_free_at = self.link_free_at.max(now) + extra;
        self.hindrance = extra;
    }

    /// If the queue of writes is full: when a quarter of it will be free.
    pub(crate) fn congested_until(&self, now: Nanos) -> Option<Nanos> {
        let writes = &self.last_writes;
        let is_full = writes.len() == self.config.queue_depth && writes[0] > now;
        is_full.then(|| writes[0].max(writes[writes.len() / 4]))
    }

    fn note_write(&mut self, size: Bytes, done: Nanos) {
        self.counters.bytes_written += size.0;
        if self.last_writes.len() == self.config.queue_depth {
            self.last_writes.pop_front();
        }
        self.last_writes.push_back(done);
    }

    /// Moves the head past a request, and returns how long it takes to reach its start.
    fn seek(
        &mut self,
        direction: Direction,
        place: Place,
        size: Bytes,
        now: Nanos,
        draw: f64,
    ) -> Nanos {
        if self.config.seek_latency == Nanos::ZERO {
            return Nanos::ZERO;
        }
        let end = match place {
            Place::File(id, page) => Place::File(id, page + size.0 / PAGE as u64),
            other => other,
        };
        let gap = match (std::mem::replace(&mut self.head, end), place) {
            (Place::File(last, end), Place::File(id, page)) if last == id => page.checked_sub(end),
            (Place::Log, Place::Log) | (Place::Fresh, Place::Fresh) => Some(0),
            _ => None,
        };
        // The platter turns on while the disk is idle. Only reads are covered, by its own read-ahead.
        let is_in_step = direction == Direction::Read || now < self.idle_at;
        let seek = self.vary(self.config.seek_latency, draw);
        let pass_over = |pages| time_for(size_of_pages(pages), self.config.read_bandwidth);
        gap.filter(|_| is_in_step).map_or(seek, |pages| pass_over(pages).min(seek))
    }

    /// For how long the device has had a request in flight.
    pub(crate) fn busy(&self, now: Nanos) -> Nanos {
        self.busy.saturating_sub(self.idle_at.saturating_sub(now))
    }

    fn occupy(&mut self, now: Nanos, done: Nanos) {
        self.busy += done.saturating_sub(self.idle_at.max(now));
        self.idle_at = self.idle_at.max(done);
    }

    /// Notes the bytes of a write that completes at `done`.
    pub(crate) fn accept(&mut self, pages: Vec<PageWrite>, done: Nanos) {
        if self.config.volatile_cache {
            self.volatile.push((done, pages));
        } else {
            self.land_at(done, pages);
        }
    }

    /// Queues a flush of the volatile cache and returns when it completes.
    pub(crate) fn flush(&mut self, now: Nanos, draw: f64) -> Nanos {
        self.counters.flushes += 1;
        let admitted = self.throttle.admit(&self.config, Bytes::ZERO, now);
        let mut start = self.last_flush_done.max(admitted);
        if self.config.flush_occupancy != Nanos::ZERO {
            start = start.max(self.link_free_at);
            self.link_free_at = start + self.vary(self.config.flush_occupancy, draw);
        }
        let done = start + self.vary(self.config.flush_latency, draw);
        self.watch_flush("flush", [now, start, done]);
        self.last_flush_done = done;
        self.occupy(now, done);
        let completed = self.volatile.extract_if(.., |(completes, _)| *completes <= now);
        let pages = completed.flat_map(|(_, pages)| pages).collect();
        self.land_at(done, pages);
        done
    }

    /// Returns when a write that bypasses the volatile cache (FUA) completes. From `written` on,
    /// reaching the medium takes its turn among the flushes.
    pub(crate) fn force(&mut self, written: Nanos, draw: f64) -> Nanos {
        if !self.config.volatile_cache {
            return written;
        }
        let start = self.last_flush_done.max(written);
        let done = start + self.vary(self.config.flush_latency.scaled(self.config.fua_cost), draw);
        self.watch_flush("forced write", [written, start, done]);
        self.last_flush_done = done;
        self.occupy(written, done);
        done
    }

    /// Notes the bytes of such a write, which completes at `done`. The pages are consecutive.
    pub(crate) fn accept_forced(&mut self, pages: Vec<PageWrite>, done: Nanos) {
        if let Some(first) = pages.first() {
            // A later flush must not put older bytes back.
            let replaced = first.page..first.page + pages.len() as u64;
            for (_, cached) in &mut self.volatile {
                cached.retain(|old| old.inode != first.inode || !replaced.contains(&old.page));
            }
        }
        self.land_at(done, pages);
    }

    /// Whether the kernel can make one write durable without a flush, where it would need one.
    pub(crate) fn takes_forced_writes(&self) -> bool {
        self.config.volatile_cache && self.config.fua
    }

    /// Moves to the medium everything that has reached it by `now`.
    pub(crate) fn land(&mut self, now: Nanos, inodes: &mut Inodes) {
        while let Some(entry) = self.landing.first_entry().filter(|entry| entry.key().0 <= now) {
            for PageWrite { inode, page, block, .. } in entry.remove() {
                if !inodes[inode].is_deleted() {
                    inodes[inode].page(page).durable = block;
                }
            }
        }
    }

    /// The writes that have not reached the medium, each page's oldest first.
    pub(crate) fn take_unlanded(&mut self) -> impl Iterator<Item = PageWrite> + use<> {
        let cached = std::mem::take(&mut self.volatile).into_iter().map(|(_, pages)| pages);
        std::mem::take(&mut self.landing).into_values().chain(cached).flatten()
    }

    fn land_at(&mut self, time: Nanos, pages: Vec<PageWrite>) {
        self.landing.insert((time, self.next_landing), pages);
        self.next_landing += 1;
    }

    fn vary(&self, latency: Nanos, draw: f64) -> Nanos {
        let spread = self.config.latency_spread;
        latency.scaled(1.0 - spread - spread * libm::log(draw))
    }
}

/// A second uniform number, from the low digits of the first.
fn redraw(draw: f64) -> f64 {
    1.0 - (draw * 65536.0).fract()
}

pub(crate) fn time_for(size: Bytes, bandwidth: Bytes) -> Nanos {
    Nanos::seconds(1).scaled(size.0 as f64 / bandwidth.0 as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When each of `count` writes, all sent at once, completes, in microseconds.
    fn completions(parallelism: u32, size: Bytes, count: usize) -> Vec<u64> {
        let mut device = Device::new(&DeviceConfig {
            write_latency: Nanos::micros(100),
            write_bandwidth: Bytes(1_000_000_000),
            latency_spread: 0.0,
            parallelism,
            ..DeviceConfig::default()
        });
        (0..count)
            .map(|_| device.submit(Direction::Write, Place::Log, size, Nanos::ZERO, 1.0).0 / 1000)
            .collect()
    }

    #[test]
    fn small_requests_queue_for_channels() {
        assert_eq!(completions(2, Bytes(1000), 4), [101, 102, 202, 203]);
    }

    #[test]
    fn large_requests_queue_for_the_link() {
        assert_eq!(completions(8, Bytes(1_000_000), 3), [1100, 2100, 3100]);
    }
}

//! A block device: when each request completes, and when its bytes become durable.
//!
//! A device is one drive, or is striped over several equal *members*. `member` times a transfer on
//! one of them. A flush goes to all, and makes durable the writes that completed before it was sent.
//!
//! Omitted: a limit to the volatile cache, seeks that depend on distance, and reordering by the
//! kernel or the device.

mod medium;
mod member;
mod throttle;

use std::collections::{BTreeMap, VecDeque};

use flushlab_platform::{Bytes, Nanos};
use member::Member;
pub(crate) use member::{Service, Storer};
pub(crate) use throttle::allowance_used;

use crate::failures::Failure;
use crate::inode::{InodeId, Inodes, PageWrite};
use crate::pages::PAGE;
use crate::{DeviceConfig, Request};

/// Adding it spreads the draws of a transfer's parts evenly.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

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

/// A read or a write.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub direction: Direction,
    pub place: Place,
    pub size: Bytes,
    /// Who makes it, if it is a write to persistent memory.
    pub storer: Option<Storer>,
}

impl Transfer {
    pub(crate) fn new(direction: Direction, place: Place, size: Bytes) -> Self {
        Self { direction, place, size, storer: None }
    }
}

pub(crate) struct Device {
    pub config: DeviceConfig,
    pub counters: DeviceCounters,
    /// Its latest requests, if somebody watches.
    pub watched: Option<Vec<Request>>,
    pub failure: Failure,
    members: Vec<Member>,
    /// The pages sent so far to places that belong to no file. They follow one another.
    pages_elsewhere: u64,
    last_flush_done: Nanos,
    /// When the last request completes, and how long the device will have been busy by then.
    idle_at: Nanos,
    busy: Nanos,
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
            failure: Failure::default(),
            members: (0..config.members).map(|_| Member::new(config)).collect(),
            pages_elsewhere: 0,
            last_flush_done: Nanos::ZERO,
            idle_at: Nanos::ZERO,
            busy: Nanos::ZERO,
            last_writes: VecDeque::new(),
            landing: BTreeMap::new(),
            next_landing: 0,
            volatile: Vec::new(),
        }
    }

    /// Queues a transfer and returns when it completes. `draw` is uniform, above 0 and at most 1.
    pub(crate) fn submit(&mut self, mut rest: Transfer, now: Nanos, mut draw: f64) -> Nanos {
        let Transfer { direction, size, .. } = rest;
        let mut done = Nanos::ZERO;
        loop {
            let (member, part) = self.split_off_stripe(&mut rest);
            let is_busy = now < self.idle_at;
            let service = self.members[member].serve(&self.config, &part, (now, is_busy), draw);
            self.watch_transfer(&part, now, &service);
            done = done.max(service.done);
            if rest.size == Bytes::ZERO {
                break;
            }
            draw = (draw + GOLDEN_RATIO).fract().max(f64::EPSILON);
        }
        self.occupy(now, done);
        match direction {
            Direction::Read => self.counters.bytes_read += size.0,
            Direction::Write => self.note_write(size, done),
        }
        done
    }

    /// Takes from the front of `rest` what lies in one stripe. Returns that stripe's member, and the
    /// part as the member sees it.
    fn split_off_stripe(&mut self, rest: &mut Transfer) -> (usize, Transfer) {
        let (members, mut part) = (self.members.len() as u64, *rest);
        if members == 1 {
            rest.size = Bytes::ZERO;
            return (0, part);
        }
        let page = match rest.place {
            Place::File(_, page) => page,
            _ => self.pages_elsewhere,
        };
        let stripe_pages = self.config.stripe_size.0 / PAGE as u64;
        let (stripe, within) = (page / stripe_pages, page % stripe_pages);
        part.size = rest.size.min(Bytes((stripe_pages - within) * PAGE as u64));
        rest.size -= part.size;
        let next_page = page + part.size.0.div_ceil(PAGE as u64);
        match rest.place {
            Place::File(id, _) => {
                part.place = Place::File(id, stripe / members * stripe_pages + within);
                rest.place = Place::File(id, next_page);
            }
            _ => self.pages_elsewhere = next_page,
        }
        ((stripe % members) as usize, part)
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
        let mut start = self.last_flush_done;
        for member in &mut self.members {
            start = member.start_flush(&self.config, now, start, draw);
        }
        let done = start + vary(&self.config, self.config.flush_latency, draw);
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
        let done = start
            + vary(&self.config, self.config.flush_latency.scaled(self.config.fua_cost), draw);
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
}

/// A latency with its random part. `draw` is uniform, above 0 and at most 1.
fn vary(config: &DeviceConfig, latency: Nanos, draw: f64) -> Nanos {
    let spread = config.latency_spread;
    latency.scaled(1.0 - spread - spread * libm::log(draw))
}

pub(crate) fn time_for(size: Bytes, bandwidth: Bytes) -> Nanos {
    Nanos::seconds(1).scaled(size.0 as f64 / bandwidth.0 as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When each of `count` writes, all sent at once, completes, in microseconds.
    fn completions(parallelism: u32, members: u32, size: Bytes, count: usize) -> Vec<u64> {
        let mut device = Device::new(&DeviceConfig {
            write_latency: Nanos::micros(100),
            write_bandwidth: Bytes(1_024_000_000),
            latency_spread: 0.0,
            stripe_size: Bytes::kib(500),
            parallelism,
            members,
            ..DeviceConfig::default()
        });
        let write = Transfer::new(Direction::Write, Place::Log, size);
        (0..count).map(|_| device.submit(write, Nanos::ZERO, 1.0).0 / 1000).collect()
    }

    #[test]
    fn small_requests_queue_for_channels() {
        assert_eq!(completions(2, 1, Bytes::kib(1), 4), [101, 102, 202, 203]);
    }

    #[test]
    fn large_requests_queue_for_the_link() {
        assert_eq!(completions(8, 1, Bytes::kib(1000), 3), [1100, 2100, 3100]);
    }

    #[test]
    fn members_transfer_their_stripes_side_by_side() {
        assert_eq!(completions(8, 4, Bytes::kib(1000), 3), [600, 600, 1100]);
    }
}

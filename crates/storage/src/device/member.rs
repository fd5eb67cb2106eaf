//! When a transfer completes on one drive, or on one module of persistent memory.
//!
//! A request waits for one of the channels, takes its turn on the one link that all transfers share,
//! and then spends the latency. On a disk it first seeks, unless it lies just ahead of the last one.
//! `throttle` holds requests to the limits of a cloud volume, and `medium` has what writing costs
//! besides its transfer.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use flushlab_platform::{Bytes, Nanos};

use super::medium::{Medium, WriteCost};
use super::throttle::Throttle;
use super::{Direction, Place, Transfer, time_for, vary};
use crate::bypass::persistent::CACHE_LINE;
use crate::pages::{PAGE, size_of_pages};
use crate::{DeviceConfig, Host, WaiterId};

pub(super) struct Member {
    channels_free_at: BinaryHeap<Reverse<Nanos>>,
    link_free_at: Nanos,
    /// Where the last request ended.
    head: Place,
    medium: Medium,
    throttle: Throttle,
    /// The threads that have stored to it lately, each with the end of its last write.
    storers: Vec<(WaiterId, Nanos)>,
}

/// A thread whose processor writes to persistent memory.
#[derive(Clone, Copy)]
pub(crate) struct Storer {
    thread: WaiterId,
    is_remote: bool,
    /// Whether the lines come out of its cache.
    pub writes_back: bool,
}

impl Storer {
    pub(crate) fn current<H: Host>(config: &DeviceConfig) -> Self {
        Self { thread: H::waiter(), is_remote: H::socket() != config.socket, writes_back: false }
    }
}

/// What became of a transfer.
pub(crate) struct Service {
    /// When it left the queue.
    pub started: Nanos,
    pub done: Nanos,
    /// For how long it had the link.
    pub on_link: Nanos,
    /// How long it takes to leave the write cache.
    pub draining: Nanos,
}

impl Member {
    pub(super) fn new(config: &DeviceConfig) -> Self {
        Self {
            channels_free_at: vec![Reverse(Nanos::ZERO); config.parallelism as usize].into(),
            link_free_at: Nanos::ZERO,
            head: Place::Fixed,
            medium: Medium::default(),
            throttle: Throttle::default(),
            storers: Vec::new(),
        }
    }

    /// Queues a transfer. `is_busy` says that the device has other requests in flight `now`.
    pub(super) fn serve(
        &mut self,
        config: &DeviceConfig,
        transfer: &Transfer,
        (now, is_busy): (Nanos, bool),
        draw: f64,
    ) -> Service {
        let &Transfer { direction, place, size, storer } = transfer;
        let (latency, bandwidth) = match (direction, storer) {
            (Direction::Read, _) => (config.read_latency, config.read_bandwidth),
            (_, Some(Storer { writes_back: true, .. })) => {
                (config.write_back_latency, config.write_bandwidth)
            }
            _ => (config.write_latency, config.write_bandwidth),
        };
        let mut latency = vary(config, latency, draw);
        let mut cost = WriteCost::default();
        match direction {
            Direction::Read => latency += self.medium.read_delay(config, now, redraw(draw)),
            Direction::Write => cost = self.medium.write(config, (place, size), now, redraw(draw)),
        }
        let ready = self.throttle.admit(config, size, now).max(cost.fits_at);
        let slowdown = storer.map_or(1.0, |storer| self.slowdown(config, storer, now));
        let on_link = self.seek(config, transfer, is_busy, draw)
            + cost.blocking
            + time_for(size, bandwidth).scaled(slowdown);
        let mut channel = self.channels_free_at.peek_mut().expect("a device has a channel");
        let started = self.link_free_at.max(channel.0).max(ready);
        self.link_free_at = started + on_link;
        let done = self.link_free_at + latency;
        channel.0 = done;
        self.storers.extend(storer.map(|storer| (storer.thread, done)));
        Service { started, done, on_link, draining: cost.draining }
    }

    /// Queues a flush that can start at `earliest`, and returns when it does.
    pub(super) fn start_flush(
        &mut self,
        config: &DeviceConfig,
        now: Nanos,
        earliest: Nanos,
        draw: f64,
    ) -> Nanos {
        let start = earliest.max(self.throttle.admit(config, Bytes::ZERO, now));
        if config.flush_occupancy == Nanos::ZERO {
            return start;
        }
        let start = start.max(self.link_free_at);
        self.link_free_at = start + vary(config, config.flush_occupancy, draw);
        start
    }

    /// How many times longer a write to persistent memory takes than its size alone would.
    ///
    /// A module gathers lines into media blocks for only `parallelism` writers at once. With more,
    /// a line may find that its block has been written already, and the block is then written again.
    fn slowdown(&mut self, config: &DeviceConfig, storer: Storer, now: Nanos) -> f64 {
        self.storers.retain(|&(thread, done)| done > now && thread != storer.thread);
        let writers = (self.storers.len() + 1) as f64;
        let finds_block = (f64::from(config.parallelism) / writers).min(1.0);
        let later_lines = (config.media_block.0 / CACHE_LINE - 1) as f64;
        let crowding = 1.0 + later_lines * (1.0 - finds_block);
        crowding * if storer.is_remote { config.remote_slowdown } else { 1.0 }
    }

    /// Moves the head past a request, and returns how long it takes to reach its start.
    fn seek(
        &mut self,
        config: &DeviceConfig,
        transfer: &Transfer,
        is_busy: bool,
        draw: f64,
    ) -> Nanos {
        if config.seek_latency == Nanos::ZERO {
            return Nanos::ZERO;
        }
        let end = match transfer.place {
            Place::File(id, page) => Place::File(id, page + transfer.size.0 / PAGE as u64),
            other => other,
        };
        let gap = match (std::mem::replace(&mut self.head, end), transfer.place) {
            (Place::File(last, end), Place::File(id, page)) if last == id => page.checked_sub(end),
            (Place::Log, Place::Log) | (Place::Fresh, Place::Fresh) => Some(0),
            _ => None,
        };
        // The platter turns on while the disk is idle. Only reads are covered, by its own read-ahead.
        let is_in_step = transfer.direction == Direction::Read || is_busy;
        let seek = vary(config, config.seek_latency, draw);
        let pass_over = |pages| time_for(size_of_pages(pages), config.read_bandwidth);
        gap.filter(|_| is_in_step).map_or(seek, |pages| pass_over(pages).min(seek))
    }
}

/// A second uniform number, from the low digits of the first.
fn redraw(draw: f64) -> f64 {
    1.0 - (draw * 65536.0).fract()
}

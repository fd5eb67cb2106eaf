//! What writing costs a device beyond the transfer, and how it disturbs other requests.
//!
//! - A write cache takes writes at the link's speed until it is full, and then as fast as it drains.
//! - A small, scattered write costs flash several times its size, since garbage collection has to
//!   move its neighbours.
//! - A read waits if its die is being programmed, which is the likelier the more has just been written.
//! - Now and then the whole device stalls.
//!
//! All of these follow the bytes written and not the clock, so a shrunk run has the same share of them.
//!
//! Omitted: how full and how worn the medium is, and trimming.

use std::collections::BTreeMap;

use flushlab_platform::{Bytes, Nanos};

use super::{Place, time_for};
use crate::pages::PAGE;
use crate::{DeviceConfig, InodeId};

/// How many `program_time`s it takes for a write to be mostly forgotten.
const PROGRAMS_REMEMBERED: f64 = 8.0;

#[derive(Default)]
pub(super) struct Medium {
    /// When the write cache will be empty.
    drained_at: Nanos,
    /// The first and the last page of each file's latest write.
    latest: BTreeMap<InodeId, (u64, u64)>,
    /// The share of the dies that were being programmed at `programming_at`.
    programming: f64,
    programming_at: Nanos,
    bytes_until_stall: Option<u64>,
}

/// What a write needs of the device.
#[derive(Default)]
pub(super) struct WriteCost {
    /// When the write cache has room for it.
    pub fits_at: Nanos,
    /// For how long it keeps all other requests out, besides its transfer.
    pub blocking: Nanos,
    /// How long it takes to leave the write cache.
    pub draining: Nanos,
}

impl Medium {
    /// Books a write. `draw` is uniform, above 0 and at most 1.
    pub(super) fn write(
        &mut self,
        config: &DeviceConfig,
        (place, size): (Place, Bytes),
        now: Nanos,
        draw: f64,
    ) -> WriteCost {
        let has_cache = config.write_cache != Bytes::ZERO;
        let rate = if has_cache { config.drain_bandwidth } else { config.write_bandwidth };
        let plain = time_for(size, rate);
        let work = plain.scaled(self.amplification(config, place, size));
        if config.program_time != Nanos::ZERO {
            let memory = config.program_time.0 as f64 * PROGRAMS_REMEMBERED;
            self.programming = (self.programming(config, now) + work.0 as f64 / memory).min(1.0);
            self.programming_at = now;
        }
        let mut cost = WriteCost { blocking: self.stall(config, size, draw), ..Default::default() };
        if has_cache {
            self.drained_at = self.drained_at.max(now) + work;
            cost.fits_at = self.drained_at.saturating_sub(time_for(config.write_cache, rate));
            cost.draining = work;
        } else {
            cost.blocking += work.saturating_sub(plain);
        }
        cost
    }

    /// How long a read waits for its die. `draw` is uniform, above 0 and at most 1.
    pub(super) fn read_delay(&self, config: &DeviceConfig, now: Nanos, draw: f64) -> Nanos {
        if config.program_time == Nanos::ZERO {
            return Nanos::ZERO;
        }
        let busy = if self.drained_at > now { 1.0 } else { self.programming(config, now) };
        // A read that meets a busy die arrives at any point of the programming.
        if draw < busy { config.program_time.scaled(draw / busy) } else { Nanos::ZERO }
    }

    fn programming(&self, config: &DeviceConfig, now: Nanos) -> f64 {
        let programs =
            now.saturating_sub(self.programming_at).0 as f64 / config.program_time.0 as f64;
        self.programming * libm::exp(-programs / PROGRAMS_REMEMBERED)
    }

    /// A write is scattered if it is small, and neither repeats nor continues its file's last one.
    fn amplification(&mut self, config: &DeviceConfig, place: Place, size: Bytes) -> f64 {
        let Place::File(id, first) = place else { return 1.0 };
        if config.write_amplification == 1.0 {
            return 1.0;
        }
        let last = self.latest.insert(id, (first, first + size.0 / PAGE as u64));
        let follows = last.is_none_or(|(start, end)| (start..=end).contains(&first));
        if follows || size >= config.largest_request { 1.0 } else { config.write_amplification }
    }

    /// The gaps between stalls are drawn from an exponential distribution.
    fn stall(&mut self, config: &DeviceConfig, size: Bytes, draw: f64) -> Nanos {
        if config.stall_time == Nanos::ZERO {
            return Nanos::ZERO;
        }
        let gap = || config.stall_every.scaled(-libm::log(draw)).0;
        let left = self.bytes_until_stall.unwrap_or_else(gap).checked_sub(size.0);
        self.bytes_until_stall = left;
        if left.is_some() { Nanos::ZERO } else { config.stall_time }
    }
}

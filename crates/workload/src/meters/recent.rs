//! What has happened since the last sample, and since the last checkpoint started.
//!
//! Its size does not depend on the number of clients or on the length of the run.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_platform::Nanos;

use super::buckets::Buckets;

/// Real threads are dealt among this many copies, so that few write to one cache line.
const SHARDS: usize = 8;

#[derive(Default)]
pub(super) struct Recent {
    shards: [Shard; SHARDS],
    cycle_start: AtomicU64,
}

#[derive(Default)]
#[repr(align(128))]
struct Shard {
    /// Transactions by their latency.
    latencies: Buckets,
    longest: AtomicU64,
    /// Transactions, and their latencies, by how far into the checkpoint cycle they ended.
    cycle_counts: Buckets,
    cycle_latencies: Buckets,
}

/// The latencies of one interval.
#[derive(Clone, Copy)]
pub(super) struct Percentiles {
    pub p50: Nanos,
    pub p99: Nanos,
    pub max: Nanos,
}

impl Recent {
    pub(super) fn add_transactions(&self, thread: usize, count: u64, end: Nanos, latency: Nanos) {
        let shard = &self.shards[thread % SHARDS];
        shard.latencies.add(latency.0, count);
        if latency.0 > shard.longest.load(Relaxed) {
            shard.longest.fetch_max(latency.0, Relaxed);
        }
        let into_cycle = end.0.saturating_sub(self.cycle_start.load(Relaxed));
        shard.cycle_counts.add(into_cycle, count);
        shard.cycle_latencies.add(into_cycle, latency.0 * count);
    }

    /// Starts a new interval, and returns the last one's latencies, if it had any.
    pub(super) fn cut_interval(&self) -> Option<Percentiles> {
        let buckets = Buckets::drain(self.shards.iter().map(|shard| &shard.latencies));
        let max = self.shards.iter().map(|shard| shard.longest.swap(0, Relaxed)).max()?;
        let all: u64 = buckets.iter().map(|(_, count)| count).sum();
        let percentile = |percent: u64| {
            let (rank, mut seen) = ((all * percent).div_ceil(100).max(1), 0);
            let (range, _) = buckets.iter().find(|(_, count)| {
                seen += count;
                seen >= rank
            })?;
            Some(Nanos(range.start.midpoint(range.end).min(max.max(range.start))))
        };
        let (p50, p99) = (percentile(50)?, percentile(99)?);
        Some(Percentiles { p50, p99, max: p99.max(Nanos(max)) })
    }

    pub(super) fn cut_cycle(&self, now: Nanos) -> impl Fn(Nanos, Nanos) -> Option<f64> + use<> {
        let length = now.0.saturating_sub(self.cycle_start.swap(now.0, Relaxed));
        let counts = Buckets::drain(self.shards.iter().map(|shard| &shard.cycle_counts));
        let latencies = Buckets::drain(self.shards.iter().map(|shard| &shard.cycle_latencies));
        move |from, to| {
            let (mut count, mut latency) = (0.0, 0.0);
            for ((range, transactions), (_, nanos)) in counts.iter().zip(&latencies) {
                let end = range.end.min(length);
                let overlap = end.min(to.0).saturating_sub(range.start.max(from.0));
                if overlap > 0 {
                    let share = overlap as f64 / (end - range.start) as f64;
                    count += share * *transactions as f64;
                    latency += share * *nanos as f64;
                }
            }
            (count > 0.0).then(|| latency / count)
        }
    }
}

//! The thread that starts the clients, samples the run, and ends it.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use flushlab_platform::{Bytes, Mark, Nanos, Platform, Semaphore, Volumes};

use super::recent::Percentiles;
use super::steady::SteadyState;
use super::{Board, Stage, gauges};
use crate::database::Database;
use crate::plan::Pace;
use crate::{catalog, events};

/// The run's running totals at one moment.
#[derive(Clone)]
pub(crate) struct Reading {
    pub time: Nanos,
    pub counters: BTreeMap<&'static str, u64>,
    /// What is dirty in the kernel's cache, if the platform can tell.
    pub dirty: Option<Bytes>,
    /// How far the clients are behind their schedule, on average.
    pub lag: Nanos,
}

impl Reading {
    fn take<P: Platform>(
        database: &Database<P>,
        board: &Board<P>,
        volumes: &Volumes<P::Directory>,
    ) -> Self {
        // The log's counters come first, as they take a lock, and the rest should be of one moment.
        let (wal, clog) = (database.wal.counters(), database.clog.counters());
        let tallies = || board.tallies.iter();
        let mut counters = BTreeMap::from([
            ("transactions", tallies().map(|tally| tally.transactions.load(Relaxed)).sum()),
            ("latency_ns", tallies().map(|tally| tally.latency_sum.load(Relaxed)).sum()),
            ("page_images", board.recent.page_images()),
            ("checkpoints", database.checkpoints.started.load(SeqCst)),
            ("buffer_reads", database.pool.reads.load(Relaxed)),
            ("buffer_writes", database.pool.writes.load(Relaxed)),
            ("buffer_writes_by_bgwriter", database.pool.cleaned.load(Relaxed)),
            ("buffer_writes_by_backends", database.pool.evicted_dirty.load(Relaxed)),
            ("wal_bytes", wal.bytes),
            ("wal_records", wal.records),
            ("wal_writes", wal.writes),
            ("wal_buffers_full", wal.buffers_full),
            ("wal_syncs", wal.syncs),
            ("wal_segments_created", wal.segments_created),
            ("wal_segments_recycled", wal.segments_recycled),
            ("wal_segments_removed", wal.segments_removed),
            ("clog_reads", clog.reads),
            ("clog_read_misses", clog.read_misses),
            ("clog_page_writes", clog.page_writes),
            ("clog_updates", clog.updates),
            ("clog_grouped_updates", clog.grouped_updates),
        ]);
        counters.extend(catalog::counters(database.cache.counters()));
        if database.plan.rate().is_some() {
            let lag = tallies().map(|tally| tally.lag_sum.load(Relaxed));
            counters.insert("schedule_lag_ns", lag.fold(0, u64::wrapping_add));
        }
        let threads = board.tallies.len() as u64;
        let lag = Nanos(tallies().map(|tally| tally.last_lag.load(Relaxed) / threads).sum());
        let time = P::now();
        let dirty = gauges::read(volumes, &mut counters);
        Self { time, counters, dirty, lag }
    }

    /// The time and the counts after an `earlier` reading, with this one's levels.
    pub(super) fn since(&self, earlier: &Self) -> Self {
        let counters = self.counters.iter().filter_map(|(&name, count)| {
            Some((name, count.saturating_sub(*earlier.counters.get(name)?)))
        });
        Self { time: self.time - earlier.time, counters: counters.collect(), ..*self }
    }

    /// The pace of a stretch that [`since`](Self::since) returned.
    pub(super) fn pace(&self) -> Pace {
        let rate = |name| self.counters[name] as f64 / self.time.as_seconds();
        let checkpoints = self.counters["checkpoints"];
        Pace {
            transactions: rate("transactions"),
            wal_bytes: rate("wal_bytes"),
            cycle: (checkpoints > 0).then(|| self.time / checkpoints),
        }
    }
}

pub(crate) struct Observation {
    /// The start and the end of the measurement.
    pub(super) first: Reading,
    pub(super) last: Reading,
    /// The end of each whole interval, with its latencies.
    pub(super) samples: Vec<(Reading, Option<Percentiles>)>,
    /// If the run is extrapolated: the start of the cycles that stand for the rest.
    pub(super) steady_from: Option<Reading>,
}

/// Starts `threads` threads that wait on the board, and returns when the measurement is over.
pub(crate) fn observe<P: Platform>(
    database: &Database<P>,
    board: &Board<P>,
    volumes: &Volumes<P::Directory>,
    threads: usize,
) -> Observation {
    let plan = &database.plan;
    let read = || Reading::take(database, board, volumes);
    let release = || (0..threads).for_each(|_| board.start.post());
    P::waiting(events::IDLE, || (0..threads).for_each(|_| board.ready.wait()));
    let warms_up = plan.run.warmup != Nanos::ZERO;
    if warms_up {
        release();
        P::waiting(events::IDLE, || P::sleep(plan.run.warmup));
    }
    let first = read();
    board.set_stage(Stage::Settling);
    P::mark(Mark::MeasurementBegins);
    if !warms_up {
        release();
    }

    let end = plan.run.transactions.is_none().then(|| first.time + plan.run.duration);
    let mut steady_state =
        end.filter(|_| plan.may_extrapolate()).map(|end| SteadyState::new(plan, &first, end));
    let (mut samples, interval) = (Vec::new(), plan.sample_interval());
    let mut next_sample = first.time + interval;
    loop {
        let boundary = steady_state.as_ref().and_then(SteadyState::next_boundary);
        let deadline = end.into_iter().chain(boundary).fold(next_sample, Nanos::min);
        P::waiting(events::IDLE, || board.news.wait_timeout(deadline.saturating_sub(P::now())));
        let now = read();
        if now.time >= next_sample {
            samples.push((now.clone(), board.recent.cut_interval()));
            next_sample = first.time + next_on_grid(now.time - first.time, interval);
        }
        let is_done = end.is_some_and(|end| now.time >= end) || board.running.load(SeqCst) == 0;
        let watched = steady_state.as_mut().filter(|_| !is_done);
        let steady_from = watched.and_then(|state| state.enough(board, &now));
        if is_done || steady_from.is_some() {
            board.set_stage(Stage::Over);
            P::mark(Mark::MeasurementEnds);
            if plan.rate().is_some() {
                board.alarms.iter().for_each(Semaphore::post);
            }
            return Observation { first, last: now, samples, steady_from };
        }
    }
}

/// When the sample after one taken at `time` is due. A late observer skips the points that it has
/// missed, and one so near that it would leave a sliver of an interval.
fn next_on_grid(time: Nanos, interval: Nanos) -> Nanos {
    interval * ((time + interval / 2).0 / interval.0 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_sample_skips_the_points_that_it_missed() {
        let next = [100, 103, 149, 190, 420].map(|time| next_on_grid(Nanos(time), Nanos(100)).0);
        assert_eq!(next, [200, 200, 200, 300, 500]);
    }
}

//! The thread that starts the clients, samples the run, and ends it.
//!
//! A shrunk run may end before its time. It settles until a checkpoint starts with the table turned
//! over, then measures whole cycles, and once those are enough they stand for the rest.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use flushlab_platform::{Nanos, Platform, Semaphore};

use super::{Board, Stage};
use crate::database::Database;
use crate::events;

/// The run's running totals at one moment.
#[derive(Clone)]
pub(crate) struct Reading {
    pub time: Nanos,
    pub counters: BTreeMap<&'static str, u64>,
}

impl Reading {
    fn take<P: Platform>(database: &Database<P>, board: &Board<P>) -> Self {
        // The log's counters come first, as they take a lock, and the rest should be of one moment.
        let (wal, clog) = (database.wal.counters(), database.clog.counters());
        let tallies = || board.tallies.iter();
        let counters = BTreeMap::from([
            ("transactions", tallies().map(|tally| tally.transactions.load(Relaxed)).sum()),
            ("latency_ns", tallies().map(|tally| tally.latency_sum.load(Relaxed)).sum()),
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
        Self { time: P::now(), counters }
    }

    /// The time and the counts after an `earlier` reading.
    pub(super) fn since(&self, earlier: &Self) -> Self {
        let counters =
            self.counters.iter().map(|(&name, count)| (name, count - earlier.counters[name]));
        Self { time: self.time - earlier.time, counters: counters.collect() }
    }
}

pub(crate) struct Observation {
    /// One at the start of the measurement, and one at the end of each whole interval.
    pub samples: Vec<Reading>,
    /// The start and the end of what counts.
    pub window: (Reading, Reading),
    pub extrapolated: bool,
}

/// Starts `threads` threads that wait on the board, and returns when the measurement is over.
pub(crate) fn observe<P: Platform>(
    database: &Database<P>,
    board: &Board<P>,
    threads: usize,
) -> Observation {
    let plan = &database.plan;
    let read = || Reading::take(database, board);
    let release = || (0..threads).for_each(|_| board.start.post());
    P::waiting(events::IDLE, || (0..threads).for_each(|_| board.ready.wait()));
    let warms_up = plan.run.warmup != Nanos::ZERO;
    if warms_up {
        release();
        P::waiting(events::IDLE, || P::sleep(plan.run.warmup));
    }
    let first = read();
    board.set_stage(Stage::Settling);
    if !warms_up {
        release();
    }

    let end = plan.run.transactions.is_none().then(|| first.time + plan.run.duration);
    let mut cycles = Cycles { seen: first.counters["checkpoints"], steady_from: None };
    let (mut samples, interval) = (vec![first.clone()], plan.sample_interval());
    loop {
        let next_sample = first.time + interval * samples.len() as u64;
        let deadline = end.map_or(next_sample, |end| end.min(next_sample));
        P::waiting(events::IDLE, || board.news.wait_timeout(deadline.saturating_sub(P::now())));
        let now = read();
        if now.time >= next_sample {
            samples.push(now.clone());
        }
        let is_done = end.is_some_and(|end| now.time >= end) || board.running.load(SeqCst) == 0;
        let steady_from = if is_done { None } else { cycles.enough(database, board, &now) };
        if is_done || steady_from.is_some() {
            board.set_stage(Stage::Over);
            let extrapolated = steady_from.is_some();
            return Observation {
                samples,
                window: (steady_from.unwrap_or(first), now),
                extrapolated,
            };
        }
    }
}

struct Cycles {
    seen: u64,
    steady_from: Option<Reading>,
}

impl Cycles {
    /// If a checkpoint has just started and whole cycles can stand for the run: where they began.
    fn enough<P: Platform>(
        &mut self,
        database: &Database<P>,
        board: &Board<P>,
        now: &Reading,
    ) -> Option<Reading> {
        let (plan, checkpoints) = (&database.plan, now.counters["checkpoints"]);
        if std::mem::replace(&mut self.seen, checkpoints) == checkpoints || !plan.may_extrapolate()
        {
            return None;
        }
        let Some(from) = &self.steady_from else {
            if now.counters["transactions"] >= plan.turnover() {
                self.steady_from = Some(now.clone());
                board.set_stage(Stage::Steady);
            }
            return None;
        };
        let steady = now.since(from);
        let is_long_enough = plan.is_long_enough(steady.time, steady.counters["transactions"]);
        (steady.counters["checkpoints"] >= plan.run.cycles && is_long_enough).then(|| from.clone())
    }
}

//! When checkpoints started and ended, and the clients' latency round each start.
//!
//! The checkpointer keeps this itself, so the times are exact and owe nothing to the samples.

use flushlab_engine::CheckpointEvent;
use flushlab_measure::Checkpoint;
use flushlab_platform::{Nanos, Platform};
use flushlab_workload::meters::Scoreboard;

/// The stretches of a cycle that are compared, as parts of its length.
const FIRST: (f64, f64) = (0.0, 0.1);
const MIDDLE: (f64, f64) = (0.45, 0.55);
const LAST: (f64, f64) = (0.9, 1.0);

pub(super) const METRICS: [&str; 4] = [
    "checkpoint_latency_before_ms",
    "checkpoint_latency_after_ms",
    "checkpoint_latency_midcycle_ms",
    "checkpoint_latency_rise_ms",
];

pub(crate) struct CheckpointLog<'a, P: Platform> {
    scoreboard: &'a Scoreboard<P>,
    cycles: Cycles,
}

/// The run from one checkpoint's start to the next. The first starts with the clients.
pub(crate) struct Cycles(Vec<Cycle>);

#[derive(Default)]
struct Cycle {
    start: Nanos,
    checkpoint_end: Option<Nanos>,
    /// Mean latencies in nanoseconds, where the run covered the stretch.
    first: Option<f64>,
    middle: Option<f64>,
    last: Option<f64>,
}

impl<'a, P: Platform> CheckpointLog<'a, P> {
    pub(crate) fn new(scoreboard: &'a Scoreboard<P>) -> Self {
        let start = P::now();
        drop(scoreboard.cut_cycle(start));
        Self { scoreboard, cycles: Cycles(vec![Cycle { start, ..Cycle::default() }]) }
    }

    pub(crate) fn note(&mut self, event: CheckpointEvent) {
        match event {
            CheckpointEvent::Started => self.started(),
            CheckpointEvent::Ended => self.ended(),
        }
    }

    fn started(&mut self) {
        let start = P::now();
        self.close(start, None);
        self.cycles.0.push(Cycle { start, ..Cycle::default() });
        self.scoreboard.wake_observer();
    }

    fn ended(&mut self) {
        if let Some(cycle) = self.cycles.0.last_mut() {
            cycle.checkpoint_end = Some(P::now());
        }
    }

    /// The cycle that the run cut short is taken to be as long as the one before it.
    pub(crate) fn finish(mut self) -> Cycles {
        if let [.., earlier, last] = &self.cycles.0[..] {
            self.close(P::now(), Some(last.start - earlier.start));
        }
        self.cycles
    }

    fn close(&mut self, now: Nanos, length: Option<Nanos>) {
        let Some(cycle) = self.cycles.0.last_mut() else { return };
        let (mean, covered) = (self.scoreboard.cut_cycle(now), now - cycle.start);
        let length = length.unwrap_or(covered);
        [cycle.first, cycle.middle, cycle.last] = [FIRST, MIDDLE, LAST].map(|(from, to)| {
            let (from, to) = (length.scaled(from), length.scaled(to).min(length));
            mean(from, to).filter(|_| to <= covered)
        });
    }
}

impl Cycles {
    /// The checkpoints that were under way between `from` and `to`.
    pub(super) fn checkpoints(&self, from: Nanos, to: Nanos, shrink: u64) -> Vec<Checkpoint> {
        let label = |time: Nanos| {
            (from..=to).contains(&time).then(|| ((time - from) * shrink).as_seconds())
        };
        let overlaps = |cycle: &&Cycle| {
            cycle.start <= to && cycle.checkpoint_end.is_none_or(|end| end >= from)
        };
        let checkpoint = |cycle: &Cycle| Checkpoint {
            start_s: label(cycle.start),
            end_s: cycle.checkpoint_end.and_then(label),
        };
        self.0[1..].iter().filter(overlaps).map(checkpoint).collect()
    }

    /// The values of [`METRICS`], over the checkpoints whose three stretches were all measured.
    /// `weight` is of a checkpoint by its number, counted from 1.
    pub(super) fn profile(&self, weight: impl Fn(u64) -> f64) -> Option<[f64; 4]> {
        let (mut sums, mut weights) = ([0.0; 4], 0.0);
        for (number, pair) in (1..).zip(self.0.windows(2)) {
            let (Some(before), Some(after), Some(middle)) =
                (pair[0].last, pair[1].first, pair[1].middle)
            else {
                continue;
            };
            for (sum, nanos) in sums.iter_mut().zip([before, after, middle, after - before]) {
                *sum += weight(number) * nanos / 1e6;
            }
            weights += weight(number);
        }
        (weights > 0.0).then(|| sums.map(|sum| sum / weights))
    }
}

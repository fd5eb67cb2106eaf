//! The steady state of a run that writes: whole checkpoint cycles.
//!
//! The run settles until the table has turned over and two cycles in a row agree. The steady stretch
//! then starts at that point of a cycle at which the whole run would end. So what it stands for is
//! a whole number of cycles, each with one burst of page images.

use flushlab_platform::Nanos;
use flushlab_workload::meters::{Reading, SteadyStretch};

use super::margin;
use crate::plan::Plan;

/// Two cycles agree if their transactions, WAL and lengths are this close.
const AGREEMENT: f64 = 0.03;
/// A part of a cycle that is less than this share of the whole run is not waited for.
const NEGLIGIBLE: f64 = 0.005;

pub(crate) struct Cycles<'a> {
    plan: &'a Plan,
    /// When the whole run would end.
    end: Nanos,
    /// The start of the present cycle, or of the measurement.
    cycle_start: Reading,
    /// What happened in the cycle before it, and once settled in each since the two that agreed.
    whole_cycles: Vec<Reading>,
    /// Once settled: how long after a checkpoint's start the steady stretch begins and ends.
    phase: Option<Nanos>,
    next_boundary: Option<Nanos>,
    steady_from: Option<Reading>,
}

impl<'a> Cycles<'a> {
    pub(super) fn new(plan: &'a Plan, first: &Reading) -> Self {
        Self {
            plan,
            end: first.time + plan.run.duration,
            cycle_start: first.clone(),
            whole_cycles: Vec::new(),
            phase: None,
            next_boundary: None,
            steady_from: None,
        }
    }

    pub(super) fn next_boundary(&self) -> Option<Nanos> {
        self.next_boundary
    }

    /// Calls `begin` when the steady stretch begins.
    pub(super) fn enough(&mut self, now: &Reading, begin: impl FnOnce()) -> Option<SteadyStretch> {
        if now.counters["checkpoints"] > self.cycle_start.counters["checkpoints"] {
            self.start_cycle(now);
        }
        self.next_boundary.take_if(|boundary| *boundary <= now.time)?;
        let Some(from) = &self.steady_from else {
            self.steady_from = Some(now.clone());
            begin();
            return None;
        };
        let steady = now.since(from);
        let is_long_enough = steady.counters["checkpoints"] >= self.plan.shrinking.cycles
            && self.plan.is_long_enough(steady.time, steady.counters["transactions"]);
        is_long_enough
            .then(|| SteadyStretch { from: from.clone(), margin: margin(&self.whole_cycles) })
    }

    fn start_cycle(&mut self, now: &Reading) {
        let cycle = now.since(&self.cycle_start);
        let done = now.counters["transactions"];
        let run = &self.plan.run;
        let stretch =
            (cycle.counters["transactions"] * (self.plan.shrinking.cycles + 1)).max(run.budget / 2);
        // Until the first checkpoint has ended, there is no segment to recycle.
        let is_settled = now.counters["checkpoints"] >= 2
            && done >= self.plan.turnover()
            && !self.plan.is_aging_during(done..done + stretch)
            && self.whole_cycles.last().is_some_and(|last| agree(last, &cycle));
        if is_settled && self.phase.is_none() {
            self.phase = Some(self.final_phase(now.time, cycle.time));
        }
        self.next_boundary = self.phase.map(|phase| now.time + phase);
        self.cycle_start = now.clone();
        if self.phase.is_none() {
            self.whole_cycles.clear();
        }
        self.whole_cycles.push(cycle);
    }

    /// How far into a cycle of this `length` the whole run would end, if one starts `now`.
    fn final_phase(&self, now: Nanos, length: Nanos) -> Nanos {
        let phase = Nanos((self.end - now).0 % length.0);
        let negligible = self.plan.run.duration.scaled(NEGLIGIBLE).max(length.scaled(AGREEMENT));
        if phase.min(length - phase) < negligible { Nanos::ZERO } else { phase }
    }
}

fn agree(one: &Reading, other: &Reading) -> bool {
    let is_close = |a: u64, b: u64| a.abs_diff(b) as f64 <= AGREEMENT * a.max(b) as f64;
    let counts = ["transactions", "wal_bytes"];
    is_close(one.time.0, other.time.0)
        && counts.iter().all(|name| is_close(one.counters[name], other.counters[name]))
}

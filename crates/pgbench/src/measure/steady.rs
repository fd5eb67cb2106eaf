//! Ending a shrunk run early, once whole checkpoint cycles can stand for the rest.
//!
//! The run settles until the table has turned over and two cycles in a row agree. The steady stretch
//! then starts at that point of a cycle at which the whole run would end. So what it stands for is
//! a whole number of cycles, each with one burst of page images.

use flushlab_platform::{Nanos, Platform};
use flushlab_workload::meters::{Reading, Scoreboard};

use crate::plan::Plan;

/// Two cycles agree if their transactions, WAL and lengths are this close.
const AGREEMENT: f64 = 0.03;
/// A part of a cycle that is less than this share of the whole run is not waited for.
const NEGLIGIBLE: f64 = 0.005;

pub(crate) struct SteadyState<'a> {
    plan: &'a Plan,
    /// When the whole run would end.
    end: Nanos,
    /// The start of the present cycle, or of the measurement.
    cycle_start: Reading,
    /// What happened in the cycle before it.
    last_cycle: Option<Reading>,
    /// Once settled: how long after a checkpoint's start the steady stretch begins and ends.
    phase: Option<Nanos>,
    next_boundary: Option<Nanos>,
    steady_from: Option<Reading>,
}

impl<'a> SteadyState<'a> {
    pub(super) fn new(plan: &'a Plan, first: &Reading) -> Self {
        Self {
            plan,
            end: first.time + plan.run.duration,
            cycle_start: first.clone(),
            last_cycle: None,
            phase: None,
            next_boundary: None,
            steady_from: None,
        }
    }

    /// When the observer has to look next, besides at each checkpoint's start.
    pub(super) fn next_boundary(&self) -> Option<Nanos> {
        self.next_boundary
    }

    /// If the cycles up to `now` can stand for the rest of the run: where they began.
    pub(super) fn enough<P: Platform>(
        &mut self,
        scoreboard: &Scoreboard<P>,
        now: &Reading,
    ) -> Option<Reading> {
        if now.counters["checkpoints"] > self.cycle_start.counters["checkpoints"] {
            self.start_cycle(now);
        }
        self.next_boundary.take_if(|boundary| *boundary <= now.time)?;
        let Some(from) = &self.steady_from else {
            self.steady_from = Some(now.clone());
            scoreboard.begin_steady_stage();
            return None;
        };
        let steady = now.since(from);
        let is_long_enough = steady.counters["checkpoints"] >= self.plan.shrinking.cycles
            && self.plan.is_long_enough(steady.time, steady.counters["transactions"]);
        is_long_enough.then(|| from.clone())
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
            && self.last_cycle.as_ref().is_some_and(|last| agree(last, &cycle));
        if is_settled && self.phase.is_none() {
            self.phase = Some(self.final_phase(now.time, cycle.time));
        }
        self.next_boundary = self.phase.map(|phase| now.time + phase);
        self.cycle_start = now.clone();
        self.last_cycle = Some(cycle);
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

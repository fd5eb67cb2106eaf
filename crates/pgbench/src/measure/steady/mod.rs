//! Ending a run early, once a steady stretch can stand for the rest.

mod batches;
mod cycles;

use batches::Batches;
use cycles::Cycles;
use flushlab_measure::statistics::Estimate;
use flushlab_platform::{Nanos, Platform};
use flushlab_workload::meters::{Reading, Scoreboard, SteadyStretch};

use crate::plan::{EarlyEnd, Plan};

pub(crate) enum SteadyState<'a> {
    Cycles(Cycles<'a>),
    Batches(Batches),
}

impl<'a> SteadyState<'a> {
    /// `None` if the run must go on to its end.
    pub(super) fn new(plan: &'a Plan, first: &Reading) -> Option<Self> {
        Some(match plan.early_end()? {
            EarlyEnd::AfterCycles => Self::Cycles(Cycles::new(plan, first)),
            EarlyEnd::Within(precision) => Self::Batches(Batches::new(plan, precision, first)),
        })
    }

    /// When the observer has to look next, besides at each checkpoint's start.
    pub(super) fn next_reading(&self) -> Option<Nanos> {
        match self {
            Self::Cycles(cycles) => cycles.next_boundary(),
            Self::Batches(batches) => batches.next_reading(),
        }
    }

    /// The stretch up to `now`, if it can stand for the rest of the run.
    pub(super) fn enough<P: Platform>(
        &mut self,
        scoreboard: &Scoreboard<P>,
        now: &Reading,
    ) -> Option<SteadyStretch> {
        let begin = || scoreboard.begin_steady_stage();
        match self {
            Self::Cycles(cycles) => cycles.enough(now, begin),
            Self::Batches(batches) => batches.enough(now, begin),
        }
    }
}

/// Half of the 95% interval of the throughput or of the mean latency, whichever is wider, as a part
/// of the mean. The `parts` of a run are taken to be independent.
fn margin(parts: &[Reading]) -> f64 {
    let count = |part: &Reading, name| part.counters[name] as f64;
    let of = |figure: &dyn Fn(&Reading) -> f64| {
        let estimate = Estimate::of("tps", &Vec::from_iter(parts.iter().map(figure)))?;
        Some(estimate.ci95?.1 / estimate.mean - 1.0)
    };
    let throughput = of(&|part| count(part, "transactions") / part.time.as_seconds());
    let latency = of(&|part| count(part, "latency_ns") / count(part, "transactions"));
    throughput.zip(latency).map_or(f64::INFINITY, |(one, other)| one.max(other))
}

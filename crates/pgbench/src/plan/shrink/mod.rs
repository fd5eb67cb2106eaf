//! Choosing `run.shrink`.
//!
//! Dividing the large tables, the buffers, the WAL's limits and every interval alike keeps how often a
//! page is changed in one cycle, and so the share of transactions that log an image. What is not
//! divided, such as the cost of one sync, weighs more in the shrunk run. `distortion` estimates by
//! how much, and `limits` says where a shrunk run stops making sense at all.

mod distortion;
mod limits;
mod segments;

use flushlab_engine::Verify;
use flushlab_platform::{Bytes, Nanos};
use flushlab_settings::{Section, SettingError, Value};
use flushlab_workload::Clock;

use super::{Pace, Plan};

/// Without a `run.memory_limit`, `auto` aims at this much. It is the same on every host, so that
/// results are too.
const MODEST_MEMORY: Bytes = Bytes::mib(2048);
/// Simulating more transactions than this is announced.
const SLOW_RUN: f64 = 3e6;

/// Shrinks `full`, a plan at full scale, as its `run.shrink` says.
pub(super) fn choose(full: &Plan) -> Result<Plan, SettingError> {
    let mut plan = match full.shrinking.shrink {
        Some(shrink) => {
            let plan = full.shrunk(shrink);
            if let Some(cause) = limits::breach(&plan) {
                let cause = format!("{shrink} would distort the run: {cause}");
                return Err(SettingError::new("run.shrink", cause));
            }
            plan
        }
        None => automatic(full),
    };
    if let Some(cause) = limits::misfit(&plan) {
        let remedy = match objection(&full.shrunk(plan.shrink * 2)) {
            Some(limit) => format!(
                "It can't be shrunk further without distortion: {limit}. To accept that, set run.shrink yourself"
            ),
            None => "Use a larger one, or \"auto\"".to_owned(),
        };
        let cause = format!("at {}, {cause}. {remedy}", plan.shrink);
        return Err(SettingError::new("run.shrink", cause));
    }
    plan.notes = notes(&plan);
    Ok(plan)
}

/// The mildest shrink that is small and short enough, or else the strongest that is faithful.
///
/// It is a power of two, as a segment's size is, so that segments can be divided exactly.
fn automatic(full: &Plan) -> Plan {
    let is_enough = |plan: &Plan| {
        let is_short = match plan.hardware.clock {
            Clock::Simulated => plan.expected_transactions() <= plan.run.budget as f64,
            Clock::Real => plan.expected_time() <= plan.run.real_time,
        };
        let is_small =
            plan.expected_memory() <= plan.shrinking.memory_limit.unwrap_or(MODEST_MEMORY);
        is_short && is_small && limits::lacks_disk_space(plan).is_none()
    };
    let stronger =
        |plan: &Plan| Some(full.shrunk(plan.shrink * 2)).filter(|p| objection(p).is_none());
    let mut faithful: Vec<_> = std::iter::successors(Some(full.shrunk(1)), stronger).collect();
    let strongest = faithful[faithful.len() - 1].shrink;
    let chosen = faithful.iter().position(is_enough).unwrap_or(faithful.len() - 1);
    let plan = faithful.swap_remove(chosen);
    Plan { strongest_faithful: Some(strongest), ..plan }
}

/// Why `auto` would not go as far as this plan does.
fn objection(plan: &Plan) -> Option<String> {
    let distorted = || distortion::worst(plan, plan.pace).filter(|worst| !worst.is_tolerable());
    limits::breach(plan).or_else(|| distorted().map(|worst| worst.cause.to_owned()))
}

impl Plan {
    /// With `run.shrink = "auto"`: the strongest faithful shrink. Every power of two up to that is
    /// faithful too.
    pub fn strongest_shrink(&self) -> Option<u64> {
        self.strongest_faithful
    }

    /// Checks the shrink once more, at the pace that the run really had.
    pub(crate) fn distortion_at(&self, measured: Pace) -> Option<&'static str> {
        distortion::worst(self, measured)
            .filter(|worst| worst.is_serious())
            .map(|worst| worst.cause)
    }

    /// This plan, which is at full scale, shrunk by `shrink`.
    fn shrunk(&self, shrink: u64) -> Self {
        let mut plan = Self { shrink, ..self.clone() };
        let Self { run, checkpoint, buffers, pace, .. } = &mut plan;
        for time in [&mut run.duration, &mut run.warmup, &mut checkpoint.timeout] {
            *time = *time / shrink;
        }
        for size in [&mut buffers.size, &mut checkpoint.min_wal_size, &mut checkpoint.max_wal_size]
        {
            *size = *size / shrink;
        }
        run.transactions = run.transactions.map(|count| count / shrink);
        pace.cycle = pace.cycle.map(|cycle: Nanos| cycle / shrink);
        let (wear, is_too_young) = (*self.schema.wear(), shrink > 1 && self.would_miss_clog());
        plan.shrink_tables(if is_too_young { wear.with_full_scale_ages(shrink) } else { wear });
        if shrink > 1 {
            plan.wal.segment_size = segments::size(&plan);
            plan.settings.insert("wal.segment_size", Value::Size(plan.wal.segment_size));
            // The automatic ring is capped at a segment, but what it buffers is not divided.
            plan.settings.insert("wal.buffers", Value::Size(self.ring_size()));
        }
        plan
    }

    /// Whether the xids on the large tables' pages get old enough to have left the commit log's buffers.
    fn would_miss_clog(&self) -> bool {
        let cached = flushlab_clog::Config::read(&self.settings).cached_xids(self.full_pool_size);
        self.profile.writes && self.schema.wear().outgrows(cached)
    }
}

fn notes(plan: &Plan) -> Vec<String> {
    let mut notes = Vec::new();
    if plan.wal.segment_size != plan.full_segment_size {
        notes.push(
            "Shrinking divides the WAL's segments too, so the stalls that create them are shorter \
             and more frequent than at full scale. Their total is kept, but latency beyond the 99th \
             percentile and the variation of throughput are not: for those, set run.shrink = 1."
                .to_owned(),
        );
    }
    if plan.hardware.clock == Clock::Simulated && plan.expected_effort() > SLOW_RUN {
        notes.push(format!(
            "At run.shrink = {}, a point may simulate up to {:.0} million transactions, which takes roughly {:.0} s.",
            plan.shrink,
            plan.expected_effort() / 1e6,
            (plan.expected_wall_time().as_seconds() / 30.0).ceil() * 30.0
        ));
    }
    if let (None, Err(cause)) = (plan.shrinking.shrink, &plan.shrinkable)
        && plan.expected_transactions() > plan.run.budget as f64
    {
        notes.push(format!("The tables run whole, since {cause}."));
    }
    if plan.verify != Verify::Off {
        notes.push(
            "After each run the log is read back and compared with what was written, record for \
             record. A difference fails the run; wal_records_verified has the count."
                .to_owned(),
        );
    }
    notes
}

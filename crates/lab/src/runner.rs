//! Runs points, side by side where that changes nothing.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;

use crate::plan::Point;
use crate::results::{Outcome, Run};
use crate::{Measurement, Plan, Results, Source, Target};

impl Plan {
    /// Runs every point on the target that prepared it, and judges the results.
    ///
    /// Up to `jobs` simulated runs go at once; real ones go one at a time. `on_run` is called as
    /// each ends. A run that fails or panics becomes a failed point, and loses no other.
    pub fn run(self, target: &dyn Target, jobs: usize, on_run: &(dyn Fn() + Sync)) -> Results {
        let points = &self.study.points.list;
        let most = points.iter().map(Point::repeats).max().unwrap_or(0);
        // Repeat by repeat, so that a host's drift falls on all variants alike.
        let tasks: Vec<(usize, u64)> = (1..=most)
            .flat_map(|repeat| (0..points.len()).map(move |index| (index, repeat)))
            .filter(|&(index, repeat)| {
                repeat <= points[index].repeats() && self.prepared[index].is_ok()
            })
            .collect();
        let jobs = if target.source() == Source::Sim { jobs } else { 1 };
        let finished = in_parallel(jobs, &tasks, |&(index, repeat)| {
            let seed = seed_of(self.study.request.seed, repeat);
            let result = measure(target, &points[index], seed);
            on_run();
            Run { repeat, seed, result }
        });
        let mut runs = vec![Vec::new(); points.len()];
        for ((index, _), run) in tasks.iter().zip(finished) {
            runs[*index].push(run);
        }
        let outcomes = self.prepared.iter().zip(runs).map(|(how, runs)| Outcome::new(how, runs));
        let outcomes = outcomes.collect();
        Results::new(self, outcomes)
    }
}

/// Maps `work` over `tasks`, keeping their order.
pub(crate) fn in_parallel<T: Sync, R: Send>(
    jobs: usize,
    tasks: &[T],
    work: impl Fn(&T) -> R + Sync + Send,
) -> Vec<R> {
    /// As much as the main thread has, so that the number of jobs cannot matter.
    const STACK_BYTES: usize = 8 << 20;
    let jobs = jobs.min(tasks.len());
    let pool = || rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_BYTES).build();
    match (jobs > 1).then(pool) {
        Some(Ok(pool)) => pool.install(|| tasks.par_iter().with_max_len(1).map(work).collect()),
        _ => tasks.iter().map(work).collect(),
    }
}

pub(crate) fn measure(
    target: &dyn Target,
    point: &Point,
    seed: u64,
) -> Result<Measurement, String> {
    let outcome = catch_unwind(AssertUnwindSafe(|| target.run(&point.settings(), seed)));
    let mut measurement = outcome.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(format!("panicked: {}", text.unwrap_or("no message")))
    })?;
    measurement.metrics.retain(|_, value| value.is_finite());
    Ok(measurement)
}

/// Mixes the two with SplitMix64. Every point gets the same seeds, so leaving points out changes
/// no other, and variants are compared on the same random choices.
pub(crate) fn seed_of(seed: u64, repeat: u64) -> u64 {
    let mut bits = seed.wrapping_add(repeat.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    // Spreadsheets and JavaScript keep 15 digits.
    (bits ^ (bits >> 31)) >> 16
}

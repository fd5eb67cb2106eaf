//! Runs points, side by side where that changes nothing.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use flushlab_settings::Settings;
use serde::{Deserialize, Serialize};

use crate::results::{Outcome, Run};
use crate::{Capacity, Measurement, Plan, Results, Source, Study, Target};

/// One run of one point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Task {
    pub point: usize,
    /// Counted from 1.
    pub repeat: u64,
}

impl Study {
    /// Every run, repeat by repeat, so that a host's drift falls on all variants alike.
    pub(crate) fn tasks(&self) -> Vec<Task> {
        let points = self.points.list.iter().enumerate();
        let mut tasks: Vec<_> = points
            .flat_map(|(point, own)| (1..=own.repeats()).map(move |repeat| Task { point, repeat }))
            .collect();
        tasks.sort_by_key(|task| task.repeat);
        tasks
    }
}

impl Plan {
    /// Runs every point on the target that prepared it, and judges the results. Unlike a
    /// [`Sweep`](crate::Sweep), it saves nothing on the way.
    ///
    /// Up to `jobs` simulated runs go at once; real ones go one at a time. `on_run` is called as
    /// each ends. A run that fails or panics becomes a failed point, and loses no other.
    pub fn run(self, target: &dyn Target, jobs: usize, on_run: &(dyn Fn() + Sync)) -> Results {
        let ended = self.execute(target, self.tasks(), Capacity::new(jobs), &|_, _| on_run());
        self.conclude(ended)
    }

    /// The runs that the target supports, in the order in which real ones are measured.
    pub(crate) fn tasks(&self) -> Vec<Task> {
        let mut tasks = self.study.tasks();
        tasks.retain(|task| self.prepared[task.point].is_ok());
        if self.study.source() != Source::Sim {
            self.balance(&mut tasks);
        }
        tasks
    }

    /// The seconds and bytes that a run is expected to take.
    pub(crate) fn cost(&self, task: Task) -> (f64, u64) {
        self.prepared[task.point].as_ref().map_or((0.0, 0), |how| (how.seconds, how.memory))
    }

    /// Simulated runs start longest first, so that short ones keep every job busy to the end.
    pub(crate) fn schedule(&self, mut tasks: Vec<Task>, all: Capacity) -> (Vec<Task>, Capacity) {
        if self.study.source() != Source::Sim {
            return (tasks, Capacity::new(1));
        }
        tasks.sort_by(|&one, &other| self.cost(other).0.total_cmp(&self.cost(one).0));
        (tasks, all)
    }

    pub(crate) fn execute(
        &self,
        target: &dyn Target,
        tasks: Vec<Task>,
        capacity: Capacity,
        on_run: &(dyn Fn(Task, &Run) + Sync),
    ) -> BTreeMap<Task, Run> {
        let (tasks, capacity) = self.schedule(tasks, capacity);
        let work = |&task: &Task| {
            let seed = seed_of(self.study.request.seed, task.repeat);
            let run = self.ended(task, measure(target, &self.settings(task.point), seed));
            on_run(task, &run);
            (task, run)
        };
        capacity.map(&tasks, |&task| self.cost(task).1, work).into_iter().collect()
    }

    pub(crate) fn ended(&self, task: Task, result: Result<Measurement, String>) -> Run {
        Run { repeat: task.repeat, seed: seed_of(self.study.request.seed, task.repeat), result }
    }

    pub(crate) fn conclude(self, ended: BTreeMap<Task, Run>) -> Results {
        let mut runs = vec![Vec::new(); self.prepared.len()];
        for (task, run) in ended {
            runs[task.point].push(run);
        }
        let outcomes = self.prepared.iter().zip(runs).map(|(how, runs)| Outcome::new(how, runs));
        let outcomes = outcomes.collect();
        Results::new(self, outcomes)
    }
}

pub(crate) fn measure(
    target: &dyn Target,
    settings: &Settings,
    seed: u64,
) -> Result<Measurement, String> {
    let outcome = catch_unwind(AssertUnwindSafe(|| target.run(settings, seed)));
    let mut measurement = outcome.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(format!("panicked: {}", text.unwrap_or("no message")))
    })?;
    // JSON has no other numbers, and a saved run must read back as it was.
    let samples = measurement.series.iter_mut().map(|sample| &mut sample.values);
    for figures in samples.chain([&mut measurement.metrics]) {
        figures.retain(|_, value| value.is_finite());
    }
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

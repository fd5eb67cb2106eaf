//! Why a run is as fast as it is: where the time went, what is saturated, how the variants differ,
//! and what would help. Every sentence is computed from the run's own measurements.

mod differences;
mod focus;
mod print;
mod resources;
mod time;
mod what_if;

use flushlab_lab::{Capacity, measure};
use flushlab_measure::{Control, RecordedPoint, Run, Status, Target};
pub use focus::Focus;
use what_if::Trial;

/// Of every interval here.
const CONFIDENCE: f64 = 0.95;

/// The account of a [`Focus`]. It prints as tables and sentences for a terminal.
#[derive(Debug)]
pub struct Explanation {
    focus: Focus,
    trials: Vec<Trial>,
}

impl Explanation {
    /// Points that were saved are explained as they are. Planned ones must [run](Self::run) first.
    pub fn new(focus: Focus) -> Self {
        Self { focus, trials: Vec::new() }
    }

    /// How many runs there will be.
    pub fn runs(&self) -> u64 {
        self.tasks().len() as u64
    }

    /// Simulates the points, and any [trials](Self::what_if). `on_run` is called as each run ends.
    pub fn run(
        &mut self,
        target: &dyn Target,
        capacity: Capacity,
        control: &Control,
        on_run: &(dyn Fn() + Sync),
    ) {
        let (tasks, focus) = (self.tasks(), &self.focus);
        let prepare = |point| target.prepare(&focus.settings(point)).map_or(0, |how| how.memory);
        let memory = Vec::from_iter(focus.record.points.iter().map(prepare));
        let runs = capacity.map(
            &tasks,
            |task| memory[task.point],
            |&Task { point, trial, repeat, seed }| {
                let own = focus.settings(&focus.record.points[point]);
                let settings = trial.map_or(&own, |i| &self.trials[i].settings);
                let result = measure(target, settings, seed, control);
                on_run();
                Run { repeat, seed, result }
            },
        );
        for (task, run) in tasks.iter().zip(runs) {
            match task.trial {
                Some(trial) => self.trials[trial].runs.push(run),
                None => self.focus.record.points[task.point].runs.push(run),
            }
        }
        for point in self.focus.record.points.iter_mut().filter(|point| point.status == Status::Ok)
        {
            let RecordedPoint { status, reason, runs, .. } =
                RecordedPoint::of_runs(std::mem::take(&mut point.runs));
            *point = RecordedPoint { status, reason, runs, ..std::mem::take(point) };
        }
    }

    /// Each failed point, with the reason.
    pub fn failed_points(&self) -> Vec<String> {
        let failed = self.focus.record.points.iter().filter(|point| point.status == Status::Failed);
        failed.map(|point| format!("{} failed: {}", point.variant, point.reason)).collect()
    }

    fn tasks(&self) -> Vec<Task> {
        let points = &self.focus.record.points;
        let own = (0..points.len()).filter(|&i| points[i].runs.is_empty()).map(|i| (i, None));
        let trials = self.trials.iter().enumerate().filter(|(_, trial)| trial.runs.is_empty());
        let repeats = |(point, trial): (usize, Option<usize>)| {
            let seeds = (1..).zip(self.focus.seeds(&points[point]));
            seeds.map(move |(repeat, seed)| Task { point, trial, repeat, seed })
        };
        own.chain(trials.map(|(i, trial)| (trial.point, Some(i)))).flat_map(repeats).collect()
    }
}

struct Task {
    point: usize,
    trial: Option<usize>,
    repeat: u64,
    seed: u64,
}

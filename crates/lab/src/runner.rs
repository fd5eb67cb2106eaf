//! Runs points, side by side where that changes nothing.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use flushlab_experiment::Study;
use flushlab_measure::{Control, Run, RunError, RunResult, Source, Target, seed_of};
use flushlab_settings::Settings;
use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::pool::Capacity;
use crate::results::Results;
use crate::sweep::{Store, run_names};

/// One run of one point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Task {
    pub point: usize,
    /// Counted from 1.
    pub repeat: u64,
}

/// One simulated run, for a caller that schedules the runs itself.
#[derive(Clone, Debug)]
pub struct PlannedRun {
    pub point: usize,
    /// Counted from 1.
    pub repeat: u64,
    pub seed: u64,
    pub settings: Arc<Settings>,
    /// Roughly how long it takes on the host.
    pub seconds: f64,
    /// Roughly how many bytes it needs there.
    pub memory: u64,
    /// Equal for runs that give equal results. It is the run's name in the store, if there is one.
    pub name: String,
}

/// Every run, repeat by repeat, so that a host's drift falls on all variants alike.
pub(crate) fn all_tasks(study: &Study) -> Vec<Task> {
    let points = study.points.list.iter().enumerate();
    let mut tasks: Vec<_> = points
        .flat_map(|(point, own)| (1..=own.repeats()).map(move |repeat| Task { point, repeat }))
        .collect();
    tasks.sort_by_key(|task| task.repeat);
    tasks
}

impl Plan {
    /// Runs every point on the target that prepared it, and collects the results. Unlike a
    /// [`Sweep`](crate::sweep::Sweep), it saves nothing on the way.
    ///
    /// Up to `jobs` simulated runs go at once; real ones go one at a time. `on_run` is called as
    /// each ends. A run that fails or panics becomes a failed point, and loses no other.
    pub fn run(self, target: &dyn Target, jobs: usize, on_run: &(dyn Fn() + Sync)) -> Results {
        let ended = self.execute(
            target,
            self.tasks(),
            Capacity::new(jobs),
            &Control::default(),
            &|_, _| on_run(),
        );
        self.conclude(ended)
    }

    /// Every run of a simulated plan, repeat by repeat.
    pub fn planned_runs(&self, store: Option<&Store>) -> Vec<PlannedRun> {
        let tasks = self.tasks();
        let names = run_names(self, &tasks, store);
        let points = 0..self.prepared.len();
        let settings = Vec::from_iter(points.map(|point| Arc::new(self.settings(point))));
        let planned = |(task @ Task { point, repeat }, name)| {
            let (seconds, memory) = self.cost(task);
            let (seed, settings) = (seed_of(self.study.request.seed, repeat), &settings[point]);
            PlannedRun { point, repeat, seed, settings: settings.clone(), seconds, memory, name }
        };
        tasks.into_iter().zip(names).map(planned).collect()
    }

    /// The runs that the target supports, in the order in which real ones are measured.
    pub(crate) fn tasks(&self) -> Vec<Task> {
        let mut tasks = all_tasks(&self.study);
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

    /// Returns the runs that ended. After a cancellation, those are not all.
    pub(crate) fn execute(
        &self,
        target: &dyn Target,
        tasks: Vec<Task>,
        capacity: Capacity,
        control: &Control,
        on_run: &(dyn Fn(Task, &Run) + Sync),
    ) -> BTreeMap<Task, Run> {
        let (tasks, capacity) = self.schedule(tasks, capacity);
        let work = |&task: &Task| {
            let seed = seed_of(self.study.request.seed, task.repeat);
            let result = measure(target, &self.settings(task.point), seed, control);
            let run = (result != Err(RunError::Cancelled)).then(|| self.ended(task, result))?;
            on_run(task, &run);
            Some((task, run))
        };
        capacity.map(&tasks, |&task| self.cost(task).1, work).into_iter().flatten().collect()
    }

    pub(crate) fn ended(&self, task: Task, result: RunResult) -> Run {
        Run { repeat: task.repeat, seed: seed_of(self.study.request.seed, task.repeat), result }
    }

    pub(crate) fn conclude(self, ended: BTreeMap<Task, Run>) -> Results {
        let mut runs = vec![Vec::new(); self.prepared.len()];
        for (task, run) in ended {
            runs[task.point].push(run);
        }
        Results::new(self, runs)
    }
}

/// One run. A panic in it becomes its error.
pub fn measure(
    target: &dyn Target,
    settings: &Settings,
    seed: u64,
    control: &Control,
) -> RunResult {
    if control.is_cancelled() {
        return Err(RunError::Cancelled);
    }
    let control = control.for_run();
    let outcome = catch_unwind(AssertUnwindSafe(|| target.run(settings, seed, &control)));
    if !control.is_cancelled() {
        control.report(1.0);
    }
    let mut measurement = outcome.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(format!("panicked: {}", text.unwrap_or("no message")).into())
    })?;
    // JSON has no other numbers, and a saved run must read back as it was.
    let samples = measurement.series.iter_mut().map(|sample| &mut sample.values);
    for figures in samples.chain([&mut measurement.metrics]) {
        figures.retain(|_, value| value.is_finite());
    }
    Ok(measurement)
}

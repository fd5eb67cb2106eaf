//! The simulated side of a validation: the experiment that the measured results record, run again.

use std::path::Path;

use flushlab_experiment::{Library, Options};
use flushlab_lab::Plan;
use flushlab_measure::{InputError, Record, Source};
use flushlab_report::Report;
use flushlab_settings::{Nanos, Value};

use super::run_into;
use crate::Registry;
use crate::cli::Failure;
use crate::cli::console::Progress;

/// The one key that is fitted, and only against PostgreSQL.
pub(super) const COST: &str = "workload.cpu_per_txn";
/// A lone client's latency rises one for one with the cost, so each step leaves little.
const FIT_STEPS: usize = 3;

pub(super) struct Simulator<'a> {
    pub library: &'a Library,
    pub registry: &'a Registry,
    pub measured: &'a Path,
    pub machine: &'a str,
    pub jobs: usize,
    /// See [`as_it_ran`].
    pub set: Vec<String>,
}

impl Simulator<'_> {
    pub(super) fn run(&self, cost: Option<&Value>, out: &Path) -> Result<Report, Failure> {
        run_into(out, self.plan(cost, Vec::new())?, |plan| {
            let progress = Progress::start("simulating", plan.runs());
            plan.run(&self.registry.simulator(), self.jobs, &|| progress.advance())
        })
    }

    /// The executor's cost with which one client of the baseline is as fast as it was measured to be.
    pub(super) fn fit(&self, measured: &Record) -> Result<Value, Failure> {
        let latency = |record: &Record| {
            lone_latency(record).ok_or_else(|| {
                let cause =
                    "the baseline has no result with one client, to fit the executor's cost on";
                InputError::new(self.measured.display().to_string(), cause)
            })
        };
        let wanted = latency(measured)?;
        let only = vec!["workload.clients=1".to_owned(), format!("variant={}", measured.baseline)];
        let as_value = |micros: f64| Value::Time(Nanos::micros(micros.round() as u64));
        let mut cost = wanted / 2.0;
        for _ in 0..FIT_STEPS {
            let plan = self.plan(Some(&as_value(cost)), only.clone())?;
            let results = plan.run(&self.registry.simulator(), self.jobs, &|| ());
            crate::cli::ending::conclude(results.failed_points())?;
            cost = (cost + wanted - latency(&results.to_record())?).max(0.0);
        }
        Ok(as_value(cost))
    }

    fn plan(&self, cost: Option<&Value>, only: Vec<String>) -> Result<Plan, InputError> {
        let cost = cost.map(|cost| format!("{COST}={cost}"));
        let set = self.set.iter().cloned().chain(cost).collect();
        let machine = Some(self.machine.to_owned());
        let options = Options { on: Some(Source::Sim), machine, set, only, ..Options::default() };
        let study = self.library.study(&self.measured.display().to_string(), &options)?;
        Plan::new(study, &self.registry.simulator())
    }
}

/// What the simulator must be told to do as a native run does with the same settings: its backends are
/// pinned threads, and the executor's stand-in touches no memory, so it has no cache to refill.
/// Simulated repeats differ little, so there are few.
pub(super) fn as_it_ran(measured: &Record) -> Vec<String> {
    if measured.source != Source::Native {
        return vec!["run.repeats=1".to_owned()];
    }
    let is_everywhere = |key, value: &str| {
        let mut values = measured.points.iter().map(|point| measured.setting(point, key));
        values.all(|found| found.is_some_and(|found| found.to_string() == value))
    };
    let meanings =
        [("run.backends", "processes", "mapping-threads"), ("run.pinning", "auto", "spread")];
    let meant = meanings.into_iter().filter(|(key, written, _)| is_everywhere(key, written));
    let flags = meant.map(|(key, _, meant)| format!("{key}={meant}"));
    flags.chain(["hardware.cpu.cache_refill=0", "run.repeats=2"].map(str::to_owned)).collect()
}

/// The microseconds of a transaction at the baseline's points with one client.
fn lone_latency(record: &Record) -> Option<f64> {
    let lone = record.points.iter().filter(|point| {
        point.variant == record.baseline
            && record.setting(point, "workload.clients") == Some(&Value::Count(1))
    });
    let latencies: Vec<_> =
        lone.filter_map(|point| Some(1e6 / point.estimate("tps")?.mean)).collect();
    (!latencies.is_empty()).then(|| latencies.iter().sum::<f64>() / latencies.len() as f64)
}

//! The check of a real run for what takes CPU time from it: other load, and a control group's quota.

use flushlab_measure::{RunResult, Warning};
use flushlab_native::{CpuQuota, LoadWatch};

/// The warning for a quota that can stop a run's threads.
pub fn throttling(quota: Option<CpuQuota>) -> Option<String> {
    quota.filter(|quota| quota.can_throttle()).map(|quota| {
        format!(
            "A control group limits this process to {quota}. Once that is used, all of its threads \
             stop until the next period, which lowers throughput and lengthens tail latencies. Lift \
             the quota, or limit the CPUs with a cpuset or taskset instead."
        )
    })
}

/// Carries out `run`, and adds what else ran meanwhile to its measurement.
pub(super) fn watched(run: impl FnOnce() -> RunResult) -> RunResult {
    let watch = LoadWatch::start();
    let mut measurement = run()?;
    if let Some(load) = watch.read() {
        let percent = (load.processors * 100.0).round() as u64;
        measurement.counters.insert("other_load_percent".to_owned(), percent);
        measurement.warnings.extend(load.is_disturbing.then_some(Warning::Disturbed));
    }
    measurement.warnings.extend(throttling(CpuQuota::of_process()).map(Warning::Other));
    Ok(measurement)
}

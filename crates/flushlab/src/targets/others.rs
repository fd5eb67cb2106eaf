//! The check of a real run for what takes CPU time from it: other load, and a control group's quota.

use flushlab_lab::Measurement;
use flushlab_native::{CpuQuota, LoadWatch};

/// It holds no figure, so that it is said once for all the points that it concerns.
pub(crate) const DISTURBED: &str = "Other programs, or a hypervisor's other guests, took this host's \
    processors during a run; other_load_percent in results.json says how much of one. Stop them, or \
    keep flushlab to idle processors with taskset, and run again.";

/// The warning for a quota that can stop a run's threads.
pub(crate) fn throttling(quota: Option<CpuQuota>) -> Option<String> {
    quota.filter(|quota| quota.can_throttle()).map(|quota| {
        format!(
            "A control group limits this process to {quota}. Once that is used, all of its threads \
             stop until the next period, which lowers throughput and lengthens tail latencies. Lift \
             the quota, or limit the CPUs with a cpuset or taskset instead."
        )
    })
}

/// Carries out `run`, and adds what else ran meanwhile to its measurement.
pub(super) fn watched(
    run: impl FnOnce() -> Result<Measurement, String>,
) -> Result<Measurement, String> {
    let watch = LoadWatch::start();
    let mut measurement = run()?;
    if let Some(load) = watch.read() {
        let percent = (load.processors * 100.0).round() as u64;
        measurement.counters.insert("other_load_percent".to_owned(), percent);
        measurement.warnings.extend(load.is_disturbing.then(|| DISTURBED.to_owned()));
    }
    measurement.warnings.extend(throttling(CpuQuota::of_process()));
    Ok(measurement)
}

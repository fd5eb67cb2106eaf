//! The engine on each platform, as the harness sees it.

mod levers;
mod native;
mod others;
mod postgres;
mod sim;
mod watched;

use std::env;
use std::sync::LazyLock;

use flushlab_engine::{Plan, Report};
use flushlab_lab::{Checkpoint, Measurement, Prepared, Refusal, Sample, Wait};
use flushlab_native::Host;
use flushlab_settings::{Bytes, Settings};
pub(crate) use native::NativeTarget;
pub(crate) use others::{DISTURBED, throttling};
pub(crate) use postgres::PostgresTarget;
pub(crate) use sim::SimTarget;
pub(crate) use watched::{BACKEND, Watched, device_name, role};

/// Makes a real run of either kind stop and clean up.
pub(crate) fn interrupt() {
    flushlab_native::interrupt();
    flushlab_postgres::interrupt();
}

fn prepared(plan: &Plan, mut notes: Vec<String>) -> Prepared {
    notes.extend_from_slice(plan.notes());
    let mut prepared = Prepared::default();
    prepared.shrink = plan.shrink();
    prepared.strongest_shrink = plan.strongest_shrink();
    prepared.notes = notes;
    prepared.seconds = plan.expected_wall_time().as_seconds();
    prepared.memory = plan.expected_memory().0;
    prepared
}

/// No filesystem refuses anything then, and a thread's error ends the run as text.
fn fills_namespace(reason: &str) -> bool {
    reason.contains("no space is left on the NVMe namespace")
}

/// A path that its probe could not run is unsupported, and its warnings become notes.
fn probed(
    settings: &Settings,
    warnings: Result<Vec<String>, String>,
) -> Result<Vec<String>, Refusal> {
    let path = settings.get("wal.io").map(ToString::to_string).unwrap_or_default();
    warnings.map_err(|reason| Refusal::Unsupported(format!("wal.io = {path}: {reason}")))
}

fn measurement(report: Report, knows_run_queues: bool) -> Measurement {
    let all: u64 = report.usage.waits.iter().map(|wait| wait.total.0).sum();
    let transactions = report.counters.get("backend_transactions").copied().unwrap_or(0);
    let us_per_txn = |nanos: u64| nanos as f64 / 1e3 / transactions as f64;
    let waits = report.usage.waits.iter().filter(|time| time.total.0 > 0 && transactions > 0);

    let mut measurement = Measurement::default();
    measurement.waits.extend(waits.map(|time| {
        let mut wait = Wait::default();
        wait.wait_event_type = time.event.class().name().to_owned();
        wait.wait_event = time.event.name().to_owned();
        wait.share = time.total.0 as f64 / all as f64;
        wait.us_per_txn = us_per_txn(time.total.0);
        wait.run_queue_us_per_txn = knows_run_queues.then(|| us_per_txn(time.run_queue.0));
        wait
    }));
    measurement.series.extend(report.series.into_iter().map(|interval| {
        let mut sample = Sample::default();
        (sample.time_s, sample.values) = (interval.end.as_seconds(), interval.values);
        sample
    }));
    measurement.checkpoints.extend(report.checkpoints.iter().map(|times| {
        let mut checkpoint = Checkpoint::default();
        checkpoint.start_s = times.start.map(|time| time.as_seconds());
        checkpoint.end_s = times.end.map(|time| time.as_seconds());
        checkpoint
    }));
    measurement
        .latency_histogram
        .extend(report.latencies.iter().map(|&(top, count)| (top.0, count)));
    measurement.metrics = report.metrics;
    measurement.counters = report.counters;
    measurement.extrapolated = report.extrapolated;
    measurement.warnings = report.warnings;
    measurement
}

/// All the memory that this process may use, if the host tells.
fn host_memory() -> Option<Bytes> {
    static MEMORY: LazyLock<Option<Bytes>> =
        LazyLock::new(|| Host::inspect(&env::temp_dir()).ok()?.memory);
    *MEMORY
}

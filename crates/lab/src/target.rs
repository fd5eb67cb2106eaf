//! What the harness asks of whatever runs a point: the simulator, or this host.

use std::collections::BTreeMap;

use flushlab_settings::{SettingError, Settings};
use serde::{Deserialize, Serialize};

/// Runs points. The harness knows nothing else about platforms or the engine.
pub trait Target: Sync {
    /// Where its numbers come from. Only simulated points run side by side.
    fn source(&self) -> Source;

    /// Checks a point's complete settings, quickly and without running anything.
    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal>;

    /// Runs a prepared point once. An error is the reason why the run failed, or one
    /// from [`disk_full`].
    fn run(&self, settings: &Settings, seed: u64) -> Result<Measurement, String>;

    /// The name of every metric that a run may report. A wait event of the target's own is
    /// declared here, as `wait_share.TYPE.EVENT`.
    fn metrics(&self) -> Vec<String>;

    /// Facts about the host that its numbers depend on, by name. A simulator has none.
    fn host(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }
}

pub(crate) const DISK_FULL: &str = "a device filled up: ";

/// The error for a run that ended for want of space. That is a finding, and not a failure.
pub fn disk_full(cause: &str) -> String {
    format!("{DISK_FULL}{cause}")
}

/// Where a result comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Source {
    /// The simulator.
    Sim,
    /// flushlab's own code on real hardware.
    Native,
    /// Real PostgreSQL on real hardware.
    Postgres,
    /// Another program's output, read by `flushlab import`.
    Imported,
}

/// How a point will be run.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Prepared {
    /// What `run.shrink` resolves to.
    pub shrink: u64,
    /// If that was `auto`: the strongest faithful shrink. The harness may then ask for any power of
    /// two up to it, so that compared points share one.
    pub strongest_shrink: Option<u64>,
    /// What a reader must know, such as where this host differs from the experiment's machine.
    /// Equal notes of several points are shown once.
    pub notes: Vec<String>,
    /// Roughly how long a run takes on the host, or 0 if that is unknown. It enters no result.
    pub seconds: f64,
    /// Roughly how many bytes of the host's memory a run needs, likewise.
    pub memory: u64,
    /// Keys that have no effect on this real target, besides the machine's. Of points that differ
    /// only in those, one is run.
    pub idle_keys: Vec<String>,
    /// Keys whose default the target can't honour. That passes only while nobody asks for it.
    pub refused_if_set: Vec<SettingError>,
}

/// Why a point will not run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The settings are wrong, so nothing runs at all.
    Invalid(SettingError),
    /// This target cannot do it, for this reason. The point is recorded as unsupported.
    Unsupported(String),
}

/// What one run measured. Times and rates are at full scale, whatever the shrink.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Measurement {
    /// Finite figures by column name, such as `tps`. What was not measured is absent.
    pub metrics: BTreeMap<String, f64>,
    /// Raw counts over the part that was really run, such as `transactions`.
    pub counters: BTreeMap<String, u64>,
    /// The backends' time by cause.
    pub waits: Vec<Wait>,
    /// Transaction latencies: the highest nanoseconds of each non-empty bucket, and its count.
    pub latency_histogram: Vec<(u64, u64)>,
    /// Figures over time.
    pub series: Vec<Sample>,
    /// The checkpoints during the series.
    pub checkpoints: Vec<Checkpoint>,
    /// Whether whole checkpoint cycles stand for a longer `run.duration`.
    pub extrapolated: bool,
    /// Reasons to doubt the figures, each with its remedy. Equal ones of several runs are shown once.
    pub warnings: Vec<String>,
    /// How busy each resource was. Only the runs of `explain` look.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<crate::Resource>,
}

/// The backends' time under one wait event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Wait {
    /// PostgreSQL's `wait_event_type`.
    pub wait_event_type: String,
    /// PostgreSQL's `wait_event`.
    pub wait_event: String,
    /// Its part of all the backends' time, from 0 to 1.
    pub share: f64,
    /// Microseconds for each transaction. It is 0, and not stored, where only the share is known.
    #[serde(skip_serializing_if = "is_unknown")]
    pub us_per_txn: f64,
    /// The part of `us_per_txn` spent waiting for a processor, where that is known.
    pub run_queue_us_per_txn: Option<f64>,
}

fn is_unknown(us_per_txn: &f64) -> bool {
    *us_per_txn == 0.0
}

/// One interval of a time series.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Sample {
    /// When the interval ends, in seconds from the start of the measurement.
    pub time_s: f64,
    /// Figures by column name, such as `tps`.
    pub values: BTreeMap<String, f64>,
}

/// One checkpoint, in seconds from the start of the measurement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Checkpoint {
    /// When it started. `None` if that was during the warm-up.
    pub start_s: Option<f64>,
    /// When it was complete. `None` if the measurement ended first.
    pub end_s: Option<f64>,
}

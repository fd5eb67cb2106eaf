//! What the harness asks of whatever runs a point: the simulator, or this host.

use std::collections::BTreeMap;

use flushlab_settings::{SettingError, Settings};
use serde::{Deserialize, Serialize};

use crate::RunResult;
use crate::control::Control;
use crate::problems::RunError;

/// Runs points. The harness knows nothing else about platforms or the engine.
pub trait Target: Sync {
    /// Where its numbers come from. Only simulated points run side by side.
    fn source(&self) -> Source;

    /// Checks a point's complete settings, quickly and without running anything.
    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal>;

    /// Runs a prepared point once. It reports its progress to `control`, and stops if that is cancelled.
    fn run(&self, settings: &Settings, seed: u64, control: &Control) -> RunResult;

    /// Facts about the host that its numbers depend on, by name. A simulator has none.
    fn host(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }
}

/// Where a result comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// The simulator.
    #[default]
    Sim,
    /// flushlab's own code on real hardware.
    Native,
    /// Real PostgreSQL on real hardware.
    Postgres,
    /// Another program's output, read by `flushlab import`.
    Imported,
}

impl Source {
    /// As `--on` and the `source` column spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sim => "sim",
            Self::Native => "native",
            Self::Postgres => "postgres",
            Self::Imported => "imported",
        }
    }

    /// What its numbers are called: simulated, measured or imported.
    pub fn label(self) -> &'static str {
        match self {
            Self::Sim => "simulated",
            Self::Native | Self::Postgres => "measured",
            Self::Imported => "imported",
        }
    }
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
    /// The bytes of a simulated machine's memory that the run keeps from the page cache.
    pub reserved_memory: u64,
    /// Whether the workload never reads its WAL back, so that a simulation need not keep the bytes.
    pub only_writes_wal: bool,
    /// Keys that have no effect on this real target, besides the machine's. Of points that differ
    /// only in those, one is run.
    pub idle_keys: Vec<String>,
}

impl Prepared {
    /// A point that runs at this `shrink`, and of which no more is known.
    pub fn new(shrink: u64, notes: Vec<String>) -> Self {
        Self { shrink, notes, ..Self::default() }
    }
}

/// Why a point will not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The settings are wrong, so nothing runs at all.
    Invalid(SettingError),
    /// This target cannot do it, for this reason. The point is recorded as unsupported.
    Unsupported(String),
}

impl From<SettingError> for Refusal {
    fn from(error: SettingError) -> Self {
        Self::Invalid(error)
    }
}

impl From<Refusal> for RunError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid(error) => Self::Failed(error.to_string()),
            Refusal::Unsupported(reason) => Self::Failed(reason),
        }
    }
}

/// What the names of [`build_fact`]s start with.
pub const BUILD_FACT: &str = "build of ";

/// The fact for [`Target::host`] that tells one build of a measured program from
/// another, by a hash in hexadecimal. Runs that differ in it are never resumed or merged together.
pub fn build_fact(program: &str, hash: &str) -> (String, String) {
    (format!("{BUILD_FACT}{program}"), format!("{hash:.16}"))
}

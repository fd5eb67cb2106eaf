//! The registered workloads and strategies on each platform, as the harness sees them.
//!
//! This is where the generic code is compiled for the simulator and for real hardware.

#![forbid(unsafe_code)]

mod disturbance;
mod hardware_uses;
mod levers;
mod native;
mod on_platform;
mod postgres;
mod probed;
mod registry;
mod sim;

use std::env;
use std::sync::LazyLock;

pub use disturbance::throttling;
use flushlab_measure::Refusal;
use flushlab_native::Host;
use flushlab_settings::{Bytes, Settings};
pub use probed::Probed;
pub use registry::Registry;
pub use sim::SimTarget;

/// A path that its probe could not run is unsupported, and its warnings become notes.
fn probed(
    settings: &Settings,
    warnings: Result<Vec<String>, String>,
) -> Result<Vec<String>, Refusal> {
    let text = |key| settings.get(key).map(ToString::to_string).unwrap_or_default();
    let key = if text("workload.script") == "io" { "workload.io.api" } else { "wal.io" };
    warnings.map_err(|reason| Refusal::Unsupported(format!("{key} = {}: {reason}", text(key))))
}

/// All the memory that this process may use, if the host tells.
fn host_memory() -> Option<Bytes> {
    static MEMORY: LazyLock<Option<Bytes>> =
        LazyLock::new(|| Host::inspect(&env::temp_dir()).ok()?.memory);
    *MEMORY
}

//! Workloads: what runs on a machine, simulated or real, and how it is measured.
//!
//! A [`Workload`] declares its keys, metrics and wait events, and has code that is generic over the
//! platform. Most hand a loop to [`Context::run_clients`], which places the threads, paces them and
//! measures them. The manual's page on workloads has a complete example.
//!
//! This crate also holds the microbenchmarks `io`, `lock` and `mmap-faults`. It knows no experiment.

#![forbid(unsafe_code)]

mod arrivals;
mod clients;
mod config;
mod context;
mod hardware;
mod io;
mod lock;
#[doc(hidden)]
#[allow(missing_docs, reason = "only flushlab's own workloads use these parts one by one")]
pub mod meters;
mod mmap_faults;
mod placement;
mod registry;
mod schedule;
mod scripts;
mod watchdog;

pub use arrivals::Arrivals;
pub use clients::{Client, prepare_clients};
pub use config::{Clients, Run};
pub use context::{Context, Job};
use flushlab_measure::{Measurement, Prepared, Refusal};
use flushlab_platform::{Platform, Volumes, WaitEvent};
use flushlab_settings::{Key, Settings};
pub use hardware::{Clock, DeviceSpeed, Hardware, PeriodicCommit};
pub use io::Io;
pub use lock::{Lock, LockTiming};
pub use mmap_faults::MmapFaults;
pub use placement::Affinity;
pub use registry::Workloads;
pub use schedule::Schedule;

/// A value of `workload.script`. It is written once, and runs on the simulator and on real hardware.
pub trait Workload: Send + Sync + 'static {
    /// What `workload.script` calls it.
    fn name(&self) -> &str;

    /// Its own keys. They apply only where it is chosen.
    fn keys(&self) -> Vec<Key> {
        Vec::new()
    }

    /// The metrics that it reports besides those of [`Context::run_clients`], so that figures and
    /// claims may name them. An ending such as `_ms`, `_bytes` or `_per_txn` gives the unit.
    fn metrics(&self) -> Vec<String> {
        Vec::new()
    }

    /// The wait events that it books time to, so that figures and claims may name them.
    fn wait_events(&self) -> Vec<WaitEvent> {
        Vec::new()
    }

    /// The storage that it uses. The keys of that storage then apply to it.
    fn storage(&self) -> Storage {
        Storage::None
    }

    /// Checks a point's settings before anything runs. The default suits a workload that calls
    /// [`Context::run_clients`], and is [`prepare_clients`].
    fn prepare(&self, settings: &Settings, hardware: &Hardware) -> Result<Prepared, Refusal> {
        prepare_clients(settings, hardware)
    }

    /// Tries what it needs of the machine's storage, in empty directories, and returns warnings for
    /// the results. An [`Unsupported`](std::io::ErrorKind::Unsupported) error marks the point as
    /// unsupported. It is not called for a workload without [storage](Self::storage).
    fn probe<P: Platform>(
        &self,
        _volumes: &Volumes<P::Directory>,
        _settings: &Settings,
        _hardware: &Hardware,
    ) -> std::io::Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Runs a point once, as the first thread of a fresh machine.
    fn run<P: Platform>(&self, context: &Context<P>) -> std::io::Result<Measurement>;
}

/// What a workload does with the machine's storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Storage {
    /// Nothing.
    None,
    /// It uses [`Context::volumes`], so the keys of the devices and the filesystem apply.
    Files,
    /// It also opens a WAL there, so the `wal.*` keys apply, and its I/O path is tried before the run.
    Wal,
}

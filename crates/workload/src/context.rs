//! What a workload is given to run with.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use flushlab_engine::Strategies;
use flushlab_measure::{Control, Measurement, RunError};
use flushlab_platform::{Platform, ThreadSpec, Volumes};
use flushlab_settings::{Section, Settings};

use crate::config::{Clients, Run};
use crate::hardware::Hardware;
use crate::meters::Scoreboard;
use crate::placement::Affinity;
use crate::schedule::Schedule;

pub(crate) type Body<P> = dyn Fn(&Context<P>) -> io::Result<Measurement> + Send + Sync;

/// One run of one workload, as the target that starts the machine sees it.
#[doc(hidden)]
pub struct Job<P: Platform> {
    pub(crate) body: Arc<Body<P>>,
    pub(crate) metrics: Vec<String>,
    pub(crate) settings: Settings,
    pub(crate) hardware: Hardware,
    pub(crate) strategies: Strategies<P>,
    pub(crate) control: Control,
    pub(crate) is_disk_full: AtomicBool,
}

impl<P: Platform> Job<P> {
    /// The machine's first thread.
    pub fn run(self: Arc<Self>, volumes: Volumes<P::Directory>) -> io::Result<Measurement> {
        (self.body)(&Context { job: Arc::clone(&self), volumes })
            .inspect_err(|error| self.note(error))
    }

    /// The error of a run that ended for this `reason`. `ran_out` says that the platform itself
    /// refused a write for want of space.
    pub fn error(&self, reason: String, ran_out: bool) -> RunError {
        if self.control.is_cancelled() {
            RunError::Cancelled
        } else if ran_out || self.is_disk_full.load(SeqCst) {
            RunError::DiskFull(reason)
        } else {
            RunError::Failed(reason)
        }
    }

    fn note(&self, error: &io::Error) {
        self.is_disk_full.fetch_or(error.kind() == io::ErrorKind::StorageFull, SeqCst);
    }
}

/// A run's settings, its machine and its directories.
pub struct Context<P: Platform> {
    job: Arc<Job<P>>,
    volumes: Volumes<P::Directory>,
}

impl<P: Platform> Context<P> {
    /// The value of every key.
    pub fn settings(&self) -> &Settings {
        &self.job.settings
    }

    /// The value of `workload.clients`.
    pub fn clients(&self) -> usize {
        Clients::read(self.settings()).clients
    }

    /// The machine.
    pub fn hardware(&self) -> &Hardware {
        &self.job.hardware
    }

    /// Two empty directories: one on the data device, and one on the WAL's.
    pub fn volumes(&self) -> &Volumes<P::Directory> {
        &self.volumes
    }

    /// The registered strategies, for opening a WAL.
    pub fn strategies(&self) -> &Strategies<P> {
        &self.job.strategies
    }

    /// Describes the run's `index`th thread, placed as `run.server_sockets` and `run.pinning` say.
    /// The clients have the first indexes.
    pub fn thread(&self, name: &str, index: usize) -> io::Result<ThreadSpec> {
        let affinity = Affinity::of_server(&Run::read(self.settings()), self.hardware());
        Ok(affinity.map_err(io::Error::other)?.thread(name, index))
    }

    /// Starts a thread whose error ends the whole run, as a PANIC stops PostgreSQL.
    pub fn spawn<T: Send + 'static>(
        &self,
        spec: ThreadSpec,
        body: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> P::Join<T> {
        let (job, name) = (Arc::clone(&self.job), spec.name.clone());
        P::spawn(spec, move || {
            body().unwrap_or_else(|error| {
                job.note(&error);
                P::halt(&format!("{name}: {error}"))
            })
        })
    }

    pub(crate) fn declared_metrics(&self) -> &[String] {
        &self.job.metrics
    }

    #[doc(hidden)]
    pub fn scoreboard(&self, schedule: Schedule, stopwatches: usize) -> Arc<Scoreboard<P>> {
        Arc::new(Scoreboard::new(schedule, stopwatches, self.job.control.clone()))
    }
}

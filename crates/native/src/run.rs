//! One run: a fresh folder, a first thread, and cleaning up after both.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io};

use flushlab_platform::{Directory, PciAddress, ThreadSpec, Volumes};
use tempfile::TempDir;

use crate::file::is_full;
use crate::pci::Consent;
use crate::team::{Ending, Team};
use crate::{NativeDirectory, Pinning, compute, lock, os, spawn};

/// Runs code on [`Native`](crate::Native) in a folder of its own. Runs in one process share nothing
/// but the hardware and [`interrupt`](crate::interrupt).
#[derive(Clone, Debug)]
pub struct NativeRun {
    scratch: PathBuf,
    seed: u64,
    doomed: Option<PciAddress>,
    pinning: Pinning,
    found_disk_full: bool,
}

/// Why a run gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NativeError {
    /// The scratch directory is missing, or nothing can be made in it.
    #[error("cannot use the scratch directory {}: {cause}", path.display())]
    #[non_exhaustive]
    Scratch {
        /// The scratch directory.
        path: PathBuf,
        /// What the host said.
        cause: io::Error,
    },
    /// A thread called `halt`, for this reason.
    #[error("the run halted: {0}")]
    Halted(String),
    /// A thread panicked.
    #[error("the run halted: {0}")]
    Panicked(String),
    /// [`interrupt`](crate::interrupt) was called.
    #[error("the run was interrupted")]
    Interrupted,
    /// The run succeeded, but its folder is still there.
    #[error("cannot remove the run's folder {}: {cause}", path.display())]
    #[non_exhaustive]
    Cleanup {
        /// The folder.
        path: PathBuf,
        /// What the host said.
        cause: io::Error,
    },
}

impl NativeRun {
    /// A run whose folder will be made under `scratch`, which must exist.
    pub fn new(scratch: &Path) -> Self {
        Self {
            scratch: scratch.to_owned(),
            seed: 0,
            doomed: None,
            pinning: Pinning::default(),
            found_disk_full: false,
        }
    }

    /// Seeds the threads' generators. The schedule stays the kernel's.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Agrees that the log may take the NVMe controller at `address`, if there is one, and
    /// **destroy its contents**. Each run finds it empty.
    #[must_use]
    pub fn destroying_nvme(self, address: Option<PciAddress>) -> Self {
        Self { doomed: address, ..self }
    }

    /// Runs `body` on a new thread, with two empty folders on the scratch directory's device.
    /// However it ends, any remaining threads are halted and joined, and the folders are removed.
    ///
    /// The process's soft limit on open files is raised to the hard one, since each of a thousand
    /// backends may open files of its own.
    pub fn run<T: Send + 'static>(
        &mut self,
        body: impl FnOnce(Volumes<NativeDirectory>) -> T + Send + 'static,
    ) -> Result<T, NativeError> {
        self.pinning = Pinning::default();
        self.found_disk_full = false;
        let team = Team::register().ok_or(NativeError::Interrupted)?;
        let (folder, mut volumes) = make_folder(&self.scratch)
            .inspect_err(|cause| self.found_disk_full = is_full(cause))
            .map_err(|cause| NativeError::Scratch { path: self.scratch.clone(), cause })?;
        volumes.wal.consent = self.doomed.map(Consent::for_one_run);
        os::raise_open_file_limit();
        // Calibrated now, before the run's own threads compete with it.
        compute::steps_per_nanosecond();

        let result = run_threads(&team, self.seed, move || body(volumes));
        self.pinning = lock(&team.pinning).clone();
        self.found_disk_full = team.found_disk_full.load(Relaxed);
        let path = folder.path().to_owned();
        let removed = folder.close().map_err(|cause| NativeError::Cleanup { path, cause });
        result.and_then(|value| removed.map(|()| value))
    }

    /// Whether the threads of the last [`run`](Self::run) got their placements.
    pub fn pinning(&self) -> &Pinning {
        &self.pinning
    }

    /// Whether the last [`run`](Self::run) was refused space, by the filesystem or by a quota.
    pub fn found_disk_full(&self) -> bool {
        self.found_disk_full
    }
}

fn make_folder(scratch: &Path) -> io::Result<(TempDir, Volumes<NativeDirectory>)> {
    let scratch = scratch.canonicalize()?;
    // The library's message would name the folder that it failed to make, which nobody knows.
    let folder = tempfile::Builder::new().prefix("flushlab-").tempdir_in(scratch);
    let folder = folder.map_err(|cause| io::Error::from(cause.kind()))?;
    let volume = |name: &str| {
        let path = folder.path().join(name);
        fs::create_dir(&path)?;
        NativeDirectory::open(path)
    };
    let volumes = Volumes::new(volume("data")?, volume("wal")?);
    NativeDirectory::open(folder.path())?.sync()?;
    Ok((folder, volumes))
}

fn run_threads<T: Send + 'static>(
    team: &Arc<Team>,
    seed: u64,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<T, NativeError> {
    let own_team = Arc::clone(team);
    let first = spawn::start(Some(Arc::clone(team)), seed, ThreadSpec::new("main"), move || {
        let value = body();
        own_team.stop(Ending::Finished);
        value
    });
    let first = first.map_err(NativeError::Halted)?;
    match team.join() {
        Ending::Finished => Ok(first.take().expect("the first thread returned")),
        Ending::Halted(reason) => Err(NativeError::Halted(reason)),
        Ending::Panicked(message) => Err(NativeError::Panicked(message)),
        Ending::Panicking(thread) => {
            Err(NativeError::Panicked(spawn::describe_panic(&thread, None)))
        }
        Ending::Interrupted => Err(NativeError::Interrupted),
    }
}

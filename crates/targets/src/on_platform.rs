//! The registered workloads and strategies, compiled for one platform.

use std::io;
use std::sync::Arc;

use flushlab_engine::Strategies;
use flushlab_platform::{Platform, Volumes};
use flushlab_settings::{Key, Settings};
use flushlab_workload::{Hardware, Io, Lock, MmapFaults, Storage, Workloads};

pub(crate) struct OnPlatform<P: Platform> {
    pub workloads: Workloads<P>,
    pub strategies: Strategies<P>,
}

impl<P: Platform> OnPlatform<P> {
    pub(crate) fn built_in() -> Self {
        let mut workloads = flushlab_pgbench::workloads();
        workloads.register(Arc::new(MmapFaults), &[]).expect("the names differ");
        workloads.register(Arc::new(Lock), &[]).expect("the names differ");
        workloads.register(Arc::new(Io), &[]).expect("the names differ");
        Self { workloads, strategies: Strategies::built_in() }
    }

    pub(crate) fn keys(&self) -> Vec<Key> {
        flushlab_pgbench::keys(&self.workloads, &self.strategies)
    }

    /// Whether the WAL's path and commit protocol are flushlab's own, which never read what they wrote.
    pub(crate) fn has_built_in_wal(&self, settings: &Settings) -> bool {
        Strategies::<P>::built_in().wal.check(settings).is_ok()
    }

    pub(crate) fn uses_storage(&self, settings: &Settings) -> bool {
        self.workloads.chosen(settings).is_ok_and(|workload| workload.storage != Storage::None)
    }

    /// Tries what the workload needs of a machine's storage, and returns the warnings.
    pub(crate) fn probe(
        &self,
        volumes: Volumes<P::Directory>,
        settings: &Settings,
        hardware: &Hardware,
    ) -> io::Result<Vec<String>> {
        let workload = self.workloads.chosen(settings).map_err(io::Error::other)?;
        let mut warnings = (workload.probe)(&volumes, settings, hardware)?;
        if workload.storage == Storage::Wal {
            warnings.extend(self.strategies.wal.probe(volumes.wal, settings)?);
        }
        Ok(warnings)
    }
}

impl<P: Platform> Clone for OnPlatform<P> {
    fn clone(&self) -> Self {
        Self { workloads: self.workloads.clone(), strategies: self.strategies.clone() }
    }
}

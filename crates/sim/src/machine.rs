//! A machine to simulate: the `hardware.*` keys, read and checked.

use flushlab_numa::{CpuConfig, MemoryConfig, NetworkConfig, SchedulerConfig, Topology};
use flushlab_settings::condition::on;
use flushlab_settings::{Bytes, Key, Nanos, Section, SettingError, Settings};
use flushlab_storage::{Storage, StorageConfig};

use crate::host::SimHost;
use crate::work::Build;

/// The constants of the models. The default is a generic server of 2 sockets, each with 4 cores of
/// 2 threads.
#[derive(Clone, Debug)]
pub struct Machine {
    pub(crate) cpu: CpuConfig,
    pub(crate) memory: MemoryConfig,
    pub(crate) scheduler: SchedulerConfig,
    pub(crate) network: NetworkConfig,
    build: Build,
    pub(crate) storage: StorageConfig,
    pub(crate) topology: Topology,
}

impl Machine {
    /// Every `hardware.*` key.
    pub fn keys() -> Vec<Key> {
        let models = [
            CpuConfig::keys(),
            MemoryConfig::keys(),
            SchedulerConfig::keys(),
            NetworkConfig::keys(),
            StorageConfig::keys(),
        ];
        models.into_iter().flatten().map(|key| key.only_when(on(["sim"]))).collect()
    }

    /// The keys that describe how the software on it was built.
    pub fn build_keys() -> Vec<Key> {
        Build::keys().into_iter().map(|key| key.only_when(on(["sim"]))).collect()
    }

    /// Reads the `hardware.*` keys, and checks them against each other and the models' limits.
    pub fn read(settings: &Settings) -> Result<Self, SettingError> {
        let cpu = CpuConfig::read(settings);
        Ok(Self {
            topology: Topology::new(&cpu)?,
            storage: StorageConfig::read(settings, cpu.sockets)?,
            memory: MemoryConfig::read(settings),
            scheduler: SchedulerConfig::read(settings),
            network: NetworkConfig::read(settings),
            build: Build::read(settings),
            cpu,
        })
    }

    /// The machine for a run whose tables and durations are divided by `shrink`. Memory, caches,
    /// capacities, dirty thresholds and the kernel's intervals are divided too, and no cost is.
    ///
    /// # Panics
    ///
    /// If `shrink` is 0.
    #[must_use]
    pub fn shrunk(mut self, shrink: u64) -> Self {
        self.memory.size = self.memory.size / shrink;
        self.storage = self.storage.shrunk(shrink);
        self
    }

    /// The number of sockets.
    pub fn sockets(&self) -> u32 {
        self.cpu.sockets
    }

    /// The number of cores in each socket.
    pub fn cores_per_socket(&self) -> u32 {
        self.cpu.cores_per_socket
    }

    /// The number of hardware threads in each core.
    pub fn threads_per_core(&self) -> u32 {
        self.cpu.threads_per_core
    }

    /// The clock rate in GHz.
    pub fn ghz(&self) -> f64 {
        self.cpu.ghz
    }

    /// Its processors.
    pub fn cpu(&self) -> &CpuConfig {
        &self.cpu
    }

    /// How many times longer PostgreSQL's code takes than in an optimised build.
    pub fn build_slowdown(&self) -> f64 {
        self.build.slowdown
    }

    /// Its kernel's costs for threads and processes.
    pub fn scheduler(&self) -> &SchedulerConfig {
        &self.scheduler
    }

    /// What its messages cost.
    pub fn network(&self) -> &NetworkConfig {
        &self.network
    }

    /// Its page cache, filesystem and devices.
    pub fn storage(&self) -> &StorageConfig {
        &self.storage
    }

    /// About how long the slower of its devices takes over a small, durable write.
    pub fn slowest_write(&self) -> Nanos {
        self.storage.slowest_write()
    }

    /// Whether a device can fill up.
    pub fn may_fill(&self) -> bool {
        self.storage.capacity().is_some()
    }

    /// The most that it can be [shrunk](Self::shrunk) and behave alike, and what more would do.
    pub fn strongest_shrink(&self) -> (u64, String) {
        Storage::<SimHost>::strongest_shrink(&self.storage, self.memory.size)
    }

    /// The most dirty data that its kernel allows.
    pub fn dirty_limit(&self) -> Bytes {
        Storage::<SimHost>::dirty_limit(&self.storage, self.memory.size)
    }

    /// On ZFS: the dirty data that starts a transaction group.
    pub fn group_size(&self) -> Option<Bytes> {
        Storage::<SimHost>::group_size(&self.storage, self.memory.size)
    }

    /// The memory of all sockets together.
    pub fn memory(&self) -> Bytes {
        self.memory.size
    }
}

impl Default for Machine {
    fn default() -> Self {
        Self::read(&Settings::default()).expect("the defaults agree with each other")
    }
}

//! The workloads and strategies that experiments can name, for both platforms.

use std::path::Path;
use std::sync::Arc;

use flushlab_cache::design::Design;
use flushlab_clog::locking::Locking;
use flushlab_engine::Strategies;
use flushlab_measure::Target;
use flushlab_native::Native;
use flushlab_platform::PciAddress;
use flushlab_postgres::Postgres;
use flushlab_settings::{Condition, Key, Kind, SettingError, Settings};
use flushlab_sim::{Machine, Sim};
use flushlab_wal::path::IoPath;
use flushlab_wal::protocol::CommitProtocol;
use flushlab_wal::reservation::Reservation;
use flushlab_workload::{Storage, Workload};

use crate::hardware_uses;
use crate::native::NativeTarget;
use crate::on_platform::OnPlatform;
use crate::postgres::PostgresTarget;
use crate::sim::SimTarget;

/// The workloads and strategies, and with them the keys, that a `flushlab` binary knows.
///
/// Each is written once and registered once. It then runs on the simulator and on real
/// hardware, and its own keys can be set and swept like any other. They apply only where it is
/// chosen. Each method fails if the name or one of its keys is taken, or if a key's
/// condition names a key or a value that does not exist.
#[derive(Clone)]
pub struct Registry {
    pub(crate) sim: OnPlatform<Sim>,
    pub(crate) native: OnPlatform<Native>,
}

impl Registry {
    /// Those that come with flushlab.
    pub fn standard() -> Self {
        Self { sim: OnPlatform::built_in(), native: OnPlatform::built_in() }
    }

    /// Adds a value of `workload.script`.
    pub fn register_workload(&mut self, workload: impl Workload) -> Result<(), SettingError> {
        let (workload, known) = (Arc::new(workload), self.keys());
        self.sim.workloads.register(Arc::clone(&workload), &known)?;
        self.native.workloads.register(workload, &known)?;
        self.check_conditions()
    }

    /// Adds a value of `wal.io`.
    pub fn register_wal_path(&mut self, path: impl IoPath + Clone) -> Result<(), SettingError> {
        self.sim.strategies.wal.register_path(path.clone())?;
        self.native.strategies.wal.register_path(path)?;
        self.check_conditions()
    }

    /// Adds a value of `wal.commit_protocol`.
    pub fn register_commit_protocol(
        &mut self,
        protocol: impl CommitProtocol + Clone,
    ) -> Result<(), SettingError> {
        self.sim.strategies.wal.register_protocol(protocol.clone())?;
        self.native.strategies.wal.register_protocol(protocol)?;
        self.check_conditions()
    }

    /// Adds a value of `wal.reservation`.
    pub fn register_wal_reservation(
        &mut self,
        reservation: impl Reservation + Clone,
    ) -> Result<(), SettingError> {
        self.sim.strategies.wal.register_reservation(reservation.clone())?;
        self.native.strategies.wal.register_reservation(reservation)?;
        self.check_conditions()
    }

    /// Adds a value of `clog.locking`.
    pub fn register_clog_locking(
        &mut self,
        locking: impl Locking + Clone,
    ) -> Result<(), SettingError> {
        self.sim.strategies.clog.register(locking.clone())?;
        self.native.strategies.clog.register(locking)?;
        self.check_conditions()
    }

    /// Adds a value of `catalog.cache`.
    pub fn register_catalog_cache(
        &mut self,
        design: impl Design + Clone,
    ) -> Result<(), SettingError> {
        self.sim.strategies.cache.register(design.clone())?;
        self.native.strategies.cache.register(design)?;
        self.check_conditions()
    }

    /// Every key but the harness's own two, `machine` and `run.repeats`.
    pub fn keys(&self) -> Vec<Key> {
        let declared = [
            self.sim.keys(),
            Machine::keys(),
            Machine::build_keys(),
            flushlab_crash::keys(),
            Postgres::keys(),
        ];
        let without_files = self.sim.workloads.iter().filter(|(_, it)| it.storage == Storage::None);
        let without_files = without_files.map(|(script, _)| script.to_owned()).collect();
        let uses_files = Condition::IsNot("workload.script".to_owned(), without_files);
        let with_use = |key: Key| {
            let condition = hardware_uses::condition(key.name(), &uses_files);
            key.only_when(condition)
        };
        let mut keys: Vec<_> = declared.into_iter().flatten().map(with_use).collect();
        // An outside strategy may use any setting, and any part of the machine.
        for (chooser, names) in self.outside_strategies() {
            keys.iter_mut().for_each(|key| key.admit_strategies(&chooser, &names));
        }
        // So may an outside workload use any part of the storage that it declares.
        let built_in = OnPlatform::<Sim>::built_in().workloads.iter().count();
        for (script, workload) in self.sim.workloads.iter().skip(built_in) {
            let is_used = |name: &str| match workload.storage {
                Storage::None => false,
                Storage::Files => name.starts_with("hardware."),
                _ => name.starts_with("hardware.") || name.starts_with("wal."),
            };
            for key in keys.iter_mut().filter(|key| is_used(key.name())) {
                key.admit_strategies("workload.script", &[script.to_owned()]);
            }
        }
        keys
    }

    /// The names of the strategies that are not built in, under the key that chooses them.
    fn outside_strategies(&self) -> Vec<(String, Vec<String>)> {
        let built_in = Strategies::<Sim>::built_in().keys();
        let added = |key: Key| {
            let standard = built_in.iter().find(|standard| standard.name() == key.name())?;
            let Kind::Choice(names) = key.kind() else { return None };
            let names = names.iter().filter(|name| standard.parse(name).is_err());
            Some((key.name().to_owned(), names.cloned().collect()))
        };
        self.sim.strategies.keys().into_iter().filter_map(added).collect()
    }

    fn check_conditions(&self) -> Result<(), SettingError> {
        let keys = self.keys();
        keys.iter().try_for_each(|key| {
            let blame = |error| format!("its condition can't be tested: {error}");
            key.condition()
                .check(&keys)
                .map_err(|error| SettingError::new(key.name(), blame(error)))
        })
    }
}

/// What only the command line and the tests use.
#[doc(hidden)]
impl Registry {
    /// The name of every metric that a run on any platform may report.
    pub fn metrics(&self) -> Vec<String> {
        let others = flushlab_crash::METRICS.into_iter().chain(flushlab_postgres::METRICS);
        self.sim.workloads.metrics().into_iter().chain(others.map(String::from)).collect()
    }

    pub fn simulator(&self) -> SimTarget {
        SimTarget(self.sim.clone())
    }

    pub fn simulated_strategies(&self) -> &Strategies<Sim> {
        &self.sim.strategies
    }

    pub fn native_strategies(&self) -> &Strategies<Native> {
        &self.native.strategies
    }

    /// Is the child process of a crash test on real hardware.
    #[doc(hidden)]
    pub fn serve_crash_child(&self) -> std::io::Result<()> {
        flushlab_crash::serve_child(self.native_strategies())
    }

    /// `doomed` is the NVMe controller that a run may overwrite. It must come from this invocation's
    /// command line, and never from a file.
    pub fn native_target(&self, scratch: &Path, doomed: Option<PciAddress>) -> Box<dyn Target> {
        Box::new(NativeTarget::new(self.native.clone(), scratch, doomed))
    }

    pub fn postgres_target(&self, scratch: &Path) -> Box<dyn Target> {
        let postgres = Postgres::new(self.keys(), scratch);
        Box::new(PostgresTarget { postgres, native: self.native_target(scratch, None) })
    }

    /// Tries the log's path as a native run would, and returns its warnings or why it can't run.
    pub fn probe_natively(
        &self,
        scratch: &Path,
        settings: &Settings,
    ) -> Result<Vec<String>, String> {
        NativeTarget::new(self.native.clone(), scratch, None).probe(settings)
    }
}

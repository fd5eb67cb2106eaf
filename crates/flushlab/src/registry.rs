//! The strategies that experiments can name, for both platforms.

use std::path::Path;

use flushlab_cache::design::Design;
use flushlab_clog::locking::Locking;
use flushlab_engine::Strategies;
use flushlab_lab::Target;
use flushlab_native::Native;
use flushlab_platform::PciAddress;
use flushlab_postgres::Postgres;
use flushlab_settings::{Key, Kind, SettingError, Settings};
use flushlab_sim::{Machine, Sim};
use flushlab_wal::path::IoPath;
use flushlab_wal::protocol::CommitProtocol;

use crate::hardware_uses;
use crate::targets::{NativeTarget, PostgresTarget, SimTarget};

/// The strategies, and with them the keys, that a `flushlab` binary knows.
///
/// A strategy is written once and registered once. It then runs on the simulator and on real
/// hardware, and its own keys can be set and swept like any other. They apply only where it is
/// chosen. Each method fails if the strategy's name or one of its keys is taken, or if a key's
/// condition names a key or a value that does not exist.
#[derive(Clone)]
pub struct Registry {
    pub(crate) sim: Strategies<Sim>,
    pub(crate) native: Strategies<Native>,
}

impl Registry {
    /// Those that come with flushlab.
    pub fn standard() -> Self {
        Self { sim: Strategies::built_in(), native: Strategies::built_in() }
    }

    /// Adds a value of `wal.io`.
    pub fn register_wal_path(&mut self, path: impl IoPath + Clone) -> Result<(), SettingError> {
        self.sim.wal.register_path(path.clone())?;
        self.native.wal.register_path(path)?;
        self.check_conditions()
    }

    /// Adds a value of `wal.commit_protocol`.
    pub fn register_commit_protocol(
        &mut self,
        protocol: impl CommitProtocol + Clone,
    ) -> Result<(), SettingError> {
        self.sim.wal.register_protocol(protocol.clone())?;
        self.native.wal.register_protocol(protocol)?;
        self.check_conditions()
    }

    /// Adds a value of `clog.locking`.
    pub fn register_clog_locking(
        &mut self,
        locking: impl Locking + Clone,
    ) -> Result<(), SettingError> {
        self.sim.clog.register(locking.clone())?;
        self.native.clog.register(locking)?;
        self.check_conditions()
    }

    /// Adds a value of `catalog.cache`.
    pub fn register_catalog_cache(
        &mut self,
        design: impl Design + Clone,
    ) -> Result<(), SettingError> {
        self.sim.cache.register(design.clone())?;
        self.native.cache.register(design)?;
        self.check_conditions()
    }

    /// Every key but the harness's own two, `machine` and `run.repeats`.
    pub fn keys(&self) -> Vec<Key> {
        let declared = [self.sim.keys(), Machine::keys(), flushlab_crash::keys(), Postgres::keys()];
        let with_use = |key: Key| {
            let condition = hardware_uses::condition(key.name());
            key.only_when(condition)
        };
        let mut keys: Vec<_> = declared.into_iter().flatten().map(with_use).collect();
        // An outside strategy may use any setting, and any part of the machine.
        for (chooser, names) in self.outside_strategies() {
            keys.iter_mut().for_each(|key| key.admit_strategies(&chooser, &names));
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
        self.sim.keys().into_iter().filter_map(added).collect()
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

    /// Public only for this crate's tests.
    #[doc(hidden)]
    pub fn sim_target(&self) -> Box<dyn Target> {
        Box::new(self.simulator())
    }

    pub(crate) fn simulator(&self) -> SimTarget {
        SimTarget(self.sim.clone())
    }

    pub(crate) fn postgres_target(&self, scratch: &Path) -> Box<dyn Target> {
        let postgres = Postgres::new(self.keys(), scratch);
        Box::new(PostgresTarget { postgres, native: self.native_target(scratch) })
    }

    /// Public only for this crate's tests.
    #[doc(hidden)]
    pub fn native_target(&self, scratch: &Path) -> Box<dyn Target> {
        self.native_target_destroying(scratch, None)
    }

    /// Tries the log's path as a native run would, and returns its warnings or why it can't run.
    pub(crate) fn probe_natively(
        &self,
        scratch: &Path,
        settings: &Settings,
    ) -> Result<Vec<String>, String> {
        NativeTarget::new(self.native.clone(), scratch, None).probe(settings)
    }

    /// `doomed` must come from this invocation's command line, and never from a file.
    pub(crate) fn native_target_destroying(
        &self,
        scratch: &Path,
        doomed: Option<PciAddress>,
    ) -> Box<dyn Target> {
        Box::new(NativeTarget::new(self.native.clone(), scratch, doomed))
    }
}

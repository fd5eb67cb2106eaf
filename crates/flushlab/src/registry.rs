//! The strategies that experiments can name, for both platforms.

use std::path::Path;

use flushlab_cache::design::Design;
use flushlab_clog::locking::Locking;
use flushlab_engine::Strategies;
use flushlab_lab::Target;
use flushlab_native::Native;
use flushlab_platform::PciAddress;
use flushlab_postgres::Postgres;
use flushlab_settings::{Key, SettingError, Settings};
use flushlab_sim::{Machine, Sim};
use flushlab_wal::path::IoPath;
use flushlab_wal::protocol::CommitProtocol;

use crate::targets::{NativeTarget, PostgresTarget, SimTarget};

/// The strategies, and with them the keys, that a `flushlab` binary knows.
///
/// A strategy is written once and registered once. It then runs on the simulator and on real
/// hardware, and its own keys can be set and swept like any other. Each method fails if the
/// strategy's name, or one of its keys, is taken.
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
        self.native.wal.register_path(path)
    }

    /// Adds a value of `wal.commit_protocol`.
    pub fn register_commit_protocol(
        &mut self,
        protocol: impl CommitProtocol + Clone,
    ) -> Result<(), SettingError> {
        self.sim.wal.register_protocol(protocol.clone())?;
        self.native.wal.register_protocol(protocol)
    }

    /// Adds a value of `clog.locking`.
    pub fn register_clog_locking(
        &mut self,
        locking: impl Locking + Clone,
    ) -> Result<(), SettingError> {
        self.sim.clog.register(locking.clone())?;
        self.native.clog.register(locking)
    }

    /// Adds a value of `catalog.cache`.
    pub fn register_catalog_cache(
        &mut self,
        design: impl Design + Clone,
    ) -> Result<(), SettingError> {
        self.sim.cache.register(design.clone())?;
        self.native.cache.register(design)
    }

    pub(crate) fn keys(&self) -> Vec<Key> {
        [self.sim.keys(), Machine::keys(), flushlab_crash::keys(), Postgres::keys()].concat()
    }

    pub(crate) fn sim_target(&self) -> Box<dyn Target> {
        Box::new(self.simulator())
    }

    pub(crate) fn simulator(&self) -> SimTarget {
        SimTarget(self.sim.clone())
    }

    pub(crate) fn postgres_target(&self, scratch: &Path) -> Box<dyn Target> {
        let postgres = Postgres::new(self.keys(), scratch);
        Box::new(PostgresTarget { postgres, native: self.native_target(scratch) })
    }

    pub(crate) fn native_target(&self, scratch: &Path) -> Box<dyn Target> {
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

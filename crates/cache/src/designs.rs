//! The table of designs that settings choose from by name.

use std::sync::Arc;

use flushlab_platform::Threads;
use flushlab_settings::{Key, Section, SettingError, Settings, StrategyTable};

use crate::Config;
use crate::design::{
    Design, Local, LocalLocked, Setup, SharedLockFree, SharedPartitioned, SharedRwLock, Store,
};

/// The designs known on one platform. Fill one for each platform that is to run them.
pub struct Designs<P: Threads> {
    registered: StrategyTable<dyn Registered<P>>,
}

impl<P: Threads> Designs<P> {
    /// `local`, `local-locked`, `shared-rwlock`, `shared-partitioned` and `shared-lock-free`.
    pub fn built_in() -> Self {
        let mut designs = Self { registered: StrategyTable::new("catalog.cache") };
        let registered = [
            designs.register(Local),
            designs.register(LocalLocked),
            designs.register(SharedRwLock),
            designs.register(SharedPartitioned),
            designs.register(SharedLockFree),
        ];
        debug_assert!(registered.iter().all(Result::is_ok));
        designs
    }

    /// Adds a value of `catalog.cache`. It fails if the name is taken, or if one of its keys is
    /// already declared differently. Designs may share a key.
    pub fn register(&mut self, design: impl Design) -> Result<(), SettingError> {
        let (name, keys) = (design.name().to_owned(), design.keys());
        self.registered.add(&name, keys, Arc::new(design), &Config::keys())
    }

    /// The values of `catalog.cache`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.registered.iter().map(|(name, _)| name)
    }

    /// The keys of [`Config`], with the registered names as choices, and every design's own keys.
    pub fn keys(&self) -> Vec<Key> {
        self.registered.keys(Config::keys())
    }

    /// Checks the settings together, without touching anything.
    pub fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        self.choose(settings).map(drop)
    }

    pub(crate) fn choose(&self, settings: &Settings) -> Result<&dyn Registered<P>, SettingError> {
        let design = self.registered.find(&Config::read(settings).cache)?;
        design.check(settings)?;
        Ok(design)
    }
}

impl<P: Threads> Clone for Designs<P> {
    fn clone(&self) -> Self {
        Self { registered: self.registered.clone() }
    }
}

/// A [`Design`] with its platform fixed, which lets it be a trait object.
pub(crate) trait Registered<P: Threads>: Send + Sync {
    fn check(&self, settings: &Settings) -> Result<(), SettingError>;
    fn open(&self, setup: &Setup<'_>) -> Box<dyn Store>;
}

impl<P: Threads, D: Design> Registered<P> for D {
    fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        Design::check(self, settings)
    }

    fn open(&self, setup: &Setup<'_>) -> Box<dyn Store> {
        Design::open::<P>(self, setup)
    }
}

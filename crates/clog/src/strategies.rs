//! The table of locking strategies that settings choose from by name.

use std::io;
use std::sync::Arc;

use flushlab_platform::Platform;
use flushlab_settings::{Key, Section, SettingError, Settings, StrategyTable};

use crate::Config;
use crate::costs::Costs;
use crate::locking::{Atomic, Banked, Exclusive, Granular, GroupUpdate, Locking, Setup, Updater};

/// The strategies known on one platform. Fill one for each platform that is to run them.
pub struct Strategies<P: Platform> {
    entries: StrategyTable<dyn Entry<P>>,
}

impl<P: Platform> Strategies<P> {
    /// `exclusive`, `group-update`, `granular`, `atomic` and `banked`.
    pub fn built_in() -> Self {
        let mut strategies = Self { entries: StrategyTable::new("clog.locking") };
        let registered = [
            strategies.register(Exclusive),
            strategies.register(GroupUpdate),
            strategies.register(Granular),
            strategies.register(Atomic),
            strategies.register(Banked),
        ];
        debug_assert!(registered.iter().all(Result::is_ok));
        strategies
    }

    /// Adds a value of `clog.locking`. It fails if the name is taken, or if one of its keys is
    /// already declared differently. Strategies may share a key.
    pub fn register(&mut self, locking: impl Locking) -> Result<(), SettingError> {
        let (name, keys) = (locking.name().to_owned(), locking.keys());
        self.entries.add(&name, keys, Arc::new(locking), &Config::keys())
    }

    /// The keys of [`Config`], with the registered names as choices, and every strategy's own keys.
    pub fn keys(&self) -> Vec<Key> {
        self.entries.keys([Config::keys(), Costs::keys()].concat())
    }

    /// Checks the settings together, without touching anything.
    pub fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        self.choose(settings).map(drop)
    }

    pub(crate) fn choose(&self, settings: &Settings) -> Result<&dyn Entry<P>, SettingError> {
        let config = Config::read(settings);
        let entry = self.entries.find(&config.locking)?;
        config.check(entry.is_banked())?;
        entry.check(settings)?;
        Ok(entry)
    }
}

impl<P: Platform> Clone for Strategies<P> {
    fn clone(&self) -> Self {
        Self { entries: self.entries.clone() }
    }
}

/// A [`Locking`] with its platform fixed, which lets it be a trait object.
pub(crate) trait Entry<P: Platform>: Send + Sync {
    fn check(&self, settings: &Settings) -> Result<(), SettingError>;
    fn is_banked(&self) -> bool;
    fn open(&self, setup: &Setup<'_>) -> io::Result<Box<dyn Updater<P>>>;
}

impl<P: Platform, L: Locking> Entry<P> for L {
    fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        Locking::check(self, settings)
    }

    fn is_banked(&self) -> bool {
        Locking::is_banked(self)
    }

    fn open(&self, setup: &Setup<'_>) -> io::Result<Box<dyn Updater<P>>> {
        Locking::open(self, setup)
    }
}

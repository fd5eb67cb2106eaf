//! The table of locking strategies that settings choose from by name.

use std::io;
use std::sync::Arc;

use flushlab_platform::Platform;
use flushlab_settings::{Key, Section, SettingError, Settings, strategy_keys};

use crate::Config;
use crate::costs::Costs;
use crate::locking::{Atomic, Banked, Exclusive, Granular, GroupUpdate, Locking, Setup, Updater};

const KEY: &str = "clog.locking";

/// The strategies known on one platform. Fill one for each platform that is to run them.
pub struct Strategies<P: Platform> {
    entries: Vec<Arc<dyn Entry<P>>>,
}

impl<P: Platform> Strategies<P> {
    /// `exclusive`, `group-update`, `granular`, `atomic` and `banked`.
    pub fn built_in() -> Self {
        let mut strategies = Self { entries: Vec::new() };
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
        // Users may write a name in either case and with `_`, so those must not tell two apart.
        let plain = |name: &str| name.to_ascii_lowercase().replace('_', "-");
        let name = Locking::name(&locking);
        if self.names().any(|known| plain(known) == plain(name)) {
            return Err(SettingError::new(KEY, format!("`{name}` is already registered")));
        }
        let others = self.entries.iter().flat_map(|entry| entry.keys());
        let known: Vec<_> = Config::keys().into_iter().chain(others).collect();
        let clashes = |key: &Key| known.iter().any(|old| old.name() == key.name() && old != key);
        if let Some(key) = Locking::keys(&locking).into_iter().find(clashes) {
            return Err(SettingError::new(key.name(), "this key is already registered"));
        }
        self.entries.push(Arc::new(locking));
        Ok(())
    }

    /// The keys of [`Config`], with the registered names as choices, and every strategy's own keys.
    pub fn keys(&self) -> Vec<Key> {
        let offer = |key: Key| if key.name() == KEY { key.with_choices(self.names()) } else { key };
        let common: Vec<_> = Config::keys().into_iter().map(offer).chain(Costs::keys()).collect();
        let mut own =
            strategy_keys(KEY, self.entries.iter().map(|entry| (entry.name(), entry.keys())));
        own.retain(|key| common.iter().all(|common| common.name() != key.name()));
        [common, own].concat()
    }

    /// Checks the settings together, without touching anything.
    pub fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        self.choose(settings).map(drop)
    }

    pub(crate) fn choose(&self, settings: &Settings) -> Result<&dyn Entry<P>, SettingError> {
        let config = Config::read(settings);
        let Some(entry) = self.entries.iter().find(|entry| entry.name() == config.locking) else {
            let names = self.names().collect::<Vec<_>>().join(", ");
            let cause = format!("`{}` is not one of {names}", config.locking);
            return Err(SettingError::new(KEY, cause));
        };
        config.check(entry.is_banked())?;
        entry.check(settings)?;
        Ok(entry.as_ref())
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.name())
    }
}

impl<P: Platform> Clone for Strategies<P> {
    fn clone(&self) -> Self {
        Self { entries: self.entries.clone() }
    }
}

/// A [`Locking`] with its platform fixed, which lets it be a trait object.
pub(crate) trait Entry<P: Platform>: Send + Sync {
    fn name(&self) -> &str;
    fn keys(&self) -> Vec<Key>;
    fn check(&self, settings: &Settings) -> Result<(), SettingError>;
    fn is_banked(&self) -> bool;
    fn open(&self, setup: &Setup<'_>) -> io::Result<Box<dyn Updater<P>>>;
}

impl<P: Platform, L: Locking> Entry<P> for L {
    fn name(&self) -> &str {
        Locking::name(self)
    }

    fn keys(&self) -> Vec<Key> {
        Locking::keys(self)
    }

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

//! The table of designs that settings choose from by name.

use std::sync::Arc;

use flushlab_platform::Threads;
use flushlab_settings::{Key, Section, SettingError, Settings, strategy_keys};

use crate::Config;
use crate::design::{
    Design, Local, LocalLocked, Setup, SharedLockFree, SharedPartitioned, SharedRwLock, Store,
};

const KEY: &str = "catalog.cache";

/// The designs known on one platform. Fill one for each platform that is to run them.
pub struct Designs<P: Threads> {
    registered: Vec<Arc<dyn Registered<P>>>,
}

impl<P: Threads> Designs<P> {
    /// `local`, `local-locked`, `shared-rwlock`, `shared-partitioned` and `shared-lock-free`.
    pub fn built_in() -> Self {
        let mut designs = Self { registered: Vec::new() };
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
        // Users may write a name in either case and with `_`, so those must not tell two apart.
        let plain = |name: &str| name.to_ascii_lowercase().replace('_', "-");
        let name = Design::name(&design);
        if self.names().any(|known| plain(known) == plain(name)) {
            return Err(SettingError::new(KEY, format!("`{name}` is already registered")));
        }
        let others = self.registered.iter().flat_map(|design| design.keys());
        let known: Vec<_> = Config::keys().into_iter().chain(others).collect();
        let clashes = |key: &Key| known.iter().any(|old| old.name() == key.name() && old != key);
        if let Some(key) = Design::keys(&design).into_iter().find(clashes) {
            return Err(SettingError::new(key.name(), "this key is already registered"));
        }
        self.registered.push(Arc::new(design));
        Ok(())
    }

    /// The values of `catalog.cache`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.registered.iter().map(|design| design.name())
    }

    /// The keys of [`Config`], with the registered names as choices, and every design's own keys.
    pub fn keys(&self) -> Vec<Key> {
        let offer = |key: Key| if key.name() == KEY { key.with_choices(self.names()) } else { key };
        let common: Vec<_> = Config::keys().into_iter().map(offer).collect();
        let mut own =
            strategy_keys(KEY, self.registered.iter().map(|design| (design.name(), design.keys())));
        own.retain(|key| common.iter().all(|common| common.name() != key.name()));
        [common, own].concat()
    }

    /// Checks the settings together, without touching anything.
    pub fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        self.choose(settings).map(drop)
    }

    pub(crate) fn choose(&self, settings: &Settings) -> Result<&dyn Registered<P>, SettingError> {
        let name = Config::read(settings).cache;
        let Some(design) = self.registered.iter().find(|design| design.name() == name) else {
            let names = self.names().collect::<Vec<_>>().join(", ");
            return Err(SettingError::new(KEY, format!("`{name}` is not one of {names}")));
        };
        design.check(settings)?;
        Ok(design.as_ref())
    }
}

impl<P: Threads> Clone for Designs<P> {
    fn clone(&self) -> Self {
        Self { registered: self.registered.clone() }
    }
}

/// A [`Design`] with its platform fixed, which lets it be a trait object.
pub(crate) trait Registered<P: Threads>: Send + Sync {
    fn name(&self) -> &str;
    fn keys(&self) -> Vec<Key>;
    fn check(&self, settings: &Settings) -> Result<(), SettingError>;
    fn open(&self, setup: &Setup<'_>) -> Box<dyn Store>;
}

impl<P: Threads, D: Design> Registered<P> for D {
    fn name(&self) -> &str {
        Design::name(self)
    }

    fn keys(&self) -> Vec<Key> {
        Design::keys(self)
    }

    fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        Design::check(self, settings)
    }

    fn open(&self, setup: &Setup<'_>) -> Box<dyn Store> {
        Design::open::<P>(self, setup)
    }
}

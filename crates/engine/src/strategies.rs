//! Every strategy that settings can choose by name, on one platform.

use flushlab_platform::Platform;
use flushlab_settings::{Condition, Key, Section, SettingError, Settings};

use crate::{conditions, version};

/// The strategies of the engine's parts.
#[non_exhaustive]
pub struct Strategies<P: Platform> {
    /// The log's I/O paths, commit protocols and reservations.
    pub wal: flushlab_wal::Strategies<P>,
    /// The commit log's ways of locking.
    pub clog: flushlab_clog::Strategies<P>,
    /// The catalog cache's designs.
    pub cache: flushlab_cache::Designs<P>,
}

impl<P: Platform> Strategies<P> {
    /// Those that come with flushlab.
    pub fn built_in() -> Self {
        Self {
            wal: flushlab_wal::Strategies::built_in(),
            clog: flushlab_clog::Strategies::built_in(),
            cache: flushlab_cache::Designs::built_in(),
        }
    }

    /// The keys of the engine, its parts and their strategies.
    pub fn keys(&self) -> Vec<Key> {
        let used = |keys: Vec<Key>, condition: fn(&str) -> Condition| {
            keys.iter().map(|key| key.clone().only_when(condition(key.name()))).collect()
        };
        [
            vec![version::key()],
            crate::config::keys(),
            used(self.wal.keys(), conditions::of_wal),
            used(self.clog.keys(), conditions::of_clog),
            used(self.cache.keys(), conditions::of_cache),
        ]
        .into_iter()
        .flatten()
        .map(version::with_defaults)
        .collect()
    }

    /// Checks the parts' settings, without touching anything.
    pub fn check(&self, settings: &Settings) -> Result<(), SettingError> {
        self.wal.check(settings)?;
        self.cache.check(settings)?;
        crate::transaction::LockConfig::read(settings).check()?;
        self.clog.check(settings)
    }
}

impl<P: Platform> Clone for Strategies<P> {
    fn clone(&self) -> Self {
        Self { wal: self.wal.clone(), clog: self.clog.clone(), cache: self.cache.clone() }
    }
}

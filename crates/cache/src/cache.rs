//! Opening the caches, and what concerns them as a whole.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flushlab_platform::Threads;
use flushlab_settings::{Section, SettingError, Settings};

use crate::counters::{Count, Tally};
use crate::design::{Context, Setup, Store};
use crate::{Catalog, Config, Counters, Designs, Key, Memory, Session, TableId};

/// How to open a [`Cache`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    settings: Settings,
    /// How many slots there are for [`Cache::connect`]. The default is 100.
    pub sessions: usize,
    /// What long use has left in the caches, the most useful first. Each slot's first session finds
    /// as much of it as fits. The default is nothing.
    pub warm: Vec<Key>,
}

impl Options {
    /// Takes the values of [`Designs::keys`] from `settings`.
    pub fn new(settings: Settings) -> Self {
        Self { settings, sessions: 100, warm: Vec::new() }
    }
}

/// A catalog with the caches over it. Threads use it through a [`Session`].
pub struct Cache<P: Threads> {
    catalog: Catalog,
    config: Config,
    store: Box<dyn Store>,
    tallies: Box<[Tally]>,
    alterations: AtomicU64,
    catch_ups: AtomicU64,
    platform: PhantomData<P>,
}

impl<P: Threads> Cache<P> {
    /// Puts the design that the settings name over `catalog`. It takes no simulated time.
    pub fn open(
        designs: &Designs<P>,
        catalog: Catalog,
        options: Options,
    ) -> Result<Self, SettingError> {
        let Options { settings, sessions, warm } = &options;
        let config = Config::read(settings);
        let setup =
            Setup { settings, config: &config, sessions: *sessions, catalog: &catalog, warm };
        Ok(Self {
            store: designs.choose(settings)?.open(&setup),
            tallies: (0..*sessions).map(|_| Tally::default()).collect(),
            alterations: AtomicU64::new(0),
            catch_ups: AtomicU64::new(0),
            platform: PhantomData,
            catalog,
            config,
        })
    }

    /// One backend's access. A slot must have one session at a time. A private cache ends with its
    /// session, so the slot's next one starts cold.
    ///
    /// # Panics
    ///
    /// If `slot` is not below [`Options::sessions`].
    pub fn connect(&self, slot: usize) -> Session<'_, P> {
        let sessions = self.tallies.len();
        assert!(slot < sessions, "the cache has {sessions} slots, so none is numbered {slot}");
        let tally = &self.tallies[slot];
        let context = Context { slot, catalog: &self.catalog, config: &self.config, tally };
        Session::new(self.store.connect(context), tally)
    }

    /// Changes a table's definition, invalidates its entries, and returns its new version.
    ///
    /// `catch_up` is given the slot of each session that is falling behind. It should wake that
    /// session if it is idle, to accept its invalidations before it loses its whole cache.
    ///
    /// # Panics
    ///
    /// If there is no such table.
    pub fn alter(&self, table: TableId, catch_up: &dyn Fn(usize)) -> u32 {
        // The catalog changes first, or a session could reload the old entry after dropping it.
        let version = self.catalog.alter(table);
        let keys: Vec<_> = self.catalog.keys_of(table).collect();
        self.store.invalidate(&keys, &|slot| {
            self.catch_ups.fetch_add(1, Relaxed);
            catch_up(slot);
        });
        self.alterations.fetch_add(1, Relaxed);
        version
    }

    /// What the caches copy.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// What they have done so far.
    pub fn counters(&self) -> Counters {
        let sum = |count: fn(&Tally) -> &Count| self.tallies.iter().map(|t| count(t).get()).sum();
        Counters {
            lookups: sum(|tally| &tally.lookups),
            misses: sum(|tally| &tally.misses),
            evictions: sum(|tally| &tally.evictions),
            resets: sum(|tally| &tally.resets),
            alterations: self.alterations.load(Relaxed),
            catch_ups: self.catch_ups.load(Relaxed),
        }
    }

    /// What they hold now.
    pub fn memory(&self) -> Memory {
        let private = self.tallies.iter().map(Tally::held).collect();
        Memory { private, shared: self.store.shared_bytes() }
    }
}

//! The catalog as the engine uses it: its tables, the look-ups of each statement, and DDL.
//!
//! The caches themselves are `flushlab_cache`'s. Omitted: relation locks, so DDL blocks nobody; the
//! log records of DDL; and cached plans, with their memory and their invalidation.

mod config;
mod ddl;
mod estimate;
mod lookups;
mod reader;
mod tables;

use std::io;

pub(crate) use config::keys;
use config::{Start, Usage};
pub(crate) use ddl::alter_tables;
use flushlab_cache::{Cache, Catalog, Designs, Key, Options};
use flushlab_platform::{Nanos, Platform};
use flushlab_settings::{Section, Settings};
use lookups::CONNECTION_ROWS;
pub use lookups::{Query, Verb};
pub(crate) use reader::Reader;
use tables::Tables;

use crate::config::Config;

/// About what a hit's own instructions take on real hardware: see the look-up benchmark.
const REAL_HIT: Nanos = Nanos(30);

/// What the clients' statements ask of the catalog.
pub struct Statements {
    /// Those on pgbench's tables.
    pub queries: Vec<Query>,
    /// Whether they also query the `workload.relations` further tables.
    pub touch_relations: bool,
    pub are_prepared: bool,
}

/// A run's settings that concern the catalog.
#[derive(Clone, Debug)]
pub struct CatalogConfig {
    usage: Usage,
    cache: flushlab_cache::Config,
    tables: Tables,
    queries: Vec<Query>,
    prewarm: bool,
    is_prepared: bool,
    touches_relations: bool,
    /// What a look-up takes of the executor's computing, since that includes it. The simulator
    /// charges nothing for a hit's instructions, so there nothing is taken.
    hit: Nanos,
}

impl CatalogConfig {
    pub fn new(settings: &Settings, statements: Statements, is_real: bool) -> Self {
        let usage = Usage::read(settings);
        let touches_relations = statements.touch_relations;
        Self {
            tables: Tables::new(&usage, touches_relations || usage.ddl_rate > 0.0),
            cache: flushlab_cache::Config::read(settings),
            prewarm: Start::read(settings).prewarm,
            // A new connection has to prepare its statements again.
            is_prepared: statements.are_prepared && !usage.reconnect,
            hit: if is_real { REAL_HIT } else { Nanos::ZERO },
            queries: statements.queries,
            touches_relations,
            usage,
        }
    }

    pub fn has_ddl(&self) -> bool {
        self.usage.ddl_rate > 0.0
    }

    /// How many tables the statements choose among, if they do.
    pub fn touched_relations(&self) -> Option<u32> {
        self.touches_relations.then_some(self.usage.relations)
    }

    /// Turns a number from 0 up to 1 into a query of one of those tables.
    pub fn draw_query(&self, uniform: f64) -> Query {
        self.tables.draw(uniform)
    }

    /// All that a long run looks up, the most useful first.
    fn warm_keys(&self, catalog: &Catalog) -> Vec<Key> {
        let (mut warm, mut keys) = (Vec::new(), Vec::new());
        let first = self.touches_relations.then(|| self.tables.query(0));
        for &query in self.queries.iter().chain(&first) {
            lookups::list(catalog, query, false, &mut keys);
            warm.append(&mut keys);
        }
        if self.usage.reconnect {
            warm.extend(CONNECTION_ROWS.map(Key::built_in));
        }
        for number in 1..self.touched_relations().unwrap_or(0) {
            warm.extend(lookups::own_keys(catalog, self.tables.query(number)));
        }
        warm
    }
}

/// Makes the catalog and the caches that a run starts from.
pub(crate) fn open<P: Platform>(config: &Config, designs: &Designs<P>) -> io::Result<Cache<P>> {
    let (catalog, mut options) =
        (config.catalog.tables.create(), Options::new(config.settings.clone()));
    options.sessions = config.backends;
    if config.catalog.prewarm {
        options.warm = config.catalog.warm_keys(&catalog);
    }
    Cache::open(designs, catalog, options)
        .map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))
}

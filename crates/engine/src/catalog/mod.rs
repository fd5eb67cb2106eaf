//! The catalog as the engine uses it: its tables, the look-ups of each statement, and DDL.
//!
//! The caches themselves are `flushlab_cache`'s. Omitted: the log records of DDL, and
//! cached plans, with their memory and their invalidation.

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
use flushlab_cache::{Cache, Catalog, Designs, Key, Options, Shape, TableId};
use flushlab_platform::{Nanos, Platform};
use flushlab_settings::{Section, Settings};
use lookups::CONNECTION_ROWS;
pub use lookups::{Query, Verb};
pub(crate) use reader::Reader;
use tables::Tables;

use crate::config::Config;
use crate::transaction::RelationId;

/// About what a hit's own instructions take on real hardware: see the look-up benchmark.
const REAL_HIT: Nanos = Nanos(30);

/// What the clients' statements ask of the catalog.
pub struct Statements {
    /// The tables that they name. Each takes one id, from 0, and its partitions the next.
    pub tables: Vec<Shape>,
    /// Those on these tables.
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
            tables: Tables::new(
                statements.tables,
                &usage,
                touches_relations || usage.ddl_rate > 0.0,
            ),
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

    pub fn reconnects(&self) -> bool {
        self.usage.reconnect
    }

    /// Whether statements are parsed and planned only once.
    pub fn is_prepared(&self) -> bool {
        self.is_prepared
    }

    /// How many partitions a query of the further tables scans: 0 if they are plain tables.
    pub fn scanned_partitions(&self) -> u32 {
        let all = self.tables.per_parent.min(self.tables.count);
        if self.usage.pruning { all.min(1) } else { all }
    }

    /// The indexes of each of the further tables.
    pub fn indexes(&self) -> u32 {
        self.usage.indexes
    }

    /// Whether some session takes relation locks that conflict with the statements'.
    pub(crate) fn has_strong_locks(&self) -> bool {
        self.has_ddl() && self.usage.ddl_locks
    }

    /// Calls `lock` with each relation that a query opens. The planner opens all of a table's indexes,
    /// and a prepared SELECT only the one that it scans.
    pub(crate) fn relations_of(&self, query: Query, mut lock: impl FnMut(RelationId)) {
        let indexes = self.tables.indexes_of(query.table);
        let indexes = if self.is_prepared && matches!(query.verb, Verb::Select) {
            indexes.min(1)
        } else {
            indexes
        };
        query.parent.into_iter().for_each(|parent| lock(RelationId::table(parent)));
        let siblings = query.parent.filter(|_| self.touches_relations && !self.usage.pruning);
        let tables =
            siblings.map_or(query.table.0..query.table.0 + 1, |it| self.tables.children_of(it));
        for table in tables.map(TableId) {
            lock(RelationId::table(table));
            (0..indexes).for_each(|index| lock(RelationId::index(table, index)));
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

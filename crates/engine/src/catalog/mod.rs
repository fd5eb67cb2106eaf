//! The catalog as the engine uses it: its tables, the look-ups of each statement, and DDL.
//!
//! The caches themselves are `flushlab_cache`'s. Omitted: relation locks, so DDL blocks nobody; the
//! log records of DDL; and cached plans, with their memory and their invalidation.

mod config;
mod ddl;
mod estimate;
mod lookups;
mod metrics;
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
pub(crate) use lookups::{Target, Verb};
pub(crate) use metrics::{MEMORY_METRICS, counters, memory_metrics};
pub(crate) use reader::Reader;
use tables::Tables;

use crate::config::{Protocol, Script, Workload};
use crate::plan::{Clock, Plan};

/// About what a hit's own instructions take on real hardware: see the look-up benchmark.
const REAL_HIT: Nanos = Nanos(30);

/// A run's settings that concern the catalog.
#[derive(Clone, Debug)]
pub(crate) struct CatalogPlan {
    usage: Usage,
    cache: flushlab_cache::Config,
    pub tables: Tables,
    prewarm: bool,
    is_prepared: bool,
    touches_relations: bool,
    /// What a look-up takes of the executor's computing, since that includes it. The simulator
    /// charges nothing for a hit's instructions, so there nothing is taken.
    hit: Nanos,
}

impl CatalogPlan {
    pub(crate) fn new(settings: &Settings, workload: &Workload, clock: Clock) -> Self {
        let (usage, touches_relations) =
            (Usage::read(settings), workload.script == Script::TouchRelations);
        Self {
            tables: Tables::new(&usage, touches_relations || usage.ddl_rate > 0.0),
            cache: flushlab_cache::Config::read(settings),
            prewarm: Start::read(settings).prewarm,
            // A new connection has to prepare its statements again.
            is_prepared: workload.protocol == Protocol::Prepared && !usage.reconnect,
            hit: if clock == Clock::Real { REAL_HIT } else { Nanos::ZERO },
            touches_relations,
            usage,
        }
    }

    pub(crate) fn has_ddl(&self) -> bool {
        self.usage.ddl_rate > 0.0
    }

    /// How many tables the statements choose among, if they do.
    fn touched_relations(&self) -> Option<u32> {
        self.touches_relations.then_some(self.usage.relations)
    }

    /// All that a long run of `script` looks up, the most useful first.
    fn warm_keys(&self, script: Script, catalog: &Catalog) -> Vec<Key> {
        let (mut warm, mut keys) = (Vec::new(), Vec::new());
        let first = || self.tables.target(0);
        for target in script.statements().iter().filter_map(|statement| statement.target(first)) {
            lookups::list(catalog, target, false, &mut keys);
            warm.append(&mut keys);
        }
        if self.usage.reconnect {
            warm.extend(CONNECTION_ROWS.map(Key::built_in));
        }
        for number in 1..self.touched_relations().unwrap_or(0) {
            warm.extend(lookups::own_keys(catalog, self.tables.target(number)));
        }
        warm
    }
}

/// Makes the catalog and the caches that a run starts from.
pub(crate) fn open<P: Platform>(plan: &Plan, designs: &Designs<P>) -> io::Result<Cache<P>> {
    let (catalog, mut options) =
        (plan.catalog.tables.create(), Options::new(plan.settings.clone()));
    options.sessions = plan.workload.clients;
    if plan.catalog.prewarm {
        options.warm = plan.catalog.warm_keys(plan.workload.script, &catalog);
    }
    Cache::open(designs, catalog, options)
        .map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))
}

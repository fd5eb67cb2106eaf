//! The caches through their public interface, in the simulator and on real threads.

mod checker;
mod entries;
mod invalidation;
mod limits;
mod planted;
mod schedules;
mod sharing;

use std::sync::Arc;

use flushlab_cache::{Cache, Catalog, Designs, Key, Kind, Options, Shape, TableId};
use flushlab_platform::Threads;
use flushlab_settings::Settings;
use flushlab_sim::{Machine, Sim, Simulation};

const LOCAL: [&str; 2] = ["local", "local-locked"];
const SHARED: [&str; 3] = ["shared-rwlock", "shared-partitioned", "shared-lock-free"];
const SESSIONS: usize = 8;

fn designs() -> impl Iterator<Item = &'static str> {
    LOCAL.into_iter().chain(SHARED)
}

/// What a cache is opened on: `tables` tables of one shape, and `key=value` pairs under `catalog`.
#[derive(Clone)]
struct Fixture {
    settings: String,
    tables: u32,
    shape: Shape,
    warm: bool,
}

impl Fixture {
    fn new(design: &str, settings: &str) -> Self {
        let settings = format!("cache={design} {settings}");
        Self { settings, tables: 100, shape: Shape::new(2, 0), warm: false }
    }

    fn open<P: Threads>(&self, designs: &Designs<P>) -> Arc<Cache<P>> {
        let (keys, mut settings) = (designs.keys(), Settings::default());
        for (name, text) in self.settings.split_whitespace().map(|p| p.split_once('=').unwrap()) {
            settings.set(&keys, &format!("catalog.{name}"), text).unwrap();
        }
        let (mut catalog, mut options) = (Catalog::default(), Options::new(settings));
        let tables: Vec<_> = (0..self.tables).map(|_| catalog.create_table(self.shape)).collect();
        options.sessions = SESSIONS;
        if self.warm {
            options.warm = tables.iter().flat_map(|&table| catalog.keys_of(table)).collect();
        }
        Arc::new(Cache::open(designs, catalog, options).unwrap())
    }

    fn simulate<T: Send + 'static>(
        self,
        body: impl FnOnce(Arc<Cache<Sim>>) -> T + Send + 'static,
    ) -> T {
        let settings = self.settings.clone();
        let run =
            Simulation::new(Machine::default()).run(move |_| body(self.open(&Designs::built_in())));
        run.result.unwrap_or_else(|error| panic!("{settings}: {error}"))
    }
}

fn class(table: u32) -> Key {
    Key::new(TableId(table), Kind::Class)
}

fn alter<P: Threads>(cache: &Cache<P>, table: u32) -> u32 {
    cache.alter(TableId(table), &|_| ())
}

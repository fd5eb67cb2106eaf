//! Real PostgreSQL, with the same record of the host as a native run has.

use std::collections::BTreeMap;

use flushlab_measure::{Control, Prepared, Refusal, RunResult, Source, Target};
use flushlab_postgres::Postgres;
use flushlab_settings::Settings;

pub(crate) struct PostgresTarget {
    pub postgres: Postgres,
    pub native: Box<dyn Target>,
}

impl Target for PostgresTarget {
    fn source(&self) -> Source {
        self.postgres.source()
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        self.postgres.prepare(settings)
    }

    fn run(&self, settings: &Settings, seed: u64, control: &Control) -> RunResult {
        super::disturbance::watched(|| self.postgres.run(settings, seed, control))
    }

    fn host(&self) -> BTreeMap<String, String> {
        self.native.host().into_iter().chain(self.postgres.host()).collect()
    }
}

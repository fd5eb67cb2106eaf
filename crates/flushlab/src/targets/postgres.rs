//! Real PostgreSQL, with the same record of the host as a native run has.

use std::collections::BTreeMap;

use flushlab_lab::{Measurement, Prepared, Refusal, Source, Target};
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

    fn run(&self, settings: &Settings, seed: u64) -> Result<Measurement, String> {
        super::others::watched(|| self.postgres.run(settings, seed))
    }

    fn metrics(&self) -> Vec<String> {
        self.postgres.metrics()
    }

    fn host(&self) -> BTreeMap<String, String> {
        self.native.host().into_iter().chain(self.postgres.host()).collect()
    }
}

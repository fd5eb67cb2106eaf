//! What the catalog adds to the guesses that size a run. They hold for any built-in design.

use std::fmt::Display;

use flushlab_cache::Catalog;
use flushlab_platform::{Bytes, Nanos};
use flushlab_settings::SettingError;

use super::CatalogConfig;
use super::lookups::CONNECTION_ROWS;

/// The host's bytes for a table's definition; for each key of the catalog, which a shared design
/// has a bucket for; for an entry in the warm image or in a shared cache; and for an entry that a
/// backend has used. They follow the structures' sizes in the simulator, with room for growing.
const PER_TABLE: f64 = 24.0;
const PER_KEY: f64 = 56.0;
const PER_COMMON_ENTRY: f64 = 180.0;
const PER_PRIVATE_ENTRY: f64 = 150.0;

impl CatalogConfig {
    /// Refuses a catalog that no shrinking would bring within `limit`, which prints as `words`.
    pub fn check(&self, limit: Bytes, words: impl Display) -> Result<(), SettingError> {
        let needed = self.expected_memory(0, 0.0);
        if needed <= limit {
            return Ok(());
        }
        let cause = format!(
            "{} tables of {} entries would need about {} of memory, and {words}",
            self.tables.count,
            self.entries_per_table(),
            Bytes::mib(needed.0.div_ceil(1 << 20)),
        );
        Err(SettingError::new("workload.relations", cause))
    }

    /// The host's memory for the catalog and its caches, after so many `transactions`.
    pub fn expected_memory(&self, clients: usize, transactions: f64) -> Bytes {
        let (tables, entries) = (f64::from(self.tables.count), self.entries_per_table() as f64);
        let used = f64::from(self.touched_relations().unwrap_or(0)).min(self.tables_within_limit());
        let common = if self.prewarm { used } else { used.min(transactions) };
        let private = (used * clients as f64).min(transactions);
        let cached = common * PER_COMMON_ENTRY + private * PER_PRIVATE_ENTRY;
        Bytes((tables * PER_TABLE + entries * (tables * PER_KEY + cached)) as u64)
    }

    /// About how many transactions the caches take to reach the state that a long run keeps them in.
    pub fn transactions_to_settle(&self, clients: usize) -> f64 {
        let drifts = !self.usage.reconnect && (!self.prewarm || self.has_ddl());
        let tables = self.touched_relations().unwrap_or(1);
        f64::from(tables) * clients as f64 * f64::from(drifts)
    }

    /// The computing of a new connection's look-ups.
    pub fn connection_lookups(&self) -> Nanos {
        self.cache.cpu_per_row * CONNECTION_ROWS.len() as u64
    }

    fn entries_per_table(&self) -> usize {
        let mut catalog = Catalog::default();
        catalog.create_table(self.tables.shape);
        catalog.key_count()
    }

    /// A generous count: a partition has only some of a table's entries.
    fn tables_within_limit(&self) -> f64 {
        let mut catalog = Catalog::default();
        let table = catalog.create_table(self.tables.shape);
        let bytes: u64 = catalog.keys_of(table).map(|key| catalog.entry(key).size().0).sum();
        self.cache.byte_limit() as f64 / bytes as f64 * 2.0
    }
}

//! The `catalog.*` keys.

use flushlab_settings::condition::on;
use flushlab_settings::{Bytes, CostFile, Nanos, section};

pub(crate) static COSTS: CostFile = CostFile::new(include_str!("../costs.toml"));

section! {
    /// How the catalog is cached. [`Designs::keys`](crate::Designs::keys) lists these keys with the
    /// registered designs' names and own keys.
    pub struct Config in "catalog" {
        /// Where catalog entries are cached, and how readers and writers keep out of each other's way.
        cache: String = "local";
        /// The most that one cache's entries may take: each backend's, or the shared one's. 0 is no
        /// limit, as in PostgreSQL.
        size_limit: Bytes = "0", within "0" to "1024TiB";
        /// The computing for a miss on one catalog row: a scan of the catalog's index.
        cpu_per_row: Nanos = COSTS, within "0" to "1s", when on(["sim", "native"]);
        /// The computing for a miss on a relation's descriptor. A partitioned table's takes a row's
        /// more for each partition.
        cpu_per_descriptor: Nanos = COSTS, within "0" to "1s", when on(["sim", "native"]);
    }
}

impl Config {
    /// `catalog.size_limit` in bytes, or else more than any cache can hold.
    pub fn byte_limit(&self) -> u64 {
        if self.size_limit == Bytes::ZERO { u64::MAX } else { self.size_limit.0 }
    }
}

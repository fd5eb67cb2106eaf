//! What real PostgreSQL executes: the `cost.statement.*` and `cost.connection.*` keys.
//!
//! Their defaults follow `engine.version` and `workload.protocol`. They come from this crate's
//! `executor.toml`, which `benchmarks/executor/count.py` measures with cachegrind.

use std::sync::LazyLock;

use flushlab_engine::conditions::*;
use flushlab_engine::version::{self, NEWEST, VERSIONS};
use flushlab_settings::condition::{above, is, is_not};
use flushlab_settings::{
    Condition, GivesDefault, Key, KeyDefault, Presets, Provenance, Section, Value, section,
};

const PROTOCOL: &str = "workload.protocol";
/// The first is the default.
const PROTOCOLS: [&str; 3] = ["simple", "extended", "prepared"];

static TABLE: LazyLock<toml::Table> =
    LazyLock::new(|| include_str!("../../executor.toml").parse().expect("it is TOML"));

section! {
    pub(super) struct Instructions in "cost.statement" {
        when runs_statements() & on_engine();
        /// The backend's instructions for BEGIN.
        begin: u64 = Counted, within "1" to "1000000000", when writes_tables();
        /// The same for the COMMIT of a transaction that has written.
        commit: u64 = Counted, within "1" to "1000000000", when writes_tables();
        /// The same for a SELECT by a primary key.
        select: u64 = Counted, within "1" to "1000000000",
            when is("workload.script", ["tpcb-like", "simple-update", "select-only", "custom"]);
        /// The same for a SELECT FOR UPDATE.
        select_for_update: u64 = Counted, within "1" to "1000000000", when locks_rows();
        /// The same for an UPDATE by a primary key.
        update: u64 = Counted, within "1" to "1000000000", when writes_tables();
        /// The same for an INSERT of one row.
        insert: u64 = Counted, within "1" to "1000000000", when inserts_history();
        /// The same for a SAVEPOINT whose sub-transaction writes.
        savepoint: u64 = Counted, within "1" to "1000000000", when has_savepoints();
        /// The same for a SELECT from an empty table.
        empty_scan: u64 = Counted, within "1" to "1000000000", when script("touch-relations");
        /// What each index of that table adds, and each further index of one of your own.
        index: u64 = Counted, within "0" to "1000000000",
            when script("touch-relations") & above("workload.indexes", "0") | has_own_tables();
        /// What each partition adds that is scanned.
        partition: u64 = Counted, within "0" to "1000000000",
            when scans_partitions() & is("workload.indexes", ["0"]) | has_own_tables();
        /// What each partition adds that is searched through an index.
        indexed_partition: u64 = Counted, within "0" to "1000000000",
            when scans_partitions() & above("workload.indexes", "0") | has_own_tables();
        /// pgbench's own instructions for one statement.
        client: u64 = Counted, within "0" to "1000000000",
            when is("workload.client_cpu_per_statement", ["auto"]);
    }
}

section! {
    pub(super) struct ConnectionCounts in "cost.connection" {
        when reconnects() & on_engine();
        /// A new backend's instructions from its start to its end, without any statement's.
        backend: u64 = Counted, within "0" to "1000000000", when is_automatic();
        /// The page faults that a new backend takes.
        faults: u64 = Counted, within "0" to "1000000", when is_automatic();
        /// pgbench's own instructions to connect and to disconnect.
        client: u64 = Counted, within "0" to "1000000000";
    }
}

fn inserts_history() -> Condition {
    is("workload.script", ["tpcb-like", "simple-update", "custom"])
        | script("savepoints") & above("workload.savepoints", "2")
}

fn locks_rows() -> Condition {
    is("workload.script", ["savepoints", "custom"])
}

fn scans_partitions() -> Condition {
    script("touch-relations") & above("workload.partitions", "0")
}

fn has_own_tables() -> Condition {
    is_not("workload.setup", ["[]"])
}

fn is_automatic() -> Condition {
    is("workload.cpu_per_connection", ["auto"])
}

pub(super) fn keys() -> Vec<Key> {
    [Instructions::keys(), ConnectionCounts::keys()]
        .concat()
        .into_iter()
        .map(with_defaults)
        .collect()
}

fn with_defaults(key: Key) -> Key {
    let mut presets = Presets::new(&[version::KEY, PROTOCOL]);
    for version in VERSIONS {
        for protocol in PROTOCOLS {
            let (count, origin) = measured(key.name(), version, protocol);
            presets.push(&[version, protocol], Value::Count(count), Some(origin));
        }
    }
    let default = key.default().clone();
    key.with_presets(default, presets)
}

fn measured(key: &str, version: &str, protocol: &str) -> (u64, (Provenance, String)) {
    let (section, name) = key.rsplit_once('.').expect("a key has a section");
    let group = if section == ConnectionCounts::PREFIX { "connection" } else { protocol };
    let of_version = &TABLE[version];
    let count = of_version[group][name].as_integer().expect("it is a count");
    let note = of_version["measured"].as_str().expect("it is text");
    (count as u64, (Provenance::Measured, note.to_owned()))
}

/// Stands for the count of the default version and protocol.
struct Counted;

impl GivesDefault for Counted {
    fn default_of(&self, key: &str) -> KeyDefault {
        let (count, origin) = measured(key, NEWEST, PROTOCOLS[0]);
        KeyDefault { text: count.to_string(), origin: Some(origin) }
    }
}

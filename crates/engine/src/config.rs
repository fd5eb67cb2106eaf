//! The engine's keys, and what a database is opened with. The keys' values are at full scale.

use std::ops::RangeInclusive;
use std::sync::Arc;

use flushlab_platform::Compressor;
use flushlab_settings::condition::is;
use flushlab_settings::{Bytes, Key, Nanos, Section, Settings, choice, section};

use crate::btree::BtreeConfig;
use crate::catalog::CatalogConfig;
use crate::conditions::*;
use crate::costs::EngineCosts;
use crate::schema::Schema;
use crate::vacuum::VacuumConfig;

/// A database's settings, at the size at which it really runs.
#[derive(Clone, Debug)]
pub struct Config {
    /// The number of backends that run statements.
    pub backends: usize,
    pub backends_are_threads: bool,
    pub tables: Tables,
    pub schema: Arc<Schema>,
    pub btree: BtreeConfig,
    pub catalog: CatalogConfig,
    pub buffers: Buffers,
    /// The other buffers' automatic sizes follow the pool at full scale.
    pub full_pool_size: Bytes,
    pub checkpoint: Checkpoint,
    /// The WAL from one checkpoint's start to the next.
    pub checkpoint_distance: Bytes,
    /// That distance counts from the redo pointer, rounded down to a multiple of this.
    pub redo_rounding: Bytes,
    /// The limits within which old segments are recycled.
    pub wal_size: RangeInclusive<Bytes>,
    pub images: Images,
    pub costs: EngineCosts,
    pub cpu_per_row_wait: Nanos,
    pub connection: Connection,
    /// The most sub-transactions that one transaction has.
    pub most_subxids: usize,
    /// Whether any statement changes a table, so that autovacuum may have work.
    pub writes_tables: bool,
    pub verify: Verify,
    /// Whether pages that nobody will read again are written as zeros, which a simulated disk holds
    /// in no memory.
    pub discards_unread: bool,
    /// What the tables and the intervals have been divided by.
    pub shrink: u64,
    /// For the parts that read their own keys, such as the WAL and the commit log.
    pub settings: Settings,
}

impl Config {
    /// The places in the process array: the backends', and then those of autovacuum's workers.
    pub(crate) fn slots(&self) -> usize {
        self.backends + self.vacuum_workers()
    }

    pub fn vacuum_workers(&self) -> usize {
        if self.writes_tables { VacuumConfig::read(&self.settings).workers() } else { 0 }
    }
}

/// The computing for a new connection, if each transaction has one.
#[derive(Clone, Copy, Debug)]
pub struct Connection {
    /// The postmaster's, which starts one backend at a time.
    pub fork: Nanos,
    /// The new backend's, apart from its catalog look-ups.
    pub start: Nanos,
}

pub(crate) fn keys() -> Vec<Key> {
    [
        Tables::keys(),
        Buffers::keys(),
        crate::buffers::CleanerConfig::keys(),
        crate::catalog::keys(),
        Checkpoint::keys(),
        Images::keys(),
        ProcArray::keys(),
        LightweightLocks::keys(),
        Logging::keys(),
        crate::transaction::LockConfig::keys(),
        VacuumConfig::keys(),
        BtreeConfig::keys(),
        EngineCosts::keys(),
    ]
    .concat()
}

section! {
    pub struct Tables in "workload" {
        /// pgbench's scale factor: 100,000 accounts, 10 tellers and 1 branch for each unit.
        scale: u32 = "1", within "1" to "20000", when reads_tables();
        /// The number of accounts, for a table that is smaller or larger than the scale gives.
        accounts: Option<u32> = "auto", within "1" to "2000000000", when reads_tables();
        /// The id of the first transaction, if that is to be later than the tables need. All earlier
        /// ones have committed.
        first_xid: Option<u32> = "auto", within "3" to "1000000000", when changes_pages();
        /// Whether changes to pgbench's tables are logged. Commits of unlogged changes are asynchronous.
        logged: bool = "on", when changes_pages();
        /// `fresh` tables were loaded and checkpointed just before the run. `aged` ones are as the
        /// script leaves them after a long run at full scale, with xids of the right ages that have
        /// yet to be looked up in the commit log. `unhinted` accounts were inserted and checkpointed,
        /// but never read or vacuumed, so they lack hint bits.
        table_state: TableState = "fresh", when reads_tables();
        /// An account's 84 characters of filler. pgbench's are `blank`, which flatters compression.
        filler: Filler = "blank", when compresses_rows();
    }
}

choice! {
    pub enum TableState {
        Fresh = "fresh",
        Aged = "aged",
        Unhinted = "unhinted",
    }
}

choice! {
    pub enum Filler {
        Blank = "blank",
        RandomHex = "random-hex",
    }
}

choice! {
    pub enum Verify {
        Off = "off",
        Log = "log",
        Replay = "replay",
    }
}

section! {
    pub struct Buffers in "buffers" {
        /// The buffer pool: PostgreSQL's `shared_buffers`.
        size: Bytes = "128MiB", within "128KiB" to "16TiB", when uses_pool_size();
        /// Whether the tables are read into the pool before the run, as far as they fit. They start
        /// in the kernel's page cache either way.
        prewarm: bool = "off", when reads_tables();
        /// Whether pages on disk carry a checksum, so that a torn or damaged one is refused. The first
        /// hint bit on a page after a checkpoint then logs the page's image.
        checksums: bool = "off", when reads_tables();
        /// How many pages a backend adds to a table for the others who wait to extend it: none,
        /// 20 each up to 512, or one each up to 63.
        extension: Extension = "single", when writes_tables();
        /// Whether a buffer's pins share a cache line with its content lock, as in PostgreSQL.
        shared_descriptor_line: bool = "on", when reads_tables();
    }
}

choice! {
    pub enum Extension {
        Single = "single",
        TwentyPerWaiter = "twenty-per-waiter",
        OnePerWaiter = "one-per-waiter",
    }
}

section! {
    pub struct Checkpoint in "checkpoint" {
        /// The longest time from the start of one checkpoint to the next.
        timeout: Nanos = "5min", within "10ms" to "1d", when runs_server();
        /// Old segments are recycled while the log's folder is smaller than this.
        min_wal_size: Bytes = "80MiB", within "128KiB" to "1024TiB", when keeps_spare_segments();
        /// Checkpoints start early so as to keep the log within this size.
        max_wal_size: Bytes = "1GiB", within "128KiB" to "1024TiB", when writes_log();
        /// The part of a cycle over which a checkpoint spreads its writes.
        completion_target: f64 = "0.9", within "0" to "1", when writes_log();
        /// The checkpointer starts kernel writeback each time it has written this much. 0 is never.
        flush_after: Bytes = "256KiB", within "0" to "1GiB",
            when logs_pages() & is("wal.fsync", ["on"]);
        /// How many past cycles' WAL is kept. It divides `checkpoint.max_wal_size`, together with
        /// the completion target.
        cycles_kept: u32 = "1", within "1" to "2", when writes_log();
        /// Whether a checkpoint logs a record at its redo pointer.
        redo_record: bool = "off", when runs_server();
    }
}

section! {
    pub struct Images in "wal" {
        when logs_pages();

        /// Whether the first change to a page after a checkpoint starts logs the whole page.
        full_page_writes: bool = "on";
        /// How those images are compressed. As in PostgreSQL, `on` means `pglz`.
        compression: Compression = "off";
    }
}

choice! {
    pub enum Compression {
        Off = "off",
        On = "on",
        Pglz = "pglz",
        Lz4 = "lz4",
        Zstd = "zstd",
    }
}

impl Images {
    pub(crate) fn compressor(&self) -> Option<Compressor> {
        match self.compression {
            Compression::Off => None,
            Compression::On | Compression::Pglz => Some(Compressor::Pglz),
            Compression::Lz4 => Some(Compressor::Lz4),
            Compression::Zstd => Some(Compressor::Zstd),
        }
    }
}

section! {
    pub(crate) struct ProcArray in "proc_array" {
        /// Whether transactions that find the process array locked leave it in groups, as they do
        /// from PostgreSQL 9.6.
        group_clear: bool = "on", when writes_tables() & has_several_clients();
        /// Whether the running xids lie in an array of their own, apart from the snapshots' xmins,
        /// and a snapshot is reused while no transaction has ended. Otherwise each snapshot scans
        /// an array that readers write too.
        dense_snapshots: bool = "off", when runs_statements();
        /// How many sub-transactions a backend advertises. With more, others' snapshots overflow,
        /// and look each recent xid's parent up in `pg_subtrans`.
        cached_subxids: usize = "64", within "1" to "1024",
            when has_savepoints();
    }
}

section! {
    pub(crate) struct LightweightLocks in "lwlock" {
        /// Whether a waiter that gets the lock after all searches the wait list from its head in
        /// order to leave it, which fetches a cache line of each other waiter.
        search_wait_list: bool = "off", when runs_server();
    }
}

section! {
    pub(crate) struct Logging in "wal" {
        /// With `replica`, the WAL also tells a standby which transactions are running: at each
        /// checkpoint, and whenever a backend has filled its cache of sub-transactions.
        level: WalLevel = "minimal", when runs_server();
    }
}

choice! {
    pub(crate) enum WalLevel {
        Minimal = "minimal",
        Replica = "replica",
    }
}

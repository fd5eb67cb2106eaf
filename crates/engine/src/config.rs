//! The engine's keys. Every value is at full scale, whatever the shrink.

use flushlab_platform::Compressor;
use flushlab_settings::condition::{is, on};
use flushlab_settings::{Bytes, Key, Nanos, Section, choice, section};

use crate::conditions::*;
use crate::costs::COSTS;

pub(crate) fn keys() -> Vec<Key> {
    [
        Workload::keys(),
        Run::keys(),
        Buffers::keys(),
        crate::buffers::CleanerConfig::keys(),
        crate::catalog::keys(),
        Checkpoint::keys(),
        Images::keys(),
        ProcArray::keys(),
        crate::costs::keys(),
    ]
    .concat()
}

section! {
    pub(crate) struct Workload in "workload" {
        /// What each client does: one of pgbench's three scripts; `savepoints`, which locks an
        /// account, updates a teller in a sub-transaction and locks the account again in another;
        /// `touch-relations`, which queries one of `workload.relations` empty tables;
        /// `wal-append`, the log alone; or `mmap-faults`, which counts the faults of one mapping.
        script: Script = "tpcb-like";
        /// pgbench's scale factor: 100,000 accounts, 10 tellers and 1 branch for each unit.
        scale: u32 = "1", within "1" to "20000", when reads_tables();
        /// The number of accounts, for a table that is smaller or larger than the scale gives.
        accounts: Option<u32> = "auto", within "1" to "2000000000", when reads_tables();
        /// The id of the first transaction, if that is to be later than the tables need. All earlier
        /// ones have committed.
        first_xid: Option<u32> = "auto", within "3" to "1000000000", when changes_pages();
        /// Concurrent clients, each with its own backend.
        clients: usize = "1", within "1" to "4096", when runs_server();
        /// pgbench's threads, among which the clients are shared. `auto` gives each client its own,
        /// and so does any larger number.
        jobs: Option<usize> = "auto", within "1" to "4096",
            when runs_statements() & has_several_clients();
        /// Transactions a second over all clients, arriving at random as with `pgbench --rate`.
        /// Latency then counts from the scheduled start. With 0, a client starts its next
        /// transaction as soon as the last one ends.
        rate: f64 = "0", within "0" to "100000000", when runs_server();
        /// Whether each statement is parsed and planned anew. It sets the automatic `cpu_per_txn`,
        /// and the number of catalog look-ups.
        protocol: Protocol = "simple", when runs_statements();
        /// Whether changes to the tables are logged. Commits of unlogged changes are asynchronous.
        logged: bool = "on", when changes_pages();
        /// `fresh` tables were loaded and checkpointed just before the run. `aged` ones are as the
        /// script leaves them after a long run at full scale, with xids of the right ages that have
        /// yet to be looked up in the commit log.
        table_state: TableState = "fresh", when reads_tables();
        /// An account's 84 characters of filler. pgbench's are `blank`, which flatters compression.
        filler: Filler = "blank", when compresses_rows();
        /// The executor's computing in one transaction, on a core of its own. `auto` follows
        /// `cost.executor.*`, the script and the machine's clock rate, which is taken as 3 GHz on real hardware.
        cpu_per_txn: Option<Nanos> = "auto", within "0" to "1s", when runs_server() & on_engine();
        /// The computing that goes with one wait for another transaction's row: the latch, the
        /// deadlock timer, and working the statement out again. `auto` follows `cost.executor.row_wait_cycles`.
        cpu_per_row_wait: Option<Nanos> = "auto", within "0" to "1s",
            when writes_tables() & has_several_clients() & on_engine();
        /// A client thread's computing for each statement, with its socket calls.
        client_cpu_per_statement: Nanos = COSTS, within "0" to "1s",
            when runs_statements() & on_engine();
        /// The size of a record's body.
        record_size: Bytes = "256B", within "0" to "16MiB", when script("wal-append");
        /// The size of the mapped file, a multiple of 4 KiB.
        file_size: Bytes = "16MiB", within "4KiB" to "512MiB", when script("mmap-faults");
        /// The pieces in which the file is first written. Recent kernels size their folios by it,
        /// and the simulator by `hardware.kernel.folio_size`.
        write_size: Bytes = "4KiB", within "4KiB" to "16MiB",
            when script("mmap-faults") & on(["native"]);
        /// Whether the file is in the page cache when it is mapped.
        file_cached: bool = "on", when script("mmap-faults");
        /// Whether the file is mapped with MAP_POPULATE.
        populate: bool = "off", when script("mmap-faults");
    }
}

choice! {
    pub(crate) enum Script {
        TpcbLike = "tpcb-like",
        SimpleUpdate = "simple-update",
        SelectOnly = "select-only",
        Savepoints = "savepoints",
        TouchRelations = "touch-relations",
        WalAppend = "wal-append",
        MmapFaults = "mmap-faults",
    }
}

choice! {
    pub(crate) enum Protocol {
        Simple = "simple",
        Prepared = "prepared",
    }
}

choice! {
    pub(crate) enum TableState {
        Fresh = "fresh",
        Aged = "aged",
    }
}

choice! {
    pub(crate) enum Filler {
        Blank = "blank",
        RandomHex = "random-hex",
    }
}

section! {
    pub(crate) struct Run in "run" {
        /// How long the measurement lasts, unless `run.transactions` is set.
        duration: Nanos = "1min", within "1ms" to "7d",
            when runs_server() & is(".transactions", ["auto"]);
        /// How many transactions are measured, over all clients. `auto` follows `run.duration`.
        transactions: Option<u64> = "auto", within "1" to "1000000000000", when runs_server();
        /// How long the clients run before the measurement starts.
        warmup: Nanos = "0", within "0" to "1d", when runs_server();
        /// Divides the accounts table, memory, buffers, WAL limits, checkpoint intervals, warm-up and
        /// length, and no cost. `auto` chooses one for all the points; 1 runs at full scale.
        shrink: Option<u64> = "auto", within "1" to "1000000", when runs_server();
        /// About how many transactions `run.shrink = "auto"` lets a simulated run take. It takes
        /// more where a stronger shrink would distort it.
        budget: u64 = "150000", within "1000" to "1000000000", when may_shrink() & on(["sim"]);
        /// About how long `run.shrink = "auto"` lets a real run take.
        real_time: Nanos = "2s", within "100ms" to "7d", when may_shrink() & on(["native"]);
        /// A shrunk run may end early once it has measured this many whole checkpoint cycles in its
        /// steady state. Its result is then labelled as extrapolated.
        cycles: u64 = "2", within "1" to "1000000",
            when may_shrink() & is(".transactions", ["auto"]) & on_engine();
        /// A shrink must leave each checkpoint cycle about this many segments of their full size.
        /// With `auto` or 0, segments are divided too, where that is more faithful.
        segments_per_cycle: Option<u64> = "auto", within "0" to "1000000",
            when may_shrink() & writes_log() & on_engine();
        /// The step of the time series, over which `tps_cv` is taken. `auto` is one second, or for a
        /// shrunk run whatever 20 ms of it stand for, if that is longer. A run has at most 100,000 samples.
        sample_interval: Option<Nanos> = "auto", within "1ms" to "1d", when runs_server();
        /// The most host memory that one run may be expected to need. With `auto`, a run may take
        /// what the host has, and `run.shrink = "auto"` aims at 2 GiB.
        memory_limit: Option<Bytes> = "auto", within "64MiB" to "64TiB", when runs_server() & on_engine();
        /// The sockets that the server may use, counted from 0. Empty means all.
        server_sockets: Vec<u64> = "[]";
        /// The sockets that pgbench may use. Empty means all.
        client_sockets: Vec<u64> = "[]", when runs_statements();
        /// With `none`, threads move freely within their sockets. `spread` pins each to one
        /// processor, taking the sockets in turn; `compact` fills one socket before the next. `auto`
        /// is `none` in the simulator and `spread` on real hardware.
        pinning: Option<Pinning> = "auto";
        /// Whether each backend has a page table of its own, as in PostgreSQL, or all share one.
        /// `mapping-threads` share one but each maps the log itself, as processes' stand-ins do on
        /// real hardware.
        backends: Backends = "processes", when maps_log();
        /// What is checked after the run. `log` reads the retained log back, record for record.
        /// `replay` keeps the whole log, and also replays it and compares the tables. `auto` is `off`
        /// in the simulator and `log` on real hardware.
        verify: Option<Verify> = "auto", when runs_server() & on_engine();
    }
}

choice! {
    pub(crate) enum Pinning {
        None = "none",
        Spread = "spread",
        Compact = "compact",
    }
}

choice! {
    pub(crate) enum Backends {
        Processes = "processes",
        Threads = "threads",
        MappingThreads = "mapping-threads",
    }
}

choice! {
    pub(crate) enum Verify {
        Off = "off",
        Log = "log",
        Replay = "replay",
    }
}

section! {
    pub(crate) struct Buffers in "buffers" {
        /// The buffer pool: PostgreSQL's `shared_buffers`.
        size: Bytes = "128MiB", within "128KiB" to "16TiB", when uses_pool_size();
        /// Whether the tables are read into the pool before the run, as far as they fit. They start
        /// in the kernel's page cache either way.
        prewarm: bool = "off", when reads_tables();
        /// Whether pages on disk carry a checksum, so that a torn or damaged one is refused. Unlike
        /// in PostgreSQL, a hint bit then neither dirties its page nor logs an image.
        checksums: bool = "off", when reads_tables();
    }
}

section! {
    pub(crate) struct Checkpoint in "checkpoint" {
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
    }
}

section! {
    pub(crate) struct Images in "wal" {
        when logs_pages();

        /// Whether the first change to a page after a checkpoint starts logs the whole page.
        full_page_writes: bool = "on";
        /// How those images are compressed. As in PostgreSQL, `on` means `pglz`.
        compression: Compression = "off";
    }
}

choice! {
    pub(crate) enum Compression {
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
    }
}

//! The keys of pgbench's scripts, and of how the server is run under them. Values are at full scale.

use flushlab_engine::Verify;
use flushlab_engine::conditions::*;
use flushlab_settings::condition::{is, on};
use flushlab_settings::{Bytes, Condition, Nanos, choice, section};

choice! {
    pub(crate) enum Script {
        TpcbLike = "tpcb-like",
        SimpleUpdate = "simple-update",
        SelectOnly = "select-only",
        Savepoints = "savepoints",
        TouchRelations = "touch-relations",
        WalAppend = "wal-append",
        Custom = "custom",
    }
}

impl Script {
    pub(crate) fn has_statements(self) -> bool {
        self != Self::WalAppend
    }
}

section! {
    pub(crate) struct Pgbench in "workload" {
        /// pgbench's threads, among which the clients are shared. `auto` gives each client its own,
        /// and so does any larger number.
        jobs: Option<usize> = "auto", within "1" to "4096",
            when runs_pgbench_here() & has_several_clients();
        /// pgbench's query mode. With `simple` and `extended`, each statement is parsed and planned anew.
        protocol: Protocol = "simple", when runs_statements();
        /// How pgbench reaches the server: by a Unix socket, by TCP on the same host, or over the
        /// `network` from another host.
        transport: Transport = "unix", when runs_statements();
        /// How many savepoints a transaction of `savepoints` sets. Each beyond the second is
        /// followed by an INSERT into the history.
        savepoints: usize = "2", within "2" to "1000", when script("savepoints");
        /// The backend's computing in one transaction, on a core of its own at the base clock, and over a Unix socket.
        /// `auto` follows `cost.statement.*` and the machine.
        cpu_per_txn: Option<Nanos> = "auto", within "0" to "1s", when runs_server() & on_engine();
        /// The computing that goes with one wait for another transaction's row: the latch, the
        /// deadlock timer, and working the statement out again. `auto` follows `cost.executor.row_wait_cycles`.
        cpu_per_row_wait: Option<Nanos> = "auto", within "0" to "1s",
            when writes_tables() & has_several_clients() & on_engine();
        /// The computing to start a new connection's backend, apart from its catalog look-ups.
        /// `auto` follows `cost.connection.*` and the machine.
        cpu_per_connection: Option<Nanos> = "auto", within "0" to "1s", when reconnects() & on_engine();
        /// A client thread's computing for each statement, with its calls to a Unix socket. `auto`
        /// follows `cost.statement.client` and the machine.
        client_cpu_per_statement: Option<Nanos> = "auto", within "0" to "1s",
            when runs_statements() & on_engine();
    }
}

pub(crate) fn runs_pgbench_here() -> Condition {
    runs_statements() & is("workload.transport", ["unix", "tcp"])
}

choice! {
    pub(crate) enum Transport {
        Unix = "unix",
        Tcp = "tcp",
        Network = "network",
    }
}

choice! {
    pub(crate) enum Protocol {
        Simple = "simple",
        Extended = "extended",
        Prepared = "prepared",
    }
}

section! {
    pub(crate) struct Shrinking in "run" {
        /// Divides the large tables, memory, buffers, WAL limits, checkpoint intervals, warm-up and
        /// length, and no cost. `auto` chooses one for all the points; 1 runs at full scale. Under
        /// `io` it divides the file, if that passes through the page cache.
        shrink: Option<u64> = "auto", within "1" to "1000000", when runs_server() | script("io");
        /// A simulated run of `select-only` ends early once its throughput and mean latency are
        /// known within this part of them, at 95% confidence. With 0 it runs to its end. `auto` is
        /// 0.01 for a shrunk run, unless the experiment asks for tails or variation, and else 0.
        precision: Option<f64> = "auto", within "0" to "0.2",
            when only_reads() & is(".transactions", ["auto"]) & on(["sim"]);
        /// Any other shrunk run may end early once it has measured this many whole checkpoint cycles in its
        /// steady state. Its result is then labelled as extrapolated.
        cycles: u64 = "2", within "1" to "1000000",
            when may_shrink() & is(".transactions", ["auto"]) & on_engine();
        /// A shrink must leave each checkpoint cycle about this many segments of their full size.
        /// With `auto` or 0, segments are divided too, where that is more faithful.
        segments_per_cycle: Option<u64> = "auto", within "0" to "1000000",
            when may_shrink() & writes_log() & on_engine();
        /// The most host memory that one run may be expected to need. With `auto`, a run may take
        /// what the host has, and `run.shrink = "auto"` aims at 2 GiB.
        memory_limit: Option<Bytes> = "auto", within "64MiB" to "64TiB", when runs_server() & on_engine();
    }
}

section! {
    pub(crate) struct ServerRun in "run" {
        /// The sockets that pgbench may use. Empty means all.
        client_sockets: Vec<u64> = "[]", when runs_pgbench_here();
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
    pub(crate) enum Backends {
        Processes = "processes",
        Threads = "threads",
        MappingThreads = "mapping-threads",
    }
}

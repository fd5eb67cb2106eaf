//! The same transactions in this build and in the baseline, with the start-up and the figures.

use crate::command::Build;

const COMMON: &str = r#"
    workload.protocol = "prepared"
    buffers.prewarm = true
    run.repeats = 1
    run.memory_limit = "8GiB"
"#;

/// The set-up of `mmap-wal`, without its patch.
const TPCB: &str = r#"
    machine = "skylake-2s"
    [base]
    workload.clients = 54
    workload.jobs = 18
    workload.cpu_per_txn = "69.1us"
    workload.cpu_per_row_wait = "55.6us"
    run.server_sockets = [0]
    run.client_sockets = [1]
    buffers.size = "32GiB"
    checkpoint = { timeout = "12min", min_wal_size = "80GiB", max_wal_size = "80GiB" }
"#;

/// That of `clog-group-update`, without its patch.
const CLOG: &str = r#"
    machine = "westmere-8s"
    [base]
    workload.clients = 192
    workload.logged = false
    workload.table_state = "aged"
    buffers.size = "8GiB"
    clog = { buffers = 128, locking = "exclusive" }
"#;

const SELECT: &str = r#"
    machine = "skylake-2s"
    [base]
    workload.script = "select-only"
    workload.clients = 128
    buffers.size = "8GiB"
"#;

/// Each case's title, set-up, scale, shrink and transactions.
const CASES: [(&str, &str, u64, u64, u64); 4] = [
    ("TPC-B with 54 clients, shrunk", TPCB, 1000, 1024, 150_000),
    ("TPC-B with 54 clients, whole", TPCB, 50, 1, 150_000),
    ("clog-group-update with 192 clients", CLOG, 1000, 16, 50_000),
    ("select-only with 128 clients", SELECT, 100, 16, 500_000),
];

pub fn against_baseline() {
    let labels = ["thousand transactions a CPU second", "the baseline's", "ratio"];
    for (title, set_up, scale, shrink, transactions) in CASES {
        let experiment = format!(
            "{set_up}{COMMON}workload.scale = {scale}\nrun.shrink = {shrink}\nrun.transactions = {}",
            transactions * shrink
        );
        let rate = |build: Build| {
            let timed = build.run(&experiment, &["--jobs", "1"]);
            assert_eq!(timed.figure("counters", "transactions"), transactions as f64);
            transactions as f64 / timed.cpu_seconds / 1e3
        };
        crate::report(title, labels, || {
            let (now, before) = (rate(Build::current()), rate(Build::baseline()));
            [now, before, now / before]
        });
    }
}

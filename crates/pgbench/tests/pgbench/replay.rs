//! Replaying the log gives identical tables. `run.verify = "replay"` fails the run if it doesn't.

use flushlab_platform::Nanos;

use crate::{run_natively, simulate, simulate_on, simulation};

/// Small enough that pages are evicted, checkpoints start and segments fill.
const BUSY: &str = "run.verify=replay run.shrink=1 workload.clients=8 workload.cpu_per_txn=20us \
    buffers.size=2MiB wal.segment_size=1MiB checkpoint.max_wal_size=8MiB checkpoint.min_wal_size=2MiB";
const PATHS: [&str; 4] = ["fdatasync", "fsync", "open-datasync", "mmap"];

#[test]
fn with_every_script_and_path() {
    for script in ["tpcb-like", "simple-update", "savepoints"] {
        for path in PATHS {
            let report = simulate(&format!(
                "{BUSY} run.transactions=2500 workload.script={script} wal.io={path}"
            ));
            for counter in ["pages_verified", "checkpoints", "buffer_writes", "page_images"] {
                assert!(report.counters[counter] > 0, "{script} on {path} has no {counter}");
            }
        }
    }
}

#[test]
fn from_changes_alone_without_page_images() {
    for state in ["fresh", "aged"] {
        let report = simulate(&format!(
            "{BUSY} run.transactions=6000 wal.full_page_writes=off workload.table_state={state}"
        ));
        assert_eq!(report.counters["page_images"], 0);
        assert!(report.counters["prunes"] > 1000 && report.counters["hot_updates"] > 10_000);
    }
}

#[test]
fn with_index_splits_and_asynchronous_commits() {
    let report = simulate(
        "run.verify=replay run.shrink=1 run.transactions=4000 workload.scale=40 workload.clients=200 \
         wal.synchronous_commit=off wal.full_page_writes=off",
    );
    assert!(report.counters["index_splits"] > 0 && report.counters["off_page_updates"] > 100);
}

#[test]
fn under_many_schedules_and_every_clog_strategy() {
    let strategies = ["exclusive", "group-update", "granular", "atomic", "banked"];
    for (seed, locking) in (0..30).zip(strategies.iter().cycle()) {
        let (script, path) = (["tpcb-like", "savepoints"][seed % 2], PATHS[seed % 4]);
        let text = format!(
            "{BUSY} run.transactions=400 workload.clients=24 clog.locking={locking} workload.script={script} wal.io={path}"
        );
        let report = simulate_on(simulation(&text).seed(seed as u64).jitter(Nanos(2000)), &text);
        assert!(report.counters["row_waits"] > 0);
    }
}

#[test]
fn on_real_threads_and_files() {
    let paths =
        PATHS.into_iter().filter(|&path| cfg!(target_os = "linux") || path != "open-datasync");
    for (path, locking) in paths.zip(["exclusive", "group-update", "atomic", "granular"]) {
        let report = run_natively(&format!(
            "{BUSY} run.transactions=1200 wal.io={path} clog.locking={locking}"
        ));
        assert_eq!(report.counters["transactions"], 1200);
        assert!(report.counters["pages_verified"] > 1900);
        assert!(report.metrics["wal_records_verified"] >= report.counters["wal_records"] as f64);
    }
}

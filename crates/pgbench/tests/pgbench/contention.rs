//! Waits that must emerge from the locks, and must go when their cause does.

use crate::{simulate, wait_share};

const SHORT: &str = "run.shrink=1 run.transactions=3000 workload.protocol=prepared workload.clients=8 buffers.prewarm=on";

#[test]
fn rows_stay_locked_across_the_flush() {
    let slow_log = format!(
        "{SHORT} hardware.wal_device.write_latency=1ms hardware.wal_device.latency_spread=0"
    );
    let one_branch = simulate(&slow_log);
    assert!(one_branch.metrics["tps"] < 1000.0);
    assert!(
        wait_share(&one_branch, "Lock:transactionid") > 0.4
            && wait_share(&one_branch, "Lock:tuple") > 0.0
    );

    // Without the branch's row, commits share their flushes.
    let no_branch = simulate(&format!("{slow_log} workload.script=simple-update"));
    assert!(no_branch.metrics["tps"] > 3000.0 && no_branch.metrics["wal_syncs_per_txn"] < 0.3);
}

#[test]
fn unlogged_tables_log_only_commits_and_wait_for_no_flush() {
    let report = simulate(&format!("{SHORT} workload.logged=off"));
    assert!((1.0..1.01).contains(&report.metrics["wal_records_per_txn"]));
    assert_eq!(wait_share(&report, "IO:WalSync"), 0.0);
}

#[test]
fn an_unflushed_commit_cannot_be_hinted_so_the_clog_is_read_again() {
    let reads = |sync| {
        simulate(&format!("{SHORT} workload.scale=4 wal.synchronous_commit={sync}")).metrics["clog_reads_per_txn"]
    };
    let never_written = simulate(&format!("{SHORT} workload.script=select-only"));
    assert_eq!(never_written.counters["clog_reads"], 0);
    assert!(reads("off") > reads("on"), "{} against {}", reads("off"), reads("on"));
}

#[test]
fn an_aged_clog_misses_as_its_ages_predict() {
    let misses = |buffers| {
        let report = simulate(&format!(
            "workload.script=simple-update workload.table_state=aged workload.scale=300 workload.logged=off \
             workload.clients=4 run.shrink=1 run.transactions=4000 clog.buffers={buffers}"
        ));
        report.metrics["clog_miss_ratio"]
    };
    // The mean age is 15.5 pages. At best the buffers hold the newest, and miss e^(-n / 15.5).
    assert!((0.77..0.95).contains(&misses(4)), "{}", misses(4));
    assert!((0.12..0.35).contains(&misses(32)), "{}", misses(32));
    assert!(misses(128) < 0.005);
}

#[test]
fn a_thousand_clients_run_on_sixteen_sockets() {
    let report = simulate(
        "hardware.cpu.sockets=16 hardware.cpu.cores_per_socket=16 workload.clients=1024 workload.scale=50 \
         workload.logged=off run.shrink=1 run.transactions=3072",
    );
    assert_eq!(report.counters["transactions"], 3072);
    assert!(wait_share(&report, "IPC:ProcarrayGroupUpdate") > 0.0);
}

#[test]
fn pinning_decides_who_shares_a_core() {
    let text = "run.shrink=1 run.transactions=2000 workload.script=wal-append wal.fsync=off workload.cpu_per_txn=100us workload.clients=8";
    let [spread, compact] =
        ["spread", "compact"].map(|pinning| {
            simulate(&format!("{text} run.pinning={pinning} hardware.cpu.smt_slowdown=1.6")).metrics
                ["tps"]
        });
    // Eight backends get eight cores, or the eight threads of one socket's four.
    assert!((1.4..1.65).contains(&(spread / compact)), "{}", spread / compact);
}

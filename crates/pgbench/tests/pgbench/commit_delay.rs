//! Who counts as a sibling for `wal.commit_delay`.

use crate::simulate;

const SLOW_LOG: &str = "run.shrink=1 run.transactions=1200 workload.clients=12 \
    hardware.wal_device.write_latency=300us";

/// Throughput and syncs with a delay of 4 ms, each over that without one.
fn effect(settings: &str) -> [f64; 2] {
    let [without, with] = ["0", "4ms"]
        .map(|delay| simulate(&format!("{SLOW_LOG} {settings} wal.commit_delay={delay}")).metrics);
    ["tps", "wal_syncs_per_txn"].map(|metric| with[metric] / without[metric])
}

/// PostgreSQL 15 loses 11% here.
#[test]
fn clients_that_wait_for_one_branch_are_no_siblings() {
    let [throughput, _] = effect("workload.scale=1");
    assert!(throughput > 0.8, "{throughput}");
}

#[test]
fn clients_that_can_commit_are_siblings() {
    for script in ["simple-update", "wal-append"] {
        let [throughput, syncs] = effect(&format!("workload.script={script}"));
        assert!(throughput < 0.5 && syncs < 0.7, "{script}: {throughput} and {syncs}");
    }
    assert_eq!(effect("workload.script=wal-append workload.clients=5"), [1.0; 2]);
}

//! What the way to the server adds to a transaction.

use crate::{assert_near, simulate};

fn latency_us(more: &str) -> f64 {
    let lone = "run.shrink=1 run.transactions=500 run.pinning=spread workload.scale=1 cost.executor.spread=0";
    simulate(&format!("{lone} {more}")).metrics["latency_mean_ms"] * 1e3
}

#[test]
fn tcp_costs_both_sides_of_each_statement() {
    // The tests' hardware takes 3 µs more for each side over TCP, and TPC-B has seven statements.
    let added = latency_us("workload.transport=tcp") - latency_us("workload.transport=unix");
    assert_near(added, 7.0 * 2.0 * 3.0, 0.15);
}

#[test]
fn each_statement_over_the_network_waits_for_a_round_trip() {
    let added = latency_us("workload.transport=network") - latency_us("workload.transport=tcp");
    assert_near(added, 7.0 * 100.0, 0.1);
}

#[test]
fn the_postmaster_starts_one_backend_at_a_time() {
    let load = "workload.script=select-only workload.reconnect=on workload.clients=64";
    let report = simulate(&format!(
        "run.shrink=1 run.transactions=1280 hardware.cpu.cores_per_socket=64 {load}"
    ));
    // The tests' hardware takes 200 µs for a fork.
    assert_near(report.metrics["tps"], 5000.0, 0.1);
}

//! The figures agree with each other, and one seed gives one report.

use crate::{assert_near, booked_us, simulate, simulate_on, simulation};

const TIMED: &str = "workload.scale=4 workload.clients=6 workload.jobs=2 run.shrink=10 run.warmup=500ms run.duration=4s";

#[test]
fn throughput_latency_and_waits_account_for_the_same_time() {
    for script in ["tpcb-like", "select-only", "wal-append"] {
        let report = simulate(&format!("{TIMED} workload.script={script} run.precision=0"));
        // Little's law, for clients that never think.
        assert_near(report.metrics["tps"] * report.metrics["latency_mean_ms"] / 1e3, 6.0, 0.02);
        let booked = booked_us(&report) * 1e3 * report.counters["backend_transactions"] as f64;
        assert_near(booked, 6.0 * report.counters["elapsed_ns"] as f64, 0.02);
        assert_eq!(
            report.latency_histogram.iter().map(|(_, count)| count).sum::<u64>(),
            report.counters["transactions"]
        );
        assert_eq!(report.series.len(), 4);
        assert_near(
            report.series.iter().map(|interval| interval.values["tps"]).sum::<f64>() / 4.0,
            report.metrics["tps"],
            0.001,
        );
    }
}

#[test]
fn a_count_of_transactions_is_met_exactly() {
    for (clients, transactions) in [(7, 100), (7, 3), (1, 1)] {
        let report =
            simulate(&format!("workload.clients={clients} run.transactions={transactions}"));
        assert_eq!(report.counters["transactions"], transactions);
    }
}

#[test]
fn one_seed_gives_one_report() {
    let run = |seed| simulate_on(simulation(TIMED).seed(seed), TIMED);
    assert_eq!(run(5), run(5));
    assert_ne!(run(5).counters, run(6).counters);
}

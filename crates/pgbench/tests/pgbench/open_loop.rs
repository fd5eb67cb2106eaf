//! Load that arrives at a rate, whatever the server does.

use crate::{assert_near, plan, run_natively, simulate, wait_share};

/// A segment is created for every 500 or so commits, and the one client waits for each.
const STALLS: &str = "workload.script=wal-append workload.record_size=8KiB wal.segment_size=4MiB \
    wal.recycle=off run.shrink=1";

#[test]
fn an_open_loop_sees_the_stalls_that_a_closed_one_hides() {
    let closed = simulate(&format!("{STALLS} run.transactions=5000"));
    let rate = closed.metrics["tps"] / 2.0;
    let open = simulate(&format!("{STALLS} run.transactions=5000 workload.rate={rate}"));
    let stall = closed.metrics["latency_max_ms"];
    assert!(closed.counters["wal_segments_created"] >= 8 && open.warnings.is_empty());
    assert!(closed.metrics["latency_p99_ms"] < stall / 10.0, "{:?}", closed.metrics);
    assert!(open.metrics["latency_p99_ms"] > stall / 2.0, "{:?}", open.metrics);
    assert_near(open.metrics["schedule_lag_max_ms"], stall, 0.3);
    assert!(!closed.metrics.contains_key("schedule_lag_mean_ms"));

    // Little's law for the server, whose time is booked apart from the client's stopwatch.
    let tps = open.metrics["tps"];
    let service = open.metrics["latency_mean_ms"] - open.metrics["schedule_lag_mean_ms"];
    assert_near(tps, rate, 0.05);
    assert_near(tps * service / 1e3, 1.0 - wait_share(&open, "Client:ClientRead"), 0.01);
}

#[test]
fn one_client_queues_as_theory_says() {
    let text =
        "workload.script=wal-append wal.fsync=off workload.cpu_per_txn=1ms workload.rate=500";
    let metrics = simulate(&format!("{text} run.shrink=1 run.duration=40s")).metrics;
    let service = metrics["latency_mean_ms"] - metrics["schedule_lag_mean_ms"];
    // Pollaczek and Khinchine, for Poisson arrivals and a fixed service time.
    let load = 500.0 * service / 1e3;
    assert_near(metrics["schedule_lag_mean_ms"], load * service / 2.0 / (1.0 - load), 0.15);
}

#[test]
fn pgbench_keeps_the_rate_with_any_number_of_threads() {
    for jobs in [1, 3, 7] {
        let report = simulate(&format!(
            "workload.script=select-only workload.clients=7 workload.jobs={jobs} workload.rate=5000 \
             run.shrink=1 run.duration=1s"
        ));
        assert_near(report.metrics["tps"], 5000.0, 0.05);
        assert!(report.warnings.is_empty());
    }
}

#[test]
fn a_rate_that_is_not_sustained_is_warned_of() {
    for script in ["tpcb-like", "wal-append"] {
        let text = format!("workload.script={script} run.duration=100ms");
        let rate = simulate(&text).metrics["tps"] * 1.25;
        let report = simulate(&format!("{text} workload.rate={rate}"));
        assert!(report.warnings[0].text().contains("did not sustain workload.rate"));
        // A fifth of the schedule is left at the end.
        assert_near(report.metrics["schedule_lag_max_ms"], 20.0, 0.5);
    }
}

#[test]
fn real_clients_follow_their_schedule() {
    for script in ["select-only", "wal-append"] {
        let metrics = run_natively(&format!(
            "workload.script={script} workload.clients=2 workload.rate=1000 run.transactions=200 \
             wal.fsync=off wal.segment_size=1MiB"
        ))
        .metrics;
        // A busy host can only make it slower.
        assert!(metrics["tps"] < 1300.0, "{metrics:?}");
        assert!(metrics["latency_mean_ms"] > metrics["schedule_lag_mean_ms"]);
    }
}

#[test]
fn the_shrink_follows_the_rate() {
    let text =
        "workload.scale=10 workload.script=select-only workload.clients=16 run.duration=1min";
    assert!(plan(text).unwrap().shrink() > 1);
    assert_eq!(plan(&format!("{text} workload.rate=2000")).unwrap().shrink(), 1);
    assert!(plan("workload.rate=0.001").unwrap_err().to_string().contains("closed loop"));
}

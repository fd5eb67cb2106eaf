//! A run that only reads ends once its figures are steady.

use crate::{assert_near, simulate};

const READING: &str = "workload.script=select-only workload.scale=8 workload.clients=6 \
    hardware.cpu.sockets=1 hardware.cpu.cores_per_socket=16 run.shrink=8 run.duration=16s \
    run.sample_interval=200ms";

#[test]
fn the_steady_stretch_stands_for_the_whole_run() {
    for load in ["", "buffers.size=32MiB", "workload.rate=50000 run.precision=0.02"] {
        let early = simulate(&format!("{READING} {load}"));
        let whole = simulate(&format!("{READING} {load} run.precision=0"));
        assert!(early.extrapolated && !whole.extrapolated && whole.margin.is_none(), "{load}");
        assert!(early.margin.is_some_and(|margin| margin > 0.0 && margin <= 0.02), "{load}");
        assert!(early.counters["transactions"] < whole.counters["transactions"] * 2 / 3, "{load}");
        for metric in ["tps", "latency_mean_ms", "cpu_us_per_txn"] {
            assert_near(early.metrics[metric], whole.metrics[metric], 0.02);
        }
    }
}

#[test]
fn a_run_that_is_not_shrunk_ends_early_only_on_request() {
    let whole = format!(
        "{READING} run.shrink=1 run.duration=1s run.sample_interval=20ms buffers.prewarm=on buffers.size=1GiB"
    );
    assert!(!simulate(&whole).extrapolated);
    assert!(simulate(&format!("{whole} run.precision=0.01")).extrapolated);
}

#[test]
fn what_throughput_does_not_show_keeps_a_run_going() {
    for load in ["workload.ddl_rate=5", "workload.script=touch-relations"] {
        assert!(!simulate(&format!("{READING} run.duration=6s {load}")).extrapolated, "{load}");
    }
}

#[test]
fn threads_that_share_cores_run_for_their_budget() {
    let cores = "hardware.cpu.cores_per_socket=4 run.budget=60000";
    let report = simulate(&format!("{READING} {cores} run.duration=1min run.precision=0.2"));
    assert!(report.extrapolated && report.counters["transactions"] >= 90_000);
}

#[test]
fn a_growing_backlog_is_never_steady() {
    assert!(!simulate(&format!("{READING} run.duration=4s workload.rate=5000000")).extrapolated);
}

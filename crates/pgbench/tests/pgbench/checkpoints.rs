//! Checkpoints and shrinking.

use crate::{assert_near, simulate};

#[test]
fn start_by_time_or_by_volume() {
    let text = "workload.script=wal-append workload.record_size=8KiB workload.clients=4 run.shrink=1 run.duration=205ms wal.segment_size=1MiB";
    let by_time = simulate(&format!("{text} checkpoint.timeout=20ms"));
    assert_eq!(by_time.counters["checkpoints"], 10);

    let by_volume = simulate(&format!(
        "{text} run.duration=300ms checkpoint.max_wal_size=30MiB checkpoint.completion_target=0.5"
    ));
    let expected = by_volume.counters["wal_bytes"] / (20 << 20);
    assert!(
        expected >= 3 && by_volume.counters["checkpoints"].abs_diff(expected) <= 1,
        "{:?}",
        by_volume.counters
    );
    assert!(by_volume.counters["wal_segments_recycled"] > 30);
}

#[test]
fn the_distance_is_rounded_down_to_whole_segments() {
    // Eight segments over 1.9 are 4.2.
    let report = simulate(
        "workload.script=wal-append workload.record_size=8KiB run.shrink=1 run.transactions=5200 \
         wal.segment_size=1MiB checkpoint.max_wal_size=8MiB",
    );
    assert_eq!(report.counters["wal_bytes"] >> 20, 40);
    assert_eq!(report.counters["checkpoints"], 10);
}

const LONG: &str = "workload.script=simple-update workload.protocol=prepared workload.scale=200 workload.clients=8 \
    buffers.size=8GiB buffers.prewarm=on checkpoint.max_wal_size=80GiB checkpoint.timeout=4min";

#[test]
fn shrinking_by_k_and_by_a_quarter_of_k_agree() {
    let run = |path, shrink| {
        simulate(&format!("{LONG} run.duration=10min wal.io={path} run.shrink={shrink}")).metrics
    };
    let [coarse, fine] = [800, 200].map(|shrink| [run("fdatasync", shrink), run("mmap", shrink)]);
    for metric in ["tps", "wal_bytes_per_txn", "wal_syncs_per_txn"] {
        (0..2).for_each(|path| assert_near(coarse[path][metric], fine[path][metric], 0.05));
    }
    let [coarse, fine] = [coarse, fine].map(|[written, mapped]| mapped["tps"] / written["tps"]);
    assert!(fine < 0.97);
    assert_near(coarse, fine, 0.02);
}

#[test]
fn a_checkpoint_that_the_log_starts_keeps_pace_with_the_log() {
    // Without images the log grows evenly, so half of it takes half of the time.
    let report = simulate(&format!(
        "{LONG} run.shrink=800 run.duration=40min checkpoint.timeout=2h checkpoint.completion_target=0.5 \
         checkpoint.max_wal_size=8GiB wal.full_page_writes=off"
    ));
    let [first, next] = [0, 1].map(|index| report.checkpoints[index]);
    let since_start = |time: Option<f64>| time.unwrap() - first.start_s.unwrap();
    assert_near(since_start(first.end_s) / since_start(next.start_s), 0.5, 0.25);
}

#[test]
fn whole_cycles_stand_for_a_long_run() {
    let text = format!("{LONG} run.shrink=800 run.budget=20000");
    let (long, short) = (
        simulate(&format!("{text} run.duration=24h")),
        simulate(&format!("{text} run.duration=10min")),
    );
    assert!(long.extrapolated && !short.extrapolated);
    // Pages shed their second rows in the first two cycles, the next two agree, and two are measured.
    assert_eq!(long.counters["checkpoints"], 6);
    // Each of the 410 pages logs one image a cycle, where the first seconds would show one a transaction.
    let images = long.metrics["fpi_per_s"] * 240.0 / 800.0;
    assert!((410.0..615.0).contains(&images), "{images}");
}

#[test]
fn a_shrunk_checkpoint_of_few_pages_is_still_spread_over_its_cycle() {
    let report = simulate(
        "workload.scale=100 workload.clients=2 buffers.size=2GiB checkpoint.max_wal_size=64GiB \
         checkpoint.timeout=15min run.duration=31min run.shrink=1000",
    );
    let first = &report.checkpoints[0];
    assert_near(first.end_s.unwrap() - first.start_s.unwrap(), 0.9 * 900.0, 0.05);
}

//! A run over time, and what is made of it.

use crate::{assert_near, booked_us, plan, simulate, wait_share};

/// Cycles of 100 s. The log's device is slow, so images take time.
const CYCLES: &str = "workload.script=simple-update workload.scale=10 workload.clients=4 workload.rate=2000 \
    buffers.size=1GiB buffers.prewarm=on checkpoint.timeout=100s checkpoint.max_wal_size=8GiB \
    hardware.wal_device.write_bandwidth=100MiB wal.segment_size=1MiB run.shrink=50";

#[test]
fn checkpoints_are_timed_and_profiled_whatever_the_samples() {
    // One segment holds the whole log, so that no stall for a new one falls into a stretch.
    let run = |more| simulate(&format!("{CYCLES} run.duration=370s wal.segment_size=32MiB {more}"));
    let (fine, coarse) = (run("run.sample_interval=5s"), run("run.sample_interval=74s"));
    assert_eq!((fine.series.len(), coarse.series.len(), coarse.checkpoints.len()), (74, 5, 3));
    for (number, checkpoint) in (1..).zip(&coarse.checkpoints[..2]) {
        let (start, end) = (checkpoint.start_s.unwrap(), checkpoint.end_s.unwrap());
        assert_near(start, 100.0 * f64::from(number), 0.001);
        assert!(start < end && end - start < 100.0);
    }
    let profile = |report: &flushlab_measure::Measurement| {
        ["before", "after", "midcycle", "rise"]
            .map(|name| report.metrics[&format!("checkpoint_latency_{name}_ms")])
    };
    let [before, after, midcycle, rise] = profile(&fine);
    assert!(after > 1.1 * before && after > 1.1 * midcycle, "{:?}", profile(&fine));
    assert_near(rise, after - before, 1e-9);
    assert_near(profile(&coarse)[1], after, 0.05);

    // The first tenth of each cycle is two samples.
    let mean = |name, samples: &[usize]| {
        samples.iter().map(|&at| fine.series[at].values[name]).sum::<f64>() / samples.len() as f64
    };
    assert_near(mean("latency_mean_ms", &[20, 21, 40, 41, 60, 61]), after, 0.05);
    assert!(mean("fpi_per_s", &[20, 40]) > 10.0 * mean("fpi_per_s", &[19, 39]));
    let all = Vec::from_iter(0..74);
    for name in ["tps", "wal_bytes_per_s", "fpi_per_s", "wal_device_busy", "dirty_bytes"] {
        assert_near(mean(name, &all), fine.metrics[name], 0.005);
    }
    let column = |name: &'static str| fine.series.iter().map(move |sample| sample.values[name]);
    assert_eq!(column("latency_max_ms").fold(0.0, f64::max), fine.metrics["latency_max_ms"]);
    assert_eq!(column("tps").fold(f64::MAX, f64::min), fine.metrics["tps_min"]);
    let mut medians: Vec<_> = column("latency_p50_ms").collect();
    medians.sort_by(f64::total_cmp);
    assert_near(medians[37], fine.metrics["latency_p50_ms"], 0.1);
    // A checkpoint dirties the cache with up to the whole table, which has 150 MB at full scale.
    assert!(fine.metrics["dirty_peak_bytes"] > 10e6);

    let without_images = profile(&run("wal.full_page_writes=off"));
    assert!(without_images[3].abs() < rise / 3.0, "{without_images:?}");
}

#[test]
fn an_extrapolated_run_stands_for_its_whole_duration() {
    let text = format!("{CYCLES} run.duration=2430s buffers.prewarm=off run.budget=1000000");
    let whole = simulate(&text);
    let cut = simulate(&format!("{text} run.budget=1000 run.cycles=2"));
    assert!(cut.extrapolated && !whole.extrapolated);
    assert!(cut.counters["transactions"] * 2 < whole.counters["transactions"]);
    for metric in ["tps", "wal_bytes_per_txn", "fpi_per_txn", "latency_p50_ms", "cpu_us_per_txn"] {
        assert_near(cut.metrics[metric], whole.metrics[metric], 0.04);
    }
    // Pages are read only while it settles.
    assert_near(cut.metrics["buffer_reads_per_txn"], whole.metrics["buffer_reads_per_txn"], 0.04);
    assert_near(wait_share(&cut, "IO:DataFileRead"), wait_share(&whole, "IO:DataFileRead"), 0.04);
    let counted: u64 = cut.latency_histogram.iter().map(|(_, count)| count).sum();
    assert_near(counted as f64, cut.metrics["tps"] * 48.6, 0.001);
    assert_near(booked_us(&cut), booked_us(&whole), 0.04);
}

#[test]
fn a_shrunk_run_with_few_transactions_says_so() {
    let text = "workload.script=wal-append workload.cpu_per_txn=2ms run.shrink=4";
    let few = simulate(&format!("{text} run.duration=2s"));
    assert!(few.warnings[0].text().contains("too few transactions"), "{:?}", few.warnings);
    assert!(simulate(&format!("{text} run.duration=20s")).warnings.is_empty());
}

#[test]
fn too_many_samples_are_refused_before_the_run() {
    let text = "workload.script=wal-append run.shrink=1 run.sample_interval=1ms";
    assert!(plan(&format!("{text} run.duration=100s")).is_ok());
    let error = plan(&format!("{text} run.duration=101s")).unwrap_err().to_string();
    assert!(error.contains("more than 100000 samples; use 2ms"), "{error}");
}

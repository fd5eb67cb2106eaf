//! The log's volume against real PostgreSQL's, and what compressing page images costs.

use flushlab_measure::Measurement;

use crate::{assert_near, plan, run_natively, simulate};

const COMPRESSIONS: [&str; 4] = ["off", "pglz", "lz4", "zstd"];
const COMMON: &str = "run.shrink=1 run.transactions=5000 buffers.size=1GiB";

/// Measured on PostgreSQL 18.6, as `docs/reproductions/wal-volume.md` describes.
struct Cell {
    settings: &'static str,
    records: f64,
    images: f64,
    bytes_without_images: f64,
    /// These two are for each of [`COMPRESSIONS`].
    bytes: [f64; 4],
    heap_image: [f64; 4],
}

const CELLS: [Cell; 6] = [
    Cell {
        settings: "workload.scale=1",
        records: 6.333,
        images: 0.368,
        bytes_without_images: 463.0,
        bytes: [3390.0, 926.0, 971.0, 727.0],
        heap_image: [8063.0, 801.0, 877.0, 471.0],
    },
    Cell {
        settings: "workload.scale=30",
        records: 7.779,
        images: 1.704,
        bytes_without_images: 626.0,
        bytes: [13920.0, 4252.0, 4642.0, 2650.0],
        heap_image: [8073.0, 803.0, 880.0, 474.0],
    },
    Cell {
        settings: "workload.scale=10 workload.script=simple-update",
        records: 4.868,
        images: 1.321,
        bytes_without_images: 409.0,
        bytes: [10750.0, 2854.0, 3106.0, 1783.0],
        heap_image: [8075.0, 803.0, 882.0, 474.0],
    },
    Cell {
        settings: "workload.scale=3 workload.filler=random-hex",
        records: 6.654,
        images: 0.797,
        bytes_without_images: 518.0,
        bytes: [6845.0, 6291.0, 5110.0, 3139.0],
        heap_image: [8069.0, 8061.0, 6163.0, 3562.0],
    },
    // The second cycle. At this pace the checkpoint starts after about 10,000 transactions.
    Cell {
        settings: "workload.scale=1 workload.cpu_per_txn=10ms run.warmup=102s checkpoint.timeout=102s",
        records: 6.009,
        images: 0.319,
        bytes_without_images: 410.0,
        bytes: [2972.0, 684.0, 712.0, 580.0],
        heap_image: [7963.0, 854.0, 945.0, 532.0],
    },
    Cell {
        settings: "workload.scale=1 workload.table_state=aged",
        records: 6.011,
        images: 0.322,
        bytes_without_images: 407.0,
        bytes: [3015.0, 898.0, 947.0, 734.0],
        heap_image: [8048.0, 1527.0, 1675.0, 1012.0],
    },
];

/// With `--nocapture` it prints each figure beside PostgreSQL's.
#[test]
fn the_log_has_postgresqls_volume_at_other_scales_scripts_fillers_and_ages() {
    let mut misses = Vec::new();
    for cell in CELLS {
        let mut check = |setting: &str, expected: &[(&str, f64, f64)]| {
            let text = format!("{} {setting}", cell.settings);
            let report = simulate(&format!("{COMMON} {text}"));
            for &(metric, real, tolerance) in expected {
                let simulated = report.metrics[metric];
                let line = format!("{text}: {metric} {simulated:.3} simulated, {real} measured");
                println!("{line}");
                misses.extend(((simulated / real - 1.0).abs() > tolerance).then_some(line));
            }
        };
        let bytes = |real| ("wal_bytes_per_txn", real, 0.1);
        let records = ("wal_records_per_txn", cell.records, 0.03);
        check("wal.full_page_writes=off", &[bytes(cell.bytes_without_images), records]);
        for (index, compression) in COMPRESSIONS.iter().enumerate() {
            let expected = [
                bytes(cell.bytes[index]),
                ("fpi_per_txn", cell.images, 0.03),
                ("bytes_per_heap_image", cell.heap_image[index], 0.1),
            ];
            check(&format!("wal.compression={compression}"), &expected);
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn only_a_full_pages_first_update_leaves_it_and_touches_the_index() {
    let run = |text| simulate(&format!("{COMMON} workload.script=simple-update {text}")).counters;
    // Of 1,640 pages, 5,000 uniform visits reach 1,562. Each of the 274 leaves is reached too.
    let fresh = run("workload.table_state=fresh");
    assert_near(fresh["off_page_updates"] as f64, 1562.0, 0.03);
    assert_eq!(fresh["off_page_updates"] + fresh["hot_updates"], 5000);
    assert_eq!(fresh["index_images"], 274);
    let aged = run("workload.table_state=aged");
    assert_eq!((aged["off_page_updates"], aged["index_images"]), (0, 0));
}

#[test]
fn compressed_images_replay_on_both_platforms() {
    for (compression, filler) in
        [("on", "blank"), ("pglz", "random-hex"), ("lz4", "blank"), ("zstd", "random-hex")]
    {
        let text = format!(
            "run.verify=replay run.shrink=1 run.transactions=800 workload.clients=4 \
             workload.cpu_per_txn=20us buffers.size=2MiB wal.segment_size=256KiB wal.fsync=off \
             checkpoint.max_wal_size=1MiB wal.compression={compression} workload.filler={filler}"
        );
        for report in [simulate(&text), run_natively(&text)] {
            assert!(report.counters["pages_verified"] > 1900 && report.counters["checkpoints"] > 0);
            assert!(report.metrics["bytes_per_index_image"] < 4500.0, "{compression}");
        }
    }
}

#[test]
fn on_means_pglz() {
    let run = |name| simulate(&format!("{COMMON} run.transactions=100 wal.compression={name}"));
    assert_eq!(run("on"), run("pglz"));
    assert_ne!(run("on"), run("lz4"));
    assert!(plan("wal.compression=OFF").is_ok());
}

#[test]
fn compressing_is_charged_by_the_bytes_in_and_out() {
    let text =
        format!("{COMMON} run.transactions=500 hardware.cpu.ghz=2 wal.synchronous_commit=off");
    let sum = |report: &Measurement| {
        (report.counters["heap_image_bytes"] + report.counters["index_image_bytes"]) as f64
    };
    let input = sum(&simulate(&text));
    for name in ["pglz", "lz4", "zstd"] {
        let run = |input, output| {
            simulate(&format!(
                "{text} wal.compression={name} hardware.cpu.{name}_input_cycles={input} \
                 hardware.cpu.{name}_output_cycles={output}"
            ))
        };
        let free = run(0, 0);
        let cpu_ns = |report: &Measurement| report.metrics["cpu_us_per_txn"] * 1e3 * 500.0;
        let extra_cycles = |report| 2.0 * (cpu_ns(&report) - cpu_ns(&free));
        assert_near(extra_cycles(run(10, 0)), 10.0 * input, 0.02);
        assert_near(extra_cycles(run(0, 100)), 100.0 * sum(&free), 0.02);
    }
}

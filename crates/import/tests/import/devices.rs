//! `pg_test_fsync` and fio.

use super::{import, refusal, sample};

/// The log device's `write_latency` in microseconds, and where it is said to come from.
fn write_latency(text: &str) -> (f64, String) {
    let machine: toml::Table = import(text).machine().unwrap().parse().unwrap();
    let field = |name| machine["wal_device"]["write_latency"][name].as_str().unwrap();
    let time: flushlab_settings::Nanos = field("value").parse().unwrap();
    (time.0 as f64 / 1e3, field("measured").to_owned())
}

#[test]
fn the_sync_of_one_write_sets_the_latency() {
    let (micros, basis) = write_latency(&sample("pg18/pg_test_fsync.txt"));
    assert!((150.0..174.0).contains(&micros) && basis.contains("173.9 µs"), "{micros}: {basis}");
}

#[test]
fn fios_syncs_count_and_not_its_buffered_writes() {
    let report = sample("fio_8k_fdatasync_overwrite.json");
    let (micros, basis) = write_latency(&format!("note: both iodepth and psync are set\n{report}"));
    assert!((100.0..122.0).contains(&micros) && basis.contains("122.0 µs"), "{micros}: {basis}");

    let mut unsynced: serde_json::Value = serde_json::from_str(&report).unwrap();
    unsynced["jobs"][0]["job options"]["fdatasync"] = "0".into();
    assert!(refusal(unsynced.to_string()).contains("page cache"));
    assert!(refusal(&report[..3000]).contains("not the JSON of fio 3"));
}

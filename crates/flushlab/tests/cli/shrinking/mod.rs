//! The default shrink gives what a whole run gives, and compared points share it.

mod random;
mod setups;

use std::collections::{BTreeMap, BTreeSet};

use crate::Desk;

type Row = BTreeMap<String, String>;

const MINUTE: &str = "[base]\nworkload = { scale = 50, clients = 8 }\nrun.repeats = 1\n";

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

/// The rows and the printed tables of an experiment.
fn run(experiment: &str, flags: &str) -> (Vec<Row>, String) {
    let desk = Desk::new();
    desk.write("one.toml", experiment);
    let (printed, _) = desk.expect(0, &format!("run one.toml --out out {flags}"));
    (desk.rows("out/results.csv"), printed)
}

/// Each point's shrink.
fn shrinks(experiment: &str, flags: &str) -> Vec<u64> {
    let desk = Desk::new();
    desk.write("one.toml", experiment);
    let plan = desk.json(&format!("run one.toml --dry-run {flags}"));
    plan["points"].as_array().unwrap().iter().map(|p| p["shrink"].as_u64().unwrap()).collect()
}

#[track_caller]
fn assert_near(row: &Row, column: &str, whole: f64) {
    let shrunk = number(row, column);
    assert!(number(row, "shrink") > 1.0, "it ran whole");
    assert!((shrunk / whole - 1.0).abs() < 0.05, "{column} is {shrunk}, and {whole} when whole");
}

// The whole runs of the next two take a minute each. `--set run.shrink=1` gives their figures again.

#[test]
fn a_cycle_of_two_segments_keeps_its_length() {
    let (rows, printed) = run(MINUTE, "");
    assert_near(&rows[0], "wal_bytes_per_txn", 5401.0);
    assert!(printed.contains("  shrink"), "{printed}");
}

#[test]
fn a_slow_device_pays_for_as_many_new_segments() {
    let (rows, _) = run(MINUTE, "--set hardware.wal_device.write_bandwidth=125MiB");
    assert_near(&rows[0], "tps", 10_021.0);
}

#[test]
fn more_buffers_rank_higher() {
    let experiment = "[base]\nworkload = { scale = 100, clients = 16, protocol = 'prepared' }\n\
        hardware.wal_device.model = 'datacenter-flash'\nhardware.data_device.model = 'datacenter-flash'\n\
        run = { duration = '5min', repeats = 1, budget = 40000 }";
    let (rows, _) = run(experiment, "--set buffers.size=16MiB,4GiB");
    assert_eq!(rows[0]["shrink"], rows[1]["shrink"]);
    assert!(number(&rows[0], "tps") < number(&rows[1], "tps"), "{rows:?}");
}

#[test]
fn the_commit_log_misses_as_often_as_at_full_scale() {
    let experiment = "[base]\nclog.buffers = 4\n\
        workload = { script = 'simple-update', scale = 30, logged = false, table_state = 'aged' }\n\
        run = { transactions = 120000, repeats = 1 }\n[sweep]\nrun.shrink = [1, 8]";
    let (rows, _) = run(experiment, "");
    let [whole, shrunk] = [0, 1].map(|index| number(&rows[index], "clog_miss_ratio"));
    assert!(whole > 0.05 && (shrunk / whole - 1.0).abs() < 0.25, "{whole} and {shrunk}");
}

#[test]
fn a_segment_leaves_the_tables_their_share_of_the_page_cache() {
    let experiment = "[base]\nworkload = { script = 'select-only', scale = 20, clients = 4 }\n\
        hardware = { memory.size = '384MiB', data_device.model = 'raid-cache' }\n\
        run = { transactions = 40000, repeats = 1 }\n[sweep]\nrun.shrink = [1, 4]";
    let (rows, _) = run(experiment, "");
    assert_near(&rows[1], "tps", number(&rows[0], "tps"));
}

#[test]
fn threads_have_time_to_leave_their_first_places() {
    let experiment = "machine = 'laptop-4c'\n[base]\nbuffers.size = '32MiB'\n\
        workload = { script = 'select-only', scale = 20, clients = 8 }\n\
        run = { duration = '2s', budget = 10000 }";
    assert_eq!(shrinks(experiment, ""), [1]);
    assert!(shrinks(experiment, "--set workload.clients=16")[0] > 1);
    assert!(shrinks(experiment, "--set run.duration=1min")[0] > 1);
}

#[test]
fn btrfs_keeps_the_height_of_its_log_tree() {
    let experiment = "[base]\nworkload = { script = 'wal-append', clients = 1 }\n\
        hardware = { filesystem.kind = 'btrfs', wal_device.write_bandwidth = '125MiB' }\n\
        run = { duration = '5min', repeats = 1, budget = 2000 }";
    let (rows, _) = run(experiment, "--set run.shrink=1,auto");
    assert_near(&rows[1], "tps", number(&rows[0], "tps"));
}

#[test]
fn checkpoints_have_time_to_recycle_segments() {
    let experiment = "machine = 'broadwell-2s'\n[base]\nworkload = { scale = 100, clients = 8 }\n\
        hardware.wal_device = { model = 'datacenter-flash', write_bandwidth = '125MiB' }\n\
        checkpoint.max_wal_size = '128MiB'\nrun.budget = 20000";
    // At a shrink of 4 it creates over half as many segments again as it does whole.
    assert_eq!(shrinks(experiment, ""), [1]);
    assert!(shrinks(experiment, "--set checkpoint.max_wal_size=1GiB")[0] > 1);
}

#[test]
fn points_share_the_strongest_shrink_that_all_allow() {
    let alone = |pool: &str| shrinks(MINUTE, &format!("--set buffers.size={pool}"))[0];
    let (small, large) = (alone("4MiB"), alone("4GiB"));
    assert!(1 < small && small < large, "{small} and {large}");
    let both = "--set buffers.size=4MiB,4GiB";
    assert_eq!(shrinks(MINUTE, both), [small; 2]);
    assert_eq!(shrinks(MINUTE, &format!("{both} --only buffers.size=4GiB")), [small]);
    // A point that needs less follows one that needs more.
    let rates = "--set run.budget=1000000 --set workload.rate=500";
    assert_eq!(shrinks(MINUTE, rates), [1]);
    assert_eq!(shrinks(MINUTE, &format!("{rates},20000")), [2; 2]);
}

#[test]
fn each_budget_and_each_given_shrink_stays_its_own() {
    let by_budget = shrinks(MINUTE, "--set run.budget=300000,1000000");
    assert_eq!(BTreeSet::from_iter(by_budget).len(), 2);
    assert_eq!(shrinks(MINUTE, "--set run.shrink=1,3,auto")[..2], [1, 3]);
}

#[test]
fn an_experiment_about_variation_runs_whole_if_it_can() {
    let experiment = "machine = 'laptop-4c'\n[base]\nworkload = { scale = 20, clients = 4 }\n\
        [variants.sync]\n[variants.async]\nwal.synchronous_commit = false";
    assert!(shrinks(experiment, "")[0] > 1);
    assert_eq!(shrinks(&format!("metrics = ['tps', 'tps_cv']\n{experiment}"), ""), [1, 1]);
}

#[test]
fn tables_that_are_written_to_a_hard_disk_run_whole() {
    let disk = "--set hardware.data_device.model=hdd --set hardware.wal_device.model=shared";
    assert_eq!(
        shrinks(MINUTE, &format!("{disk} --set run.duration=10min --set run.budget=10000")),
        [1]
    );
}

#[test]
fn a_given_shrink_that_distorts_is_warned_of() {
    let desk = Desk::new();
    desk.write("slow.toml", &format!("{MINUTE}hardware.wal_device.model = 'consumer-flash'"));
    let is_warned = |flag: &str| {
        let (_, said) = desk.expect(0, &format!("run slow.toml --out out --set {flag}"));
        said.contains("Shrinking may have changed these figures")
    };
    assert!(is_warned("run.shrink=128") && !is_warned("run.budget=1000"));
}

#[test]
fn a_whole_run_may_take_what_the_host_has() {
    let large = "[base]\nworkload.scale = 140\nbuffers = { size = '4GiB', prewarm = true }\n\
        run = { shrink = 1, duration = '10s' }";
    let desk = Desk::new();
    desk.write("large.toml", large);
    let (_, refusal) = desk.expect(2, "run large.toml --dry-run --set run.memory_limit=2GiB");
    assert!(refusal.contains("run.memory_limit is 2GiB"), "{refusal}");
    assert_eq!(shrinks(large, ""), [1]);
}

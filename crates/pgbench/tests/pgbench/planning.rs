//! What is refused before anything runs, and how `run.shrink` is chosen.

use crate::plan;

#[track_caller]
fn assert_refused(text: &str, key: &str, cause: &str) {
    let error = plan(text).unwrap_err();
    assert!(error.key == key && error.cause.contains(cause), "{error}");
}

#[test]
fn a_shrink_that_would_distort_is_refused_with_the_key_that_suffers() {
    let roomy = "workload.scale=1000 workload.clients=32 buffers.size=64GiB checkpoint.max_wal_size=200GiB \
        checkpoint.timeout=1h run.duration=1h run.shrink=1000";
    assert_eq!(plan(roomy).unwrap().shrink(), 1000);
    for setting in [
        "workload.scale=10",
        "buffers.size=1GiB",
        "checkpoint.timeout=1min",
        "checkpoint.max_wal_size=128MiB",
        "run.duration=10s",
        "run.transactions=5000",
    ] {
        assert_refused(
            &format!("{roomy} {setting}"),
            "run.shrink",
            setting.split_once('=').unwrap().0,
        );
    }
    let brief = format!("{roomy} checkpoint.timeout=10min workload.scale=300");
    assert!(plan(&format!("{brief} wal.recycle=off")).is_ok());
    assert_refused(&format!("{brief} run.segments_per_cycle=3"), "run.shrink", "fewer than 3");
}

#[test]
fn a_short_run_is_left_alone_and_a_long_one_is_shrunk() {
    assert_eq!(plan("workload.scale=10 run.transactions=100000").unwrap().shrink(), 1);
    let long = "workload.scale=8000 workload.clients=32 buffers.size=8GiB checkpoint.max_wal_size=100GiB run.duration=6h";
    assert!(plan(long).unwrap().shrink() >= 64);
    assert_refused(
        &format!("{long} run.shrink=1 run.memory_limit=2GiB"),
        "run.shrink",
        "run.memory_limit",
    );
}

#[test]
fn settings_that_contradict_each_other_are_refused() {
    assert_refused("run.server_sockets=2", "run.server_sockets", "no socket 2");
    assert_refused("workload.clients=1000 buffers.size=1MiB", "buffers.size", "1000 clients");
    assert_refused("checkpoint.max_wal_size=16MiB", "checkpoint.max_wal_size", "two segments");
    assert_refused("workload.logged=off run.verify=replay", "run.verify", "unlogged");
}

#[test]
fn tellers_stay_whole_however_small_the_accounts_become() {
    let text = "workload.scale=1100 workload.clients=128 buffers.size=32GiB run.duration=1h run.shrink=512";
    assert_eq!(plan(&format!("{text} checkpoint.max_wal_size=64GiB")).unwrap().shrink(), 512);
}

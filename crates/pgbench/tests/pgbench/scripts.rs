//! Users' own scripts: what their commands cost, what fails a run, and what shrinks.

use flushlab_pgbench::Plan;

use crate::{assert_near, hardware, simulate_files, try_files, wait_share, with_files};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL);
    INSERT INTO t SELECT g, 0 FROM generate_series(1, 100000) g;";
const SHORT: &str = "run.shrink=1 run.warmup=0 run.transactions=400";
const READ: &str = "SELECT n FROM t WHERE id = 7;\n";
const WRITE: &str = "\\set id random(1, 100000)\nUPDATE t SET n = n + 1 WHERE id = :id;\n";

#[test]
fn weights_choose_among_the_scripts() {
    let mut settings =
        with_files(&format!("{SHORT} run.transactions=4000"), TABLE, &[READ, WRITE], &[]);
    let mut files = settings.files("workload.files").to_vec();
    files[0].weight = 3;
    settings.insert("workload.files", flushlab_settings::Value::Files(files));
    let counters = try_files(&settings).unwrap().counters;
    assert_near((counters["hot_updates"] + counters["off_page_updates"]) as f64, 1000.0, 0.1);
}

#[test]
fn both_kinds_of_sleep_add_to_latency_and_only_the_servers_is_a_wait() {
    for transport in ["unix", "network"] {
        let keys =
            format!("{SHORT} workload.clients=4 workload.jobs=1 workload.transport={transport}");
        let script = format!("\\sleep 30 ms\n{READ}SELECT pg_sleep(0.01);\n");
        let report = simulate_files(&keys, TABLE, &[&script], &[]);
        assert_near(report.metrics["latency_mean_ms"], 40.0, 0.03);
        assert_near(wait_share(&report, "Timeout:PgSleep"), 0.25, 0.05);
    }
}

#[test]
fn a_pipeline_takes_one_round_trip_and_one_commit() {
    let keys = format!("{SHORT} workload.protocol=prepared workload.transport=network");
    let run = |script: String| simulate_files(&keys, TABLE, &[&script], &[]).metrics;
    let (plain, piped) =
        (run(WRITE.repeat(5)), run(format!("\\startpipeline\n{}\\endpipeline\n", WRITE.repeat(5))));
    assert_near(plain["wal_syncs_per_txn"], 5.0, 0.02);
    assert_near(piped["wal_syncs_per_txn"], 1.0, 0.02);
    assert!(piped["latency_mean_ms"] < 0.7 * plain["latency_mean_ms"]);
}

#[test]
fn a_deadlock_or_a_concurrent_change_fails_only_its_transaction() {
    let update = |id| format!("UPDATE t SET n = n + 1 WHERE id = {id};\n");
    let both = |first, second| format!("BEGIN;\n{}{}COMMIT;\n", update(first), update(second));
    let keys = format!("{SHORT} workload.clients=3 locks.deadlock_timeout=5ms run.verify=replay");
    let failures =
        |scripts: &[&str]| simulate_files(&keys, TABLE, scripts, &[]).metrics["failed_per_txn"];
    assert_eq!(failures(&[&both(1, 2)]), 0.0);
    assert!(failures(&[&both(1, 2), &both(2, 1)]) > 0.05);
    assert!(
        failures(&[&both(1, 2).replace("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ")]) > 0.5
    );
}

#[test]
fn a_run_in_which_everything_fails_ends_and_says_so() {
    let change = "UPDATE t SET n = n + 1 WHERE id = 7;\n";
    let late =
        format!("BEGIN ISOLATION LEVEL REPEATABLE READ;\n{READ}\\sleep 5 ms\n{change}COMMIT;");
    let settings = with_files(&format!("{SHORT} run.transactions=20"), TABLE, &[&late], &[change]);
    assert!(try_files(&settings).unwrap_err().contains("all 20 transactions ended in a deadlock"));
}

#[test]
fn a_background_session_that_locks_a_row_hands_it_over() {
    let holder = "BEGIN;\nSELECT n FROM t WHERE id = 1 FOR UPDATE;\nSELECT pg_sleep(1);\nCOMMIT;";
    let keys = format!("{SHORT} run.transactions=20");
    let report = simulate_files(&keys, TABLE, &["UPDATE t SET n = 1 WHERE id = 1;"], &[holder]);
    assert!((900.0..4000.0).contains(&report.metrics["latency_max_ms"]), "{:?}", report.metrics);
}

#[test]
fn a_lock_outlives_a_sub_transaction_that_changed_its_row() {
    // Each reads the row under the lock, and writes it back after a blunder and a pause.
    let script = "BEGIN;\nSELECT n AS seen FROM t WHERE id = 1 FOR UPDATE \\gset\nSAVEPOINT s;\n\
        DELETE FROM t WHERE id = 1;\nROLLBACK TO s;\n\\sleep 200 us\n\
        UPDATE t SET n = n + 1 WHERE id = 1 AND n = :seen RETURNING n \\gset\nCOMMIT;\n";
    let report = simulate_files(&format!("{SHORT} workload.clients=4"), TABLE, &[script], &[]);
    assert!(report.counters["row_waits"] > 100);
}

#[test]
fn what_would_abort_pgbench_fails_the_run_at_its_line() {
    for (script, expected) in [
        (
            "SELECT 1;\nINSERT INTO t VALUES (5, 0);",
            "0.sql:2: two rows have the same key in the unique index `t_pkey`",
        ),
        ("\\set zero random(0, 0)\n\\set x 1 / :zero\nSELECT 1;", "0.sql:2: division by zero"),
        ("SELECT n FROM t WHERE id = 0 \\gset\n", "0.sql:1: \\gset needs one row, and got 0"),
        ("UPDATE t SET n = n + 2000000000 WHERE id = 1;", "out of range"),
    ] {
        let error = try_files(&with_files(SHORT, TABLE, &[script], &[])).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn partitions_are_pruned_and_unlogged_tables_log_only_commits() {
    let parts = (0..8).map(|n| {
        format!("CREATE TABLE t{n} PARTITION OF t FOR VALUES WITH (MODULUS 8, REMAINDER {n});")
    });
    let partitioned =
        TABLE.replacen(';', &format!(" PARTITION BY HASH (id); {}", String::from_iter(parts)), 1);
    let keys = format!("{SHORT} run.verify=replay");
    let latency =
        |script| simulate_files(&keys, &partitioned, &[script], &[]).metrics["latency_mean_ms"];
    assert!(latency("SELECT n FROM t WHERE id BETWEEN 7 AND 7;") > 2.0 * latency(READ));

    let unlogged =
        simulate_files(SHORT, &TABLE.replace("CREATE", "CREATE UNLOGGED"), &[WRITE], &[]);
    assert_near(unlogged.metrics["wal_records_per_txn"], 1.0, 0.01);
}

#[test]
fn uniform_keys_shrink_faithfully_and_others_run_whole() {
    let table = TABLE.replace("100000", "2000000");
    let uniform = WRITE.replace("100000", "2000000");
    let keys = "run.warmup=0 run.transactions=60000 workload.clients=4 wal.synchronous_commit=off";
    let [whole, shrunk] = [1, 4].map(|k| {
        simulate_files(&format!("{keys} run.shrink={k}"), &table, &[&uniform], &[]).metrics
    });
    for metric in ["tps", "wal_bytes_per_txn", "table_bytes", "index_bytes"] {
        assert_near(shrunk[metric], whole[metric], 0.05);
    }

    let skewed = uniform.replace("random(1, 2000000)", "random_zipfian(1, 2000000, 1.1)");
    let settings = with_files("run.duration=1h", &table, &[&skewed], &[]);
    let plan = Plan::new(&settings, hardware(&settings)).unwrap();
    assert!(plan.shrink() == 1 && plan.notes().iter().any(|note| note.contains("run whole")));
}

//! Autovacuum keeps a queue small, unless it is off, throttled or held back.

use flushlab_measure::Measurement;

use crate::simulate_files;

const QUEUE: &str = "CREATE TABLE jobs (id bigserial PRIMARY KEY, payload text);
    INSERT INTO jobs (payload) SELECT repeat('x', 200) FROM generate_series(1, 1000);";
const CYCLE: &str = "INSERT INTO jobs (payload) VALUES (repeat('y', 200));
    DELETE FROM jobs WHERE id = (SELECT id FROM jobs ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED);";
const KEYS: &str = "run.verify=replay run.warmup=0 run.duration=2s workload.clients=2 workload.rate=4000 \
    wal.synchronous_commit=off vacuum.naptime=100ms";

fn queue(keys: &str, background: &[&str]) -> Measurement {
    simulate_files(&format!("{KEYS} {keys}"), QUEUE, &[CYCLE], background)
}

#[test]
fn a_queue_reuses_its_pages_only_while_vacuum_can_free_them() {
    let (vacuumed, neglected) = (queue("", &[]).metrics, queue("vacuum.auto=off", &[]).metrics);
    assert!((15.0..=20.0).contains(&vacuumed["vacuums"]) && neglected["vacuums"] == 0.0);
    assert!(vacuumed["table_bytes"] < 0.25 * neglected["table_bytes"]);
    assert!(vacuumed["index_bytes"] < 0.5 * neglected["index_bytes"]);

    let snapshot =
        "BEGIN ISOLATION LEVEL REPEATABLE READ;\nSELECT count(*) FROM jobs;\n\\sleep 9 s\nCOMMIT;";
    let held_back = queue("workload.rate=1000", &[snapshot]).metrics;
    assert!(held_back["vacuums"] > 5.0 && held_back["table_bytes"] > 1.5 * vacuumed["table_bytes"]);
}

#[test]
fn thresholds_and_the_throttle_make_vacuums_rarer() {
    let vacuums = |keys| queue(keys, &[]).metrics["vacuums"];
    assert!((2.0..=4.0).contains(&vacuums("vacuum.threshold=2000 vacuum.after_inserts=off")));
    let throttled = vacuums("vacuum.cost_limit=10 vacuum.cost_delay=100ms");
    assert!((1.0..=5.0).contains(&throttled), "{throttled}");
}

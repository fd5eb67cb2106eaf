//! Relation locks, and sub-transactions beyond a backend's cache.

use crate::{simulate, wait_share};

const TOUCH: &str = "run.shrink=1 run.transactions=400 workload.script=touch-relations";

#[test]
fn only_the_locks_that_find_no_slot_go_to_the_shared_table() {
    let shared = |more: &str| {
        let counters = simulate(&format!("{TOUCH} workload.relations=40 {more}")).counters;
        counters["shared_relation_locks"] as f64 / counters["backend_transactions"] as f64
    };
    // The planner opens every index, and a prepared statement only one.
    assert_eq!(shared("workload.indexes=30 locks.fast_path_slots=16"), 15.0);
    assert_eq!(shared("workload.indexes=30 locks.fast_path_slots=64"), 0.0);
    assert_eq!(
        shared("workload.indexes=30 locks.fast_path_slots=0 workload.protocol=prepared"),
        2.0
    );
    assert_eq!(shared("workload.partitions=20 locks.fast_path_slots=16 workload.pruning=off"), 5.0);
    assert_eq!(shared("workload.partitions=20 locks.fast_path_slots=16"), 0.0);
}

#[test]
fn a_transaction_locks_each_relation_once() {
    let counters = simulate("run.shrink=1 run.transactions=100 locks.fast_path_slots=0").counters;
    assert_eq!(counters["shared_relation_locks"], 7 * counters["backend_transactions"]);
}

#[test]
fn ddl_holds_up_the_readers_of_its_table() {
    let waiting = |locks| {
        let load = "workload.clients=4 workload.relations=2 workload.ddl_rate=2000 workload.cpu_per_ddl=200us";
        let report =
            simulate(&format!("{TOUCH} run.transactions=4000 {load} workload.ddl_locks={locks}"));
        assert!(report.counters["catalog_alterations"] > 10);
        wait_share(&report, "Lock:relation")
    };
    assert!((0.2..0.5).contains(&waiting("on")), "{}", waiting("on"));
    assert_eq!(waiting("off"), 0.0);
}

#[test]
fn the_sixty_fifth_savepoint_sends_snapshots_to_pg_subtrans() {
    let lookups = |savepoints| {
        let load =
            "workload.script=savepoints workload.clients=8 workload.scale=2 run.verify=replay";
        let report = simulate(&format!(
            "run.shrink=1 run.transactions=400 {load} workload.savepoints={savepoints}"
        ));
        report.counters["parent_lookups"]
    };
    // Below that, only a waiter for a row asks for its holder's parent.
    assert!(lookups(65) > 3 * lookups(64), "{} against {}", lookups(65), lookups(64));
}

//! The catalog caches under the engine's scripts.

use flushlab_measure::Measurement;

use crate::{assert_near, plan, run_natively, simulate};

const SHORT: &str = "run.shrink=1 workload.clients=4 run.transactions=400";
const TOUCH: &str =
    "run.shrink=1 workload.clients=4 run.transactions=2000 workload.script=touch-relations";
const DESIGNS: [&str; 5] =
    ["local", "local-locked", "shared-rwlock", "shared-partitioned", "shared-lock-free"];

fn bytes(report: &Measurement) -> f64 {
    report.metrics["catalog_cache_bytes"]
}

#[test]
fn lookups_follow_the_protocol_and_all_hit() {
    for design in ["local", "shared-lock-free"] {
        for (protocol, lookups) in [("simple", 158.0 + 43.0), ("prepared", 39.0 + 12.0)] {
            let report =
                simulate(&format!("{SHORT} catalog.cache={design} workload.protocol={protocol}"));
            assert_eq!(report.metrics["catalog_lookups_per_txn"], lookups);
            assert_eq!(report.metrics["catalog_miss_ratio"], 0.0);
        }
    }
}

/// A limit that is never reached makes every look-up be made, where otherwise most are skipped.
#[test]
fn warm_private_lookups_take_no_time() {
    let one = format!("{SHORT} workload.clients=1 workload.script=select-only");
    let (skipped, made) = (simulate(&one), simulate(&format!("{one} catalog.size_limit=1GB")));
    assert_near(made.metrics["tps"], skipped.metrics["tps"], 0.002);
}

#[test]
fn private_memory_is_the_product_and_shared_memory_is_not() {
    let per_relation = |settings| {
        simulate(&format!("{TOUCH} workload.relations=5000 {settings}")).metrics["catalog_bytes_per_relation"]
    };
    assert_near(per_relation(""), 2634.0, 0.03);
    assert_near(per_relation("catalog.cache=shared-partitioned"), 2634.0 / 4.0, 0.03);
    // Measured on PostgreSQL 15, for a partition and its share of its parent.
    assert_near(per_relation("workload.partitions=1000"), 1374.0 + 1090.0, 0.03);
    assert_near(per_relation("catalog.size_limit=1000000B"), 200.0, 0.01);
}

#[test]
fn cold_caches_grow_with_the_tables_that_are_met() {
    let cold = |skew| {
        let settings = "workload.relations=100000 catalog.prewarm=off";
        simulate(&format!("{TOUCH} {settings} workload.skew={skew}")).metrics["catalog_miss_ratio"]
    };
    // Six of a statement's thirty look-ups concern its table.
    assert_near(cold(0.0), 0.2, 0.02);
    assert!(cold(2.0) < cold(1.0) / 4.0 && cold(1.0) < 0.16);
}

#[test]
fn a_new_connection_is_cold_unless_the_cache_is_shared() {
    let connect =
        |design| simulate(&format!("{SHORT} workload.reconnect=on catalog.cache={design}"));
    let (local, shared) = (connect("local"), connect("shared-lock-free"));
    assert!(local.counters["catalog_misses"] > 400 * 130);
    assert_eq!(shared.counters["catalog_misses"], 0);
    assert!(local.metrics["cpu_us_per_txn"] > shared.metrics["cpu_us_per_txn"] + 130.0);
    assert!(bytes(&local) > 3.5 * bytes(&shared));
}

#[test]
fn ddl_keeps_its_rate_and_causes_misses() {
    for design in DESIGNS {
        let settings = "workload.relations=10 workload.ddl_rate=4000";
        let report = simulate(&format!("{TOUCH} {settings} catalog.cache={design}"));
        assert_near(report.metrics["ddl_per_s"], 4000.0, 0.05);
        let copies = if design.starts_with("local") { 4.0 } else { 1.0 };
        let reloads = report.counters["catalog_alterations"] as f64 * 6.0 * copies;
        assert_near(report.counters["catalog_misses"] as f64, reloads, 0.3);
    }
}

#[test]
fn idle_backends_are_woken_to_catch_up() {
    let idle = "workload.rate=20 run.transactions=8 workload.ddl_rate=2000 catalog.ring_size=256";
    let report = simulate(&format!("{TOUCH} {idle}"));
    assert!(report.counters["catalog_catch_ups"] > 20);
    assert_eq!(report.counters["catalog_resets"], 0);
}

#[test]
fn every_design_runs_natively() {
    for design in DESIGNS {
        let settings = "workload.ddl_rate=2000 catalog.size_limit=1MB wal.segment_size=1MiB";
        let report = run_natively(&format!("{TOUCH} {settings} catalog.cache={design}"));
        assert_eq!(report.metrics["catalog_lookups_per_txn"], 30.0);
        assert!(report.counters["catalog_evictions"] > 0);
    }
}

#[test]
fn a_catalog_is_refused_only_if_the_host_could_not_hold_it() {
    let large =
        format!("{TOUCH} workload.clients=100 workload.relations=400000 run.memory_limit=2GiB");
    assert!(plan(&large).is_ok());
    let error = plan(&format!("{large} workload.columns=100")).unwrap_err();
    assert_eq!(error.key, "workload.relations");
}

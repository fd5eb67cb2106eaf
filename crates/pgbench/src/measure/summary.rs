//! The server's own figures, at full scale.

use std::collections::BTreeMap;
use std::io;

use flushlab_cache::Memory;
use flushlab_engine::{Counts, commit_means, commit_metrics};
use flushlab_measure::Measurement;
use flushlab_workload::meters::{ByStage, Latencies, Observation, Work};

use super::checkpoints::{self, Cycles};
use super::warnings::warnings;
use crate::plan::Plan;

/// The counters that are also reported for each transaction, and under which name.
const PER_TRANSACTION: [(&str, &str); 7] = [
    ("failed_transactions", "failed_per_txn"),
    ("wal_bytes", "wal_bytes_per_txn"),
    ("wal_records", "wal_records_per_txn"),
    ("wal_syncs", "wal_syncs_per_txn"),
    ("clog_reads", "clog_reads_per_txn"),
    ("buffer_reads", "buffer_reads_per_txn"),
    ("catalog_lookups", "catalog_lookups_per_txn"),
];
const OTHERS: [&str; 13] = [
    "bytes_per_heap_image",
    "bytes_per_index_image",
    "catalog_bytes_per_relation",
    "catalog_cache_bytes",
    "catalog_largest_cache_bytes",
    "catalog_miss_ratio",
    "clog_miss_ratio",
    "ddl_per_s",
    "index_bytes",
    "table_bytes",
    "vacuums",
    "wal_records_verified",
    "wal_segments_created_per_txn",
];

/// The name of every metric that a server adds.
pub(crate) fn metrics() -> Vec<String> {
    let names = OTHERS.into_iter().chain(commit_metrics()).chain(checkpoints::METRICS);
    names.chain(PER_TRANSACTION.map(|(_, name)| name)).map(String::from).collect()
}

/// `memory` is what the catalog caches held when the run ended.
pub(crate) fn summarise(
    plan: &Plan,
    observation: &Observation,
    cycles: &Cycles,
    memory: &Memory,
    latencies: Vec<ByStage<Latencies>>,
    work: Vec<ByStage<Work<Counts>>>,
) -> io::Result<Measurement> {
    let counters = observation.whole().counters;
    if let (0, failed @ 1..) = (counters["transactions"], counters["failed_transactions"]) {
        let cause =
            format!("all {failed} transactions ended in a deadlock or a serialization failure");
        return Err(io::Error::other(cause));
    }
    let work = observation.weighted(work);
    let mut measurement = observation.measurement(plan.hardware.clock, latencies, &work)?;
    measurement.warnings.splice(..0, warnings(plan, &observation.whole()));
    add_totals(&mut measurement, plan, observation);
    add_counts(&mut measurement, &work, observation.total("unmetered_page_images").unwrap_or(0.0));
    if plan.script.has_statements() {
        add_catalog_memory(&mut measurement, plan, memory);
    }

    measurement.checkpoints =
        cycles.checkpoints(observation.first.time, observation.last.time, plan.shrink());
    let first_steady = observation.settled().counters["checkpoints"];
    let weight = |number| if number >= first_steady { observation.steady_weight() } else { 1.0 };
    let names = checkpoints::METRICS.map(String::from);
    measurement.metrics.extend(names.into_iter().zip(cycles.profile(weight).into_iter().flatten()));
    Ok(measurement)
}

fn add_totals(measurement: &mut Measurement, plan: &Plan, observation: &Observation) {
    let total = |counter| observation.total(counter).unwrap_or(0.0);
    for (counter, name) in PER_TRANSACTION {
        measurement.set_ratio(name, total(counter), total("transactions"));
    }
    let created = total("wal_segments_created") * plan.segment_share();
    measurement.set_ratio("wal_segments_created_per_txn", created, total("transactions"));
    measurement.set_ratio("clog_miss_ratio", total("clog_read_misses"), total("clog_reads"));
    measurement.set_ratio("catalog_miss_ratio", total("catalog_misses"), total("catalog_lookups"));
    // The counters hold what the measurement added to these sizes, and the metrics the sizes at its end.
    for size in ["table_bytes", "index_bytes"].into_iter().filter(|_| plan.script.has_statements())
    {
        measurement
            .metrics
            .insert(size.to_owned(), observation.first.counters[size] as f64 + total(size));
    }
    if plan.profile.writes {
        measurement.metrics.insert("vacuums".to_owned(), total("vacuums"));
    }
    if plan.catalog.has_ddl() {
        measurement.set_ratio("ddl_per_s", total("catalog_alterations"), observation.seconds());
    }
}

fn add_counts(measurement: &mut Measurement, parts: &[(Work<Counts>, f64)], other_images: f64) {
    let sum = |of: fn(&Work<Counts>) -> u64| -> f64 {
        parts.iter().map(|(work, weight)| weight * of(work) as f64).sum()
    };
    measurement.set_ratio(
        "fpi_per_txn",
        sum(|work| work.counts.images.count()) + other_images,
        sum(|work| work.transactions),
    );
    let heap = sum(|work| work.counts.images.heap.count);
    measurement.set_ratio("bytes_per_heap_image", sum(|work| work.counts.images.heap.bytes), heap);
    let index = sum(|work| work.counts.images.index.count);
    measurement.set_ratio(
        "bytes_per_index_image",
        sum(|work| work.counts.images.index.bytes),
        index,
    );
    let commits = Vec::from_iter(parts.iter().map(|(work, weight)| (work.counts.commits, *weight)));
    let means = commit_means(&commits).into_iter();
    measurement.metrics.extend(means.map(|(name, mean)| (name.to_owned(), mean)));

    let mut counters = BTreeMap::<String, u64>::new();
    for (name, count) in parts.iter().flat_map(|(work, _)| work.counts.named()) {
        *counters.entry(name.to_owned()).or_default() += count;
    }
    measurement.counters.extend(counters);
}

fn add_catalog_memory(measurement: &mut Measurement, plan: &Plan, memory: &Memory) {
    let sizes = [
        ("catalog_cache_bytes", memory.total()),
        ("catalog_largest_cache_bytes", memory.largest()),
    ];
    measurement.metrics.extend(sizes.map(|(name, size)| (name.to_owned(), size.0 as f64)));
    let pairs = f64::from(plan.catalog.touched_relations().unwrap_or(0)) * plan.load.clients as f64;
    measurement.set_ratio("catalog_bytes_per_relation", memory.entries().0 as f64, pairs);
}

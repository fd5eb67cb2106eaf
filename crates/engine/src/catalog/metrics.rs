//! What a run reports about the catalog caches.

use flushlab_cache::{Counters, Memory};

use crate::plan::Plan;

pub(crate) const MEMORY_METRICS: [&str; 3] =
    ["catalog_cache_bytes", "catalog_largest_cache_bytes", "catalog_bytes_per_relation"];

pub(crate) fn counters(counters: Counters) -> [(&'static str, u64); 6] {
    [
        ("catalog_lookups", counters.lookups),
        ("catalog_misses", counters.misses),
        ("catalog_evictions", counters.evictions),
        ("catalog_alterations", counters.alterations),
        ("catalog_catch_ups", counters.catch_ups),
        ("catalog_resets", counters.resets),
    ]
}

/// From what the caches held when the run ended. The last is for each backend too.
pub(crate) fn memory_metrics(plan: &Plan, memory: &Memory) -> impl Iterator<Item = (String, f64)> {
    let pairs = |relations| f64::from(relations) * plan.workload.clients as f64;
    let values = [
        Some(memory.total().0 as f64),
        Some(memory.largest().0 as f64),
        plan.catalog.touched_relations().map(|count| memory.entries().0 as f64 / pairs(count)),
    ];
    let named = MEMORY_METRICS.into_iter().zip(values);
    let applies = plan.workload.script.has_tables();
    named.filter_map(move |(name, value)| Some((name.to_owned(), value.filter(|_| applies)?)))
}

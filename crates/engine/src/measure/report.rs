//! Turning what was measured into figures at full scale.
//!
//! An extrapolated run stands for its whole duration, as one that runs to its end does: its settling
//! counts once, and its steady cycles as many times as they would fit into the rest.

use std::collections::BTreeMap;

use flushlab_platform::{Nanos, Usage};

use super::checkpoints::{self, Cycles};
use super::observer::{Observation, Reading};
use super::warnings::warnings;
use super::{ByStage, Checkpoint, Interval, Latencies, Work, commits, series};
use crate::plan::Plan;
use crate::workload::fault_metrics;

/// The counters that are also reported for each transaction, and under which name.
const PER_TRANSACTION: [(&str, &str); 6] = [
    ("wal_bytes", "wal_bytes_per_txn"),
    ("wal_records", "wal_records_per_txn"),
    ("wal_syncs", "wal_syncs_per_txn"),
    ("clog_reads", "clog_reads_per_txn"),
    ("buffer_reads", "buffer_reads_per_txn"),
    ("catalog_lookups", "catalog_lookups_per_txn"),
];
const PERCENTILES: [(f64, &str); 3] =
    [(0.5, "latency_p50_ms"), (0.99, "latency_p99_ms"), (0.999, "latency_p999_ms")];
const OTHERS: &[&str] = &[
    "latency_max_ms",
    "schedule_lag_max_ms",
    "bytes_per_heap_image",
    "bytes_per_index_image",
    "cpu_us_per_txn",
    "io_threads_cpu_us_per_txn",
    "minor_faults_per_txn",
    "major_faults_per_txn",
    "clog_miss_ratio",
    "catalog_miss_ratio",
    "ddl_per_s",
    "wal_records_verified",
    "wal_segments_created_per_txn",
];

/// The name of every metric that a [`Report`] may hold.
pub fn metrics() -> Vec<String> {
    let names = OTHERS
        .iter()
        .copied()
        .chain(commits::metrics())
        .chain(series::metrics())
        .chain(checkpoints::METRICS)
        .chain(crate::catalog::MEMORY_METRICS)
        .chain(PERCENTILES.map(|(_, name)| name))
        .chain(PER_TRANSACTION.map(|(_, name)| name));
    names.map(String::from).chain(fault_metrics()).collect()
}

/// What one run measured.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Figures by name. What was not measured is absent.
    pub metrics: BTreeMap<String, f64>,
    /// Counts over the measured part of the run, as it was really run.
    pub counters: BTreeMap<String, u64>,
    /// What all backends use, on average over the duration, in `counters["backend_transactions"]` transactions.
    pub usage: Usage,
    /// The highest latency of each non-empty bucket, and its count over the duration.
    pub latencies: Vec<(Nanos, u64)>,
    /// The run over time, settling included.
    pub series: Vec<Interval>,
    /// The checkpoints during the series.
    pub checkpoints: Vec<Checkpoint>,
    /// Whether whole checkpoint cycles stand for a longer duration.
    pub extrapolated: bool,
    /// Reasons to doubt the figures, each with its remedy.
    pub warnings: Vec<String>,
}

impl Report {
    pub(crate) fn new(
        plan: &Plan,
        observation: &Observation,
        cycles: &Cycles,
        latencies: Vec<ByStage<Latencies>>,
        work: Vec<ByStage<Work>>,
    ) -> Self {
        let Observation { first, last, steady_from, .. } = observation;
        let settled = steady_from.as_ref().unwrap_or(last);
        let (whole, settling, steady) =
            (last.since(first), settled.since(first), last.since(settled));
        let weight = match steady_from {
            Some(_) => (plan.run.duration - settling.time).0 as f64 / steady.time.0 as f64,
            None => 1.0,
        };
        let mut report = Self {
            series: series::intervals(plan, observation),
            checkpoints: cycles.checkpoints(first.time, last.time, plan.shrink()),
            extrapolated: steady_from.is_some(),
            warnings: warnings(plan, &whole),
            ..Self::default()
        };
        report
            .counters
            .extend(whole.counters.iter().map(|(&name, &count)| (name.to_owned(), count)));
        report.counters.insert("elapsed_ns".to_owned(), whole.time.0);
        report.add_totals(plan, &settling, &steady, weight);
        report.add_latencies(plan, latencies.into_iter().flat_map(|part| part.weighted(weight)));
        report.add_work(&Vec::from_iter(work.into_iter().flat_map(|part| part.weighted(weight))));

        let steady_start = settling.time * plan.shrink();
        let of_interval = |end| if end > steady_start { weight } else { 1.0 };
        report.metrics.extend(series::summaries(&report.series, of_interval));
        let first_steady = settled.counters["checkpoints"];
        let profile = cycles.profile(|number| if number >= first_steady { weight } else { 1.0 });
        let names = checkpoints::METRICS.map(String::from);
        report.metrics.extend(names.into_iter().zip(profile.into_iter().flatten()));
        report
    }

    fn add_totals(&mut self, plan: &Plan, settling: &Reading, steady: &Reading, weight: f64) {
        let count = |name: &str| {
            Some(*settling.counters.get(name)? as f64 + weight * *steady.counters.get(name)? as f64)
        };
        let seconds = settling.time.as_seconds() + weight * steady.time.as_seconds();
        self.metrics.extend(series::rates(seconds, count));
        if let Some((time, transactions)) = count("io_threads_cpu_ns").zip(count("transactions")) {
            self.ratio("io_threads_cpu_us_per_txn", time / 1e3, transactions);
        }
        let count = |name| count(name).unwrap_or(0.0);
        for (counter, name) in PER_TRANSACTION {
            self.ratio(name, count(counter), count("transactions"));
        }
        let created = count("wal_segments_created") * plan.segment_share();
        self.ratio("wal_segments_created_per_txn", created, count("transactions"));
        self.ratio("clog_miss_ratio", count("clog_read_misses"), count("clog_reads"));
        self.ratio("catalog_miss_ratio", count("catalog_misses"), count("catalog_lookups"));
        if plan.catalog.has_ddl() {
            self.ratio("ddl_per_s", count("catalog_alterations"), seconds);
        }
    }

    fn add_latencies(&mut self, plan: &Plan, parts: impl Iterator<Item = (Latencies, f64)>) {
        let Latencies { mut histogram, mut longest, mut longest_lag } = Latencies::default();
        // What rounding takes from one bucket goes to the next, so that thin tails keep their weight.
        let mut owed = 0.0;
        for (part, weight) in parts {
            for bucket in part.histogram.iter_recorded() {
                owed += weight * bucket.count_at_value() as f64;
                let count = owed.round() as u64;
                owed -= count as f64;
                histogram
                    .record_n(bucket.value_iterated_to(), count)
                    .expect("the histogram grows as needed");
            }
            (longest, longest_lag) = (longest.max(part.longest), longest_lag.max(part.longest_lag));
        }
        if histogram.is_empty() {
            return;
        }
        for (quantile, name) in PERCENTILES {
            let middle = histogram.median_equivalent(histogram.value_at_quantile(quantile));
            self.ratio(name, middle.min(longest.0) as f64, 1e6);
        }
        self.ratio("latency_max_ms", longest.0 as f64, 1e6);
        if plan.rate().is_some() {
            self.ratio("schedule_lag_max_ms", longest_lag.0 as f64, 1e6);
        }
        self.latencies = (histogram.iter_recorded())
            .map(|bucket| (Nanos(bucket.value_iterated_to()), bucket.count_at_value()))
            .collect();
    }

    fn add_work(&mut self, parts: &[(Work, f64)]) {
        let sum = |of: fn(&Work) -> u64| -> f64 {
            parts.iter().map(|(work, weight)| weight * of(work) as f64).sum()
        };
        let transactions = sum(|work| work.counts.transactions);
        self.ratio("fpi_per_txn", sum(|work| work.counts.images.count()), transactions);
        let heap = sum(|work| work.counts.images.heap.count);
        self.ratio("bytes_per_heap_image", sum(|work| work.counts.images.heap.bytes), heap);
        let index = sum(|work| work.counts.images.index.count);
        self.ratio("bytes_per_index_image", sum(|work| work.counts.images.index.bytes), index);
        self.ratio("cpu_us_per_txn", sum(|work| work.usage.cpu.0) / 1e3, transactions);
        self.ratio("minor_faults_per_txn", sum(|work| work.usage.minor_faults), transactions);
        self.ratio("major_faults_per_txn", sum(|work| work.usage.major_faults), transactions);
        let commits =
            Vec::from_iter(parts.iter().map(|(work, weight)| (work.counts.commits, *weight)));
        let means = commits::means(&commits).into_iter();
        self.metrics.extend(means.map(|(name, mean)| (name.to_owned(), mean)));

        let mut counters = BTreeMap::<String, u64>::new();
        for (name, count) in parts.iter().flat_map(|(work, _)| work.counts.named()) {
            *counters.entry(name.to_owned()).or_default() += count;
        }
        let really_run = counters["backend_transactions"] as f64 / transactions.max(1.0);
        self.counters.extend(counters);
        for (work, weight) in parts {
            self.usage.add(&scaled(&work.usage, weight * really_run));
        }
    }

    /// A ratio to nothing is not a figure, and is left out.
    fn ratio(&mut self, name: &str, numerator: f64, denominator: f64) {
        if denominator > 0.0 {
            self.metrics.insert(name.to_owned(), numerator / denominator);
        }
    }
}

fn scaled(usage: &Usage, factor: f64) -> Usage {
    let mut usage = usage.clone();
    let times = usage.waits.iter_mut().flat_map(|wait| [&mut wait.total.0, &mut wait.run_queue.0]);
    for amount in times.chain([&mut usage.cpu.0, &mut usage.minor_faults, &mut usage.major_faults])
    {
        *amount = (*amount as f64 * factor).round() as u64;
    }
    usage
}

//! Turning what was measured into figures at full scale.

use std::collections::BTreeMap;

use flushlab_platform::{Nanos, Usage};

use super::observer::{Observation, Reading};
use super::{Latencies, Work};
use crate::plan::Plan;
use crate::workload::fault_metrics;

/// The counters that are also reported for each transaction, and under which name.
const PER_TRANSACTION: [(&str, &str); 5] = [
    ("wal_bytes", "wal_bytes_per_txn"),
    ("wal_records", "wal_records_per_txn"),
    ("wal_syncs", "wal_syncs_per_txn"),
    ("clog_reads", "clog_reads_per_txn"),
    ("buffer_reads", "buffer_reads_per_txn"),
];
/// A metric, and the counters of which it is the ratio.
const IMAGE_SIZES: [(&str, &str, &str); 2] = [
    ("bytes_per_heap_image", "heap_image_bytes", "heap_images"),
    ("bytes_per_index_image", "index_image_bytes", "index_images"),
];
const PERCENTILES: [(f64, &str); 3] =
    [(0.5, "latency_p50_ms"), (0.99, "latency_p99_ms"), (0.999, "latency_p999_ms")];
const OTHERS: [&str; 9] = [
    "tps",
    "tps_cv",
    "latency_mean_ms",
    "cpu_us_per_txn",
    "fpi_per_txn",
    "minor_faults_per_txn",
    "major_faults_per_txn",
    "clog_miss_ratio",
    "wal_records_verified",
];

/// The name of every metric that a [`Report`] may hold.
pub fn metrics() -> Vec<String> {
    let names = OTHERS
        .into_iter()
        .chain(IMAGE_SIZES.map(|(name, ..)| name))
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
    /// What all backends used in `counters["backend_transactions"]` transactions.
    pub usage: Usage,
    /// The highest latency of each non-empty bucket, and its count.
    pub latencies: Vec<(Nanos, u64)>,
    /// The run over time, settling included.
    pub series: Vec<Interval>,
    /// Whether whole checkpoint cycles stand for a longer duration.
    pub extrapolated: bool,
}

/// One interval of a time series.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// Its end at full scale, from the start of the measurement.
    pub end: Nanos,
    /// Figures by name.
    pub values: BTreeMap<String, f64>,
}

impl Report {
    pub(crate) fn new(
        plan: &Plan,
        observation: &Observation,
        latencies: impl Iterator<Item = Latencies>,
        work: impl Iterator<Item = Work>,
    ) -> Self {
        let mut report = Self { extrapolated: observation.extrapolated, ..Self::default() };
        let whole = observation.window.1.since(&observation.window.0);
        let transactions = whole.counters["transactions"] as f64;
        report.ratio("tps", transactions, whole.time.as_seconds());
        for (counter, name) in PER_TRANSACTION {
            report.ratio(name, whole.counters[counter] as f64, transactions);
        }
        report.ratio(
            "clog_miss_ratio",
            whole.counters["clog_read_misses"] as f64,
            whole.counters["clog_reads"] as f64,
        );
        report
            .counters
            .extend(whole.counters.iter().map(|(&name, &count)| (name.to_owned(), count)));
        report.counters.insert("elapsed_ns".to_owned(), whole.time.0);
        report.add_latencies(latencies);
        report.add_work(work);
        report.add_series(plan, observation);
        report
    }

    fn add_latencies(&mut self, parts: impl Iterator<Item = Latencies>) {
        let mut all = Latencies::default();
        for part in parts {
            all.histogram.add(part.histogram).expect("the histogram grows as needed");
            all.sum += part.sum;
        }
        self.ratio("latency_mean_ms", all.sum.0 as f64 / 1e6, all.histogram.len() as f64);
        for (quantile, name) in PERCENTILES.into_iter().filter(|_| !all.histogram.is_empty()) {
            let middle = all.histogram.median_equivalent(all.histogram.value_at_quantile(quantile));
            self.ratio(name, middle as f64, 1e6);
        }
        let buckets = all.histogram.iter_recorded();
        self.latencies = buckets
            .map(|bucket| (Nanos(bucket.value_iterated_to()), bucket.count_at_value()))
            .collect();
    }

    fn add_work(&mut self, parts: impl Iterator<Item = Work>) {
        for part in parts {
            self.usage.add(&part.usage);
            for (name, count) in part.counts.named() {
                *self.counters.entry(name.to_owned()).or_default() += count;
            }
        }
        let transactions = self.counters["backend_transactions"] as f64;
        self.ratio("fpi_per_txn", self.counters["page_images"] as f64, transactions);
        for (name, bytes, images) in IMAGE_SIZES {
            self.ratio(name, self.counters[bytes] as f64, self.counters[images] as f64);
        }
        self.ratio("cpu_us_per_txn", self.usage.cpu.0 as f64 / 1e3, transactions);
        self.ratio("minor_faults_per_txn", self.usage.minor_faults as f64, transactions);
        self.ratio("major_faults_per_txn", self.usage.major_faults as f64, transactions);
    }

    fn add_series(&mut self, plan: &Plan, Observation { samples, window, .. }: &Observation) {
        let mut counted_rates = Vec::new();
        for (from, to) in samples.iter().zip(&samples[1..]) {
            let Reading { time, counters } = to.since(from);
            let (seconds, transactions) = (time.as_seconds(), counters["transactions"] as f64);
            let values = [
                ("tps", transactions / seconds),
                ("latency_mean_ms", counters["latency_ns"] as f64 / 1e6 / transactions),
                ("wal_bytes_per_s", counters["wal_bytes"] as f64 / seconds),
                ("checkpoints_started", counters["checkpoints"] as f64),
            ];
            let values = values.into_iter().filter(|(_, value)| value.is_finite());
            let end = plan.sample_interval() * (self.series.len() as u64 + 1) * plan.shrink();
            self.series.push(Interval {
                end,
                values: values.map(|(name, value)| (name.to_owned(), value)).collect(),
            });
            if from.time >= window.0.time {
                counted_rates.push(transactions / seconds);
            }
        }
        if counted_rates.len() > 1 {
            let count = counted_rates.len() as f64;
            let mean = counted_rates.iter().sum::<f64>() / count;
            let variance =
                counted_rates.iter().map(|rate| (rate - mean) * (rate - mean)).sum::<f64>()
                    / (count - 1.0);
            self.ratio("tps_cv", variance.sqrt(), mean);
        }
    }

    /// A ratio to nothing is not a figure, and is left out.
    fn ratio(&mut self, name: &str, numerator: f64, denominator: f64) {
        if denominator > 0.0 {
            self.metrics.insert(name.to_owned(), numerator / denominator);
        }
    }
}

//! Figures over time. The same names, over the whole run, are metrics too.

use std::collections::BTreeMap;

use flushlab_measure::Sample;

use super::observer::{Observation, Reading};

/// Counters that are reported for each second, with the name and a factor for the unit. Rates need
/// no scaling: a shrunk run does a shorter time's work at the same pace.
const PER_SECOND: [(&str, &str, f64); 10] = [
    ("transactions", "tps", 1.0),
    ("wal_bytes", "wal_bytes_per_s", 1.0),
    ("page_images", "fpi_per_s", 1.0),
    ("data_device_busy_ns", "data_device_busy", 1e-9),
    ("data_device_read_bytes", "data_device_read_bytes_per_s", 1.0),
    ("data_device_write_bytes", "data_device_write_bytes_per_s", 1.0),
    ("wal_device_busy_ns", "wal_device_busy", 1e-9),
    ("wal_device_read_bytes", "wal_device_read_bytes_per_s", 1.0),
    ("wal_device_write_bytes", "wal_device_write_bytes_per_s", 1.0),
    ("tlb_shootdowns", "tlb_shootdowns_per_s", 1.0),
];
/// The same for each transaction.
const PER_TRANSACTION: [(&str, &str, f64); 3] = [
    ("latency_ns", "latency_mean_ms", 1e-6),
    ("schedule_lag_ns", "schedule_lag_mean_ms", 1e-6),
    ("page_images", "fpi_per_txn", 1.0),
];

#[derive(Clone, Copy)]
enum Statistic {
    Least,
    Greatest,
    Mean,
    /// The standard deviation over the mean.
    Variation,
}

/// Metrics that sum up a column of the series.
const SUMMARIES: [(&str, &str, Statistic); 5] = [
    ("tps_cv", "tps", Statistic::Variation),
    ("tps_min", "tps", Statistic::Least),
    ("dirty_bytes", "dirty_bytes", Statistic::Mean),
    ("dirty_peak_bytes", "dirty_bytes", Statistic::Greatest),
    ("data_device_write_cv", "data_device_write_bytes_per_s", Statistic::Variation),
];

pub(super) fn metrics() -> impl Iterator<Item = &'static str> {
    let rates = PER_SECOND.into_iter().chain(PER_TRANSACTION).map(|(_, name, _)| name);
    rates.chain(SUMMARIES.map(|(name, ..)| name))
}

/// The rates of what `count` gives for a stretch of `seconds`.
pub(super) fn rates(seconds: f64, count: impl Fn(&str) -> Option<f64>) -> BTreeMap<String, f64> {
    let transactions = count("transactions").unwrap_or(0.0);
    let all = (PER_SECOND.map(|rate| (rate, seconds)).into_iter())
        .chain(PER_TRANSACTION.map(|rate| (rate, transactions)));
    let rate = |((counter, name, unit), divisor): ((&str, &str, f64), f64)| {
        let rate = count(counter).filter(|_| divisor > 0.0)? * unit / divisor;
        // A real kernel counts busy time in ticks, which can overshoot a short interval.
        Some((name.to_owned(), if name.ends_with("_busy") { rate.min(1.0) } else { rate }))
    };
    all.filter_map(rate).collect()
}

pub(super) fn intervals(observation: &Observation) -> Vec<Sample> {
    let shrink = observation.schedule.shrink;
    let first = &observation.first;
    let starts = [first].into_iter().chain(observation.samples.iter().map(|(end, _)| end));
    let mut intervals = Vec::new();
    for (from, (to, latencies)) in starts.zip(&observation.samples) {
        let Reading { time, counters, dirty, .. } = to.since(from);
        let mut values = rates(time.as_seconds(), |name| Some(*counters.get(name)? as f64));
        let further = [
            ("latency_p50_ms", latencies.map(|of| of.p50.0 as f64 / 1e6)),
            ("latency_p99_ms", latencies.map(|of| of.p99.0 as f64 / 1e6)),
            ("latency_max_ms", latencies.map(|of| of.max.0 as f64 / 1e6)),
            ("dirty_bytes", dirty.map(|bytes| bytes.0 as f64 * shrink as f64)),
            ("checkpoints_started", counters.get("checkpoints").map(|&count| count as f64)),
        ];
        values.extend(further.iter().filter_map(|&(name, value)| Some((name.to_owned(), value?))));
        intervals.push(Sample { time_s: ((to.time - first.time) * shrink).as_seconds(), values });
    }
    intervals
}

/// The metrics of [`SUMMARIES`]. `weight` is of an interval by its `time_s`.
pub(super) fn summaries(
    series: &[Sample],
    weight: impl Fn(f64) -> f64,
) -> impl Iterator<Item = (String, f64)> {
    SUMMARIES.into_iter().filter_map(move |(name, column, statistic)| {
        let cell = |at: &Sample| Some((*at.values.get(column)?, weight(at.time_s)));
        let cells: Vec<_> = series.iter().filter_map(cell).collect();
        Some((name.to_owned(), statistic.of(&cells)?))
    })
}

impl Statistic {
    /// Of values, each with the number of times that it counts.
    fn of(self, cells: &[(f64, f64)]) -> Option<f64> {
        let values = cells.iter().map(|&(value, _)| value);
        let sum = |term: &dyn Fn(f64) -> f64| -> f64 {
            cells.iter().map(|&(value, weight)| weight * term(value)).sum()
        };
        let count = sum(&|_| 1.0);
        let mean = sum(&|value| value) / count;
        match self {
            Self::Least => values.reduce(f64::min),
            Self::Greatest => values.reduce(f64::max),
            Self::Mean => (count > 0.0).then_some(mean),
            Self::Variation => (cells.len() > 1 && mean > 0.0).then(|| {
                (sum(&|value| (value - mean) * (value - mean)) / (count - 1.0)).sqrt() / mean
            }),
        }
    }
}

//! What pgbench prints and logs, in versions 9.4 to 18.

mod aggregate;
mod command;
mod progress;
mod summary;
mod timeline;
mod transactions;

use std::collections::BTreeMap;

pub(crate) use aggregate::Aggregate;
pub(crate) use command::Command;
use flushlab_measure::Sample;
pub use progress::Progress;
pub(crate) use summary::Line;
pub use summary::Summary;
pub use timeline::Timeline;
pub(crate) use transactions::Transaction;
pub use transactions::TransactionLog;

/// The most intervals in a series.
pub const MOST_SAMPLES: usize = 100_000;

/// One interval, without the figures that are unknown.
pub(crate) fn sample<'a>(
    time_s: f64,
    values: impl IntoIterator<Item = (&'a str, Option<f64>)>,
) -> Sample {
    Sample { time_s, values: known(values) }
}

/// The figures that are known and finite.
pub fn known<'a>(
    values: impl IntoIterator<Item = (&'a str, Option<f64>)>,
) -> BTreeMap<String, f64> {
    let finite = |(name, value): (&str, Option<f64>)| {
        Some((name.to_owned(), value.filter(|value| value.is_finite())?))
    };
    values.into_iter().filter_map(finite).collect()
}

/// How throughput varies over a series.
pub fn steadiness(series: &[Sample]) -> BTreeMap<String, f64> {
    let rates = || series.iter().filter_map(|sample| sample.values.get("tps").copied());
    let count = rates().count() as f64;
    let mean = rates().sum::<f64>() / count;
    let variance = rates().map(|rate| (rate - mean) * (rate - mean)).sum::<f64>() / (count - 1.0);
    known([("tps_cv", Some(variance.sqrt() / mean)), ("tps_min", rates().reduce(f64::min))])
}

/// A figure as pgbench prints it. It never groups digits, so a comma is a decimal one.
fn figure(word: &str) -> Option<f64> {
    let number = word.replace(',', ".").parse().ok();
    number.filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

//! The lines of `pgbench --progress`.

use flushlab_measure::Sample;
use serde::Serialize;

use super::{figure, sample};

/// Later than this, a time is one of `--progress-timestamp`.
const EPOCH: f64 = 1e8;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Progress {
    /// Seconds since the start, or since 1970.
    pub t: f64,
    pub tps: f64,
    lat_ms: Option<f64>,
    stddev_ms: Option<f64>,
    lag_ms: Option<f64>,
    failed: Option<u64>,
    skipped: Option<u64>,
    retried: Option<u64>,
    retries: Option<u64>,
}

impl Progress {
    /// `None` for another kind of line.
    pub fn parse(line: &str) -> Option<Result<Self, String>> {
        let line = line.to_ascii_lowercase();
        let (_, rest) = line.split_once("progress:")?;
        let words: Vec<_> =
            rest.split_whitespace().map(|word| word.trim_end_matches(',')).collect();
        words.first()?.starts_with(|c: char| c.is_ascii_digit()).then_some(())?;
        let at = |name| words.iter().position(|word| *word == name);
        let before = |name| figure(words[at(name)?.checked_sub(1)?]);
        let after = |name| figure(words.get(at(name)? + 1)?);
        let count = |name| before(name).map(|count| count as u64);
        let (Some(t), Some(tps)) = (before("s"), before("tps")) else {
            return Some(Err("this progress line lacks its time or its tps".to_owned()));
        };
        Some(Ok(Self {
            t,
            tps,
            lat_ms: after("lat"),
            stddev_ms: after("stddev"),
            lag_ms: after("lag"),
            failed: count("failed"),
            skipped: count("skipped"),
            retried: count("retried"),
            retries: count("retries"),
        }))
    }

    /// Timestamps are counted from one interval before the first.
    pub fn series(rows: &[Self]) -> Vec<Sample> {
        let start = match rows {
            [first, second, ..] if first.t > EPOCH => {
                first.t - (second.t - first.t).round().max(1.0)
            }
            [only] if only.t > EPOCH => only.t - 1.0,
            _ => 0.0,
        };
        let interval = |row: &Self| {
            // pgbench prints a latency of 0 for an interval in which nothing ended.
            let timed = |value: Option<f64>| value.filter(|_| row.tps > 0.0);
            let values = [
                ("tps", Some(row.tps)),
                ("latency_mean_ms", timed(row.lat_ms)),
                ("schedule_lag_mean_ms", timed(row.lag_ms)),
            ];
            sample(((row.t - start) * 1e3).round() / 1e3, values)
        };
        rows.iter().map(interval).collect()
    }
}

//! How a variant differs from the baseline.

use flushlab_measure::statistics::Contrast;
use flushlab_measure::{Record, RecordedPoint, Source};
use serde::Serialize;

use super::{CONFIDENCE, time};
use crate::compare::Direction;

/// A count that changes by less than this share is not worth a line.
const NOTABLE: f64 = 0.05;

/// One metric of a variant, against the baseline's.
#[derive(Debug, Serialize)]
pub(super) struct Change {
    pub metric: String,
    #[serde(flatten)]
    pub contrast: Contrast,
    pub verdict: &'static str,
}

#[derive(Debug, Serialize)]
pub(super) struct Differences {
    /// Each key, with the baseline's value and the variant's.
    pub settings: Vec<[String; 3]>,
    pub speed: Option<Change>,
    /// Microseconds a transaction, by cause, the largest change first.
    pub time: Vec<(String, f64)>,
    /// The work for each transaction that differs notably, the largest change first.
    pub work: Vec<Change>,
}

impl Change {
    pub(super) fn new(metric: &str, [a, b]: [&RecordedPoint; 2], may_pair: bool) -> Option<Self> {
        let contrast = Contrast::between([a, b], metric, may_pair, CONFIDENCE)?;
        let verdict = Direction::of(metric).verdict(contrast.is_higher());
        Some(Self { metric: metric.to_owned(), contrast, verdict })
    }

    /// From 0, for none, to 1, where one side is zero.
    fn size(&self) -> f64 {
        let (a, b) = self.contrast.means;
        if a == b { 0.0 } else { (a - b).abs() / a.abs().max(b.abs()) }
    }
}

impl Differences {
    pub(super) fn new(record: &Record, points @ [baseline, point]: [&RecordedPoint; 2]) -> Self {
        let change = |metric: &str| Change::new(metric, points, record.source != Source::Imported);
        let settings = record.differences(baseline, (record, point)).into_iter();
        let is_work = |name: &&str| name.ends_with("_per_txn") || name.ends_with("_miss_ratio");
        let mut work =
            Vec::from_iter(point.metrics().into_iter().filter(is_work).filter_map(change));
        work.retain(|change| {
            let is_noise =
                change.contrast.interval.is_some() && change.contrast.is_higher().is_none();
            change.size() >= NOTABLE && !is_noise
        });
        work.sort_by(|one, other| other.size().total_cmp(&one.size()));
        let [before, after] = points.map(time::parts);
        let are_timed = time::total(&before) > 0.0 && time::total(&after) > 0.0;
        Self {
            settings: settings
                .map(|(k, a, b)| [k.to_owned(), a.to_string(), b.to_string()])
                .collect(),
            speed: change(speed_metric(baseline)),
            time: if are_timed { time::changes(&before, &after) } else { Vec::new() },
            work,
        }
    }
}

/// Under a set rate, throughput is given, and speed shows as latency.
pub(super) fn speed_metric(point: &RecordedPoint) -> &'static str {
    if point.metrics().contains("schedule_lag_mean_ms") { "latency_mean_ms" } else { "tps" }
}

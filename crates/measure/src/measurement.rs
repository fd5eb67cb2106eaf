//! What one run measured.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::same_name;
use crate::metrics;
use crate::problems::Warning;
use crate::waits::{self, EventSet};

/// What one run measured. Times and rates are at full scale, whatever the shrink.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Measurement {
    /// Finite figures by column name, such as `tps`. What was not measured is absent.
    pub metrics: BTreeMap<String, f64>,
    /// Raw counts over the part that was really run, such as `transactions`.
    pub counters: BTreeMap<String, u64>,
    /// The backends' time by cause.
    pub waits: Vec<Wait>,
    /// Transaction latencies: the highest nanoseconds of each non-empty bucket, and its count.
    pub latency_histogram: Vec<(u64, u64)>,
    /// Figures over time.
    pub series: Vec<Sample>,
    /// The checkpoints during the series.
    pub checkpoints: Vec<Checkpoint>,
    /// Whether a steady stretch stands for the rest of `run.duration`.
    pub extrapolated: bool,
    /// If so: half of the 95% interval of its throughput and mean latency, as a part of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
    /// Reasons to doubt the figures, each with its remedy. Equal ones of several runs are shown once.
    pub warnings: Vec<Warning>,
    /// How busy each resource was. Only the runs of `explain` look.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<crate::resource::Resource>,
}

impl Measurement {
    /// Sets a metric to a quotient. A ratio to nothing is not a figure, and is left out.
    pub fn set_ratio(&mut self, metric: &str, numerator: f64, denominator: f64) {
        if denominator > 0.0 {
            self.metrics.insert(metric.to_owned(), numerator / denominator);
        }
    }

    /// A metric or a sum of them, where `wait_share.blank` stands for the events of `blank`.
    pub fn value(&self, metric: &str, blank: &EventSet) -> Option<f64> {
        let part = |part: &str| {
            if !part.starts_with(waits::PREFIX) || self.waits.is_empty() {
                return self.metrics.get(part).copied();
            }
            let is_meant = |wait: &&Wait| match part {
                waits::BLANK => blank.contains(&wait.metric()),
                _ => same_name(part, &wait.metric()),
            };
            Some(self.waits.iter().filter(is_meant).map(|wait| wait.share).sum())
        };
        metric.split(metrics::PLUS).map(part).sum()
    }
}

/// The backends' time under one wait event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wait {
    /// PostgreSQL's `wait_event_type`.
    pub wait_event_type: String,
    /// PostgreSQL's `wait_event`.
    pub wait_event: String,
    /// Its part of all the backends' time, from 0 to 1.
    pub share: f64,
    /// Microseconds for each transaction. It is 0, and not stored, where only the share is known.
    #[serde(skip_serializing_if = "is_unknown")]
    pub us_per_txn: f64,
    /// The part of `us_per_txn` spent waiting for a processor, where that is known.
    pub run_queue_us_per_txn: Option<f64>,
}

fn is_unknown(us_per_txn: &f64) -> bool {
    *us_per_txn == 0.0
}

/// One interval of a time series.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    /// When the interval ends, in seconds from the start of the measurement.
    pub time_s: f64,
    /// Figures by column name, such as `tps`.
    pub values: BTreeMap<String, f64>,
}

/// One checkpoint, in seconds from the start of the measurement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    /// When it started. `None` if that was during the warm-up.
    pub start_s: Option<f64>,
    /// When it was complete. `None` if the measurement ended first.
    pub end_s: Option<f64>,
}

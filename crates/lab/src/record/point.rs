//! One point of a record, and the means over its runs.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_settings::Value;
use serde::{Deserialize, Serialize};

use super::stored;
use crate::results::{Outcome, mean_waits};
use crate::waits::EventSet;
use crate::{Estimate, Measurement, Prepared, PublishedFigure, Run, Status, Wait};

/// One combination of settings, with its runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecordedPoint {
    /// Its variant's name.
    pub variant: String,
    /// Its case's name. It is empty where there are no cases.
    #[serde(default)]
    pub case: String,
    /// The mechanism that was switched off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ablation: Option<String>,
    /// The machine that the experiment names.
    #[serde(default)]
    pub machine: String,
    /// The settings that it does not share with all other points, and the axes.
    #[serde(default, with = "stored::settings")]
    pub settings: BTreeMap<String, Value>,
    /// Only a point that is ok has metrics.
    pub status: Status,
    /// Why it is not ok.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What `run.shrink` resolved to.
    pub shrink: Option<u64>,
    /// What was published for it, by metric.
    #[serde(default)]
    pub published: BTreeMap<String, PublishedFigure>,
    /// The types and events that the published `wait_share.blank` stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub published_blank: Option<Vec<String>>,
    /// Whether a parameter was fitted on it.
    #[serde(default)]
    pub fitted: bool,
    /// Its repeats.
    #[serde(with = "stored::runs")]
    pub runs: Vec<Run>,
}

impl RecordedPoint {
    /// A point with these repeats, each measured or else failed for a reason. Their seeds are 0.
    pub fn new(variant: &str, runs: impl IntoIterator<Item = Result<Measurement, String>>) -> Self {
        let runs = (1..).zip(runs).map(|(repeat, result)| Run { repeat, seed: 0, result });
        let Outcome { status, reason, runs, .. } =
            Outcome::new(&Ok(Prepared::default()), runs.collect());
        Self {
            variant: variant.to_owned(),
            case: String::new(),
            ablation: None,
            machine: String::new(),
            settings: BTreeMap::new(),
            status,
            reason,
            shrink: None,
            published: BTreeMap::new(),
            published_blank: None,
            fitted: false,
            runs,
        }
    }

    /// Nothing unless every repeat succeeded: a mean of the survivors would be biased.
    pub fn measurements(&self) -> impl Iterator<Item = &Measurement> {
        self.runs.iter().filter(|_| self.status == Status::Ok).flat_map(|run| &run.result)
    }

    /// The names of the metrics that it measured.
    pub fn metrics(&self) -> BTreeSet<&str> {
        self.measurements().flat_map(|run| run.metrics.keys().map(String::as_str)).collect()
    }

    /// A metric in each repeat that measured it. `wait_share.TYPE.EVENT` is a metric too.
    pub fn values(&self, metric: &str) -> Vec<f64> {
        let blank = self.published_blank.clone().map_or_else(EventSet::blank, EventSet);
        self.measurements().filter_map(|run| run.value(metric, &blank)).collect()
    }

    /// A metric's mean over the repeats, unless it was not measured.
    pub fn estimate(&self, metric: &str) -> Option<Estimate> {
        Estimate::of(metric, &self.values(metric))
    }

    pub(crate) fn has_seeds_of(&self, other: &Self) -> bool {
        self.runs.iter().map(|run| run.seed).eq(other.runs.iter().map(|run| run.seed))
    }

    /// Each wait event's mean over the repeats.
    pub fn waits(&self) -> Vec<Wait> {
        mean_waits(self.measurements(), self.runs.len())
    }

    /// Whether whole checkpoint cycles stand for a longer duration. `None` without measurements.
    pub fn is_extrapolated(&self) -> Option<bool> {
        self.measurements().map(|run| run.extrapolated).reduce(|one, other| one || other)
    }
}

//! One point of a record, and the means over its runs.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_settings::Value;
use serde::{Deserialize, Serialize};

use super::stored;
use crate::RunResult;
use crate::measurement::{Measurement, Wait};
use crate::record::{PublishedFigure, Run, Status};
use crate::statistics::{Contrast, Estimate, tidy};
use crate::waits::EventSet;

/// One combination of settings, with its runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    pub fn new(variant: &str, runs: impl IntoIterator<Item = RunResult>) -> Self {
        let runs = (1..).zip(runs).map(|(repeat, result)| Run { repeat, seed: 0, result });
        Self { variant: variant.to_owned(), ..Self::of_runs(runs.collect()) }
    }

    /// A nameless point with the status of these runs. A failure goes before a full disk.
    pub fn of_runs(runs: Vec<Run>) -> Self {
        let errors = runs.iter().filter_map(|run| Some((run.status(), run.result.as_ref().err()?)));
        let worst = errors.min_by_key(|&(status, _)| status != Status::Failed);
        let (status, reason) =
            worst.map(|(status, error)| (status, error.to_string())).unwrap_or_default();
        Self { status, reason, runs, ..Self::default() }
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

    pub fn has_seeds_of(&self, other: &Self) -> bool {
        self.runs.iter().map(|run| run.seed).eq(other.runs.iter().map(|run| run.seed))
    }

    /// Each wait event's mean over the repeats. A repeat that did not see it counts as zero.
    pub fn waits(&self) -> Vec<Wait> {
        let repeats = self.runs.len() as f64;
        let mut sums: BTreeMap<(&str, &str), Wait> = BTreeMap::new();
        for wait in self.measurements().flat_map(|run| &run.waits) {
            let empty =
                || Wait { share: 0.0, us_per_txn: 0.0, run_queue_us_per_txn: None, ..wait.clone() };
            let sum = sums.entry((&wait.wait_event_type, &wait.wait_event)).or_insert_with(empty);
            sum.share += wait.share;
            sum.us_per_txn += wait.us_per_txn;
            if let Some(queued) = wait.run_queue_us_per_txn {
                *sum.run_queue_us_per_txn.get_or_insert(0.0) += queued;
            }
        }
        let mean = |sum: Wait| Wait {
            share: tidy(sum.share / repeats),
            us_per_txn: tidy(sum.us_per_txn / repeats),
            run_queue_us_per_txn: sum.run_queue_us_per_txn.map(|queued| tidy(queued / repeats)),
            ..sum
        };
        sums.into_values().map(mean).collect()
    }

    /// The widest margin of its extrapolated runs.
    pub fn margin(&self) -> Option<f64> {
        self.measurements().filter_map(|run| run.margin).reduce(f64::max)
    }

    /// Whether a steady stretch stands for a longer duration. `None` without measurements.
    pub fn is_extrapolated(&self) -> Option<bool> {
        self.measurements().map(|run| run.extrapolated).reduce(|one, other| one || other)
    }
}

impl Contrast {
    /// Repeats are paired if they `may` be, and both points have the same seeds.
    pub fn between(
        points: [&RecordedPoint; 2],
        metric: &str,
        may: bool,
        confidence: f64,
    ) -> Option<Self> {
        let [a, b] = points.map(|point| point.values(metric));
        let paired = may && points[0].has_seeds_of(points[1]) && a.len() == points[0].runs.len();
        Self::new(&a, &b, paired, confidence)
    }
}

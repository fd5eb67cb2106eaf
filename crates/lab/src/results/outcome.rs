//! One point's runs, and their means.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::error::same_name;
use crate::statistics::tidy;
use crate::target::DISK_FULL;
use crate::waits::{self, EventSet};
use crate::{Measurement, Prepared, Wait, metrics};

#[derive(Debug)]
pub(crate) struct Outcome {
    pub status: Status,
    /// Why it is not ok.
    pub reason: String,
    pub shrink: Option<u64>,
    pub runs: Vec<Run>,
}

/// One repeat of a point.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// Counted from 1.
    pub repeat: u64,
    /// What its random choices came from.
    pub seed: u64,
    /// What it measured, or why it failed.
    pub result: Result<Measurement, String>,
}

/// How a point ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// Every repeat was measured.
    Ok,
    /// The platform cannot run it.
    Unsupported,
    /// A device filled up.
    DiskFull,
    /// A repeat failed.
    Failed,
}

impl Status {
    /// As the `status` column spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Unsupported => "unsupported",
            Self::DiskFull => "disk-full",
            Self::Failed => "failed",
        }
    }
}

impl Run {
    pub(crate) fn status(&self) -> Status {
        match &self.result {
            Ok(_) => Status::Ok,
            Err(reason) if reason.starts_with(DISK_FULL) => Status::DiskFull,
            Err(_) => Status::Failed,
        }
    }
}

impl Outcome {
    pub(crate) fn new(prepared: &Result<Prepared, String>, runs: Vec<Run>) -> Self {
        let failures =
            runs.iter().filter_map(|run| Some((run.status(), run.result.as_ref().err()?)));
        let failure = failures.min_by_key(|&(status, _)| status != Status::Failed);
        let (status, reason) = match (prepared, failure) {
            (Err(reason), _) => (Status::Unsupported, reason.clone()),
            (Ok(_), Some((status, reason))) => (status, reason.clone()),
            (Ok(_), None) => (Status::Ok, String::new()),
        };
        Self { status, reason, shrink: prepared.as_ref().ok().map(|how| how.shrink), runs }
    }

    /// Nothing unless every repeat succeeded: a mean of the survivors would be biased.
    pub(crate) fn measurements(&self) -> impl Iterator<Item = &Measurement> {
        self.runs.iter().filter(|_| self.status == Status::Ok).flat_map(|run| &run.result)
    }

    pub(crate) fn metric_names(&self) -> BTreeSet<&str> {
        self.measurements().flat_map(|run| run.metrics.keys().map(String::as_str)).collect()
    }

    pub(crate) fn values(&self, metric: &str, blank: &EventSet) -> Vec<f64> {
        self.measurements().filter_map(|run| run.value(metric, blank)).collect()
    }

    pub(crate) fn waits(&self) -> Vec<Wait> {
        mean_waits(self.measurements(), self.runs.len())
    }
}

/// Each wait event's mean over the repeats. A repeat that did not see it counts as zero.
pub(crate) fn mean_waits<'a>(
    runs: impl Iterator<Item = &'a Measurement>,
    repeats: usize,
) -> Vec<Wait> {
    let repeats = repeats as f64;
    let mut sums: BTreeMap<(&str, &str), Wait> = BTreeMap::new();
    for wait in runs.flat_map(|run| &run.waits) {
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

impl Measurement {
    /// A metric or a sum of them, where `wait_share.blank` stands for the events of `blank`.
    pub(crate) fn value(&self, metric: &str, blank: &EventSet) -> Option<f64> {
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

//! How busy each resource was, and which of them holds the run back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::time::{self, Part};
use crate::RecordedPoint;
use crate::statistics::{percent, significant, tidy};

/// A resource that is busy for this share of the time has no room left.
const SATURATED: f64 = 0.9;
/// Fewer waiters than this, on average, show that a lock holds nobody back.
const FEW_WAITERS: f64 = 0.5;
/// The share of the backends whose waiting makes a resource contended, though it is not saturated.
const CONVOY: f64 = 0.25;

/// How busy one resource was during the measurement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resource {
    /// What sort of thing it is.
    pub kind: ResourceKind,
    /// What people call it.
    pub name: String,
    /// The share of its capacity that was used, from 0 to 1. For a lock, of the time that it was held.
    pub busy: f64,
    /// For a lock that has readers too: the share of the time that somebody held it alone.
    pub exclusive: Option<f64>,
    /// How many threads waited for it, on average, where that is known.
    pub waiting: Option<f64>,
    /// For a lock whose holder works for others too: the transactions that one turn serves.
    pub serves: Option<f64>,
}

/// What sort of thing a [`Resource`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ResourceKind {
    /// A set of hardware threads.
    Processors,
    /// One software thread, which can use no more than one of those.
    Thread,
    /// A lock.
    Lock,
    /// One of the limits of a device.
    Device,
    /// The time during which a device has any request. It may take more, so this is no limit.
    InFlight,
}

impl Resource {
    /// One of which no more is known than how busy it was.
    pub fn new(kind: ResourceKind, name: impl Into<String>, busy: f64) -> Self {
        let (name, busy) = (name.into(), busy.min(1.0));
        Self { kind, name, busy, exclusive: None, waiting: None, serves: None }
    }

    pub(super) fn is_saturated(&self) -> bool {
        let holds_back = match self.kind {
            ResourceKind::Lock => self.waiting.is_none_or(|waiting| waiting >= FEW_WAITERS),
            kind => kind != ResourceKind::InFlight,
        };
        holds_back && self.busy >= SATURATED
    }

    fn describe(&self) -> String {
        let verb = if self.kind == ResourceKind::Lock { "held" } else { "busy" };
        let waiting = self.waiting.map(|count| format!(", with {count:.1} waiting"));
        format!("{} ({verb} {}{})", self.name, percent(self.busy), waiting.unwrap_or_default())
    }
}

/// The means over a point's repeats, the busiest first.
pub(super) fn means(point: &RecordedPoint) -> Vec<Resource> {
    let repeats = point.runs.len() as f64;
    let mut by_name = BTreeMap::<&str, Vec<&Resource>>::new();
    for resource in point.measurements().flat_map(|run| &run.resources) {
        by_name.entry(&resource.name).or_default().push(resource);
    }
    let mut means = Vec::from_iter(by_name.into_values().map(|all| {
        let mean = |of: fn(&Resource) -> Option<f64>| {
            all.iter().filter_map(|one| of(one)).reduce(|a, b| a + b).map(|sum| tidy(sum / repeats))
        };
        Resource {
            busy: mean(|one| Some(one.busy)).unwrap_or(0.0),
            exclusive: mean(|one| one.exclusive),
            waiting: mean(|one| one.waiting),
            serves: mean(|one| one.serves),
            ..all[0].clone()
        }
    }));
    for (metric, device) in [("data_device_busy", "Data"), ("wal_device_busy", "Log")] {
        let name = format!("{device} device: any request in flight");
        let busy = point.estimate(metric);
        means.extend(busy.map(|busy| Resource::new(ResourceKind::InFlight, name, busy.mean)));
    }
    means.sort_by(|one, other| other.busy.total_cmp(&one.busy));
    means
}

/// What holds a point back, in a few sentences.
pub(super) fn diagnosis(
    point: &RecordedPoint,
    resources: &[Resource],
    parts: &[Part],
) -> Vec<String> {
    let tps = point.estimate("tps").map_or(0.0, |tps| tps.mean);
    let backends = time::total(parts) * tps / 1e6;
    let limits = || resources.iter().filter(|resource| resource.kind != ResourceKind::InFlight);
    let saturated = Vec::from_iter(limits().filter(|resource| resource.is_saturated()));
    let is_convoy = |lock: &&Resource| {
        let is_crowded = lock.waiting.is_some_and(|count| count >= (CONVOY * backends).max(1.0));
        is_crowded && !lock.is_saturated()
    };
    let convoys = Vec::from_iter(limits().filter(is_convoy));
    let listed = |all: &[&Resource]| Vec::from_iter(all.iter().map(|r| r.describe())).join("; ");

    let mut sentences = Vec::new();
    if !saturated.is_empty() {
        sentences.push(format!("Saturated: {}.", listed(&saturated)));
    }
    for (lock, serves) in saturated.iter().filter_map(|lock| Some((lock, lock.serves?))) {
        if serves >= 1.05 {
            let (name, serves) = (&lock.name, significant(serves, 3));
            sentences.push(format!("One turn at {name} serves {serves} transactions, so more clients may still add throughput."));
        }
    }
    if !convoys.is_empty() {
        sentences.push(format!("Contended, though often free: {}.", listed(&convoys)));
    }
    match limits().next() {
        Some(lock) if sentences.is_empty() && lock.busy >= SATURATED => {
            sentences
                .push(format!("Nearly always in use, but with no queue: {}.", lock.describe()));
        }
        Some(busiest) if sentences.is_empty() => {
            sentences.push(format!("Nothing is saturated; the busiest is {}.", busiest.describe()));
        }
        Some(_) => {}
        None => {
            sentences.push("These results do not tell what is saturated.".to_owned());
            let cpu = point.estimate("cpu_us_per_txn").filter(|_| tps > 0.0);
            let used = cpu.map(|cpu| cpu.mean * tps / 1e6);
            sentences.extend(used.map(|n| format!("The backends kept {n:.2} processors busy.")));
        }
    }
    sentences.extend(parts.first().map(|Part { cause, share, .. }| {
        format!("The largest part of the time is {cause}, at {}.", percent(*share))
    }));
    sentences
}

//! How busy each resource was, and which of them holds the run back.

use std::collections::BTreeMap;

use flushlab_measure::statistics::{percent, significant, tidy};
use flushlab_measure::{RecordedPoint, Resource, ResourceKind};

use super::time::{self, Part};

/// A resource that is busy for this share of the time has no room left.
const SATURATED: f64 = 0.9;
/// Fewer waiters than this, on average, show that a lock holds nobody back.
const FEW_WAITERS: f64 = 0.5;
/// The share of the backends whose waiting makes a resource contended, though it is not saturated.
const CONVOY: f64 = 0.25;

pub(super) fn is_saturated(resource: &Resource) -> bool {
    let holds_back = match resource.kind {
        ResourceKind::Lock => resource.waiting.is_none_or(|waiting| waiting >= FEW_WAITERS),
        kind => kind != ResourceKind::InFlight,
    };
    holds_back && resource.busy >= SATURATED
}

fn describe(resource: &Resource) -> String {
    let verb = if resource.kind == ResourceKind::Lock { "held" } else { "busy" };
    let waiting = resource.waiting.map(|count| format!(", with {count:.1} waiting"));
    format!("{} ({verb} {}{})", resource.name, percent(resource.busy), waiting.unwrap_or_default())
}

/// The means over those of a point's repeats that were probed, the busiest first.
pub(super) fn means(point: &RecordedPoint) -> Vec<Resource> {
    let repeats = point.measurements().filter(|run| !run.resources.is_empty()).count() as f64;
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
    let saturated = Vec::from_iter(limits().filter(|resource| is_saturated(resource)));
    let is_convoy = |lock: &&Resource| {
        let is_crowded = lock.waiting.is_some_and(|count| count >= (CONVOY * backends).max(1.0));
        is_crowded && !is_saturated(lock)
    };
    let convoys = Vec::from_iter(limits().filter(is_convoy));
    let listed = |all: &[&Resource]| Vec::from_iter(all.iter().map(|r| describe(r))).join("; ");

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
            sentences.push(format!("Nearly always in use, but with no queue: {}.", describe(lock)));
        }
        Some(busiest) if sentences.is_empty() => {
            sentences.push(format!("Nothing is saturated; the busiest is {}.", describe(busiest)));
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

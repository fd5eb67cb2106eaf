//! Where a transaction's time went.

use flushlab_measure::statistics::tidy;
use flushlab_measure::{RecordedPoint, waits};
use serde::Serialize;

const RUN_QUEUE: &str = "Wake-ups and run queue";

/// The backends' time under one cause.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Part {
    pub cause: String,
    pub us_per_txn: f64,
    pub share: f64,
}

/// The wait events, the largest first. What each spent ready to run is taken out of it and shown
/// as a cause of its own, since a faster lock or device would not shorten that.
pub(super) fn parts(point: &RecordedPoint) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut queue = Part { cause: RUN_QUEUE.to_owned(), us_per_txn: 0.0, share: 0.0 };
    for wait in point.waits() {
        let queued = wait.run_queue_us_per_txn.unwrap_or(0.0).min(wait.us_per_txn);
        let share = if queued > 0.0 { wait.share * queued / wait.us_per_txn } else { 0.0 };
        queue.us_per_txn = tidy(queue.us_per_txn + queued);
        queue.share = tidy(queue.share + share);
        let (us_per_txn, share) = (tidy(wait.us_per_txn - queued), tidy(wait.share - share));
        parts.push(Part { cause: waits::label(&wait.metric()), us_per_txn, share });
    }
    parts.extend((queue.share > 0.0).then_some(queue));
    parts.sort_by(|one, other| other.share.total_cmp(&one.share));
    parts
}

pub(super) fn total(parts: &[Part]) -> f64 {
    parts.iter().map(|part| part.us_per_txn).sum()
}

/// How much longer each cause takes in `other`, in microseconds, the largest change first.
pub(super) fn changes(one: &[Part], other: &[Part]) -> Vec<(String, f64)> {
    let mut changes = std::collections::BTreeMap::<&str, f64>::new();
    for (parts, sign) in [(one, -1.0), (other, 1.0)] {
        parts
            .iter()
            .for_each(|part| *changes.entry(&part.cause).or_default() += sign * part.us_per_txn);
    }
    let mut changes = Vec::from_iter(changes.into_iter().map(|(c, us)| (c.to_owned(), tidy(us))));
    changes.sort_by(|one, other| other.1.abs().total_cmp(&one.1.abs()));
    changes
}

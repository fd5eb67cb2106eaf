//! What a fixed number of transactions logs, which does not depend on the host's speed.

use flushlab_measure::RecordedPoint;

use super::{Validation, ValidationRow};

const COUNTERS: [&str; 5] =
    ["wal_bytes", "wal_records", "page_images", "checkpoints", "wal_segments_created"];
/// The metrics that are compared as the counters are.
const METRICS: [&str; 3] = ["table_bytes", "index_bytes", "vacuums"];

/// Which limit a count is held to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    /// Any counter of a built-in script.
    BuiltIn,
    /// The WAL's bytes and records under the user's own files.
    OwnWal,
    Size,
    /// It is shown to explain the others. The moment of one vacuum can change it greatly.
    Unjudged,
}

/// One counter of one point, as a mean over the runs of each side.
pub(super) struct Count<'a> {
    pub row: &'a ValidationRow,
    pub counter: &'static str,
    pub measured: f64,
    pub simulated: f64,
}

impl Count<'_> {
    pub(super) fn class(&self) -> Class {
        match (self.counter, self.row.has_own_files) {
            ("table_bytes" | "index_bytes", _) => Class::Size,
            ("wal_bytes" | "wal_records", true) => Class::OwnWal,
            ("vacuums", _) | (_, true) => Class::Unjudged,
            (_, false) => Class::BuiltIn,
        }
    }

    /// As a share of the measured count, or of one if that is zero.
    pub(super) fn error(&self) -> f64 {
        (self.simulated - self.measured) / self.measured.max(1.0)
    }
}

impl Validation {
    /// Those that both sides have, unless both are zero.
    pub(super) fn counts(&self) -> Vec<Count<'_>> {
        let rows = self.rows.iter().filter(|row| row.is_counted);
        rows.flat_map(|row| COUNTERS.iter().chain(&METRICS).filter_map(|name| row.count(name)))
            .collect()
    }
}

impl ValidationRow {
    fn count(&self, counter: &'static str) -> Option<Count<'_>> {
        let (measured, simulated) =
            (mean(&self.measured, counter)?, mean(&self.simulated, counter)?);
        (measured + simulated > 0.0).then_some(Count { row: self, counter, measured, simulated })
    }
}

fn mean(point: &RecordedPoint, counter: &str) -> Option<f64> {
    if METRICS.contains(&counter) {
        return Some(point.estimate(counter)?.mean);
    }
    let counts =
        point.measurements().map(|run| run.counters.get(counter).map(|&count| count as f64));
    let counts = counts.collect::<Option<Vec<_>>>().filter(|counts| !counts.is_empty())?;
    Some(counts.iter().sum::<f64>() / counts.len() as f64)
}

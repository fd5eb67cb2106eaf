//! Which way a metric is better, and the words for a verdict on it.

use crate::table::CANNOT_TELL;
use flushlab_measure::metrics;
use flushlab_measure::waits::EventSet;

/// What a metric measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    /// More is faster.
    Rate,
    /// More is slower.
    Time,
    /// More is worse, though it need not be slower.
    Cost,
    /// Neither way is better in itself, as with a device's traffic.
    Neutral,
}

impl Direction {
    /// Goes by the unit that ends a metric's name.
    pub(crate) fn of(metric: &str) -> Self {
        const COSTS: [&str; 5] = ["_per_txn", "_cv", "_miss_ratio", "_bytes", "_image"];
        if metrics::is_share(metric) {
            let mut events = metric.split(metrics::PLUS);
            let is_wait = events.all(|e| {
                e != flushlab_measure::waits::BLANK && !EventSet::not_waiting().contains(e)
            });
            return if is_wait { Self::Cost } else { Self::Neutral };
        }
        match metric {
            "tps" | "tps_min" => Self::Rate,
            _ if ["_ms", "_us", "_ns"].iter().any(|unit| metric.ends_with(unit)) => Self::Time,
            _ if COSTS.iter().any(|ending| metric.ends_with(ending)) => Self::Cost,
            _ => Self::Neutral,
        }
    }

    /// `higher` or `lower`.
    pub(super) fn better(self) -> Option<&'static str> {
        match self {
            Self::Rate => Some("higher"),
            Self::Time | Self::Cost => Some("lower"),
            Self::Neutral => None,
        }
    }

    pub(crate) fn verdict(self, is_higher: Option<bool>) -> &'static str {
        match (self, is_higher) {
            (_, None) => CANNOT_TELL,
            (Self::Rate, Some(true)) | (Self::Time, Some(false)) => "faster",
            (Self::Rate, Some(false)) | (Self::Time, Some(true)) => "slower",
            (Self::Cost, Some(true)) => "worse",
            (Self::Cost, Some(false)) => "better",
            (Self::Neutral, Some(true)) => "higher",
            (Self::Neutral, Some(false)) => "lower",
        }
    }
}

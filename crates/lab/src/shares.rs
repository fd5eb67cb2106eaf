//! A point's time by wait event, as it was run and as it was published.

use std::collections::BTreeMap;

use flushlab_measure::Wait;
use flushlab_measure::waits::{BLANK, EventSet};

use crate::results::Results;

/// Each event's part of all the time, from 0 to 1.
#[derive(Clone, Debug, Default)]
pub struct Shares(pub BTreeMap<String, f64>);

impl Results {
    /// The means over a point's repeats, if it has any waits.
    pub fn shares(&self, point: usize) -> Option<Shares> {
        Shares::of(&self.outcomes[point].waits())
    }

    pub fn published_shares(&self, point: usize) -> Option<Shares> {
        Some(Shares(self.plan.study.profile(point)?.shares.iter().cloned().collect()))
    }
}

impl Shares {
    pub fn of(waits: &[Wait]) -> Option<Self> {
        (!waits.is_empty()).then(|| Self(waits.iter().map(|w| (w.metric(), w.share)).collect()))
    }

    /// As a server would have shown them that has no name for the events in `blank`.
    pub fn folded(self, blank: &EventSet) -> Self {
        let mut folded = BTreeMap::new();
        for (event, share) in self.0 {
            let event = if blank.contains(&event) { BLANK.to_owned() } else { event };
            *folded.entry(event).or_default() += share;
        }
        Self(folded)
    }

    /// An absent event has no share, unless the others leave room for one.
    pub fn get(&self, event: &str) -> Option<f64> {
        let is_whole = || self.0.values().sum::<f64>() > 1.0 - 1e-6;
        self.0.get(event).copied().or_else(|| is_whole().then_some(0.0))
    }

    /// All the time outside these events, which includes what a published profile does not list.
    pub fn rest(&self, events: &[String]) -> f64 {
        (1.0 - events.iter().filter_map(|event| self.get(event)).sum::<f64>()).max(0.0)
    }

    /// Every event with its greatest share in any of `all`, the greatest first.
    pub fn peaks<'a>(all: impl IntoIterator<Item = &'a Self>) -> Vec<(String, f64)> {
        let mut peaks: BTreeMap<&String, f64> = BTreeMap::new();
        for (event, share) in all.into_iter().flat_map(|shares| &shares.0) {
            let peak = peaks.entry(event).or_default();
            *peak = peak.max(*share);
        }
        let mut peaks: Vec<_> = peaks.into_iter().map(|(e, peak)| (e.clone(), peak)).collect();
        peaks.sort_by(|one, other| other.1.total_cmp(&one.1));
        peaks
    }
}

//! Reruns with one cost changed at a time.

use std::collections::BTreeMap;

use flushlab_measure::{Lever, RecordedPoint, Run, Status};
use flushlab_settings::Settings;
use serde::Serialize;

use super::Explanation;
use super::differences::{Change, speed_metric};

/// One point with one lever pulled.
#[derive(Debug)]
pub(super) struct Trial {
    pub point: usize,
    lever: Lever,
    pub settings: Settings,
    pub runs: Vec<Run>,
}

/// What a trial gave.
#[derive(Debug, Serialize)]
pub(super) struct Gain {
    pub cost: String,
    pub set: BTreeMap<String, String>,
    pub change: Option<Change>,
    /// Why there is no change to show.
    pub reason: String,
}

impl Explanation {
    /// Has [`run`](Self::run) also try, for each point, each of the `levers` for its settings.
    pub fn what_if(&mut self, levers: &dyn Fn(&Settings) -> Vec<Lever>) {
        let points = self.focus.record.points.iter().enumerate();
        for (index, point) in points.filter(|(_, point)| point.status == Status::Ok) {
            let own = self.focus.settings(point);
            for lever in levers(&own) {
                let mut settings = own.clone();
                lever.changes.iter().for_each(|(key, value)| settings.insert(key, value.clone()));
                self.trials.push(Trial { point: index, lever, settings, runs: Vec::new() });
            }
        }
    }

    /// A point's trials, the greatest gain first.
    pub(super) fn gains(&self, index: usize) -> Vec<Gain> {
        let point = &self.focus.record.points[index];
        let metric = speed_metric(point);
        let gain = |trial: &Trial| {
            let tried = RecordedPoint::of_runs(trial.runs.clone());
            let set =
                trial.lever.changes.iter().map(|(key, value)| (key.clone(), value.to_string()));
            let mut change = Change::new(metric, [point, &tried], true);
            let ratio = change.as_ref().and_then(|change| change.contrast.ratio);
            // It would be printed as 0.0%.
            let is_tiny = ratio.is_some_and(|ratio| (ratio - 1.0).abs() < 0.0005);
            let is_told = change.as_ref().is_some_and(|c| c.contrast.is_higher().is_some());
            if is_tiny && is_told || point.values(metric) == tried.values(metric) {
                change.iter_mut().for_each(|change| change.verdict = "no effect");
            }
            Gain {
                cost: trial.lever.name.clone(),
                set: set.collect(),
                change,
                reason: tried.reason,
            }
        };
        let mut gains = Vec::from_iter(self.trials.iter().filter(|t| t.point == index).map(gain));
        let speedup = |gain: &Gain| {
            let ratio = gain.change.as_ref().and_then(|change| change.contrast.ratio);
            ratio.map_or(0.0, |ratio| if metric == "tps" { ratio } else { 1.0 / ratio })
        };
        gains.sort_by(|one, other| speedup(other).total_cmp(&speedup(one)));
        gains
    }
}

//! What a run found, and the files that hold it.

mod csv;
mod earlier;
mod figure_file;
mod folder;
mod json;
mod manifest;
mod outcome;
mod outline;
mod save;
mod shares;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use earlier::{EARLIER, MACHINE_FILE, SIDES, VALIDATION_FILE};
pub(crate) use figure_file::FigureFile;
pub use folder::Folder;
pub(crate) use json::{FORMAT, Recorded, RunRecord, plain, pretty, read_document};
pub(crate) use outcome::{Outcome, mean_waits};
pub use outcome::{Run, Status};
pub(crate) use save::RESULTS;
pub use save::Saved;
pub(crate) use shares::Shares;

use crate::judge::{Accuracy, Judgement, PublishedFigure, Verdict};
use crate::statistics::Estimate;
use crate::waits::EventSet;
use crate::{Plan, metrics};

/// How many points a warning names.
const NAMED_POINTS: usize = 3;

/// A finished experiment. It prints as tables and verdicts for a terminal.
#[derive(Debug)]
pub struct Results {
    pub(crate) plan: Plan,
    /// One for each of the plan's points.
    pub(crate) outcomes: Vec<Outcome>,
    /// For each of the experiment's own points, the one that ran with its settings.
    pub(crate) ran: Vec<Option<usize>>,
    /// For each point, the baseline variant's. The baseline's points are their own.
    pub(crate) baselines: Vec<Option<usize>>,
    pub(crate) judgements: Vec<Judgement>,
    pub(crate) accuracy: Vec<Accuracy>,
}

impl Results {
    pub(crate) fn new(plan: Plan, mut outcomes: Vec<Outcome>) -> Self {
        let plan = plan.into_shareable();
        let paths = &plan.study.sharing.paths;
        for outcome in &mut outcomes {
            paths.shorten_all([&mut outcome.reason]);
            outcome.runs.iter_mut().for_each(|run| paths.shorten_messages(&mut run.result));
        }
        let mut ran = vec![None; plan.study.whole.list.len()];
        for (index, own) in plan.study.own.iter().enumerate() {
            if let Some(own) = own {
                ran[*own].get_or_insert(index);
            }
        }
        let baselines = plan.study.points.baselines(&plan.study.experiment.baseline);
        let mut results =
            Self { plan, outcomes, ran, baselines, judgements: vec![], accuracy: vec![] };
        let study = &results.plan.study;
        let claims = study.experiment.claims.iter().zip(&study.checks);
        let judgements =
            claims.map(|(claim, check)| Judgement::new(claim, check, &results)).collect();
        let metrics = results.shown_metrics();
        let accuracy =
            metrics.iter().filter_map(|metric| Accuracy::new(metric, &results)).collect();
        (results.judgements, results.accuracy) = (judgements, accuracy);
        results
    }

    /// What was run.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Each failed point, with the reason.
    pub fn failed_points(&self) -> Vec<String> {
        let failed = self.outcomes.iter().enumerate().filter(|(_, o)| o.status == Status::Failed);
        let points = &self.plan.study.points;
        failed
            .map(|(i, outcome)| format!("{} failed: {}", points.describe(i), outcome.reason))
            .collect()
    }

    /// The runs' doubts about their own figures, each said once, with the points that it concerns.
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.warnings_about(&Vec::from_iter(0..self.outcomes.len()))
    }

    pub(crate) fn warnings_about(&self, points: &[usize]) -> Vec<String> {
        let mut doubted: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
        for &point in points {
            for warning in self.outcomes[point].measurements().flat_map(|run| &run.warnings) {
                doubted.entry(warning).or_default().insert(point);
            }
        }
        let sentence = |(warning, points): (&str, BTreeSet<usize>)| {
            let named = points.iter().take(NAMED_POINTS);
            let mut names: Vec<_> = named.map(|&i| self.plan.study.points.describe(i)).collect();
            if points.len() > NAMED_POINTS {
                names.push(format!("and {} more", points.len() - NAMED_POINTS));
            }
            format!("{warning} (At {}.)", names.join("; "))
        };
        doubted.into_iter().map(sentence).collect()
    }

    /// The ids of the claims that failed without being declared known misses.
    pub fn failed_claims(&self) -> Vec<String> {
        let failed = self.judgements.iter().filter(|claim| claim.verdict == Verdict::Fail);
        failed.map(|claim| claim.id.clone()).collect()
    }

    /// The experiment's own metrics, and then any others that have published figures.
    /// Wait profiles have a table of their own.
    pub(crate) fn shown_metrics(&self) -> Vec<String> {
        let study = &self.plan.study;
        let mut shown = study.experiment.metrics.clone();
        for (figures, profile) in study.evidence.figures.iter().zip(&study.evidence.profiles) {
            for metric in figures.keys() {
                let is_sampled = profile.is_some() && metrics::is_share(metric);
                if !is_sampled && !shown.contains(metric) {
                    shown.push(metric.clone());
                }
            }
        }
        shown
    }

    /// A point's mean over its repeats, unless the metric was not measured.
    pub(crate) fn estimate(&self, point: usize, metric: &str) -> Option<Estimate> {
        match metrics::ratio_of(metric) {
            Some(stem) => self.relative_to_baseline(point, stem),
            None => Estimate::of(metric, &self.values(point, metric)),
        }
    }

    /// A point's mean over the baseline's. Their repeats are paired, since those share a seed, or on
    /// real hardware a stretch of time.
    pub(crate) fn relative_to_baseline(&self, point: usize, metric: &str) -> Option<Estimate> {
        let baseline = self.baselines[point]?;
        let [own, reference] = [point, baseline].map(|index| self.values(index, metric));
        let ratio = Estimate::ratio(metric, &own, &reference, true)?;
        Some(Estimate { ci95: ratio.ci95.filter(|_| point != baseline), ..ratio })
    }

    fn values(&self, point: usize, metric: &str) -> Vec<f64> {
        let profile = self.plan.study.profile(point);
        self.outcomes[point].values(metric, profile.map_or(&EventSet::blank(), |p| &p.blank))
    }

    /// The published figure for a point, if it was simulated with the experiment's own settings.
    pub(crate) fn published(&self, point: usize, metric: &str) -> Option<&PublishedFigure> {
        self.plan.study.evidence.figures[self.plan.study.comparable(point)?].get(metric)
    }

    /// Whether a parameter was fitted on this very point.
    pub(crate) fn is_fitted(&self, point: usize) -> bool {
        self.plan.study.comparable(point).is_some_and(|own| self.plan.study.evidence.is_fitted(own))
    }

    /// The indexes of the normal points, or of the ablated ones.
    pub(crate) fn indexes(&self, ablated: bool) -> Vec<usize> {
        let points = &self.plan.study.points.list;
        (0..points.len()).filter(|&index| points[index].ablation.is_some() == ablated).collect()
    }
}

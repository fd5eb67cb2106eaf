//! What the runs of a plan found.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_experiment::{Assignment, Fit};
use flushlab_measure::statistics::Estimate;
use flushlab_measure::{
    PublishedFigure, Record, RecordedFit, RecordedPoint, Run, Source, Status, Warning, metrics,
    plain,
};
use serde_json::json;

use crate::plan::Plan;

/// How many points a warning names.
const NAMED_POINTS: usize = 3;

/// A finished experiment.
#[derive(Debug)]
pub struct Results {
    pub plan: Plan,
    /// One for each of the plan's points.
    pub outcomes: Vec<RecordedPoint>,
    /// For each of the experiment's own points, the one that ran with its settings.
    pub ran: Vec<Option<usize>>,
    /// For each point, the baseline variant's. The baseline's points are their own.
    pub baselines: Vec<Option<usize>>,
}

impl Results {
    /// `runs` has those of each of the plan's points.
    pub fn new(plan: Plan, runs: Vec<Vec<Run>>) -> Self {
        let plan = plan.into_shareable();
        let shared =
            BTreeSet::from_iter(plan.study.points.shared().map(|setting| &setting.key[..]));
        let outcomes = runs.into_iter().enumerate();
        let outcomes =
            outcomes.map(|(index, runs)| recorded_point(&plan, index, &shared, runs)).collect();
        let mut ran = vec![None; plan.study.whole.list.len()];
        for (index, own) in plan.study.own.iter().enumerate() {
            if let Some(own) = own {
                ran[*own].get_or_insert(index);
            }
        }
        let baselines = plan.study.points.baselines(&plan.study.experiment.baseline);
        Self { plan, outcomes, ran, baselines }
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
    pub fn warnings(&self) -> Vec<String> {
        self.warnings_about(&Vec::from_iter(0..self.outcomes.len()))
    }

    pub fn warnings_about(&self, points: &[usize]) -> Vec<String> {
        let mut doubted: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
        for &point in points {
            for warning in
                self.outcomes[point].measurements().flat_map(|run| &run.warnings).map(Warning::text)
            {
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

    /// The experiment's own metrics, and then any others that have published figures.
    /// Wait profiles have a table of their own.
    pub fn shown_metrics(&self) -> Vec<String> {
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
    pub fn estimate(&self, point: usize, metric: &str) -> Option<Estimate> {
        match metrics::ratio_of(metric) {
            Some(stem) => self.relative_to_baseline(point, stem),
            None => Estimate::of(metric, &self.outcomes[point].values(metric)),
        }
    }

    /// A point's mean over the baseline's. Their repeats are paired, since those share a seed, or on
    /// real hardware a stretch of time.
    pub fn relative_to_baseline(&self, point: usize, metric: &str) -> Option<Estimate> {
        let baseline = self.baselines[point]?;
        let [own, reference] = [point, baseline].map(|index| self.outcomes[index].values(metric));
        let ratio = Estimate::ratio(metric, &own, &reference, true)?;
        Some(Estimate { ci95: ratio.ci95.filter(|_| point != baseline), ..ratio })
    }

    /// The indexes of the normal points, or of the ablated ones.
    pub fn indexes(&self, ablated: bool) -> Vec<usize> {
        let points = &self.plan.study.points.list;
        (0..points.len()).filter(|&index| points[index].ablation.is_some() == ablated).collect()
    }

    /// The published figure for a point, if it was simulated with the experiment's own settings.
    pub fn published(&self, point: usize, metric: &str) -> Option<&PublishedFigure> {
        self.outcomes[point].published.get(metric)
    }

    /// The fitted parameters that some point really has.
    pub fn fits_in_force(&self) -> impl Iterator<Item = &Fit> {
        let study = &self.plan.study;
        study.experiment.fits.iter().filter(|fit| {
            let mut settings = study.points.list.iter().filter_map(|point| point.get(fit.key()));
            study.source() == Source::Sim
                && settings.any(|s| std::sync::Arc::ptr_eq(s, &fit.recorded))
        })
    }

    /// The fitted constants that these points depend on, besides the `[[fit]]`s that are in force.
    pub fn inherited_fits(&self, points: &[usize]) -> Vec<&Assignment> {
        let is_own =
            |a: &Assignment| self.fits_in_force().any(|fit| std::ptr::eq(&*fit.recorded, a));
        let mut seen = BTreeSet::new();
        let mut fitted: Vec<_> =
            (points.iter().flat_map(|&index| self.plan.study.fitted_at(index)))
                .filter(|a| seen.insert((&a.key, a.value.to_string())) && !is_own(a))
                .collect();
        fitted.sort_by_key(|constant| &constant.key);
        fitted
    }

    /// What [`Record::read`] would find in the saved results.
    pub fn to_record(&self) -> Record {
        let study = &self.plan.study;
        let experiment = &study.experiment;
        let own = |fit: &Fit| {
            let details = [
                ("min", plain(&fit.min)),
                ("max", plain(&fit.max)),
                ("metrics", json!(fit.metrics)),
            ];
            let details = details.map(|(name, value)| (name.to_owned(), value)).into();
            RecordedFit { rows: fit.rows(), details, ..recorded_fit(&fit.recorded) }
        };
        let inherited = self.inherited_fits(&Vec::from_iter(0..self.outcomes.len()));
        let (points, ablations) =
            self.outcomes.iter().cloned().partition(|point| point.ablation.is_none());
        Record {
            question: experiment.question.clone(),
            seed: study.request.seed,
            command: study.request.relative_command(),
            notes: [study.caveats(), self.plan.target_notes()].concat(),
            host: self.plan.host.clone(),
            published: experiment.published.iter().map(|table| table.credit.clone()).collect(),
            baseline: experiment.baseline.clone(),
            fits: experiment.fits.iter().filter(|_| !study.request.unfitted).map(own).collect(),
            inherited_fits: inherited.into_iter().map(recorded_fit).collect(),
            axes: study.points.axes.clone(),
            settings: study
                .points
                .shared()
                .map(|it| (it.key.clone(), crate::plan::resolved(study, &it.key, &it.value)))
                .collect(),
            points,
            ablations,
            ..Record::new(&experiment.name, &experiment.title, study.source())
        }
    }
}

fn recorded_fit(Assignment { key, value, note, .. }: &Assignment) -> RecordedFit {
    RecordedFit {
        key: key.clone(),
        value: value.clone(),
        rows: note.clone(),
        details: BTreeMap::new(),
    }
}

/// `shared` are the keys that have one value at all of the plan's points.
fn recorded_point(
    plan: &Plan,
    index: usize,
    shared: &BTreeSet<&str>,
    mut runs: Vec<Run>,
) -> RecordedPoint {
    let study = &plan.study;
    runs.iter_mut().for_each(|run| study.sharing.paths.shorten_messages(&mut run.result));
    let outcome = match plan.prepared[index].clone() {
        Ok(how) => RecordedPoint { shrink: Some(how.shrink), ..RecordedPoint::of_runs(runs) },
        Err(reason) => {
            RecordedPoint { status: Status::Unsupported, reason, ..RecordedPoint::default() }
        }
    };
    let point = &study.points.list[index];
    let is_own = |key: &String| !shared.contains(&key[..]) || study.points.axes.contains(key);
    let settings = point.assignments.iter().filter(|setting| is_own(&setting.key));
    let comparable = study.comparable(index);
    RecordedPoint {
        variant: point.variant.clone(),
        case: point.case.clone(),
        ablation: point.ablation.clone(),
        machine: point.machine.name.clone(),
        settings: settings.map(|own| (own.key.clone(), own.value.clone())).collect(),
        published: comparable.map(|own| study.evidence.figures[own].clone()).unwrap_or_default(),
        published_blank: study.profile(index).map(|profile| profile.blank.0.clone()),
        fitted: comparable.is_some_and(|own| study.is_fitted_on(own)),
        ..outcome
    }
}

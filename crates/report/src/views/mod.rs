//! What the explorer shows of a simulated sweep, whether all its runs have ended or only some.

mod close_up;
mod comparison;
mod machine;
mod picture;

pub use close_up::CloseUp;
pub use comparison::Against;
use flushlab_analysis::{Explanation, Focus, Table};
use flushlab_charts::Figure;
use flushlab_experiment::{Dimension, FigureKind, FigureSpec, Points, Study};
use flushlab_lab::{Plan, Results};
use flushlab_measure::{Place, Record, RecordedPoint, Run};
pub use picture::Picture;
use serde::Serialize;

use crate::figures::{Dataset, Origin, Planner, layouts};
use crate::report::Report;
use crate::words::{setting, value_in_words};

/// How many of an experiment's own figures are offered.
const MOST_FIGURES: usize = 16;

/// A plan with the runs that have ended.
#[derive(Debug)]
pub struct Views {
    report: Report,
    record: Record,
}

/// One point, for a reader to choose.
#[derive(Clone, Debug, Serialize)]
pub struct PointName {
    /// It names only what the points differ in, so it outlasts a change of any other key.
    pub id: String,
    pub label: String,
}

impl Views {
    /// Before any run has ended.
    pub fn new(plan: Plan) -> Self {
        let no_runs = vec![Vec::new(); plan.prepared.len()];
        Self::of(plan, no_runs)
    }

    /// The same plan, with these runs of each point.
    #[must_use]
    pub fn with_runs(self, runs: Vec<Vec<Run>>) -> Self {
        Self::of(self.report.into_plan(), runs)
    }

    fn of(plan: Plan, runs: Vec<Vec<Run>>) -> Self {
        let report = Report::new(Results::new(plan, runs));
        Self { record: report.to_record(), report }
    }

    pub fn study(&self) -> &Study {
        &self.report.plan.study
    }

    pub fn point_names(&self) -> Vec<PointName> {
        let varying = self.varying();
        let name = |index: usize| {
            let point = &self.points().list[index];
            let parts =
                varying.iter().map(|along| format!("{}={}", along.name(), point.along(along)));
            PointName { id: Vec::from_iter(parts).join(" "), label: self.label(index, &varying) }
        };
        (0..self.points().list.len()).map(name).collect()
    }

    /// The point to look at until the reader chooses: the last that can run and is no ablation.
    pub fn usual_point(&self) -> usize {
        let mut normal = self.report.indexes(false).into_iter();
        normal.rfind(|&index| self.report.plan.prepared[index].is_ok()).unwrap_or(0)
    }

    /// The figure of this name or else the first, without its files.
    pub fn draft(&self, wanted: Option<&str>) -> Option<Picture> {
        let named = wanted.and_then(|wanted| self.figures().find(|(name, _)| name == wanted));
        let (name, figure) = named.or_else(|| self.figures().next())?;
        Picture::draft(&name, &figure).ok()
    }

    /// The experiment's figures, and why any of them was not drawn.
    pub fn pictures(&self) -> (Vec<Picture>, Vec<String>) {
        let (mut pictures, mut refusals) = (Vec::new(), Vec::new());
        for (name, figure) in self.figures().take(MOST_FIGURES) {
            match Picture::of_figure(&name, &figure) {
                Ok(picture) => pictures.push(picture),
                Err(error) => refusals.push(format!("A figure was not drawn: {error}.")),
            }
        }
        (pictures, refusals)
    }

    pub fn tables(&self) -> Vec<Table> {
        self.report.result_tables()
    }

    /// What a reader must know of the set-up.
    pub fn notes(&self) -> Vec<String> {
        self.report.plan.notes()
    }

    /// The points that failed, and the runs' doubts about their figures.
    pub fn warnings(&self) -> Vec<String> {
        [self.report.failed_points(), self.report.warnings()].concat()
    }

    /// Those that the experiment asks for, and one for each of its metrics that they do not show.
    fn figures(&self) -> impl Iterator<Item = (String, Figure)> {
        let mut asked = layouts(self.study());
        asked.retain(|layout| !layout.spec.is_default);
        let mut metrics = self.study().experiment.metrics.clone();
        // The changes may have left an asked figure without points.
        let has_points = |spec: &FigureSpec| !self.points().select(&spec.selector).is_empty();
        for spec in asked.iter().map(|layout| &layout.spec).filter(|spec| has_points(spec)) {
            let is_plain = matches!(spec.kind, None | Some(FigureKind::Lines | FigureKind::Bars))
                && spec.relative_to.is_none();
            metrics.retain(|metric| !(is_plain && spec.metrics.contains(metric)));
        }
        let others = metrics.into_iter().filter_map(|metric| {
            // No figure of the experiment can have such a name.
            self.draw(FigureSpec::of_metric(&metric))
                .map(|(name, figure)| (format!("all.{name}"), figure))
        });
        asked.into_iter().flat_map(|layout| self.dataset().figures(&[layout])).chain(others)
    }

    fn draw(&self, spec: FigureSpec) -> Option<(String, Figure)> {
        let layouts =
            Planner { points: self.points(), has_profile: &|_| false }.layouts(vec![spec]);
        self.dataset().figures(&layouts).into_iter().next()
    }

    fn dataset(&self) -> Dataset<'_> {
        let (record, results) = (&self.record, Some(&self.report));
        Dataset::new(self.points(), vec![Origin { name: &record.name, record, results }])
    }

    fn points(&self) -> &Points {
        &self.study().points
    }

    /// The keys that the experiment or a control sets at a point. A machine, a device or a version
    /// brings hundreds more with it, which are no differences of their own.
    fn chosen_keys(&self, index: usize) -> impl Iterator<Item = &String> {
        let settings = self.points().list[index].assignments.iter();
        let chosen = settings.filter(|setting| match &setting.place {
            Place::Span(file, _) => file.name == self.study().experiment.file.name,
            place => matches!(place, Place::Named(_)),
        });
        chosen.map(|setting| &setting.key)
    }

    /// What the points differ in.
    fn varying(&self) -> Vec<Dimension> {
        let (points, mut dimensions) = (self.points(), self.points().dimensions());
        let all = Vec::from_iter(0..points.list.len());
        dimensions.retain(|dimension| points.vary(&all, dimension));
        dimensions
    }

    /// Where a point is along `dimensions`, in words.
    fn label(&self, index: usize, dimensions: &[Dimension]) -> String {
        let (point, experiment) = (&self.points().list[index], &self.study().experiment);
        let words = dimensions.iter().filter_map(|dimension| {
            let value = point.along(dimension);
            match dimension {
                Dimension::Key(key) => Some(setting(key, &value_in_words(&value))),
                Dimension::Ablation if point.ablation.is_none() => None,
                _ => Some(experiment.label(dimension, &value.to_string()).to_owned()),
            }
        });
        let words = Vec::from_iter(words).join(", ");
        if words.is_empty() { experiment.title.clone() } else { words }
    }

    /// `explain`'s account of points that are told apart by their variants' names alone.
    fn explanation(&self, points: Vec<RecordedPoint>) -> Explanation {
        let baseline = points[0].variant.clone();
        let Record { name, title, source, settings, .. } = &self.record;
        let plain = |point| RecordedPoint { case: String::new(), ablation: None, ..point };
        let (settings, points) = (settings.clone(), points.into_iter().map(plain).collect());
        let record = Record { baseline, settings, points, ..Record::new(name, title, *source) };
        Explanation::new(Focus::of_record(record, &[]).expect("it has points"))
    }
}

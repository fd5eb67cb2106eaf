//! Sorts points into the panels, series and positions of a figure.

use std::collections::BTreeSet;

use flushlab_charts::{Axis, Figure, Kind, Panel, Point, Position, Scale, Series, Source};
use flushlab_settings::Value;

use super::tables::short_name;
use crate::experiment::{Dimension, Experiment, FigureKind, FigureSpec};
use crate::judge::Verdict;
use crate::plan::{Counterparts, Points};
use crate::statistics::tidy;
use crate::{Results, metrics};

impl Experiment {
    /// The figures that it asks for, or else one for each of its metrics.
    pub(crate) fn figure_specs(&self) -> Vec<FigureSpec> {
        if self.figures.is_empty() {
            self.metrics.iter().map(|metric| FigureSpec::of_metric(metric)).collect()
        } else {
            self.figures.clone()
        }
    }
}

impl Results {
    /// Each figure that has something to show, by name.
    pub(crate) fn figures(&self) -> Vec<(String, Figure)> {
        let specs = self.plan.study.experiment.figure_specs();
        let figure =
            |spec: &FigureSpec| Some((spec.name.clone(), Layout::new(self, spec).figure()?));
        specs.iter().filter_map(figure).collect()
    }

    fn caption(&self, has_published: bool) -> String {
        let mut lines = vec![self.circumstances()];
        lines.extend(
            self.credits().filter(|_| has_published).map(|credit| format!("Published: {credit}.")),
        );
        let fits: Vec<_> =
            self.fits_in_force().map(|f| format!("{} = {}", f.key(), f.recorded.value)).collect();
        if !fits.is_empty() {
            let mut rows: Vec<_> =
                self.fits_in_force().map(|fit| fit.selector.to_string()).collect();
            rows.dedup();
            lines.push(format!("Fitted on {}: {}.", rows.join(" and "), fits.join(", ")));
        }
        let missed =
            self.judgements.iter().filter(|c| matches!(c.verdict, Verdict::Fail | Verdict::Miss));
        lines.extend(
            missed.map(|claim| format!("Missed: {} (found {}).", claim.text, claim.found())),
        );
        lines.extend(self.plan.study.caveats());
        lines.join("\n")
    }
}

/// What each dimension becomes in one figure.
struct Layout<'a> {
    results: &'a Results,
    points: &'a Points,
    spec: &'a FigureSpec,
    selected: Vec<usize>,
    kind: Kind,
    /// `None` puts the metrics side by side.
    x: Option<Dimension>,
    panels: Vec<Dimension>,
    series: Vec<Dimension>,
    references: Option<Counterparts<'a>>,
}

impl<'a> Layout<'a> {
    fn new(results: &'a Results, spec: &'a FigureSpec) -> Self {
        let points = &results.plan.study.points;
        let selected = points.select(&spec.selector);
        let mut free = points.dimensions();
        free.retain(|d| points.vary(&selected, d) && !spec.panels.iter().flatten().any(|p| p == d));
        let is_numeric =
            |d: &Dimension| selected.iter().all(|&i| points.list[i].along(d).as_number().is_some());
        let distinct = |d: &Dimension| {
            BTreeSet::from_iter(selected.iter().map(|&i| points.list[i].along(d).to_string())).len()
        };
        let x = spec.x.clone().or_else(|| {
            let longest = free.iter().filter(|d| is_numeric(d)).max_by_key(|d| distinct(d));
            let has_bars_of_metrics = spec.kind == Some(FigureKind::Bars) && spec.metrics.len() > 1;
            (!has_bars_of_metrics)
                .then(|| longest.or(free.first()).unwrap_or(&Dimension::Variant).clone())
        });
        let kind = match spec.kind {
            Some(FigureKind::Lines) => Kind::Lines,
            None if x.as_ref().is_some_and(is_numeric) => Kind::Lines,
            _ => Kind::Bars,
        };
        free.retain(|dimension| Some(dimension) != x.as_ref());
        // Where the cases set the x key, they are the axis already.
        if let Some(x @ Dimension::Key(key)) = &x
            && !points.axes.contains(key)
            && distinct(x) == distinct(&Dimension::Case)
        {
            free.retain(|dimension| *dimension != Dimension::Case);
        }
        let panels = spec.panels.clone().unwrap_or_else(|| {
            free.iter()
                .filter(|d| matches!(d, Dimension::Case | Dimension::Key(_)))
                .take(1)
                .cloned()
                .collect()
        });
        free.retain(|dimension| !panels.contains(dimension));
        if free.iter().all(|d| *d == Dimension::Ablation) && x != Some(Dimension::Variant) {
            free.push(Dimension::Variant);
        }
        free.sort_by_key(|dimension| *dimension != Dimension::Variant);
        let references =
            spec.relative_to.as_ref().map(|selector| Counterparts::new(points, selector));
        Self { results, points, spec, selected, kind, x, panels, series: free, references }
    }

    fn figure(&self) -> Option<Figure> {
        let mut panels = Vec::new();
        let together = if self.x.is_some() { 1 } else { self.spec.metrics.len() };
        for metrics in self.spec.metrics.chunks(together) {
            for members in self.split(&self.selected, &self.panels) {
                panels.push(self.panel(&members, metrics));
            }
        }
        let series = || panels.iter().flat_map(|panel| &panel.series);
        series().find(|series| series.source != Source::Published)?;
        let caption =
            self.results.caption(series().any(|series| series.source == Source::Published));
        let title = self.spec.title.as_ref().unwrap_or(&self.results.plan.study.experiment.title);
        let per_metric = panels.len() * together / self.spec.metrics.len();
        let mut figure = Figure::new(title, panels).caption(caption);
        figure.columns = Some(per_metric)
            .filter(|columns| (2..=4).contains(columns) && self.spec.metrics.len() > together);
        figure.size = self.spec.size;
        Some(figure)
    }

    fn panel(&self, members: &[usize], metrics: &[String]) -> Panel {
        let mut all = Vec::new();
        for members in self.split(members, &self.series) {
            let mut colour = self.series.clone();
            colour.retain(|dimension| *dimension != Dimension::Ablation);
            let is_ablated = self.points.list[members[0]].ablation.is_some();
            for source in [self.results.plan.study.source().drawn(), Source::Published] {
                let cells =
                    members.iter().flat_map(|&index| metrics.iter().map(move |m| (index, m)));
                let mut points: Vec<_> =
                    cells.map(|(index, m)| self.point(index, m, source)).collect();
                points.retain(|point| point.y.is_some() || source != Source::Published);
                if points.iter().any(|point| point.y.is_some()) {
                    let label =
                        Some(self.label(members[0], &self.series)).filter(|l| !l.is_empty());
                    let series =
                        Series::new(label.unwrap_or_else(|| metrics[0].clone()), source, points);
                    all.push(series.group(self.label(members[0], &colour)).dashed(is_ablated));
                }
            }
        }
        let (x, y) = self.axes(metrics);
        let panel = Panel::new(self.kind, x, y, all).title(self.label(members[0], &self.panels));
        if self.references.is_some() { panel.reference(1.0) } else { panel }
    }

    fn axes(&self, metrics: &[String]) -> (Axis, Axis) {
        let x = self.x.as_ref().map_or("", |dimension| short_name(self.points, dimension));
        let quantity =
            if let [metric] = metrics { metrics::label(metric) } else { "Value".to_owned() };
        let y = match &self.spec.relative_to {
            Some(selector) => format!("{} relative to {selector}", metrics.join(", ")),
            None => quantity,
        };
        let axis = |label: &Option<String>, otherwise: &str, is_log| {
            Axis::new(label.as_deref().unwrap_or(otherwise)).scale(if is_log {
                Scale::Log
            } else {
                Scale::Linear
            })
        };
        (
            axis(&self.spec.x_label, x, self.spec.log_x),
            axis(&self.spec.y_label, &y, self.spec.log_y),
        )
    }

    fn point(&self, index: usize, metric: &str, source: Source) -> Point {
        let value = |index| match source {
            Source::Published => self.results.published(index, metric).map(|figure| figure.value),
            _ => self.results.estimate(index, metric).map(|estimate| estimate.mean),
        };
        let reference =
            self.references.as_ref().map(|references| references.of(index).first().copied());
        let y = match reference {
            None => value(index),
            Some(other) => {
                value(index).zip(other.and_then(value)).map(|(value, other)| value / other)
            }
        };
        let mut point =
            Point::new(self.position(index, metric), y.filter(|y| y.is_finite()).map(tidy));
        if source == Source::Published {
            let figures = [Some(index), reference.flatten()].into_iter().flatten();
            point.disputed = figures
                .filter_map(|i| self.results.published(i, metric))
                .any(|f| f.disputed.is_some());
        } else if reference.is_none() {
            // A ratio's interval would need both points' errors, so it is drawn without one.
            point.interval =
                self.results.estimate(index, metric).and_then(|estimate| estimate.ci95);
        }
        point
    }

    fn position(&self, index: usize, metric: &str) -> Position {
        let Some(x) = &self.x else { return metrics::label(metric).into() };
        match self.points.list[index].along(x) {
            Value::Count(count) => (count as f64).into(),
            Value::Number(number) => number.into(),
            other => self.results.plan.study.experiment.label(x, &other.to_string()).into(),
        }
    }

    /// Groups points that agree along `dimensions`, in order of first appearance.
    fn split(&self, members: &[usize], dimensions: &[Dimension]) -> Vec<Vec<usize>> {
        let mut groups: Vec<(Vec<Value>, Vec<usize>)> = Vec::new();
        for &index in members {
            let values: Vec<_> =
                dimensions.iter().map(|d| self.points.list[index].along(d)).collect();
            match groups.iter_mut().find(|(others, _)| *others == values) {
                Some((_, group)) => group.push(index),
                None => groups.push((values, vec![index])),
            }
        }
        groups.into_iter().map(|(_, group)| group).collect()
    }

    fn label(&self, index: usize, dimensions: &[Dimension]) -> String {
        let (point, experiment) = (&self.points.list[index], &self.results.plan.study.experiment);
        let shown =
            dimensions.iter().filter(|d| **d != Dimension::Ablation || point.ablation.is_some());
        let parts = shown.map(|dimension| match (dimension, point.along(dimension).to_string()) {
            (Dimension::Key(_), value) => format!("{} {value}", short_name(self.points, dimension)),
            (_, name) => experiment.label(dimension, &name).to_owned(),
        });
        parts.collect::<Vec<_>>().join(", ")
    }
}

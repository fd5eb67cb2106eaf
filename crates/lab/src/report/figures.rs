//! Sorts points into the panels, series and positions of a figure.

use flushlab_charts::{Axis, Figure, Panel, Point, Position, Scale, Series, Source};
use flushlab_settings::Value;

use super::layout::Layout;
use super::tables::short_name;
use crate::experiment::{Dimension, FigureKind};
use crate::input::{MACHINE, REPEATS};
use crate::judge::Verdict;
use crate::plan::{Counterparts, Points};
use crate::results::Shares;
use crate::statistics::tidy;
use crate::{Results, metrics};

impl Results {
    /// Each figure that has something to show, by name.
    pub(crate) fn figures(&self) -> Vec<(String, Figure)> {
        let points = &self.plan.study.points;
        let shares =
            (0..points.list.len()).flat_map(|i| [self.shares(i), self.published_shares(i)]);
        let peaks = Shares::peaks(&Vec::from_iter(shares.flatten()));
        let ranking: &Vec<_> = &peaks.into_iter().map(|(event, _)| event).collect();
        let figure = |layout: &Layout| {
            let references = layout.spec.relative_to.as_ref().map(|s| Counterparts::new(points, s));
            let drawing = Drawing { results: self, points, layout, references, ranking };
            let figure = match layout.spec.kind {
                Some(FigureKind::Waits) => drawing.waits_figure(),
                Some(FigureKind::Series) => drawing.series_figure(),
                _ => drawing.figure(),
            };
            Some((layout.spec.name.clone(), figure?))
        };
        self.plan.study.layouts().iter().filter_map(figure).collect()
    }

    fn caption(&self, has_published: bool) -> String {
        let mut lines = vec![self.circumstances()];
        lines.extend(
            self.credits().filter(|_| has_published).map(|credit| format!("Published: {credit}.")),
        );
        let fits: Vec<_> =
            self.fits_in_force().map(|f| format!("{} = {}", f.key(), f.recorded.value)).collect();
        if !fits.is_empty() {
            let mut rows: Vec<_> = self.fits_in_force().map(|fit| fit.rows()).collect();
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

/// A layout being filled with results.
pub(super) struct Drawing<'a> {
    pub results: &'a Results,
    pub points: &'a Points,
    pub layout: &'a Layout,
    /// The experiment's wait events, the largest first.
    pub ranking: &'a [String],
    references: Option<Counterparts<'a>>,
}

impl Drawing<'_> {
    fn figure(&self) -> Option<Figure> {
        let mut panels = Vec::new();
        let together = if self.layout.x.is_some() { 1 } else { self.layout.spec.metrics.len() };
        for metrics in self.layout.spec.metrics.chunks(together) {
            for members in self.points.split(&self.layout.selected, &self.layout.panels) {
                panels.push(self.panel(&members, metrics));
            }
        }
        panels.iter().flat_map(|panel| &panel.series).find(|s| s.source != Source::Published)?;
        let per_metric = panels.len() * together / self.layout.spec.metrics.len();
        let mut figure = self.finish(panels, Vec::new());
        figure.columns = Some(per_metric).filter(|columns| {
            (2..=4).contains(columns) && self.layout.spec.metrics.len() > together
        });
        Some(figure)
    }

    /// Adds the title, and a caption that opens with `notes`.
    pub(super) fn finish(&self, panels: Vec<Panel>, mut notes: Vec<String>) -> Figure {
        let Layout { spec, selected, part, note, .. } = self.layout;
        let mut series = panels.iter().flat_map(|panel| &panel.series);
        notes.extend(note.clone());
        notes.extend(self.constants());
        notes.extend(self.results.warnings_about(selected));
        notes.push(self.results.caption(series.any(|series| series.source == Source::Published)));
        let mut title =
            spec.title.as_ref().unwrap_or(&self.results.plan.study.experiment.title).clone();
        if !part.is_empty() {
            title += &format!(" ({})", self.label(selected[0], part));
        }
        let mut figure = Figure::new(title, panels).caption(notes.join("\n"));
        figure.size = spec.size;
        figure
    }

    /// Swept and `--set` keys that have one value here, which no axis, legend or title tells.
    fn constants(&self) -> Option<String> {
        let Layout { selected, x, part, panels, .. } = self.layout;
        let first = &self.points.list[*selected.first()?];
        let keys = self.points.axes.iter().filter(|key| ![MACHINE, REPEATS].contains(&&key[..]));
        let settings: Vec<_> = (keys.cloned().map(Dimension::Key))
            .filter(|key| x.iter().chain(part).chain(panels).all(|shown| shown != key))
            .filter(|key| !self.points.vary(selected, key))
            .map(|key| format!("{} = {}", key.name(), first.along(&key)))
            .collect();
        (!settings.is_empty()).then(|| format!("With {}.", settings.join(", ")))
    }

    pub(super) fn panel(&self, members: &[usize], metrics: &[String]) -> Panel {
        let mut all = Vec::new();
        for members in self.points.split(members, &self.layout.series) {
            let mut colour = self.layout.series.clone();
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
                        Some(self.label(members[0], &self.layout.series)).filter(|l| !l.is_empty());
                    let series =
                        Series::new(label.unwrap_or_else(|| metrics[0].clone()), source, points);
                    all.push(series.group(self.label(members[0], &colour)).dashed(is_ablated));
                }
            }
        }
        let (x, y) = self.axes(metrics);
        let panel = Panel::new(self.layout.kind, x, y, all)
            .title(self.label(members[0], &self.layout.panels));
        if self.references.is_some() { panel.reference(1.0) } else { panel }
    }

    pub(super) fn axes(&self, metrics: &[String]) -> (Axis, Axis) {
        let x = self.layout.x.as_ref().map_or("", |dimension| short_name(self.points, dimension));
        let x = &self.layout.spec.x_metric.as_deref().map_or(x.to_owned(), metrics::label);
        let quantity =
            if let [metric] = metrics { metrics::label(metric) } else { "Value".to_owned() };
        let y = match &self.layout.spec.relative_to {
            Some(selector) => format!("{} relative to {selector}", metrics.join(", ")),
            None => quantity,
        };
        let axis = |label: &Option<String>, otherwise: &str, is_log, is_zoomed| {
            Axis::new(label.as_deref().unwrap_or(otherwise)).scale(if is_log {
                Scale::Log
            } else if is_zoomed {
                Scale::Zoomed
            } else {
                Scale::Linear
            })
        };
        (
            axis(&self.layout.spec.x_label, x, self.layout.spec.log_x, false),
            axis(&self.layout.spec.y_label, &y, self.layout.spec.log_y, self.layout.spec.zoom_y),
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

    pub(super) fn position(&self, index: usize, metric: &str) -> Position {
        if let Some(x_metric) = &self.layout.spec.x_metric {
            let estimate = self.results.estimate(index, x_metric);
            return estimate.map_or(f64::NAN, |estimate| tidy(estimate.mean)).into();
        }
        let Some(x) = &self.layout.x else { return metrics::label(metric).into() };
        match self.points.list[index].along(x) {
            Value::Count(count) => (count as f64).into(),
            Value::Number(number) => number.into(),
            other => self.results.plan.study.experiment.label(x, &other.to_string()).into(),
        }
    }

    pub(super) fn label(&self, index: usize, dimensions: &[Dimension]) -> String {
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

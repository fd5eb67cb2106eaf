//! What all kinds of figure share: titles, axes, labels and the values of points.

use flushlab_charts::Medium;
use flushlab_charts::{Axis, Figure, Panel, Point, Position, Scale, Series, Source};
use flushlab_experiment::{
    Counterparts, Dimension, FigureKind, FigureSpec, MACHINE, Points, REPEATS, Size,
};
use flushlab_lab::Shares;
use flushlab_measure::statistics::tidy;
use flushlab_measure::{Record, metrics};
use flushlab_settings::Value;

use super::dataset::{Dataset, Origin};
use super::layout::Layout;
use crate::report::Report;
use crate::words::{key_in_words, listed, selection, setting};

impl Report {
    /// Each of these figures that has something to show, by name. `record` is their own.
    pub(crate) fn figures(&self, record: &Record, layouts: &[Layout]) -> Vec<(String, Figure)> {
        let origin = Origin { name: &record.name, record, results: Some(self) };
        Dataset::new(&self.plan.study.points, vec![origin]).figures(layouts)
    }
}

impl Dataset<'_> {
    /// Each figure that has something to show, by name.
    pub(crate) fn figures(&self, layouts: &[Layout]) -> Vec<(String, Figure)> {
        let points = self.points;
        let shares =
            (0..points.list.len()).flat_map(|i| [self.shares(i), self.published_shares(i)]);
        let peaks = Shares::peaks(&Vec::from_iter(shares.flatten()));
        let ranking: &Vec<_> = &peaks.into_iter().map(|(event, _)| event).collect();
        let figure = |layout: &Layout| {
            let references = layout.spec.relative_to.as_ref().map(|s| Counterparts::new(points, s));
            let drawing = Drawing { dataset: self, points, layout, references, ranking };
            let figure = match layout.spec.kind {
                Some(FigureKind::Waits) => drawing.waits_figure(),
                Some(FigureKind::Series) => drawing.series_figure(),
                Some(FigureKind::Latency) => drawing.latency_figure(),
                Some(FigureKind::Stacked) => drawing.stacked_figure(),
                Some(FigureKind::HeatMap) => drawing.heat_map(),
                Some(FigureKind::Parity) => drawing.parity_figure(),
                _ => drawing.sweep_figure(),
            };
            Some((layout.spec.name.clone(), figure?))
        };
        layouts.iter().filter_map(figure).collect()
    }
}

/// A layout being filled with results.
pub(super) struct Drawing<'a> {
    pub dataset: &'a Dataset<'a>,
    pub points: &'a Points,
    pub layout: &'a Layout,
    /// The experiment's wait events, the largest first.
    pub ranking: &'a [String],
    references: Option<Counterparts<'a>>,
}

impl Drawing<'_> {
    /// Adds the title, and a caption that opens with `notes`.
    pub(super) fn finish(&self, panels: Vec<Panel>, notes: Vec<String>) -> Figure {
        let mut series = panels.iter().flat_map(|panel| &panel.series);
        let has_published = series.any(|series| series.source == Source::Published);
        self.captioned(panels, notes, has_published)
    }

    pub(super) fn captioned(
        &self,
        panels: Vec<Panel>,
        mut notes: Vec<String>,
        has_published: bool,
    ) -> Figure {
        let Layout { spec, selected, part, note, .. } = self.layout;
        notes.splice(..0, self.constants());
        notes.extend(ratios_within_noise(&panels));
        notes.extend(note.clone());
        let mut notes = Vec::from_iter((!notes.is_empty()).then(|| notes.join(" ")));
        let has_means = !matches!(spec.kind, Some(FigureKind::Latency | FigureKind::Series));
        notes.extend(self.dataset.caption(selected, has_published, has_means));
        let mut title =
            spec.title.as_ref().unwrap_or(&self.dataset.origins[0].record.title).clone();
        if !part.is_empty() {
            title += &format!(" ({})", self.label(selected[0], part));
        }
        let mut figure = Figure::new(title, panels).caption(notes.join("\n"));
        figure.footnote = self.dataset.footnote(selected, has_published, has_means);
        match spec.size {
            Size::Pixels(width, height) => figure.size = Some((width, height)),
            Size::Screen => figure.medium = Medium::Screen,
            Size::Paper => figure.medium = Medium::Paper,
            Size::Column => figure.medium = Medium::Column,
            Size::Slide => figure.medium = Medium::Slide,
        }
        figure
    }

    /// Swept and `--set` keys that have one value here, which no axis, legend or title tells.
    fn constants(&self) -> Option<String> {
        let Layout { selected, x, y, part, panels, .. } = self.layout;
        let first = *selected.first()?;
        let keys = self.points.axes.iter().filter(|key| ![MACHINE, REPEATS].contains(&&key[..]));
        let settings: Vec<_> = (keys.cloned().map(Dimension::Key))
            .filter(|key| x.iter().chain(y).chain(part).chain(panels).all(|shown| shown != key))
            .filter(|key| !self.points.vary(selected, key) && key.name() != super::INPUT)
            .map(|key| self.label(first, &[key]))
            .collect();
        (!settings.is_empty()).then(|| format!("With {}.", listed(&settings)))
    }

    /// The series that a point belongs to, with its label and its look.
    pub(super) fn series(&self, index: usize, source: Source, points: Vec<Point>) -> Series {
        let mut shown = self.layout.series.clone();
        shown.retain(|dimension| self.dataset.names_origins || dimension.name() != super::INPUT);
        let label = self.label(index, &shown);
        shown.retain(|dimension| *dimension != Dimension::Ablation);
        let mut series = Series::new(label, source, points)
            .group(self.label(index, &shown))
            .dashed(self.points.list[index].ablation.is_some());
        series.shade = (shown == [Dimension::Variant]).then(|| self.dataset.shade(index));
        series
    }

    pub(super) fn x_axis(&self) -> Axis {
        let Layout { spec, x, selected, .. } = self.layout;
        let name = spec.x_metric.as_deref().map_or_else(|| axis_name(x.as_ref()), metrics::label);
        let usual_label = self.along_same_x().find_map(|other| other.x_label.clone());
        let mut axis = Axis::new(spec.x_label.clone().or(usual_label).unwrap_or(name));
        let is_log = spec.log_x || spec.is_default && self.along_same_x().any(|other| other.log_x);
        axis.scale = if is_log { Scale::Log } else { Scale::Linear };
        if let Some(x) = x {
            axis.order =
                self.ordered(selected, x).iter().map(|&i| self.dataset.label(i, x)).collect();
        }
        axis
    }

    /// The experiment's figures that have this one's x axis, and so lend it their label and scale.
    fn along_same_x(&self) -> impl Iterator<Item = &FigureSpec> {
        let x = self.layout.x.as_ref().filter(|_| self.layout.spec.x_metric.is_none());
        let results = self.dataset.origins.iter().filter_map(|origin| origin.results);
        let figures = results.flat_map(|own| &own.plan.study.experiment.figures);
        figures.filter(move |spec| x.is_some() && spec.x.as_ref() == x && spec.x_metric.is_none())
    }

    /// What an axis adds to its label if these runs were shrunk, since a caption is easily cut off.
    pub(super) fn shrinking(&self, members: &[usize]) -> String {
        let shrinks = members.iter().filter_map(|&index| self.dataset.point(index).shrink);
        match shrinks.clone().min().zip(shrinks.max()) {
            None | Some((_, 0 | 1)) => String::new(),
            Some((least, most)) if least == most => format!("; run shrunk {most}×"),
            Some((least, most)) => format!("; runs shrunk {least}× to {most}×"),
        }
    }

    /// A point for each value of `dimension`: numbers in rising order, and names as they come.
    pub(super) fn ordered(&self, members: &[usize], dimension: &Dimension) -> Vec<usize> {
        let groups = self.points.split(members, std::slice::from_ref(dimension));
        let mut firsts: Vec<_> = groups.iter().map(|group| group[0]).collect();
        let number = |&i: &usize| self.points.list[i].along(dimension).as_number();
        if firsts.iter().all(|index| number(index).is_some()) {
            firsts.sort_by(|a, b| number(a).unwrap_or(0.0).total_cmp(&number(b).unwrap_or(0.0)));
        }
        firsts
    }

    /// The axis of the values of `metrics`.
    pub(super) fn y_axis(&self, metrics: &[String]) -> Axis {
        let label = self.layout.spec.y_label.clone().unwrap_or_else(|| self.value_label(metrics));
        Axis::new(label).scale(self.y_scale())
    }

    pub(super) fn value_label(&self, metrics: &[String]) -> String {
        match (metrics, &self.layout.spec.relative_to) {
            ([metric], None) => metrics::label(metric),
            (_, None) => "Value".to_owned(),
            (_, Some(selector)) => {
                let quantity =
                    if let [one] = metrics { metrics::quantity(one) } else { "Value".into() };
                let reference = match (&selector.0[..], self.points.select(selector).first()) {
                    ([(dimension, values)], Some(&index)) if values.len() == 1 => {
                        self.label(index, std::slice::from_ref(dimension))
                    }
                    _ => selection(&selector.0, |_, name| name.to_owned()),
                };
                match self.layout.spec.is_change {
                    true => format!("{quantity}: change from {reference} (%)"),
                    false => format!("{quantity} relative to {reference}"),
                }
            }
        }
    }

    pub(super) fn y_scale(&self) -> Scale {
        match (self.layout.spec.log_y, self.layout.spec.zoom_y) {
            (true, _) => Scale::Log,
            (false, true) => Scale::Zoomed,
            (false, false) => Scale::Linear,
        }
    }

    /// A point's own value, or what was published for it, divided as `relative_to` says.
    pub(super) fn point(&self, index: usize, metric: &str, source: Source) -> Point {
        let mut point = Point::new(self.position(index, metric), None);
        let reference = match self.references.as_ref().map(|all| all.of(index).first().copied()) {
            Some(None) => return point,
            reference => reference.flatten(),
        };
        let is_change = self.layout.spec.is_change;
        let shown = |value: f64| if is_change { tidy((value - 1.0) * 100.0) } else { value };
        if source == Source::Published {
            let figures = [Some(index), reference].into_iter().flatten();
            let figures: Option<Vec<_>> =
                figures.map(|i| self.dataset.published(i, metric)).collect();
            let figures = figures.unwrap_or_default();
            let value = figures.iter().map(|figure| figure.value).reduce(|own, other| own / other);
            point.y = value.filter(|y| y.is_finite()).map(tidy).map(shown);
            point.disputed = figures.iter().any(|figure| figure.disputed.is_some());
        } else if let Some(estimate) = match reference {
            Some(other) => self.dataset.ratio(index, other, metric),
            None => self.dataset.estimate(index, metric),
        } {
            point.y = Some(shown(estimate.mean));
            point.interval = estimate.ci95.map(|(low, high)| (shown(low), shown(high)));
        }
        point
    }

    pub(super) fn position(&self, index: usize, metric: &str) -> Position {
        if let Some(x_metric) = &self.layout.spec.x_metric {
            return self.dataset.estimate(index, x_metric).map_or(f64::NAN, |own| own.mean).into();
        }
        let Some(x) = &self.layout.x else { return metrics::label(metric).into() };
        match self.points.list[index].along(x) {
            Value::Count(count) => (count as f64).into(),
            Value::Number(number) => number.into(),
            _ => self.dataset.label(index, x).into(),
        }
    }

    pub(super) fn label(&self, index: usize, dimensions: &[Dimension]) -> String {
        let is_ablated = self.points.list[index].ablation.is_some();
        let shown = dimensions.iter().filter(|d| **d != Dimension::Ablation || is_ablated);
        let parts =
            shown.map(|dimension| match (dimension, self.dataset.label(index, dimension)) {
                (Dimension::Key(_), value) if dimension.name() != super::INPUT => {
                    setting(dimension.name(), &value)
                }
                (_, label) => label,
            });
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
    }
}

/// What an axis along a dimension is called. The labels of cases say what they are.
pub(super) fn axis_name(dimension: Option<&Dimension>) -> String {
    let named = dimension.filter(|dimension| **dimension != Dimension::Case);
    named.map(|dimension| key_in_words(dimension.name())).unwrap_or_default()
}

/// Says how many of the ratios that are drawn are no finding.
fn ratios_within_noise(panels: &[Panel]) -> Option<String> {
    let points = panels.iter().flat_map(|panel| {
        let points = panel.series.iter().flat_map(|series| &series.points);
        points.filter_map(|point| Some((point.interval?, panel.reference?)))
    });
    let is_open =
        |&((low, high), same): &((f64, f64), f64)| low < high && (low..=high).contains(&same);
    let open = points.clone().filter(is_open).count();
    (open > 0).then(|| format!("{open} of {} ratios cannot be told from noise.", points.count()))
}

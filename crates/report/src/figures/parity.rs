//! Predicted against measured: each simulated point over what was published or measured for it.

use std::collections::BTreeSet;

use flushlab_charts::{Axis, Figure, Kind, Panel, Point, Scale, Source};
use flushlab_experiment::Dimension;
use flushlab_measure::metrics;
use flushlab_measure::statistics::{mean, percent};

use super::drawing::Drawing;
use crate::report::drawn;
use crate::words::counted;

/// The band around the diagonal.
const TOLERANCE: f64 = 0.1;

/// What predictions are held against.
#[derive(Clone, Copy, PartialEq)]
enum Truth {
    Published,
    /// The measured origin of this number.
    Measured(usize),
}

impl Drawing<'_> {
    pub(super) fn parity_figure(&self) -> Option<Figure> {
        let (layout, origins) = (self.layout, &self.dataset.origins);
        let measured =
            (0..origins.len()).filter(|&nth| drawn(origins[nth].record.source) == Source::Measured);
        let truths: Vec<_> = measured.map(Truth::Measured).chain([Truth::Published]).collect();
        let mut simulated = layout.selected.clone();
        simulated.retain(|&index| self.dataset.source(index) == Source::Simulated);
        let (mut panels, mut notes, mut has_published) = (Vec::new(), Vec::new(), false);
        for metric in &layout.spec.metrics {
            for &truth in &truths {
                let groups = self.points.split(&simulated, &layout.panels);
                let own = groups.iter().map(|members| self.scatter(members, metric, truth));
                let own: Vec<_> = own.filter(|panel| !panel.series.is_empty()).collect();
                has_published |= truth == Truth::Published && !own.is_empty();
                notes.extend(errors(&own, metric, &self.name_of(truth)));
                panels.extend(own);
            }
        }
        panels.first()?;
        Some(self.captioned(panels, notes, has_published))
    }

    fn scatter(&self, members: &[usize], metric: &str, truth: Truth) -> Panel {
        let (layout, spec) = (self.layout, &self.layout.spec);
        let mut telling = self.points.dimensions();
        telling.retain(|d| self.points.vary(members, d) && !layout.series.contains(d));
        let mut all = Vec::new();
        for members in self.points.split(members, &layout.series) {
            for is_fitted in [false, true] {
                // A fit is on published rows, so against anything else every point is a prediction.
                let own = members.iter().filter(|&&index| {
                    is_fitted == (truth == Truth::Published && self.dataset.point(index).fitted)
                });
                let pair =
                    |&i: &usize| Some(self.pair(i, metric, truth)?.label(self.label(i, &telling)));
                let mut series =
                    self.series(members[0], Source::Simulated, own.filter_map(pair).collect());
                series.dashed = is_fitted;
                series.label += if is_fitted { ", fitted on" } else { "" };
                all.extend((!series.points.is_empty()).then_some(series));
            }
        }
        let label = |given: &Option<String>, source: &str| {
            given.clone().unwrap_or(format!("{}, {source}", metrics::label(metric)))
        };
        let scale = if spec.log_x || spec.log_y { Scale::Log } else { Scale::Zoomed };
        let x = Axis::new(label(&spec.x_label, &self.name_of(truth)));
        let y = Axis::new(label(&spec.y_label, "simulated")).scale(scale);
        Panel::new(Kind::Parity, x, y, all)
            .title(self.label(members[0], &layout.panels))
            .tolerance(TOLERANCE)
    }

    fn pair(&self, index: usize, metric: &str, truth: Truth) -> Option<Point> {
        let predicted = self.dataset.estimate(index, metric)?;
        let mut point = match truth {
            Truth::Published => {
                let figure = self.dataset.published(index, metric)?;
                Point::new(figure.value, predicted.mean).disputed(figure.disputed.is_some())
            }
            Truth::Measured(origin) => {
                let measured = self.dataset.estimate(self.twin(index, origin)?, metric)?;
                let mut point = Point::new(measured.mean, predicted.mean);
                point.x_interval = measured.ci95;
                point
            }
        };
        point.interval = predicted.ci95;
        Some(point)
    }

    /// The point of `origin` at the same place. Two lone variants match whatever their names.
    fn twin(&self, index: usize, origin: usize) -> Option<usize> {
        let is_lone = |origin: usize| self.dataset.origins[origin].record.variants().len() == 1;
        let any_variant = is_lone(origin) && is_lone(self.dataset.origin_of(index));
        let mut held = self.points.dimensions();
        held.retain(|d| !(d.name() == super::INPUT || any_variant && *d == Dimension::Variant));
        let list = &self.points.list;
        let mut candidates =
            (0..list.len()).filter(|&other| self.dataset.origin_of(other) == origin);
        candidates.find(|&other| held.iter().all(|d| list[other].along(d) == list[index].along(d)))
    }

    fn name_of(&self, truth: Truth) -> String {
        let sources = self.dataset.origins.iter().map(|origin| drawn(origin.record.source));
        let is_plain = sources.collect::<BTreeSet<_>>().len() == self.dataset.origins.len();
        match truth {
            Truth::Published => "published".to_owned(),
            Truth::Measured(_) if is_plain => "measured".to_owned(),
            Truth::Measured(nth) => format!("measured in {}", self.dataset.origins[nth].name),
        }
    }
}

/// How far off the predictions are, without the points that were fitted on or are disputed.
fn errors(panels: &[Panel], metric: &str, truth: &str) -> Option<String> {
    let series = panels.iter().flat_map(|panel| &panel.series).filter(|series| !series.dashed);
    let error = |point: &Point| match point.x {
        flushlab_charts::Position::Number(x) if x != 0.0 && !point.disputed => {
            Some((point.y? / x - 1.0).abs())
        }
        _ => None,
    };
    let errors: Vec<_> = series.flat_map(|series| &series.points).filter_map(error).collect();
    Some(format!(
        "{}, simulated against {truth}: the error is {} on average and {} at worst over {}, \
         none of them fitted on or disputed.",
        metrics::quantity(metric),
        percent(mean(&errors)?),
        percent(errors.iter().copied().fold(0.0, f64::max)),
        counted(errors.len(), "point"),
    ))
}

//! Predicted against measured: markers around the diagonal on which the two are equal.

use plotters::style::Color;

use super::frame::{Plot, points};
use super::style::{AXIS, Styles, VALUE, error_bar};
use super::{numbers, tooltips};
use crate::canvas::{Anchor, Area, Canvas, Pixel, distance};
use crate::{Kind, Panel, Point, Position};

/// A plot much wider than high would flatten the diagonal, and make errors look small.
const WIDEST_ASPECT: f64 = 1.25;
const MARKER_REACH: f64 = 7.0;
/// Keeps a label off the horizontal error bar.
const CLEARANCE: f64 = 3.0;
const LONGEST_LABEL: f64 = 170.0;
/// With more points than this, labels would be taken for their neighbours'.
const MOST_LABELS: usize = 40;

/// The middle of `area`, with room for half of the last tick's label.
pub(super) fn narrowed(area: Area, tick_width: f64) -> Area {
    let room = area.width() - tick_width / 2.0;
    let width = room.min(area.height() * WIDEST_ASPECT);
    let left = area.left + ((room - width) / 2.0).floor();
    Area { left, right: left + width, ..area }
}

/// `low` and `high` are the ends of both axes.
pub(super) fn draw(canvas: &mut Canvas, plot: &Plot, styles: &Styles, (low, high): (f64, f64)) {
    let x = |value: f64| plot.x(&Position::Number(value));
    let at = |(measured, predicted): (f64, f64)| Some((x(measured)?, plot.y(predicted)));
    if let Some(share) = tolerance(plot.panel).filter(|_| low >= 0.0) {
        let (over, under) = (1.0 + share, 1.0 - share);
        let above = [(low, low), (low, high.min(low * over)), (low.max(high / over), high)];
        let below = [(high, high), (high, low.max(high * under)), (high.min(low / under), low)];
        canvas.fill(above.into_iter().chain(below).filter_map(at).collect(), AXIS.mix(0.13));
    }
    canvas.stroke([(low, low), (high, high)].into_iter().filter_map(at).collect(), AXIS, 1.1);

    tooltips::at_markers(canvas, plot);
    let mut placed = Vec::new();
    for series in &plot.panel.series {
        let look = styles.look(Kind::Parity, series);
        for point in &series.points {
            let Some(center) = point.x_value().zip(point.value()).and_then(at) else { continue };
            if let Some(interval) = plot.interval(point) {
                error_bar(canvas, center.0, interval, look.color);
            }
            if let Some((left, right)) = point.x_bounds().and_then(|(a, b)| x(a).zip(x(b))) {
                canvas.stroke(vec![(left, center.1), (right, center.1)], look.color, 1.1);
                for end in [left, right] {
                    canvas.stroke(
                        vec![(end, center.1 - 3.5), (end, center.1 + 3.5)],
                        look.color,
                        1.1,
                    );
                }
            }
            look.dot(canvas, center);
            if point.disputed {
                look.question_mark(canvas, center);
            }
            placed.push((point, center));
        }
    }
    if placed.len() <= MOST_LABELS {
        label(canvas, plot.area, &placed);
    }
}

/// Writes each label on the side away from the diagonal, or else on the other, or not at all.
/// A point too near one of another name gets none.
fn label(canvas: &mut Canvas, plot: Area, placed: &[(&Point, Pixel)]) {
    let marker = |&(point, (x, y)): &(&Point, Pixel)| {
        let reach = if point.disputed { 2.0 * MARKER_REACH } else { MARKER_REACH };
        Area { left: x - MARKER_REACH, top: y - reach, right: x + reach, bottom: y + MARKER_REACH }
    };
    let mut taken: Vec<_> = placed.iter().map(marker).collect();
    let mut labelled = Vec::new();
    for &(point, (x, y)) in placed {
        let is_rival = |&(other, at): &(&Point, Pixel)| {
            other.label != point.label && distance(at, (x, y)) < 2.0 * MARKER_REACH
        };
        let is_repeated = |&(other, at): &(&Point, Pixel)| {
            other.label == point.label && distance(at, (x, y)) < 3.0 * MARKER_REACH
        };
        if placed.iter().any(is_rival) || labelled.iter().any(is_repeated) {
            continue;
        }
        let Some(text) = VALUE.wrap(&point.label, LONGEST_LABEL, 1).pop() else { continue };
        let (width, height) = (VALUE.width(&text), VALUE.height(1));
        let gap = MARKER_REACH + 1.0;
        let mut corners = [(x - gap - width, y - height - CLEARANCE), (x + gap, y + CLEARANCE)];
        if point.value() < point.x_value() {
            corners.reverse();
        }
        let areas = corners.map(|(left, top)| Area {
            left,
            top,
            right: left + width,
            bottom: top + height,
        });
        let is_free = |area: &Area| {
            let is_inside = area.left > plot.left
                && area.right < plot.right
                && area.top > plot.top - MARKER_REACH
                && area.bottom < plot.bottom;
            is_inside && !taken.iter().any(|other| other.overlaps(*area))
        };
        if let Some(area) = areas.into_iter().find(is_free) {
            canvas.text(&text, area.center(), VALUE, Anchor::Middle);
            taken.push(area);
            labelled.push((point, (x, y)));
        }
    }
}

/// What the legend says of the line, the band and the bars.
pub(super) fn key(panels: &[Panel]) -> Option<String> {
    let panels = || panels.iter().filter(|panel| panel.kind == Kind::Parity);
    let first = panels().next()?;
    let mut text = "On the diagonal the two are equal.".to_owned();
    if let Some(share) = tolerance(first) {
        text += &format!(" Shaded: within {}%.", numbers::brief(share * 100.0));
    }
    if panels().flat_map(points).any(|point| point.bounds().or(point.x_bounds()).is_some()) {
        text += " Bars: 95% intervals.";
    }
    if panels().flat_map(points).any(|point| point.disputed) {
        text += " ?: disputed.";
    }
    Some(text)
}

fn tolerance(panel: &Panel) -> Option<f64> {
    panel.tolerance.filter(|share| *share > 0.0 && *share < 1.0)
}

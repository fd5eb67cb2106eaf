//! Stretches of time such as checkpoints: a lane for each series above the plot, and rules through it.

use plotters::style::Color;

use super::frame::Plot;
use super::style::{AXIS, CAPTION, Styles};
use crate::canvas::{Anchor, Area, Canvas};
use crate::{Panel, Position, Series};

const LANE: f64 = 7.0;
const LANE_PITCH: f64 = 10.0;
/// Rules that are closer than this on average would hide the lines. The lanes still show them.
const CLOSEST_SHARED_RULES: f64 = 24.0;
const CLOSEST_OWN_RULES: f64 = 45.0;
const RULE: &[f64] = &[3.0, 3.0];

/// The height of the lanes with their label.
pub(super) fn height(panel: &Panel) -> f64 {
    match panel.span_label.is_empty() || panel.series.iter().all(|series| series.spans.is_empty()) {
        true => 0.0,
        false => CAPTION.height(1) + 2.0 + LANE_PITCH * panel.series.len() as f64,
    }
}

/// Draws the lanes so that they end at `bottom`. A series without spans has an empty one.
pub(super) fn lanes(canvas: &mut Canvas, plot: &Plot, styles: &Styles, bottom: f64) {
    let panel = plot.panel;
    if height(panel) == 0.0 {
        return;
    }
    let label = CAPTION.wrap(&panel.span_label, plot.area.width(), 1);
    let mut top =
        canvas.paragraph(&label, (plot.area.left, bottom - height(panel)), CAPTION, Anchor::Start);
    top += 2.0;
    for series in &panel.series {
        let look = styles.look(panel.kind, series);
        let last = series.points.iter().filter_map(|point| plot.x(&point.x)).reduce(f64::max);
        for span in &series.spans {
            let Some(left) = place(plot, span.start.unwrap_or(0.0)) else { continue };
            let end = span.end.and_then(|end| place(plot, end)).or(last);
            let area = Area { left, top, right: end.unwrap_or(left).max(left), bottom: top + LANE };
            if series.dashed {
                let middle = area.center().1;
                canvas.dash(vec![(left, middle), (area.right, middle)], look.color, 1.1, RULE);
            } else {
                canvas.fill(area.corners(), look.color.mix(0.3));
            }
            if span.start.is_some() {
                canvas.stroke(vec![(left, area.top), (left, area.bottom)], look.color, 1.5);
            }
        }
        top += LANE_PITCH;
    }
}

/// A rule at each start: in grey if all the series agree, and else in each one's colour.
pub(super) fn rules(canvas: &mut Canvas, plot: &Plot, styles: &Styles) {
    let starts = |series: &Series| -> Vec<f64> {
        series.spans.iter().filter_map(|span| place(plot, span.start?)).collect()
    };
    let all: Vec<_> = plot.panel.series.iter().map(|series| (series, starts(series))).collect();
    let Some((_, longest)) = all.iter().max_by_key(|(_, starts)| starts.len()) else { return };
    let agree = all.iter().all(|(_, starts)| {
        !starts.is_empty() && starts.iter().zip(longest).all(|(a, b)| (a - b).abs() < 1.5)
    });
    let fit = |count: usize, closest: f64| count as f64 * closest <= plot.area.width();
    let mut rule = |x: f64, color| {
        canvas.dash(vec![(x, plot.area.top), (x, plot.area.bottom)], color, 0.7, RULE);
    };
    if agree && fit(longest.len(), CLOSEST_SHARED_RULES) {
        longest.iter().for_each(|&x| rule(x, AXIS));
    } else if fit(all.iter().map(|(_, starts)| starts.len()).sum(), CLOSEST_OWN_RULES) {
        for (series, starts) in &all {
            starts.iter().for_each(|&x| rule(x, styles.look(plot.panel.kind, series).color));
        }
    }
}

fn place(plot: &Plot, x: f64) -> Option<f64> {
    plot.x(&Position::Number(x))
}

//! What a page shows when the pointer rests on a value.

use super::frame::Plot;
use super::{numbers, x_axis};
use crate::canvas::{Area, Canvas};
use crate::{Panel, Point, Series};

/// The side of the square around a marker that the pointer may hit.
const REACH: f64 = 14.0;
/// A longer series has a tooltip at every second point, or every third, and so on.
const MOST_IN_SERIES: usize = 100;

pub(super) fn at_markers(canvas: &mut Canvas, plot: &Plot) {
    for series in &plot.panel.series {
        let step = series.points.len().div_ceil(MOST_IN_SERIES).max(1);
        for point in series.points.iter().step_by(step) {
            let Some((x, value)) = plot.x(&point.x).zip(point.value()) else { continue };
            canvas
                .tooltip(Area::square((x, plot.y(value)), REACH), text(plot.panel, series, point));
        }
    }
}

pub(super) fn text(panel: &Panel, series: &Series, point: &Point) -> String {
    let name = if point.label.is_empty() { &series.label } else { &point.label };
    let mut lines = vec![format!("{name} ({})", series.source.name())];
    let x = match point.x_value() {
        Some(x) if x.fract() != 0.0 => Some(numbers::brief(x)),
        _ => x_axis::name(&point.x),
    };
    lines.extend(x.map(|x| format!("{}: {x}", panel.x.label)));
    lines.extend(point.value().map(|y| format!("{}: {}", panel.y.label, numbers::brief(y))));
    lines.extend(point.bounds().map(|(low, high)| {
        format!("95% interval: {} to {}", numbers::brief(low), numbers::brief(high))
    }));
    lines.join("\n")
}

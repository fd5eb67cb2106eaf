//! Lines with their intervals, and published points over them.

use plotters::style::Color;

use super::frame::Plot;
use super::style::{BAND_OPACITY, Look, Styles, error_bar};
use super::tooltips;
use crate::canvas::{Area, Canvas, Pixel, distance};
use crate::{Kind, Series, Source};

/// More markers than this on one line would hide it.
const MAX_MARKERS: usize = 40;
/// The distance between the markers along a distribution or a time series.
const MARKER_PITCH: f64 = 80.0;

#[derive(Clone, Copy)]
struct Placed {
    at: Pixel,
    interval: Option<(f64, f64)>,
    disputed: bool,
}

pub(super) fn draw(canvas: &mut Canvas, plot: &Plot, styles: &Styles) {
    let kind = plot.panel.kind;
    tooltips::at_markers(canvas, plot);
    let placed = |series| (series, styles.look(kind, series), runs(plot, series));
    let all: Vec<(&Series, _, _)> = plot.panel.series.iter().map(placed).collect();
    let (published, own): (Vec<_>, Vec<_>) =
        all.iter().partition(|(series, ..)| series.source == Source::Published);
    for (series, look, runs) in &own {
        runs.iter().for_each(|run| intervals(canvas, run, *look, has_band(kind, series.source)));
    }
    for (nth, (series, look, runs)) in own.iter().enumerate() {
        let marked = kind == Kind::Lines && series.points.len() <= MAX_MARKERS;
        for run in runs {
            canvas.dash(
                thinned(run.iter().map(|point| point.at)),
                look.color,
                width(kind),
                look.pattern,
            );
            if marked || run.len() == 1 {
                run.iter().for_each(|point| look.solid_marker(canvas, point.at));
            } else {
                // Staggered, so that curves that coincide each show theirs.
                let first = MARKER_PITCH * (nth as f64 + 0.5) / own.len() as f64;
                spaced(run, first, kind).for_each(|at| look.solid_marker(canvas, at));
            }
        }
    }
    for (_, look, runs) in &published {
        for point in runs.iter().flatten() {
            if let Some(interval) = point.interval {
                error_bar(canvas, point.at.0, interval, look.color);
            }
            look.hollow_marker(canvas, point.at);
            if point.disputed {
                look.question_mark(canvas, point.at);
            }
        }
    }
}

/// Points about [`MARKER_PITCH`] apart along a line, from the distance `first` on.
fn spaced(run: &[Placed], first: f64, kind: Kind) -> impl Iterator<Item = Pixel> {
    let mut remaining = first;
    run.windows(2).filter_map(move |pair| {
        let [from, to] = [pair[0].at, pair[1].at];
        // Along a jagged line, they would crowd.
        remaining -= if kind == Kind::Distribution { distance(from, to) } else { to.0 - from.0 };
        (remaining <= 0.0).then(|| {
            remaining = MARKER_PITCH;
            to
        })
    })
}

pub(super) fn width(kind: Kind) -> f64 {
    if kind == Kind::TimeSeries { 1.3 } else { 1.9 }
}

/// Whether intervals are a band, rather than error bars.
pub(super) fn has_band(kind: Kind, source: Source) -> bool {
    match source {
        Source::Simulated => !kind.has_bars(),
        Source::Measured => kind == Kind::TimeSeries,
        Source::Published => false,
    }
}

/// The series from left to right, split wherever a value is missing.
fn runs(plot: &Plot, series: &Series) -> Vec<Vec<Placed>> {
    let mut points: Vec<_> =
        series.points.iter().filter_map(|point| Some((plot.x(&point.x)?, point))).collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let place = |&(x, point): &(f64, &crate::Point)| {
        Some(Placed {
            at: (x, plot.y(point.value()?)),
            interval: plot.interval(point),
            disputed: point.disputed,
        })
    };
    let runs = points.split(|(_, point)| point.value().is_none()).filter(|run| !run.is_empty());
    runs.map(|run| run.iter().filter_map(place).collect()).collect()
}

fn intervals(canvas: &mut Canvas, run: &[Placed], look: Look, as_band: bool) {
    for stretch in run.split(|point| point.interval.is_none()) {
        let ends = || stretch.iter().filter_map(|point| Some((point.at.0, point.interval?)));
        if !as_band {
            ends().for_each(|(x, interval)| error_bar(canvas, x, interval, look.color));
        } else if stretch.len() > 1 {
            let mut corners = thinned(ends().map(|(x, (low, _))| (x, low)));
            corners.extend(thinned(ends().rev().map(|(x, (_, high))| (x, high))));
            canvas.fill(corners, look.color.mix(BAND_OPACITY));
        } else if let Some((x, (low, high))) = ends().next() {
            canvas.fill(Area::bar(x, 12.0, low, high).corners(), look.color.mix(BAND_OPACITY));
        }
    }
}

/// Keeps the first, highest, lowest and last point of each pixel column. The picture is the
/// same, spikes included, and the file stays small however long the series.
fn thinned(path: impl Iterator<Item = Pixel>) -> Vec<Pixel> {
    let path: Vec<_> = path.collect();
    let mut kept = Vec::new();
    for column in path.chunk_by(|a, b| a.0.floor() == b.0.floor()) {
        let by_height = |a: &usize, b: &usize| column[*a].1.total_cmp(&column[*b].1);
        let (highest, lowest) =
            ((0..column.len()).min_by(by_height), (0..column.len()).max_by(by_height));
        let mut indexes = vec![0, highest.unwrap_or(0), lowest.unwrap_or(0), column.len() - 1];
        indexes.sort_unstable();
        indexes.dedup();
        kept.extend(indexes.into_iter().map(|index| column[index]));
    }
    kept
}

#[cfg(test)]
mod tests {
    #[test]
    fn thinning_keeps_a_spike() {
        let path = (0..10_000)
            .map(|index| (f64::from(index) / 1000.0, if index == 4321 { 99.0 } else { 1.0 }));
        let kept = super::thinned(path);
        assert!(kept.len() <= 40 && kept.contains(&(4.321, 99.0)));
    }
}

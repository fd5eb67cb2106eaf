//! Heat maps: a row of coloured cells for each series, and the key to the colours.

use std::collections::{BTreeMap, BTreeSet};

use plotters::style::RGBColor;

use super::frame::{Plot, points};
use super::ruler::{Extent, Ruler};
use super::style::{AXIS, LABEL, TICK, VALUE, font_on, rgb};
use super::{numbers, tooltips};
use crate::canvas::text::Font;
use crate::canvas::{Anchor, Area, Canvas, Pixel};
use crate::series::drawable;
use crate::{Kind, Panel, Point, Scale, Series};

/// The width and the height that a cell needs for its value.
pub(super) const MIN_CELL: (f64, f64) = (40.0, 18.0);
const LONGEST_ROW_NAME: f64 = 170.0;
const KEY_WIDTH: f64 = 320.0;
const KEY_STEPS: usize = 64;
/// Five stops of viridis, whose lightness rises evenly, so that it also reads in grey.
const SEQUENTIAL: [u32; 5] = [0x440154, 0x3b528b, 0x21918c, 0x5ec962, 0xfde725];
/// ColorBrewer's orange to purple, which colour-blind readers tell apart.
const DIVERGING: [u32; 5] = [0xe66101, 0xfdb863, 0xf7f7f7, 0xb2abd2, 0x5e3c99];

/// Turns values into colours.
pub(super) struct Ramp {
    ruler: Ruler,
    /// Where on the ruler the colours diverge.
    middle: Option<f64>,
}

impl Ramp {
    /// Heat maps of one quantity share a ramp. Other panels have none.
    pub(super) fn of(panel: &Panel, all: &[Panel]) -> Option<Self> {
        if panel.kind != Kind::HeatMap {
            return None;
        }
        let kin =
            all.iter().filter(|other| other.kind == panel.kind && other.y.label == panel.y.label);
        let reference = panel.reference.and_then(drawable);
        let extent = Extent::of(kin.flat_map(points).filter_map(Point::value).chain(reference));
        let scale = if panel.y.scale == Scale::Log { Scale::Log } else { Scale::Zoomed };
        let ruler = Ruler::rounded(extent, scale, 5);
        Some(Self { middle: reference.map(|value| ruler.fraction(value)), ruler })
    }

    /// The colour at a fraction of the ruler. Equal distances from the middle are equally strong.
    fn color(&self, fraction: f64) -> RGBColor {
        let (stops, fraction) = match self.middle {
            Some(middle) => (DIVERGING, 0.5 + (fraction - middle) / middle.max(1.0 - middle) / 2.0),
            None => (SEQUENTIAL, fraction),
        };
        let place = fraction.clamp(0.0, 1.0) * (stops.len() - 1) as f64;
        let index = (place as usize).min(stops.len() - 2);
        let (from, to) = (rgb(stops[index]), rgb(stops[index + 1]));
        let mix = |from: u8, to: u8| {
            (f64::from(from) + (f64::from(to) - f64::from(from)) * (place - index as f64)).round()
                as u8
        };
        RGBColor(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
    }
}

pub(super) fn draw(canvas: &mut Canvas, plot: &Plot, ramp: &Ramp) {
    let column = |point: &Point| plot.x(&point.x).map(f64::to_bits);
    let columns: BTreeSet<_> = points(plot.panel).filter_map(column).collect();
    for (row, series) in plot.panel.series.iter().enumerate() {
        let (top, bottom) = (plot.y(row as f64 + 1.0) + 0.5, plot.y(row as f64) - 0.5);
        // A cell holds one value: the first.
        let own: BTreeMap<_, _> = series.points.iter().rev().map(|p| (column(p), p)).collect();
        for &x in &columns {
            let cell = Area::bar(f64::from_bits(x), plot.pitch() - 1.0, top, bottom);
            let Some((point, value)) = own.get(&Some(x)).and_then(|p| Some((p, p.value()?))) else {
                canvas.text("n/a", cell.center(), Font { color: AXIS, ..VALUE }, Anchor::Middle);
                continue;
            };
            // A difference that the repeats can't tell from noise gets no colour.
            let is_noise = |reference: &f64| {
                point.interval.is_some_and(|(low, high)| (low..=high).contains(reference))
            };
            let shown = plot.panel.reference.filter(is_noise).unwrap_or(value);
            let color = ramp.color(ramp.ruler.fraction(shown));
            canvas.fill(cell.corners(), color);
            canvas.tooltip(cell, tooltips::text(plot.panel, series, point));
            let text = numbers::brief(value) + if point.disputed { "?" } else { "" };
            if VALUE.width(&text) < cell.width() {
                canvas.text(&text, cell.center(), font_on(color), Anchor::Middle);
            }
        }
    }
}

/// Where a figure's rows come from several sources, each says which.
pub(super) fn row_names(panel: &Panel, all: &[Panel]) -> Vec<String> {
    let sources: BTreeSet<_> =
        all.iter().flat_map(|panel| &panel.series).map(|row| row.source).collect();
    let name = |row: &Series| {
        let name = match sources.len() {
            1 => row.label.clone(),
            _ => format!("{} ({})", row.label, row.source.name()),
        };
        TICK.wrap(&name, LONGEST_ROW_NAME, 1).concat()
    };
    panel.series.iter().map(name).collect()
}

/// Draws a bar of colours for each quantity, and returns where they end.
pub(super) fn key(
    canvas: &mut Canvas,
    panels: &[Panel],
    (left, mut top): Pixel,
    width: f64,
) -> f64 {
    let mut seen = BTreeSet::new();
    for panel in panels {
        let Some(ramp) = Ramp::of(panel, panels).filter(|_| seen.insert(&panel.y.label)) else {
            continue;
        };
        let label = LABEL.wrap(&ramp.ruler.label(&panel.y.label), width, 2);
        top = canvas.paragraph(&label, (left, top), LABEL, Anchor::Start) + 2.0;
        let inset = TICK.widest(ramp.ruler.ticks.iter().map(|tick| &tick.1)) / 2.0;
        let x = |fraction: f64| left + inset + fraction * (width.min(KEY_WIDTH) - 2.0 * inset);
        let bottom = top + 10.0;
        for step in (0..KEY_STEPS).map(|step| step as f64 / KEY_STEPS as f64) {
            // Each reaches the end, so that no viewer shows a seam.
            let area = Area { left: x(step), top, right: x(1.0), bottom };
            canvas.fill(area.corners(), ramp.color(step + 0.5 / KEY_STEPS as f64));
        }
        let mut free_from = f64::MIN;
        for (value, text) in &ramp.ruler.ticks {
            let (x, half) = (x(ramp.ruler.fraction(*value)), TICK.width(text) / 2.0);
            canvas.stroke(vec![(x, bottom), (x, bottom + 3.0)], AXIS, 1.0);
            if x - half > free_from {
                canvas.text(text, (x, bottom + 11.0), TICK, Anchor::Middle);
                free_from = x + half + 4.0;
            }
        }
        top = bottom + 22.0;
    }
    top
}

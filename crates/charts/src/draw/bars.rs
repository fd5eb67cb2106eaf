//! Bars side by side, with their values, error bars and published markers.

use std::collections::BTreeMap;

use super::frame::Plot;
use super::style::{INK, Styles, VALUE, error_bar};
use super::{numbers, tooltips, x_axis};
use crate::canvas::text::Font;
use crate::canvas::{Anchor, Area, Canvas, Pixel};
use crate::{Kind, Panel, Point, Series, Source};

/// The width that a bar needs to carry an upward label, with its share of the gaps.
pub(super) const MIN_PITCH: f64 = 17.0;
const MAX_WIDTH: f64 = 72.0;
const MARKER_REACH: f64 = 8.0;

type Entry<'a> = (&'a Series, &'a Point);

/// One place in a group of bars. A published value without a bar to sit on has a place of its own.
struct Column<'a> {
    lead: Entry<'a>,
    published: Vec<Entry<'a>>,
}

struct Placed<'a> {
    column: Column<'a>,
    x: f64,
    width: f64,
    label: Label,
    /// The height that the label stands on.
    label_base: f64,
    label_inside: bool,
}

pub(super) fn draw(canvas: &mut Canvas, plot: &Plot, styles: &Styles) {
    let placed = place(plot);
    for Placed { column: Column { lead: (series, point), .. }, x, width, .. } in &placed {
        if let Some(value) = point.value().filter(|_| series.source != Source::Published) {
            let area = Area::bar(*x, *width, plot.y(0.0), plot.y(value));
            styles.look(Kind::Bars, series).bar(canvas, area);
            let with_label = Area { top: area.top - VALUE.height(1), ..area };
            canvas.tooltip(with_label, tooltips::text(plot.panel, series, point));
        }
    }
    for Placed { column, x, width, label, label_base, label_inside } in &placed {
        for (series, point) in
            column.entries().filter(|(series, _)| series.source == Source::Published)
        {
            let Some(value) = point.value() else { continue };
            let (look, at) = (styles.look(Kind::Bars, series), (*x, plot.y(value)));
            look.backed_marker(canvas, at);
            canvas.tooltip(
                Area::square(at, 2.0 * MARKER_REACH),
                tooltips::text(plot.panel, series, point),
            );
            if point.disputed {
                look.question_mark(canvas, at);
            }
        }
        for interval in column.entries().filter_map(|(_, point)| plot.interval(point)) {
            error_bar(canvas, *x, interval, INK);
        }
        let look = styles.look(Kind::Bars, column.lead.0);
        if *label_inside {
            // Covers any hatching.
            let across = if label.upward { VALUE.size } else { VALUE.width(&label.text) };
            let across = (across + 2.0).min(width - 2.0);
            let behind = Area::bar(*x, across, label_base - 2.0, label_base - label.height() - 1.5);
            canvas.fill(behind.corners(), look.fill);
        }
        label.draw(
            canvas,
            (*x, *label_base),
            if *label_inside { look.font_on_bar() } else { VALUE },
        );
    }
}

/// How far up the labels reach.
pub(super) fn highest_label(plot: &Plot) -> f64 {
    place(plot).iter().map(|bar| bar.label_base - bar.label.height()).fold(f64::MAX, f64::min)
}

/// The most bars at any one position.
pub(super) fn per_slot(panel: &Panel) -> usize {
    groups(panel).iter().map(Vec::len).max().unwrap_or(1)
}

/// The distance from one bar to the next, when `count` of them share a position.
pub(super) fn step(plot: &Plot, count: usize) -> f64 {
    (plot.pitch() * 0.8 / count.max(1) as f64).min(MAX_WIDTH)
}

fn place<'a>(plot: &Plot<'a>) -> Vec<Placed<'a>> {
    let step = step(plot, per_slot(plot.panel));
    let text = |column: &Column| column.lead.1.value().map_or("n/a".to_owned(), numbers::brief);
    let groups = groups(plot.panel);
    let upward = VALUE.widest(groups.iter().flatten().map(text)) > step - 4.0;
    // Near a published marker, a bar's value could be read as the marker's.
    let marked = groups.iter().flatten().any(|column| !column.published.is_empty());
    let mut placed = Vec::new();
    for group in groups {
        let middle = (group.len() as f64 - 1.0) / 2.0;
        for (index, column) in group.into_iter().enumerate() {
            let Some(center) = plot.x(&column.lead.1.x) else { continue };
            let label = Label { text: text(&column), upward };
            let label_inside = marked && column.has_room_inside(plot, &label);
            let label_base =
                if label_inside { plot.y(0.0) } else { column.free_spot_above(plot, &label) };
            let x = center + (index as f64 - middle) * step;
            placed.push(Placed { column, x, width: step * 0.92, label, label_base, label_inside });
        }
    }
    placed
}

/// The columns at each position.
fn groups(panel: &Panel) -> Vec<Vec<Column<'_>>> {
    let entries = panel
        .series
        .iter()
        .flat_map(|series| series.points.iter().map(move |point| (series, point)));
    let (published, own): (Vec<_>, Vec<_>) =
        entries.partition(|(series, _)| series.source == Source::Published);
    let mut groups: BTreeMap<String, Vec<Column>> = BTreeMap::new();
    for entry @ (series, point) in own.into_iter().chain(published) {
        let is_published = series.source == Source::Published;
        let Some(name) =
            x_axis::name(&point.x).filter(|_| !is_published || point.value().is_some())
        else {
            continue;
        };
        let group = groups.entry(name).or_default();
        let is_host = |Column { lead: (bar, _), .. }: &&mut Column| {
            bar.source != Source::Published && bar.group == series.group
        };
        let likeness = |column: &&mut Column| {
            (column.lead.0.label != series.label, column.lead.0.dashed != series.dashed)
        };
        match is_published.then(|| group.iter_mut().filter(is_host).min_by_key(likeness)).flatten()
        {
            Some(host) => host.published.push(entry),
            None => group.push(Column { lead: entry, published: Vec::new() }),
        }
    }
    groups.into_values().collect()
}

impl<'a> Column<'a> {
    fn entries(&self) -> impl Iterator<Item = Entry<'a>> {
        std::iter::once(self.lead).chain(self.published.iter().copied())
    }

    fn has_room_inside(&self, plot: &Plot, label: &Label) -> bool {
        let is_bar = self.lead.0.source != Source::Published && self.lead.1.value().is_some();
        let label_top = plot.y(0.0) - label.height() - 4.0;
        is_bar && self.entries().flat_map(|entry| heights(plot, entry)).all(|y| y < label_top)
    }

    /// Just above the bar, or above the markers if one of them is in the way.
    fn free_spot_above(&self, plot: &Plot, label: &Label) -> f64 {
        let own = heights(plot, self.lead).fold(plot.y(0.0), f64::min);
        let markers = || self.published.iter().flat_map(|&entry| heights(plot, entry));
        if markers().all(|y| y < own - label.height()) {
            own
        } else {
            markers().fold(own, f64::min)
        }
    }
}

/// The top and the bottom of a value's marker and of its error bar.
fn heights(plot: &Plot, (series, point): Entry) -> impl Iterator<Item = f64> {
    let reach = if series.source == Source::Published { MARKER_REACH } else { 0.0 };
    let around = point.value().map(|value| (plot.y(value) - reach, plot.y(value) + reach));
    around.into_iter().chain(plot.interval(point)).flat_map(<[f64; 2]>::from)
}

/// A few characters that stand on a point, turned upward where bars are narrow.
pub(super) struct Label {
    pub(super) text: String,
    pub(super) upward: bool,
}

impl Label {
    pub(super) fn height(&self) -> f64 {
        4.0 + if self.upward { VALUE.width(&self.text) } else { VALUE.size }
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, (x, y): Pixel, font: Font) {
        if self.upward {
            canvas.text_upward(&self.text, (x, y - 4.0), font, Anchor::Start);
        } else {
            canvas.text(&self.text, (x, y - 8.5), font, Anchor::Middle);
        }
    }
}

//! Stacked bars: at each position one bar for each source, built of the series in their order.

use std::collections::{BTreeMap, BTreeSet};

use plotters::style::WHITE;

use super::bars::{self, Label};
use super::frame::Plot;
use super::style::{Styles, VALUE};
use super::{numbers, tooltips, x_axis};
use crate::canvas::{Anchor, Area, Canvas};
use crate::{Kind, Panel, Point, Position, Series, Source};

struct Stack<'a> {
    position: &'a Position,
    source: Source,
    /// Each layer with its lower end and its value. Negative values stack downwards.
    layers: Vec<(&'a Series, f64, f64)>,
    low: f64,
    high: f64,
    disputed: bool,
}

pub(super) fn draw(canvas: &mut Canvas, plot: &Plot, styles: &Styles) {
    let sources = sources(plot.panel);
    let step = bars::step(plot, sources.len());
    for stack in stacks(plot.panel) {
        let Some(center) = plot.x(stack.position) else { continue };
        let before = sources.range(..stack.source).count() as f64;
        let x = center + (before - (sources.len() as f64 - 1.0) / 2.0) * step;
        for &(series, from, value) in stack.layers.iter().filter(|layer| layer.2 != 0.0) {
            let look = styles.look(Kind::StackedBars, series);
            let area = Area::bar(x, step * 0.92, plot.y(from), plot.y(from + value));
            look.bar(canvas, area);
            let point = Point::new(stack.position.clone(), value);
            canvas.tooltip(area, tooltips::text(plot.panel, series, &point));
            if area.height() > 2.0 && from > 0.0 {
                canvas.stroke(
                    vec![(area.left, area.bottom), (area.right, area.bottom)],
                    WHITE,
                    0.6,
                );
            }
            let text = numbers::brief(value);
            let fits = area.height() >= VALUE.height(1) && VALUE.width(&text) <= area.width() - 3.0;
            if fits {
                let (middle, half) = (area.center().1, VALUE.height(1) / 2.0);
                look.clear(
                    canvas,
                    Area::bar(
                        x,
                        (VALUE.width(&text) + 8.0).min(area.width()),
                        middle - half,
                        middle + half,
                    ),
                );
                canvas.text(&text, area.center(), look.font_on_bar(), Anchor::Middle);
            }
        }
        stack.label(plot, &sources).draw(canvas, (x, plot.y(stack.high)), VALUE);
    }
}

/// How far up the labels reach.
pub(super) fn highest_label(plot: &Plot) -> f64 {
    let sources = sources(plot.panel);
    let reach = |stack: &Stack| plot.y(stack.high) - stack.label(plot, &sources).height();
    stacks(plot.panel).iter().map(reach).fold(f64::MAX, f64::min)
}

/// The values at which the bars end.
pub(super) fn ends(panel: &Panel) -> impl Iterator<Item = f64> {
    stacks(panel).into_iter().flat_map(|stack| [stack.low, stack.high])
}

pub(super) fn sources(panel: &Panel) -> BTreeSet<Source> {
    panel.series.iter().map(|series| series.source).collect()
}

/// What stands over a bar to say where its numbers come from.
pub(super) fn tag(source: Source) -> &'static str {
    match source {
        Source::Published => "pub.",
        Source::Simulated => "sim.",
        Source::Measured => "meas.",
    }
}

fn stacks(panel: &Panel) -> Vec<Stack<'_>> {
    let mut stacks = BTreeMap::new();
    for series in &panel.series {
        for point in &series.points {
            let Some(name) = x_axis::name(&point.x) else { continue };
            let (position, source) = (&point.x, series.source);
            let empty = Stack {
                position,
                source,
                layers: Vec::new(),
                low: 0.0,
                high: 0.0,
                disputed: false,
            };
            let stack = stacks.entry((name, source)).or_insert(empty);
            let Some(value) = point.value() else { continue };
            let end = if value < 0.0 { &mut stack.low } else { &mut stack.high };
            stack.layers.push((series, *end, value));
            *end += value;
            stack.disputed |= point.disputed && source == Source::Published;
        }
    }
    stacks.into_values().collect()
}

impl Stack<'_> {
    fn label(&self, plot: &Plot, sources: &BTreeSet<Source>) -> Label {
        let parts = [
            (plot.mixed_stacks, tag(self.source)),
            (self.disputed, "?"),
            (self.layers.is_empty(), "n/a"),
            (!self.layers.is_empty() && self.low == self.high, "0"),
        ];
        let text =
            parts.iter().filter(|part| part.0).map(|part| part.1).collect::<Vec<_>>().join(" ");
        let widest =
            VALUE.widest(sources.iter().map(|source| tag(*source))).max(VALUE.width(&text));
        Label { text, upward: widest > bars::step(plot, sources.len()) - 2.0 }
    }
}

/// Whether stacks come from more than one source, so that each needs a tag.
pub(super) fn are_mixed(panels: &[Panel]) -> bool {
    let stacked = panels.iter().filter(|panel| panel.kind == Kind::StackedBars);
    stacked.flat_map(sources).collect::<BTreeSet<_>>().len() > 1
}

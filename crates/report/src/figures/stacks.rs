//! The figure of wait events: throughput, and beside it stacked shares for each variant.

use flushlab_charts::{Axis, Figure, Kind, Panel, Point, Series, Shade, Source};
use flushlab_lab::Shares;
use flushlab_measure::waits::{self, BLANK, CPU, EventSet};

use super::drawing::Drawing;
use super::shades;
use crate::words::listed;

/// An event that stays below this share in a figure is part of `other`.
const LEAST: f64 = 0.01;
/// A longer sweep is drawn at evenly spread positions, both ends included.
const POSITIONS: usize = 12;

struct Stack {
    point: usize,
    source: Source,
    shares: Shares,
}

impl Drawing<'_> {
    pub(super) fn waits_figure(&self) -> Option<Figure> {
        let layout = self.layout;
        let profiles = layout.selected.iter().filter_map(|&index| self.dataset.profile(index));
        let mut blanks: Vec<_> = profiles.filter(|_| layout.is_folded).map(|p| &p.blank).collect();
        blanks.dedup();
        let groups = self.points.split(&layout.selected, &layout.series);
        let stacks: Vec<_> =
            groups.iter().map(|g| self.stacks(g, blanks.first().copied())).collect();
        stacks.iter().flatten().find(|stack| stack.source != Source::Published)?;

        let layers = self.layers(stacks.iter().flatten().map(|stack| &stack.shares));
        let mut panels = vec![self.panel(&layout.selected, &layout.spec.metrics[..1])];
        panels.extend(stacks.iter().filter(|s| !s.is_empty()).map(|s| self.stacked(s, &layers)));
        let mut notes: Vec<_> = blanks.into_iter().map(blank_note).collect();
        if groups.iter().any(|group| group.len() > POSITIONS) {
            notes.push(format!("Waits are drawn at {POSITIONS} of the positions."));
        }
        Some(self.finish(panels, notes))
    }

    /// With a `blank`, published profiles stand beside shares that are folded in the same way.
    fn stacks(&self, members: &[usize], blank: Option<&EventSet>) -> Vec<Stack> {
        let (dataset, count) = (self.dataset, members.len().min(POSITIONS));
        let mut stacks = Vec::new();
        for point in (0..count).map(|nth| members[nth * (members.len() - 1) / (count - 1).max(1)]) {
            let mut shares = dataset.shares(point);
            if let Some(blank) = blank {
                let blank = dataset.profile(point).map_or(blank, |own| &own.blank);
                shares = shares.map(|shares| shares.folded(blank));
                let (published, source) = (dataset.published_shares(point), Source::Published);
                stacks.extend(published.map(|shares| Stack { point, source, shares }));
            }
            let source = dataset.source(point);
            stacks.extend(shares.map(|shares| Stack { point, source, shares }));
        }
        stacks
    }

    /// The events that get a layer, from the bottom up. The order goes by the whole
    /// experiment, so that it is the same in all its figures.
    fn layers<'s>(&self, drawn: impl Iterator<Item = &'s Shares>) -> Vec<(String, Shade)> {
        let mut peaks = Shares::peaks(drawn);
        peaks.retain(|(_, peak)| *peak >= LEAST);
        let is_drawn = |event: &str| peaks.iter().any(|(drawn, _)| drawn == event);
        let waiting = self.ranking.iter().filter(|e| *e != CPU && *e != BLANK && is_drawn(e));
        let waiting: Vec<_> = waiting.take(Shade::COLORS).collect();
        let running = [CPU, BLANK].into_iter().filter(|event| is_drawn(event));
        let running = running.map(|event| (event.to_owned(), Shade::Pale));
        let shades = shades::of_events(&waiting);
        waiting.into_iter().cloned().zip(shades).chain(running).collect()
    }

    fn stacked(&self, stacks: &[Stack], layers: &[(String, Shade)]) -> Panel {
        let events: Vec<_> = layers.iter().map(|(event, _)| event.clone()).collect();
        let mut layers: Vec<_> =
            layers.iter().map(|(event, shade)| (Some(event), *shade)).collect();
        // Running goes on top, so that the waits stand on the axis.
        let top = layers.iter().position(|(_, shade)| *shade == Shade::Pale);
        layers.insert(top.unwrap_or(layers.len()), (None, Shade::Dark));
        let mut series = Vec::new();
        // Blank is what the waits leave, and would dwarf them.
        layers.retain(|(event, _)| !(self.layout.is_folded && event.is_some_and(|it| it == BLANK)));
        for (event, shade) in layers {
            // The run's own source comes first: it has every position, in order.
            for source in [Source::Simulated, Source::Measured, Source::Published] {
                let point = |stack: &Stack| {
                    let rest = || Some(stack.shares.rest(&events));
                    let share = event.map_or_else(rest, |event| stack.shares.get(event))?;
                    // Rounded down, or a stack could pass 100 and stretch the axis.
                    let percent = (share * 1e6 + 1e-6).floor() / 1e4;
                    let is_disputed =
                        source == Source::Published && self.dataset.is_disputed(stack.point);
                    Some(Point::new(self.position(stack.point, ""), percent).disputed(is_disputed))
                };
                let own = stacks.iter().filter(|stack| stack.source == source);
                let points: Vec<_> = own.filter_map(point).collect();
                if !points.is_empty() {
                    let label = event.map_or("other".to_owned(), |event| waits::label(event));
                    series.push(Series::new(label, source, points).shade(shade));
                }
            }
        }
        let x = self.x_axis();
        let title = self.label(stacks[0].point, &self.layout.series);
        Panel::new(Kind::StackedBars, x, Axis::new("Share of the backends' time (%)"), series)
            .title(title)
    }
}

fn blank_note(blank: &EventSet) -> String {
    format!(
        "Bars leave out {}, which the published server showed as a blank. Events have PostgreSQL 18's \
         names.",
        listed(&blank.0)
    )
}

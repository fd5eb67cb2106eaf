//! The legend above the panels: what each colour is, then what each kind of mark is.

use std::collections::BTreeSet;

use plotters::style::Color;

use super::style::{BAND_OPACITY, INK, LABEL, Look, Styles, error_bar};
use super::{heat_map, lines, parity, stacks};
use crate::canvas::{Anchor, Area, Canvas, Pixel};
use crate::{Figure, Kind, Point, Series, Source};

const SWATCH_GAP: f64 = 6.0;
const ENTRY_GAP: f64 = 18.0;
const BLOCK_GAP: f64 = 22.0;

struct Entry {
    text: String,
    swatch: Option<Swatch>,
}

struct Swatch {
    kind: Kind,
    source: Source,
    look: Look,
    interval: bool,
    disputed: bool,
}

/// Draws the legend within `width`, and returns where it ends.
pub(super) fn draw(
    canvas: &mut Canvas,
    figure: &Figure,
    styles: &Styles,
    (left, top): Pixel,
    width: f64,
) -> f64 {
    let [mut plain_key, mut stacked_key] =
        [false, true].map(|stacked| key(figure, styles, stacked));
    let sources: BTreeSet<_> = styles.series().map(|(_, series)| series.source).collect();
    let with_intervals = figure.panels.iter().filter(|panel| panel.kind != Kind::HeatMap);
    let mut points = with_intervals.flat_map(super::frame::points);
    // With nothing to tell apart, a grey swatch would be taken for one more series.
    if let (Some(source), 1) = (sources.first(), sources.len())
        && figure.panels.iter().all(|panel| panel.kind != Kind::Parity)
        && !points.any(|point| point.disputed || point.bounds().is_some())
    {
        plain_key.clear();
        stacked_key =
            vec![Entry { text: format!("All values are {}.", source.name()), swatch: None }];
    }
    plain_key.extend(parity::key(&figure.panels).map(|text| Entry { text, swatch: None }));
    let top = heat_map::key(canvas, &figure.panels, (left, top), width);
    let blocks = [names(styles, false), plain_key, names(styles, true), stacked_key];
    let (mut end, mut bottom) = ((left, top), top);
    for block in blocks.iter().filter(|block| !block.is_empty()) {
        // A block shares a row with the one before only if all of it fits there.
        let length: f64 = block.iter().map(|entry| entry.lay_out(width).2 + ENTRY_GAP).sum();
        let fits = end.0 > left && end.0 + BLOCK_GAP + length - ENTRY_GAP <= left + width;
        let start = if fits { (end.0 + BLOCK_GAP, end.1) } else { (left, bottom) };
        let below;
        (end, below) = flow(canvas, block, start, (left, width));
        bottom = bottom.max(below);
    }
    bottom
}

/// An entry for each label. One that lacks a source that others have says which it has.
fn names(styles: &Styles, stacked: bool) -> Vec<Entry> {
    let all = styles.series().filter(|(kind, _)| (*kind == Kind::StackedBars) == stacked);
    let all = all.filter(|(kind, _)| *kind != Kind::HeatMap);
    let own_sources: BTreeSet<_> = all.clone().map(|(_, series)| series.source).collect();
    let mixed = own_sources.contains(&Source::Simulated) && own_sources.contains(&Source::Measured);
    let (mut seen, mut entries) = (BTreeSet::new(), Vec::new());
    for (kind, series) in all.clone() {
        if series.label.is_empty() || !seen.insert((&series.group, &series.label, kind.has_bars()))
        {
            continue;
        }
        let namesakes = all.clone().filter(|(other_kind, other)| {
            (&other.group, &other.label, other_kind.has_bars())
                == (&series.group, &series.label, kind.has_bars())
        });
        let preference =
            |(_, other): &(Kind, &Series)| (other.source == Source::Published, other.source);
        let (kind, shown) = namesakes.clone().min_by_key(preference).unwrap_or((kind, series));
        let alone = namesakes.clone().all(|(_, other)| other.source == shown.source);
        let stands_out = mixed || (shown.source == Source::Published && own_sources.len() > 1);
        let text = match alone && stands_out && !stacked {
            true => format!("{} ({})", shown.label, shown.source.name()),
            false => shown.label.clone(),
        };
        let look = styles.look(kind, shown);
        let swatch = Swatch { kind, source: shown.source, look, interval: false, disputed: false };
        entries.push(Entry { text, swatch: Some(swatch) });
    }
    entries
}

/// An entry for each way in which a source is drawn.
fn key(figure: &Figure, styles: &Styles, stacked: bool) -> Vec<Entry> {
    let mut marks: Vec<_> =
        styles.series().filter(|(kind, _)| (*kind == Kind::StackedBars) == stacked).collect();
    marks.retain(|(kind, _)| !matches!(kind, Kind::HeatMap | Kind::Parity));
    let mark = |kind: Kind, source: Source| {
        (source == Source::Published, source, (source != Source::Published).then_some(kind as u8))
    };
    marks.sort_by_key(|&(kind, series)| (mark(kind, series.source), series.dashed));
    marks.dedup_by_key(|&mut (kind, series)| mark(kind, series.source));
    let mut entries = Vec::new();
    for (kind, series) in marks {
        let source = series.source;
        let any = |test: fn(&Point) -> bool| {
            let panels =
                figure.panels.iter().filter(|panel| (panel.kind == Kind::StackedBars) == stacked);
            let all = panels.flat_map(|panel| panel.series.iter().map(|other| (panel.kind, other)));
            let alike = all.filter(|&(other_kind, other)| {
                mark(other_kind, other.source) == mark(kind, source)
            });
            alike.flat_map(|(_, other)| &other.points).any(test)
        };
        let interval = !stacked && any(|point| point.bounds().is_some());
        let text = match (stacked, stacks::are_mixed(&figure.panels), interval) {
            (true, true, _) => format!("{} = {}", stacks::tag(source), source.name()),
            (true, false, _) => format!("Stacked bars are {}.", source.name()),
            (false, _, true) => format!("{}, with 95% interval", source.name()),
            (false, _, false) => source.name().to_owned(),
        };
        let look = styles.look(kind, series).neutral();
        let swatch = |interval, disputed| {
            (!stacked).then_some(Swatch { kind, source, look, interval, disputed })
        };
        entries.push(Entry { text, swatch: swatch(interval, false) });
        if source == Source::Published && any(|point| point.disputed) {
            let text = if stacked { "? = disputed" } else { "published, disputed" };
            entries.push(Entry { text: text.to_owned(), swatch: swatch(false, true) });
        }
    }
    entries
}

/// Sets entries in rows, like words in a paragraph. Returns where the next would go, and the bottom.
fn flow(
    canvas: &mut Canvas,
    entries: &[Entry],
    (mut x, mut top): Pixel,
    (left, width): (f64, f64),
) -> (Pixel, f64) {
    let mut bottom = top;
    for entry in entries {
        let (indent, lines, length) = entry.lay_out(width);
        if x > left && x + length > left + width {
            x = left;
            top = bottom;
        }
        if let Some(swatch) = &entry.swatch {
            swatch.draw(canvas, (x + swatch.width() / 2.0, top + LABEL.height(1) / 2.0));
        }
        bottom =
            bottom.max(canvas.paragraph(&lines, (x + indent, top), LABEL, Anchor::Start) + 4.0);
        x += length + ENTRY_GAP;
    }
    ((x, top), bottom)
}

impl Entry {
    /// The room for its swatch, its lines of text, and its whole length.
    fn lay_out(&self, width: f64) -> (f64, Vec<String>, f64) {
        let indent = self.swatch.as_ref().map_or(0.0, |swatch| swatch.width() + SWATCH_GAP);
        let lines = LABEL.wrap(&self.text, width - indent, 2);
        let length = indent + LABEL.widest(&lines);
        (indent, lines, length)
    }
}

impl Swatch {
    fn width(&self) -> f64 {
        match (self.source, self.kind.has_bars()) {
            _ if self.disputed => 22.0,
            _ if self.kind == Kind::Parity => 14.0,
            (Source::Published, _) | (_, true) => 14.0,
            _ if self.look.is_dashed() => 51.0,
            _ => 38.0,
        }
    }

    fn draw(&self, canvas: &mut Canvas, (x, y): Pixel) {
        let Self { kind, source, look, interval, disputed } = *self;
        let area = Area::bar(x, self.width(), y - 6.0, y + 6.0);
        if disputed {
            look.hollow_marker(canvas, (x - 4.0, y));
            look.question_mark(canvas, (x - 4.0, y));
        } else if kind == Kind::Parity {
            look.dot(canvas, (x, y));
        } else if source == Source::Published && kind != Kind::StackedBars {
            look.hollow_marker(canvas, (x, y));
        } else if kind.has_bars() {
            look.bar(canvas, Area { top: if interval { y - 2.0 } else { area.top }, ..area });
            if interval {
                error_bar(canvas, x, (y - 7.0, y + 2.0), INK);
            }
        } else {
            if interval && lines::has_band(kind, source) {
                canvas.fill(area.corners(), look.color.mix(BAND_OPACITY));
            } else if interval {
                error_bar(canvas, x, (y - 7.0, y + 7.0), look.color);
            }
            canvas.dash(
                vec![(area.left + 1.0, y), (area.right - 1.0, y)],
                look.color,
                lines::width(kind),
                look.pattern,
            );
            look.solid_marker(canvas, (x, y));
        }
    }
}

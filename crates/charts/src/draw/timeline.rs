//! Lays a timeline out on a canvas: title, legend, lanes, the time axis, caption.

use std::collections::BTreeSet;

use plotters::style::{RGBColor, WHITE};

use super::numbers;
use super::ruler::{Extent, Ruler};
use super::style::{AXIS, CAPTION, GRID, INK, LABEL, TICK, TITLE, VALUE, plain_layer_color, rgb};
use crate::canvas::text::Font;
use crate::canvas::{Anchor, Area, Canvas, Pixel};
use crate::{ChartError, Lane, Medium, Scale, Shade, Timeline, Tone};

const MARGIN: f64 = 18.0;
/// From one lane to the next, of which the bar takes `BAR` and the commits' marks the rest.
const PITCH: f64 = 24.0;
const BAR: f64 = 15.0;
const GROUP_GAP: f64 = 8.0;
/// Anything shorter is drawn this wide, or a fault would not show.
const THINNEST: f64 = 0.4;
/// No pointer could hit a thinner one.
const THINNEST_WITH_TOOLTIP: f64 = 1.5;

pub(crate) fn draw(timeline: &Timeline) -> Result<Canvas, ChartError> {
    let (count, limit) = (timeline.lanes().count(), Timeline::MAX_LANES);
    if count > limit {
        return Err(ChartError::TooMany {
            title: timeline.title.clone(),
            what: "lanes",
            count,
            limit,
        });
    }
    let on_paper = |inches| super::on_paper(inches, |width| compose(timeline, width, PITCH));
    Ok(match timeline.medium {
        Medium::Screen => compose(timeline, 980.0, PITCH),
        Medium::Paper => on_paper(7.0),
        Medium::Column => on_paper(10.0 / 3.0),
        Medium::Slide => on_slide(timeline, count),
    })
}

/// The smallest canvas of 16:9 that holds the lanes, with what is left shared among them.
fn on_slide(timeline: &Timeline, lanes: usize) -> Canvas {
    let mut width = 720;
    while compose(timeline, width.into(), PITCH).size.1 > width * 9 / 16 {
        width += 80;
    }
    let height = width * 9 / 16;
    let spare = f64::from(height - compose(timeline, width.into(), PITCH).size.1);
    let mut canvas = compose(timeline, width.into(), PITCH + (spare / lanes.max(1) as f64).floor());
    canvas.size.1 = height;
    canvas.zoom = 1280.0 / f64::from(width);
    canvas
}

fn compose(timeline: &Timeline, width: f64, pitch: f64) -> Canvas {
    let (mut canvas, palette) = (Canvas::default(), Palette::new(timeline));
    let has_words = matches!(timeline.medium, Medium::Screen | Medium::Slide);
    let margin = if has_words { MARGIN } else { 3.0 };
    let (inner, mut y) = (width - 2.0 * margin, margin);
    if has_words {
        let title = TITLE.wrap(&timeline.title, inner, 3);
        y = canvas.paragraph(&title, (margin, y - 4.0), TITLE, Anchor::Start) + 6.0;
    }
    y = palette.legend(&mut canvas, (margin, y), inner) + 6.0;

    let names = TICK.widest(timeline.lanes().map(|lane| &lane.name)).min(inner * 0.4).ceil();
    let groups = Vec::from_iter(timeline.groups.iter().filter(|group| !group.is_empty()));
    let gaps = GROUP_GAP * groups.len().saturating_sub(1) as f64;
    let bottom = y + pitch * timeline.lanes().count() as f64 + gaps + 5.0;
    let plot = Area { left: margin + names + 8.0, top: y, right: width - margin - 12.0, bottom };
    let below = time_axis(&mut canvas, plot, timeline.length);
    let x =
        |time: f64| plot.left + plot.width() * (time / timeline.length.max(1e-9)).clamp(0.0, 1.0);
    for group in groups {
        for lane in group {
            let bar = Area { top: y + PITCH - BAR, bottom: y + pitch, ..plot };
            for name in TICK.wrap(&lane.name, names + 1.0, 1) {
                canvas.text(&name, (plot.left - 8.0, bar.center().1), TICK, Anchor::End);
            }
            draw_lane(&mut canvas, lane, bar, &x);
            y += pitch;
        }
        y += GROUP_GAP;
    }

    let caption = CAPTION.wrap(if has_words { &timeline.caption } else { "" }, inner, 12);
    let end = canvas.paragraph(&caption, (margin, below), CAPTION, Anchor::Start);
    canvas.size = (width as u32, (end + margin * 0.7).round() as u32);
    canvas
}

/// Returns where it ends.
fn time_axis(canvas: &mut Canvas, plot: Area, length: f64) -> f64 {
    let (unit, micros) = if length >= 2000.0 { ("ms", 1e3) } else { ("µs", 1.0) };
    let extent = Extent { low: 0.0, high: length / micros };
    let ruler = Ruler::tight(Some(extent), Scale::Linear, (plot.width() / 70.0) as usize);
    for (value, label) in &ruler.ticks {
        let x = plot.left + plot.width() * ruler.fraction(*value);
        canvas.stroke(vec![(x, plot.top), (x, plot.bottom)], GRID, 1.0);
        canvas.stroke(vec![(x, plot.bottom), (x, plot.bottom + 4.0)], AXIS, 1.0);
        canvas.text(label, (x, plot.bottom + 13.0), TICK, Anchor::Middle);
    }
    canvas.stroke(vec![(plot.left, plot.bottom), (plot.right, plot.bottom)], AXIS, 1.0);
    let label = format!("Simulated time ({unit})");
    canvas.text(&label, (plot.center().0, plot.bottom + 30.0), LABEL, Anchor::Middle);
    plot.bottom + 42.0
}

fn draw_lane(canvas: &mut Canvas, lane: &Lane, bar: Area, x: &dyn Fn(f64) -> f64) {
    let areas = Vec::from_iter(lane.stretches.iter().map(|stretch| {
        let left = x(stretch.from);
        Area { left, right: x(stretch.to).max(left + THINNEST), ..bar }
    }));
    for (stretch, area) in lane.stretches.iter().zip(&areas) {
        canvas.fill(area.corners(), color(stretch.tone));
        if area.width() >= THINNEST_WITH_TOOLTIP {
            let length = numbers::brief(stretch.to - stretch.from);
            // Work is painted as one stretch under the waits, so its length says nothing.
            let length = (stretch.tone != Tone::Work).then(|| format!(": {length} µs"));
            let text = format!("{}\n{}{}", lane.name, stretch.state, length.unwrap_or_default());
            canvas.tooltip(*area, text);
        }
        // Holds and requests follow each other closely, and would run together.
        if stretch.tone >= Tone::Held && area.width() > 3.0 {
            canvas.stroke(vec![(area.left, area.top), (area.left, area.bottom)], WHITE, 0.7);
        }
    }
    for (index, (stretch, area)) in lane.stretches.iter().zip(&areas).enumerate() {
        let is_clear = areas.get(index + 1).is_none_or(|next| next.left >= area.right - 1.0);
        if is_clear && VALUE.width(&stretch.label) + 3.0 <= area.width() {
            let color = if stretch.tone == Tone::Shared { INK } else { WHITE };
            canvas.text(&stretch.label, area.center(), Font { color, ..VALUE }, Anchor::Middle);
        }
    }
    lane.commits.iter().for_each(|&time| commit_mark(canvas, (x(time), bar.top)));
}

/// A triangle that points down at `tip`.
fn commit_mark(canvas: &mut Canvas, tip @ (x, y): Pixel) {
    canvas.fill(vec![tip, (x - 4.0, y - 7.0), (x + 4.0, y - 7.0)], INK);
}

/// Running and waiting look as they do in a figure of waits.
fn color(tone: Tone) -> RGBColor {
    match tone {
        Tone::Work => plain_layer_color(Shade::Pale),
        Tone::Ready => rgb(0x999999),
        Tone::Wait(shade) => plain_layer_color(shade),
        Tone::Held => rgb(0x222222),
        Tone::Shared => rgb(0xf0e442),
        Tone::Device => rgb(0xd55e00),
    }
}

/// The states in the legend's order, with their colours.
struct Palette<'a> {
    entries: Vec<(&'a str, RGBColor)>,
    has_commits: bool,
}

impl<'a> Palette<'a> {
    fn new(timeline: &'a Timeline) -> Self {
        let stretches = timeline.lanes().flat_map(|lane| &lane.stretches);
        let states =
            BTreeSet::from_iter(stretches.map(|stretch| (stretch.tone, &stretch.state[..])));
        let entries = states.into_iter().map(|(tone, state)| (state, color(tone))).collect();
        Self { entries, has_commits: timeline.lanes().any(|lane| !lane.commits.is_empty()) }
    }

    /// Returns where it ends.
    fn legend(&self, canvas: &mut Canvas, (left, top): Pixel, width: f64) -> f64 {
        const ROW: f64 = 17.0;
        let swatches = self.entries.iter().map(|&(state, color)| (state, Some(color)));
        let (mut x, mut y) = (left, top + ROW / 2.0);
        for (state, color) in swatches.chain(self.has_commits.then_some(("Commit", None))) {
            let name = TICK.wrap(state, width - 20.0, 1).concat();
            if x > left && x + 17.0 + TICK.width(&name) > left + width {
                x = left;
                y += ROW;
            }
            match color {
                Some(color) => {
                    canvas.fill(Area::bar(x + 6.0, 12.0, y - 6.0, y + 6.0).corners(), color)
                }
                None => commit_mark(canvas, (x + 6.0, y + 3.5)),
            }
            canvas.text(&name, (x + 17.0, y), TICK, Anchor::Start);
            x += 31.0 + TICK.width(&name);
        }
        y + ROW / 2.0
    }
}

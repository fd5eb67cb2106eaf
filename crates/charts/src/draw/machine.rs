//! Lays a machine out on a canvas: the key, the sockets, a bus, the devices, and then the locks.

use plotters::style::{RGBColor, WHITE};

use super::style::{AXIS, CAPTION, GRID, HEADING, TICK, TITLE, rgb};
use crate::canvas::{Anchor, Area, Canvas, Pixel};
use crate::{GaugeGroup, MachineMap, Medium};

const GAP: f64 = 12.0;
const PADDING: f64 = 8.0;
/// A box is at least this wide.
const BOX_WIDTH: f64 = 300.0;
/// The side of a core's square, with its gap: at least, and at most.
const CORE_PITCH: (f64, f64) = (9.0, 26.0);
const GAUGE_PITCH: f64 = 26.0;
/// ColorBrewer's oranges, whose lightness falls evenly, so that they also read in grey.
const SHADES: [u32; 6] = [0xeeeeee, 0xfdd0a2, 0xfdae6b, 0xfd8d3c, 0xe6550d, 0xa63603];
/// The share of the time from which each of those but the first is used.
const STEPS: [f64; 5] = [0.01, 0.2, 0.4, 0.7, 0.9];

pub(crate) fn draw(map: &MachineMap) -> Canvas {
    match map.medium {
        Medium::Screen | Medium::Slide => compose(map, 760.0, true),
        Medium::Paper => super::on_paper(7.0, |width| compose(map, width, false)),
        Medium::Column => super::on_paper(10.0 / 3.0, |width| compose(map, width, false)),
    }
}

fn compose(map: &MachineMap, width: f64, has_words: bool) -> Canvas {
    let margin = if has_words { 18.0 } else { 3.0 };
    let (mut canvas, inner, mut y) = (Canvas::default(), width - 2.0 * margin, margin);
    if has_words {
        let title = TITLE.wrap(&map.title, inner, 3);
        y = canvas.paragraph(&title, (margin, y - 4.0), TITLE, Anchor::Start) + 6.0;
    }
    y = key(&mut canvas, (margin, y));

    // The bus runs down the left side, and each row of boxes hangs on a branch of it.
    let (bus, first_branch) = (margin + 2.0, y + GAP / 2.0);
    let mut grid = Grid::new(bus + GAP, inner - GAP - 2.0, y, Some(bus));
    grid.add(&mut canvas, &Vec::from_iter(0..map.sockets.len()), |canvas, &number, at, width| {
        socket(canvas, map, number, at, width)
    });
    grid.add(&mut canvas, &map.devices, gauges);
    canvas.stroke(vec![(bus, first_branch), (bus, grid.last_branch)], AXIS, 2.0);
    grid.bus = None;
    grid.add(&mut canvas, &map.software, gauges);

    let caption = CAPTION.wrap(if has_words { &map.caption } else { "" }, inner, 20);
    let end = canvas.paragraph(&caption, (margin, grid.y + 6.0), CAPTION, Anchor::Start);
    canvas.size = (width as u32, (end + margin * 0.7).round() as u32);
    canvas
}

/// Rows of boxes.
struct Grid {
    left: f64,
    width: f64,
    /// Where the last row ends.
    y: f64,
    /// Where the bus is, if the next boxes are wired to it.
    bus: Option<f64>,
    last_branch: f64,
}

impl Grid {
    fn new(left: f64, width: f64, y: f64, bus: Option<f64>) -> Self {
        Self { left, width, y, bus, last_branch: y }
    }

    /// `fill` draws an item from a top left corner, at a width, and returns where it ends.
    fn add<T>(
        &mut self,
        canvas: &mut Canvas,
        items: &[T],
        fill: impl Fn(&mut Canvas, &T, Pixel, f64) -> f64,
    ) {
        let columns = (((self.width + GAP) / (BOX_WIDTH + GAP)) as usize).min(items.len()).max(1);
        let pitch = (self.width + GAP) / columns as f64;
        for row in items.chunks(columns) {
            let (branch, top) = (self.y + GAP / 2.0, self.y + GAP);
            let lefts = (0..row.len()).map(|column| self.left + column as f64 * pitch);
            let inner = pitch - GAP - 2.0 * PADDING;
            let ends = row.iter().zip(lefts.clone());
            let ends =
                ends.map(|(item, left)| fill(canvas, item, (left + PADDING, top + 4.0), inner));
            let bottom = ends.fold(top, f64::max) + PADDING;
            for left in lefts {
                let area = Area { left, top, right: left + pitch - GAP, bottom };
                canvas.outline(area.corners(), AXIS, 1.0);
                if let Some(bus) = self.bus {
                    let x = area.center().0;
                    canvas.stroke(vec![(bus, branch), (x, branch), (x, top)], AXIS, 2.0);
                    self.last_branch = branch;
                }
            }
            self.y = bottom;
        }
    }
}

/// Returns where it ends.
fn key(canvas: &mut Canvas, (left, top): Pixel) -> f64 {
    const STEP_WIDTH: f64 = 34.0;
    let heading = "Busy (simulated)";
    canvas.text(heading, (left, top + 6.0), TICK, Anchor::Start);
    let x = |step: usize| left + TICK.width(heading) + 10.0 + step as f64 * STEP_WIDTH;
    for (step, &shade) in SHADES.iter().enumerate() {
        let area = Area { left: x(step), top, right: x(step + 1), bottom: top + 12.0 };
        canvas.fill(area.corners(), rgb(shade));
    }
    for (step, &from) in STEPS.iter().enumerate() {
        canvas.text(&percent(from), (x(step + 1), top + 21.0), TICK, Anchor::Middle);
    }
    top + 28.0
}

fn socket(
    canvas: &mut Canvas,
    map: &MachineMap,
    number: usize,
    (left, top): Pixel,
    width: f64,
) -> f64 {
    let (threads, per_core) = (&map.sockets[number], map.threads_per_core.max(1));
    let (cores, busy) = (threads.len() / per_core, threads.iter().sum::<f64>());
    let share = percent(busy / threads.len().max(1) as f64);
    let each = if per_core > 1 { format!(" of {per_core} threads") } else { String::new() };
    let heading = format!("Socket {number}: {cores} cores{each}, {share} busy");
    let heading = HEADING.wrap(&heading, width, 2);
    let top = canvas.paragraph(&heading, (left, top), HEADING, Anchor::Start) + 3.0;
    // About four rows, if the squares are then large enough.
    let pitch = (width / cores.div_ceil(4).max(1) as f64).floor().clamp(CORE_PITCH.0, CORE_PITCH.1);
    let rows = cores.div_ceil(((width / pitch) as usize).max(1)).max(1);
    let (columns, side) = (cores.div_ceil(rows).max(1), pitch - 3.0);
    for (nth, &busy) in threads.iter().enumerate() {
        let (core, slice) = (nth / per_core, side / per_core as f64);
        let x = left + (core % columns) as f64 * pitch + (nth % per_core) as f64 * slice;
        let y = top + (core / columns) as f64 * pitch;
        let area = Area { left: x, top: y, right: x + slice, bottom: y + side };
        canvas.fill(area.corners(), shade(busy));
        if nth % per_core > 0 {
            canvas.stroke(vec![(x, y), (x, y + side)], WHITE, 0.6);
        }
        let name = map.thread_name(nth);
        canvas.tooltip(area, format!("Socket {number}\n{name}: {} busy", percent(busy)));
    }
    top + rows as f64 * pitch - 3.0
}

fn gauges(canvas: &mut Canvas, group: &GaugeGroup, (left, top): Pixel, width: f64) -> f64 {
    let heading = HEADING.wrap(&group.name, width, 2);
    let mut y = canvas.paragraph(&heading, (left, top), HEADING, Anchor::Start);
    for gauge in &group.gauges {
        let share = percent(gauge.busy);
        let name = TICK.wrap(&gauge.name, width - 40.0, 1).concat();
        canvas.text(&name, (left, y + 9.0), TICK, Anchor::Start);
        canvas.text(&share, (left + width, y + 9.0), TICK, Anchor::End);
        let track = Area { left, top: y + 17.0, right: left + width, bottom: y + 24.0 };
        canvas.fill(track.corners(), GRID);
        let used = Area { right: left + width * gauge.busy.clamp(0.0, 1.0), ..track };
        canvas.fill(used.corners(), shade(gauge.busy));
        canvas
            .tooltip(Area { top: y, ..track }, format!("{}\n{}: {share}", group.name, gauge.name));
        y += GAUGE_PITCH;
    }
    y
}

fn shade(busy: f64) -> RGBColor {
    rgb(SHADES[STEPS.iter().filter(|&&from| busy >= from).count()])
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

//! Lays a figure out on a canvas: title, legend, the grid of panels, caption.

mod bars;
mod frame;
mod legend;
mod lines;
mod numbers;
mod ruler;
mod spans;
mod stacks;
mod style;
mod x_axis;

use crate::canvas::{Anchor, Canvas};
use crate::{ChartError, Figure, Kind, Panel};
use frame::Frame;
use style::{CAPTION, Styles, TITLE};
use x_axis::Slots;

const MARGIN: f64 = 18.0;
const GUTTER: f64 = 22.0;
/// Panels that need more than this side by side go into fewer columns.
const PAGE_WIDTH: f64 = 1240.0;
const MAX_SIDE: u32 = 4000;
const MIN_PLOT_HEIGHT: f64 = 130.0;
/// Of panels that share their x axis.
const STACKED_PLOT_HEIGHT: f64 = 112.0;

pub(crate) fn draw(figure: &Figure) -> Result<Canvas, ChartError> {
    let limit = |what, count, limit| match count > limit {
        true => Err(ChartError::TooMany { title: figure.title.clone(), what, count, limit }),
        false => Ok(()),
    };
    limit("panels", figure.panels.len(), Figure::MAX_PANELS)?;
    let styles = Styles::new(figure);
    limit("series", styles.count(), Figure::MAX_SERIES)?;
    let mut needed_width: f64 = 0.0;
    for panel in &figure.panels {
        let slots = Slots::of(panel);
        let (places, bars_each) = (slots.as_ref().map_or(0, Slots::len), bars_per_slot(panel));
        limit("bars or named positions in one panel", places * bars_each, Figure::MAX_BARS)?;
        needed_width = needed_width.max(panel_width(panel, slots.as_ref(), bars_each));
    }

    let grid = Grid::new(figure, needed_width);
    let (plot_height, least) = match (figure.shares_x, grid.columns == 1 && grid.rows <= 1) {
        (true, _) if grid.rows > 2 => (STACKED_PLOT_HEIGHT, STACKED_PLOT_HEIGHT),
        (true, _) => (1.6 * STACKED_PLOT_HEIGHT, STACKED_PLOT_HEIGHT),
        (false, true) => (310.0, MIN_PLOT_HEIGHT),
        (false, false) => (230.0, MIN_PLOT_HEIGHT),
    };
    let canvas = compose(figure, &styles, &grid, plot_height);
    let Some((_, height)) = figure.size else { return Ok(canvas) };
    // Text keeps its size, so only the plots can take up the difference.
    let spare = f64::from(height.min(MAX_SIDE)) - f64::from(canvas.size.1);
    let plot_height = (plot_height + spare / grid.rows.max(1) as f64).max(least);
    let mut canvas = compose(figure, &styles, &grid, plot_height);
    canvas.size.1 = canvas.size.1.max(height.min(MAX_SIDE));
    Ok(canvas)
}

struct Grid {
    columns: usize,
    rows: usize,
    width: f64,
}

impl Grid {
    fn new(figure: &Figure, needed_width: f64) -> Self {
        let panels = figure.panels.len();
        let asked = figure.size.map(|(width, _)| f64::from(width.min(MAX_SIDE)));
        let fitting = |width: f64| ((width - MARGIN) / (needed_width + GUTTER)) as usize;
        let automatic = fitting(asked.unwrap_or(PAGE_WIDTH)).min(if panels == 4 { 2 } else { 3 });
        let columns =
            figure.columns.unwrap_or(automatic).min(fitting(MAX_SIDE.into())).min(panels).max(1);
        let usual = match columns {
            1 => 760.0,
            2 => 980.0,
            _ => 1180.0,
        };
        let needed = columns as f64 * (needed_width + GUTTER) - GUTTER + 2.0 * MARGIN;
        let width = asked.unwrap_or(usual).max(needed).max(frame::MIN_WIDTH + 2.0 * MARGIN).ceil();
        Self { columns, rows: panels.div_ceil(columns), width }
    }
}

fn bars_per_slot(panel: &Panel) -> usize {
    match panel.kind {
        Kind::Lines | Kind::TimeSeries => 1,
        Kind::Bars => bars::per_slot(panel),
        Kind::StackedBars => stacks::sources(panel).len(),
    }
}

/// The width at which every bar has room for its value and every position for its name.
fn panel_width(panel: &Panel, slots: Option<&Slots>, bars_each: usize) -> f64 {
    let Some(slots) = slots else { return frame::MIN_WIDTH };
    let for_bars = if panel.kind.has_bars() { bars_each as f64 * bars::MIN_PITCH } else { 0.0 };
    let plot = slots.needed_width().max(for_bars * slots.len() as f64);
    (plot + frame::USUAL_LEFT_MARGIN).max(frame::MIN_WIDTH)
}

fn compose(figure: &Figure, styles: &Styles, grid: &Grid, plot_height: f64) -> Canvas {
    let mut canvas = Canvas::default();
    let inner = grid.width - 2.0 * MARGIN;
    let title = TITLE.wrap(&figure.title, inner, 3);
    let mut y = canvas.paragraph(&title, (MARGIN, MARGIN - 4.0), TITLE, Anchor::Start) + 8.0;
    y = legend::draw(&mut canvas, figure, styles, (MARGIN, y), inner) + 8.0;

    let pitch = (inner + GUTTER) / grid.columns as f64;
    let mut frames = Frame::all(&figure.panels, pitch - GUTTER, plot_height);
    if figure.shares_x {
        frames.iter_mut().rev().skip(grid.columns).for_each(Frame::drop_x_labels);
    }
    for row in frames.chunks(grid.columns) {
        let top = y + row.iter().map(Frame::room_above).fold(0.0, f64::max);
        for (column, frame) in row.iter().enumerate() {
            frame.draw(&mut canvas, styles, MARGIN + column as f64 * pitch, y, top);
        }
        y = top + plot_height + row.iter().map(Frame::room_below).fold(0.0, f64::max);
    }

    y = canvas.paragraph(
        &CAPTION.wrap(&figure.caption, inner, 60),
        (MARGIN, y),
        CAPTION,
        Anchor::Start,
    );
    canvas.size = (grid.width as u32, (y + MARGIN - 6.0).round() as u32);
    canvas
}

//! Chooses a figure's width, columns and height for a screen, a paper or a slide.
//!
//! Type has one size on the canvas. A medium gets larger or smaller type from the canvas's zoom.

use super::page::Page;
use super::style::TICK;
use crate::Kind;
use crate::canvas::{Canvas, PIXELS_PER_INCH};

/// Panels that need more than this side by side go into fewer columns.
const SCREEN_WIDTH: f64 = 1240.0;
const MAX_SIDE: u32 = 4000;
const MIN_PLOT_HEIGHT: f64 = 130.0;
/// Of panels that share their x axis.
const STACKED_PLOT_HEIGHT: f64 = 112.0;
/// The size of a tick's label on paper, in points: as a rule, and at least.
const PAPER_TYPE: (f64, f64) = (7.5, 6.0);
/// The height of a stack of plots that leaves room for a caption on the page.
const PAPER_STACK_HEIGHT: f64 = 640.0;
const PAPER_DOTS_PER_INCH: f64 = 300.0;
const SLIDE_WIDTH: f64 = 1280.0;

pub(super) fn screen(page: &Page) -> Canvas {
    let (figure, panel_width) = (page.figure, page.panel_width(1000.0));
    let asked = figure.size.map(|(width, _)| f64::from(width.min(MAX_SIDE)));
    let automatic =
        usual_columns(page).min(page.columns_in(asked.unwrap_or(SCREEN_WIDTH), panel_width));
    let most = page.columns_in(MAX_SIDE.into(), panel_width).min(figure.panels.len());
    let columns = figure.columns.unwrap_or(automatic).min(most).max(1);
    let usual = match columns {
        1 if is_parity(page) => 640.0,
        1 => 760.0,
        2 => 980.0,
        _ => 1180.0,
    };
    let width = asked.unwrap_or(usual).max(page.width_of(columns, panel_width));
    let plot_height = match (figure.shares_x, figure.panels.len() <= 1) {
        (true, _) if page.rows(columns) > 2 => STACKED_PLOT_HEIGHT,
        (true, _) => 1.6 * STACKED_PLOT_HEIGHT,
        (false, true) if is_parity(page) => 420.0,
        (false, true) => 310.0,
        (false, false) if is_parity(page) => 310.0,
        (false, false) => 230.0,
    };
    match figure.size {
        Some((_, height)) => to_height(page, width, columns, height.min(MAX_SIDE)),
        None => page.compose(width, columns, plot_height),
    }
}

pub(super) fn paper(page: &Page, inches: f64) -> Canvas {
    let figure = page.figure;
    let width_for = |points: f64| (inches * 72.0 * TICK.size / points).floor();
    let (usual, widest) = (width_for(PAPER_TYPE.0), width_for(PAPER_TYPE.1));
    let panel_width = page.panel_width(widest - 100.0);
    let fitting = page.columns_in(widest, panel_width).min(figure.panels.len()).max(1);
    let columns = match figure.columns {
        // Any other number would break up the stacks on their common axis.
        Some(columns) if figure.shares_x => columns.clamp(1, figure.panels.len().max(1)),
        columns => columns.unwrap_or(usual_columns(page)).clamp(1, fitting),
    };
    let width = usual.max(page.width_of(columns, panel_width));
    let aspect = if is_parity(page) { 0.72 } else { 0.52 };
    let plot_height = match figure.shares_x {
        true => (PAPER_STACK_HEIGHT / page.rows(columns) as f64).clamp(90.0, STACKED_PLOT_HEIGHT),
        false => (aspect * width / columns as f64).clamp(170.0, aspect * 480.0),
    };
    let mut canvas = page.compose(width, columns, plot_height.round());
    canvas.zoom = inches * PIXELS_PER_INCH / width.min(widest);
    canvas.dots_per_inch = PAPER_DOTS_PER_INCH;
    canvas
}

/// The smallest canvas of 16:9 that holds the figure, which is the one with the largest type.
pub(super) fn slide(page: &Page) -> Canvas {
    let (figure, mut width) = (page.figure, 720);
    loop {
        let (height, across) = (width * 9 / 16, f64::from(width));
        let panel_width = page.panel_width(across - 110.0);
        let fitting = page.columns_in(across, panel_width);
        // Several stacks must stay side by side. A lone one may flow into columns.
        let wanted = figure.columns.filter(|&stacks| figure.shares_x && stacks > 1);
        let panels = figure.panels.len().max(1);
        // As few rows as can be, and those evenly filled.
        let columns = wanted.unwrap_or(panels.div_ceil(page.rows(fitting.max(1)))).clamp(1, panels);
        if columns <= fitting {
            let mut canvas = to_height(page, across, columns, height);
            if canvas.size.1 == height {
                canvas.zoom = SLIDE_WIDTH / across;
                return canvas;
            }
        }
        width = (width + width / 12).next_multiple_of(16);
    }
}

/// Text keeps its size, so only the plots can take up the difference. If they can't, it grows.
fn to_height(page: &Page, width: f64, columns: usize, height: u32) -> Canvas {
    let least = if page.figure.shares_x { STACKED_PLOT_HEIGHT } else { MIN_PLOT_HEIGHT };
    let mut plot_height = least.max(page.height_of_cells());
    let mut canvas = page.compose(width, columns, plot_height);
    let mut spare = f64::from(height) - f64::from(canvas.size.1);
    // Labels move and wrap as the plots grow, so the first answer may be a little off.
    for _ in 0..4 {
        let step = (spare / page.rows(columns) as f64).floor();
        if step == 0.0 || plot_height + step < least {
            break;
        }
        plot_height += step;
        let attempt = page.compose(width, columns, plot_height);
        spare = f64::from(height) - f64::from(attempt.size.1);
        if spare >= 0.0 {
            canvas = attempt;
        }
    }
    canvas.size.1 = canvas.size.1.max(height);
    canvas
}

fn usual_columns(page: &Page) -> usize {
    if page.figure.panels.len() == 4 { 2 } else { 3 }
}

fn is_parity(page: &Page) -> bool {
    page.figure.panels.first().is_some_and(|panel| panel.kind == Kind::Parity)
}

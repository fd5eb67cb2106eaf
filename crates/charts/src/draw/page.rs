//! The room that a figure's parts need, and their places once its width is chosen.

use super::frame::{self, Frame};
use super::style::{CAPTION, Styles, TICK, TITLE};
use super::x_axis::Slots;
use super::{bars, heat_map, legend, stacks};
use crate::canvas::{Anchor, Canvas};
use crate::{Figure, Kind, Medium, Panel};

const MARGIN: f64 = 18.0;
/// A paper has margins of its own.
const PAPER_MARGIN: f64 = 8.0;
const GUTTER: f64 = 22.0;

pub(super) struct Page<'a> {
    pub(super) figure: &'a Figure,
    pub(super) styles: &'a Styles<'a>,
}

impl Page<'_> {
    /// The width that the widest panel needs. Names that would take more than `level` side by side
    /// are turned upward.
    pub(super) fn panel_width(&self, level: f64) -> f64 {
        let panels = &self.figure.panels;
        let width = |panel: &Panel| {
            let Some(slots) = Slots::of(panel) else { return 0.0 };
            let (pitch, names) = match panel.kind {
                Kind::HeatMap => {
                    (heat_map::MIN_CELL.0, TICK.widest(heat_map::row_names(panel, panels)))
                }
                kind if kind.has_bars() => (bars_per_slot(panel) as f64 * bars::MIN_PITCH, 0.0),
                _ => (0.0, 0.0),
            };
            let plot = slots.needed_width(level).max(pitch * slots.len() as f64);
            plot + frame::USUAL_LEFT_MARGIN.max(names + 44.0)
        };
        panels.iter().map(width).fold(frame::MIN_WIDTH, f64::max)
    }

    /// How many panels of `panel_width` fit side by side.
    pub(super) fn columns_in(&self, width: f64, panel_width: f64) -> usize {
        ((width - 2.0 * self.margin() + GUTTER) / (panel_width + GUTTER)) as usize
    }

    pub(super) fn width_of(&self, columns: usize, panel_width: f64) -> f64 {
        (columns as f64 * (panel_width + GUTTER) - GUTTER + 2.0 * self.margin()).ceil()
    }

    pub(super) fn rows(&self, columns: usize) -> usize {
        self.figure.panels.len().div_ceil(columns).max(1)
    }

    /// The height below which a heat map's rows would be too low for their values.
    pub(super) fn height_of_cells(&self) -> f64 {
        let maps = self.figure.panels.iter().filter(|panel| panel.kind == Kind::HeatMap);
        maps.map(|panel| panel.series.len() as f64 * heat_map::MIN_CELL.1).fold(0.0, f64::max)
    }

    fn margin(&self) -> f64 {
        if matches!(self.figure.medium, Medium::Paper | Medium::Column) {
            PAPER_MARGIN
        } else {
            MARGIN
        }
    }

    pub(super) fn compose(&self, width: f64, columns: usize, plot_height: f64) -> Canvas {
        let (figure, margin) = (self.figure, self.margin());
        let (title, caption) = match figure.medium {
            Medium::Screen => (&figure.title[..], &figure.caption[..]),
            Medium::Slide => (&figure.title[..], &figure.footnote[..]),
            Medium::Paper | Medium::Column => ("", ""),
        };
        let (mut canvas, inner) = (Canvas::default(), width - 2.0 * margin);
        let title = TITLE.wrap(title, inner, 3);
        let mut y = canvas.paragraph(&title, (margin, margin - 4.0), TITLE, Anchor::Start);
        y += if title.is_empty() { 0.0 } else { 8.0 };
        y = legend::draw(&mut canvas, figure, self.styles, (margin, y), inner) + 8.0;

        let pitch = (inner + GUTTER) / columns as f64;
        let plot_height = plot_height.max(self.height_of_cells());
        let mut frames = Frame::all(&figure.panels, pitch - GUTTER, plot_height);
        if figure.shares_x {
            frames.iter_mut().rev().skip(columns).for_each(Frame::drop_x_labels);
        }
        for row in frames.chunks(columns) {
            let top = y + row.iter().map(Frame::room_above).fold(0.0, f64::max);
            for (column, frame) in row.iter().enumerate() {
                frame.draw(&mut canvas, self.styles, margin + column as f64 * pitch, y, top);
            }
            y = top + plot_height + row.iter().map(Frame::room_below).fold(0.0, f64::max);
        }

        let caption = CAPTION.wrap(caption, inner, 60);
        y = canvas.paragraph(&caption, (margin, y), CAPTION, Anchor::Start);
        let below = if caption.is_empty() && margin < MARGIN { -margin } else { margin - 6.0 };
        canvas.size = (width as u32, (y + below).round().max(1.0) as u32);
        canvas
    }
}

pub(super) fn bars_per_slot(panel: &Panel) -> usize {
    match panel.kind {
        Kind::Bars => bars::per_slot(panel),
        Kind::StackedBars => stacks::sources(panel).len(),
        _ => 1,
    }
}

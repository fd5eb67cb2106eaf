//! Lays a figure out on a canvas: title, legend, the grid of panels, caption.

mod bars;
mod frame;
mod heat_map;
mod legend;
mod lines;
mod media;
mod numbers;
mod page;
mod parity;
mod ruler;
mod spans;
mod stacks;
mod style;
mod tooltips;

use crate::canvas::{Canvas, PIXELS_PER_INCH};
use crate::{ChartError, Figure, Medium};

pub(crate) mod machine;
pub(crate) mod timeline;
mod x_axis;

use page::Page;
use style::Styles;
use x_axis::Slots;

pub(crate) fn draw(figure: &Figure) -> Result<Canvas, ChartError> {
    let limit = |what, count, limit| match count > limit {
        true => Err(ChartError::TooMany { title: figure.title.clone(), what, count, limit }),
        false => Ok(()),
    };
    limit("panels", figure.panels.len(), Figure::MAX_PANELS)?;
    let styles = Styles::new(figure);
    limit("series", styles.count(), Figure::MAX_SERIES)?;
    for panel in &figure.panels {
        let bars = Slots::of(panel).map_or(0, |slots| slots.len()) * page::bars_per_slot(panel);
        limit("bars or named positions in one panel", bars, Figure::MAX_BARS)?;
    }
    let page = Page { figure, styles: &styles };
    Ok(match figure.medium {
        Medium::Screen => media::screen(&page),
        Medium::Paper => media::paper(&page, 7.0),
        Medium::Column => media::paper(&page, 10.0 / 3.0),
        Medium::Slide => media::slide(&page),
    })
}

/// A drawing of one column, `inches` wide. Ticks come out at 7.5 points, as in other figures.
fn on_paper(inches: f64, compose: impl FnOnce(f64) -> Canvas) -> Canvas {
    let width = (inches * 72.0 * style::TICK.size / 7.5).floor();
    let mut canvas = compose(width);
    canvas.zoom = inches * PIXELS_PER_INCH / width;
    canvas.dots_per_inch = 300.0;
    canvas
}

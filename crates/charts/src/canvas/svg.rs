//! A canvas as SVG. Text stays text, so that it can be searched, read aloud and edited.

use minijinja::HtmlEscape;
use plotters::prelude::{DrawingBackend, SVGBackend};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{Color, FontDesc, FontFamily, FontStyle, FontTransform, TextStyle, WHITE};

use super::{Anchor, Canvas, PIXELS_PER_INCH, Pixel, Shape, Text, text::printable};
use crate::ChartError;

const STEPS_PER_PIXEL: f64 = 10.0;
/// For viewers without DejaVu: Verdana is about as wide, and the others are narrower.
const FAMILIES: &str = "DejaVu Sans, Verdana, sans-serif";
/// plotters divides a font's size by this on the way to SVG.
const PLOTTERS_SIZE_PER_EM: f64 = 1.24;

impl Canvas {
    pub(crate) fn svg(&self, title: &str) -> Result<String, ChartError> {
        let (width, height) = self.extent(PIXELS_PER_INCH);
        let (width, height) = (width.round(), height.round());
        let (right, bottom) = on_grid((self.size.0.into(), self.size.1.into()));
        let grid =
            |pixels: &[Pixel]| -> Vec<_> { pixels.iter().map(|&pixel| on_grid(pixel)).collect() };
        let mut document = String::new();
        let mut backend = SVGBackend::with_string(&mut document, (right as u32, bottom as u32));
        backend.draw_rect((0, 0), (right, bottom), &WHITE, true).map_err(ChartError::render)?;
        for shape in &self.shapes {
            match shape {
                Shape::Fill { corners, color } => backend.fill_polygon(grid(corners), color),
                Shape::Stroke { path, color, width } => backend
                    .draw_path(grid(path), &color.stroke_width((width * STEPS_PER_PIXEL) as u32)),
                Shape::Text(text) => backend.draw_text(&text.content, &style(text), anchor(text)),
            }
            .map_err(ChartError::render)?;
        }
        backend.present().map_err(ChartError::render)?;
        drop(backend);

        // plotters' own opening tag would show the fine grid at full size, and has no title.
        let body = document.split_once('\n').map_or("", |(_, body)| body);
        Ok(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {right} {bottom}\" role=\"img\" stroke-linejoin=\"round\" \
             stroke-linecap=\"round\">\n<title>{}</title>\n{body}",
            HtmlEscape(&printable(title))
        ))
    }
}

fn style(text: &Text) -> TextStyle<'static> {
    let size = text.font.size * STEPS_PER_PIXEL * PLOTTERS_SIZE_PER_EM;
    let weight = if text.font.bold { FontStyle::Bold } else { FontStyle::Normal };
    let along = match text.anchor {
        Anchor::Start => HPos::Left,
        Anchor::Middle => HPos::Center,
        Anchor::End => HPos::Right,
    };
    FontDesc::new(FontFamily::Name(FAMILIES), size, weight)
        .transform(if text.upward { FontTransform::Rotate270 } else { FontTransform::None })
        .color(&text.font.color)
        .pos(Pos::new(along, VPos::Top))
}

/// plotters puts the baseline 0.76 em below a top anchor. Its other anchors are given in `ex`,
/// on which viewers disagree.
fn anchor(text: &Text) -> (i32, i32) {
    let ((x, y), rise) = (text.at, 0.76 * text.font.size);
    on_grid(if text.upward { (x - rise, y) } else { (x, y - rise) })
}

/// plotters draws on whole coordinates, so the grid is finer than a pixel.
fn on_grid((x, y): Pixel) -> (i32, i32) {
    ((x * STEPS_PER_PIXEL).round() as i32, (y * STEPS_PER_PIXEL).round() as i32)
}

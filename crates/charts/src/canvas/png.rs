//! A canvas as PNG.

use ab_glyph::{Font as _, OutlineCurve};
use plotters::style::{Color, RGBAColor};
use tiny_skia::{FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, Transform};

use super::{Canvas, PIXELS_PER_INCH, Pixel, Shape, Text};
use crate::ChartError;

const METERS_PER_INCH: f64 = 0.0254;

impl Canvas {
    pub(crate) fn png(&self) -> Result<Vec<u8>, ChartError> {
        let (width, height) = self.extent(self.dots_per_inch);
        let mut pixmap = Pixmap::new(width.round() as u32, height.round() as u32)
            .ok_or_else(|| ChartError::render("the picture has no area"))?;
        pixmap.fill(tiny_skia::Color::WHITE);
        let scale = (self.zoom * self.dots_per_inch / PIXELS_PER_INCH) as f32;
        for shape in &self.shapes {
            paint(&mut pixmap, shape, Transform::from_scale(scale, scale));
        }
        encode(&pixmap, self.dots_per_inch).map_err(ChartError::render)
    }
}

fn paint(pixmap: &mut Pixmap, shape: &Shape, scale: Transform) {
    let (path, color) = match shape {
        Shape::Fill { corners, color } => (polyline(corners), *color),
        Shape::Text(text) => (letters(text), text.font.color.to_rgba()),
        Shape::Stroke { path, color, width } => {
            let (line_cap, line_join) = (LineCap::Round, LineJoin::Round);
            let stroke = Stroke { width: *width as f32, line_cap, line_join, ..Stroke::default() };
            (polyline(path).and_then(|path| path.stroke(&stroke, scale.sx)), color.to_rgba())
        }
    };
    let RGBAColor(red, green, blue, opacity) = color;
    let mut ink = Paint::default();
    ink.set_color_rgba8(red, green, blue, (opacity * 255.0).round() as u8);
    if let Some(path) = path {
        pixmap.fill_path(&path, &ink, FillRule::Winding, scale, None);
    }
}

fn polyline(pixels: &[Pixel]) -> Option<Path> {
    let (first, rest) = pixels.split_first()?;
    let mut path = PathBuilder::new();
    path.move_to(first.0 as f32, first.1 as f32);
    rest.iter().for_each(|&(x, y)| path.line_to(x as f32, y as f32));
    path.finish()
}

/// The outlines of a line of text, in place.
fn letters(text: &Text) -> Option<Path> {
    let (unit, mut path) = (text.font.pixels_per_unit() as f32, PathBuilder::new());
    for (glyph, start, _) in text.font.glyphs(&text.content) {
        let place = |point: &ab_glyph::Point| (start as f32 + point.x * unit, -point.y * unit);
        let mut end = None;
        for curve in text.font.face().outline(glyph).into_iter().flat_map(|glyph| glyph.curves) {
            let [a, b, c, d] = match &curve {
                OutlineCurve::Line(a, d) => [a, a, d, d],
                OutlineCurve::Quad(a, b, d) => [a, b, b, d],
                OutlineCurve::Cubic(a, b, c, d) => [a, b, c, d],
            }
            .map(place);
            if end.replace(d) != Some(a) {
                path.move_to(a.0, a.1);
            }
            match curve {
                OutlineCurve::Line(..) => path.line_to(d.0, d.1),
                OutlineCurve::Quad(..) => path.quad_to(b.0, b.1, d.0, d.1),
                OutlineCurve::Cubic(..) => path.cubic_to(b.0, b.1, c.0, c.1, d.0, d.1),
            }
        }
    }
    let (x, y) = text.start();
    let (cosine, sine) = if text.upward { (0.0, 1.0) } else { (1.0, 0.0) };
    path.finish()?.transform(Transform::from_row(cosine, -sine, sine, cosine, x as f32, y as f32))
}

/// The file records its resolution, so that a word processor shows it at the intended size.
fn encode(pixmap: &Pixmap, dots_per_inch: f64) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, pixmap.width(), pixmap.height());
    encoder.set_color(png::ColorType::Rgba);
    let dots = (dots_per_inch / METERS_PER_INCH).round() as u32;
    let unit = png::Unit::Meter;
    encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: dots, yppu: dots, unit }));
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixmap.data())?;
    writer.finish()?;
    Ok(file)
}

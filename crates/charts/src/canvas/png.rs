//! A canvas as PNG, drawn larger than needed and averaged down, which smooths every edge.

use std::error::Error;

use ab_glyph::{Font as _, point};
use plotters::prelude::{BitMapBackend, DrawingBackend};
use plotters::style::{Color, RGBAColor, RGBColor};

use super::{Anchor, Canvas, Pixel, Shape, Text, distance, on_grid};
use crate::ChartError;

/// PNG pixels along one canvas pixel.
const RESOLUTION: u32 = 2;
/// Two times 96 to the inch, so that a word processor shows it at the SVG's size.
const PIXELS_PER_METER: u32 = 7559;
/// Bounds the memory for oversampling; a larger figure is smoothed less.
const MAX_SAMPLES: u64 = 48_000_000;

type Drawn = Result<(), Box<dyn Error>>;

impl Canvas {
    pub(crate) fn png(&self) -> Result<Vec<u8>, ChartError> {
        let (width, height) = (self.size.0 * RESOLUTION, self.size.1 * RESOLUTION);
        let fits =
            |factor: &u32| u64::from(width * factor) * u64::from(height * factor) <= MAX_SAMPLES;
        let factor = [3, 2].into_iter().find(fits).unwrap_or(1);
        let size = (width * factor, height * factor);
        let mut samples = vec![u8::MAX; size.0 as usize * size.1 as usize * 3];
        let backend = BitMapBackend::with_buffer(&mut samples, size);
        let painter = Painter { backend, scale: f64::from(RESOLUTION * factor) };
        painter.paint(&self.shapes).map_err(ChartError::render)?;
        let pixels = average(&samples, width as usize, factor as usize);
        encode(&pixels, width, height).map_err(ChartError::render)
    }
}

struct Painter<'a> {
    backend: BitMapBackend<'a>,
    scale: f64,
}

impl Painter<'_> {
    fn paint(mut self, shapes: &[Shape]) -> Drawn {
        shapes.iter().try_for_each(|shape| match shape {
            Shape::Fill { corners, color } => self.fill(corners, *color),
            Shape::Stroke { path, color, width } => self.stroke(path, *color, *width),
            Shape::Text(text) => self.text(text),
        })
    }

    fn fill(&mut self, corners: &[Pixel], color: RGBAColor) -> Drawn {
        Ok(self
            .backend
            .fill_polygon(corners.iter().map(|&corner| on_grid(corner, self.scale)), &color)?)
    }

    /// Joins are round, as in the SVG; plotters' own are mitred and spike at sharp turns.
    fn stroke(&mut self, path: &[Pixel], color: RGBColor, width: f64) -> Drawn {
        for pair in path.windows(2).filter(|pair| pair[0] != pair[1]) {
            let ((x0, y0), (x1, y1)) = (pair[0], pair[1]);
            let across = (width - 1.0 / self.scale) / 2.0 / distance(pair[0], pair[1]);
            let (dx, dy) = ((y0 - y1) * across, (x1 - x0) * across);
            let sides =
                [(x0 + dx, y0 + dy), (x1 + dx, y1 + dy), (x1 - dx, y1 - dy), (x0 - dx, y0 - dy)];
            self.fill(&sides, color.to_rgba())?;
        }
        for &joint in path {
            let radius = (width * self.scale / 2.0) as u32;
            self.backend.draw_circle(on_grid(joint, self.scale), radius, &color, true)?;
        }
        Ok(())
    }

    /// plotters' own text drops each glyph's side bearing, which spaces letters unevenly.
    fn text(&mut self, text: &Text) -> Drawn {
        let (font, face) = (text.font, text.font.face());
        let shift = match text.anchor {
            Anchor::Start => 0.0,
            Anchor::Middle => font.width(&text.content) / 2.0,
            Anchor::End => font.width(&text.content),
        };
        let height = face.height_unscaled() * (font.pixels_per_unit() * self.scale) as f32;
        let (x, y) = on_grid(text.at, self.scale);
        let mut drawn = Ok(());
        for (glyph, start, _) in font.glyphs(&text.content) {
            let position = point(((start - shift) * self.scale) as f32, 0.0);
            let Some(outline) = face.outline_glyph(glyph.with_scale_and_position(height, position))
            else {
                continue;
            };
            let corner = outline.px_bounds().min;
            outline.draw(|column, row, coverage| {
                let (along, down) = (corner.x as i32 + column as i32, corner.y as i32 + row as i32);
                let at = if text.upward { (x + down, y - along) } else { (x + along, y + down) };
                if coverage > 0.01 && drawn.is_ok() {
                    let ink = font.color.mix(coverage.min(1.0).into());
                    drawn = self.backend.draw_pixel(at, ink.to_backend_color());
                }
            });
        }
        Ok(drawn?)
    }
}

/// Averages each square of `factor` by `factor` RGB samples into one of `width` pixels a row.
fn average(samples: &[u8], width: usize, factor: usize) -> Vec<u8> {
    let mut pixels = Vec::with_capacity(samples.len() / (factor * factor));
    let row_bytes = width * factor * 3;
    for rows in samples.chunks_exact(row_bytes * factor) {
        let mut sums = vec![[0_u16; 3]; width];
        for row in rows.chunks_exact(row_bytes) {
            for (sum, square) in sums.iter_mut().zip(row.chunks_exact(factor * 3)) {
                for sample in square.as_chunks::<3>().0 {
                    *sum = std::array::from_fn(|channel| sum[channel] + u16::from(sample[channel]));
                }
            }
        }
        pixels.extend(sums.as_flattened().iter().map(|sum| (sum / (factor * factor) as u16) as u8));
    }
    pixels
}

fn encode(pixels: &[u8], width: u32, height: u32) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    let (xppu, yppu) = (PIXELS_PER_METER, PIXELS_PER_METER);
    encoder.set_pixel_dims(Some(png::PixelDimensions { xppu, yppu, unit: png::Unit::Meter }));
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(file)
}

//! A canvas as a PDF of one page. It has no date and no random id, so equal input gives equal bytes.

use std::collections::BTreeSet;

use pdf_writer::types::{LineCapStyle, LineJoinStyle};
use pdf_writer::{Content, Filter, Finish, Name, Pdf, Rect, Ref, Str, TextStr};
use plotters::style::{Color, RGBAColor};

use super::pdf_font::{EmbeddedFont, deflate};
use super::text::printable;
use super::{Canvas, PIXELS_PER_INCH, Pixel, Shape, Text};
use crate::ChartError;

const POINTS_PER_INCH: f64 = 72.0;
/// The names by which the page knows the regular and the bold font.
const FONTS: [Name<'_>; 2] = [Name(b"Regular"), Name(b"Bold")];

impl Canvas {
    pub(crate) fn pdf(&self, title: &str) -> Result<Vec<u8>, ChartError> {
        let mut next = Ref::new(1);
        let [catalog, tree, page, stream, info] = [(); 5].map(|()| next.bump());
        let (width, height) = self.extent(POINTS_PER_INCH);
        let mut drawing = Drawing {
            content: Content::new(),
            fonts: [false, true].map(EmbeddedFont::new),
            opacities: BTreeSet::new(),
        };
        let scale = (self.zoom * POINTS_PER_INCH / PIXELS_PER_INCH) as f32;
        // A page's y axis points up.
        drawing.content.transform([scale, 0.0, 0.0, -scale, 0.0, rounded(height)]);
        drawing.content.set_line_cap(LineCapStyle::RoundCap);
        drawing.content.set_line_join(LineJoinStyle::RoundJoin);
        self.shapes.iter().for_each(|shape| drawing.draw(shape));

        let mut pdf = Pdf::new();
        // The oldest version with transparency, which pdfLaTeX includes without a warning.
        pdf.set_version(1, 4);
        let mut fonts = Vec::new();
        for (name, font) in FONTS.into_iter().zip(&drawing.fonts).filter(|(_, f)| f.is_used()) {
            fonts.push((name, font.write(&mut pdf, &mut next)?));
        }
        pdf.catalog(catalog).pages(tree);
        pdf.pages(tree).kids([page]).count(1);
        let mut page = pdf.page(page);
        page.parent(tree).contents(stream);
        page.media_box(Rect::new(0.0, 0.0, rounded(width), rounded(height)));
        let mut resources = page.resources();
        resources.fonts().pairs(fonts);
        let mut states = resources.ext_g_states();
        for percent in drawing.opacities {
            let state = states.insert(Name(opacity_name(percent).as_bytes()));
            state.dict().pair(Name(b"ca"), f32::from(percent) / 100.0);
        }
        states.finish();
        resources.finish();
        page.finish();
        pdf.stream(stream, &deflate(&drawing.content.finish())).filter(Filter::FlateDecode);
        pdf.document_info(info).title(TextStr(&printable(title))).producer(TextStr("flushlab"));
        Ok(pdf.finish())
    }
}

/// The page's operators, and what they refer to.
struct Drawing {
    content: Content,
    fonts: [EmbeddedFont; 2],
    /// In percent.
    opacities: BTreeSet<u8>,
}

impl Drawing {
    fn draw(&mut self, shape: &Shape) {
        match shape {
            Shape::Fill { corners, color } if corners.len() > 2 => {
                let [red, green, blue] = channels(*color);
                self.content.save_state().set_fill_rgb(red, green, blue);
                let percent = (color.alpha() * 100.0).round() as u8;
                if percent < 100 {
                    self.opacities.insert(percent);
                    self.content.set_parameters(Name(opacity_name(percent).as_bytes()));
                }
                self.trace(corners).fill_nonzero().restore_state();
            }
            Shape::Stroke { path, color, width } if path.len() > 1 => {
                let [red, green, blue] = channels(color.to_rgba());
                self.content.set_stroke_rgb(red, green, blue).set_line_width(rounded(*width));
                self.trace(path).stroke();
            }
            Shape::Text(text) => self.write(text),
            Shape::Fill { .. } | Shape::Stroke { .. } => {}
        }
    }

    fn trace(&mut self, path: &[Pixel]) -> &mut Content {
        self.content.move_to(rounded(path[0].0), rounded(path[0].1));
        for &(x, y) in &path[1..] {
            self.content.line_to(rounded(x), rounded(y));
        }
        &mut self.content
    }

    fn write(&mut self, text: &Text) {
        let (which, (x, y)) = (usize::from(text.font.bold), text.start());
        let [red, green, blue] = channels(text.font.color.to_rgba());
        let (cosine, sine) = if text.upward { (0.0, 1.0) } else { (1.0, 0.0) };
        self.content.set_fill_rgb(red, green, blue).begin_text();
        self.content.set_font(FONTS[which], text.font.size as f32);
        self.content.set_text_matrix([cosine, -sine, -sine, -cosine, rounded(x), rounded(y)]);
        let mut operator = self.content.show_positioned();
        let mut items = operator.items();
        let (mut codes, mut last_end) = (Vec::new(), 0.0);
        for (character, (_, start, end)) in
            text.content.chars().zip(text.font.glyphs(&text.content))
        {
            let kerning = rounded((last_end - start) / text.font.size * 1000.0);
            if kerning != 0.0 {
                items.show(Str(&std::mem::take(&mut codes))).adjust(kerning);
            }
            codes.extend(self.fonts[which].code(character).to_be_bytes());
            last_end = end;
        }
        items.show(Str(&codes));
        items.finish();
        operator.finish();
        self.content.end_text();
    }
}

fn opacity_name(percent: u8) -> String {
    format!("Opacity{percent}")
}

fn channels(RGBAColor(red, green, blue, _): RGBAColor) -> [f32; 3] {
    [red, green, blue].map(|channel| (f32::from(channel) / 0.255).round() / 1000.0)
}

/// Further digits would only make the file larger.
fn rounded(length: f64) -> f32 {
    ((length * 100.0).round() / 100.0) as f32
}

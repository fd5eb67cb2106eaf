//! A canvas as SVG. Text stays text, so that it can be searched, read aloud and edited.

use minijinja::HtmlEscape;
use plotters::prelude::{DrawingBackend, SVGBackend};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{Color, FontDesc, FontFamily, FontStyle, FontTransform, TextStyle, WHITE};
use resvg::usvg::fontdb::Database;

use super::fonts::{Fonts, Typeface};
use super::runs::{Run, is_rtl, runs};
use super::{Anchor, Canvas, PIXELS_PER_INCH, Pixel, Shape, Text, text::printable};
use crate::ChartError;

const STEPS_PER_PIXEL: f64 = 10.0;
/// For viewers without DejaVu: Verdana is about as wide, and the others are narrower.
const FAMILIES: &str = "DejaVu Sans, Verdana, sans-serif";
/// plotters divides a font's size by this on the way to SVG.
const PLOTTERS_SIZE_PER_EM: f64 = 1.24;
/// plotters puts the baseline so many ems below a top anchor. Its other anchors are given in `ex`,
/// on which viewers disagree.
const PLOTTERS_BASELINE_EMS: f64 = 0.76;
const ROOT: &str = "svg xmlns=\"http://www.w3.org/2000/svg\"";
const ROUND_STROKES: &str = "stroke-linejoin=\"round\" stroke-linecap=\"round\"";
const RIGHT_TO_LEFT_EMBEDDING: char = '\u{202b}';
const END_OF_EMBEDDING: char = '\u{202c}';

impl Canvas {
    /// The document that is saved. Each line is one element, which a viewer sets in its own fonts.
    pub(crate) fn svg(&self, title: &str) -> Result<String, ChartError> {
        let body = self.body(|backend, text| {
            let (x, y) = text.at;
            let rise = PLOTTERS_BASELINE_EMS * text.font.size;
            let top = if text.upward { (x - rise, y) } else { (x, y - rise) };
            // Viewers take a line to read from the left unless they are told otherwise.
            let content = match is_rtl(&text.content) {
                true => &format!("{RIGHT_TO_LEFT_EMBEDDING}{}{END_OF_EMBEDDING}", text.content),
                false => &text.content,
            };
            let style = style(text, FAMILIES, text.anchor);
            backend.draw_text(content, &style, on_grid(top)).map_err(ChartError::render)
        })?;
        let (width, height) = self.extent(PIXELS_PER_INCH);
        let (width, height) = (width.round(), height.round());
        let (right, bottom) = self.corner();
        Ok(format!(
            "<{ROOT} width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {right} {bottom}\" \
             role=\"img\" {ROUND_STROKES}>\n<title>{}</title>\n{body}",
            HtmlEscape(&printable(title))
        ))
    }

    /// The same for a web page: an invisible rectangle carries each tooltip, as `data-tooltip`.
    pub(crate) fn svg_with_tooltips(&self, title: &str) -> Result<String, ChartError> {
        let mut svg = self.svg(title)?;
        let tooltips = self.tooltips.iter().map(|(area, text)| {
            let (x, y) = on_grid((area.left, area.top));
            let (width, height) = on_grid((area.width(), area.height()));
            let text = HtmlEscape(&printable(text)).to_string().replace('\n', "&#10;");
            format!(
                "<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" opacity=\"0\" \
                 data-tooltip=\"{text}\"/>\n"
            )
        });
        let end = svg.rfind("</svg>").unwrap_or(svg.len());
        svg.insert_str(end, &String::from_iter(tooltips));
        Ok(svg)
    }

    /// The same document for conversion, and the fonts that it names. Each run of a line is an
    /// element, in the place and the typeface in which it was measured.
    pub(super) fn typeset_svg<'a>(
        &'a self,
        fonts: &'a Fonts,
    ) -> Result<(String, Database), ChartError> {
        let mut used: Vec<&Typeface> = Vec::new();
        let mut database = Database::new();
        let body = self.body(|backend, text| {
            let runs = runs(&text.content, text.font.bold, fonts);
            let widths = Vec::from_iter(runs.iter().map(|run| run.width_ems() * text.font.size));
            let mut along = -text.anchor.share_before() * widths.iter().sum::<f64>();
            for (run, width) in runs.iter().zip(widths) {
                let typeface = run.typeface.unwrap_or(fonts.bundled(text.font.bold));
                let number = used.iter().position(|&other| other == typeface).unwrap_or(used.len());
                let family = format!("typeface{number}");
                if number == used.len() {
                    used.push(typeface);
                    typeface.register(&mut database, family.clone());
                }
                draw_run(backend, text, run, &family, along)?;
                along += width;
            }
            Ok(())
        })?;
        // usvg would move only the rightmost letter of right-to-left text down to the baseline.
        // Users' text cannot match this, since its quotation marks are escaped.
        let body = body.replace(&format!(" dy=\"{PLOTTERS_BASELINE_EMS}em\""), "");
        // A run's spaces are kept, so the line breaks that plotters puts around it have to go.
        let body = body.replace('\n', "");
        let (right, bottom) = self.corner();
        let svg = format!(
            "<{ROOT} viewBox=\"0 0 {right} {bottom}\" xml:space=\"preserve\" {ROUND_STROKES}>{body}"
        );
        Ok((svg, database))
    }

    /// All but the opening tag: plotters' own would show the fine grid at full size.
    fn body<'a>(
        &'a self,
        mut draw_text: impl FnMut(&mut SVGBackend, &'a Text) -> Result<(), ChartError>,
    ) -> Result<String, ChartError> {
        let (right, bottom) = self.corner();
        let grid =
            |pixels: &[Pixel]| -> Vec<_> { pixels.iter().map(|&pixel| on_grid(pixel)).collect() };
        let mut document = String::new();
        let mut backend = SVGBackend::with_string(&mut document, (right as u32, bottom as u32));
        backend.draw_rect((0, 0), (right, bottom), &WHITE, true).map_err(ChartError::render)?;
        for shape in &self.shapes {
            match shape {
                Shape::Fill { corners, color } => {
                    backend.fill_polygon(grid(corners), color).map_err(ChartError::render)?;
                }
                Shape::Stroke { path, color, width } => {
                    let pen = color.stroke_width((width * STEPS_PER_PIXEL) as u32);
                    backend.draw_path(grid(path), &pen).map_err(ChartError::render)?;
                }
                Shape::Text(text) => draw_text(&mut backend, text)?,
            }
        }
        backend.present().map_err(ChartError::render)?;
        drop(backend);
        Ok(document.split_once('\n').map_or("", |(_, body)| body).to_owned())
    }

    /// The bottom right one, on the grid.
    fn corner(&self) -> (i32, i32) {
        on_grid((self.size.0.into(), self.size.1.into()))
    }
}

/// Draws `run` on the baseline of `text`, starting `along` pixels past the anchor.
fn draw_run(
    backend: &mut SVGBackend,
    text: &Text,
    run: &Run,
    family: &str,
    along: f64,
) -> Result<(), ChartError> {
    let (x, y) = text.at;
    let start = if text.upward { (x, y - along) } else { (x + along, y) };
    let style = style(text, family, Anchor::Start);
    backend.draw_text(&run.standalone(), &style, on_grid(start)).map_err(ChartError::render)
}

fn style<'a>(text: &Text, family: &'a str, anchor: Anchor) -> TextStyle<'a> {
    let size = text.font.size * STEPS_PER_PIXEL * PLOTTERS_SIZE_PER_EM;
    let weight = if text.font.bold { FontStyle::Bold } else { FontStyle::Normal };
    let along = match anchor {
        Anchor::Start => HPos::Left,
        Anchor::Middle => HPos::Center,
        Anchor::End => HPos::Right,
    };
    FontDesc::new(FontFamily::Name(family), size, weight)
        .transform(if text.upward { FontTransform::Rotate270 } else { FontTransform::None })
        .color(&text.font.color)
        .pos(Pos::new(along, VPos::Top))
}

/// plotters draws on whole coordinates, so the grid is finer than a pixel.
fn on_grid((x, y): Pixel) -> (i32, i32) {
    ((x * STEPS_PER_PIXEL).round() as i32, (y * STEPS_PER_PIXEL).round() as i32)
}

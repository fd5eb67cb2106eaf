//! Shapes and text in pixels, and their encoding as SVG, PNG and PDF. Knows nothing of figures.
//!
//! A figure is drawn once, as SVG. PNG and PDF are conversions, so all show the same picture.

mod convert;
mod fonts;
mod runs;
mod svg;
#[cfg(test)]
mod tests;

use crate::MissingFont;

pub(crate) mod text;

use std::collections::BTreeSet;

use plotters::style::{Color, RGBAColor, RGBColor};

use fonts::{FONTS, Fonts};
use text::{Font, printable};

/// Pixels from the left and from the top.
pub(crate) type Pixel = (f64, f64);

/// Shapes in painting order, on white.
pub(crate) struct Canvas {
    pub(crate) size: (u32, u32),
    /// How large one of its pixels is shown, in pixels of 96 to the inch.
    pub(crate) zoom: f64,
    /// The PNG's resolution.
    pub(crate) dots_per_inch: f64,
    shapes: Vec<Shape>,
    /// What to show where the pointer rests. A later one covers an earlier one.
    tooltips: Vec<(Area, String)>,
}

pub(crate) const PIXELS_PER_INCH: f64 = 96.0;

impl Default for Canvas {
    fn default() -> Self {
        let (shapes, tooltips) = Default::default();
        Self { size: (0, 0), zoom: 1.0, dots_per_inch: 2.0 * PIXELS_PER_INCH, shapes, tooltips }
    }
}

enum Shape {
    Fill { corners: Vec<Pixel>, color: RGBAColor },
    Stroke { path: Vec<Pixel>, color: RGBColor, width: f64 },
    Text(Text),
}

/// One line of text; `at` is the anchor's place on the baseline.
struct Text {
    content: String,
    at: Pixel,
    font: Font,
    anchor: Anchor,
    upward: bool,
}

/// Which part of a line of text stands at its position.
#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

impl Anchor {
    /// The share of the line that is to its left.
    fn share_before(self) -> f64 {
        match self {
            Self::Start => 0.0,
            Self::Middle => 0.5,
            Self::End => 1.0,
        }
    }
}

/// An upright rectangle.
#[derive(Clone, Copy)]
pub(crate) struct Area {
    pub(crate) left: f64,
    pub(crate) top: f64,
    pub(crate) right: f64,
    pub(crate) bottom: f64,
}

impl Area {
    /// The bar of `width` around `x` between two heights, given in either order.
    pub(crate) fn bar(x: f64, width: f64, from: f64, to: f64) -> Self {
        Self {
            left: x - width / 2.0,
            right: x + width / 2.0,
            top: from.min(to),
            bottom: from.max(to),
        }
    }

    /// The square of `side` around `center`.
    pub(crate) fn square((x, y): Pixel, side: f64) -> Self {
        Self::bar(x, side, y - side / 2.0, y + side / 2.0)
    }

    pub(crate) fn width(self) -> f64 {
        self.right - self.left
    }

    pub(crate) fn height(self) -> f64 {
        self.bottom - self.top
    }

    pub(crate) fn center(self) -> Pixel {
        ((self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0)
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }

    pub(crate) fn corners(self) -> Vec<Pixel> {
        let Self { left, top, right, bottom } = self;
        vec![(left, top), (right, top), (right, bottom), (left, bottom)]
    }
}

impl Canvas {
    /// The width and height at which it is shown, in units of which an inch has `per_inch`.
    fn extent(&self, per_inch: f64) -> (f64, f64) {
        let side = |pixels: u32| f64::from(pixels) * self.zoom * per_inch / PIXELS_PER_INCH;
        (side(self.size.0), side(self.size.1))
    }

    pub(crate) fn missing_font(&self) -> Option<MissingFont> {
        self.missing_from(&FONTS)
    }

    fn missing_from(&self, fonts: &Fonts) -> Option<MissingFont> {
        let mut characters = BTreeSet::new();
        for shape in &self.shapes {
            let Shape::Text(text) = shape else { continue };
            let runs = runs::runs(&text.content, text.font.bold, fonts);
            let missing = runs.iter().filter(|run| run.typeface.is_none());
            characters.extend(missing.flat_map(|run| run.text.chars()));
        }
        MissingFont::of(characters)
    }

    pub(crate) fn fill(&mut self, corners: Vec<Pixel>, color: impl Color) {
        self.shapes.push(Shape::Fill { corners, color: color.to_rgba() });
    }

    pub(crate) fn tooltip(&mut self, area: Area, text: String) {
        self.tooltips.push((area, text));
    }

    pub(crate) fn stroke(&mut self, path: Vec<Pixel>, color: RGBColor, width: f64) {
        self.shapes.push(Shape::Stroke { path, color, width });
    }

    pub(crate) fn outline(&mut self, mut corners: Vec<Pixel>, color: RGBColor, width: f64) {
        corners.extend(corners.first().copied());
        self.stroke(corners, color, width);
    }

    /// Strokes `path` in `pattern`: lengths drawn and skipped by turns. An empty one is solid.
    pub(crate) fn dash(&mut self, path: Vec<Pixel>, color: RGBColor, width: f64, pattern: &[f64]) {
        let (Some(&first), Some(&start)) = (pattern.first(), path.first()) else {
            return self.stroke(path, color, width);
        };
        let (mut turn, mut remaining, mut piece) = (0, first, vec![start]);
        for pair in path.windows(2) {
            let (length, mut done) = (distance(pair[0], pair[1]), 0.0);
            while length - done > remaining {
                done += remaining;
                let cut = between(pair[0], pair[1], done / length);
                piece.push(cut);
                let finished = std::mem::replace(&mut piece, vec![cut]);
                if turn % 2 == 0 {
                    self.stroke(finished, color, width);
                }
                turn += 1;
                remaining = pattern[turn % pattern.len()];
            }
            remaining -= length - done;
            piece.push(pair[1]);
        }
        if turn % 2 == 0 {
            self.stroke(piece, color, width);
        }
    }

    /// Writes one line whose capitals are centred on the height of `at`.
    pub(crate) fn text(&mut self, content: &str, at: Pixel, font: Font, anchor: Anchor) {
        self.write(content, (at.0, at.1 + font.half_capital()), font, anchor, false);
    }

    /// As [`Self::text`], but reading from the bottom to the top.
    pub(crate) fn text_upward(&mut self, content: &str, at: Pixel, font: Font, anchor: Anchor) {
        self.write(content, (at.0 + font.half_capital(), at.1), font, anchor, true);
    }

    /// Writes `lines` downwards from `top`, and returns where they end.
    pub(crate) fn paragraph(
        &mut self,
        lines: &[String],
        (x, top): Pixel,
        font: Font,
        anchor: Anchor,
    ) -> f64 {
        for (index, line) in lines.iter().enumerate() {
            self.text(line, (x, top + font.height(index) + font.height(1) / 2.0), font, anchor);
        }
        top + font.height(lines.len())
    }

    /// As [`Self::paragraph`], but reading upwards, with the first line along `left`.
    pub(crate) fn paragraph_upward(
        &mut self,
        lines: &[String],
        (left, y): Pixel,
        font: Font,
        anchor: Anchor,
    ) {
        for (index, line) in lines.iter().enumerate() {
            self.text_upward(
                line,
                (left + font.height(index) + font.height(1) / 2.0, y),
                font,
                anchor,
            );
        }
    }

    fn write(&mut self, content: &str, at: Pixel, font: Font, anchor: Anchor, upward: bool) {
        if !content.is_empty() {
            self.shapes.push(Shape::Text(Text {
                content: printable(content).replace('\n', " "),
                at,
                font,
                anchor,
                upward,
            }));
        }
    }
}

pub(crate) fn distance(from: Pixel, to: Pixel) -> f64 {
    libm::hypot(to.0 - from.0, to.1 - from.1)
}

fn between(from: Pixel, to: Pixel, fraction: f64) -> Pixel {
    (from.0 + (to.0 - from.0) * fraction, from.1 + (to.1 - from.1) * fraction)
}

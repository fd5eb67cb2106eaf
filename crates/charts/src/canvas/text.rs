//! Measuring, wrapping and shortening text in the built-in font.

use std::sync::LazyLock;

use ab_glyph::{Font as _, FontRef, GlyphId};
use plotters::style::RGBColor;

static REGULAR: LazyLock<FontRef> = LazyLock::new(|| load(dejavu::sans::regular()));
static BOLD: LazyLock<FontRef> = LazyLock::new(|| load(dejavu::sans::bold()));
pub(super) const UNITS_PER_EM: f64 = 2048.0;

fn load(bytes: &'static [u8]) -> FontRef<'static> {
    FontRef::try_from_slice(bytes).expect("the built-in font is valid")
}

/// DejaVu Sans at a size, which is the em in pixels.
#[derive(Clone, Copy)]
pub(crate) struct Font {
    pub(crate) size: f64,
    pub(crate) bold: bool,
    pub(crate) color: RGBColor,
}

impl Font {
    /// The height of so many lines.
    pub(crate) fn height(self, lines: usize) -> f64 {
        lines as f64 * (self.size * 1.3).round()
    }

    pub(crate) fn width(self, text: &str) -> f64 {
        self.glyphs(text).last().map_or(0.0, |(_, _, end)| end)
    }

    pub(crate) fn widest(self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> f64 {
        lines.into_iter().map(|line| self.width(line.as_ref())).fold(0.0, f64::max)
    }

    /// Breaks `text` into at most `limit` lines of `width`. What is left over is cut from the
    /// middle of the last line, because names that are alike tend to differ at their ends.
    pub(crate) fn wrap(self, text: &str, width: f64, limit: usize) -> Vec<String> {
        let text = printable(text);
        let (mut lines, mut rest) = (Vec::new(), text.trim());
        while !rest.is_empty() {
            if lines.len() + 1 >= limit {
                lines.push(self.elide(&rest.replace('\n', " "), width));
                break;
            }
            let (line, after) = rest.split_at(self.line_end(rest, width));
            lines.push(line.trim_end().to_owned());
            rest = after.trim_start();
        }
        lines
    }

    /// The narrowest width at which [`Self::wrap`] splits no word.
    pub(crate) fn widest_word(self, text: &str) -> f64 {
        self.widest(printable(text).split_inclusive(breaks_after).map(str::trim_end))
    }

    fn line_end(self, text: &str, width: f64) -> usize {
        let (mut last_break, mut word) = (None, 0);
        for ((offset, character), (_, _, end)) in text.char_indices().zip(self.glyphs(text)) {
            if character == '\n' {
                return offset;
            }
            if end > width && offset > 0 && character != ' ' {
                // A short word moves down whole, and a long one breaks at its joints.
                let whole = text[word..].split([' ', '\n']).next().unwrap_or_default();
                let is_short = word > 0 && self.width(whole) < width / 2.0;
                return if is_short { word } else { last_break.unwrap_or(offset) };
            }
            if breaks_after(character) {
                last_break = Some(offset + character.len_utf8());
            }
            if character == ' ' {
                word = offset + 1;
            }
        }
        text.len()
    }

    fn elide(self, text: &str, width: f64) -> String {
        if self.width(text) <= width {
            return text.to_owned();
        }
        let room = (width - self.width("…")) / 2.0;
        let fitting = |text: &str| self.glyphs(text).take_while(|&(_, _, end)| end <= room).count();
        let backwards: String = text.chars().rev().collect();
        let head: String = text.chars().take(fitting(text)).collect();
        let tail: String = text.chars().skip(text.chars().count() - fitting(&backwards)).collect();
        format!("{}…{}", head.trim_end(), tail.trim_start())
    }

    pub(super) fn half_capital(self) -> f64 {
        self.size * 0.365
    }

    pub(super) fn face(self) -> &'static FontRef<'static> {
        if self.bold { &BOLD } else { &REGULAR }
    }

    pub(super) fn pixels_per_unit(self) -> f64 {
        self.size / UNITS_PER_EM
    }

    /// Each character's glyph, and where it starts and ends along the baseline.
    pub(super) fn glyphs(self, text: &str) -> impl Iterator<Item = (GlyphId, f64, f64)> {
        let face = self.face();
        text.chars().scan((None, 0.0), move |(previous, end), character| {
            let glyph = face.glyph_id(character);
            let kerning =
                previous.replace(glyph).map_or(0.0, |before| face.kern_unscaled(before, glyph));
            let start = *end + f64::from(kerning) * self.pixels_per_unit();
            // A viewer takes what DejaVu lacks from another font, where it is up to an em wide.
            let advance =
                if glyph.0 == 0 { UNITS_PER_EM } else { face.h_advance_unscaled(glyph).into() };
            *end = start + advance * self.pixels_per_unit();
            Some((glyph, start, *end))
        })
    }
}

fn breaks_after(character: char) -> bool {
    matches!(character, ' ' | '\n' | '-' | '/' | '_')
}

/// Replaces what XML forbids, or what would reorder the text around it, with a visible mark.
pub(crate) fn printable(text: &str) -> String {
    let replace = |character: char| match character {
        '\n' => '\n',
        '\t' | '\r' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => '\u{fffd}',
        control if control.is_control() => '\u{fffd}',
        other => other,
    };
    text.replace("\r\n", "\n").chars().map(replace).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FONT: Font = Font { size: 10.0, bold: false, color: RGBColor(0, 0, 0) };

    #[test]
    fn wraps_between_words_and_after_hyphens() {
        assert_eq!(
            FONT.wrap("group-update locks\nnow", 45.0, 9),
            ["group-", "update", "locks", "now"]
        );
    }

    #[test]
    fn a_short_key_is_not_split() {
        let width = FONT.width("a caption that names the key wal.init_z");
        let lines = FONT.wrap("a caption that names the key wal.init_zero", width, 9);
        assert_eq!(lines, ["a caption that names the key", "wal.init_zero"]);
    }

    #[test]
    fn shortening_keeps_both_ends() {
        let lines = FONT.wrap(&format!("start{}end", "x".repeat(200)), 100.0, 1);
        assert!(
            lines[0].starts_with("start") && lines[0].contains('…') && lines[0].ends_with("end")
        );
        assert!(FONT.width(&lines[0]) <= 100.0);
    }
}

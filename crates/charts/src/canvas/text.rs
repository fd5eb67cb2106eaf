//! Measuring, wrapping and shortening text.

use plotters::style::RGBColor;

use super::fonts::FONTS;
use super::runs::{Cluster, LEFT_TO_RIGHT_MARK, RIGHT_TO_LEFT_MARK, Run, is_rtl, runs};

/// A style of text. Its size is the em in pixels.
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
        runs(text, self.bold, &FONTS).iter().map(Run::width_ems).sum::<f64>() * self.size
    }

    pub(crate) fn widest(self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> f64 {
        lines.into_iter().map(|line| self.width(line.as_ref())).fold(0.0, f64::max)
    }

    /// Breaks `text` into at most `limit` lines of `width`. What is left over is cut from the
    /// middle of the last line, because names that are alike tend to differ at their ends.
    pub(crate) fn wrap(self, text: &str, width: f64, limit: usize) -> Vec<String> {
        let text = printable(text);
        let mut lines = Vec::new();
        let mut rest = text.trim();
        let mut paragraph_is_rtl = is_rtl(rest);
        while !rest.is_empty() {
            if lines.len() + 1 >= limit {
                let line = self.elide(&rest.replace('\n', " "), width);
                lines.push(directed(&line, paragraph_is_rtl));
                break;
            }
            let paragraph = rest.split('\n').next().unwrap_or_default();
            let (line, after) = rest.split_at(self.line_end(paragraph, width));
            lines.push(directed(line.trim_end(), paragraph_is_rtl));
            rest = after.trim_start();
            if paragraph[line.len()..].trim().is_empty() {
                paragraph_is_rtl = is_rtl(rest);
            }
        }
        lines
    }

    /// The narrowest width at which [`Self::wrap`] splits no word.
    pub(crate) fn widest_word(self, text: &str) -> f64 {
        self.widest(printable(text).split_inclusive(breaks_after).map(str::trim_end))
    }

    /// Where the first line of `paragraph` ends, in bytes.
    fn line_end(self, paragraph: &str, width: f64) -> usize {
        let mut last_break = None;
        let mut word = 0;
        let mut end_ems = 0.0;
        for Cluster { start, advance_ems } in self.clusters(paragraph) {
            let character = paragraph[start..].chars().next().unwrap_or_default();
            end_ems += advance_ems;
            if end_ems * self.size > width && start > 0 && character != ' ' {
                // A short word moves down whole, and a long one breaks at its joints.
                let whole = paragraph[word..].split(' ').next().unwrap_or_default();
                let is_short = word > 0 && self.width(whole) < width / 2.0;
                return if is_short { word } else { last_break.unwrap_or(start) };
            }
            if breaks_after(character) {
                last_break = Some(start + character.len_utf8());
            }
            if character == ' ' {
                word = start + 1;
            }
        }
        paragraph.len()
    }

    fn elide(self, text: &str, width: f64) -> String {
        if self.width(text) <= width {
            return text.to_owned();
        }
        let clusters = self.clusters(text);
        let start = |nth: usize| clusters.get(nth).map_or(text.len(), |cluster| cluster.start);
        let mut room = (width - self.width("…")) / 2.0;
        loop {
            let head = &text[..start(self.fitting(clusters.iter(), room))];
            let tail = &text[start(clusters.len() - self.fitting(clusters.iter().rev(), room))..];
            let short = format!("{}…{}", head.trim_end(), tail.trim_start());
            // The letters beside the cut may take wider forms, as Arabic ones do.
            if room <= 0.0 || self.width(&short) <= width {
                return short;
            }
            room -= 1.0;
        }
    }

    /// How many of `clusters` fit in `room`.
    fn fitting<'a>(self, clusters: impl Iterator<Item = &'a Cluster>, room: f64) -> usize {
        let ends = clusters.scan(0.0, |end, cluster| {
            *end += cluster.advance_ems * self.size;
            Some(*end)
        });
        ends.take_while(|&end| end <= room).count()
    }

    /// In reading order.
    fn clusters(self, text: &str) -> Vec<Cluster> {
        let runs = runs(text, self.bold, &FONTS);
        let mut clusters = Vec::from_iter(runs.iter().flat_map(Run::clusters));
        clusters.sort_by_key(|cluster| cluster.start);
        clusters
    }

    pub(super) fn half_capital(self) -> f64 {
        self.size * 0.365
    }
}

/// `line`, marked with its paragraph's direction if its own first letter would give it the other.
fn directed(line: &str, paragraph_is_rtl: bool) -> String {
    match (paragraph_is_rtl, is_rtl(line)) {
        (true, false) => format!("{RIGHT_TO_LEFT_MARK}{line}"),
        (false, true) => format!("{LEFT_TO_RIGHT_MARK}{line}"),
        _ => line.to_owned(),
    }
}

fn breaks_after(character: char) -> bool {
    matches!(character, ' ' | '\n' | '-' | '/' | '_')
}

/// Replaces what XML forbids, or what would reorder the text around it, with a visible mark.
pub(crate) fn printable(text: &str) -> String {
    let replace = |character: char| match character {
        '\n' | '\u{2028}' | '\u{2029}' => '\n',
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
    fn each_line_keeps_its_paragraph_s_direction() {
        let lines = FONT.wrap("שלום fsync\nfsync שלום", 35.0, 9);
        assert_eq!(lines, ["שלום", "\u{200f}fsync", "fsync", "\u{200e}שלום"]);
    }

    #[test]
    fn arabic_is_measured_and_shortened_in_its_joined_forms() {
        assert_eq!(FONT.width("ببب"), FONT.width("\u{fe91}\u{fe92}\u{fe90}"));
        for width in (20..60).map(f64::from) {
            assert!(FONT.widest(FONT.wrap(&"ب".repeat(50), width, 1)) <= width);
        }
    }

    #[test]
    fn a_letter_is_not_parted_from_its_accent() {
        let text = "x\u{301}".repeat(30);
        let lines = FONT.wrap(&text, 40.0, 3).join("…");
        assert!(lines.split('…').all(|part| part.starts_with('x') && part.ends_with('\u{301}')));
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

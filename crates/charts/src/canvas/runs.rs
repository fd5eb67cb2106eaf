//! Splits a line into runs of one direction, script and typeface, which is what a shaper takes.
//!
//! Measuring and converting both work on these runs, so text is as wide as the layout expects.
//! usvg cannot be left to split a line: it shapes Arabic that follows Hebrew as Hebrew, and its
//! font fallback gives up on a line that has a ligature.

use std::ops::Range;

use rustybuzz::{Direction, UnicodeBuffer};
use unicode_bidi::{BidiClass, ParagraphBidiInfo, bidi_class};
use unicode_bidi_mirroring::get_mirrored;
use unicode_script::{Script, UnicodeScript};

use super::fonts::{Fonts, Typeface};

pub(super) const LEFT_TO_RIGHT_MARK: char = '\u{200e}';
pub(super) const RIGHT_TO_LEFT_MARK: char = '\u{200f}';

pub(super) struct Run<'a> {
    pub(super) text: &'a str,
    /// Where it starts in its line, in bytes.
    start: usize,
    is_rtl: bool,
    /// `None` for a character that no font has.
    pub(super) typeface: Option<&'a Typeface>,
}

/// Characters that are drawn as one, such as a ligature, or a letter with its accents.
pub(super) struct Cluster {
    /// Where it starts in its line, in bytes.
    pub(super) start: usize,
    pub(super) advance_ems: f64,
}

/// The runs of `line` from left to right. Its first letter sets its direction.
pub(super) fn runs<'a>(line: &'a str, bold: bool, fonts: &'a Fonts) -> Vec<Run<'a>> {
    if line.is_ascii() {
        return vec![Run {
            text: line,
            start: 0,
            is_rtl: false,
            typeface: Some(fonts.bundled(bold)),
        }];
    }
    let (levels, ranges) = ParagraphBidiInfo::new(line, None).visual_runs(0..line.len());
    let mut runs = Vec::new();
    for range in ranges {
        let is_rtl = levels[range.start].is_rtl();
        // Drawn apart from its line, a right-to-left run would have its last space or punctuation
        // at the wrong end. So each of those is a run by itself.
        let mut pieces = merge(pieces(line, range, bold, fonts), |piece| {
            !is_rtl || starts_rtl(&line[piece.range.clone()])
        });
        if is_rtl {
            pieces.reverse();
        }
        runs.extend(pieces.into_iter().map(|Piece { range, typeface, .. }| Run {
            start: range.start,
            text: &line[range],
            is_rtl,
            typeface,
        }));
    }
    runs
}

pub(super) fn is_rtl(text: &str) -> bool {
    unicode_bidi::get_base_direction(text) == unicode_bidi::Direction::Rtl
}

impl Run<'_> {
    pub(super) fn clusters(&self) -> Vec<Cluster> {
        let Some(Typeface { face, .. }) = self.typeface else {
            // A viewer of the SVG takes it from a font of its own, where it is up to an em wide.
            return vec![Cluster { start: self.start, advance_ems: 1.0 }];
        };
        let mut buffer = UnicodeBuffer::new();
        buffer.push_str(self.text);
        buffer.set_direction(if self.is_rtl {
            Direction::RightToLeft
        } else {
            Direction::LeftToRight
        });
        let glyphs = rustybuzz::shape(face, &[], buffer);
        let mut clusters: Vec<Cluster> = Vec::with_capacity(glyphs.len());
        for (glyph, position) in glyphs.glyph_infos().iter().zip(glyphs.glyph_positions()) {
            let start = self.start + glyph.cluster as usize;
            let advance_ems = f64::from(position.x_advance) / f64::from(face.units_per_em());
            match clusters.last_mut() {
                Some(last) if last.start == start => last.advance_ems += advance_ems,
                _ => clusters.push(Cluster { start, advance_ems }),
            }
        }
        clusters
    }

    pub(super) fn width_ems(&self) -> f64 {
        self.clusters().iter().map(|cluster| cluster.advance_ems).sum()
    }

    /// Its text, for drawing outside its line. There a bracket no longer has the neighbours that
    /// turn it round, and direction marks would only end up in the text that is copied from a PDF.
    pub(super) fn standalone(&self) -> String {
        let text = self.text.replace([LEFT_TO_RIGHT_MARK, RIGHT_TO_LEFT_MARK], "");
        if self.is_rtl && !starts_rtl(&text) {
            return text.chars().map(|each| get_mirrored(each).unwrap_or(each)).collect();
        }
        text
    }
}

fn starts_rtl(text: &str) -> bool {
    matches!(text.chars().next().map(bidi_class), Some(BidiClass::R | BidiClass::AL))
}

/// Part of a line, in reading order.
struct Piece<'a> {
    range: Range<usize>,
    script: Script,
    typeface: Option<&'a Typeface>,
}

/// A word gets one typeface if any has all of it, because letters only join within a typeface.
fn pieces<'a>(line: &str, range: Range<usize>, bold: bool, fonts: &'a Fonts) -> Vec<Piece<'a>> {
    let mut pieces = Vec::new();
    for (word, script) in words(line, range) {
        let piece = |range: Range<usize>| Piece {
            typeface: fonts.covering(&line[range.clone()], bold),
            range,
            script,
        };
        let whole = piece(word.clone());
        if whole.typeface.is_some() {
            pieces.push(whole);
        } else {
            pieces.extend(characters(line, word).map(|(range, _)| piece(range)));
        }
    }
    pieces
}

/// Letters of one script with their accents. Each space, digit or symbol is a word by itself.
fn words(line: &str, range: Range<usize>) -> Vec<(Range<usize>, Script)> {
    let mut words: Vec<(Range<usize>, Script)> = Vec::new();
    for (range, character) in characters(line, range) {
        match (words.last_mut(), character.script()) {
            (Some((word, _)), Script::Inherited) => word.end = range.end,
            (Some((word, last)), script) if script == *last && script != Script::Common => {
                word.end = range.end;
            }
            (_, script) => words.push((range, script)),
        }
    }
    words
}

fn characters(line: &str, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, char)> {
    line[range.clone()].char_indices().map(move |(offset, character)| {
        let start = range.start + offset;
        (start..start + character.len_utf8(), character)
    })
}

/// Joins neighbours that can be shaped together. Spaces, digits and symbols go with any script.
fn merge<'a>(pieces: Vec<Piece<'a>>, may_join: impl Fn(&Piece) -> bool) -> Vec<Piece<'a>> {
    let mut merged: Vec<Piece> = Vec::new();
    for piece in pieces {
        let can_join = |last: &&mut Piece| {
            let is_common = last.script == Script::Common || piece.script == Script::Common;
            let shares_typeface = piece.typeface.is_some() && last.typeface == piece.typeface;
            let shares_script = is_common || last.script == piece.script;
            shares_typeface && shares_script && may_join(last) && may_join(&piece)
        };
        match merged.last_mut().filter(can_join) {
            Some(last) => {
                last.range.end = piece.range.end;
                if last.script == Script::Common {
                    last.script = piece.script;
                }
            }
            None => merged.push(piece),
        }
    }
    merged
}

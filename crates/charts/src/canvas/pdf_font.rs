//! The part of the built-in font that a PDF uses, with what lets a reader search and copy the text.

use ab_glyph::Font as _;
use pdf_writer::types::{CidFontType, FontFlags, SystemInfo, UnicodeCmap};
use pdf_writer::{Filter, Finish, Name, Pdf, Rect, Ref, Str};
use plotters::style::BLACK;
use subsetter::GlyphRemapper;

use super::text::{Font, UNITS_PER_EM};
use crate::ChartError;

const IDENTITY: SystemInfo<'_> =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };
/// A PDF measures glyphs in thousandths of an em.
const EM: f64 = 1000.0;

pub(super) struct EmbeddedFont {
    font: Font,
    /// Each character's code is its place here, counted from 1. Characters that the font lacks
    /// share a glyph but not a code, so they too can be copied.
    characters: Vec<char>,
}

impl EmbeddedFont {
    pub(super) fn new(bold: bool) -> Self {
        Self { font: Font { size: EM, bold, color: BLACK }, characters: Vec::new() }
    }

    pub(super) fn is_used(&self) -> bool {
        !self.characters.is_empty()
    }

    pub(super) fn code(&mut self, character: char) -> u16 {
        let known = self.characters.iter().position(|other| *other == character);
        let place = known.unwrap_or_else(|| {
            self.characters.push(character);
            self.characters.len() - 1
        });
        u16::try_from(place + 1).unwrap_or(0)
    }

    /// Writes its objects, numbered from `next` on, and returns the one that a page refers to.
    pub(super) fn write(&self, pdf: &mut Pdf, next: &mut Ref) -> Result<Ref, ChartError> {
        let [whole, glyphs, descriptor, file, to_glyph, to_unicode] = [(); 6].map(|()| next.bump());
        let (face, name) = (self.font.face(), self.name());
        let name = Name(name.as_bytes());
        let (mut kept, mut glyph_map) = (GlyphRemapper::new(), vec![0, 0]);
        let mut unicode = UnicodeCmap::new(Name(b"Text"), IDENTITY);
        for (code, &character) in (1..=u16::MAX).zip(&self.characters) {
            glyph_map.extend(kept.remap(face.glyph_id(character).0).to_be_bytes());
            unicode.pair(code, character);
        }
        let subset = subsetter::subset(face.font_data(), 0, &kept).map_err(ChartError::render)?;

        let mut font = pdf.type0_font(whole);
        font.base_font(name).encoding_predefined(Name(b"Identity-H"));
        font.descendant_font(glyphs).to_unicode(to_unicode);
        font.finish();
        let mut font = pdf.cid_font(glyphs);
        font.subtype(CidFontType::Type2).base_font(name).system_info(IDENTITY);
        font.font_descriptor(descriptor).cid_to_gid_map_stream(to_glyph);
        let width = |character: &char| self.font.width(&character.to_string()) as f32;
        font.widths().consecutive(1, self.characters.iter().map(width));
        font.finish();
        let in_ems = |units: f32| (units * (EM / UNITS_PER_EM) as f32).round();
        let (ascent, descent) = (in_ems(face.ascent_unscaled()), in_ems(face.descent_unscaled()));
        pdf.font_descriptor(descriptor)
            .name(name)
            .flags(FontFlags::SYMBOLIC)
            .bbox(Rect::new(-1100.0, -500.0, 2000.0, 1250.0))
            .italic_angle(0.0)
            .ascent(ascent)
            .descent(descent)
            .cap_height(2.0 * self.font.half_capital() as f32)
            .stem_v(if self.font.bold { 165.0 } else { 90.0 })
            .font_file2(file);
        pdf.stream(file, &deflate(&subset))
            .filter(Filter::FlateDecode)
            .pair(Name(b"Length1"), subset.len() as i32);
        pdf.stream(to_glyph, &deflate(&glyph_map)).filter(Filter::FlateDecode);
        pdf.stream(to_unicode, &deflate(&unicode.finish())).filter(Filter::FlateDecode);
        Ok(whole)
    }

    /// Six letters tell this subset from those of the other figures in a paper.
    fn name(&self) -> String {
        let mix = |hash: u64, &next: &char| (hash ^ u64::from(next)).wrapping_mul(0x0100_0000_01b3);
        let hash = self.characters.iter().fold(0, mix);
        let letters = hash.to_le_bytes().map(|byte| char::from(b'A' + byte % 26));
        let weight = if self.font.bold { "-Bold" } else { "" };
        format!("{}+DejaVuSans{weight}", String::from_iter(&letters[..6]))
    }
}

pub(super) fn deflate(bytes: &[u8]) -> Vec<u8> {
    miniz_oxide::deflate::compress_to_vec_zlib(bytes, 6)
}

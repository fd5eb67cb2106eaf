//! Which glyphs the converters are given, and where. DejaVu Serif stands in for a host's fonts.

use plotters::style::BLACK;
use resvg::usvg::{Node, layout::PositionedGlyph};

use super::fonts::Fonts;
use super::text::Font;
use super::{Anchor, Canvas};

const FONT: Font = Font { size: 20.0, bold: false, color: BLACK };
/// DejaVu Serif has this letter, and DejaVu Sans lacks it.
const RARE: char = '𝐴';

fn unread_host() -> Fonts {
    Fonts::new(|_| panic!("the host's fonts were scanned"))
}

fn serif_host() -> Fonts {
    Fonts::new(|database| database.load_font_data(dejavu::serif::regular().to_vec()))
}

/// `line` on a canvas, where it ends 500 pixels from the left.
fn canvas(line: &str) -> Canvas {
    let mut canvas = Canvas { size: (600, 100), ..Canvas::default() };
    canvas.text(line, (500.0, 50.0), FONT, Anchor::End);
    canvas
}

/// The visible glyphs of `line` from left to right.
fn glyphs(line: &str, fonts: &Fonts) -> Vec<PositionedGlyph> {
    let mut glyphs = Vec::new();
    for node in canvas(line).tree(fonts).unwrap().root().children() {
        if let Node::Text(text) = node {
            glyphs.extend(text.layouted().iter().flat_map(|span| span.positioned_glyphs.clone()));
        }
    }
    glyphs.retain(|glyph| !glyph.text.starts_with(' '));
    glyphs.sort_by(|a, b| a.transform().tx.total_cmp(&b.transform().tx));
    glyphs
}

/// Asserts that `line` is drawn with the glyphs of `expected`, which is in order from the left.
fn assert_drawn(line: &str, expected: &str) {
    let fonts = unread_host();
    let face = &fonts.bundled(false).face;
    let expected = Vec::from_iter(expected.chars().map(|c| face.glyph_index(c).unwrap()));
    let glyphs = glyphs(line, &fonts);
    assert_eq!(Vec::from_iter(glyphs.iter().map(|glyph| glyph.id)), expected);
    assert!(glyphs.iter().all(|glyph| glyph.transform().ty == glyphs[0].transform().ty));
}

#[test]
fn latin_greek_and_cyrillic_need_no_host() {
    assert_drawn("µs ≥ Δt ж", "µs≥Δtж");
}

#[test]
fn hebrew_runs_from_the_right_and_arabic_beside_it_is_joined() {
    // The Arabic is expected in its presentation forms: final, medial, initial, final, initial.
    let expected = "да\u{fe8e}\u{fe92}\u{fea3}\u{feae}\u{fee3}\u{5dd}\u{5d5}\u{5dc}\u{5e9}";
    assert_drawn("да שלום مرحبا", expected);
}

#[test]
fn a_line_that_starts_in_hebrew_reads_from_the_right() {
    let line = "\u{5d0} (WAL 12) \u{5d1}!";
    assert_drawn(line, "!\u{5d1}(WAL12)\u{5d0}");
    assert_drawn("\u{200f}WAL!", "!WAL");
    assert!(canvas(line).svg("").unwrap().contains(&format!("\u{202b}{line}\u{202c}")));
}

#[test]
fn a_host_s_font_draws_what_the_bundled_one_lacks_even_beside_a_ligature() {
    let fonts = serif_host();
    let line = format!("flush لا {RARE}");
    let glyphs = glyphs(&line, &fonts);
    assert!(glyphs.iter().all(|glyph| glyph.id.0 != 0));
    let borrowed = glyphs.iter().filter(|glyph| glyph.font != glyphs[0].font);
    assert_eq!(Vec::from_iter(borrowed.map(|glyph| &glyph.text[..])), [RARE.to_string()]);
    assert_eq!(canvas(&line).missing_from(&fonts), None);
}

#[test]
fn text_is_as_wide_as_it_is_drawn() {
    // The converter's own layout of each run is compared with the place that was measured for it.
    for line in ["AVATAR  office", "مرحبا،بالعالم", &format!("{RARE}{RARE}{RARE} x שלום")]
    {
        let tree = canvas(line).tree(&serif_host()).unwrap();
        let runs = tree.root().children().iter().filter(|node| matches!(node, Node::Text(_)));
        let mut end = 5000.0;
        for run in runs.rev().map(Node::bounding_box) {
            assert!((run.right() - end).abs() <= 1.0, "{line}: {} for {end}", run.right());
            end = run.left();
        }
        assert!(end < 4500.0, "{line}");
    }
}

#[test]
fn characters_that_no_font_has_are_named_with_the_remedy() {
    let missing =
        canvas(&format!("WAL同期 {RARE} 同 a\u{200d}b")).missing_from(&serif_host()).unwrap();
    assert_eq!(String::from_iter(&missing.characters), "同期");
    let warning = missing.to_string();
    assert!(warning.contains("同 (U+540C), 期 (U+671F), so") && warning.contains("fonts-noto-cjk"));
}

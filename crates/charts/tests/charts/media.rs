//! Sizes for papers and slides, and the PDF.

use std::collections::BTreeMap;

use flushlab_charts::{Figure, Medium};

use crate::figures::{says, size, texts, view};
use crate::samples::{self, MARKUP, MEDIA};

fn lines() -> Figure {
    samples::all().swap_remove(0).1
}

/// The inflated streams of a PDF, as Latin-1.
fn streams(pdf: &[u8]) -> Vec<String> {
    let starts = (0..pdf.len()).filter(|&at| pdf[at..].starts_with(b"\nstream\n"));
    let inflated =
        starts.map(|at| miniz_oxide::inflate::decompress_to_vec_zlib(&pdf[at + 8..]).unwrap());
    inflated.map(|bytes| bytes.into_iter().map(char::from).collect()).collect()
}

/// The text that a reader would copy from a PDF that uses one font.
fn copied(pdf: &[u8]) -> String {
    let streams = streams(pdf);
    let map = streams.iter().find(|stream| stream.contains("beginbfchar")).unwrap();
    let pair = |line: &str| {
        let (code, text) = line.strip_prefix('<')?.strip_suffix('>')?.split_once("> <")?;
        let unit = |at: usize| u16::from_str_radix(&text[at..at + 4], 16).unwrap();
        let units = Vec::from_iter((0..text.len()).step_by(4).map(unit));
        Some((u16::from_str_radix(code, 16).ok()?, String::from_utf16(&units).ok()?))
    };
    let texts: BTreeMap<_, _> = map.lines().filter_map(pair).collect();
    let shown = streams.last().unwrap().lines().filter(|line| line.ends_with("Tj"));
    let codes = Vec::from_iter(shown.flat_map(strings));
    codes.as_chunks().0.iter().map(|&code| &texts[&u16::from_be_bytes(code)][..]).collect()
}

/// The bytes of the literal strings among a line of operands.
fn strings(line: &str) -> Vec<u8> {
    let (mut bytes, mut depth, mut rest) = (Vec::new(), 0, line.bytes());
    while let Some(byte) = rest.next() {
        depth -= i32::from(byte == b')');
        match byte {
            b'\\' => bytes.push(match rest.next().unwrap() {
                first @ b'0'..=b'3' => [first, rest.next().unwrap(), rest.next().unwrap()]
                    .iter()
                    .fold(0, |value, digit| value * 8 + (digit - b'0')),
                letter => b"btnfr"
                    .iter()
                    .position(|&l| l == letter)
                    .map_or(letter, |nth| [8, 9, 10, 12, 13][nth]),
            }),
            _ if depth > 0 => bytes.push(byte),
            _ => {}
        }
        depth += i32::from(byte == b'(');
    }
    bytes
}

#[test]
fn a_paper_s_figure_has_its_width_and_leaves_title_and_caption_to_the_paper() {
    for (medium, pixels, points) in [(Medium::Paper, 672, 504), (Medium::Column, 320, 240)] {
        let figure = lines().medium(medium);
        let svg = figure.svg().unwrap();
        assert_eq!(size(&svg)[0], pixels);
        assert!(
            !says(&figure, &figure.title) && !svg.contains("seed 7") && svg.contains("simulated")
        );
        let pdf = String::from_utf8_lossy(&figure.pdf().unwrap()).into_owned();
        assert!(pdf.contains(&format!("/MediaBox[0 0 {points} ")), "{medium:?}");
    }
}

#[test]
fn a_png_records_the_resolution_of_its_medium() {
    let expected =
        [(Medium::Paper, 2100, 300), (Medium::Column, 1000, 300), (Medium::Slide, 2560, 192)];
    for (medium, width, dots_per_inch) in expected {
        let file = std::io::Cursor::new(lines().medium(medium).png().unwrap());
        let reader = png::Decoder::new(file).read_info().unwrap();
        let dots_per_meter = f64::from(reader.info().pixel_dims.unwrap().xppu);
        assert_eq!(reader.info().width, width);
        assert_eq!((dots_per_meter * 0.0254).round(), f64::from(dots_per_inch));
    }
}

#[test]
fn no_tick_on_paper_is_below_six_points() {
    for (name, figure) in samples::all() {
        for medium in [Medium::Paper, Medium::Column] {
            let svg = figure.clone().medium(medium).svg().unwrap();
            let points = 110.0 * size(&svg)[0] as f32 / view(&svg)[0] * 0.75;
            assert!((5.99..7.6).contains(&points), "{name}: {points}");
        }
    }
}

#[test]
fn every_slide_is_sixteen_to_nine_with_its_footnote() {
    for (name, mut figure) in samples::all() {
        figure.footnote = "In short.".to_owned();
        let svg = figure.medium(Medium::Slide).svg().unwrap();
        assert_eq!(size(&svg), [1280, 720], "{name}");
        assert!(svg.contains("In short.") && !svg.contains("seed 7"));
    }
}

#[test]
fn the_pdf_is_repeatable_vector_art_with_its_font_inside() {
    for medium in MEDIA {
        let pdf = lines().medium(medium).pdf().unwrap();
        assert_eq!(pdf, lines().medium(medium).pdf().unwrap());
        let text = String::from_utf8_lossy(&pdf);
        assert!(
            text.contains("/FontFile2")
                && !text.contains("/Subtype/Image")
                && !text.contains("Date")
        );
        assert!(pdf.len() < 40_000, "the font is not a subset");
    }
}

#[test]
fn the_pdf_says_what_the_svg_says_markup_included() {
    let mut figure = Figure::new("", vec![samples::heat_map()]);
    figure.panels[0].series[0].label = "=a<b & \"c\" 'd'".to_owned();
    figure.caption = format!("{MARKUP}\n) Tj ET \\ (flush Δж");
    let said: Vec<_> = texts(&figure.svg().unwrap()).into_iter().map(|(text, _)| text).collect();
    assert_eq!(copied(&figure.pdf().unwrap()), said.concat());
    assert!(said.iter().any(|text| text == "=a<b & \"c\" 'd'"));
    assert_eq!(said.last().unwrap(), ") Tj ET \\ (flush Δж");
}

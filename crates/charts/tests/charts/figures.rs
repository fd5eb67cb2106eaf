//! Figures as SVG, PNG and CSV.

use std::sync::LazyLock;

use flushlab_charts::Source::{Measured, Published, Simulated};
use flushlab_charts::{
    Axis, ChartError, Figure, Kind, Medium, Panel, Point, Position, Scale, Series, csv_text_cell,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rustybuzz::{Face, UnicodeBuffer};

use crate::samples::{self, MARKUP, MEDIA, curve, panel};

static REGULAR: LazyLock<Face> =
    LazyLock::new(|| Face::from_slice(dejavu::sans::regular(), 0).unwrap());
static BOLD: LazyLock<Face> = LazyLock::new(|| Face::from_slice(dejavu::sans::bold(), 0).unwrap());

/// Each line of text in an SVG, with the left, top, right and bottom of its ink.
pub(crate) fn texts(svg: &str) -> Vec<(String, [f32; 4])> {
    let document = roxmltree::Document::parse(svg).unwrap();
    let measure = |node: roxmltree::Node| {
        let number = |name| node.attribute(name).unwrap().parse::<f32>().unwrap();
        let (text, x, y, size) =
            (node.text().unwrap().trim(), number("x"), number("y"), number("font-size"));
        let face = if node.has_attribute("font-weight") { &BOLD } else { &REGULAR };
        let mut buffer = UnicodeBuffer::new();
        buffer.push_str(text);
        let glyphs = rustybuzz::shape(face, &[], buffer);
        let units: i32 = glyphs.glyph_positions().iter().map(|glyph| glyph.x_advance).sum();
        let length = units as f32 * size / face.units_per_em() as f32;
        let before = match node.attribute("text-anchor").unwrap() {
            "start" => 0.0,
            "middle" => length / 2.0,
            _ => length,
        };
        let ink = match node.has_attribute("transform") {
            true => [x, y + before - length, x + size * 0.9, y + before],
            false => [x - before, y, x - before + length, y + size * 0.9],
        };
        (text.to_owned(), ink)
    };
    document.descendants().filter(|node| node.has_tag_name("text")).map(measure).collect()
}

pub(crate) fn says(figure: &Figure, wanted: &str) -> bool {
    texts(&figure.svg().unwrap()).iter().any(|(text, _)| text == wanted)
}

pub(crate) fn size(svg: &str) -> [u32; 2] {
    let document = roxmltree::Document::parse(svg).unwrap();
    ["width", "height"]
        .map(|name| document.root_element().attribute(name).unwrap().parse().unwrap())
}

/// The size in the units of [`texts`].
pub(crate) fn view(svg: &str) -> [f32; 2] {
    let document = roxmltree::Document::parse(svg).unwrap();
    let numbers = Vec::from_iter(document.root_element().attribute("viewBox").unwrap().split(' '));
    [2, 3].map(|nth| numbers[nth].parse().unwrap())
}

fn assert_legible(svg: &str) {
    let [width, height] = view(svg);
    let texts = texts(svg);
    for (index, (text, a)) in texts.iter().enumerate() {
        assert!(
            a[0] >= 0.0 && a[1] >= 0.0 && a[2] <= width && a[3] <= height,
            "{text:?} is clipped"
        );
        // A question mark stays with its point, wherever the data puts that.
        for (other, b) in texts[..index].iter().filter(|(other, _)| other != "?" && text != "?") {
            let apart = a[2] <= b[0] || b[2] <= a[0] || a[3] <= b[1] || b[3] <= a[1];
            assert!(apart, "{text:?} overlaps {other:?}");
        }
    }
}

fn single(kind: Kind, series: Vec<Series>) -> Figure {
    Figure::new("Title", vec![panel(kind, series)])
}

#[test]
fn no_text_is_clipped_or_overlaps() {
    for (_, figure) in samples::all() {
        for medium in MEDIA {
            assert_legible(&figure.clone().medium(medium).svg().unwrap());
        }
    }
}

#[test]
fn every_kind_names_its_sources_and_no_others() {
    for kind in [
        Kind::Lines,
        Kind::TimeSeries,
        Kind::Bars,
        Kind::StackedBars,
        Kind::Distribution,
        Kind::HeatMap,
    ] {
        for source in [Published, Simulated, Measured] {
            let svg = single(kind, vec![curve("head", source, 1.0)]).svg().unwrap();
            for other in [Published, Simulated, Measured] {
                assert_eq!(svg.contains(other.name()), other == source, "{kind:?} {source:?}");
            }
        }
    }
}

#[test]
fn the_legend_mentions_intervals_and_disputes_only_when_drawn() {
    let full =
        single(Kind::Lines, vec![curve("head", Simulated, 1.0), curve("head", Published, 1.0)]);
    assert!(says(&full, "simulated, with 95% interval") && says(&full, "published, disputed"));
    let bare = |source| Series::new("head", source, vec![Point::new(1.0, 1.0)]);
    let svg = single(Kind::Lines, vec![bare(Simulated), bare(Published)]).svg().unwrap();
    assert!(!svg.contains("interval") && !svg.contains("disputed"));
}

#[test]
fn a_line_passes_through_its_values_in_order_and_breaks_at_a_gap() {
    let values =
        [(2.0, Some(40.0)), (1.0, Some(20.0)), (3.0, None), (4.0, Some(0.0)), (5.0, Some(80.0))];
    let series = Series::new("", Simulated, values.map(|(x, y)| Point::new(x, y)).into());
    let svg = single(Kind::Lines, vec![series]).svg().unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let lines = document.descendants().filter(|node| node.attribute("stroke") == Some("#0072B2"));
    let heights = |line: roxmltree::Node| -> Vec<f32> {
        let pairs = line.attribute("points").unwrap().split_whitespace();
        pairs.map(|pair| pair.split_once(',').unwrap().1.parse().unwrap()).collect()
    };
    let lines: Vec<_> = lines.map(heights).collect();
    assert_eq!(lines.iter().map(Vec::len).collect::<Vec<_>>(), [2, 2]);
    for (label, height) in ["20", "40", "0", "80"].into_iter().zip(lines.concat()) {
        let (_, tick) = texts(&svg).into_iter().find(|(text, _)| text == label).unwrap();
        assert!((tick[1]..tick[3]).contains(&height), "{label}");
    }
}

#[test]
fn a_missing_bar_is_not_a_zero() {
    let points = vec![Point::new("a", None), Point::new("b", 61_249.0)];
    let figure = single(Kind::Bars, vec![Series::new("head", Measured, points)]);
    assert!(says(&figure, "n/a") && says(&figure, "61.2k"));
}

#[test]
fn the_png_is_twice_the_size_in_colour_and_repeatable() {
    let mut figure = single(Kind::Bars, vec![curve("head", Simulated, 1.0)]);
    figure.size = Some((500, 400));
    assert_eq!(size(&figure.svg().unwrap()), [500, 400]);
    let file = figure.png().unwrap();
    assert_eq!(file, figure.png().unwrap());
    let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut pixels).unwrap();
    assert_eq!((frame.width, frame.height), (1000, 800));
    assert!(pixels.chunks(4).filter(|pixel| *pixel == [0x00, 0x72, 0xb2, 0xff]).count() > 50_000);
}

#[test]
fn the_csv_has_every_point_with_its_source() {
    let points = vec![
        Point::new(8.0, -1.5).interval(-2.0, 1.0),
        Point::new("=1,2", f64::NAN).disputed(true),
    ];
    let mut figure = single(Kind::Lines, vec![Series::new("@a \"b\"", Published, points)]);
    figure.panels[0].y.label = "tps".to_owned();
    let expected = "panel,series,source,x_axis,x,y_axis,y,y_low,y_high,disputed\n\
        ,\"'@a \"\"b\"\"\",published,Clients,8,tps,-1.5,-2,1,false\n\
        ,\"'@a \"\"b\"\"\",published,Clients,\"'=1,2\",tps,,,,true\n";
    assert_eq!(figure.csv().unwrap(), expected);
    assert_eq!(["-1.5", "-1+2", " =x", "a=b"].map(csv_text_cell), ["-1.5", "'-1+2", "' =x", "a=b"]);
}

#[test]
fn markup_stays_text() {
    assert!(says(&Figure::new(MARKUP, Vec::new()), &MARKUP.replace(char::is_control, "\u{fffd}")));
}

#[test]
fn what_cannot_be_legible_is_refused() {
    let series = |count: usize| (0..count).map(|n| curve(&n.to_string(), Simulated, 1.0)).collect();
    let refused = |figure: Figure| matches!(figure.svg(), Err(ChartError::TooMany { .. }));
    assert!(refused(Figure::new("", vec![panel(Kind::Lines, Vec::new()); Figure::MAX_PANELS + 1])));
    assert!(refused(single(Kind::Lines, series(Figure::MAX_SERIES + 1))));
    assert!(refused(single(Kind::Bars, series(Figure::MAX_BARS / 4 + 1))));
    assert_legible(&single(Kind::Bars, series(Figure::MAX_BARS / 4)).svg().unwrap());
}

fn any_figure() -> impl Strategy<Value = Figure> {
    let number = || prop_oneof![4 => -10.0..1e5, 2 => select(vec![0.0, 1.0, 1.0 + 1e-8]), 1 => proptest::num::f64::ANY];
    let text = || prop_oneof![3 => "[ab]{0,2}", 1 => "[a-z <&\n\u{0}é-]{0,150}"];
    let axis = move || {
        let scales = select(vec![Scale::Linear, Scale::Zoomed, Scale::Log, Scale::Even]);
        (text(), scales).prop_map(|(label, scale)| Axis::new(label).scale(scale))
    };
    let x =
        prop_oneof![20 => number().prop_map(Position::from), 1 => text().prop_map(Position::from)];
    let point =
        (x, number(), number(), number(), any::<bool>()).prop_map(|(x, y, low, high, disputed)| {
            let point = Point::new(x, y).interval(low, high).disputed(disputed);
            if disputed { point } else { point.x_interval(low, high).label("a label") }
        });
    let series = (
        text(),
        text(),
        select(vec![Published, Simulated, Measured]),
        any::<bool>(),
        vec(point, 0..5),
    )
        .prop_map(|(label, group, source, dashed, points)| {
            Series::new(label, source, points).group(group).dashed(dashed)
        });
    let kinds = select(vec![
        Kind::Lines,
        Kind::TimeSeries,
        Kind::Bars,
        Kind::StackedBars,
        Kind::Distribution,
        Kind::HeatMap,
        Kind::Parity,
    ]);
    let panel = (kinds, axis(), axis(), vec(series, 0..4), text()).prop_map(
        |(kind, x, y, series, title)| Panel::new(kind, x, y, series).title(title).tolerance(0.1),
    );
    let layout = (proptest::option::of(0..5_usize), proptest::option::of((0..900_u32, 0..900_u32)));
    let medium = prop_oneof![3 => Just(Medium::Screen), 1 => select(MEDIA.to_vec())];
    (text(), vec(panel, 0..4), layout, medium).prop_map(|(title, panels, layout, medium)| {
        let mut figure = Figure::new(&title, panels).caption(title).medium(medium);
        (figure.columns, figure.size) = layout;
        figure
    })
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded(500))]
    #[test]
    fn any_figure_is_legible_svg(figure in any_figure()) {
        assert_legible(&figure.svg().unwrap());
    }
}

proptest! {
    #![proptest_config(seeded(6))]
    #[test]
    fn any_figure_is_a_png_and_a_pdf(figure in any_figure()) {
        prop_assert!(figure.pdf().unwrap().starts_with(b"%PDF"));
        prop_assert!(figure.png().unwrap().starts_with(b"\x89PNG"));
    }
}

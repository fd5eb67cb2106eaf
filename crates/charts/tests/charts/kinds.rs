//! Heat maps, parity plots and the colours of layers.

use std::collections::BTreeSet;

use flushlab_charts::Source::Simulated;
use flushlab_charts::{Axis, Figure, Kind, Panel, Point, Series, Shade};

use crate::figures::{says, texts};
use crate::samples;

/// The colour and the middle of each filled shape.
fn fills(svg: &str) -> Vec<(String, [f32; 2])> {
    let document = roxmltree::Document::parse(svg).unwrap();
    let fill = |node: roxmltree::Node| {
        let numbers = node.attribute("points").unwrap().split([' ', ',']);
        let numbers: Vec<f32> = numbers.filter_map(|number| number.parse().ok()).collect();
        let mean =
            |nth| numbers.iter().skip(nth).step_by(2).sum::<f32>() * 2.0 / numbers.len() as f32;
        (node.attribute("fill").unwrap().to_owned(), [mean(0), mean(1)])
    };
    document.descendants().filter(|node| node.has_tag_name("polygon")).map(fill).collect()
}

/// The middle of each text that says `wanted`.
fn places(svg: &str, wanted: &str) -> Vec<[f32; 2]> {
    let found = texts(svg).into_iter().filter(|(text, _)| text == wanted);
    found.map(|(_, ink)| [(ink[0] + ink[2]) / 2.0, (ink[1] + ink[3]) / 2.0]).collect()
}

#[test]
fn a_parity_point_stands_at_its_two_values_on_equal_axes() {
    let series = Series::new("", Simulated, vec![Point::new(20.0, 80.0).label("far off")]);
    let panel =
        Panel::new(Kind::Parity, Axis::new("measured"), Axis::new("simulated"), vec![series]);
    let figure = Figure::new("", vec![panel]);
    let svg = figure.svg().unwrap();
    let (_, [x, y]) = fills(&svg).into_iter().find(|(color, _)| color == "#0072B2").unwrap();
    // Each tick is written twice: on the y axis, and then on the x axis.
    assert!(
        (places(&svg, "20")[1][0] - x).abs() < 10.0 && (places(&svg, "80")[0][1] - y).abs() < 20.0
    );
    assert!(says(&figure, "far off") && !svg.contains("All values"));
}

#[test]
fn a_parity_figure_s_csv_has_both_intervals_and_the_labels() {
    let csv = Figure::new("", vec![samples::parity()]).csv().unwrap();
    let lines: Vec<_> = csv.lines().collect();
    assert!(lines[0].ends_with(",disputed,x_low,x_high,label"));
    assert!(lines[1].contains(",900,") && lines[1].ends_with(",1 clients"), "{}", lines[1]);
}

#[test]
fn a_heat_map_s_cell_has_its_value_its_place_and_a_colour_from_the_reference() {
    let mut panel = samples::heat_map();
    panel.series[0].points[0].y = Some(1.0);
    let svg = Figure::new("", vec![panel]).svg().unwrap();
    let [x, y] = places(&svg, "2.44")[0];
    assert!(
        (places(&svg, "192")[0][0] - x).abs() < 10.0 && (places(&svg, "8")[0][1] - y).abs() < 20.0
    );
    assert_eq!(places(&svg, "n/a").len(), 2);
    let cells = fills(&svg).split_off(fills(&svg).len() - 14);
    assert_eq!(cells[0].0, "#F7F7F7");
    assert_ne!(cells[13].0, cells[0].0);
}

#[test]
fn a_cell_within_the_noise_of_the_reference_has_no_colour() {
    let first_fill = |interval| {
        let mut panel = samples::heat_map();
        panel.series[0].points[0].y = Some(1.5);
        panel.series[0].points[0].interval = Some(interval);
        let fills = fills(&Figure::new("", vec![panel]).svg().unwrap());
        fills[fills.len() - 14].0.clone()
    };
    assert_eq!(first_fill((0.9, 2.5)), "#F7F7F7");
    assert_ne!(first_fill((1.4, 1.6)), "#F7F7F7");
}

#[test]
fn no_two_layers_look_alike() {
    let look = |nth| {
        let layer = Series::new("", Simulated, vec![Point::new(1.0, 1.0)]).shade(Shade::Color(nth));
        Figure::new("", vec![samples::panel(Kind::StackedBars, vec![layer])]).svg().unwrap()
    };
    assert_eq!((0..Shade::LAYERS).map(look).collect::<BTreeSet<_>>().len(), Shade::LAYERS);
}

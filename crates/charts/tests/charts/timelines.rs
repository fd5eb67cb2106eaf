//! Timelines, in each format and size.

use flushlab_charts::{ChartError, Lane, LaneSpan, Medium, Shade, Timeline, Tone};

const NAME: &str = "=<a> & \"b\"";

fn timeline(lanes: usize) -> Timeline {
    let mut lane = Lane::new(NAME);
    lane.stretches.push(LaneSpan::new(0.0, 60.0, "Held", Tone::Held).labelled("wide"));
    lane.stretches.push(LaneSpan::new(60.0, 60.1, "Held", Tone::Held).labelled("narrow"));
    let waits = (0..9).map(|n| {
        LaneSpan::new(70.0, 80.0 - n as f64, &format!("w{n}"), Tone::Wait(Shade::Color(n)))
    });
    lane.stretches.extend(waits);
    lane.commits.push(90.0);
    Timeline::new("<title>", 100.0, vec![vec![lane; lanes], Vec::new()])
}

#[test]
fn names_stay_text_and_what_has_no_room_is_left_to_the_csv() {
    let (svg, csv) = (timeline(1).svg().unwrap(), timeline(1).csv().unwrap());
    let document = roxmltree::Document::parse(&svg).unwrap();
    let texts = Vec::from_iter(document.descendants().filter_map(|n| Some(n.text()?.trim())));
    for shown in [NAME, "<title>", "wide", "w0", "w8", "Commit", "Simulated time (µs)"] {
        assert!(texts.contains(&shown), "{shown}");
    }
    assert!(!texts.contains(&"narrow"));
    assert!(csv.contains("\"'=<a> & \"\"b\"\"\",Held,60,60.1,narrow\n"), "{csv}");
    assert!(csv.ends_with(",Commit,90,90,\n"), "{csv}");
}

#[test]
fn a_slide_is_sixteen_to_nine_however_many_lanes_there_may_be() {
    let size = |lanes| {
        let mut timeline = timeline(lanes);
        timeline.medium = Medium::Slide;
        let svg = timeline.svg()?;
        let document = roxmltree::Document::parse(&svg).unwrap();
        Ok(["width", "height"]
            .map(|side| document.root_element().attribute(side).unwrap().to_owned()))
    };
    for lanes in [0, 3, Timeline::MAX_LANES] {
        assert_eq!(size(lanes), Ok(["1280", "720"].map(str::to_owned)));
    }
    assert!(matches!(size(Timeline::MAX_LANES + 1), Err(ChartError::TooMany { .. })));
}

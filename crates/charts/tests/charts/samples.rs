//! Figures of every kind, ordinary and awkward. Their numbers are made up.

use flushlab_charts::Source::{Measured, Published, Simulated};
use flushlab_charts::{Axis, Figure, Kind, Medium, Panel, Point, Scale, Series, Source};

pub(crate) const MARKUP: &str = "=<script>alert(\"1\" & '2')</script>\u{0}\u{1b}]]>{{ 7 }}";
pub(crate) const MEDIA: [Medium; 4] =
    [Medium::Screen, Medium::Paper, Medium::Column, Medium::Slide];
const CAPTION: &str = "Simulated on a machine of 2 sockets, seed 7, version 0.1.0. Fitted: the executor's \
    CPU time for each transaction, on the baseline's published rows.\nKnown miss: the gain at 72 clients.";

pub(crate) fn all() -> Vec<(&'static str, Figure)> {
    let figure = |title: &str, panels| Figure::new(title, panels).caption(CAPTION);
    let long = "a-variant-with-an-unreasonably-long-name ".repeat(6);
    let many = |name: &str| {
        (0..12).map(|n| curve(&format!("{name}{n}"), Simulated, 1.0 + f64::from(n) / 4.0)).collect()
    };
    let mut small = figure(&long, vec![throughput(Kind::Lines)]);
    small.size = Some((1, 1));
    let facets = (1..=9).map(|n| throughput(Kind::Lines).title(format!("Scale {}", n * 100)));
    vec![
        ("lines", figure("Does a mapped WAL raise throughput?", vec![throughput(Kind::Lines)])),
        ("bars", figure("Throughput by clients", vec![throughput(Kind::Bars)])),
        (
            "mixed",
            figure(
                "Where the time goes",
                vec![waits(), throughput(Kind::Lines).title("Throughput")],
            ),
        ),
        ("time", figure("Throughput from second to second", vec![over_time()])),
        ("parity", figure("Does the simulator predict this host?", vec![parity()])),
        (
            "heat",
            figure("Gain by sockets and clients", vec![heat_map(), heat_map().title("Again")]),
        ),
        ("nine", figure("Nine panels", facets.collect())),
        (
            "twelve",
            figure(
                "Twelve series",
                vec![panel(Kind::Lines, many("variant-")), panel(Kind::Bars, many("variant-"))],
            ),
        ),
        ("long", figure(&long, vec![named(Kind::Bars, &long, 4), named(Kind::Lines, &long, 14)])),
        ("edges", figure(MARKUP, edges())),
        ("small", small),
        ("empty", Figure::new("", Vec::new())),
    ]
}

pub(crate) fn panel(kind: Kind, series: Vec<Series>) -> Panel {
    Panel::new(kind, Axis::new("Clients"), Axis::new("Throughput (transactions/s)"), series)
}

pub(crate) fn curve(label: &str, source: Source, gain: f64) -> Series {
    let point = |clients: f64| {
        let tps = gain * 70_000.0 * clients / (clients + 20.0);
        match source {
            Published => Point::new(clients, tps).disputed(clients == 36.0),
            _ => Point::new(clients, tps).interval(tps * 0.96, tps * 1.04),
        }
    };
    Series::new(label, source, [8.0, 18.0, 36.0, 72.0].map(point).into())
}

fn throughput(kind: Kind) -> Panel {
    let ablation = |label, gain| curve(label, Simulated, gain).group("mmap").dashed(true);
    let series = vec![
        curve("fdatasync", Simulated, 1.0),
        curve("fdatasync", Published, 1.01),
        curve("fdatasync", Measured, 0.4),
        curve("mmap", Simulated, 1.3),
        curve("mmap", Published, 1.42),
        ablation("mmap without populate", 0.8),
        ablation("mmap without lazy unmap", 1.15),
        curve("direct", Published, 0.6),
    ];
    panel(kind, series)
}

fn waits() -> Panel {
    let shares = [
        ("CPU", 41.0),
        ("WALWrite", 27.5),
        ("XactSLRU", 19.0),
        ("ProcArray", 10.5),
        ("other", 2.0),
    ];
    let layer = |source, (event, share): (&str, f64)| {
        let points =
            ["head\n36", "head\n72", "group-update\n72"].map(|name| Point::new(name, share));
        Series::new(event, source, points.into())
    };
    let series = [Simulated, Published]
        .into_iter()
        .flat_map(|source| shares.map(|share| layer(source, share)));
    let (x, y) = (Axis::new("Variant and clients"), Axis::new("Share of samples (%)"));
    Panel::new(Kind::StackedBars, x, y, series.collect()).title("Wait events")
}

fn over_time() -> Panel {
    let series = |label, level: f64| {
        let tps = |second: u32| level - f64::from(second % 300 * 40 + second * second % 97 * 30);
        Series::new(
            label,
            Simulated,
            (0..1800).map(|second| Point::new(f64::from(second), tps(second))).collect(),
        )
    };
    let x = Axis::new("Time (s)");
    Panel::new(
        Kind::TimeSeries,
        x,
        Axis::new("Throughput (tps)"),
        vec![series("head", 40e3), series("mmap", 58e3)],
    )
}

pub(crate) fn parity() -> Panel {
    let series = |(label, gain, is_fitted): (&str, f64, bool)| {
        let point = |clients: f64| {
            let (measured, predicted) = (900.0 * clients, 900.0 * clients * gain);
            Point::new(measured, predicted)
                .x_interval(measured * 0.9, measured * 1.1)
                .interval(predicted * 0.95, predicted * 1.05)
                .label(format!("{clients:.0} clients"))
        };
        let points = [1.0, 4.0, 16.0].map(|clients| point(clients * gain * gain)).into();
        Series::new(label, Simulated, points).dashed(is_fitted)
    };
    let all = [("fdatasync", 1.0, true), ("mmap", 1.4, false), ("direct", 0.85, false)];
    let y = Axis::new("Simulated throughput (tps)").scale(Scale::Log);
    Panel::new(Kind::Parity, Axis::new("Measured throughput (tps)"), y, all.map(series).into())
        .tolerance(0.2)
}

pub(crate) fn heat_map() -> Panel {
    let row = |sockets: f64| {
        let gain = |clients: f64| (clients > sockets).then(|| 0.9 + sockets * clients / 1000.0);
        let cells = [4.0, 16.0, 64.0, 192.0].map(|clients| Point::new(clients, gain(clients)));
        Series::new(sockets.to_string(), Simulated, cells.into())
    };
    let rows = [1.0, 2.0, 4.0, 8.0].map(row).into();
    let mut panel = Panel::new(Kind::HeatMap, Axis::new("Clients"), Axis::new("Gain"), rows);
    panel.row_label = "Sockets".to_owned();
    panel.reference(1.0)
}

fn named(kind: Kind, name: &str, count: u32) -> Panel {
    let points =
        (0..count).map(|n| Point::new(format!("{name}{n}"), f64::from(n) * 1234.5)).collect();
    Panel::new(kind, Axis::new(name), Axis::new(name), vec![Series::new(name, Measured, points)])
        .title(name)
}

fn edges() -> Vec<Panel> {
    let of = |title: &str, kind, scale, values: &[f64]| {
        let point = |(index, &y): (usize, &f64)| {
            Point::new(f64::from(1 << (2 * index)), y).interval(y * 0.9, y * 1.1)
        };
        let series =
            vec![Series::new(MARKUP, Simulated, values.iter().enumerate().map(point).collect())];
        Panel::new(kind, Axis::new("x").scale(scale), Axis::new(title).scale(scale), series)
            .title(title)
    };
    vec![
        of("One point", Kind::Lines, Scale::Linear, &[3.0]),
        of("Gaps", Kind::Lines, Scale::Even, &[1.0, f64::NAN, 2.0, 3.0, f64::INFINITY, 4.0]),
        of("Zeros", Kind::Lines, Scale::Log, &[0.0; 3]),
        of("Logarithmic", Kind::Lines, Scale::Log, &[0.02, 1.0, 30.0, 500.0, 2e4, 3e6]),
        of("Ratio", Kind::Lines, Scale::Zoomed, &[1.02, 1.1, 1.25]).reference(1.0),
        of("Signs", Kind::Bars, Scale::Linear, &[-4.0, 0.0, f64::NAN, 9.0]),
        of("Nothing", Kind::Lines, Scale::Linear, &[]),
        of("Huge", Kind::Bars, Scale::Linear, &[1e200, 3e201]),
        of("Stacks", Kind::StackedBars, Scale::Linear, &[0.0, f64::NAN, 0.5]),
    ]
}

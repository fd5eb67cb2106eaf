//! Figures of every kind, and figures from saved results.

use std::collections::BTreeMap;
use std::fs;

use flushlab_lab::Plan;
use flushlab_measure::{Measurement, Record, RecordedPoint, Source};
use flushlab_report::{PlotOptions, Report, Saved};
use flushlab_settings::Value;

use crate::mock::{Bench, Mock, TWO_PATHS};

const PUBLISHED: &str = "[[published]]\nauthor = 'A mock'\n\
    rows = [{ variant = 'slow', workload.clients = 50, tps = 250000 }]\n\
    [[claims]]\nid = 'faster'\ntext = 'Slow is faster'\nwhere = { variant = 'slow' }\n\
    relative_to = 'baseline'\nmin = 1\nknown_miss = 'It is not'\n";

fn save(bench: &Bench, file: &str, flags: &str, out: &str) -> Saved {
    let study = bench.study(file, flags).unwrap();
    let target = Mock(study.source());
    let plan = Plan::new(study, &target).unwrap();
    let folder = flushlab_report::folder_for_plan(&bench.path(out), &plan).unwrap();
    flushlab_report::save(&folder, &Report::new(plan.run(&target, 1, &|| ()))).unwrap()
}

/// Results without pictures, which are slow to make.
fn record(bench: &Bench, flags: &str, name: &str) {
    bench.write(&format!("{name}/results.json"), bench.run_file("test.toml", flags, 1).to_json());
}

/// `flags` are `name=text` between spaces.
fn plot(bench: &Bench, inputs: &str, flags: &str, out: &str) -> Result<(), String> {
    let mut options = PlotOptions::default();
    for (name, text) in flags.split_whitespace().map(|flag| flag.split_once('=').unwrap()) {
        match name {
            "current" => options.current = true,
            "size" => options.size = Some(text.to_owned()),
            "from" => options.from = Some(bench.path(text).display().to_string()),
            "label" => options.labels.push(text.to_owned()),
            "format" => options.formats.push(text.to_owned()),
            _ => options.figure.push((name.to_owned(), text.to_owned())),
        }
    }
    let paths: Vec<_> = inputs.split(' ').map(|input| bench.path(input)).collect();
    let plot = flushlab_report::Plot::new(&bench.library, &paths, &options)
        .map_err(|error| error.to_string())?;
    plot.save(&bench.path(out)).map(drop).map_err(|error| error.to_string())
}

/// These columns of each row of the one figure that `flags` ask for.
fn drawn(bench: &Bench, inputs: &str, flags: &str, columns: &str) -> Vec<String> {
    plot(bench, inputs, &format!("{flags} name=it format=svg"), "plots").unwrap();
    let mut reader = csv::Reader::from_path(bench.path("plots/it.csv")).unwrap();
    let rows = reader.deserialize::<BTreeMap<String, String>>().map(Result::unwrap);
    rows.map(|row| columns.split(' ').map(|c| &row[c][..]).collect::<Vec<_>>().join("|")).collect()
}

fn files(bench: &Bench, folder: &str) -> BTreeMap<String, Vec<u8>> {
    let paths = fs::read_dir(bench.path(folder)).unwrap().map(|entry| entry.unwrap().path());
    let name = |path: &std::path::Path| path.file_name().unwrap().to_string_lossy().into_owned();
    paths.filter(|path| path.is_file()).map(|path| (name(&path), fs::read(path).unwrap())).collect()
}

#[test]
fn a_report_is_redrawn_byte_for_byte_from_its_results_alone() {
    let bench = Bench::new(&format!(
        "[base]\nworkload.noise = 0.05\n{TWO_PATHS}[variants.absent]\nworkload.path = 'absent'\n\
         [ablations.free]\nset.hardware.cpu.fault = '0ns'\n{PUBLISHED}"
    ));
    bench.write("zebra.toml", "headline = true\nmetrics = ['extra']");
    let saved =
        [save(&bench, "test.toml", "", "a/test"), save(&bench, "zebra.toml", "", "a/zebra")];
    flushlab_report::save_index(
        &flushlab_report::folder_for_index(&bench.path("a")).unwrap(),
        &saved,
    )
    .unwrap();
    for name in ["test", "zebra"] {
        bench.write(
            &format!("b/{name}/results.json"),
            bench.read(&format!("a/{name}/results.json")),
        );
        fs::remove_file(bench.path(&format!("{name}.toml"))).unwrap();
    }
    plot(&bench, "b", "", "c").unwrap();
    for folder in ["", "/test", "/zebra"] {
        let [run, redrawn] = ["a", "c"].map(|report| {
            let mut files = files(&bench, &format!("{report}{folder}"));
            // Where the experiment's file was is no part of the results.
            files.retain(|name, _| !name.starts_with(".flushlab-"));
            files
        });
        assert!(run.keys().eq(redrawn.keys()));
        run.iter().for_each(|(name, bytes)| assert!(*bytes == redrawn[name], "{folder}/{name}"));
    }
    assert!(
        bench.read("c/index.html").contains("It is not") && bench.path("c/test/tps.pdf").exists()
    );
}

#[test]
fn current_takes_new_figures_and_refuses_new_settings() {
    let bench = Bench::new("metrics = ['extra']");
    save(&bench, "test.toml", "", "out");
    bench.write("test.toml", "[[figures]]\nname = 'new'");
    plot(&bench, "out", "current=", "out").unwrap();
    save(&bench, "test.toml", "", "rerun");
    assert!(
        files(&bench, "out") == files(&bench, "rerun") && !bench.path("out/extra.svg").exists()
    );
    bench.write("test.toml", "[base]\nworkload.cpu = '1ms'");
    let error = plot(&bench, "out", "current=", "out").unwrap_err();
    assert!(error.contains("workload.cpu was 100us and is now 1ms"), "{error}");
}

#[test]
fn results_still_fit_after_a_default_has_changed() {
    let bench = Bench::new("");
    record(&bench, "", "all/old");
    let json = bench.read("all/old/results.json").replace("100us", "90us");
    bench.write("all/old/results.json", &json);
    plot(&bench, "all", "", "again").unwrap();
    assert!(json.contains("90us") && bench.read("again/old/results.json") == json);
}

#[test]
fn results_that_no_longer_fit_are_drawn_alone_but_not_into_a_report() {
    let bench = Bench::new("[base]\nworkload.cpu = '100us'");
    record(&bench, "", "all/old");
    // The double quotes change the recorded setting, and spare the experiment's own text.
    let json = bench.read("all/old/results.json").replace("\"100us\"", "\"90us\"");
    bench.write("all/old/results.json", json);
    assert_eq!(drawn(&bench, "all/old", "", "y"), ["10000"]);
    let error = plot(&bench, "all", "", "again").unwrap_err();
    assert!(error.contains("workload.cpu was 90us and is now 100us"), "{error}");
}

#[test]
fn plotting_loses_no_results() {
    let bench = Bench::new("metrics = ['extra']");
    save(&bench, "test.toml", "", "out");
    let before = files(&bench, "out");
    plot(&bench, "out", "name=mine format=pdf", "out").unwrap();
    record(&bench, "--seed 2", "other");
    assert!(plot(&bench, "other", "", "out").unwrap_err().contains("holds other results"));
    let after = files(&bench, "out");
    assert!(before.iter().all(|(name, bytes)| name.starts_with('.') || after[name] == *bytes));
    assert!(after.contains_key("mine.pdf") && !after.contains_key("mine.png"));
}

#[test]
fn a_ratio_leaves_the_baseline_out_and_pairs_its_repeats() {
    let bench = Bench::new(&format!("[base]\nworkload.noise = 0.05\n{TWO_PATHS}"));
    record(&bench, "", "a");
    // The seed moves both variants alike, so the paired interval has no width.
    let rows =
        drawn(&bench, "a", "kind=ratio metric=latency_mean_ms", "series x y y_low y_high y_axis");
    assert_eq!(
        (rows.len(), &rows[2][..]),
        (3, "slow|50|1.5|1.5|1.5|Mean latency relative to fast")
    );
    record(&bench, "--seed 2", "b");
    let rows = drawn(&bench, "a b", "kind=ratio relative_to=input=a", "y_low y y_high");
    let numbers: Vec<f64> = rows[0].split('|').map(|cell| cell.parse().unwrap()).collect();
    assert!(rows.len() == 6 && numbers[0] < numbers[1] && numbers[1] < numbers[2], "{rows:?}");
}

#[test]
fn a_ratio_can_be_drawn_as_a_change_in_percent() {
    let bench = Bench::new(TWO_PATHS);
    record(&bench, "", "a");
    let changes = drawn(&bench, "a", "kind=ratio metric=latency_mean_ms change=on", "y_axis y");
    assert_eq!(changes, [10, 20, 50].map(|y| format!("Mean latency: change from fast (%)|{y}")));
    assert!(plot(&bench, "a", "change=on", "b").unwrap_err().contains("`change` needs"));
}

#[test]
fn a_figure_about_an_ablation_is_drawn_only_if_that_ran() {
    let bench = Bench::new(&format!(
        "{TWO_PATHS}[ablations.free]\nset = {{ hardware.cpu.fault = '0ns' }}\n\
         [[figures]]\nname = 'cure'\nwhere = {{ ablation = ['none', 'free'] }}"
    ));
    for (flags, is_drawn) in [("", true), ("--only ablation=none", false)] {
        save(&bench, "test.toml", flags, "out");
        assert_eq!(bench.path("out/cure.svg").exists(), is_drawn);
    }
}

#[test]
fn a_heat_map_has_a_row_and_a_column_for_each_value() {
    let bench = Bench::new(TWO_PATHS);
    record(&bench, "--set hardware.cpu.fault=4us,1us", "a");
    let flags = "kind=heatmap metric=latency_mean_ms relative_to=baseline";
    let cells =
        ["1 µs|10|1.1", "1 µs|20|1.2", "1 µs|50|1.5", "4 µs|10|1.4", "4 µs|20|1.8", "4 µs|50|3"];
    assert_eq!(drawn(&bench, "a", flags, "series x y"), cells);
    let turned = drawn(&bench, "a", &format!("{flags} y=workload.clients"), "panel series x y");
    assert_eq!(turned[0], "slow|10|4 µs|1.4");
}

#[test]
fn an_overlay_tells_sources_and_inputs_apart_and_pairs_their_points() {
    let bench = Bench::new(&format!("{TWO_PATHS}{PUBLISHED}"));
    record(&bench, "", "sim");
    bench.write("test.toml", format!("[base]\nworkload.cpu = '200us'\n{TWO_PATHS}"));
    record(&bench, "--native --only workload.clients=50", "real");
    record(&bench, "", "dear");
    let at_50 = "where=workload.clients=50 where=variant=slow x=workload.clients";
    assert_eq!(
        drawn(&bench, "sim real", at_50, "series source y"),
        ["slow|simulated|333333.3333", "slow|published|250000", "slow|measured|200000"]
    );
    assert!(bench.read("plots/it.caption.txt").contains("CPU (100 µs against 200 µs)"));
    assert_eq!(drawn(&bench, "sim dear", at_50, "series")[2], "slow, dear");
    assert_eq!(
        drawn(&bench, "sim real", &format!("{at_50} label=A label=B"), "series")[2],
        "slow, B"
    );
    assert_eq!(
        drawn(&bench, "sim real", "kind=parity", "series x y"),
        ["fast|250000|500000", "slow|200000|333333.3333", "slow|250000|333333.3333"]
    );
    let caption = bench.read("plots/it.caption.txt");
    assert!(caption.contains("against measured: the error is 83.3% on average"), "{caption}");
}

#[test]
fn imported_results_are_drawn_by_their_own_keys_and_metrics() {
    let (bench, mut record) = (Bench::new(""), Record::new("fio", "A disk", Source::Imported));
    for depth in [1, 8] {
        let mut run = Measurement::default();
        run.metrics.insert("sync_wait_ms".to_owned(), depth as f64);
        run.latency_histogram = vec![(1_000_000, 9_500), (7_000_000, 480), (50_000_000, 20)];
        let mut point = RecordedPoint::new("disk", [Ok(run)]);
        point.settings.insert("depth".to_owned(), Value::Count(depth));
        record.push(point);
    }
    bench.write("a/results.json", record.to_json());
    let rows = drawn(&bench, "a", "x=depth", "source y_axis x y");
    assert_eq!(rows, ["measured|Sync wait (ms)|1|1", "measured|Sync wait (ms)|8|8"]);
    let tail = drawn(&bench, "a", "kind=latency where=depth=8", "y x");
    for percentile in ["50|1", "1|7", "0.1|50"] {
        assert!(tail.iter().any(|row| row == percentile), "{tail:?}");
    }
    bench.write("mine.toml", "[[figures]]\nname = 'mine'\nmetric = 'sync_wait_ms'\nsize = 'slide'");
    plot(&bench, "a", "from=mine.toml format=svg", "plots").unwrap();
    assert!(bench.read("plots/mine.svg").contains("width=\"1280\" height=\"720\""));
}

#[test]
fn a_caption_counts_the_fitted_constants_of_the_machine() {
    let bench = Bench::new("machine = 'box.toml'");
    bench.write("box.toml", "[cpu]\nfault = { value = '3us', fitted = 'in another study' }");
    for (flags, is_named) in
        [("", true), ("--native", false), ("--set hardware.cpu.fault=2us", false)]
    {
        record(&bench, flags, "a");
        drawn(&bench, "a", "", "y");
        let caption = bench.read("plots/it.caption.txt");
        assert_eq!(caption.contains("Depends on 1 fitted constant,"), is_named, "{caption}");
    }
}

#[test]
fn a_wait_event_keeps_its_colour_among_other_events() {
    let bench = Bench::new("");
    let colour = |events: &[(&str, f64)]| {
        let (mut record, mut run) =
            (Record::new("a", "A", Source::Imported), Measurement::default());
        for &(event, share) in events {
            let mut wait = flushlab_measure::Wait::default();
            (wait.wait_event_type, wait.wait_event) = ("LWLock".to_owned(), event.to_owned());
            wait.share = share;
            run.waits.push(wait);
        }
        record.push(RecordedPoint::new("head", [Ok(run)]));
        bench.write("a/results.json", record.to_json());
        drawn(&bench, "a", "kind=waits", "y");
        let svg = bench.read("plots/it.svg");
        let swatch = |event: &str| {
            let before = &svg[..svg.find(&format!("LWLock:{event}")).unwrap()];
            before[before.rfind("<polygon").unwrap()..].split("fill=").nth(1).unwrap()[..9]
                .to_owned()
        };
        ["WALInsert", "Mine"].map(swatch)
    };
    let first = colour(&[("WALInsert", 0.6), ("Mine", 0.3)]);
    assert_eq!(first, colour(&[("XactSLRU", 0.5), ("Mine", 0.2), ("WALInsert", 0.1)]));
}

#[test]
fn what_cannot_be_drawn_is_refused_by_name() {
    let bench = Bench::new(TWO_PATHS);
    record(&bench, "", "a");
    bench.write("bad/results.json", "{");
    let cases = [
        ("a", "metric=tsp", "--metric tsp: there is no metric"),
        ("a", "metric=fpi_per_txn", "nothing to draw"),
        ("a", "where=workload.clients=7", "no point has workload.clients=7"),
        ("a", "where=variant", "expected KEY=VALUE"),
        ("a", "kind=parity", "published or measured"),
        ("a", "kind=latency", "histogram"),
        ("a", "y=variant", "only a heatmap"),
        ("a", "size=a4", "--size a4"),
        ("a", "format=gif", "--format gif"),
        ("a", "name=results", "is a result file"),
        ("a", "from=test.toml", "has 0"),
        ("a a", "", "named twice"),
        ("a", "label=x label=y", "each of the 1 inputs"),
        ("bad", "", "not a results.json"),
    ];
    for (inputs, flags, cause) in cases {
        let error = plot(&bench, inputs, flags, "plots").unwrap_err();
        assert!(error.contains(cause), "{flags}: {error}");
    }
    assert!(!bench.path("plots").exists());
}

#[test]
fn markup_in_a_title_or_a_variant_stays_text() {
    let bench = Bench::new(
        "title = \"=<b>T&'\\\"\"\nmetrics = ['extra']\n[variants.\"=<i>V&'\\\"\"]\n[variants.plain]\n\
         [sweep]\nworkload.clients = [1, 2]",
    );
    save(&bench, "test.toml", "", "out");
    for file in ["extra.svg", "index.html"] {
        let text = bench.read(&format!("out/{file}"));
        assert!(text.contains("=&lt;b&gt;T&amp;") && text.contains("=&lt;i&gt;V&amp;"), "{file}");
        assert!(!text.contains("<b>") && !text.contains("<i>"), "{file}");
    }
    for file in ["extra.csv", "results.csv", "waits.csv"] {
        assert!(bench.read(&format!("out/{file}")).contains("\"'=<i>V&'\"\"\""), "{file}");
    }
    let pdf = fs::read(bench.path("out/extra.pdf")).unwrap();
    assert!(String::from_utf8_lossy(&pdf).contains("/Title(=<b>T&'\")"));
}

//! What is written, and that it can be had again.

use std::collections::BTreeMap;
use std::fs;

use flushlab_measure::Source;
use flushlab_report::Report;

use crate::mock::{Bench, Mock, TWO_PATHS};

fn noisy() -> String {
    format!("[base]\nworkload.noise = 0.05\n{TWO_PATHS}")
}

fn save(bench: &Bench, flags: &str) {
    let plan = bench.plan(flags).unwrap();
    let folder = flushlab_report::folder_for_plan(&bench.path("out"), &plan).unwrap();
    flushlab_report::save(&folder, &Report::new(plan.run(&Mock(Source::Sim), 2, &|| ()))).unwrap();
}

fn rows(bench: &Bench, file: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_path(bench.path(file)).unwrap().deserialize().map(Result::unwrap).collect()
}

#[test]
fn the_seed_decides_the_numbers_and_jobs_and_only_do_not() {
    let bench = Bench::new(&noisy());
    assert_eq!(
        bench.run_file("test.toml", "", 1).to_json(),
        bench.run_file("test.toml", "", 5).to_json()
    );
    let last = &bench.json("")["points"][5]["runs"];
    assert_eq!(
        &bench.json("--only variant=slow --only workload.clients=50")["points"][0]["runs"],
        last
    );
    assert_ne!(&bench.json("--seed 2")["points"][5]["runs"], last);
    assert_ne!(last[0]["metrics"], last[1]["metrics"]);
}

#[test]
fn a_rerun_needs_no_other_file_and_gives_the_same_bytes() {
    let bench = Bench::new(&format!("machine = 'mine.toml'\n{}", noisy()));
    bench.write("mine.toml", "[cpu]\nfault = '3us'");
    let first = bench
        .run_file("test.toml", "--seed 9 --set workload.cpu=1ms,2ms --only variant=slow", 1)
        .to_json();
    bench.write("results.json", &first);
    fs::remove_file(bench.path("test.toml")).unwrap();
    fs::remove_file(bench.path("mine.toml")).unwrap();
    assert_eq!(bench.run_file("results.json", "", 2).to_json(), first);
    bench.write("results.json", first.replacen("\"format\": 1", "\"format\": 2", 1));
    assert!(bench.study("results.json", "").unwrap_err().to_string().contains("format 2"));
}

#[test]
fn a_panic_or_a_refusal_loses_no_other_point() {
    let bench = Bench::new("[sweep]\nworkload.path = ['broken', 'absent', 'fast']");
    save(&bench, "");
    let rows = rows(&bench, "out/results.csv");
    let cells: Vec<_> = rows.iter().map(|row| (&row["status"][..], &row["tps"][..])).collect();
    assert_eq!(cells, [("failed", ""), ("unsupported", ""), ("ok", "10000")]);
    let failed = bench.run_file("test.toml", "", 2).failed_points();
    assert_eq!(
        failed,
        ["workload.path=broken variant=default failed: panicked: the path is broken"]
    );
}

#[test]
fn tables_hold_plain_units_and_keep_ablations_apart() {
    let bench = Bench::new(
        "[variants.'=SUM(A1)']\nworkload.path = 'slow'\n[ablations.free]\nset = { hardware.cpu.fault = '0' }",
    );
    save(&bench, "--set workload.cpu=99us --set run.repeats=1");
    let [row] = &rows(&bench, "out/results.csv")[..] else { panic!("expected one row") };
    let columns =
        ["workload.cpu", "tps", "tps_ci95_low", "fpi_per_txn", "extra", "shrink", "source"];
    assert_eq!(columns.map(|column| &row[column][..]), ["99000", "10000", "", "", "7", "4", "sim"]);
    assert!(!row["variant"].starts_with('=') && row["variant"].ends_with("=SUM(A1)"));
    assert_eq!(rows(&bench, "out/ablations.csv")[0]["tps"], "10101.0101");
    assert_eq!(rows(&bench, "out/waits.csv")[0]["share"], "0.01");
    assert_eq!(rows(&bench, "out/series.csv")[0]["tps"], "10000");
    assert_eq!(rows(&bench, "out/runs.csv").len(), 1);
}

#[test]
fn figures_sort_points_into_panels_series_and_positions() {
    let figures = "[cases.a]\n[cases.b]\n\
        [[figures]]\nname = 'ratio'\nmetric = 'latency_mean_ms'\nrelative_to = 'baseline'\n\
        [[figures]]\nname = 'bars'\nkind = 'bars'\nmetrics = ['extra', 'tps']\nwhere = { workload.clients = 10 }";
    let bench = Bench::new(&format!("{TWO_PATHS}{figures}"));
    save(&bench, "");
    let last = |file| {
        let rows = rows(&bench, file);
        (
            rows.len(),
            ["panel", "series", "x", "y"]
                .map(|column| rows[rows.len() - 1][column].clone())
                .join("|"),
        )
    };
    assert_eq!(last("out/ratio.csv"), (12, "b|slow|50|1.5".to_owned()));
    assert_eq!(
        last("out/bars.csv"),
        (8, "b|slow|Throughput (transactions/s)|90909.09091".to_owned())
    );
    assert!(bench.read("out/bars.caption.txt").contains("Simulated on skylake-2s"));
}

#[test]
fn only_flushlabs_own_files_are_replaced_or_removed() {
    let bench = Bench::new("");
    bench.write("out/index.html", "mine");
    let error =
        flushlab_report::folder_for_plan(&bench.path("out"), &bench.plan("").unwrap()).unwrap_err();
    assert!(error.to_string().contains("index.html is there"), "{error}");
    fs::rename(bench.path("out/index.html"), bench.path("out/notes.html")).unwrap();
    save(&bench, "");
    assert!(bench.path("out/tps.svg").exists());
    bench.write("test.toml", "metrics = ['extra']");
    save(&bench, "");
    assert!(bench.path("out/extra.svg").exists() && !bench.path("out/tps.svg").exists());
    assert_eq!(bench.read("out/notes.html"), "mine");
}

#[test]
fn a_key_with_one_value_is_told_once() {
    let bench = Bench::new(&format!("metrics = ['tps', 'tps_vs_baseline']\n{TWO_PATHS}"));
    let flags = "--set run.repeats=1 --set hardware.cpu.fault=2us";
    let folder =
        flushlab_report::folder_for_plan(&bench.path("out"), &bench.plan(flags).unwrap()).unwrap();
    let results = bench.run_file("test.toml", flags, 1);
    flushlab_report::save(&folder, &results).unwrap();
    assert!(!results.to_string().contains("run.repeats"), "{results}");
    let caption = bench.read("out/tps_vs_baseline.caption.txt");
    assert!(caption.contains("With CPU fault 2 µs."), "{caption}");
}

#[test]
fn a_metric_can_place_points_along_x() {
    let figure =
        "[[figures]]\nname = 'it'\nx_metric = 'latency_mean_ms'\nwhere = { variant = 'slow' }";
    let bench = Bench::new(&format!("{TWO_PATHS}\n{figure}"));
    save(&bench, "");
    let places: Vec<_> = rows(&bench, "out/it.csv").iter().map(|row| row["x"].clone()).collect();
    assert_eq!(places, ["0.11", "0.12", "0.15"]);
    assert!(
        Bench::new(&format!("{TWO_PATHS}\n{figure}\nkind = 'bars'")).error("").contains("x_metric")
    );
}

#[test]
fn measurements_that_arrive_during_a_simulation_survive_it() {
    let bench = Bench::new("");
    let [simulated, measured] = ["", "--native"].map(|flags| bench.run_file("test.toml", flags, 1));
    let open = |plan| flushlab_report::folder_for_plan(&bench.path("out"), plan).unwrap();
    let (slow, fast) = (open(&simulated.plan), open(&measured.plan));
    flushlab_report::save(&fast, &measured).unwrap();
    flushlab_report::save(&fast, &measured).unwrap();
    assert_eq!(fast.earlier(), None, "the same bytes replace nothing");
    flushlab_report::save(&slow, &simulated).unwrap();
    assert_eq!(slow.earlier(), Some(&*bench.path("out/earlier/1")));
    assert_eq!(bench.read("out/earlier/1/results.json"), measured.to_json());
    save(&bench, "--seed 2");
    assert!(!bench.path("out/earlier/2").exists(), "a simulation can be had again");
}

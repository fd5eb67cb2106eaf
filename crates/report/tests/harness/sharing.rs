//! Result files hold no absolute path, and can still be run and drawn again.

use std::collections::BTreeMap;
use std::fs;

use flushlab_lab::Plan;
use flushlab_measure::{Control, Prepared, Refusal, RunResult, Source, Target};
use flushlab_report::{PlotOptions, Report};
use flushlab_settings::Settings;

use crate::mock::{Bench, Mock};

const MODEL: &str = "hardware.wal_device.model";

/// Opens the file that a setting names, as the PostgreSQL target does, and speaks of its path.
struct Talkative;

impl Target for Talkative {
    fn source(&self) -> Source {
        Source::Sim
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        let mut prepared = Mock(Source::Sim).prepare(settings)?;
        prepared.notes.push(format!("It uses {}.", settings.get(MODEL).unwrap()));
        Ok(prepared)
    }

    fn run(&self, settings: &Settings, seed: u64, control: &Control) -> RunResult {
        let path = settings.get(MODEL).unwrap().to_string();
        let text = fs::read_to_string(&path).expect("the target is given the real path");
        if text.contains("broken") {
            return Err(format!("cannot use {path}: it is broken").into());
        }
        let mut measurement = Mock(Source::Sim).run(settings, seed, control)?;
        measurement.warnings.push(format!("{path} is slow.").into());
        Ok(measurement)
    }

    fn host(&self) -> BTreeMap<String, String> {
        [("mount options".to_owned(), "rw,upperdir=/var/private/diff".to_owned())].into()
    }
}

/// An experiment that names files in every way that there is.
fn bench() -> Bench {
    let bench = Bench::new("");
    let root = bench.path("").display().to_string();
    let devices = ["one", "it's two", "three"].map(|name| format!("{root}{name}/d.toml"));
    bench.write(
        "lab/test.toml",
        format!(
            "# Copied from {root}old/test.toml.\nmachine = 'machines/m.toml'\n\
             [base]\nrun.repeats = 1\n[sweep]\nworkload.clients = [1, 2]\n{MODEL} = {devices:?}"
        ),
    );
    bench.write("lab/machines/m.toml", format!("extends = '{root}other/m.toml'"));
    bench.write("other/m.toml", "[cpu]\nfault = '3us'");
    bench.write("one/d.toml", "[device]\ndepth = 1");
    bench.write("it's two/d.toml", "[device]\ndepth = 2");
    bench.write("three/d.toml", "title = 'broken'");
    bench
}

fn run(bench: &Bench, file: &str, out: &str) {
    let plan = Plan::new(bench.study(file, "").unwrap(), &Talkative).unwrap();
    assert!(!plan.notes().concat().contains("The results record"), "{:?}", plan.notes());
    let folder = flushlab_report::folder_for_plan(&bench.path(out), &plan).unwrap();
    flushlab_report::save(&folder, &Report::new(plan.run(&Talkative, 1, &|| ()))).unwrap();
}

fn plot(bench: &Bench, inputs: &[&str], is_current: bool, out: &str) {
    let options = PlotOptions { current: is_current, ..PlotOptions::default() };
    let inputs = Vec::from_iter(inputs.iter().map(|input| bench.path(input)));
    flushlab_report::Plot::new(&bench.library, &inputs, &options)
        .unwrap()
        .save(&bench.path(out))
        .unwrap();
}

#[track_caller]
fn assert_no_paths(bench: &Bench, folder: &str) {
    let root = bench.path("");
    let root = root.file_name().unwrap().to_str().unwrap().trim_start_matches('.');
    for entry in fs::read_dir(bench.path(folder)).unwrap().map(Result::unwrap) {
        let bytes = fs::read(entry.path()).unwrap();
        let name = entry.file_name().into_string().unwrap();
        let text = format!("{name} {}", String::from_utf8_lossy(&bytes));
        assert!(!text.contains(root) && !text.contains("/var/private"), "{folder}/{name}");
    }
}

#[test]
fn no_file_has_an_absolute_path_and_a_rerun_gives_the_same_bytes() {
    let bench = bench();
    run(&bench, "lab/test.toml", "a/out");
    assert_no_paths(&bench, "a/out");
    let table = bench.read("a/out/results.csv");
    for kept in [",.../one/d.toml,", ",.../it's two/d.toml,", "cannot use .../three/d.toml: it is"]
    {
        assert!(table.contains(kept), "{kept} in {table}");
    }

    plot(&bench, &["a/out"], true, "current");
    assert_eq!(bench.read("current/results.json"), bench.read("a/out/results.json"));
    fs::remove_dir_all(bench.path("lab")).unwrap();
    fs::remove_dir_all(bench.path("other")).unwrap();
    run(&bench, "a/out/results.json", "b/out");
    assert_eq!(bench.read("b/out/results.json"), bench.read("a/out/results.json"));
    plot(&bench, &["a/out", "b/out"], false, "both");
    ["current", "b/out", "both"].iter().for_each(|folder| assert_no_paths(&bench, folder));
}

#[test]
fn results_that_were_passed_on_alone_are_simulated_again() {
    let bench = bench();
    let first = bench.run_file("lab/test.toml", "--machine other/m.toml", 1).to_json();
    let elsewhere = Bench::new("");
    elsewhere.write("results.json", &first);
    drop(bench);
    assert_eq!(elsewhere.run_file("results.json", "", 1).to_json(), first);
}

#[test]
fn results_of_the_first_release_are_run_and_drawn_without_their_paths() {
    let bench = Bench::new("machine = 'm.toml'\n[variants.a]\n[variants.b]");
    bench.write("m.toml", "[cpu]\nfault = '3us'");
    let new = bench.run_file("test.toml", "--machine m.toml", 1).to_json();
    let old = new.replace(".../", "/home/somebody/lab/");
    assert_ne!(old, new);
    bench.write("old/results.json", &old);
    assert_eq!(bench.run_file("old/results.json", "", 1).to_json(), new);
    plot(&bench, &["old"], false, "drawn");
    assert_eq!(bench.read("drawn/results.json"), old);
    assert!(!bench.read("drawn/index.html").contains("somebody"));
}

#[test]
fn figures_are_named_in_the_script_of_their_cases() {
    let bench = Bench::new(
        "[sweep]\nworkload.clients = [1, 2]\n[cases.'малый']\n[cases.'новый']\n\
         workload.cpu = '1ms'\n[variants.a]\nworkload.path = 'slow'",
    );
    let results = bench.run_file("test.toml", "", 1);
    flushlab_report::save(
        &flushlab_report::folder_for_plan(&bench.path("out"), &results.plan).unwrap(),
        &results,
    )
    .unwrap();
    for case in ["малый", "новый"] {
        assert!(bench.read(&format!("out/wait-events-{case}.caption.txt")).contains(case));
    }
}

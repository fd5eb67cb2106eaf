//! A difference that the repeats cannot tell from noise is no finding.

use flushlab_lab::Plan;
use flushlab_measure::{Control, Measurement, Prepared, Refusal, RunResult, Source, Target};
use flushlab_report::Report;
use flushlab_settings::{Section, Settings};

use crate::mock::{Bench, Path, Workload};

const EXPERIMENT: &str = "[base]\nrun.repeats = 2\n[variants.old]\n\
    [variants.new]\nworkload.path = 'slow'\n[[figures]]\nname = 'ratio'\nkind = 'ratio'";

/// Gives each variant these throughputs, repeat by repeat.
struct Scripted {
    old: [f64; 2],
    new: [f64; 2],
    first_seed: u64,
}

impl Target for Scripted {
    fn source(&self) -> Source {
        Source::Sim
    }

    fn prepare(&self, _: &Settings) -> Result<Prepared, Refusal> {
        Ok(Prepared::default())
    }

    fn run(&self, settings: &Settings, seed: u64, _: &Control) -> RunResult {
        let own = if Workload::read(settings).path == Path::Slow { self.new } else { self.old };
        let mut measurement = Measurement::default();
        measurement.metrics.insert("tps".to_owned(), own[usize::from(seed != self.first_seed)]);
        Ok(measurement)
    }
}

/// Saves the results in `out`.
fn run(bench: &Bench, flags: &str, old: [f64; 2], new: [f64; 2]) -> Report {
    let first_seed = bench.json("")["points"][0]["runs"][0]["seed"].as_u64().unwrap();
    let target = Scripted { old, new, first_seed };
    let plan = Plan::new(bench.study("test.toml", flags).unwrap(), &target).unwrap();
    let folder = flushlab_report::folder_for_plan(&bench.path("out"), &plan).unwrap();
    let results = Report::new(plan.run(&target, 1, &|| ()));
    flushlab_report::save(&folder, &results).unwrap();
    results
}

/// A figure's or a table's cell in the last row.
fn cell(bench: &Bench, file: &str, column: &str) -> f64 {
    let mut reader = csv::Reader::from_path(bench.path(file)).unwrap();
    let at = reader.headers().unwrap().iter().position(|name| name.ends_with(column)).unwrap();
    reader.records().last().unwrap().unwrap()[at].parse().unwrap()
}

#[test]
fn a_change_within_the_noise_is_not_given_and_no_interval_is_negative() {
    let bench = Bench::new(EXPERIMENT);
    let table = run(&bench, "", [900.0, 1100.0], [1411.0, 867.0]).to_string();
    for text in [&table, &bench.read("out/index.html")] {
        assert!(text.contains("cannot tell") && !text.contains("+13.9%"), "{text}");
        assert!(text.contains("0 to 4595"), "{text}");
    }
    assert_eq!(cell(&bench, "out/results.csv", "tps_ci95_low"), 0.0);
    let ends = ["low", "high"].map(|end| cell(&bench, "out/ratio.csv", end));
    assert!(0.0 < ends[0] && ends[0] < 1.0 && 1.0 < ends[1], "{ends:?}");
    assert!(bench.read("out/ratio.caption.txt").contains("1 of 1 ratios cannot be told"));
}

#[test]
fn a_change_that_every_pair_shows_is_given_with_its_own_interval() {
    let bench = Bench::new(EXPERIMENT);
    let table = run(&bench, "", [500.0, 1000.0], [600.0, 1201.0]).to_string();
    assert!(table.contains("+20.1%  +19.4% to +20.7%"), "{table}");
    assert!(!bench.read("out/ratio.caption.txt").contains("cannot be told"));
}

#[test]
fn a_change_between_single_runs_is_marked_as_untested() {
    let bench = Bench::new(EXPERIMENT);
    let table = run(&bench, "--set run.repeats=1", [500.0; 2], [600.0; 2]).to_string();
    assert!(table.contains("(+20.0%)") && table.contains("rests on one run"), "{table}");
}

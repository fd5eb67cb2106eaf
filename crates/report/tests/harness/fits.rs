//! Fits find what made the published rows, and keep to their rules.

use flushlab_measure::Source;
use serde_json::Value as Json;

use crate::mock::{Bench, Mock, TWO_PATHS};

/// Made with 200 µs of computing and faults of 4 µs.
const PUBLISHED: &str = r#"
[[published]]
author = "A mock"
rows = [
  { variant = "fast", workload.clients = 10, tps = 50000 },
  { variant = "fast", workload.clients = 20, tps = 100000 },
  { variant = "slow", workload.clients = 20, tps = 71429 },
  { variant = "slow", workload.clients = 50, tps = 125000 },
]
"#;
const CPU: &str = "[[fit]]\nkey = 'workload.cpu'\nvalue = '60us'\nmin = '50us'\nmax = '250us'\n";
const FAULT: &str = "[[fit]]\nkey = 'hardware.cpu.fault'\nvalue = '7us'\nmin = '1us'\nmax = '8us'\n\
                     where = { variant = 'slow', workload.clients = 50 }\n";

fn bench(fits: &str) -> Bench {
    Bench::new(&format!("{TWO_PATHS}{PUBLISHED}{fits}"))
}

fn derive(fits: &str) -> (Json, Vec<String>) {
    let derived = flushlab_analysis::fit(
        &bench(fits).study("test.toml", "").unwrap(),
        &Mock(Source::Sim),
        2,
        &|_| (),
    )
    .unwrap();
    (serde_json::from_str(&derived.to_json()).unwrap(), derived.warnings())
}

#[test]
fn groups_are_fitted_in_turn_in_few_runs_whatever_was_recorded() {
    let (derived, warnings) = derive(&format!("{CPU}{FAULT}"));
    for (parameter, truth) in [200.0, 4.0].into_iter().enumerate() {
        let text = derived["parameters"][parameter]["derived"].as_str().unwrap();
        let micros: f64 = text.trim_end_matches("us").parse().unwrap();
        assert!((micros / truth - 1.0).abs() < 0.02, "{text}");
    }
    assert!(derived["runs"].as_u64().unwrap() < 30 && warnings.is_empty(), "{derived}");
    let (again, _) =
        derive(&format!("{CPU}{FAULT}").replace("60us", "240us").replace("7us", "2us"));
    assert_eq!(again["residuals"], derived["residuals"]);
}

#[test]
fn a_value_at_a_bound_is_warned_of() {
    let (derived, warnings) = derive(&CPU.replace("250us", "150us"));
    assert_eq!(derived["parameters"][0]["derived"], "150us");
    assert!(warnings[0].contains("at a bound"));
}

#[test]
fn the_rules_on_fits_are_enforced() {
    let one_row = "where = { variant = 'slow', workload.clients = 50 }\n";
    let cases = [
        (CPU.repeat(6), "at most 5"),
        (CPU.replace("60us", "1s"), "outside its bounds"),
        (format!("{CPU}{one_row}{FAULT}"), "more fitted parameters than figures"),
        (format!("{CPU}where = {{ variant = 'slow' }}"), "and one other"),
        (
            format!("{CPU}where = {{ workload.clients = 50, variant = 'fast' }}"),
            "no point with a published",
        ),
        (format!("{CPU}[variants.cheat]\nworkload.cpu = '1us'"), "a variant cannot set"),
    ];
    for (fits, cause) in cases {
        let error = bench(&fits).error("");
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_fitted_constant_stays_with_its_machine() {
    let bench = bench(&format!("{CPU}{FAULT}"));
    let machines = [
        ("extends = 'skylake-2s'", "7us"),
        ("extends = 'skylake-2s'\ncpu.fault = '2us'", "2us"),
        ("", "1us"),
    ];
    for (machine, fault) in machines {
        bench.write("mine.toml", machine);
        let settings = &bench.json("--machine mine.toml")["settings"];
        assert_eq!(
            (&settings["hardware.cpu.fault"], &settings["workload.cpu"]),
            (&fault.into(), &"60us".into())
        );
    }
}

#[test]
fn a_ratio_is_fitted_shown_and_claimed() {
    let rows = "[[published]]\nauthor = 'A mock'\nrows = [\
                { variant = 'slow', workload.clients = 50, TPS_vs_baseline = 0.5 }]\n";
    let claim =
        "[[claims]]\nid = 'loses'\ntext = 'It loses'\nmetric = 'tps_vs_baseline'\nmax = 0.6\n";
    let bench = Bench::new(&format!("{TWO_PATHS}{rows}{FAULT}metric = 'tps_vs_baseline'\n{claim}"));
    let derived = flushlab_analysis::fit(
        &bench.study("test.toml", "").unwrap(),
        &Mock(Source::Sim),
        2,
        &|_| (),
    );
    let derived: Json = serde_json::from_str(&derived.unwrap().to_json()).unwrap();
    assert!(derived["errors"]["worst"].as_f64().unwrap() < 0.01, "{derived}");
    // With the recorded 7 µs, the ratio is 100 / 450.
    let printed = bench.run_file("test.toml", "", 1).to_string();
    let words = Vec::from_iter(printed.split_whitespace()).join(" ");
    for part in
        ["0.222", "-55.6% 4 fitted", "tps_vs_baseline simulated, on the fitted rows 1", "PASS"]
    {
        assert!(words.contains(part), "{part} in {printed}");
    }
    let misplaced = Bench::new(&format!("{TWO_PATHS}{}", rows.replace("slow", "fast")));
    assert!(misplaced.error("").contains("not the baseline"));
}

#[test]
fn one_group_takes_the_baseline_another_row_and_several_metrics() {
    let share = "[[published]]\nauthor = 'A mock'\nrows = [\
                 { variant = 'slow', workload.clients = 50, wait_share.IO.Fault = 0.5 }]\n";
    let rows = "also = { variant = 'slow', workload.clients = 50 }\n\
                metrics = ['tps', 'tps_vs_baseline', 'wait_share.IO.Fault']\n";
    let fault = FAULT.split("where").next().unwrap();
    let fits = format!("{share}{CPU}{rows}{fault}{rows}").replace(" 'tps_vs_baseline',", "");
    let (derived, _) = derive(&fits);
    assert_eq!(derived["residuals"].as_array().unwrap().len(), 4, "{derived}");
    assert!(derived["errors"]["worst"].as_f64().unwrap() < 0.02, "{derived}");
    // The baseline has no published figure at 50 clients, so no ratio follows.
    assert!(bench(&format!("{share}{CPU}{rows}")).error("").contains("published tps_vs_baseline"));
    let (derived, _) = derive(&format!("{}metric = 'tps_vs_baseline'", FAULT.replace("50", "20")));
    assert_eq!(derived["residuals"][0]["published"], 0.71429);
}

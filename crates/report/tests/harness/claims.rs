//! Claims hold, fail and are skipped when they should be.

use serde_json::{Value as Json, json};

use crate::mock::{Bench, TWO_PATHS};

/// The fast rows are exact; the simulated slow ones are 10% low, exact, and disputed.
const EVIDENCE: &str = r#"
[ablations.half]
where = { variant = "slow" }
set = { hardware.cpu.fault = "500ns" }
[[published]]
author = "A mock"
rows = [
  { variant = "fast", workload.clients = 10, tps = 100000 },
  { variant = "fast", workload.clients = 20, tps = 200000 },
  { variant = "slow", workload.clients = 10, tps = 101010.10101 },
  { variant = "slow", workload.clients = 20, tps = 166666.666667 },
  { variant = "slow", workload.clients = 50, tps = 1, disputed = "a misprint" },
]
[[fit]]
key = "workload.cpu"
value = "100us"
min = "10us"
max = "1ms"
"#;

fn judge(claim: &str, flags: &str) -> Json {
    let file =
        format!("{TWO_PATHS}{EVIDENCE}[[claims]]\nid = 'claim'\n{}", claim.replace(';', "\n"));
    Bench::new(&file).json(flags)["claims"][0].clone()
}

#[test]
fn each_form_of_claim_finds_the_number_worked_out_by_hand() {
    let cases = [
        ("where = { variant = 'fast' }", 1e5, 5e5),
        ("metric = 'latency_mean_ms'; relative_to = 'baseline'", 1.1, 1.5),
        (
            "where = { workload.clients = 50 }; relative_to = 'baseline'; measure = 'loss'",
            0.3333,
            0.3333,
        ),
        (
            "where = { variant = 'fast' }; relative_to = { workload.path = 'slow' }; measure = 'gain'",
            0.1,
            0.5,
        ),
        (
            "where = { variant = 'fast', workload.clients = 50 }; relative_to = { workload.clients = [10, 20] }",
            2.5,
            5.0,
        ),
        ("rows = 'unfitted'; relative_to = 'published'; measure = 'error'", 0.0, 0.1),
        (
            "rows = 'unfitted'; relative_to = 'published'; measure = 'error'; summary = 'mean'",
            0.05,
            0.05,
        ),
        (
            "rows = 'unfitted'; relative_to = 'published'; measure = 'error'; summary = 'median'",
            0.05,
            0.05,
        ),
        ("rows = 'fitted'; relative_to = 'published'", 1.0, 1.0),
        (
            "metric = 'latency_mean_ms'; relative_to = 'baseline'; measure = 'difference'",
            0.01,
            0.05,
        ),
        ("metric = 'wait_share.IO.Fault'; where = { workload.clients = 50 }", 0.0, 0.3333),
        (
            "metric = 'extra'; where = { variant = 'fast' }; relative_to = { metric = 'latency_mean_ms' }",
            70.0,
            70.0,
        ),
        (
            "where = { ablation = 'half', workload.clients = 50 }; relative_to = 'baseline'; \
             measure = 'loss'; as_share_of = { ablation = 'none' }",
            0.6,
            0.6,
        ),
    ];
    for (claim, low, high) in cases {
        let found = judge(&format!("{claim}; min = -1"), "");
        let is_near =
            |end: &str, expected: f64| (found[end].as_f64().unwrap() - expected).abs() < 1e-4;
        assert!(is_near("low", low) && is_near("high", high), "{claim}: {found}");
    }
}

#[test]
fn one_row_outside_fails_a_claim_and_a_declared_miss_is_a_miss() {
    let claim = "metric = 'latency_mean_ms'; relative_to = 'baseline'; min = 1.1";
    assert_eq!(judge(&format!("{claim}; max = 1.5"), "")["verdict"], "PASS");
    let failed = judge(&format!("{claim}; max = 1.4"), "");
    assert_eq!(failed["verdict"], "FAIL");
    assert_eq!(failed["note"], "1 of 3 outside, furthest at workload.clients=50 variant=slow");
    assert_eq!(judge(&format!("{claim}; max = 1.4; known_miss = 'why'"), "")["verdict"], "MISS");
    assert_eq!(judge("metric = 'fpi_per_txn'; max = 1", "")["verdict"], "FAIL");
}

#[test]
fn a_question_is_answered_and_never_fails() {
    let question = "report_only = true; relative_to = 'baseline'; measure = 'loss'; min = 0.3";
    let every = judge(question, "");
    assert_eq!(every["verdict"], "NOT OBSERVED");
    assert!((every["high"].as_f64().unwrap() - 1.0 / 3.0).abs() < 1e-6, "{every}");
    assert_eq!(judge(&format!("{question}; summary = 'any'"), "")["verdict"], "OBSERVED");
    assert_eq!(
        judge("report_only = true; metric = 'fpi_per_txn'; min = 1", "")["verdict"],
        "SKIPPED"
    );
    let bench = Bench::new("[[claims]]\nid = 'idle'\nreport_only = true\nmax = 0");
    let results = bench.run_file("test.toml", "", 1);
    assert!(results.failed_claims().is_empty() && results.to_string().contains("NOT OBSERVED"));
}

#[test]
fn a_key_that_the_experiment_sweeps_is_part_of_the_point() {
    let bench = Bench::new("[sweep]\nrun.shrink = [1, 2]\n[[claims]]\nid = 'any'\nmin = 0");
    assert_eq!(bench.json("")["claims"][0]["verdict"], "PASS");
    assert_eq!(bench.json("--set run.shrink=3")["claims"][0]["verdict"], "SKIPPED");
}

#[test]
fn a_claim_is_skipped_unless_its_own_points_ran() {
    let claim = "where = { workload.clients = [10, 20] }; relative_to = 'baseline'; max = 1";
    for flags in [
        "--only workload.clients=10",
        "--only variant=slow",
        "--set workload.cpu=1ms",
        "--quick",
        "--native",
    ] {
        assert_eq!(judge(claim, flags)["verdict"], "SKIPPED", "{flags}");
    }
    for flags in [
        "--set workload.clients=10,20,30",
        "--set run.repeats=1",
        "--set run.shrink=9",
        "--set workload.cpu=100us",
    ] {
        assert_eq!(judge(claim, flags)["verdict"], "PASS", "{flags}");
    }
    assert_eq!(judge(&format!("{claim}; on = ['sim', 'native']"), "--native")["verdict"], "PASS");
}

#[test]
fn published_figures_apply_only_to_the_published_set_up() {
    let bench = Bench::new(&format!("{TWO_PATHS}{EVIDENCE}"));
    assert_eq!(bench.json("")["points"][0]["published"]["tps"]["value"], 1e5);
    assert_eq!(bench.json("--set run.shrink=9")["points"][0]["published"]["tps"]["value"], 1e5);
    for flags in ["--set hardware.cpu.fault=2us", "--native"] {
        let results = bench.json(flags);
        assert_eq!(
            (&results["points"][0]["published"], &results["accuracy"]),
            (&json!({}), &json!([]))
        );
        assert!(results["notes"][0].as_str().unwrap().contains("do not apply"));
    }
}

#[test]
fn accuracy_keeps_the_residual_apart_and_scores_no_change() {
    let accuracy = &Bench::new(&format!("{TWO_PATHS}{EVIDENCE}")).json("")["accuracy"][0];
    for (rows, expected) in [("fitted", 0.0), ("unfitted", 0.05), ("no_change", 0.105)] {
        assert_eq!(accuracy[rows]["rows"], 2);
        assert!((accuracy[rows]["mean"].as_f64().unwrap() - expected).abs() < 1e-6, "{accuracy}");
    }
}

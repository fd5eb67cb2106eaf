//! On real hardware, nothing seems to show the effect of a model's key.

use serde_json::{Value as Json, json};

use crate::mock::Bench;

fn statuses(results: &Json) -> Json {
    results["points"].as_array().unwrap().iter().map(|point| point["status"].clone()).collect()
}

#[test]
fn points_that_differ_only_in_the_model_are_measured_once() {
    let bench = Bench::new(
        "baseline = 'plain'\n[variants.dear]\nhardware.cpu.fault = '9us'\n[variants.plain]\n\
         [variants.again]\n[variants.slow]\nworkload.path = 'slow'",
    );
    let results = bench.json("--native");
    assert_eq!(statuses(&results), json!(["unsupported", "ok", "ok", "ok"]));
    assert!(
        results["points"][0]["reason"].as_str().unwrap().contains("only in hardware.cpu.fault")
    );
    assert_eq!(statuses(&bench.json("")), json!(["ok", "ok", "ok", "ok"]));

    let bench = Bench::new("[sweep]\nmachine = ['skylake-2s', 'mine.toml']");
    bench.write("mine.toml", "extends = 'skylake-2s'");
    assert_eq!(statuses(&bench.json("--native")), json!(["ok", "unsupported"]));
    let swept = Bench::new("").json("--native --set hardware.cpu.cores=8,16");
    assert_eq!(statuses(&swept), json!(["ok", "unsupported"]));
}

#[test]
fn an_ablation_of_the_model_is_left_out_with_a_note() {
    let bench = Bench::new(
        "[ablations.model]\nset = { hardware.cpu.fault = '0' }\n\
         [ablations.both]\nset = { hardware.cpu.fault = '0', workload.cpu = '1us' }",
    );
    let results = bench.json("--native");
    assert_eq!(results["ablations"].as_array().unwrap().len(), 1);
    let notes = results["notes"].to_string();
    assert!(notes.contains("`model` is left out") && notes.contains("`both` is only partly"));
    assert!(bench.error("--native --only ablation=model").contains("cannot run --on native"));
}

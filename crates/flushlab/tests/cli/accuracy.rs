//! `flushlab accuracy`, from a fit to a check.

use serde_json::Value as Json;

use super::Desk;

const CORPUS: &str = r#"
loads.lock = { workload.script = "lock" }
sets = [{ experiment = "locks.toml" }]
constants = [{ key = "hardware.cpu.atomic", prior = "6ns", spread = 3, min = "1ns", max = "99ns" }]
"#;

const EXPERIMENT: &str = r#"
base.workload = { script = "lock", lock = "fetch-add", hold = "0ns", think = "0ns" }
base.run = { duration = "1ms", repeats = 2 }
cases.a.machine = "a.toml"
cases.b.machine = "b.toml"
[[published]]
author = "A"
rows = [{ case = "a", tps = 5e7 }, { case = "b", tps = 6e7 }]
"#;

#[test]
fn a_corpus_is_fitted_scored_and_checked() {
    let desk = Desk::new();
    desk.write("corpus.toml", CORPUS);
    desk.write("locks.toml", EXPERIMENT);
    desk.write("a.toml", "cpu.sockets = 1");
    desk.write("b.toml", "cpu.sockets = 2");
    let (_, unfitted) = desk.expect(2, "accuracy --corpus corpus.toml");
    assert!(unfitted.contains("fit.toml") && unfitted.contains("--fit"), "{unfitted}");

    let fit = desk.json("accuracy --corpus corpus.toml --fit --out out");
    assert_eq!(fit["runs"], 4);
    let score = "accuracy --corpus corpus.toml --constants out/fit.toml";
    let rows = desk.json(&format!("{score} --out out"))["rows"].clone();
    // Each machine is predicted to be like the other.
    let error = |row: usize| rows[row]["error"].as_f64().unwrap();
    assert!((0.1..0.3).contains(&error(0)) && (-0.25..-0.05).contains(&error(1)), "{rows}");

    desk.expect(2, &format!("{score} --check"));
    desk.expect(0, &format!("{score} --check --against out/score.json"));
    desk.write("locks.toml", &EXPERIMENT.replace("5e7", "2e7"));
    let (_, worse) = desk.expect(1, &format!("{score} --check --against out/score.json"));
    assert!(worse.contains("locks: the median of the errors in throughput"), "{worse}");
}

#[test]
fn the_bundled_corpus_is_accepted_and_a_set_can_be_chosen() {
    let desk = Desk::new();
    let (all, _) = desk.expect(0, "accuracy --dry-run");
    let (one, _) = desk.expect(0, "accuracy group-commit --dry-run");
    assert!(one.starts_with("group-commit: Runs: 9 to do") && all.contains(&one), "{all}");
    assert!(desk.expect(2, "accuracy group-comit").1.contains("`group-commit`"));
}

#[test]
fn the_manual_shows_the_score_that_is_built_in() {
    let score: Json = serde_json::from_str(include_str!("../../../analysis/score.json")).unwrap();
    let summary = include_str!("../../../../docs/accuracy/summary.csv");
    let (all, throughput) = (&score["all"], &score["all"]["throughput"]);
    let row = format!("all,all,{},{},{},", all["rows"], throughput["rows"], throughput["median"]);
    assert!(summary.contains(&row), "{row} is not in {summary}");
}

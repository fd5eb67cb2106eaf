//! What the bundled experiments take with their own settings, and what `--dry-run` expects of them.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use serde_json::Value;

use crate::command::Build;

/// One point in so many is run, and at least one of each experiment.
const STRIDE: usize = 11;

/// A point's cost, with all its repeats.
struct Cost {
    seconds: f64,
    repeats: f64,
    only_reads: bool,
}

pub fn sample_of_points() {
    println!("\nEvery {STRIDE}th point, once: CPU seconds, and the estimates over what it took");
    println!("  {:<20}{:>8}{:>9}{:>7}{:>8}", "experiment", "points", "seconds", "time", "memory");
    let listed = ask_json(&["list"]);
    let experiments = items(&listed).filter(|file| file["kind"] == "experiment");
    let costs = Vec::from_iter(experiments.flat_map(|file| sample(&spelled(&file["name"]))));
    let reading = || costs.iter().filter(|cost| cost.only_reads);
    for (label, figures) in [
        ("point", Vec::from_iter(costs.iter().map(|cost| cost.seconds))),
        ("run", costs.iter().map(|cost| cost.seconds / cost.repeats).collect()),
        ("read-only point", reading().map(|cost| cost.seconds).collect()),
        ("read-only run", reading().map(|cost| cost.seconds / cost.repeats).collect()),
    ] {
        println!("  CPU seconds of the median {label:<16}{:>9.2}", median(figures));
    }
}

fn sample(name: &str) -> Vec<Cost> {
    let text = Build::current().ask(&["show", name]);
    let plan = ask_json(&["run", name, "--dry-run"]);
    let points = Vec::from_iter(items(&plan["points"]).filter(|point| point["ablation"].is_null()));
    let (mut costs, mut expected, mut memory) = (Vec::new(), 0.0, (0.0, 0.0));
    for point in points.iter().skip(points.len().min(STRIDE) / 2).step_by(STRIDE) {
        let flags = selecting(point);
        let flags = Vec::from_iter(flags.iter().map(String::as_str).chain(["--jobs=1"]));
        let estimate = &ask_json(&[&["run", name, "--dry-run"], &flags[..]].concat())["estimate"];
        let timed = Build::current().run(&text, &flags);
        expected += number(&estimate["serial_seconds"]);
        memory.0 = number(&estimate["largest_run_bytes"]).max(memory.0);
        memory.1 = timed.peak_bytes.max(memory.1);
        let script = timed.setting("workload.script");
        costs.push(Cost {
            seconds: timed.cpu_seconds,
            repeats: number(&point["repeats"]),
            only_reads: script == "select-only" || script == "touch-relations",
        });
    }
    let seconds: f64 = costs.iter().map(|cost| cost.seconds).sum();
    let (time, memory) = (expected / seconds, memory.0 / memory.1);
    println!("  {name:<20}{:>8}{seconds:>9.1}{time:>7.2}{memory:>8.2}", costs.len());
    costs
}

/// The flags that leave only this point.
fn selecting(point: &Value) -> Vec<String> {
    let swept = point["settings"].as_object().into_iter().flatten();
    let named = ["variant", "case"].map(|key| (key, &point[key]));
    let all = swept.map(|(key, value)| (&key[..], value)).chain(named);
    let flags = all.filter(|(_, value)| *value != "" && !value.is_null());
    let flags = flags.map(|(key, value)| format!("--only={key}={}", spelled(value)));
    flags.chain(["--only=ablation=none".to_owned()]).collect()
}

pub fn reproduce() {
    crate::report("reproduce --quick", ["seconds"], || [time_reproduce(&["--quick"]).0]);
    let (all, first) = time_reproduce(&[]);
    let first = first.expect("it judges claims");
    println!("\nreproduce, once: {all:.0} s, and {first:.0} s to the first verdict");
}

/// The seconds to its end, and to its first verdict.
fn time_reproduce(flags: &[&str]) -> (f64, Option<f64>) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let mut command = Build::current().command();
    command.args(["reproduce", "--jobs=2", "--out"]).arg(folder.path()).args(flags);
    let start = Instant::now();
    let mut child =
        command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("flushlab starts");
    let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
    let verdicts = lines.map_while(Result::ok).filter(|line| line == "Claims");
    let first = verdicts.map(|_| start.elapsed().as_secs_f64()).reduce(f64::min);
    assert!(child.wait().expect("flushlab ends").success());
    (start.elapsed().as_secs_f64(), first)
}

fn ask_json(arguments: &[&str]) -> Value {
    let printed = Build::current().ask(&[arguments, &["--json"]].concat());
    serde_json::from_str(&printed).expect("it is JSON")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().expect("it is a list").iter()
}

fn spelled(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn number(value: &Value) -> f64 {
    value.as_f64().expect("it is a number")
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

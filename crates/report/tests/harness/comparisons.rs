//! Which points are compared, and what is said of them.

use flushlab_analysis::{CompareOptions, Comparison};
use flushlab_measure::{Measurement, Record, RecordedPoint, Source};
use flushlab_settings::Value;
use serde_json::{Value as Json, json};

use crate::mock::{Bench, TWO_PATHS};

fn record(flags: &str) -> Record {
    let bench = Bench::new(&format!("[base]\nworkload.noise = 0.2\n{TWO_PATHS}"));
    bench.run_file("test.toml", flags, 1).to_record()
}

/// One variant, `pgbench`, at 20 clients.
fn imported(tps: &[f64]) -> Record {
    let mut record = Record::new("mail", "", Source::Imported);
    record.settings.insert("workload.clients".to_owned(), Value::Count(20));
    record.push(RecordedPoint::new(
        "pgbench",
        tps.iter().map(|&tps| {
            let mut run = Measurement::default();
            run.metrics.insert("tps".to_owned(), tps);
            Ok(run)
        }),
    ));
    record
}

fn compare(
    a: Record,
    b: Option<Record>,
    set: impl Fn(&mut CompareOptions),
) -> Result<Json, String> {
    let mut options = CompareOptions::default();
    set(&mut options);
    match Comparison::new(a, b, &options) {
        Ok(comparison) => Ok(serde_json::from_str(&comparison.to_json()).unwrap()),
        Err(error) => Err(format!("{error} | {}", error.help().unwrap_or_default())),
    }
}

fn column(json: &Json, field: &str) -> Json {
    json["rows"].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn pairing_cancels_the_noise_that_variants_share_and_each_metric_has_its_direction() {
    let found = compare(record(""), None, |options| {
        options.only = vec!["workload.clients = 50".to_owned()];
        let metrics = ["TPS", "latency_mean_ms", "wait_share.IO.Fault", "extra"];
        options.metrics = metrics.map(str::to_owned).into();
    });
    let found = found.unwrap();
    assert_eq!(column(&found, "verdict"), json!(["slower", "slower", "worse", "cannot tell"]));
    assert_eq!(column(&found, "better"), json!(["higher", "lower", "lower", null]));
    let latency = &found["rows"][1];
    assert_eq!(
        [&latency["ratio_interval"], &latency["paired"]],
        [&json!([1.5, 1.5]), &json!(true)]
    );
    assert!(
        found["rows"][2]["ratio"].is_null() && found["rows"][2]["difference_interval"].is_array()
    );
}

#[test]
fn two_results_are_matched_by_variant_and_swept_keys_but_not_by_what_was_set() {
    let (a, b) = (
        record("--set workload.cpu=100us"),
        record("--set workload.cpu=200us --only workload.clients=10,50"),
    );
    let found = compare(a, Some(b), |options| options.variant = Some("fast".to_owned())).unwrap();
    assert_eq!(
        column(&found, "where"),
        json!([{"workload.clients": 10}, {"workload.clients": 50}])
    );
    assert_eq!(column(&found, "ratio"), json!([0.5, 0.5]));
    let notes = found["notes"].to_string();
    assert!(notes.contains("workload.cpu (100us → 200us)"), "{notes}");
    assert!(notes.contains("Nothing matches fast at workload.clients=20 in A"), "{notes}");
}

#[test]
fn real_runs_made_apart_are_not_paired_and_say_how_many_repeats_would_tell() {
    let found =
        compare(record("--native"), Some(record("--native --set workload.cpu=105us")), |_| ());
    let found = found.unwrap();
    assert_eq!(column(&found, "paired"), json!(vec![false; 6]));
    assert_eq!(column(&found, "verdict"), json!(vec!["cannot tell"; 6]));
    assert!(found["rows"][0]["repeats_needed"].as_u64().unwrap() > 3);
    assert!(found["notes"].to_string().contains("not made in turn"));
}

#[test]
fn an_imported_run_finds_its_place_in_a_sweep_and_one_repeat_never_tells() {
    let fast = |options: &mut CompareOptions| options.variant = Some("fast".to_owned());
    let thrice = compare(imported(&[1000.0, 1010.0, 990.0]), Some(record("")), fast).unwrap();
    assert_eq!(column(&thrice, "where"), json!([{"workload.clients": 20}]));
    assert_eq!(column(&thrice, "verdict"), json!(["faster"]));
    let once = compare(imported(&[1000.0]), Some(record("")), fast).unwrap();
    assert_eq!(column(&once, "verdict"), json!(["cannot tell"]));
    assert_eq!(column(&once, "reason"), json!(["A has one repeat"]));
}

#[test]
fn what_cannot_be_compared_is_refused_with_a_remedy() {
    type Set = fn(&mut CompareOptions);
    let cases: [(Set, &str); 6] = [
        (|o| o.baseline = Some("fats".into()), "did you mean `fast`"),
        (|o| o.metrics = vec!["tsp".into()], "--metric tsp: no point measured it"),
        (|o| o.only = vec!["workload.clients=7".into()], "10, 20, 50"),
        (|o| o.only = vec!["workload.client=10".into()], "did you mean `workload.clients`"),
        (|o| o.only = vec!["variant=slow".into()], "there is only `slow`"),
        (|o| o.confidence = f64::NAN, "--confidence"),
    ];
    for (set, expected) in cases {
        let error = compare(record(""), None, set).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    let elsewhere =
        compare(imported(&[1.0]), Some(record("--only workload.clients=10,50")), |_| ());
    assert!(elsewhere.unwrap_err().contains("no two points agree in workload.clients"));
}

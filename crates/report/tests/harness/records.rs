//! Saved results, read back and written without an experiment.

use flushlab_measure::{Measurement, Record, RecordedPoint, Source, Status};
use flushlab_settings::{Nanos, Value};

use crate::mock::{Bench, TWO_PATHS};

#[test]
fn saved_results_read_back_as_they_ran_also_without_their_axes() {
    let bench = Bench::new(&format!("[base]\nworkload.noise = 0.05\n{TWO_PATHS}"));
    let results = bench.run_file("test.toml", "--set workload.cpu=1ms,2ms", 1);
    bench.write("out/results.json", results.to_json());
    let record = Record::read(&bench.path("out")).unwrap();
    assert_eq!(record, results.to_record());
    let cpu = record.setting(&record.points[0], "workload.cpu");
    assert_eq!(cpu, Some(&Value::Time(Nanos(1_000_000))));
    bench.write("out/results.json", results.to_json().replace("\"axes\"", "\"unknown\""));
    let early = Record::read(&bench.path("out/results.json")).unwrap();
    assert_eq!(early.axes, ["workload.clients", "workload.cpu"]);
}

#[test]
fn an_imported_record_is_saved_with_its_tables_and_cannot_be_run() {
    let (bench, mut record) = (Bench::new(""), Record::new("mail", "=1+1", Source::Imported));
    let mut run = Measurement::default();
    run.metrics.insert("tps".to_owned(), 250.5);
    let mut point = RecordedPoint::new("=head", [Ok(run)]);
    point.settings.insert("workload.clients".to_owned(), Value::Count(8));
    record.push(point);
    record.push(RecordedPoint::new("patch", [Err("aborted".to_owned().into())]));
    record.axes.push("workload.clients".to_owned());
    flushlab_report::save_record(
        &flushlab_report::folder_for_record(&bench.path("out"), &record, &[]).unwrap(),
        &record,
        &[],
    )
    .unwrap();
    assert_eq!(Record::read(&bench.path("out")).unwrap(), record);
    assert_eq!((&record.baseline[..], record.points[1].status), ("=head", Status::Failed));
    let table = bench.read("out/results.csv");
    assert!(table.contains("'=head,,,imported,ok,1,8,250.5,"), "{table}");
    assert!(table.contains("patch,,,imported,failed,1,,,"), "{table}");
    let error = bench.study("out/results.json", "").unwrap_err().to_string();
    assert!(error.contains("imported, so they cannot be run"), "{error}");
}

#[test]
fn what_is_no_record_is_refused_by_name() {
    let bench = Bench::new("");
    let whole = bench.run_file("test.toml", "", 1).to_json();
    bench.write("cut.json", &whole[..whole.len() / 2]);
    bench.write("newer.json", whole.replacen("\"format\": 1", "\"format\": 2", 1));
    for (name, cause) in
        [("", "no results.json"), ("cut.json", "line"), ("newer.json", "format 2"), ("x", "read")]
    {
        let error = Record::read(&bench.path(name)).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(cause), "{error}");
    }
}

//! Simulated against measured, on records whose answers can be worked out by hand.

use flushlab_analysis::Validation;
use flushlab_measure::{Measurement, Record, RecordedPoint, Source};
use flushlab_settings::{Nanos, Value};

/// Each point is its clients, its variant, and its repeats' throughputs.
fn record(source: Source, points: &[(u64, &str, &[f64])]) -> Record {
    let mut record = Record::new("test", "A test", source);
    record.axes.push("workload.clients".to_owned());
    for &(clients, variant, repeats) in points {
        let run = |&tps: &f64| {
            let mut run = Measurement::default();
            run.metrics.extend([("tps".to_owned(), tps), ("wal_syncs_per_txn".to_owned(), 1.0)]);
            Ok(run)
        };
        let mut point = RecordedPoint::new(variant, repeats.iter().map(run));
        point.settings.insert("workload.clients".to_owned(), Value::Count(clients));
        record.push(point);
    }
    record
}

/// The host doubles its speed from repeat to repeat. `b` is a tenth faster than `a`, and `c` is level.
fn against_a_drifting_host(simulated: [f64; 3]) -> Validation {
    let [a, b, c] = [[100.0, 200.0, 400.0], [110.0, 221.0, 439.0], [90.0, 225.0, 395.0]];
    let measured = record(Source::Native, &[(1, "a", &a), (1, "b", &b), (1, "c", &c)]);
    let [a, b, c] = simulated.map(|tps| [tps]);
    let simulated = record(Source::Sim, &[(1, "c", &c), (1, "b", &b), (1, "a", &a)]);
    Validation::new(measured, &simulated, "mine", true)
}

#[test]
fn only_pairs_that_were_told_apart_are_held_to_their_order() {
    let right = against_a_drifting_host([230.0, 250.0, 900.0]);
    assert_eq!(right.misses(), [""; 0]);
    assert!(right.to_string().contains("orders 1 of the 1 pairs"), "{right}");
    for b in [220.0, 230.0] {
        let wrong = against_a_drifting_host([230.0, b, 230.0]);
        assert!(wrong.misses()[0].contains("orders 0 of the 1 pairs"), "{wrong}");
        assert!(wrong.to_string().contains("b / a"), "{wrong}");
    }
}

#[test]
fn a_large_median_error_is_a_miss() {
    let misses = against_a_drifting_host([280.0, 308.0, 240.0]).misses();
    assert_eq!(misses, ["The median error in throughput is 20.0%; the limit is 15%"]);
}

#[test]
fn postgres_is_held_to_its_worst_point_that_was_not_fitted() {
    let points = |[one, two, four]: [f64; 3], source| {
        record(source, &[(1, "a", &[one]), (2, "a", &[two]), (4, "a", &[four])])
    };
    let validate = |simulated| {
        let measured = points([100.0, 200.0, 400.0], Source::Postgres);
        Validation::new(measured, &points(simulated, Source::Sim), "mine", true)
            .fitted_at_one_client("workload.cpu_per_txn", &Value::Time(Nanos::micros(5)))
    };
    assert_eq!(validate([900.0, 170.0, 400.0]).misses(), [""; 0]);
    let misses = validate([100.0, 200.0, 500.0]).misses();
    assert_eq!(misses, ["The largest error in throughput is 25.0%; the limit is 20%"]);
}

#[test]
fn a_new_input_takes_the_old_results_with_it() {
    let out = tempfile::tempdir().unwrap();
    let folder =
        flushlab_report::folder_for_validation(out.path(), &["cases.toml", "machine.toml"])
            .unwrap();
    flushlab_report::save_input(&folder, "machine.toml", "").unwrap();
    flushlab_report::save_validation(&folder, &against_a_drifting_host([280.0, 308.0, 240.0]))
        .unwrap();
    let table = std::fs::read_to_string(out.path().join("validation.csv")).unwrap();
    assert!(table.starts_with("case,variant,status,fitted,tps_sim,tps_native,"), "{table}");
    assert!(table.contains("\na,a,ok,false,280.0,233.3333333,"), "{table}");
    flushlab_report::save_input(&folder, "cases.toml", "").unwrap();
    assert!(
        out.path().join("machine.toml").exists() && !out.path().join("validation.csv").exists()
    );
}

//! Simulated against measured, on records whose answers can be worked out by hand.

use flushlab_analysis::Validation;
use flushlab_measure::{Measurement, Record, RecordedPoint, Source};
use flushlab_settings::{TextFile, Value};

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
fn postgres_is_held_to_the_effect_of_each_change_from_the_baseline() {
    let measured = |a: f64, b: f64, c: f64| [a, b, c].map(|tps| [0.99 * tps, tps, 1.02 * tps]);
    let validate = |[a, b, c]: [f64; 3]| {
        let [x, y, z] = measured(100.0, 200.0, 90.0);
        let mut measured = record(Source::Postgres, &[(1, "a", &x), (1, "b", &y), (1, "c", &z)]);
        measured.baseline = "a".to_owned();
        let simulated = record(Source::Sim, &[(1, "a", &[a]), (1, "b", &[b]), (1, "c", &[c])]);
        Validation::new(measured, &simulated, "mine", true).misses()
    };
    assert_eq!(validate([115.0, 230.0, 104.0]), [""; 0]);
    assert_eq!(
        validate([100.0, 150.0, 90.0]),
        ["The median error of the 2 effects is 12.5%; the limit is 10%"]
    );
    assert_eq!(
        validate([100.0, 200.0, 101.0]),
        ["1 of the 2 effects that the measured runs can tell have the right sign"]
    );
}

#[test]
fn a_fixed_number_of_transactions_on_postgres_is_held_to_its_counts_alone() {
    let counted = |source, tps: f64, images: u64| {
        let mut run = Measurement::default();
        run.metrics.insert("tps".to_owned(), tps);
        run.counters.extend([("page_images".to_owned(), images), ("wal_records".to_owned(), 500)]);
        let mut point = RecordedPoint::new("a", [Ok(run)]);
        point.settings.insert("run.transactions".to_owned(), Value::Count(100));
        let mut record = Record::new("test", "A test", source);
        record.push(point);
        record
    };
    let misses = |images| {
        let simulated = counted(Source::Sim, 900.0, images);
        Validation::new(counted(Source::Postgres, 100.0, 200), &simulated, "mine", true).misses()
    };
    assert_eq!(misses(204), [""; 0]);
    assert_eq!(misses(190), ["The largest error of the 2 counts is 5.0%; the limit is 3%"]);
}

#[test]
fn a_users_script_is_held_to_its_wal_and_its_sizes_or_else_to_its_throughput() {
    let misses = |transactions: Value, [tps, records, table_bytes]: [u64; 3]| {
        let side = |source, [tps, records, table_bytes]: [u64; 3]| {
            let mut run = Measurement::default();
            run.metrics.insert("tps".to_owned(), tps as f64);
            run.metrics.insert("table_bytes".to_owned(), table_bytes as f64);
            run.counters
                .extend([("wal_records".to_owned(), records), ("page_images".to_owned(), tps)]);
            let file = TextFile { name: "a.sql".to_owned(), weight: 1, text: "SELECT 1;".into() };
            let mut record = Record::new("test", "A test", source);
            record.settings.insert("workload.files".to_owned(), Value::Files(vec![file]));
            record.settings.insert("run.transactions".to_owned(), transactions.clone());
            record.push(RecordedPoint::new("a", [Ok(run)]));
            record
        };
        let simulated = side(Source::Sim, [tps, records, table_bytes]);
        Validation::new(side(Source::Postgres, [100; 3]), &simulated, "mine", true).misses()
    };
    assert_eq!(misses(Value::Count(9), [200, 104, 91]), [""; 0]);
    assert!(misses(Value::Count(9), [100, 106, 100])[0].ends_with("6.0%; the limit is 5%"));
    assert!(misses(Value::Count(9), [100, 100, 89])[0].ends_with("11.0%; the limit is 10%"));
    assert_eq!(misses(Value::Auto, [124, 200, 200]), [""; 0]);
    assert!(misses(Value::Auto, [126, 100, 100])[0].ends_with("26.0%; the limit is 25%"));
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

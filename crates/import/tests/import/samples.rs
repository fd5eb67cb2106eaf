//! Unedited output of PostgreSQL 18's tools and of fio, against values worked out independently.

use serde_json::{Value as Json, json};

use super::{details, fixture, read, sample};

/// What `expected.json` says about a file, and the file itself does not.
const OUTSIDE: [&str; 10] = [
    "checked_against_pgbench_history_rows",
    "command",
    "exit_code",
    "files",
    "kind",
    "missing_from_log",
    "note",
    "summary",
    "summary_processed",
    "progress_rows",
];

#[test]
fn every_file_gives_its_expected_values() {
    let all: Json = serde_json::from_str(&sample("expected.json")).unwrap();
    for (name, expected) in all["files"].as_object().unwrap() {
        let (kind, mut expected) = (expected["kind"].as_str().unwrap(), expected.clone());
        let outcome = read(vec![fixture(&format!("samples/{name}"))], |options| {
            options.logs_lag = expected["column_7"].as_str().map(|column| column != "retries");
        });
        if kind == "pgbench_script" || name == "pg18/plain.stderr.txt" {
            assert!(outcome.is_err(), "{name} has no results");
            continue;
        }
        let document = details(&outcome.unwrap_or_else(|error| panic!("{name}: {error}")));
        let (run, device) = (&document["runs"][0], &document["devices"][0]);
        assert!(document["runs"].as_array().unwrap().len() <= 1, "{name} is one run");
        let mut found = match kind {
            "pgbench_summary" => run["summary"].clone(),
            "pgbench_txlog" | "pgbench_aggregate_log" => run["log"].clone(),
            "pg_waldump_stats" => run["wal"].clone(),
            "pg_test_fsync" | "fio_json" => device.clone(),
            _ if kind.starts_with("wait_events") => run["waits"].clone(),
            _ => json!({}),
        };
        (found["aborted"], found["progress"]) = (run["aborted"].clone(), run["progress"].clone());
        reshape(kind, &mut expected, &mut found);
        assert_holds(&expected, &found, name);
    }
}

#[test]
fn threads_merge_into_their_run() {
    let all: Json = serde_json::from_str(&sample("expected.json")).unwrap();
    for (name, expected) in all["log_groups"].as_object().unwrap() {
        let summary = format!("{name}.txt");
        let logs = expected["files"].as_array().unwrap().iter().map(|file| file.as_str().unwrap());
        let files = logs.chain([&summary[..]]).map(|file| fixture(&format!("samples/{file}")));
        let document = details(&read(files.collect(), |_| ()).unwrap());
        assert_eq!(document["runs"].as_array().unwrap().len(), 1, "{name}");
        assert_holds(expected, &document["runs"][0]["log"], name);
    }
}

/// Bridges the few places where the two are laid out differently.
fn reshape(kind: &str, expected: &mut Json, found: &mut Json) {
    match kind {
        "pg_test_fsync" => {
            let section = &found["sections"]["Compare file sync methods using one 8kB write"];
            found["fdatasync_one_8kB"] = section["fdatasync"].clone();
        }
        "wait_events_psql_watch" => {
            let count = |event: &Json| {
                let [kind, name] =
                    ["wait_event_type", "wait_event"].map(|f| event[f].as_str().unwrap());
                (format!("{kind}:{name}"), event["wait_count"].clone())
            };
            found["events"] = found["events"].as_array().unwrap().iter().map(count).collect();
        }
        _ if kind.starts_with("wait_events") => {
            // The files say nothing of the clients.
            expected["clients"] = Json::Null;
            let total = found["total_samples"].as_f64().unwrap();
            for event in found["events"].as_array_mut().unwrap() {
                let percent = 100.0 * event["wait_count"].as_f64().unwrap() / total;
                event["wait_pct"] = json!((percent * 100.0 + 1e-9).round() / 100.0);
            }
        }
        _ => {}
    }
}

fn assert_holds(expected: &Json, found: &Json, place: &str) {
    match expected {
        Json::Object(fields) => {
            for (name, value) in fields.iter().filter(|(name, _)| !OUTSIDE.contains(&&name[..])) {
                assert_holds(value, &found[name], &format!("{place}.{name}"));
            }
        }
        Json::Array(items) => {
            assert_eq!(found.as_array().map(Vec::len), Some(items.len()), "{place}");
            for (index, item) in items.iter().enumerate() {
                assert_holds(item, &found[index], &format!("{place}[{index}]"));
            }
        }
        Json::Number(number) => {
            // Means are given to three decimals.
            let tolerance = if place.ends_with("mean_us") { 0.00051 } else { 0.0 };
            let distance = found.as_f64().map(|found| (found - number.as_f64().unwrap()).abs());
            assert!(distance.is_some_and(|d| d <= tolerance), "{place} is {found}, not {number}");
        }
        Json::Null => assert!(found.is_null() || found == "", "{place} is {found}"),
        _ => assert_eq!(found, expected, "{place}"),
    }
}

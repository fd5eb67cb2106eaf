//! `engine.version` chooses defaults, and any key that is given wins.

use serde_json::Value as Json;

use super::Desk;

fn settings(desk: &Desk, base: &str) -> Json {
    desk.write(
        "one.toml",
        &format!("[base]\nrun = {{ transactions = 20, shrink = 1, repeats = 1 }}\n{base}"),
    );
    desk.expect(0, "run one.toml --out out");
    serde_json::from_str::<Json>(&desk.read("out/results.json")).unwrap()["settings"].clone()
}

#[test]
fn the_version_sets_mechanisms_costs_and_parameters() {
    let desk = Desk::new();
    let newest = settings(&desk, "");
    assert_eq!(newest["engine.version"], "18");
    assert_eq!(newest["buffers.checksums"], true);
    assert_eq!(newest["clog.locking"], "banked");

    let oldest = settings(&desk, "engine.version = 9.6\nwal.atomic_positions = true");
    assert_eq!(oldest["buffers.checksums"], false);
    assert_eq!(oldest["checkpoint.completion_target"], 0.5);
    assert_eq!(oldest["wal.remember_insertions"], false);
    assert_eq!(oldest["wal.atomic_positions"], true);
    assert_ne!(oldest["cost.statement.select"], newest["cost.statement.select"]);

    let prepared = settings(&desk, "workload.protocol = 'prepared'");
    let select = |settings: &Json| settings["cost.statement.select"].as_u64().unwrap();
    assert!(2 * select(&prepared) < select(&newest));
}

#[test]
fn an_unknown_version_is_refused_with_the_known_ones() {
    let desk = Desk::new();
    desk.write("one.toml", "[base]\nengine.version = 9.5");
    let (_, refusal) = desk.expect(2, "run one.toml");
    assert!(refusal.contains("one.toml") && refusal.contains("9.6, 10"), "{refusal}");
}

#[test]
fn stored_files_may_have_the_earlier_name_of_the_checksums_key() {
    let desk = Desk::new();
    assert_eq!(settings(&desk, "postgres.data_checksums = false")["buffers.checksums"], false);
    let both = "postgres.data_checksums = false\nbuffers.checksums = false";
    assert_eq!(settings(&desk, both)["buffers.checksums"], false);
    desk.write("one.toml", "[base]\npostgres.data_checksums = false\nbuffers.checksums = true");
    assert!(desk.expect(2, "run one.toml").1.contains("set twice"));
}

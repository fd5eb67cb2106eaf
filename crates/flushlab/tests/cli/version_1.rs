//! Files that the first release wrote or read open whole. The tests of `wal` and `clog` have its logs.

use std::fs;
use std::path::Path;

use serde_json::Value as Json;

use crate::Desk;

fn desk() -> Desk {
    let desk = Desk::new();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/version-1");
    for file in fs::read_dir(fixtures).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), desk.0.path().join(file.file_name())).unwrap();
    }
    desk
}

fn json(desk: &Desk, name: &str) -> Json {
    serde_json::from_str(&desk.read(name)).unwrap()
}

#[test]
fn its_results_are_drawn_with_their_verdicts_and_give_the_same_table() {
    let desk = desk();
    let (_, told) = desk.expect(0, "plot results.json --out drawn");
    assert!(!told.contains("no longer fits"), "{told}");
    assert_eq!(desk.read("drawn/results.csv"), desk.read("results.csv"));
    assert!(desk.read("drawn/claims.csv").contains("more-clients-gain,PASS"));
    assert!(desk.expect(0, "compare results.json").0.contains("map"));
}

#[test]
fn its_experiment_machine_and_device_files_give_the_same_settings() {
    let desk = desk();
    desk.expect(0, "run experiment.toml --out files");
    desk.expect(0, "run results.json --out rerun");
    let old = json(&desk, "results.json");
    for new in ["files/results.json", "rerun/results.json"].map(|name| json(&desk, name)) {
        assert_eq!(new["points"].as_array().unwrap().len(), 4);
        assert_eq!(new["claims"][0]["verdict"], "PASS");
        let settings = old["settings"].as_object().unwrap();
        for (key, value) in settings.iter().filter(|(key, _)| key.starts_with("hardware.")) {
            assert_eq!(new["settings"][key], *value, "{key}");
        }
    }
}

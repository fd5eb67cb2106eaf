//! Keys that are set where they have no effect. `workload.populate` needs the slow path.

use crate::mock::{Bench, TWO_PATHS};

const NEEDS: &str = "it applies only when `workload.path` is `slow`";
const SWEEP: &str = "[sweep]\nworkload.populate = [false, true]\n";

#[track_caller]
fn refused(experiment: &str, flags: &str, start: &str) {
    let error = Bench::new(experiment).error(flags);
    assert!(error.starts_with(start) && error.contains(NEEDS), "{error}");
}

#[track_caller]
fn notes(experiment: &str, flags: &str) -> Vec<String> {
    let notes = Bench::new(experiment).plan(flags).unwrap().notes();
    notes.into_iter().filter(|note| note.contains("no effect")).collect()
}

#[test]
fn a_swept_key_must_apply_somewhere() {
    refused(SWEEP, "", "test.toml:2:22: `workload.populate` is swept");
    refused("", "--set workload.populate=on,off", "--set workload.populate=on,off: ");
    assert!(notes(TWO_PATHS, "--set workload.populate=on,off").is_empty());
    assert!(notes(SWEEP, "--set workload.path=slow").is_empty());
}

#[test]
fn so_must_one_that_tells_variants_cases_or_ablations_apart() {
    for kind in ["variant", "case"] {
        let groups = format!(
            "[{kind}s.plain]\nworkload.populate = false\n\
             [{kind}s.eager]\nworkload.populate = true\nworkload.clients = 2"
        );
        let start = format!("test.toml:4:21: `workload.populate` tells the {kind} `eager` apart");
        refused(&groups, "", &start);
    }
    let ablation = "[ablations.eager]\nset.workload.populate = true";
    refused(ablation, "", "test.toml:2:25: `workload.populate` tells the ablation `eager` apart");
}

#[test]
fn a_key_that_applies_only_to_others_may_not_leave_equal_rows() {
    let variant = format!("{TWO_PATHS}[variants.eager]\nworkload.populate = true\n");
    refused(&variant, "", "test.toml:8:21: `workload.populate` tells the variant `eager` apart");
    let ablation = "[ablations.eager]\nwhere.variant = 'fast'\nset.workload.populate = true";
    refused(&format!("{TWO_PATHS}{ablation}"), "", "test.toml:9:25: ");

    let distinct = format!("{variant}workload.cpu = '1us'");
    let note = format!("`workload.populate` has no effect in the variant `eager`: {NEEDS}.");
    assert_eq!(notes(&distinct, ""), [note]);
    let spelt_out = "[variants.fast]\nworkload.populate = false\n\
                     [variants.slow]\nworkload = { path = 'slow', populate = true }";
    assert!(notes(spelt_out, "").is_empty());
}

#[test]
fn narrowing_never_makes_a_file_invalid() {
    let file = format!(
        "{SWEEP}[variants.fast]\n[variants.slow]\nworkload.path = 'slow'\n[quick]\nonly.variant = 'fast'"
    );
    let note = format!("`workload.populate` has no effect here: {NEEDS}.");
    for flags in ["--only variant=fast", "--quick"] {
        assert_eq!(notes(&file, flags), [note.as_str()], "{flags}");
    }
    let merely_set = format!("[base]\nworkload.populate = true{TWO_PATHS}");
    assert!(notes(&merely_set, "--only variant=fast").is_empty());

    refused(&file, "--set workload.path=fast", "test.toml:2:22: ");
    assert_eq!(notes(&file, "--set workload.path=fast --only workload.populate=on"), [note]);
}

#[test]
fn a_key_that_is_merely_set_gets_a_note_unless_a_machine_sets_it() {
    let note = format!("`workload.populate` has no effect here: {NEEDS}.");
    assert_eq!(notes("[base]\nworkload.populate = true", ""), [note.as_str()]);
    assert_eq!(notes("", "--set workload.populate=on"), [note.as_str()]);
    let recorded = Bench::new("[base]\nworkload.populate = true").json("")["notes"].to_string();
    assert!(recorded.contains(&note), "{recorded}");

    let bench = Bench::new("machine = 'mine.toml'");
    bench.write("mine.toml", "[cpu]\nshootdown = '9us'");
    assert_eq!(bench.plan("").unwrap().notes(), ["This is a mock."]);
}

#[test]
fn a_key_that_another_platform_obeys_is_only_noted() {
    let file = "[sweep]\nworkload.pinned = [false, true]";
    let note = "`workload.pinned` has no effect here: it applies only with --on native.";
    assert_eq!(notes(file, ""), [note]);
    assert_eq!(notes("[base]\nworkload.pinned = true", ""), [note]);
    assert!(notes(file, "--native").is_empty());
    // What else it needs is for the platform that obeys it to refuse.
    assert_eq!(notes(file, "--set workload.path=slow").len(), 1);
    assert!(Bench::new(file).study("test.toml", "--native --set workload.path=slow").is_err());
}

#[test]
fn results_from_before_a_key_was_refused_run_again() {
    let bench = Bench::new(&format!("[base]\nworkload.path = 'slow'\n{SWEEP}"));
    let results = bench.run_file("test.toml", "", 1).to_json();
    bench.write("old.json", results.replace("path = 'slow'", "path = 'fast'"));
    for flags in ["", "--seed 2", "--set workload.clients=1,2"] {
        let again = bench.run_file("old.json", flags, 1).to_json();
        assert!(again.contains("`workload.populate` has no effect here"), "{flags}");
    }
    let error = bench.study("old.json", "--set hardware.cpu.shootdown=1us,2us").unwrap_err();
    assert!(error.to_string().contains("`hardware.cpu.shootdown` is swept"), "{error}");
}

#[test]
fn cases_that_a_sweep_levels_are_noted() {
    let file = "[cases.few]\nworkload.clients = 1\n[cases.many]\nworkload.clients = 9\n\
                [sweep]\nworkload.clients = [2, 3]";
    let notes = Bench::new(file).plan("").unwrap().notes();
    assert!(notes[0].contains("overrides workload.clients in every case"), "{notes:?}");
}

//! Every key changes something where it applies.

use std::fs;

use assert_cmd::cargo::cargo_bin_cmd;
use flushlab_settings::{Condition, Key};

use crate::setup::Setup;
use crate::trials::{Evidence, Trial};
use crate::{KEYS, path};

#[test]
fn every_key_changes_a_result_where_it_applies() {
    let failure = |key: &Key| {
        let trial = Trial::of(key);
        let cause = judge(&trial).err()?;
        Some(format!("{} = {}: {cause}, in {}", key.name(), trial.other, trial.setup))
    };
    let failures: Vec<_> = KEYS.iter().filter_map(failure).collect();
    assert!(
        failures.is_empty(),
        "Fix the model, the key's condition, or its entry in trials.toml:\n{}",
        failures.join("\n")
    );
}

fn judge(Trial { key, setup, other, evidence }: &Trial) -> Result<(), String> {
    let changed = setup.with(key, other);
    let is_met = setup.meets(key.condition()) && changed.meets(key.condition());
    // Weaker evidence is taken only from keys that can give no better.
    let differs = match (evidence, setup.platform) {
        (Evidence::Nothing, _) => {
            return require(is_never(key.condition()), "it is declared to apply somewhere");
        }
        _ if !is_met => return Err("its condition could not be met".to_owned()),
        (Evidence::Measurement, "sim") => setup.simulate()? != changed.simulate()?,
        (Evidence::Command, "sim") => throughput(setup) != throughput(&changed),
        (Evidence::Refusal, "sim") => setup.simulate().is_ok() != changed.simulate().is_ok(),
        (Evidence::Refusal, "native") => setup.prepare() != changed.prepare(),
        (Evidence::Shrink, "sim" | "native") => shrink(setup)? != shrink(&changed)?,
        (Evidence::Calls, "native") => events(setup)? != events(&changed)?,
        (Evidence::Server, "postgres") => {
            let script = fs::read_to_string(path(".ci/postgres")).unwrap();
            let step = format!("step \"Obeys {}\"", key.name());
            return require(script.contains(&step), &format!(".ci/postgres has no {step}"));
        }
        (evidence, platform) => return Err(format!("{evidence:?} is no evidence on {platform}")),
    };
    require(differs, "it changes nothing")
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

fn is_never(condition: &Condition) -> bool {
    condition.parts().iter().any(|part| matches!(part, Condition::Never(_)))
}

fn shrink(setup: &Setup) -> Result<u64, String> {
    setup.prepare().map_err(|refusal| format!("{refusal:?}"))
}

fn events(setup: &Setup) -> Result<u64, String> {
    Ok(setup.simulate_whole()?.counters["simulator_events"])
}

/// As the command reports it.
fn throughput(setup: &Setup) -> String {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::write(folder.path().join("blank.toml"), "").unwrap();
    let mut command = cargo_bin_cmd!("flushlab");
    command.current_dir(folder.path()).args(["run", "blank.toml", "--out=out"]);
    command.args(setup.flags()).assert().success();
    let mut table = csv::Reader::from_path(folder.path().join("out/results.csv")).unwrap();
    let column = table.headers().unwrap().iter().position(|name| name == "tps").unwrap();
    table.records().next().unwrap().unwrap()[column].to_owned()
}

//! The simulated side of a validation: the experiment that the measured results record, run again.

use std::collections::BTreeSet;
use std::path::Path;

use flushlab_experiment::{Library, Options};
use flushlab_lab::Plan;
use flushlab_measure::{InputError, Record, Source};
use flushlab_report::Report;
use flushlab_settings::Value;

use super::run_into;
use crate::Registry;
use crate::cli::Failure;
use crate::cli::console::Progress;

const VERSION: &str = "engine.version";

/// Simulates on `machine` the experiment of the `measured` results, which are in the file `path`.
pub(super) fn simulate(
    library: &Library,
    registry: &Registry,
    (path, measured, machine): (&Path, &Record, &str),
    only: &[String],
    jobs: usize,
    out: &Path,
) -> Result<Report, Failure> {
    let set = match measured.source {
        Source::Postgres => as_postgres(library, path, measured)?,
        _ => as_native(measured),
    };
    let machine = Some(machine.to_owned());
    let only = only.to_vec();
    let options = Options { on: Some(Source::Sim), machine, set, only, ..Options::default() };
    let study = library.study(&path.display().to_string(), &options)?;
    run_into(out, Plan::new(study, &registry.simulator())?, |plan| {
        let progress = Progress::start("simulating", plan.runs());
        plan.run(&registry.simulator(), jobs, &|| progress.advance())
    })
}

/// The server's version, unless the experiment names it. A real server is never shrunk.
fn as_postgres(
    library: &Library,
    path: &Path,
    measured: &Record,
) -> Result<Vec<String>, InputError> {
    let mut flags = vec!["run.shrink=1".to_owned()];
    let is_named =
        |version: Option<&Value>| matches!(version, Some(Value::Text(name)) if name != "auto");
    if measured.points.iter().all(|point| is_named(measured.setting(point, VERSION))) {
        return Ok(flags);
    }
    let key = library.keys(VERSION)?[0];
    let builds = measured.host.iter().filter(|(fact, _)| fact.starts_with("PostgreSQL"));
    let version = |(_, release): (_, &String)| {
        let major = release.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        key.parse(major).unwrap_or(key.default().clone()).to_string()
    };
    let versions = BTreeSet::from_iter(builds.map(version));
    if versions.len() > 1 {
        let error = InputError::new(path.display(), "these results are of several versions");
        return Err(error.with_help("give each variant its engine.version, and measure again"));
    }
    flags.extend(versions.into_iter().map(|version| format!("{VERSION}={version}")));
    Ok(flags)
}

/// What the simulator must be told to do as a native run does with the same settings: its backends are
/// pinned threads, and the executor's stand-in touches no memory, so it has no cache to refill.
/// Simulated repeats differ little, so there are few.
fn as_native(measured: &Record) -> Vec<String> {
    let is_everywhere = |key, value: &str| {
        let mut values = measured.points.iter().map(|point| measured.setting(point, key));
        values.all(|found| found.is_some_and(|found| found.to_string() == value))
    };
    let meanings =
        [("run.backends", "processes", "mapping-threads"), ("run.pinning", "auto", "spread")];
    let meant = meanings.into_iter().filter(|(key, written, _)| is_everywhere(key, written));
    let flags = meant.map(|(key, _, meant)| format!("{key}={meant}"));
    flags.chain(["hardware.cpu.cache_refill=0", "run.repeats=2"].map(str::to_owned)).collect()
}

//! `validate`: one experiment, measured on this host and simulated on a machine calibrated from it.

mod measure;
mod simulate;

use std::path::{Path, PathBuf};

use clap::Args;
use flushlab_analysis::Validation;
use flushlab_experiment::Library;
use flushlab_lab::{Folder, Plan, Results};
use flushlab_measure::{InputError, Record, Source};
use flushlab_report::Report;

use super::arguments::Common;
use super::console::{print, say};
use super::ending::{conclude, say_earlier, unwritten};
use super::{Failure, calibrate, interrupt};
use crate::Registry;

const CASES: &str = "cases.toml";
const MACHINE: &str = "machine.toml";

#[derive(Args)]
pub(super) struct Validate {
    /// A folder on the filesystem to measure (default: the current one)
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Where to write the results
    #[arg(long, value_name = "DIR", default_value = "results/validation")]
    out: PathBuf,
    /// Hold the simulator to real PostgreSQL instead: its throughput, its counts, and the effects
    /// of changing one setting
    #[arg(long)]
    postgres: bool,
    /// Simulate this machine, and don't calibrate
    #[arg(long, value_name = "FILE|NAME")]
    machine: Option<String>,
    /// Take the saved results of any real run, and don't measure
    #[arg(long, value_name = "DIR|FILE", conflicts_with_all = ["postgres", "set"])]
    measured: Option<PathBuf>,
    /// Set a key of the cases, such as run.repeats or postgres.bin
    #[arg(long, value_name = "KEY=VALUE[,VALUE…]")]
    set: Vec<String>,
    /// Run only the points with these values of a key, variant or case
    #[arg(long, value_name = "KEY=VALUE[,VALUE…]")]
    only: Vec<String>,
    /// Exit with 1 if a verdict is a miss
    #[arg(long, conflicts_with = "quick")]
    check: bool,
    /// Run a small part, in seconds, without verdicts
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    common: Common,
}

pub(super) fn validate(
    library: &Library,
    registry: &Registry,
    arguments: &Validate,
) -> Result<(), Failure> {
    let Validate { out, quick, common, .. } = arguments;
    let saved = arguments.measured.as_deref().map(read_measured).transpose()?;
    let calibrates = arguments.machine.is_none();
    let start = || calibrate::start(arguments.scratch.as_deref(), *quick);
    let mut calibration =
        (calibrates || saved.is_none()).then(start).transpose()?.filter(|_| calibrates);
    let folder = flushlab_report::folder_for_validation(out, &[CASES, MACHINE])?;
    interrupt::install();

    let (path, measured, mut failures) = match saved {
        Some((path, record)) => {
            make_way(&folder, Some(&path), calibrates)?;
            (path, record, Vec::new())
        }
        None => {
            let results =
                measure::measure(library, registry, arguments, &folder, calibration.as_mut())?;
            (out.join("measured/results.json"), results.to_record(), results.failed_points())
        }
    };
    let machine = match &mut calibration {
        Some(calibration) => {
            let text = calibrate::finish(calibration, *quick)?.text;
            save_input(&folder, MACHINE, &text)?.display().to_string()
        }
        None => arguments.machine.clone().unwrap_or_default(),
    };

    let simulation = (path.as_path(), &measured, machine.as_str());
    let only = if arguments.measured.is_some() { &arguments.only[..] } else { &[] };
    let simulated = simulate::simulate(
        library,
        registry,
        simulation,
        only,
        common.jobs(),
        &out.join("simulated"),
    )?;
    failures.extend(simulated.failed_points());

    let name = Path::new(&machine).file_name().unwrap_or_default().to_string_lossy();
    let is_judged = !quick && !measured.command.split(' ').any(|word| word == "--quick");
    let validation = Validation::new(measured, &simulated.to_record(), &name, is_judged);
    let saved = interrupt::uninterrupted(|| flushlab_report::save_validation(&folder, &validation));
    print(if common.json { validation.to_json() } else { validation.to_string() })?;
    if let Some(warning) = saved.map_err(|error| unwritten(&folder, &error))? {
        say(format_args!("warning: {warning}"));
    }
    say(format_args!("Results are in {}; validation.svg there draws them.", out.display()));
    failures.extend(validation.misses().into_iter().filter(|_| arguments.check));
    conclude(failures)
}

fn read_measured(path: &Path) -> Result<(PathBuf, Record), InputError> {
    let inside = ["measured/results.json", "results.json"].map(|name| path.join(name));
    let file = inside.into_iter().find(|file| file.is_file()).unwrap_or(path.to_owned());
    let record = Record::read_shareable(&file)?;
    if !matches!(record.source, Source::Native | Source::Postgres) {
        let flag = format!("--measured {}", path.display());
        return Err(InputError::new(flag, "these results are not of a run on real hardware")
            .with_help("name what `flushlab run --on native` or `--on postgres` wrote"));
    }
    Ok((file, record))
}

fn make_way(folder: &Folder, reused: Option<&Path>, calibrates: bool) -> Result<(), Failure> {
    let made = interrupt::uninterrupted(|| {
        flushlab_report::make_way_for_validation(folder, reused, calibrates)
    });
    say_earlier(folder);
    made.map_err(|error| unwritten(folder, &error))
}

fn save_input(folder: &Folder, name: &str, text: &str) -> Result<PathBuf, Failure> {
    interrupt::uninterrupted(|| flushlab_report::save_input(folder, name, text))
        .map_err(|error| unwritten(folder, &error))
}

/// Runs a plan with `run`, and saves its results in `out`.
fn run_into(out: &Path, plan: Plan, run: impl FnOnce(Plan) -> Results) -> Result<Report, Failure> {
    let folder = flushlab_report::folder_for_plan(out, &plan)?;
    let results = run(plan);
    let (results, saved) = interrupt::uninterrupted(|| super::ending::save(results, &folder));
    say_earlier(&folder);
    let saved = saved.map_err(|error| unwritten(&folder, &error))?;
    saved.warnings().iter().for_each(|warning| say(format_args!("warning: {warning}")));
    Ok(results)
}

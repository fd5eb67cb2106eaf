//! The real side of a validation.

#![expect(clippy::disallowed_types, reason = "this lock is the host's, and no simulation takes it")]

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use flushlab_calibrate::Calibration;
use flushlab_experiment::{Library, Options};
use flushlab_lab::{Folder, Plan};
use flushlab_measure::{Control, Prepared, Refusal, RunResult, Source, Target, Warning};
use flushlab_report::Report;
use flushlab_settings::Settings;

use super::{CASES, Validate, make_way, run_into, save_input};
use crate::Registry;
use crate::cli::console::{Progress, say};
use crate::cli::{Failure, calibrate, interrupt, sweep};

/// Runs the cases, with the calibration's rounds spread evenly among them. A host's speed drifts by
/// more than the simulator errs, so both must see the same minutes.
pub(super) fn measure(
    library: &Library,
    registry: &Registry,
    arguments: &Validate,
    folder: &Folder,
    calibration: Option<&mut Calibration>,
) -> Result<Report, Failure> {
    let scratch = arguments.scratch.as_deref().unwrap_or(Path::new("."));
    let (cases, target) = match arguments.postgres {
        true => (include_str!("postgres.toml"), registry.postgres_target(scratch)),
        false => (include_str!("native.toml"), registry.native_target(scratch, None)),
    };
    let options = Options {
        on: Some(target.source()),
        machine: arguments.machine.clone(),
        set: arguments.set.clone(),
        only: arguments.only.clone(),
        seed: arguments.common.seed,
        quick: arguments.quick,
        ..Options::default()
    };
    let mut target =
        Retrying { target: interrupt::Uninterrupted(target), spare_runs: AtomicU64::new(0) };
    // Nothing is written until the flags are known to be good.
    let name = folder.path().join(CASES).display().to_string();
    let mut plan = Plan::new(library.study_of_text(&name, cases, &options)?, &target)?;
    plan.record_build(&sweep::build()?);
    plan.hide_scratch(scratch);
    make_way(folder, None, calibration.is_some())?;
    save_input(folder, CASES, cases)?;
    let (runs, rounds) = (plan.runs(), calibrate::rounds(arguments.quick));
    target.spare_runs = AtomicU64::new(if arguments.quick { 0 } else { runs.div_ceil(4) });

    let progress = Progress::start("measuring", runs);
    let (calibration, done) = (Mutex::new(calibration), AtomicU64::new(0));
    let after_run = || {
        progress.advance();
        let due = ((done.fetch_add(1, Relaxed) + 1) * rounds + runs / 2) / runs;
        if let Some(calibration) = &mut *calibration.lock().unwrap_or_else(PoisonError::into_inner)
        {
            // A round that fails is tried again at the end, where its error is reported.
            while calibration.rounds() < due
                && interrupt::uninterrupted(|| calibration.round()).is_ok()
            {}
        }
    };
    let results =
        run_into(&arguments.out.join("measured"), plan, |plan| plan.run(&target, 1, &after_run))?;
    drop(progress);
    let repeated = runs.div_ceil(4) - target.spare_runs.into_inner();
    if repeated > 0 && !arguments.quick {
        say(format_args!(
            "note: runs that other load disturbed, and that were made again: {repeated}"
        ));
    }
    Ok(results)
}

/// Makes a run again if other load disturbed it. Its result has no say in that, so none is favoured.
struct Retrying {
    target: interrupt::Uninterrupted,
    /// On a host that is never quiet, the runs are taken as they are, with their warning.
    spare_runs: AtomicU64,
}

impl Target for Retrying {
    fn source(&self) -> Source {
        self.target.source()
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        self.target.prepare(settings)
    }

    fn run(&self, settings: &Settings, seed: u64, control: &Control) -> RunResult {
        loop {
            let measurement = self.target.run(settings, seed, control)?;
            let is_disturbed = measurement.warnings.contains(&Warning::Disturbed);
            if !is_disturbed || self.spare_runs.load(Relaxed) == 0 {
                return Ok(measurement);
            }
            self.spare_runs.fetch_sub(1, Relaxed);
        }
    }

    fn host(&self) -> BTreeMap<String, String> {
        self.target.host()
    }
}

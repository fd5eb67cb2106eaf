//! The command line. Results go to stdout; progress, warnings and errors go to stderr.

mod arguments;
mod browse;
mod calibrate;
mod cluster;
mod compare;
mod console;
mod crash;
mod doctor;
mod ending;
mod explain;
mod fit;
mod help;
mod import;
mod interrupt;
mod merge;
mod plot;
mod reference;
mod reproduce;
mod run;
mod sweep;
mod trace;
mod validate;

use std::path::Path;
use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::FromArgMatches;
use flushlab_lab::{InputError, Lab};

use crate::{Registry, bundled};

/// Runs the whole `flushlab` command line, with the strategies and keys of `registry`.
///
/// The status is 0 when done, 1 if a run or a check failed, and 2 for bad usage or input.
/// After Ctrl-C the process exits with 130.
pub fn main(registry: Registry) -> ExitCode {
    let parsed = Arguments::from_arg_matches(&help::command().get_matches());
    let Arguments { command } = parsed.unwrap_or_else(|error| error.exit());
    let here = Path::new(".");
    let targets =
        [registry.sim_target(), registry.native_target(here), registry.postgres_target(here)];
    let metrics = targets.iter().flat_map(|target| target.metrics()).collect();
    let lab = Lab::new(registry.keys(), metrics, bundled::files());
    let outcome = match command {
        Command::Reproduce(arguments) => reproduce::reproduce(&lab, &registry, &arguments),
        Command::Run(arguments) => run::run(&lab, &registry, &arguments),
        Command::Merge(arguments) => merge::merge(&lab, &arguments),
        Command::Fit(arguments) => fit::fit(&lab, &registry, &arguments),
        Command::Import(arguments) => import::import(&lab, arguments),
        Command::Plot(arguments) => plot::plot(&lab, &arguments),
        Command::CrashTest(arguments) => crash::run(&lab, &registry, &arguments),
        Command::Doctor(arguments) => doctor::doctor(&registry, &arguments),
        Command::Compare(arguments) => compare::compare(arguments),
        Command::Explain(arguments) => explain::explain(&lab, &registry, &arguments),
        Command::Trace(arguments) => trace::trace(&lab, &registry, &arguments),
        Command::Calibrate(arguments) => calibrate::calibrate(&arguments),
        Command::Validate(arguments) => validate::validate(&lab, &registry, &arguments),
        Command::List { json } => browse::list(&lab, json),
        Command::Show { name } => browse::show(&lab, &name),
        Command::Keys { prefix, markdown: true, .. } => reference::keys(&lab, prefix.as_deref()),
        Command::Keys { prefix, json, .. } => browse::keys(&lab, &prefix.unwrap_or_default(), json),
        Command::New { file, from } => browse::new(&lab, &file, from.as_deref()),
        Command::Schema(arguments) => reference::schema(&lab, &arguments),
        Command::Completions(arguments) => reference::completions(&arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Run(reasons)) => {
            reasons.iter().for_each(|reason| console::say(format_args!("error: {reason}")));
            ExitCode::from(1)
        }
        Err(Failure::Input(error)) => {
            console::explain(&error);
            ExitCode::from(2)
        }
    }
}

/// Why a command did not end well.
enum Failure {
    /// Runs or checks failed, or their results could not be written.
    Run(Vec<String>),
    Input(InputError),
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self::Input(error)
    }
}

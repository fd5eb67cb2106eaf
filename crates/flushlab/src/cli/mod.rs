//! The command line. Results go to stdout; progress, warnings and errors go to stderr.

mod accuracy;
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
mod serve;
mod sweep;
mod trace;
mod validate;

use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::FromArgMatches;
use flushlab_experiment::Library;
use flushlab_measure::InputError;

use crate::{Registry, bundled};

/// Runs the whole `flushlab` command line, with the strategies and keys of `registry`.
///
/// The status is 0 when done, 1 if a run or a check failed, and 2 for bad usage or input.
/// After Ctrl-C the process exits with 130.
pub fn main(registry: Registry) -> ExitCode {
    let parsed = Arguments::from_arg_matches(&help::command().get_matches());
    let Arguments { command } = parsed.unwrap_or_else(|error| error.exit());
    let library = Library::new(registry.keys(), registry.metrics(), bundled::files());
    let outcome = match command {
        Command::Reproduce(arguments) => reproduce::reproduce(&library, &registry, &arguments),
        Command::Run(arguments) => run::run(&library, &registry, &arguments),
        Command::Serve(arguments) => serve::serve(library, &registry, &arguments),
        Command::Merge(arguments) => merge::merge(&library, &arguments),
        Command::Fit(arguments) => fit::fit(&library, &registry, &arguments),
        Command::Accuracy(arguments) => accuracy::accuracy(&library, &registry, &arguments),
        Command::Import(arguments) => import::import(&library, arguments),
        Command::Plot(arguments) => plot::plot(&library, &arguments),
        Command::CrashTest(arguments) => crash::run(&library, &registry, &arguments),
        Command::Doctor(arguments) => doctor::doctor(&registry, &arguments),
        Command::Compare(arguments) => compare::compare(arguments),
        Command::Explain(arguments) => explain::explain(&library, &registry, &arguments),
        Command::Trace(arguments) => trace::trace(&library, &registry, &arguments),
        Command::Calibrate(arguments) => calibrate::calibrate(&arguments),
        Command::Validate(arguments) => validate::validate(&library, &registry, &arguments),
        Command::List { json } => browse::list(&library, json),
        Command::Show { name } => browse::show(&library, &name),
        Command::Keys { prefix, markdown: true, .. } => {
            reference::keys(&library, prefix.as_deref())
        }
        Command::Keys { prefix, json, .. } => {
            browse::keys(&library, &prefix.unwrap_or_default(), json)
        }
        Command::New { file, from } => browse::new(&library, &file, from.as_deref()),
        Command::Schema(arguments) => reference::schema(&library, &arguments),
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

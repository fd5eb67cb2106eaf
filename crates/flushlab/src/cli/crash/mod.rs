//! `flushlab crash-test`.

mod report;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::{Args, ValueEnum};
use flushlab_crash::{CrashTest, Host, Refused, Summary, campaign};
use flushlab_experiment::Library;
use flushlab_measure::InputError;
use flushlab_settings::{Settings, Value};
use report::Report;

use super::arguments::Common;
use super::console::{self, Progress};
use super::{Failure, interrupt};
use crate::Registry;

#[derive(Args)]
pub(super) struct Arguments {
    /// How many crashes, ten to a seed (default: 1000, or natively 200 on each path)
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    runs: Option<u64>,
    /// Pin a key; seeds pick among several values
    #[arg(long, value_name = "KEY=VALUE[,VALUE…]")]
    set: Vec<String>,
    /// Where to crash
    #[arg(long, value_name = "PLATFORM", ignore_case = true, default_value = "sim")]
    on: On,
    /// The folder on whose filesystem a native test keeps its files (default: the current one)
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Be the process that a native test kills
    #[arg(long, hide = true, exclusive = true)]
    child: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum On {
    /// Cut a simulated machine's power
    Sim,
    /// Kill a process on this host, one at a time
    Native,
}

/// A summary, and why each path that is not in it was left out.
type Tested = (Summary, BTreeMap<String, String>);

pub(super) fn run(
    library: &Library,
    registry: &Registry,
    arguments: &Arguments,
) -> Result<(), Failure> {
    if arguments.child {
        let served = registry.serve_crash_child();
        return served.map_err(|error| Failure::Run(vec![error.to_string()]));
    }
    let test = CrashTest::new(library, &arguments.set)?;
    interrupt::install();
    #[expect(
        clippy::disallowed_methods,
        reason = "the rate is this host's, and changes no verdict"
    )]
    let start = Instant::now();
    let (summary, unsupported) = match arguments.on {
        On::Sim => simulate(&test, registry, arguments)?,
        On::Native => kill(&test, registry, arguments)?,
    };
    if let Some(failure) =
        summary.failures.first().filter(|_| summary.crashes == 0 && !arguments.set.is_empty())
    {
        let cause = format!("no database started with these settings: {}", failure.cause);
        return Err(InputError::new("--set", cause).into());
    }
    summary.warnings.iter().for_each(|warning| console::say(format_args!("warning: {warning}")));
    let report = Report { summary, unsupported, seconds: start.elapsed().as_secs_f64(), arguments };
    if arguments.common.json {
        console::print(format_args!("{:#}\n", report.json()))?;
    } else {
        console::print(&report)?;
    }
    match report.summary {
        Summary { failed_seeds: 0, .. } => Ok(()),
        Summary { failed_seeds, seeds, .. } => {
            Err(Failure::Run(vec![format!("{failed_seeds} of {seeds} seeds failed")]))
        }
    }
}

fn simulate(
    test: &CrashTest<'_>,
    registry: &Registry,
    arguments: &Arguments,
) -> Result<Tested, Failure> {
    if arguments.scratch.is_some() {
        let error = InputError::new("--scratch", "a simulated crash writes no files");
        return Err(error.with_help("add --on native, or leave it out").into());
    }
    let (runs, jobs) = (arguments.runs.unwrap_or(1000), arguments.common.jobs());
    let life = |seed, crashes| test.simulate(registry.simulated_strategies(), seed, crashes);
    let sum = with_progress("crash-test", arguments, runs, jobs, life).map_err(refusal)?;
    // Seeds pass over a path that the pinned keys rule out, which must not go unsaid.
    let is_covered =
        |path: &str| sum.crashes_by.get("wal.io").is_some_and(|by| by.contains_key(path));
    let others = test.by_path().into_iter().filter(|(path, _)| !is_covered(path));
    let unsupported = others.filter_map(|(path, test)| {
        match test.simulate(registry.simulated_strategies(), 1, 0) {
            Err(Refused::Unsupported(reason)) => Some((path, reason)),
            Err(Refused::Input(error)) => Some((path, error.to_string())),
            _ => None,
        }
    });
    let unsupported = unsupported.collect();
    Ok((sum, unsupported))
}

fn kill(
    test: &CrashTest<'_>,
    registry: &Registry,
    arguments: &Arguments,
) -> Result<Tested, Failure> {
    let program = std::env::current_exe()
        .map_err(|error| Failure::Run(vec![format!("cannot find this program: {error}")]))?;
    let scratch = arguments.scratch.as_deref().unwrap_or(Path::new("."));
    let child = move || {
        let mut command = Command::new(&program);
        command.args(["crash-test", "--child"]);
        command
    };
    // No controller is given up to it, so a path that needs a raw device is unsupported.
    let (probing, directory) = (registry.clone(), scratch.to_owned());
    let probe = move |settings: &Settings| match settings.get("wal.io").and_then(Value::as_text) {
        Some("userspace-nvme") => {
            Err("it needs a raw device, and crash-test takes none".to_owned())
        }
        _ => probing.probe_natively(&directory, settings),
    };
    let host = Host::new(registry.native_strategies().clone(), scratch, child, probe);
    let (mut sum, mut unsupported) = Tested::default();
    for (path, test) in test.by_path() {
        let life = |seed, crashes| interrupt::uninterrupted(|| test.kill(&host, seed, crashes));
        match with_progress(&path, arguments, arguments.runs.unwrap_or(200), 1, life) {
            Ok(summary) => sum.add(summary),
            Err(Refused::Unsupported(reason)) => _ = unsupported.insert(path, reason),
            Err(refused) => return Err(refusal(refused)),
        }
    }
    if sum.seeds == 0 {
        let reasons =
            unsupported.iter().map(|(path, reason)| format!("{path} can't run here: {reason}"));
        return Err(Failure::Run(reasons.collect()));
    }
    Ok((sum, unsupported))
}

fn with_progress(
    name: &str,
    arguments: &Arguments,
    runs: u64,
    jobs: usize,
    life: impl Fn(u64, u64) -> Result<Summary, Refused> + Sync,
) -> Result<Summary, Refused> {
    let progress = Progress::start(name, runs);
    campaign(arguments.common.seed.unwrap_or(1), runs, jobs, |seed, crashes| {
        life(seed, crashes).inspect(|_| (0..crashes).for_each(|_| progress.advance()))
    })
}

fn refusal(refused: Refused) -> Failure {
    match refused {
        Refused::Input(error) => error.into(),
        Refused::Unsupported(reason) => InputError::new("--set", reason).into(),
        other => Failure::Run(vec![format!("{other:?}")]),
    }
}

//! `flushlab crash-test`.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::{Args, ValueEnum};
use flushlab_crash::{CRASHES_PER_SEED, CrashTest, Host, Refused, Summary, campaign};
use flushlab_lab::{InputError, Lab, quote};
use flushlab_settings::Nanos;
use serde_json::json;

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

pub(super) fn run(lab: &Lab, registry: &Registry, arguments: &Arguments) -> Result<(), Failure> {
    if arguments.child {
        let served = flushlab_crash::serve_child(&registry.native);
        return served.map_err(|error| Failure::Run(vec![error.to_string()]));
    }
    let test = CrashTest::new(lab, &arguments.set)?;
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
    let life = |seed, crashes| test.simulate(&registry.sim, seed, crashes);
    Ok((
        with_progress("crash-test", arguments, runs, jobs, life).map_err(refusal)?,
        BTreeMap::new(),
    ))
}

fn kill(
    test: &CrashTest<'_>,
    registry: &Registry,
    arguments: &Arguments,
) -> Result<Tested, Failure> {
    let program = std::env::current_exe()
        .map_err(|error| Failure::Run(vec![format!("cannot find this program: {error}")]))?;
    let scratch = arguments.scratch.as_deref().unwrap_or(Path::new("."));
    let host = Host::new(registry.native.clone(), scratch, move || {
        let mut command = Command::new(&program);
        command.args(["crash-test", "--child"]);
        command
    });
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

struct Report<'a> {
    summary: Summary,
    unsupported: BTreeMap<String, String>,
    seconds: f64,
    arguments: &'a Arguments,
}

impl Report<'_> {
    fn rate(&self) -> f64 {
        self.summary.crashes as f64 / self.seconds
    }

    /// A native test has pinned each path in turn, so its replay does too.
    fn replay(&self, failure: &flushlab_crash::Failure) -> String {
        let Arguments { on, set, scratch, .. } = self.arguments;
        let program = std::env::args_os()
            .next()
            .map_or("flushlab".into(), |name| name.to_string_lossy().into_owned());
        let (seed, runs) = (failure.seed, failure.crashes);
        let mut command = format!("{} crash-test --seed {seed} --runs {runs}", quote(&program));
        let is_path = |flag: &str| {
            flag.split('=').next().is_some_and(|key| key.trim().eq_ignore_ascii_case("wal.io"))
        };
        for flag in set.iter().filter(|flag| *on == On::Sim || !is_path(flag)) {
            command += &format!(" --set {}", quote(flag));
        }
        if *on == On::Native {
            command += &format!(
                " --on native --set {}",
                quote(&format!("wal.io={}", failure.settings["wal.io"]))
            );
        }
        scratch
            .iter()
            .for_each(|path| command += &format!(" --scratch {}", quote(&path.to_string_lossy())));
        command
    }

    fn json(&self) -> serde_json::Value {
        let mut json = json!(self.summary);
        for (index, failure) in self.summary.failures.iter().enumerate() {
            json["failures"][index]["replay"] = self.replay(failure).into();
        }
        json["format"] = 1.into();
        json["source"] = if self.arguments.on == On::Sim { "sim" } else { "native" }.into();
        json["first_seed"] = self.arguments.common.seed.unwrap_or(1).into();
        json["crashes_per_seed"] = CRASHES_PER_SEED.into();
        json["unsupported"] = json!(self.unsupported);
        json["wall_seconds"] = self.seconds.into();
        json["crashes_per_second"] = self.rate().into();
        json
    }
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let summary = &self.summary;
        let kind = if self.arguments.on == On::Sim { "simulated power cuts" } else { "real kills" };
        let (crashes, seconds, rate) = (summary.crashes, self.seconds, self.rate());
        writeln!(f, "{crashes} crashes ({kind}) in {seconds:.1} s, {rate:.0} a second\n")?;
        let totals = [
            ("seeds", summary.seeds),
            ("recoveries checked", summary.recoveries_checked),
            ("commits acknowledged", summary.commits_acknowledged),
            ("commits lost", summary.commits_lost),
            ("databases corrupted", summary.databases_corrupted),
        ];
        totals.iter().try_for_each(|(what, count)| writeln!(f, "  {what:<28}{count:>10}"))?;
        if summary.commits_lost > 0 {
            let (count, age) =
                (summary.recoveries_with_loss, Nanos(summary.oldest_lost_ns).as_seconds() * 1e3);
            writeln!(
                f,
                "  Commits were missing after {count} of the recoveries, the oldest from {age:.3} ms before its crash."
            )?;
        }
        writeln!(f, "\nCoverage")?;
        summary
            .coverage
            .iter()
            .try_for_each(|(what, count)| writeln!(f, "  {what:<28}{count:>10}"))?;
        for (key, values) in &summary.crashes_by {
            let values: Vec<_> =
                values.iter().map(|(value, count)| format!("{value} {count}")).collect();
            writeln!(f, "  {key}: {}", values.join(", "))?;
        }
        for (path, reason) in &self.unsupported {
            writeln!(f, "  Not tested, since this host does not support it: {path}: {reason}")?;
        }
        let flips = summary.flipped_bits;
        if flips != Default::default() {
            writeln!(
                f,
                "\nFlipped bits, counted apart: {} harmless, {} refused by the engine, {} unnoticed by it",
                flips.harmless, flips.refused, flips.unnoticed
            )?;
        }
        for failure in &summary.failures {
            let path = &failure.settings["wal.io"];
            writeln!(
                f,
                "\nFAIL seed {} ({path}), after crash {}: {}",
                failure.seed, failure.crash, failure.cause
            )?;
            writeln!(f, "  replay: {}", self.replay(failure))?;
        }
        match (summary.failed_seeds, summary.commits_lost) {
            (0, 0) => writeln!(f, "\nPASS: nothing was lost or corrupted"),
            (0, _) => {
                writeln!(f, "\nPASS: nothing was corrupted, and the settings allow these losses")
            }
            _ => Ok(()),
        }
    }
}

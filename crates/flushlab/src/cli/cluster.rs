//! Sweeps over many machines: shards for any scheduler, and job arrays for Slurm.

use std::cell::OnceCell;

use clap::{Args, ValueEnum};
use flushlab_experiment::Library;
use flushlab_lab::{
    ArrayError, ArrayOptions, ArrayWatcher, Folder, Jobs, MOST_TASKS, Results, Shard, Slurm, Store,
    Sweep, check_sbatch_argument,
};
use flushlab_measure::InputError;
use serde_json::json;

use super::console::{Progress, print, say};
use super::ending::{conclude, unwritten};
use super::{Failure, arguments, interrupt, sweep};

#[derive(Args)]
#[command(next_help_heading = "Clusters")]
pub(super) struct Cluster {
    /// Run only part I of N, counted from 1, and write it for `flushlab merge`
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Who runs the points (default: local)
    #[arg(long, value_name = "NAME", ignore_case = true)]
    executor: Option<Executor>,
    /// Pass one argument to sbatch, such as --sbatch-arg=--partition=batch
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    sbatch_arg: Vec<String>,
    /// Tasks in the job array, up to 1000 (default: one for about two minutes of work)
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_TASKS)))]
    tasks: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Executor {
    /// This process
    Local,
    /// A job array, whose nodes share the --out folder with this host
    Slurm,
}

impl Cluster {
    pub(super) fn uses_slurm(&self) -> bool {
        self.executor == Some(Executor::Slurm)
    }

    pub(super) fn check(&self) -> Result<(), InputError> {
        let slurms =
            [("--sbatch-arg", !self.sbatch_arg.is_empty()), ("--tasks", self.tasks.is_some())];
        if let Some((flag, _)) = slurms.iter().find(|(_, given)| *given && !self.uses_slurm()) {
            return Err(InputError::new(flag, "it needs --executor slurm"));
        }
        if self.uses_slurm() && self.shard.is_some() {
            return Err(InputError::new("--shard", "--executor slurm makes shards of its own"));
        }
        self.sbatch_arg.iter().try_for_each(|argument| check_sbatch_argument(argument))
    }
}

/// Ends `run --shard`.
pub(super) fn hand_in(
    sweep: &Sweep,
    shard: Shard,
    folder: &Folder,
    json: bool,
) -> Result<(), Failure> {
    let path = interrupt::uninterrupted(|| sweep.finish_shard(folder));
    let (path, failed) = (path.map_err(|error| unwritten(folder, &error))?, sweep.failed_runs());
    let file = path.display().to_string();
    if json {
        let summary =
            json!({ "shard": shard, "file": file, "runs": sweep.runs(), "failed": failed });
        print(format_args!("{summary:#}\n"))?;
    } else {
        print(format_args!("{file}\n"))?;
    }
    say(format_args!("Shard {shard} has ended. `flushlab merge` puts the shards together."));
    conclude(failed)
}

/// Runs a sweep as a job array. The folder of its jobs is to be removed once the results are saved.
pub(super) fn run_on_slurm(
    library: &Library,
    sweep: &Sweep,
    store: &Store,
    folder: &Folder,
    arguments: &arguments::Run,
) -> Result<(Results, Jobs), Failure> {
    let options = ArrayOptions {
        tasks: arguments.cluster.tasks,
        cpus: arguments.common.jobs.unwrap_or(1),
        sbatch_arguments: &arguments.cluster.sbatch_arg,
        scratch: arguments.scratch.as_deref(),
        fresh: arguments.resuming.fresh,
        program: sweep::executable().map_err(|error| unwritten(folder, &error))?,
    };
    let terminal = Terminal { sweep, progress: OnceCell::new() };
    flushlab_lab::run_on_slurm(library, sweep, store, folder, &options, &terminal).map_err(
        |error| match error {
            ArrayError::Input(error) => error.into(),
            ArrayError::Write(error) => unwritten(folder, &error),
            ArrayError::Tasks(reasons) => Failure::Run(reasons),
        },
    )
}

struct Terminal<'a> {
    sweep: &'a Sweep,
    progress: OnceCell<Progress>,
}

impl Terminal<'_> {
    fn progress(&self) -> &Progress {
        let plan = self.sweep.plan();
        self.progress.get_or_init(|| Progress::start(plan.name(), plan.runs_anywhere()))
    }
}

impl ArrayWatcher for Terminal<'_> {
    fn opened(&self, slurm: Slurm) {
        interrupt::on_exit(move || match slurm.cancel() {
            Ok(()) => say("The tasks are cancelled. The same command resumes the sweep."),
            Err(error) => say(format_args!("Tasks called {} may remain: {error}", slurm.job_name)),
        });
    }

    fn reached(&self, runs: u64) {
        self.progress().reach(runs);
    }

    fn say(&self, line: &str) {
        self.progress().say(line);
    }

    fn submit(&self, submission: &dyn Fn() -> Result<String, String>) -> Result<String, String> {
        interrupt::uninterrupted(submission)
    }
}

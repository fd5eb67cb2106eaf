//! Sweeps over many machines: shards for any scheduler, and job arrays for Slurm.

mod jobs;
mod sbatch_options;
mod slurm;
mod watch;

use clap::{Args, ValueEnum};
use flushlab_lab::{Folder, InputError, Shard, Sweep};
use serde_json::json;
pub(super) use watch::run_on_slurm;

use super::console::{print, say};
use super::ending::{conclude, unwritten};
use super::{Failure, interrupt};

/// Slurm's default `MaxArraySize` allows indexes up to this.
const MOST_TASKS: u16 = 1000;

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
        self.sbatch_arg.iter().try_for_each(|argument| sbatch_options::check(argument))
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

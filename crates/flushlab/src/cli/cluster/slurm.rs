//! Slurm's commands. A sweep's tasks are known by their job name, so no job id has to be kept.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, io};

use flushlab_lab::InputError;

/// The options by which tasks are found again, and those that would keep `sbatch` from returning.
const RESERVED: [&str; 7] =
    ["--array", "-a", "--job-name", "-J", "--wrap", "--wait", "--test-only"];

/// The jobs of one sweep.
#[derive(Clone)]
pub(super) struct Slurm {
    pub job_name: String,
}

/// A task that waits or runs.
pub(super) struct Queued {
    pub is_running: bool,
    /// Why it waits.
    pub reason: String,
}

pub(super) fn check_argument(argument: &str) -> Result<(), InputError> {
    let name = argument.split(['=', ' ']).next().unwrap_or_default();
    let is_meant = |own: &&str| name == *own || (own.len() == 2 && name.starts_with(own));
    if !RESERVED.into_iter().any(|own| is_meant(&own)) {
        return Ok(());
    }
    Err(InputError::new(format!("--sbatch-arg {argument}"), "flushlab could not follow such a job")
        .with_help("it names and numbers the tasks itself; --tasks says how many there are"))
}

impl Slurm {
    /// Submits these tasks of an array, and returns the job's id. Later options win.
    pub(super) fn submit(
        &self,
        tasks: &[usize],
        options: &[String],
        script: &Path,
        words: &[String],
    ) -> Result<String, String> {
        let mut sbatch = Command::new("sbatch");
        sbatch.args(["--parsable", "--nodes=1", "--ntasks=1", "--no-requeue"]).args(options);
        sbatch
            .args([format!("--job-name={}", self.job_name), format!("--array={}", ranges(tasks))]);
        // `SBATCH_WAIT` would block until the array has ended.
        let reply = output(sbatch.env_remove("SBATCH_WAIT").arg(script).args(words))?;
        Ok(reply
            .lines()
            .last()
            .unwrap_or_default()
            .split(';')
            .next()
            .unwrap_or_default()
            .to_owned())
    }

    /// The tasks that have not ended, by index.
    pub(super) fn queued(&self) -> Result<BTreeMap<usize, Queued>, String> {
        let reply = output(self.own("squeue").args([
            "--noheader",
            "--all",
            "--array",
            "--format=%K|%t|%r",
        ]))?;
        let task = |line: &str| {
            let mut fields = line.trim().splitn(3, '|');
            let (index, state, reason) =
                (fields.next()?.parse().ok()?, fields.next()?, fields.next()?);
            Some((index, Queued { is_running: state != "PD", reason: reason.to_owned() }))
        };
        Ok(reply.lines().filter_map(task).collect())
    }

    pub(super) fn cancel(&self) -> Result<(), String> {
        output(&mut self.own("scancel")).map(drop)
    }

    /// A command about this user's jobs of this name, without the user's own default filters.
    fn own(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let prefix = format!("{}_", program.to_uppercase());
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with(&prefix))
        {
            command.env_remove(name);
        }
        let user = rustix::process::getuid().as_raw();
        command.args([format!("--user={user}"), format!("--name={}", self.job_name)]);
        command
    }
}

/// The MiB of the largest node. A cluster that does not account for memory gives 1.
pub(super) fn largest_node_mib() -> Option<u64> {
    let reply =
        output(Command::new("sinfo").args(["--noheader", "--exact", "--format=%m"])).ok()?;
    reply.lines().filter_map(|line| line.trim().parse().ok()).max()
}

fn output(command: &mut Command) -> Result<String, String> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => format!("`{program}` is not on the PATH"),
        _ => format!("cannot start `{program}`: {error}"),
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    Err(format!("`{program}` failed: {}", String::from_utf8_lossy(&output.stderr).trim()))
}

/// Ascending numbers as `1-3,7`.
pub(super) fn ranges(numbers: &[usize]) -> String {
    let ranges = numbers.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    ranges.collect::<Vec<_>>().join(",")
}

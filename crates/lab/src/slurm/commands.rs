//! Slurm's commands. A sweep's tasks are known by their job name, so no job id has to be kept.

#![allow(clippy::disallowed_types, reason = "the thread that handles Ctrl-C is a real one")]

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, fs, io};

/// The states of a task that has ended without completing.
const FAILURES: [&str; 9] = ["BF", "CA", "DL", "F", "NF", "OOM", "PR", "RV", "TO"];
/// Stands for the cluster that Slurm's commands use when none is named.
const DEFAULT_CLUSTER: &str = "";

/// The jobs of one sweep.
#[derive(Clone)]
pub struct Slurm {
    pub job_name: String,
    /// The list of clusters that the user has told `sbatch` to choose from.
    named_clusters: Option<String>,
    /// The clusters that tasks were submitted to.
    used_clusters: Arc<Mutex<BTreeSet<String>>>,
    /// Keeps them, one to a line, for a command that takes the tasks up after this one.
    cluster_file: PathBuf,
}

/// What Slurm knows of the tasks, by index. It forgets a task some minutes after its end.
#[derive(Default)]
pub(super) struct Tasks {
    pub queued: BTreeMap<usize, Queued>,
    /// Those of which an attempt has ended with status 0, and so has written its shard.
    pub completed: BTreeSet<usize>,
    /// Those of which an attempt has ended in any other way.
    pub failed: BTreeSet<usize>,
}

/// A task that waits or runs.
pub(super) struct Queued {
    pub is_running: bool,
    /// Why it waits.
    pub reason: String,
}

impl Tasks {
    /// Adds a line of `squeue`. One that names a cluster, and no task, is passed over.
    fn add(&mut self, line: &str) {
        let [index, state, reason] = line.trim().splitn(3, '|').collect::<Vec<_>>()[..] else {
            return;
        };
        let Ok(index) = index.parse() else { return };
        if state == "CD" {
            self.completed.insert(index);
        } else if FAILURES.contains(&state) {
            self.failed.insert(index);
        } else {
            self.queued
                .insert(index, Queued { is_running: state != "PD", reason: reason.to_owned() });
        }
    }
}

impl Slurm {
    pub(super) fn new(
        job_name: String,
        named_clusters: Option<String>,
        cluster_file: PathBuf,
    ) -> Self {
        let used = fs::read_to_string(&cluster_file).unwrap_or_default();
        let used_clusters = Arc::new(Mutex::new(used.lines().map(str::to_owned).collect()));
        Self { job_name, named_clusters, used_clusters, cluster_file }
    }

    /// Submits these tasks of an array, and returns the job's id and cluster. Later options win.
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
        let reply = reply.lines().last().unwrap_or_default().trim();
        match reply.split_once(';') {
            Some((job, cluster)) => {
                self.remember([cluster.to_owned()]);
                Ok(format!("{job} on {cluster}"))
            }
            None => {
                self.remember(self.candidate_clusters());
                Ok(reply.to_owned())
            }
        }
    }

    pub(super) fn tasks(&self) -> Result<Tasks, String> {
        let options = ["--noheader", "--all", "--array", "--states=all", "--format=%K|%t|%r"];
        let mut tasks = Tasks::default();
        for cluster in self.clusters() {
            output(self.own("squeue", &cluster).args(options))?
                .lines()
                .for_each(|line| tasks.add(line));
        }
        Ok(tasks)
    }

    /// `scancel` takes one cluster at a time. One that fails does not spare the others.
    pub fn cancel(&self) -> Result<(), String> {
        let mut outcome = Ok(());
        for cluster in self.clusters() {
            outcome = outcome.and(output(&mut self.own("scancel", &cluster)).map(drop));
        }
        outcome
    }

    /// The MiB of the largest node. A cluster that does not account for memory gives 1.
    pub(super) fn largest_node_mib(&self) -> Option<u64> {
        let mut sinfo = Command::new("sinfo");
        sinfo.args(self.named_clusters.iter().map(|list| format!("--clusters={list}")));
        let reply = output(sinfo.args(["--noheader", "--exact", "--format=%m"])).ok()?;
        reply.lines().filter_map(|line| line.trim().parse().ok()).max()
    }

    /// Where tasks may be.
    fn clusters(&self) -> BTreeSet<String> {
        let used = self.used_clusters().clone();
        if used.is_empty() { self.candidate_clusters() } else { used }
    }

    fn candidate_clusters(&self) -> BTreeSet<String> {
        let list = self.named_clusters.as_deref().unwrap_or(DEFAULT_CLUSTER);
        list.split(',').map(|cluster| cluster.trim().to_owned()).collect()
    }

    fn remember(&self, clusters: impl IntoIterator<Item = String>) {
        let mut used = self.used_clusters();
        used.extend(clusters);
        let lines: String = used.iter().map(|cluster| format!("{cluster}\n")).collect();
        // The tasks exist by now. Without the file, a later command at worst submits them again.
        fs::write(&self.cluster_file, lines).ok();
    }

    fn used_clusters(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.used_clusters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A command about this user's jobs of this name, without the user's own default filters.
    fn own(&self, program: &str, cluster: &str) -> Command {
        let mut command = Command::new(program);
        let prefix = format!("{}_", program.to_uppercase());
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with(&prefix))
        {
            command.env_remove(name);
        }
        command.env_remove("SLURM_CLUSTERS");
        command.args((cluster != DEFAULT_CLUSTER).then(|| format!("--clusters={cluster}")));
        let user = rustix::process::getuid().as_raw();
        command.args([format!("--user={user}"), format!("--name={}", self.job_name)]);
        command
    }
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

//! `--executor slurm`: submits a shard to each task, and watches until every shard is there.

use std::collections::BTreeMap;
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{fs, io, thread};

use flushlab_experiment::Library;
use flushlab_measure::{InputError, Source, hex};
use sha2::{Digest, Sha256};

use super::commands::{Queued, Slurm, Tasks, ranges};
use super::jobs::Jobs;
use super::sbatch_options;
use crate::folder::Folder;
use crate::pool::Capacity;
use crate::results::Results;
use crate::sweep::{Shard, Store, Sweep, merge};

/// Slurm's default `MaxArraySize` allows indexes up to this.
pub const MOST_TASKS: u16 = 1000;
/// The work that a task is meant to have, which makes its start and its wait worth while.
const TASK_SECONDS: f64 = 120.0;
/// A task that ends this often without its shard, while no run at all is saved, is given up.
const ATTEMPTS: u32 = 3;
/// The pause between two looks at the queue grows from the first to the second.
const PAUSE: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(15));
/// How many times in a row Slurm may fail to answer, as it does while its controller restarts.
const SILENCES: u32 = 20;
/// How long a shard may stay invisible after its task has ended. By default, NFS trusts what it has
/// cached of a folder for up to a minute.
const VISIBILITY_DELAY: Duration = Duration::from_secs(90);
/// What a task needs besides its runs.
const SPARE_MIB: u64 = 256;

/// The flags that shape a job array.
pub struct ArrayOptions<'a> {
    pub tasks: Option<u16>,
    /// The simulated runs that each task does at once.
    pub cpus: u16,
    pub sbatch_arguments: &'a [String],
    pub scratch: Option<&'a Path>,
    /// Whether what earlier tasks have done is discarded.
    pub fresh: bool,
    /// The program that the tasks run a copy of.
    pub program: PathBuf,
}

/// Whoever waits for a job array.
pub trait ArrayWatcher {
    /// Gets the means to cancel the tasks, before any is submitted.
    fn opened(&self, slurm: Slurm);
    /// So many runs have ended.
    fn reached(&self, runs: u64);
    fn say(&self, line: &str);
    /// Carries out a submission, which an interrupt must not cut in two.
    fn submit(&self, submission: &dyn Fn() -> Result<String, String>) -> Result<String, String>;
}

/// Why a job array gave no results.
#[derive(Debug, thiserror::Error)]
pub enum ArrayError {
    #[error(transparent)]
    Input(#[from] InputError),
    /// The folder that the tasks share can't be written.
    #[error(transparent)]
    Write(#[from] io::Error),
    #[error("{}", .0.join("; "))]
    Tasks(Vec<String>),
}

/// Runs a sweep as a job array. The folder of its jobs is to be removed once the results are saved.
pub fn run_on_slurm(
    library: &Library,
    sweep: &Sweep,
    store: &Store,
    folder: &Folder,
    arguments: &ArrayOptions<'_>,
    watcher: &dyn ArrayWatcher,
) -> Result<(Results, Jobs), ArrayError> {
    let count = task_count(sweep, arguments);
    let out = folder.path().canonicalize()?;
    let id = Sha256::digest(format!("{:?}", (sweep.identity(), count, &out, arguments.scratch)));
    let id = hex(&id[..6]);
    let shared = out.join(format!(".flushlab-slurm-{id}"));
    let clusters = sbatch_options::clusters(arguments.sbatch_arguments);
    let slurm = Slurm::new(format!("flushlab-{id}"), clusters, shared.join("clusters"));
    slurm.tasks().map_err(refused)?;
    let jobs = Jobs::open(&shared)?
        .ok_or_else(|| refused("another flushlab is watching this very sweep".into()))?;
    watcher.opened(slurm.clone());
    if arguments.fresh {
        slurm.cancel().map_err(refused)?;
        jobs.clear(count)?;
    }
    let is_real = sweep.plan().source() != Source::Sim;
    if !is_real {
        store.create()?;
        if arguments.fresh {
            let unclear = |error| vec![format!("cannot clear {}: {error}", store.path().display())];
            sweep.forget().map_err(|error| ArrayError::Tasks(unclear(error)))?;
        }
    }
    jobs.fill(sweep, &arguments.program)?;
    let runs = if is_real { jobs.own_store() } else { path::absolute(store.path())? };
    let array = JobArray {
        options: options(sweep, &slurm, &jobs, arguments),
        words: words(&jobs, count, &runs, arguments),
        attempts: BTreeMap::new(),
        awaited: BTreeMap::new(),
        slurm,
        jobs: &jobs,
        sweep,
        count,
        watcher,
    };
    array.watch()?;
    let shards: Vec<_> = Shard::all(count).map(|shard| jobs.shard(shard)).collect();
    Ok((merge(library, &shards, &store.build)?, jobs))
}

/// It depends on nothing that changes on the way, so the same command finds the same tasks.
fn task_count(sweep: &Sweep, arguments: &ArrayOptions<'_>) -> usize {
    /// Even a small sweep is spread this far.
    const FEWEST: usize = 4;
    let cpus = f64::from(arguments.cpus);
    let by_time = (sweep.plan().seconds() / cpus / TASK_SECONDS).ceil() as usize;
    let chosen = by_time.max(FEWEST.min(sweep.most_shards() / 2)).min(MOST_TASKS.into());
    arguments.tasks.map_or(chosen, usize::from).min(sweep.most_shards()).max(1)
}

/// For `sbatch`, with the user's own last.
fn options(sweep: &Sweep, slurm: &Slurm, jobs: &Jobs, arguments: &ArrayOptions<'_>) -> Vec<String> {
    let (own, cpus) = (arguments.sbatch_arguments, arguments.cpus);
    let mut options = vec![format!("--output={}", jobs.log_pattern()), "--open-mode=append".into()];
    let names_memory = own.iter().any(|argument| argument.starts_with("--mem"));
    if sweep.plan().source() == Source::Sim {
        options.push(format!("--cpus-per-task={cpus}"));
        let mib =
            (sweep.forecast(Capacity::new(cpus.into())).memory_bytes >> 20) / 4 * 5 + SPARE_MIB;
        if !names_memory && slurm.largest_node_mib().is_some_and(|node| node >= mib) {
            options.push(format!("--mem={mib}M"));
        }
    } else {
        // A neighbour would be measured too. Memory of 0 means all of the node's.
        options.push("--exclusive".into());
        options.extend((!names_memory).then(|| "--mem=0".into()));
    }
    [options, own.to_vec()].concat()
}

/// For the task's script. Only the flags that are named here reach a node: a confirmation that was
/// given for this host must not.
fn words(jobs: &Jobs, count: usize, store: &Path, arguments: &ArrayOptions<'_>) -> Vec<String> {
    let mut words = vec![jobs.path.display().to_string(), count.to_string()];
    words.push(format!("--store={}", store.display()));
    words.push(format!("--jobs={}", arguments.cpus));
    words.extend(arguments.scratch.iter().map(|path| format!("--scratch={}", path.display())));
    words
}

fn refused(cause: String) -> InputError {
    InputError::new("--executor slurm", cause)
}

struct JobArray<'a> {
    watcher: &'a dyn ArrayWatcher,
    slurm: Slurm,
    jobs: &'a Jobs,
    sweep: &'a Sweep,
    count: usize,
    options: Vec<String>,
    words: Vec<String>,
    /// For each task, how often it has been submitted since a run was last saved.
    attempts: BTreeMap<usize, u32>,
    /// For each task that was submitted or seen in the queue, the time since it was last seen there.
    awaited: BTreeMap<usize, Duration>,
}

impl JobArray<'_> {
    fn watch(mut self) -> Result<(), ArrayError> {
        let name = self.sweep.plan().name();
        let runs = self.sweep.plan().runs_anywhere();
        let (mut pause, mut silences, mut most_done) = (PAUSE.0, 0, 0);
        let (mut status, mut is_first) = (String::new(), true);
        loop {
            // The queue comes first: a task that has left it by then has written its shard.
            let tasks = self.slurm.tasks();
            let missing = self.jobs.missing_shards(self.count);
            let by_shards = runs * (self.count - missing.len()) as u64 / self.count as u64;
            let done = by_shards.max(self.sweep.runs_stored());
            self.watcher.reached(done);
            if missing.is_empty() && !tasks.as_ref().is_ok_and(|tasks| !tasks.queued.is_empty()) {
                return Ok(());
            }
            if done > most_done {
                self.attempts.values_mut().for_each(|attempts| *attempts = 1);
                most_done = done;
            }
            let step = tasks.and_then(|tasks| {
                self.awaited.extend(tasks.queued.keys().map(|&task| (task, Duration::ZERO)));
                let now = describe(&tasks.queued, self.count - missing.len());
                if !tasks.queued.is_empty() && now != status {
                    self.watcher.say(&format!("{name}: {now}"));
                    status = now;
                }
                self.resubmit(&missing, &tasks)
            });
            match step {
                Ok(None) => silences = 0,
                Ok(Some(given_up)) => return Err(ArrayError::Tasks(given_up)),
                Err(cause) if is_first => return Err(refused(cause).into()),
                Err(cause) if silences == SILENCES => {
                    let help = "tasks go on, and the same command takes them up";
                    return Err(ArrayError::Tasks(vec![format!("{cause}; {help}")]));
                }
                Err(_) => silences += 1,
            }
            thread::sleep(pause);
            self.awaited.values_mut().for_each(|unseen| *unseen += pause);
            pause = pause.mul_f64(1.1).min(PAUSE.1);
            is_first = false;
        }
    }

    /// Whether a task without a shard is neither queued, nor may have written one that has yet to show.
    fn is_lost(&self, task: usize, known: &Tasks) -> bool {
        let has_failed = known.failed.contains(&task) && !known.completed.contains(&task);
        let is_recent = self.awaited.get(&task).is_some_and(|&unseen| unseen < VISIBILITY_DELAY);
        !known.queued.contains_key(&task) && (has_failed || !is_recent)
    }

    /// Submits the tasks that are lost, or new. Once only hopeless ones are left, it
    /// returns what to say about them.
    fn resubmit(
        &mut self,
        missing: &[usize],
        known: &Tasks,
    ) -> Result<Option<Vec<String>>, String> {
        let lost = missing.iter().filter(|&&task| self.is_lost(task, known));
        let (tasks, hopeless): (Vec<usize>, Vec<usize>) =
            lost.partition(|task| self.attempts.get(task).is_none_or(|&made| made < ATTEMPTS));
        if tasks.is_empty() {
            let is_over =
                !hopeless.is_empty() && hopeless.len() == missing.len() && known.queued.is_empty();
            return Ok(is_over.then(|| self.failure_report(&hopeless)));
        }
        let submit = || self.slurm.submit(&tasks, &self.options, &self.jobs.script(), &self.words);
        let job = self.watcher.submit(&submit)?;
        let is_again = tasks.iter().any(|task| self.attempts.contains_key(task));
        let verb = if is_again { "resubmitted lost" } else { "submitted" };
        let (name, which) = (self.sweep.plan().name(), ranges(&tasks));
        self.watcher.say(&format!("{name}: {verb} tasks {which} of {} as job {job}", self.count));
        tasks.iter().for_each(|task| *self.attempts.entry(*task).or_default() += 1);
        self.awaited.extend(tasks.iter().map(|&task| (task, Duration::ZERO)));
        Ok(None)
    }

    fn failure_report(&self, tasks: &[usize]) -> Vec<String> {
        const LINES: usize = 8;
        let log = self.jobs.log(tasks[0]);
        let evidence = match fs::read_to_string(&log) {
            Ok(text) => {
                let lines: Vec<_> = text.lines().collect();
                let last = lines[lines.len().saturating_sub(LINES)..].join("\n");
                format!("{} ends with:\n{last}", log.display())
            }
            Err(_) => format!("there is no {}; do the nodes share that folder?", log.display()),
        };
        let summary = format!(
            "tasks {} ended {ATTEMPTS} times without a result. What has ended is kept, and the same \
             command resumes",
            ranges(tasks)
        );
        vec![summary, evidence]
    }
}

fn describe(queued: &BTreeMap<usize, Queued>, done: usize) -> String {
    let running = queued.values().filter(|task| task.is_running).count();
    let waiting = queued.values().find(|task| !task.is_running && task.reason != "None");
    let reason = waiting.map(|task| format!(" ({})", task.reason)).unwrap_or_default();
    format!("tasks: {done} done, {running} running, {} waiting{reason}", queued.len() - running)
}

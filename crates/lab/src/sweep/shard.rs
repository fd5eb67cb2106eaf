//! A sweep's part for one machine, and the file in which it comes back.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, fs};

use flushlab_experiment::{Locations, Request, Study, limits};
use flushlab_measure::{InputError, Run, RunResult, Source, Status, VERSION, hex, pretty};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Session, Sweep, builds};
use crate::folder::Folder;
use crate::plan::Plan;
use crate::runner::{Task, all_tasks};

pub(super) const FORMAT: u64 = 1;
/// How every shard's file starts.
pub(super) const MAGIC: &str = r#"{"flushlab_shard":"#;

/// One of so many parts of a sweep, written `I/N` and counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(super) index: usize,
    pub(super) count: usize,
}

/// A shard's file. It holds the inputs too, so that merging needs nothing else.
#[derive(Serialize, Deserialize)]
pub(super) struct Part<R = RunResult> {
    flushlab_shard: u64,
    pub shard: Shard,
    pub build: String,
    pub sweep: String,
    /// Only of real runs.
    #[serde(rename = "sitting")]
    pub session: Option<Session>,
    pub host: BTreeMap<String, String>,
    pub request: Request,
    pub inputs: BTreeMap<String, String>,
    /// Relative to the shard's folder.
    #[serde(default, skip_serializing_if = "Locations::is_empty")]
    pub locations: Locations,
    /// By index: the shrink and the notes, or why it is unsupported.
    pub points: BTreeMap<usize, Result<(u64, Vec<String>), String>>,
    pub runs: Vec<(Task, R)>,
}

impl Shard {
    /// All the shards of a sweep in `count` parts.
    pub fn all(count: usize) -> impl Iterator<Item = Self> {
        (1..=count).map(move |index| Self { index, count })
    }

    /// Which part it is.
    pub fn index(self) -> usize {
        self.index
    }

    /// The name of its file.
    pub fn file_name(self) -> String {
        format!("shard-{}-of-{}.json", self.index, self.count)
    }

    /// Its runs, with those of unsupported points.
    ///
    /// Simulated runs are dealt longest first, each to the shard with the least to do. Real ones
    /// are dealt without asking the host, and those that are compared stay together.
    pub(super) fn tasks(self, plan: &Plan) -> BTreeSet<Task> {
        let mut tasks = all_tasks(&plan.study);
        if plan.study.source() == Source::Sim {
            let micros = |task: Task| (plan.cost(task).0 * 1e6) as u64;
            tasks.sort_by_key(|&task| Reverse(micros(task)));
            let mut loads: BinaryHeap<_> = (1..=self.count).map(|i| Reverse((0u64, i))).collect();
            tasks.retain(|&task| {
                let Reverse((load, index)) = &mut *loads.peek_mut().expect("there is a shard");
                *load = load.saturating_add(micros(task).max(1));
                *index == self.index
            });
        } else {
            let places = plan.study.places();
            let place = |task: &Task| places[&plan.study.points.list[task.point].place()];
            tasks.retain(|task| place(task) % self.count + 1 == self.index);
        }
        tasks.into_iter().collect()
    }
}

impl Sweep {
    /// The most shards that each get a run.
    pub(crate) fn most_shards(&self) -> usize {
        if self.is_real() { self.plan.study.places().len() } else { self.tasks.len() }
    }

    /// Equal for sweeps whose shards can be merged.
    pub fn identity(&self) -> String {
        let builds = (&self.store.build, builds::among(&self.plan.host));
        hex(&Sha256::digest(format!("{builds:?}{}", self.plan.study.identity())))
    }

    /// A file that `flushlab run` takes in place of the experiment, its files and its flags.
    pub(crate) fn order_json(&self) -> String {
        let Study { request, inputs, sharing, .. } = &self.plan.study;
        pretty(&serde_json::json!({
            "format": 1, "version": VERSION, "settings": {}, "request": request, "inputs": inputs,
            "locations": sharing.locations
        }))
    }

    /// Each run that failed, with the reason.
    pub fn failed_runs(&self) -> Vec<String> {
        let failed = self.ended.iter().filter(|(_, run)| run.status() == Status::Failed);
        let reasons =
            failed.filter_map(|(task, run)| Some((task.point, run.result.as_ref().err()?)));
        let reasons: BTreeMap<_, _> = reasons.collect();
        let points = &self.plan.study.points;
        reasons
            .iter()
            .map(|(&i, reason)| format!("{} failed: {reason}", points.describe(i)))
            .collect()
    }

    /// Writes the shard's file. Real runs then leave the store, as in [`Sweep::finish`].
    ///
    /// # Panics
    /// If this is no shard, or runs are left.
    pub fn finish_shard(&self, folder: &Folder) -> io::Result<PathBuf> {
        let shard = self.shard.filter(|_| self.runs_left() == 0).expect("a shard has ended");
        let Plan { study, prepared, host } = &self.plan;
        let paths = &study.sharing.paths;
        let how = |task: Task| {
            let shortened = |notes: &[String]| notes.iter().map(|n| paths.shorten(n)).collect();
            let how = prepared[task.point].as_ref().map_err(|reason| paths.shorten(reason));
            (task.point, how.map(|how| (how.shrink, shortened(&how.notes))))
        };
        let run = |(task, run): (&Task, &Run)| {
            let mut result = run.result.clone();
            paths.shorten_messages(&mut result);
            (*task, result)
        };
        let part = Part {
            flushlab_shard: FORMAT,
            shard,
            build: self.store.build.clone(),
            sweep: study.identity(),
            session: self.is_real().then(|| self.store.session.clone()),
            host: paths.shorten_facts(host),
            request: study.shareable().request.clone(),
            inputs: study.shareable().inputs.clone(),
            locations: study.sharing.locations.relative_to(folder.path()),
            points: shard.tasks(&self.plan).into_iter().map(how).collect(),
            runs: self.ended.iter().map(run).collect(),
        };
        let path = folder.path().join(shard.file_name());
        refuse_foreign(&path)?;
        if self.is_real() && path.exists() {
            folder.set_shard_aside(&shard.file_name())?;
        }
        folder.put(&shard.file_name(), &serde_json::to_vec(&part)?)?;
        if self.is_real() {
            self.forget().ok();
        }
        Ok(path)
    }
}

impl Folder {
    /// Makes a folder ready for a shard's file. Other shards and their results may share it.
    ///
    /// # Errors
    /// If a file of somebody else's is in the way, or if another sweep's shard would be lost.
    pub fn for_shard(path: &Path, shard: Shard, plan: &Plan) -> Result<Self, InputError> {
        let file = path.join(shard.file_name());
        refuse_foreign(&file).map_err(|e| Self::unfit(path, &e))?;
        let old = fs::read(&file)
            .ok()
            .and_then(|json| serde_json::from_slice::<Part<IgnoredAny>>(&json).ok());
        // An edited experiment may replace its own simulated shard, which can be had again.
        let is_kept = |old: &Part<_>| {
            old.session.is_some()
                || old.request.experiment != plan.study.shareable().request.experiment
        };
        if let Some(old) = old.filter(|old| old.sweep != plan.study.identity() && is_kept(old)) {
            let cause = format!("it is a shard of another sweep, of {}", old.request.experiment);
            return Err(InputError::new(file.display(), cause)
                .with_help("remove it, or name another folder with --out"));
        }
        Self::open(path, &[])
    }
}

/// Shards are known by how they start, since a list of files would need all hosts to share a lock.
fn refuse_foreign(path: &Path) -> io::Result<()> {
    let Ok(metadata) = path.symlink_metadata() else { return Ok(()) };
    let mut start = Vec::new();
    if metadata.is_file() {
        fs::File::open(path)?.take(MAGIC.len() as u64).read_to_end(&mut start)?;
    }
    if start == MAGIC.as_bytes() {
        return Ok(());
    }
    Err(io::Error::other(format!("{} is there, and flushlab did not write it", path.display())))
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse::<usize>().ok();
        let both = text.split_once('/').and_then(|(i, n)| Some((number(i)?, number(n)?)));
        match both.ok_or("expected I/N, such as 2/8")? {
            (_, count) if !(1..=limits::RUNS).contains(&count) => {
                Err(format!("there can be 1 to {} shards", limits::RUNS))
            }
            (index, count) if (1..=count).contains(&index) => Ok(Self { index, count }),
            (_, count) => Err(format!("shards count from 1 to {count}")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

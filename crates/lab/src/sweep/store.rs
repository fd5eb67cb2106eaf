//! The runs that have ended, a file each, named by a hash of all that decides their result.
//!
//! A file is a line with the format and a checksum, and then JSON. One that is damaged counts as
//! absent. Simulated runs' files hold no time, so they too are the same bytes on every host.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flushlab_experiment::REPEATS;
use flushlab_measure::{InputError, Run, RunResult, Source, Status, hex, seed_of};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::plan::Plan;
use crate::runner::{PlannedRun, Task};

const HEADING: &str = "flushlab run, format 1";

/// A folder of finished runs, which any number of sweeps and processes may share.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    pub(crate) build: String,
    pub(super) session: Session,
}

/// Where and when real runs are measured. It plays no part in simulated ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    /// The host's name.
    pub host: String,
    /// The folder whose filesystem is measured. No file records it.
    #[serde(skip)]
    pub scratch: String,
    /// When the command began.
    pub time: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry<R = RunResult> {
    /// The time of a real run's session.
    #[serde(rename = "sitting")]
    pub session: Option<String>,
    pub result: R,
}

impl Store {
    /// The store in the folder `root`. `build` is a hash of the program's code, in hexadecimal.
    pub fn new(root: &Path, build: &str, session: Session) -> Self {
        Self { root: root.to_owned(), build: build.to_owned(), session }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// Makes the folder.
    pub fn create(&self) -> Result<(), InputError> {
        let create = || {
            fs::create_dir_all(self.folder())?;
            // Results are often committed, and these files are of no use to anybody else.
            let ignore = self.folder().join(".gitignore");
            // A full disk leaves it empty.
            if fs::metadata(&ignore).is_ok_and(|file| file.len() > 0) {
                Ok(())
            } else {
                fs::write(ignore, "*\n")
            }
        };
        create().map_err(|error| {
            InputError::new(
                self.root.display(),
                format!("cannot keep finished runs there: {error}"),
            )
            .with_help("name a writable folder with --store or --out")
        })
    }

    /// What a simulated run gave, if it is here.
    pub fn find(&self, run: &PlannedRun) -> Option<RunResult> {
        Some(self.load(&run.name)?.result)
    }

    /// Saves what a simulated run gave.
    pub fn keep(&self, run: &PlannedRun, result: RunResult) -> io::Result<()> {
        self.save(&run.name, &Run { repeat: run.repeat, seed: run.seed, result }, false)
    }

    pub(super) fn list(&self) -> BTreeSet<String> {
        let entries = fs::read_dir(self.folder()).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    pub(super) fn load(&self, name: &str) -> Option<Entry> {
        let text = fs::read_to_string(self.folder().join(name)).ok()?;
        let (first, json) = text.split_once('\n')?;
        (first == heading(name, json)).then(|| serde_json::from_str(json).ok())?
    }

    /// A failure is not saved, since its cause may pass. Nor is a real disk's being full.
    pub(super) fn save(&self, name: &str, run: &Run, is_real: bool) -> io::Result<()> {
        if run.status() == Status::Failed || (is_real && run.result.is_err()) {
            return Ok(());
        }
        let entry =
            Entry { session: is_real.then(|| self.session.time.clone()), result: &run.result };
        let json = serde_json::to_string(&entry)?;
        // With a fixed name, what a kill leaves is used up by the next attempt. Two processes that
        // meet in it write the same bytes, or else the checksum fails.
        let (path, partial) = (self.folder().join(name), self.folder().join(format!("{name}.tmp")));
        let write = || {
            let mut file = fs::File::create(&partial)?;
            file.write_all(format!("{}\n{json}", heading(name, &json)).as_bytes())?;
            if is_real {
                // Otherwise it would be written back during the next measurement.
                file.sync_all()?;
            }
            match fs::rename(&partial, &path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && path.exists() => Ok(()),
                renamed => renamed,
            }
        };
        write().inspect_err(|_| drop(fs::remove_file(&partial)))
    }

    pub(super) fn remove<'a>(&self, names: impl Iterator<Item = &'a String>) -> io::Result<()> {
        let present = self.list();
        let mut names = names.filter(|name| present.contains(*name));
        names.try_for_each(|name| match fs::remove_file(self.folder().join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        })
    }

    /// Each build has a folder, so that an old one's runs are easily deleted.
    fn folder(&self) -> PathBuf {
        self.root.join(format!("build-{:.16}", self.build))
    }
}

/// A simulated run is named by its settings and seed, so any sweep may use it. A real one belongs to
/// one sweep on one host.
pub(crate) fn run_names(plan: &Plan, tasks: &[Task], store: Option<&Store>) -> Vec<String> {
    let is_real = plan.study.source() != Source::Sim;
    let place = store.map(|Store { session, .. }| (&session.host, &session.scratch));
    let bench = is_real.then(|| (plan.study.identity(), &plan.host, place));
    let context = format!("{:?}\n", (store.map(|store| &store.build), bench));
    let mut digests = vec![None; plan.study.points.list.len()];
    let name = |task: &Task| {
        let settings = *digests[task.point].get_or_insert_with(|| {
            // What `auto` comes to for these depends on the rest of the study.
            let resolved = (plan.shrink(task.point), plan.precision(task.point));
            let point = &plan.study.points.list[task.point];
            point.digest(&format!("{context}{resolved:?}\n"), |key| key != REPEATS)
        });
        let run = (seed_of(plan.study.request.seed, task.repeat), is_real.then_some(task.point));
        hex(&Sha256::digest(format!("{settings:?}{run:?}"))[..16])
    };
    tasks.iter().map(name).collect()
}

fn heading(name: &str, json: &str) -> String {
    format!("{HEADING}, {}", hex(&Sha256::new().chain_update(name).chain_update(json).finalize()))
}

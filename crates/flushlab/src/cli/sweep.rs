//! Running a sweep on this host: where its runs are kept, and how much of the host it may take.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;
use std::{env, fs, io, path};

use clap::Args;
use flushlab_lab::{Capacity, Session, Store, Sweep};
use flushlab_measure::Target;
use flushlab_native::Host;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::Failure;
use super::arguments::Common;
use super::console::{Progress, print, say};

const STORE: &str = ".flushlab-runs";

#[derive(Args)]
#[command(next_help_heading = "Resuming")]
pub(super) struct Resuming {
    /// Where finished runs are kept (default: .flushlab-runs in --out, or else in results/)
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Do every run anew, whatever was kept
    #[arg(long)]
    pub fresh: bool,
}

impl Resuming {
    /// The default `--out` changes as a sweep is extended, so its store lies one level up.
    pub(super) fn store(
        &self,
        out: Option<&Path>,
        scratch: Option<&Path>,
    ) -> Result<Store, Failure> {
        let default = || out.unwrap_or(Path::new("results")).join(STORE);
        open_store(&self.store.clone().unwrap_or_else(default), scratch)
    }

    pub(super) fn take_up(&self, sweep: &mut Sweep) {
        if !self.fresh {
            sweep.resume();
        }
    }

    /// Makes the store ready for a sweep that is about to start.
    pub(super) fn prepare(&self, sweep: &Sweep, store: &Store) -> Result<(), Failure> {
        store.create()?;
        let forgotten = if self.fresh { sweep.forget() } else { Ok(()) };
        forgotten.map_err(|error| {
            Failure::Run(vec![format!("cannot clear {}: {error}", store.path().display())])
        })
    }

    /// Does the runs that are left, with progress.
    pub(super) fn run(
        &self,
        sweep: &mut Sweep,
        store: &Store,
        target: &dyn Target,
        common: &Common,
    ) -> Result<(), Failure> {
        self.prepare(sweep, store)?;
        let (name, capacity) = (sweep.plan().name(), capacity(common, store.path()));
        let forecast = sweep.forecast(capacity);
        if forecast.runs_saved > 0 {
            let (saved, all, path) = (forecast.runs_saved, sweep.runs(), store.path().display());
            say(format_args!("{name}: {saved} of {all} runs are saved already, in {path}"));
        }
        let available = capacity.memory >> 20;
        if forecast.largest_run_bytes > capacity.memory {
            say(format_args!(
                "warning: a run may need {} MiB of memory, and {available} MiB are available. It \
                 will run alone; a lower run.memory_limit shrinks it further",
                forecast.largest_run_bytes >> 20
            ));
        } else if forecast.memory_bound {
            say(format_args!(
                "note: {available} MiB of memory are available, so at times fewer than {} runs go \
                 at once",
                capacity.jobs
            ));
        }
        let (progress, warned) =
            (Progress::start(name, forecast.runs_left), AtomicBool::new(false));
        sweep.run(target, capacity, &progress.control, &|saved| {
            if let Err(error) = saved
                && !warned.swap(true, Ordering::Relaxed)
            {
                progress.say(format_args!(
                    "warning: cannot save a finished run in {}: {error}. The sweep goes on, but \
                     would have to repeat such runs if it were resumed",
                    store.path().display()
                ));
            }
            progress.advance();
        });
        Ok(())
    }
}

/// The store in `root`, for this build and this command.
pub(super) fn open_store(root: &Path, scratch: Option<&Path>) -> Result<Store, Failure> {
    let scratch = path::absolute(scratch.unwrap_or(Path::new("."))).unwrap_or_default();
    #[expect(clippy::disallowed_methods, reason = "only real runs are dated")]
    let now = SystemTime::now();
    let session = Session {
        host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
        scratch: scratch.display().to_string(),
        time: humantime::format_rfc3339_seconds(now).to_string(),
    };
    Ok(Store::new(root, &build()?, session))
}

/// What `--dry-run` prints.
pub(super) fn foretell(sweep: &Sweep, common: &Common, out: &Path) -> Result<(), Failure> {
    let forecast = sweep.forecast(capacity(common, out));
    if !common.json {
        return print(format_args!("{}\n{forecast}", flushlab_report::describe_plan(sweep.plan())));
    }
    let mut plan: Json = serde_json::from_str(&sweep.plan().to_json()).expect("a plan is JSON");
    plan["estimate"] = json!(forecast);
    print(format_args!("{plan:#}\n"))
}

/// The running program, even if its file has been replaced since it started.
pub(super) fn executable() -> io::Result<PathBuf> {
    let own = Path::new("/proc/self/exe");
    if own.exists() { Ok(own.to_owned()) } else { env::current_exe() }
}

/// A hash of the executable, which covers every crate in it, the compiler and its flags.
pub(super) fn build() -> Result<String, Failure> {
    let bytes = executable().and_then(fs::read).map_err(|error| {
        Failure::Run(vec![format!("cannot read this program's file, to tell its build: {error}")])
    })?;
    Ok(flushlab_measure::hex(&Sha256::digest(bytes)))
}

/// The estimates are rough, so a tenth of the memory is left over.
pub(super) fn capacity(common: &Common, near: &Path) -> Capacity {
    // A host is inspected through a writable folder, and it does not matter which.
    let host = Host::inspect(near).or_else(|_| Host::inspect(&env::temp_dir()));
    let mut capacity = Capacity::new(common.jobs());
    if let Some(available) = host.ok().and_then(|host| host.available_memory) {
        capacity.memory = available.0 / 10 * 9;
    }
    capacity
}

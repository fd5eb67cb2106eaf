//! `flushlab run`.

use std::path::Path;
use std::{fs, slice};

use flushlab_experiment::{Library, Options};
use flushlab_lab::{Folder, Plan, Sweep};
use flushlab_measure::{InputError, Source, Target};

use super::arguments::{self, On};
use super::console::say;
use super::ending::{execute, out_folder, report, say_earlier, say_notes};
use super::{Failure, cluster, interrupt, sweep};
use crate::Registry;

/// PostgreSQL can't be shrunk, so only a short run on small tables is quick.
const QUICK_ON_POSTGRES: [(&str, &str); 4] =
    [("run.duration", "2s"), ("run.warmup", "0"), ("run.shrink", "1"), ("workload.scale", "5")];

pub(super) fn run(
    library: &Library,
    registry: &Registry,
    arguments: &arguments::Run,
) -> Result<(), Failure> {
    let arguments::Run { common, resuming, cluster, .. } = arguments;
    cluster.check()?;
    let on = arguments.on.map(|on| match on {
        On::Sim => Source::Sim,
        On::Native => Source::Native,
        On::Postgres => Source::Postgres,
    });
    let mut options = Options {
        on,
        machine: arguments.machine.clone(),
        set: arguments.set.clone(),
        only: arguments.only.clone(),
        seed: common.seed,
        quick: arguments.quick,
        unfitted: arguments.unfitted,
    };
    if options.quick && options.on == Some(Source::Postgres) {
        for (key, value) in QUICK_ON_POSTGRES {
            if !options
                .set
                .iter()
                .chain(&options.only)
                .any(|flag| flag.to_ascii_lowercase().contains(key))
            {
                options.set.push(format!("{key}={value}"));
            }
        }
    }
    let study = library.study(&arguments.experiment, &options)?;
    interrupt::install();
    let target = match study.source() {
        Source::Native => real_target(arguments, |scratch| {
            registry.native_target(scratch, arguments.destroy_nvme)
        })?,
        Source::Postgres => real_target(arguments, |scratch| registry.postgres_target(scratch))?,
        _ => Box::new(registry.simulator()),
    };
    if arguments.scratch.is_some() && study.source() == Source::Sim {
        say("warning: this run is simulated, and --scratch is only used by real runs");
    }
    if arguments.destroy_nvme.is_some() && study.source() != Source::Native {
        say("warning: --destroy-nvme is only used with --on native");
    }
    if arguments.destroy_nvme.is_some() && cluster.uses_slurm() {
        let cause = "the address would name another drive on each of the cluster's nodes";
        let error = InputError::new("--destroy-nvme", cause);
        return Err(error.with_help("run the command on the node that has the drive").into());
    }
    let is_real = study.source() != Source::Sim;
    let plan = Plan::new(study, &*target)?;
    let out = out_folder(arguments.out.as_ref(), plan.name(), slice::from_ref(&plan));
    let store = resuming.store(arguments.out.as_deref(), arguments.scratch.as_deref())?;
    let mut sweep = Sweep::new(plan, cluster.shard, store.clone());
    let is_remote = is_real && cluster.uses_slurm();
    // What this host has, lacks or has saved says nothing about a cluster's nodes.
    if !is_remote {
        say_notes(sweep.plan());
        resuming.take_up(&mut sweep);
    }
    if arguments.dry_run {
        return sweep::foretell(&sweep, common, &out);
    }
    if let Some(shard) = cluster.shard {
        let folder = Folder::for_shard(&out, shard, sweep.plan())?;
        resuming.run(&mut sweep, &store, &*target, common)?;
        let handed_in = cluster::hand_in(&sweep, shard, &folder, common.json);
        say_earlier(&folder);
        return handed_in;
    }
    let folder = flushlab_report::folder_for_plan(&out, sweep.plan())?;
    let finished = if is_remote || (cluster.uses_slurm() && sweep.runs_left() > 0) {
        let (results, jobs) = cluster::run_on_slurm(library, &sweep, &store, &folder, arguments)?;
        if is_remote {
            say_notes(&results.plan);
        }
        let (results, saved) = interrupt::uninterrupted(|| {
            let (report, saved) = super::ending::save(results, &folder);
            (report, saved.inspect(|_| jobs.remove()))
        });
        report(&results, saved, &folder, common.json)?
    } else {
        execute(sweep, &store, &*target, &folder, (common, resuming))?
    };
    finished.announce(&out)
}

fn real_target(
    arguments: &arguments::Run,
    make: impl FnOnce(&Path) -> Box<dyn Target>,
) -> Result<Box<dyn Target>, InputError> {
    let scratch = arguments.scratch.as_deref().unwrap_or(Path::new("."));
    let probe = scratch.join(format!("flushlab-probe-{}", std::process::id()));
    let check = || {
        fs::create_dir_all(scratch)?;
        fs::create_dir(&probe)?;
        fs::remove_dir(&probe)
    };
    if !arguments.dry_run && !arguments.cluster.uses_slurm() {
        interrupt::uninterrupted(check).map_err(|error| {
            let flag = format!("--scratch {}", scratch.display());
            InputError::new(flag, format!("cannot make a folder there: {error}"))
                .with_help("name a writable folder on the filesystem that you want to measure")
        })?;
    }
    Ok(Box::new(interrupt::Uninterrupted(make(scratch))))
}

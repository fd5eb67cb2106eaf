//! The commands that run points: `reproduce`, `run` and `fit`.

use std::path::{Path, PathBuf};
use std::{fs, io, slice};

use flushlab_lab::{
    FitError, Folder, InputError, Lab, Options, Plan, Results, Saved, Source, Store, Sweep, Target,
};

use super::arguments::{self, Common, On};
use super::console::{print, say};
use super::sweep::{self, Keeping};
use super::{Failure, cluster, interrupt};
use crate::Registry;

pub(super) fn run(
    lab: &Lab,
    registry: &Registry,
    arguments: &arguments::Run,
) -> Result<(), Failure> {
    let arguments::Run { common, keeping, cluster, .. } = arguments;
    cluster.check()?;
    let mut options = Options::default();
    options.on = arguments.on.map(|on| match on {
        On::Sim => Source::Sim,
        On::Native => Source::Native,
        On::Postgres => Source::Postgres,
    });
    (options.set, options.only) = (arguments.set.clone(), arguments.only.clone());
    options.machine = arguments.machine.clone();
    (options.seed, options.quick) = (arguments.common.seed, arguments.quick);
    if options.quick && options.on == Some(Source::Postgres) {
        // PostgreSQL can't be shrunk, so only a short run is quick.
        for (key, value) in [("run.duration", "2s"), ("run.warmup", "0")] {
            if !options.set.iter().any(|flag| flag.to_ascii_lowercase().contains(key)) {
                options.set.push(format!("{key}={value}"));
            }
        }
    }
    let study = lab.study(&arguments.experiment, &options)?;
    interrupt::install();
    let target = match study.source() {
        Source::Native => real_target(arguments, |scratch| {
            registry.native_target_destroying(scratch, arguments.destroy_nvme)
        })?,
        Source::Postgres => real_target(arguments, |scratch| registry.postgres_target(scratch))?,
        _ => registry.sim_target(),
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
    let plan = study.prepare(&*target)?;
    let out = out_folder(arguments.out.as_ref(), plan.name(), slice::from_ref(&plan));
    let store = keeping.store(arguments.out.as_deref(), arguments.scratch.as_deref())?;
    let mut sweep = Sweep::new(plan, cluster.shard, store.clone());
    let is_remote = is_real && cluster.uses_slurm();
    // What this host has, lacks or has saved says nothing about a cluster's nodes.
    if !is_remote {
        say_notes(sweep.plan());
        keeping.take_up(&mut sweep);
    }
    if arguments.dry_run {
        return sweep::foretell(&sweep, common, &out);
    }
    if let Some(shard) = cluster.shard {
        let folder = Folder::for_shard(&out, shard)?;
        keeping.run(&mut sweep, &store, &*target, common)?;
        return cluster::hand_in(&sweep, shard, &folder, common.json);
    }
    let folder = Folder::for_plan(&out, sweep.plan())?;
    let finished = if is_remote || (cluster.uses_slurm() && sweep.runs_left() > 0) {
        let (results, jobs) = cluster::run_on_slurm(lab, &sweep, &store, &folder, arguments)?;
        if is_remote {
            say_notes(results.plan());
        }
        let saved = interrupt::uninterrupted(|| folder.save(&results).inspect(|_| jobs.remove()));
        report(&results, saved, &folder, common.json)?
    } else {
        execute(sweep, &store, &*target, &folder, (common, keeping))?
    };
    finished.announce(&out)
}

pub(super) fn reproduce(
    lab: &Lab,
    registry: &Registry,
    arguments: &arguments::Reproduce,
) -> Result<(), Failure> {
    let target = registry.sim_target();
    let plans = plan_all(lab, &*target, arguments)?;
    let out = out_folder(arguments.out.as_ref(), "reproduce", &plans);
    let arguments::Reproduce { common, keeping, .. } = arguments;
    let store = keeping.store(arguments.out.as_deref(), None)?;
    let index = Folder::for_index(&out)?;
    let folders = plans.iter().map(|plan| Folder::for_plan(&out.join(plan.name()), plan));
    let folders = folders.collect::<Result<Vec<_>, _>>()?;
    if arguments.check && arguments.quick {
        say("warning: --quick judges no claim, so --check has nothing to check");
    }
    interrupt::install();
    let (mut saved, mut documents, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for (plan, folder) in plans.into_iter().zip(&folders) {
        let name = plan.name().to_owned();
        if !saved.is_empty() && !arguments.common.json {
            print("\n")?;
        }
        say_notes(&plan);
        let mut sweep = Sweep::new(plan, None, store.clone());
        keeping.take_up(&mut sweep);
        let finished = execute(sweep, &store, &*target, folder, (common, keeping))?;
        let claims = finished.failed_claims.iter().filter(|_| arguments.check);
        let claims = claims.map(|id| format!("claim `{id}` failed"));
        let all = finished.failed_points.into_iter().chain(claims);
        failures.extend(all.map(|failure| format!("{name}: {failure}")));
        documents.push(finished.json);
        saved.push(finished.saved);
        // After each experiment, so that an interrupted run still has a report of those that ended.
        interrupt::uninterrupted(|| index.save_index(&saved)).map_err(|e| unwritten(&index, &e))?;
    }
    if arguments.common.json {
        print(format_args!("[{}]\n", documents.join(",")))?;
    }
    say(format_args!("The report is {}", out.join("index.html").display()));
    conclude(failures)
}

pub(super) fn fit(
    lab: &Lab,
    registry: &Registry,
    arguments: &arguments::Fit,
) -> Result<(), Failure> {
    let mut options = Options::default();
    options.seed = arguments.common.seed;
    let study = lab.study(&arguments.experiment, &options)?;
    interrupt::install();
    let on_trial = |trial: &str| say(format_args!("{}: {trial}", study.name()));
    let derived = match study.fit(&*registry.sim_target(), arguments.common.jobs(), &on_trial) {
        Ok(derived) => derived,
        Err(FitError::Input(error)) => return Err(error.into()),
        Err(error) => return Err(Failure::Run(vec![error.to_string()])),
    };
    print(if arguments.common.json { derived.to_json() } else { derived.to_string() })?;
    derived.warnings().iter().for_each(|warning| say(format_args!("warning: {warning}")));
    Ok(())
}

/// Checks every experiment before the first one runs.
fn plan_all(
    lab: &Lab,
    target: &dyn Target,
    arguments: &arguments::Reproduce,
) -> Result<Vec<Plan>, InputError> {
    let mut references = arguments.experiments.clone();
    if references.is_empty() {
        let mut bundled = lab.list()?;
        bundled.retain(|file| file.kind == "experiment" && (arguments.all || file.headline));
        bundled.sort_by_key(|file| !file.headline);
        references.extend(bundled.into_iter().map(|file| file.name));
    }
    let mut options = Options::default();
    (options.on, options.seed) = (Some(Source::Sim), arguments.common.seed);
    options.quick = arguments.quick;
    let mut plans: Vec<Plan> = Vec::new();
    for reference in &references {
        let plan = lab.study(reference, &options)?.prepare(target)?;
        let others = plans.iter().map(Plan::name).chain(["index.html", ".", ".."]);
        if others.into_iter().any(|other| other.eq_ignore_ascii_case(plan.name())) {
            let cause =
                format!("its results need a folder called `{}`, which is taken", plan.name());
            return Err(InputError::new(reference, cause).with_help("rename the file"));
        }
        plans.push(plan);
    }
    Ok(plans)
}

pub(super) struct Finished {
    saved: Saved,
    /// Empty without `--json`.
    json: String,
    failed_points: Vec<String>,
    failed_claims: Vec<String>,
}

impl Finished {
    /// Ends a command that wrote one experiment's results to `out`.
    pub(super) fn announce(self, out: &Path) -> Result<(), Failure> {
        print(self.json)?;
        say(format_args!("Results are in {}; open index.html there.", out.display()));
        conclude(self.failed_points)
    }
}

/// Runs what is left of a sweep on this host, and saves its results.
fn execute(
    mut sweep: Sweep,
    store: &Store,
    target: &dyn Target,
    folder: &Folder,
    (common, keeping): (&Common, &Keeping),
) -> Result<Finished, Failure> {
    keeping.run(&mut sweep, store, target, common)?;
    let (results, saved) = interrupt::uninterrupted(|| sweep.finish(|all| folder.save(all)));
    report(&results, saved, folder, common.json)
}

/// Prints the tables unless JSON is wanted.
pub(super) fn report(
    results: &Results,
    saved: io::Result<Saved>,
    folder: &Folder,
    json: bool,
) -> Result<Finished, Failure> {
    // The tables are printed even if the disk is full: they may be all that is left of the run.
    if !json || saved.is_err() {
        print(if json { results.to_json() } else { results.to_string() })?;
    }
    let saved = saved.map_err(|error| unwritten(folder, &error))?;
    saved.warnings().iter().for_each(|warning| say(format_args!("warning: {warning}")));
    Ok(Finished {
        saved,
        json: if json { results.to_json() } else { String::new() },
        failed_points: results.failed_points(),
        failed_claims: results.failed_claims(),
    })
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
    Ok(Box::new(interrupt::Tidy(make(scratch))))
}

pub(super) fn out_folder(flag: Option<&PathBuf>, name: &str, plans: &[Plan]) -> PathBuf {
    flag.cloned().unwrap_or_else(|| Path::new("results").join(Plan::folder_name(name, plans)))
}

pub(super) fn say_notes(plan: &Plan) {
    plan.notes().iter().for_each(|note| say(format_args!("note: {note}")));
}

pub(super) fn unwritten(folder: &Folder, error: &io::Error) -> Failure {
    Failure::Run(vec![format!("cannot write results to {}: {error}", folder.path().display())])
}

pub(super) fn conclude(failures: Vec<String>) -> Result<(), Failure> {
    if failures.is_empty() { Ok(()) } else { Err(Failure::Run(failures)) }
}

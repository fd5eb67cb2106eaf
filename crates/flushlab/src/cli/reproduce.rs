//! `flushlab reproduce`.

use std::fs;

use flushlab_experiment::{Library, Options};
use flushlab_lab::{Plan, Sweep};
use flushlab_measure::{InputError, Source, Target};

use super::console::{argument, print, say};
use super::ending::{conclude, execute, out_folder, say_notes, unwritten};
use super::{Failure, arguments, interrupt};
use crate::Registry;

pub(super) fn reproduce(
    library: &Library,
    registry: &Registry,
    arguments: &arguments::Reproduce,
) -> Result<(), Failure> {
    let target = Box::new(registry.simulator());
    let plans = plan_all(library, &*target, arguments)?;
    let out = out_folder(arguments.out.as_ref(), "reproduce", &plans);
    let arguments::Reproduce { common, resuming, .. } = arguments;
    let store = resuming.store(arguments.out.as_deref(), None)?;
    let index = flushlab_report::folder_for_index(&out)?;
    let folders =
        plans.iter().map(|plan| flushlab_report::folder_for_plan(&out.join(plan.name()), plan));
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
        resuming.take_up(&mut sweep);
        let finished = execute(sweep, &store, &*target, folder, (common, resuming))?;
        let claims = finished.failed_claims.iter().filter(|_| arguments.check);
        let claims = claims.map(|id| format!("claim `{id}` failed"));
        let all = finished.failed_points.into_iter().chain(claims);
        failures.extend(all.map(|failure| format!("{name}: {failure}")));
        documents.push(finished.json);
        saved.push(finished.saved);
        // After each experiment, so that an interrupted run still has a report of those that ended.
        interrupt::uninterrupted(|| flushlab_report::save_index(&index, &saved))
            .map_err(|e| unwritten(&index, &e))?;
    }
    if arguments.common.json {
        print(format_args!("[{}]\n", documents.join(",")))?;
    }
    let folders = fs::read_dir(&out).into_iter().flatten().flatten();
    if folders.filter(|entry| flushlab_report::holds_results(&entry.path())).count() > saved.len() {
        let command = format!("flushlab plot {}", argument(&out));
        say(format_args!("note: earlier experiments are there too; `{command}` reports on all"));
    }
    say(format_args!("The report is {}", out.join("index.html").display()));
    conclude(failures)
}

/// Checks every experiment before the first one runs.
fn plan_all(
    library: &Library,
    target: &dyn Target,
    arguments: &arguments::Reproduce,
) -> Result<Vec<Plan>, InputError> {
    let (mut references, mut headlines) = (arguments.experiments.clone(), 0);
    if references.is_empty() {
        let mut bundled = library.list()?;
        bundled.retain(|file| file.kind == "experiment" && (arguments.all || file.headline));
        bundled.sort_by_key(|file| !file.headline);
        headlines = bundled.partition_point(|file| file.headline);
        references.extend(bundled.into_iter().map(|file| file.name));
    }
    let (seed, quick) = (arguments.common.seed, arguments.quick);
    let unfitted = arguments.unfitted;
    let options = Options { on: Some(Source::Sim), seed, quick, unfitted, ..Options::default() };
    let mut plans: Vec<Plan> = Vec::new();
    for reference in &references {
        let plan = Plan::new(library.study(reference, &options)?, target)?;
        let others = plans.iter().map(Plan::name).chain(["index.html", ".", ".."]);
        if others.into_iter().any(|other| other.eq_ignore_ascii_case(plan.name())) {
            let cause =
                format!("its results need a folder called `{}`, which is taken", plan.name());
            return Err(InputError::new(reference, cause).with_help("rename the file"));
        }
        plans.push(plan);
    }
    // The shortest go first, so that the first verdicts come soon.
    plans[..headlines].sort_by_cached_key(|plan| plan.seconds() as u64);
    Ok(plans)
}

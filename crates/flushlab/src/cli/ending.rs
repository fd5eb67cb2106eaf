//! How the commands that give results end: saving them, printing them, and the exit status.

use std::io;
use std::path::{Path, PathBuf};

use flushlab_lab::{Folder, Plan, Results, Store, Sweep};
use flushlab_measure::Target;
use flushlab_report::{Report, Saved};

use super::arguments::Common;
use super::console::{print, say};
use super::sweep::Resuming;
use super::{Failure, interrupt};

pub(super) struct Finished {
    pub saved: Saved,
    /// Empty without `--json`.
    pub json: String,
    pub failed_points: Vec<String>,
    pub failed_claims: Vec<String>,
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
pub(super) fn execute(
    mut sweep: Sweep,
    store: &Store,
    target: &dyn Target,
    folder: &Folder,
    (common, resuming): (&Common, &Resuming),
) -> Result<Finished, Failure> {
    resuming.run(&mut sweep, store, target, common)?;
    let (results, saved) =
        interrupt::uninterrupted(|| sweep.finish(|results| save(results, folder)));
    report(&results, saved, folder, common.json)
}

/// Judges the results, and writes them with their figures.
pub(super) fn save(results: Results, folder: &Folder) -> (Report, io::Result<Saved>) {
    let report = Report::new(results);
    let saved = flushlab_report::save(folder, &report);
    (report, saved)
}

/// Prints the tables unless JSON is wanted.
pub(super) fn report(
    results: &Report,
    saved: io::Result<Saved>,
    folder: &Folder,
    json: bool,
) -> Result<Finished, Failure> {
    // The tables are printed even if the disk is full: they may be all that is left of the run.
    if !json || saved.is_err() {
        print(if json { results.to_json() } else { results.to_string() })?;
    }
    say_earlier(folder);
    let saved = saved.map_err(|error| unwritten(folder, &error))?;
    saved.warnings().iter().for_each(|warning| say(format_args!("warning: {warning}")));
    Ok(Finished {
        saved,
        json: if json { results.to_json() } else { String::new() },
        failed_points: results.failed_points(),
        failed_claims: results.failed_claims(),
    })
}

pub(super) fn out_folder(flag: Option<&PathBuf>, name: &str, plans: &[Plan]) -> PathBuf {
    flag.cloned().unwrap_or_else(|| Path::new("results").join(Plan::folder_name(name, plans)))
}

pub(super) fn say_notes(plan: &Plan) {
    plan.notes().iter().for_each(|note| say(format_args!("note: {note}")));
}

pub(super) fn say_earlier(folder: &Folder) {
    if let Some(earlier) = folder.earlier() {
        let (out, earlier) = (folder.path().display(), earlier.display());
        say(format_args!("The measurements that were in {out} are now in {earlier}."));
    }
}

pub(super) fn unwritten(folder: &Folder, error: &io::Error) -> Failure {
    Failure::Run(vec![format!("cannot write results to {}: {error}", folder.path().display())])
}

pub(super) fn conclude(failures: Vec<String>) -> Result<(), Failure> {
    if failures.is_empty() { Ok(()) } else { Err(Failure::Run(failures)) }
}

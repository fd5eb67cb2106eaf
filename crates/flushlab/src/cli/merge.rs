//! `flushlab merge`.

use std::path::PathBuf;
use std::slice;

use clap::Args;
use flushlab_experiment::Library;
use flushlab_report::Report;

use super::ending::{out_folder, report, say_notes};
use super::{Failure, interrupt, sweep};

#[derive(Args)]
pub(super) struct Merge {
    /// The files that `run --shard` wrote, or folders that hold them
    #[arg(value_name = "FILE|DIR", required = true)]
    shards: Vec<PathBuf>,
    /// Where to write the results (default: results/NAME-HASH)
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn merge(library: &Library, arguments: &Merge) -> Result<(), Failure> {
    let results = Report::new(flushlab_lab::merge(library, &arguments.shards, &sweep::build()?)?);
    let plan = &results.plan;
    let out = out_folder(arguments.out.as_ref(), plan.name(), slice::from_ref(plan));
    let folder = flushlab_report::folder_for_plan(&out, plan)?;
    say_notes(plan);
    interrupt::install();
    let saved = interrupt::uninterrupted(|| flushlab_report::save(&folder, &results));
    report(&results, saved, &folder, arguments.json)?.announce(&out)
}

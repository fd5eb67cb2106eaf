//! `import`: other programs' output becomes results, a machine file or an experiment file.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use flushlab_experiment::{Library, Options};
use flushlab_import::{Import, ImportOptions};
use flushlab_measure::{ShortPaths, Status};
use flushlab_settings::Nanos;

use super::console::{argument, print, say};
use super::ending::say_earlier;
use super::{Failure, interrupt};

const EXPERIMENT: &str = "experiment.toml";

#[derive(Args)]
pub(super) struct Arguments {
    /// Files of any of the kinds, which are told by their content; - is the standard input
    #[arg(required = true, value_name = "[VARIANT=]FILE")]
    files: Vec<PathBuf>,
    /// Where to write the results (default: results/import-HASH)
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print all that was read, as JSON
    #[arg(long)]
    json: bool,
    /// What to call the results, and whom an experiment credits for them
    #[arg(long)]
    title: Option<String>,
    /// A setting of the runs, or of lscpu's machine, that the files don't tell
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// What a table's column, by heading or as #3, holds: a key, METRIC[:UNIT][@VARIANT], variant, case, time_s or ignore
    #[arg(long, value_name = "HEADING=NAME")]
    column: Vec<String>,
    /// Read a table's other columns as variants, each with this metric
    #[arg(long, value_name = "METRIC[:UNIT]")]
    wide: Option<String>,
    /// Let no heading, sentence or option that holds this text tell runs apart
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    ignore_text: Vec<String>,
    /// What stands before the decimals in a table
    #[arg(long, value_name = "MARK", ignore_case = true)]
    decimal: Option<Mark>,
    /// What the seventh column of a transaction log holds
    #[arg(long, value_name = "WHAT", ignore_case = true)]
    seventh_column: Option<Seventh>,
    /// The step of a transaction log's series (default: 1s)
    #[arg(long, value_name = "TIME", value_parser = interval)]
    interval: Option<Nanos>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mark {
    Point,
    Comma,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Seventh {
    /// The schedule lag of --rate
    Lag,
    /// The retries of --max-tries
    Retries,
}

pub(super) fn import(library: &Library, arguments: Arguments) -> Result<(), Failure> {
    let mut options = ImportOptions::default();
    options.files = arguments.files;
    options.set = arguments.set;
    options.title = arguments.title;
    options.columns = arguments.column;
    options.ignored_text = arguments.ignore_text;
    options.wide = arguments.wide;
    options.decimal = arguments.decimal.map(|mark| if mark == Mark::Comma { ',' } else { '.' });
    options.logs_lag = arguments.seventh_column.map(|column| column == Seventh::Lag);
    options.interval = arguments.interval;
    let keys: Vec<_> = library.keys("")?.into_iter().cloned().collect();
    let mut import = Import::read(&options, &keys, library.metrics())?;

    let out = arguments.out.unwrap_or_else(|| Path::new("results").join(import.folder_name()));
    import.set_command(command(import.short_paths()));
    let record = import.record();
    let mut further = vec![("import.json".to_owned(), import.to_json().into_bytes())];
    further.extend(import.machine().map(|text| ("machine.toml".to_owned(), text.into())));
    further.extend(import.experiment().map(|text| (EXPERIMENT.to_owned(), text.into())));
    let folder = flushlab_report::folder_for_record(&out, record, &further)?;
    interrupt::install();
    interrupt::uninterrupted(|| flushlab_report::save_record(&folder, record, &further)).map_err(
        |error| Failure::Run(vec![format!("cannot write results to {}: {error}", out.display())]),
    )?;
    say_earlier(&folder);

    match arguments.json {
        true => print(String::from_utf8_lossy(&further[0].1))?,
        false => print(&import)?,
    }
    record.notes.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    if !record.points.is_empty() {
        say(format_args!("Results are in {}.", out.display()));
    }
    if import.experiment().is_some() {
        let path = out.join(EXPERIMENT);
        // Keys that are each valid may still contradict each other, or the machine.
        if let Err(error) = library.study(&path.to_string_lossy(), &Options::default()) {
            say(format_args!("warning: the experiment needs a change before it runs: {error}"));
        }
        say(format_args!("Run it: flushlab run {}", argument(&path)));
    } else if import.machine().is_some() {
        say(format_args!("Simulate with it: --machine {}", argument(&out.join("machine.toml"))));
    }
    match record.points.iter().filter(|point| point.status != Status::Ok).count() {
        0 => Ok(()),
        failed => {
            let all = record.points.len();
            Err(Failure::Run(vec![format!("{failed} of {all} points failed, and have no figures")]))
        }
    }
}

fn interval(text: &str) -> Result<Nanos, String> {
    let time = text.parse::<Nanos>().map_err(|error| error.to_string())?;
    let is_within = (Nanos::millis(1)..=Nanos::seconds(86_400)).contains(&time);
    is_within.then_some(time).ok_or_else(|| "the limits are 1ms and 1d".to_owned())
}

/// As it was typed, without where the results go, and without the folders of absolute paths.
fn command(paths: &ShortPaths) -> String {
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut command = "flushlab".to_owned();
    while let Some(word) = words.next() {
        if word == "--out" {
            words.next();
        } else if word != "--json" && !word.starts_with("--out=") {
            command = format!("{command} {}", flushlab_measure::quote(&paths.relative(&word)));
        }
    }
    command
}

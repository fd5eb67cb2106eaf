//! Reading what PostgreSQL's tools, fio and spreadsheets wrote.
//!
//! Each file is recognised by its content and gives runs, or measurements of a device.
//! The parts of one run are then joined, and runs with equal settings become a point's repeats.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod cells;
mod device;
mod join;
mod lines;
mod logs;
mod output;
mod pgbench;
mod points;
mod run;
mod table;
mod text;

use std::path::{Path, PathBuf};

use device::Device;
use flushlab_measure::{InputError, Record, ShortPaths};
use flushlab_settings::{Key, Nanos};
pub use lines::Lines;
pub use pgbench::{MOST_SAMPLES, Progress, Summary, Timeline, TransactionLog, known, steadiness};
use run::Run;

/// The most that a file may hold, unless it is a log. Those are never held whole.
const TEXT_BYTES: usize = 64 << 20;

/// What to import, and the answers to what the files leave open.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Each is `FILE` or `VARIANT=FILE`. `-` is the standard input.
    pub files: Vec<PathBuf>,
    /// `KEY=VALUE`, for the runs that don't say it themselves.
    pub set: Vec<String>,
    /// `HEADING=MEANING`, for a table's columns.
    pub columns: Vec<String>,
    /// The metric in each of a table's other columns, whose headings are then variants.
    pub wide: Option<String>,
    /// What stands before a table's decimals: a point or a comma.
    pub decimal: Option<char>,
    /// Whether a transaction log's seventh column is the schedule lag. Otherwise it is the retries.
    pub logs_lag: Option<bool>,
    /// The step of a transaction log's series. The default is a second.
    pub interval: Option<Nanos>,
    /// What to call the results, and whom an experiment credits for them.
    pub title: Option<String>,
}

/// What some files held.
#[derive(Debug)]
pub struct Import {
    runs: Vec<Run>,
    record: Record,
    device: Device,
    machine: Option<String>,
    paths: ShortPaths,
}

/// A file to read.
#[derive(Clone, Debug)]
struct Input {
    path: PathBuf,
    /// As the command line names it.
    variant: Option<String>,
}

/// What every reader needs beside its file.
struct Context<'a> {
    options: &'a ImportOptions,
    keys: &'a [Key],
    metrics: &'a [String],
    /// What the reader of the results must know.
    warnings: Vec<String>,
}

impl Import {
    /// Reads the files. `keys` and `metrics` are the names that a table's columns may have.
    ///
    /// # Errors
    /// The first file or flag that can't be understood, or can be in two ways.
    pub fn read(
        options: &ImportOptions,
        keys: &[Key],
        metrics: &[String],
    ) -> Result<Self, InputError> {
        let mut context = Context { options, keys, metrics, warnings: Vec::new() };
        let given = points::given_settings(&context)?;
        let (mut runs, mut logs, mut device) = (Vec::new(), Vec::new(), Device::default());
        let mut seen = Vec::new();
        for input in options.files.iter().map(|argument| Input::new(argument)) {
            let identity = input.path.canonicalize().unwrap_or_else(|_| input.path.clone());
            if seen.contains(&identity) {
                return Err(InputError::new(input.path.display(), "this file is named twice"));
            }
            seen.push(identity);
            let mut lines = Lines::open(&input.path)?;
            match logs::Kind::of(&mut lines)? {
                Some(kind) => logs.push(logs::File { input, kind, lines }),
                None => runs.extend(read_text(&input, lines, &mut device, &mut context)?),
            }
        }
        runs.extend(logs::read(logs, &context)?);
        let mut runs = join::join(runs, &mut context.warnings);
        for run in &mut runs {
            run.conclude(&given, &mut context);
        }
        let machine = device.machine(&mut context.warnings)?;
        if runs.is_empty() && machine.is_none() {
            return Err(InputError::new(list(&options.files), "there are no results in this"));
        }
        let mut record = points::record(&mut runs, context);
        let files = options.files.iter().map(|file| Input::new(file).path.display().to_string());
        let files = Vec::from_iter(files);
        let paths = record.short_paths(&Vec::from_iter(files.iter().map(String::as_str)));
        record.shorten_paths(&paths);
        let machine = machine.map(|text| paths.shorten(&text));
        Ok(Self { runs, record, device, machine, paths })
    }

    /// What has taken the absolute paths out of all that this gives.
    pub fn short_paths(&self) -> &ShortPaths {
        &self.paths
    }

    /// The runs, as points.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The text of a machine file, if a device was measured.
    pub fn machine(&self) -> Option<&str> {
        self.machine.as_deref()
    }
}

impl Input {
    /// A file that really has `=` in its name is that file.
    fn new(argument: &Path) -> Self {
        let pair = argument.to_str().and_then(|text| text.split_once('='));
        match pair.filter(|(name, _)| !argument.exists() && !name.is_empty() && !name.contains('/'))
        {
            Some((name, path)) => Self { path: path.into(), variant: Some(name.to_owned()) },
            None => Self { path: argument.to_owned(), variant: None },
        }
    }
}

fn read_text(
    input: &Input,
    mut lines: Lines,
    device: &mut Device,
    context: &mut Context<'_>,
) -> Result<Vec<Run>, InputError> {
    let (mut text, mut size) = (Vec::new(), 0);
    while let Some(line) = lines.next()? {
        size += line.len() + size_of::<String>();
        if size > TEXT_BYTES {
            let cause = format!("only pgbench's logs may be larger than {} MiB", TEXT_BYTES >> 20);
            return Err(InputError::new(&lines.name, cause));
        }
        text.push(line);
    }
    let file = Text { name: lines.name, lines: text };
    if file.lines.iter().all(|line| line.trim().is_empty()) {
        context.warnings.push(format!("{} is empty.", file.name));
        return Ok(Vec::new());
    }
    let is_of_a_device = device.read(&file)?;
    if let Some(runs) = text::read(&file, input, context)? {
        return Ok(runs);
    } else if is_of_a_device {
        return Ok(Vec::new());
    }
    table::read(&file, input, context)?.ok_or_else(|| {
        InputError::new(&file.name, "this is no output that flushlab knows").with_help(
            "it reads pgbench's summaries, progress lines and logs, wait events, pg_waldump \
             --stats, pg_test_fsync, fio --output-format=json, and tables with a header",
        )
    })
}

/// A file that is small enough to hold.
struct Text {
    name: String,
    lines: Vec<String>,
}

impl Text {
    fn error(&self, index: usize, cause: impl Into<String>) -> InputError {
        InputError::new(format!("{}:{}", self.name, index + 1), cause)
    }
}

fn list(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(", ")
}

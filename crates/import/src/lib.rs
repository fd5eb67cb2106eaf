//! Reading what PostgreSQL's tools, fio, lscpu and spreadsheets wrote.
//!
//! Each file is recognised by its content and gives runs, measurements of a device, a machine or a
//! set-up. The parts of one run are then joined, and runs that nothing tells apart become repeats.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod cells;
mod device;
mod join;
mod lines;
mod logs;
mod machine;
mod naming;
mod output;
mod pgbench;
mod points;
mod recognition;
mod run;
mod setup;
mod source;
mod table;
mod text;

use std::path::{Path, PathBuf};

use device::Device;
use flushlab_measure::{InputError, Record, ShortPaths};
use flushlab_settings::{Key, Nanos};
pub use lines::Lines;
use machine::Machine;
pub use machine::{CpuIdentity, ProcessorMatch, processor_model};
pub use pgbench::{MOST_SAMPLES, Progress, Summary, Timeline, TransactionLog, known, steadiness};
use points::Origin;
use recognition::Findings;
use setup::Draft;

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
    /// A heading, sentence or option that holds one of these texts does not tell runs apart.
    pub ignored_text: Vec<String>,
    /// What to call the results, and whom an experiment credits for them.
    pub title: Option<String>,
}

/// What some files held.
#[derive(Debug)]
pub struct Import {
    record: Record,
    /// For each point, of each repeat.
    origins: Vec<Vec<Origin>>,
    hardware: Hardware,
    machine: Option<String>,
    draft: Option<Draft>,
    paths: ShortPaths,
}

/// What the files say about the machine.
#[derive(Debug, Default)]
struct Hardware {
    processors: Option<Machine>,
    device: Device,
}

impl Hardware {
    /// `has_more` is whether the files hold something else that is worth importing.
    fn machine_file(
        &mut self,
        has_more: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Option<String>, InputError> {
        let device = match self.device.section(warnings) {
            Err(error) if has_more => {
                warnings.push(format!("{error}. Instead, {}.", error.help().unwrap_or_default()));
                None
            }
            section => section?,
        };
        let Some(processors) = &mut self.processors else {
            return Ok(device.map(|section| self.device.heading() + &section));
        };
        processors.has_wal_device = device.is_some();
        if processors.has_wal_device && processors.sets_wal_device() {
            let cause =
                "the files measure the WAL's device, so `hardware.wal_device` cannot be set";
            return Err(InputError::new("--set", cause));
        }
        Ok(Some(processors.to_toml() + &device.unwrap_or_default()))
    }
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
    /// The values of `--set`.
    given: run::Settings,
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
        let mut context =
            Context { options, keys, metrics, given: run::Settings::new(), warnings: Vec::new() };
        context.given = points::given_settings(&context)?;
        let mut given = context.given.clone();
        let Findings { runs, mut hardware, setup } = Findings::read(&given, &mut context)?;
        let mut runs = join::join(runs, &mut context.warnings);
        for run in &mut runs {
            run.conclude(&given, &mut context);
        }
        let has_more = !runs.is_empty() || !setup.is_empty();
        let machine = hardware.machine_file(has_more, &mut context.warnings)?;
        if !has_more && machine.is_none() {
            return Err(InputError::new(list(&options.files), "there are no results in this"));
        }
        // The machine file holds the `hardware.*` keys, if there is one with processors.
        given.retain(|key, _| hardware.processors.is_none() || !key.starts_with("hardware."));
        let draft =
            (!setup.is_empty()).then(|| Draft::new(&setup, &given, &mut context)).transpose()?;
        let (mut record, origins) = points::record(runs, context)?;
        let files = options.files.iter().map(|file| Input::new(file).path.display().to_string());
        let files = Vec::from_iter(files);
        let paths = record.short_paths(&Vec::from_iter(files.iter().map(String::as_str)));
        record.shorten_paths(&paths);
        let machine = machine.map(|text| paths.shorten(&text));
        Ok(Self { record, origins, hardware, machine, draft, paths })
    }

    /// What has taken the absolute paths out of all that this gives.
    pub fn short_paths(&self) -> &ShortPaths {
        &self.paths
    }

    /// The runs, as points.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// Notes the shell command that gave this.
    pub fn set_command(&mut self, command: String) {
        self.record.command = command;
    }

    /// The text of a machine file, if the files describe processors or a device.
    pub fn machine(&self) -> Option<&str> {
        self.machine.as_deref()
    }

    /// The text of an experiment file, if the files hold parameters or pgbench's command line.
    pub fn experiment(&self) -> Option<String> {
        self.draft.as_ref().map(|draft| draft.to_toml(self.machine.is_some()))
    }
}

impl Input {
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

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

/// A file that is small enough to hold.
struct Text {
    name: String,
    lines: Vec<String>,
}

impl Text {
    fn read(mut lines: Lines) -> Result<Self, InputError> {
        let (mut text, mut size) = (Vec::new(), 0);
        while let Some(line) = lines.next()? {
            size += line.len() + size_of::<String>();
            if size > TEXT_BYTES {
                let cause =
                    format!("only pgbench's logs may be larger than {} MiB", TEXT_BYTES >> 20);
                return Err(InputError::new(&lines.name, cause));
            }
            // Excel writes this line above a table, to name its delimiter.
            let is_hint = text.is_empty() && line.len() == 5 && line.starts_with("sep=");
            text.push(if is_hint { String::new() } else { line });
        }
        Ok(Self { name: lines.name, lines: text })
    }

    /// `FILE:LINE`.
    fn place(&self, index: usize) -> String {
        format!("{}:{}", self.name, index + 1)
    }

    fn error(&self, index: usize, cause: impl Into<String>) -> InputError {
        InputError::new(self.place(index), cause)
    }
}

fn list(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(", ")
}

//! Reading what PostgreSQL's tools, fio, lscpu and spreadsheets wrote.
//!
//! Each file is recognised by its content and gives runs, measurements of a device, or a machine.
//! The parts of one run are then joined, and runs with equal settings become a point's repeats.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod cells;
mod device;
mod join;
mod lines;
mod logs;
mod machine;
mod output;
mod pgbench;
mod points;
mod run;
mod setup;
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
use run::{Run, Settings};
use setup::{Draft, Scan, Setup};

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
    fn machine_file(&mut self, warnings: &mut Vec<String>) -> Result<Option<String>, InputError> {
        let device = self.device.section(warnings)?;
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
        let (mut runs, mut logs, mut hardware) = (Vec::new(), Vec::new(), Hardware::default());
        let mut setup = Setup::default();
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
                None => {
                    let file = Text::read(lines)?;
                    let scan = Scan::new(&file);
                    if scan.is_pure() {
                        setup.add(scan, &file, &input, &mut context.warnings)?;
                        continue;
                    }
                    match read_text(&input, &file, &given, &mut hardware, &mut context) {
                        Ok(read) => runs.extend(read),
                        Err(_) if scan.has_setup() => {
                            setup.add(scan, &file, &input, &mut context.warnings)?
                        }
                        Err(error) => return Err(error),
                    }
                }
            }
        }
        runs.extend(logs::read(logs, &context)?);
        let mut runs = join::join(runs, &mut context.warnings);
        for run in &mut runs {
            run.conclude(&given, &mut context);
        }
        let machine = hardware.machine_file(&mut context.warnings)?;
        let draft =
            (!setup.is_empty()).then(|| Draft::new(&setup, &given, &mut context)).transpose()?;
        if runs.is_empty() && machine.is_none() && draft.is_none() {
            return Err(InputError::new(list(&options.files), "there are no results in this"));
        }
        let mut record = points::record(&mut runs, context);
        let files = options.files.iter().map(|file| Input::new(file).path.display().to_string());
        let files = Vec::from_iter(files);
        let paths = record.short_paths(&Vec::from_iter(files.iter().map(String::as_str)));
        record.shorten_paths(&paths);
        let machine = machine.map(|text| paths.shorten(&text));
        Ok(Self { runs, record, hardware, machine, draft, paths })
    }

    /// What has taken the absolute paths out of all that this gives.
    pub fn short_paths(&self) -> &ShortPaths {
        &self.paths
    }

    /// The runs, as points.
    pub fn record(&self) -> &Record {
        &self.record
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

fn read_text(
    input: &Input,
    file: &Text,
    given: &Settings,
    hardware: &mut Hardware,
    context: &mut Context<'_>,
) -> Result<Vec<Run>, InputError> {
    if file.lines.iter().all(|line| line.trim().is_empty()) {
        context.warnings.push(format!("{} is empty.", file.name));
        return Ok(Vec::new());
    }
    let is_of_a_device = hardware.device.read(file)?;
    let runs = text::read(file, input, context)?;
    let processors =
        Machine::read(file, given, context).and_then(|new| match &hardware.processors {
            Some(old) if new.is_some() => {
                let cause =
                    format!("{} describes a machine already; import one at a time", old.file);
                Err(InputError::new(&file.name, cause))
            }
            _ => Ok(new),
        });
    let is_of_hardware = is_of_a_device || matches!(processors, Ok(Some(_)));
    match processors {
        Ok(None) => {}
        Ok(processors) => hardware.processors = processors,
        // A mail's results count, even if the machine that it lists cannot be modelled.
        Err(error) if runs.is_some() || is_of_a_device => {
            context.warnings.push(format!("lscpu's output is left out: {error}."));
        }
        Err(error) => return Err(error),
    }
    if runs.is_some() || is_of_hardware {
        return Ok(runs.unwrap_or_default());
    }
    table::read(file, input, context)?.ok_or_else(|| {
        InputError::new(&file.name, "this is no output that flushlab knows").with_help(
            "it reads pgbench's summaries, progress lines and logs, wait events, pg_waldump \
             --stats, pg_test_fsync, fio --output-format=json, lscpu, and tables with a header",
        )
    })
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

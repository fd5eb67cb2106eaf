//! Which reader each file goes to.

use flushlab_measure::InputError;

use super::lines::Lines;
use super::machine::Machine;
use super::run::{Run, Settings};
use super::setup::{Scan, Setup};
use super::{Context, Hardware, Input, Text, logs, table, text};

/// All that the files hold.
#[derive(Default)]
pub(super) struct Findings {
    pub runs: Vec<Run>,
    pub hardware: Hardware,
    pub setup: Setup,
}

impl Findings {
    pub(super) fn read(given: &Settings, context: &mut Context<'_>) -> Result<Self, InputError> {
        let mut findings = Self::default();
        let (mut logs, mut seen) = (Vec::new(), Vec::new());
        let mut beside_results = Vec::new();
        for input in context.options.files.iter().map(|argument| Input::new(argument)) {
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
                    let has_setup = findings.read_text(&file, &input, given, context)?;
                    beside_results.extend(has_setup.then_some(file.name));
                }
            }
        }
        if !findings.setup.is_empty() {
            context.warnings.extend(beside_results.iter().map(|name| {
                format!(
                    "{name} holds results, so its commands and parameters only describe those. \
                     For the experiment, put them in a file of their own."
                )
            }));
        }
        findings.runs.extend(logs::read(logs, context)?);
        Ok(findings)
    }

    /// Says whether the file has commands or parameters that were read as its results' headings.
    fn read_text(
        &mut self,
        file: &Text,
        input: &Input,
        given: &Settings,
        context: &mut Context<'_>,
    ) -> Result<bool, InputError> {
        if file.lines.iter().all(|line| line.trim().is_empty()) {
            context.warnings.push(format!("{} is empty.", file.name));
            return Ok(false);
        }
        let scan = Scan::new(file);
        if scan.is_pure() {
            return self.setup.add(scan, file, input, &mut context.warnings).map(|()| false);
        }
        let is_of_a_device = self.hardware.device.read(file)?;
        let runs = text::read(file, input, context)?;
        let has_more = is_of_a_device || runs.is_some() || scan.has_setup();
        let is_of_hardware =
            self.read_processors(file, has_more, given, context)? || is_of_a_device;
        // Rows of `pg_settings` and of lscpu look like headings too.
        let may_be_other =
            is_of_hardware || scan.has_parameters() && context.options.wide.is_none();
        let table = table::first_header(file, context);
        match (runs.filter(|runs| !runs.is_empty() || !scan.has_setup()), table) {
            (Some(runs), table) => {
                if let Some(index) = table.filter(|table| table.has_metric).map(|table| table.index)
                {
                    context.warnings.push(format!(
                        "{}: this table is left out, because the file holds a tool's output too. \
                         Put the table in a file of its own.",
                        file.place(index)
                    ));
                }
                self.runs.extend(runs);
            }
            (None, Some(table)) if table.has_metric || table.is_known && !may_be_other => {
                self.runs.extend(table::read(file, input, &table, context)?);
            }
            (None, _) if scan.has_setup() => {
                return self.setup.add(scan, file, input, &mut context.warnings).map(|()| false);
            }
            (None, _) if is_of_hardware => {}
            (None, Some(table)) => self.runs.extend(table::read(file, input, &table, context)?),
            (None, None) => {
                return Err(table::why_unread(file, context).unwrap_or_else(|| unknown(file)));
            }
        }
        Ok(scan.has_setup())
    }

    /// Says whether the file has lscpu's output. `has_more` is whether it has anything else.
    fn read_processors(
        &mut self,
        file: &Text,
        has_more: bool,
        given: &Settings,
        context: &mut Context<'_>,
    ) -> Result<bool, InputError> {
        let read = match (Machine::read(file, given, context), &self.hardware.processors) {
            (Ok(Some(_)), Some(old)) => {
                let cause =
                    format!("{} describes a machine already; import one at a time", old.file);
                Err(InputError::new(&file.name, cause))
            }
            (read, _) => read,
        };
        match read {
            Ok(None) => return Ok(false),
            Ok(processors) => self.hardware.processors = processors,
            // A mail's results count, even if the machine that it lists cannot be modelled.
            Err(error) if has_more => {
                context.warnings.push(format!("lscpu's output is left out: {error}."));
            }
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}

fn unknown(file: &Text) -> InputError {
    InputError::new(&file.name, "this is no output that flushlab knows").with_help(
        "it reads pgbench's summaries, progress lines, logs and command lines, wait events, \
         pg_waldump --stats, pg_test_fsync, fio --output-format=json, lscpu, postgresql.conf, \
         pg_settings, and tables with a header",
    )
}

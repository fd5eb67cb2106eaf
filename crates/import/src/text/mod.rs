//! Tools' output in running text: a terminal's, or a whole mail with several runs in it.
//!
//! Each line goes to the current run. A new run starts where a line gives something that the
//! current one has already.

mod headings;
mod waits;
mod waldump;

use flushlab_measure::InputError;
use flushlab_settings::Value;
use headings::Headings;
pub(super) use waits::WaitTable;
pub(super) use waldump::WalStats;

use super::run::Run;
use super::{Context, Input, Text, cells};
use crate::pgbench::{Line, MOST_SAMPLES, Progress, Summary};

/// What pgbench says besides its results.
const CHATTER: [&str; 5] = ["starting vacuum", "pgbench: ", "notice: ", "end.", "establishing)"];

struct Reader<'a> {
    input: &'a Input,
    headings: Headings,
    finished: Vec<Run>,
    run: Run,
    /// Whether prose has come since the last figures.
    is_interrupted: bool,
    is_pgbenchs: bool,
}

/// `None` if there is nothing of the kind in it.
pub(super) fn read(
    file: &Text,
    input: &Input,
    context: &mut Context<'_>,
) -> Result<Option<Vec<Run>>, InputError> {
    let mut reader = Reader {
        input,
        headings: Headings::default(),
        finished: Vec::new(),
        run: Run::new(input),
        is_interrupted: false,
        is_pgbenchs: false,
    };
    let mut index = 0;
    while index < file.lines.len() {
        if let Some((tables, end)) = waits::read(file, index, context)? {
            tables.into_iter().for_each(|table| reader.add_waits(table));
            index = end;
        } else if let Some((stats, end)) = WalStats::read(file, index)? {
            reader.enter(reader.run.wal.is_some());
            reader.run.wal = Some(stats);
            index = end;
        } else {
            reader.add_line(&file.lines[index]).map_err(|cause| file.error(index, cause))?;
            index += 1;
        }
    }
    reader.finish_run();
    let Reader { finished: mut runs, headings, is_pgbenchs, .. } = reader;
    if headings.gave_settings && !runs.is_empty() {
        let name = &file.name;
        context
            .warnings
            .push(format!("{name}: clients or scales are taken from the text around the figures."));
    }
    headings.drop_titles(&mut runs);
    if runs.iter().any(|run| run.label != runs[0].label) {
        // One name for the whole file must not turn its variants into repeats.
        for Run { named, label, .. } in &mut runs {
            *named =
                named.take().map(|name| label.iter().fold(name, |all, own| format!("{all} {own}")));
        }
    }
    Ok((is_pgbenchs || !runs.is_empty()).then_some(runs))
}

impl Reader<'_> {
    fn add_line(&mut self, line: &str) -> Result<(), String> {
        let lower = line.trim().to_ascii_lowercase();
        if cells::is_filler(line) {
            return Ok(());
        } else if let Some(progress) = Progress::parse(line) {
            return self.add_progress(progress?);
        }
        let words = lower.trim_start_matches("pgbench: ").trim_start_matches("error: ");
        let words = words.trim_start_matches("fatal: ");
        let is_of_a_client = words.starts_with("client ") && words.contains(" aborted");
        if is_of_a_client || words.starts_with("run was aborted") {
            self.enter(is_of_a_client && self.is_over());
            self.run.abort.get_or_insert_with(|| line.trim().to_owned());
        } else if self.add_to_summary(line)? {
            self.headings.read_settings(&lower, false);
        } else if CHATTER.iter().any(|start| lower.starts_with(start)) {
            self.is_pgbenchs |= lower.starts_with(CHATTER[0]);
        } else if !lower.contains("(every ") && !lower.starts_with("wal statistics between") {
            self.headings.read(line);
            self.is_interrupted = true;
        }
        Ok(())
    }

    /// Whether pgbench has printed a whole summary, so that what it prints next is of another run.
    fn is_over(&self) -> bool {
        self.run.summary.transaction_type.is_some() && self.run.summary.throughput().is_some()
    }

    /// Says whether the line is a summary's.
    fn add_to_summary(&mut self, line: &str) -> Result<bool, String> {
        let is_headed = self.headings.has_label() && self.run.summary.throughput().is_some();
        let mut summary = if is_headed { Summary::default() } else { self.run.summary.clone() };
        let is_new = match summary.read(line) {
            Ok(Line::Taken) => is_headed,
            Ok(Line::Repeated) => {
                summary = Summary::default();
                summary.read(line)?;
                true
            }
            Ok(Line::Foreign) => return Ok(false),
            // Prose may start as a summary's line does.
            Err(_)
                if self.is_over() || summary.transaction_type.is_none() && !line.contains(" (") =>
            {
                return Ok(false);
            }
            Err(cause) => return Err(cause),
        };
        self.enter(is_new);
        self.run.summary = summary;
        Ok(true)
    }

    fn add_progress(&mut self, row: Progress) -> Result<(), String> {
        let goes_back = self.run.progress.last().is_some_and(|last| last.t >= row.t);
        let is_headed = self.headings.has_short_label() && self.run.has_figures();
        let follows_prose = self.is_interrupted;
        self.enter(goes_back || is_headed || self.is_over());
        self.run.is_excerpt |= follows_prose && !self.run.progress.is_empty();
        self.run.progress.push(row);
        if self.run.progress.len() > MOST_SAMPLES {
            return Err(format!("the limit is {MOST_SAMPLES} progress lines for one run"));
        }
        Ok(())
    }

    /// Tables that follow each other are snapshots of one run, as from `\watch`.
    fn add_waits(&mut self, table: WaitTable) {
        let is_another = |own: &WaitTable| self.is_interrupted || !own.is_like(&table);
        let clients = table.clients.map(Value::Count);
        let own = self.run.summary.clients.map(Value::Count);
        let own = own.or_else(|| self.run.settings.get(headings::CLIENTS).cloned());
        let differs = clients.is_some() && own.is_some() && clients != own;
        self.enter(differs || self.run.waits.as_ref().is_some_and(is_another));
        self.run.settings.extend(clients.map(|clients| (headings::CLIENTS.to_owned(), clients)));
        self.run.label = table.variant.clone().or(self.run.label.take());
        match &mut self.run.waits {
            Some(own) => own.add(table),
            none => *none = Some(table),
        }
    }

    /// Before figures are added to the current run, or to a new one.
    fn enter(&mut self, is_new: bool) {
        if is_new {
            self.finish_run();
        }
        self.headings.apply(&mut self.run);
        self.is_interrupted = false;
    }

    fn finish_run(&mut self) {
        let run = std::mem::replace(&mut self.run, Run::new(self.input));
        // The errors and progress of a run may stand after its summary.
        let is_stderr = matches!(run.parts(), [false, _, false, false, false]);
        match self.finished.last_mut() {
            Some(last) if is_stderr && last.label == run.label && last.can_take(&run) => {
                last.take(run)
            }
            _ if run.has_figures() || run.abort.is_some() => self.finished.push(run),
            _ => {}
        }
    }
}

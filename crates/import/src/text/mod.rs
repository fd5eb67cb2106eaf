//! Tools' output in running text: a terminal's, a log's, or a whole mail with several runs in it.
//!
//! Figures go to the current run. A new run starts where a line gives something that the current
//! one has already. All other text goes to the outline, which says what the next run is called.

mod margins;
mod phrases;
mod waits;
mod waldump;

use std::collections::BTreeMap;
use std::ops::Range;

use flushlab_measure::InputError;
use flushlab_settings::Value;
use margins::{Margins, Prefix};
use phrases::{Kind, Phrase};
pub(super) use waits::WaitTable;
pub(super) use waldump::WalStats;

use super::naming::{CLIENTS, Heading, Outline};
use super::run::Run;
use super::{Context, Input, Text, cells};
use crate::pgbench::{Command, Line, MOST_SAMPLES, Progress, Summary};

struct Reader<'a> {
    file: &'a Text,
    input: &'a Input,
    margins: Margins,
    outline: Outline,
    /// The lines that are being read.
    lines: Range<usize>,
    open: OpenRun,
    /// The runs of other streams, whose lines may alternate with the open run's.
    waiting: BTreeMap<String, OpenRun>,
    finished: Vec<Run>,
    is_pgbenchs: bool,
}

struct OpenRun {
    run: Run,
    /// What stands before each of its lines that has anything there.
    prefix: Option<Prefix>,
    /// What stands after its throughput.
    remark: String,
}

/// `None` if there is nothing of the kind in it.
pub(super) fn read(
    file: &Text,
    input: &Input,
    context: &mut Context<'_>,
) -> Result<Option<Vec<Run>>, InputError> {
    let mut reader = Reader {
        file,
        input,
        margins: Margins::of(&file.lines),
        outline: Outline::default(),
        lines: 0..0,
        open: OpenRun::new(input),
        waiting: BTreeMap::new(),
        finished: Vec::new(),
        is_pgbenchs: false,
    };
    while reader.lines.end < file.lines.len() {
        reader.read(reader.lines.end, context)?;
        if reader.finished.len() + reader.waiting.len() > crate::points::MOST_POINTS {
            let cause = format!("the limit is {} runs in one text", crate::points::MOST_POINTS);
            return Err(file.error(reader.lines.start, cause));
        }
    }
    reader.finish_run();
    while let Some((_, open)) = reader.waiting.pop_first() {
        reader.open = open;
        reader.finish_run();
    }
    let mut runs = reader.finished;
    runs.sort_by_key(|run| run.sources[0].lines.start);
    if let [first, second, ..] = &runs[..]
        && first.marks.labels.is_empty()
        && !second.marks.labels.is_empty()
        && reader.outline.has_new_label()
    {
        let cause = "this run has no label above it, and text follows the last run, so the labels \
            may stand below their runs; put a label above each run";
        return Err(file.error(first.sources[0].lines.start, cause));
    }
    Ok((reader.is_pgbenchs || !runs.is_empty()).then_some(runs))
}

impl OpenRun {
    fn new(input: &Input) -> Self {
        Self { run: Run::new(input), prefix: None, remark: String::new() }
    }

    fn stream(&self) -> String {
        self.prefix.as_ref().map(Prefix::stream).unwrap_or_default()
    }
}

impl Reader<'_> {
    /// Reads whatever starts at a line.
    fn read(&mut self, index: usize, context: &mut Context<'_>) -> Result<(), InputError> {
        let file = self.file;
        if let Some((tables, end)) = waits::read(file, index, context)? {
            tables.into_iter().for_each(|table| self.add_waits(table));
            self.lines = index..end;
        } else if let Some((stats, end)) = WalStats::read(file, index)? {
            self.lines = index..end;
            self.enter(self.open.run.wal.is_some(), None);
            self.open.run.wal = Some(stats);
        } else if let Some((line, end)) = phrases::Line::read(&file.lines, index) {
            self.lines = index..end;
            self.add_phrases(&line).map_err(|cause| file.error(index, cause))?;
        } else {
            self.add_text(index);
        }
        Ok(())
    }

    fn add_text(&mut self, index: usize) {
        let whole = &self.file.lines[index];
        let inner = self.margins.strip(whole);
        let line = inner.unwrap_or(whole);
        self.lines = index..index + 1;
        if cells::is_filler(line) {
            return;
        }
        if self.open.run.summary.read_statement(line) {
            self.open.run.cover(self.lines.clone());
        } else if inner.is_some() {
            self.outline.read_text(line);
        } else {
            self.lines.end = self.outline.read(&self.file.lines, index);
        }
    }

    fn add_phrases(&mut self, line: &phrases::Line) -> Result<(), String> {
        let mut prefix = Prefix::new(&line.prefix);
        if self.is_prose(line, &prefix) {
            self.add_text(self.lines.start);
            return Ok(());
        }
        // Where line ends were lost, a heading or a command runs into the output.
        if line.is_whole_run() || Command::read(std::slice::from_ref(&line.prefix), 0).is_some() {
            self.outline.read_text(&line.prefix);
            prefix = Prefix::default();
        }
        // A stream starts with a run's first words, so this prefix only has an id of its line.
        let summary = &self.open.run.summary;
        let goes_on = summary.transaction_type.is_some()
            && summary.tps.is_none()
            && matches!(line.phrases[0].kind, Kind::Setting | Kind::Figure | Kind::Throughput);
        if !goes_on || self.waiting.contains_key(&prefix.stream()) {
            self.switch_stream(prefix.stream());
        }
        for (at, phrase) in line.phrases.iter().enumerate() {
            match self.add_phrase(phrase) {
                Ok(()) => {}
                // A sentence may start as a summary's line does.
                Err(_) if at == 0 && !phrase.is_unmistakable() && !self.is_within_summary() => {
                    self.add_text(self.lines.start);
                    return Ok(());
                }
                Err(cause) => return Err(cause),
            }
            match &mut self.open.prefix {
                _ if prefix.is_empty() || phrase.kind == Kind::Vacuum => {}
                Some(own) => own.narrow(&prefix),
                none => *none = Some(prefix.clone()),
            }
            self.add_remark(phrase, at + 1 == line.phrases.len())?;
        }
        Ok(())
    }

    /// Whether pgbench's words are only part of a heading or a sentence.
    fn is_prose(&self, line: &phrases::Line, prefix: &Prefix) -> bool {
        if self.is_within_summary() || line.phrases.iter().any(Phrase::is_unmistakable) {
            return false;
        }
        if line.phrases.iter().all(|phrase| phrase.kind == Kind::Setting) {
            let next = self.file.lines[self.lines.end..].iter().find(|l| !cells::is_filler(l));
            return next.and_then(|next| phrases::Line::parse(next)).is_none();
        }
        let ends_in_a_word = line.prefix.trim_end().ends_with(char::is_alphabetic);
        let stream = prefix.stream();
        let is_label = !stream.contains(' ') && line.phrases[0].kind == Kind::Throughput;
        ends_in_a_word && !stream.is_empty() && stream != self.open.stream() && !is_label
    }

    /// Lines with another prefix are another program's, which may have run at the same time.
    fn switch_stream(&mut self, stream: String) {
        let current = self.open.stream();
        if stream.is_empty() || stream == current || current.is_empty() && !self.is_over() {
            return;
        }
        let resumed = self.waiting.remove(&stream).unwrap_or_else(|| OpenRun::new(self.input));
        if current.is_empty() {
            self.finish_run();
            self.open = resumed;
        } else {
            self.waiting.insert(current, std::mem::replace(&mut self.open, resumed));
        }
    }

    fn add_phrase(&mut self, phrase: &Phrase) -> Result<(), String> {
        match phrase.kind {
            Kind::Vacuum => self.is_pgbenchs = true,
            Kind::Progress => {
                let cause = || "this progress line lacks its time or its tps".to_owned();
                self.add_progress(Progress::parse(&phrase.text).ok_or_else(cause)??)?;
            }
            Kind::Abort => {
                let is_of_a_client = phrase.text.to_ascii_lowercase().starts_with("client");
                self.enter(is_of_a_client && self.is_whole(), None);
                self.open.run.abort.get_or_insert_with(|| phrase.text.clone());
            }
            Kind::Figure if phrase.is_item && self.open.run.summary.has_scripts() => {
                self.add_to_summary(&format!("- {}", phrase.text))?;
            }
            _ => self.add_to_summary(&phrase.text)?,
        }
        Ok(())
    }

    /// Text after a throughput names its run, unless the next run follows on the same line.
    fn add_remark(&mut self, phrase: &Phrase, is_last: bool) -> Result<(), String> {
        let remark = phrase.remark.trim_start_matches("tps");
        // A comparison such as `(+5%)` is a result, and no name.
        let words = Vec::from_iter(remark.split(' ').filter(|word| !word.contains('%')));
        if words.first().is_some_and(|word| cells::is_figure(word)) && !phrase.text.contains('(') {
            return Err("several figures follow `tps`; give each run a line of its own".to_owned());
        }
        let remark = words.join(" ").trim_matches(['(', ')', ',', ' ']).to_owned();
        if remark.is_empty() || Prefix::new(&remark).stream() == self.open.stream() && !is_last {
            return Ok(());
        }
        match is_last {
            true => self.open.remark = remark,
            false => self.outline.read_text(&remark),
        }
        Ok(())
    }

    fn is_within_summary(&self) -> bool {
        let summary = &self.open.run.summary;
        summary.transaction_type.is_some() && summary.throughput().is_none()
    }

    /// Whether pgbench has printed a throughput, so that what it prints next is of another run.
    fn is_over(&self) -> bool {
        self.open.run.summary.throughput().is_some()
    }

    /// Whether it has printed a whole summary, and not only what somebody picked from one.
    fn is_whole(&self) -> bool {
        self.is_over() && self.open.run.summary.transaction_type.is_some()
    }

    fn add_to_summary(&mut self, text: &str) -> Result<(), String> {
        let mut is_new = self.is_over() && self.outline.is_interrupted();
        let mut summary = if is_new { Summary::default() } else { self.open.run.summary.clone() };
        if summary.read(text)? == Line::Repeated {
            summary = Summary::default();
            summary.read(text)?;
            is_new = true;
        }
        let knew_clients = !is_new && self.open.run.summary.clients.is_some();
        self.enter(is_new, summary.clients);
        if summary.clients.is_some() && !knew_clients {
            self.describe(summary.clients);
        }
        self.open.run.summary = summary;
        Ok(())
    }

    fn add_progress(&mut self, row: Progress) -> Result<(), String> {
        let run = &self.open.run;
        let goes_back = run.progress.last().is_some_and(|last| last.t >= row.t);
        let is_headed = run.has_figures() && self.outline.has_new_label();
        let follows_prose = self.outline.is_interrupted();
        self.enter(goes_back || is_headed || self.is_whole(), None);
        let run = &mut self.open.run;
        run.is_excerpt |= follows_prose && !run.progress.is_empty();
        run.progress.push(row);
        if run.progress.len() > MOST_SAMPLES {
            return Err(format!("the limit is {MOST_SAMPLES} progress lines for one run"));
        }
        Ok(())
    }

    /// Tables that follow each other are snapshots of one run, as from `\watch`.
    fn add_waits(&mut self, table: WaitTable) {
        self.lines = table.lines.clone();
        let run = &self.open.run;
        let is_another =
            |own: &WaitTable| own.group != table.group || self.outline.is_interrupted();
        let clients = table.group.clients.map(Value::Count);
        let own = run.summary.clients.map(Value::Count).or(run.settings.get(CLIENTS).cloned());
        let differs = clients.is_some() && own.is_some() && clients != own;
        self.enter(differs || run.waits.as_ref().is_some_and(is_another), table.group.clients);
        let run = &mut self.open.run;
        run.settings.extend(clients.map(|clients| (CLIENTS.to_owned(), clients)));
        match &mut run.waits {
            Some(own) => own.add(table),
            none => *none = Some(table),
        }
    }

    /// Before figures are added to the open run, or to a new one.
    fn enter(&mut self, is_new: bool, clients: Option<u64>) {
        if is_new {
            self.finish_run();
        }
        if self.open.run.has_figures() {
            self.outline.skip();
        } else if self.outline.advance() || self.open.run.sources[0].lines.is_empty() {
            self.describe(clients);
        }
        self.open.run.cover(self.lines.clone());
    }

    fn describe(&mut self, clients: Option<u64>) {
        let surroundings = self.outline.surroundings(clients);
        self.open.run.marks = surroundings.marks;
        self.open.run.settings = surroundings.settings;
    }

    fn finish_run(&mut self) {
        let OpenRun { mut run, prefix, remark } =
            std::mem::replace(&mut self.open, OpenRun::new(self.input));
        for text in prefix.map(|prefix| prefix.text()).into_iter().chain([remark]) {
            let Some(Heading { text, settings, is_label, .. }) = Heading::parse(&text) else {
                continue;
            };
            run.settings.extend(settings);
            let marks = if is_label { &mut run.marks.labels } else { &mut run.marks.remarks };
            if !text.is_empty() && !marks.contains(&text) {
                marks.insert(0, text);
            }
        }
        if let Some(table) = &run.waits {
            table.group.mark(&mut run.marks);
        }
        // The errors and progress of a run may stand after its summary.
        let is_stderr = matches!(run.parts(), [false, _, false, false, false]);
        match self.finished.last_mut() {
            Some(last) if is_stderr && last.marks == run.marks && last.can_take(&run) => {
                last.take(run)
            }
            _ if run.has_figures() || run.abort.is_some() => self.finished.push(run),
            _ => {}
        }
    }
}

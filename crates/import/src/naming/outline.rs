//! Which headings and commands hold for the figures at some place in a file.
//!
//! A heading holds until another of its shape takes its place, which also ends those below it. So
//! under `## Machine A`, `patched:` replaces `master:`, and `## Machine B` replaces both.

use std::collections::{BTreeMap, VecDeque};

use flushlab_settings::Value;

use super::Marks;
use super::heading::{CLIENTS, Heading, SCALE, Shape, tidy};
use crate::pgbench::Command;
use crate::run::Settings;

/// The most lines that are remembered above some figures.
const MOST_LINES: usize = 200;
/// Options that leave the load as it is, or that pgbench's summary repeats.
const SILENT_OPTIONS: &str = "aggregate-interval client connect failures-detailed initialize log \
    log-prefix progress progress-timestamp quiet random-seed report-latencies report-per-command \
    sampling-rate scale verbose-errors";

#[derive(Default)]
pub(crate) struct Outline {
    /// From the outermost.
    entries: Vec<Entry>,
    /// What has come since the last figures. It is parsed only if figures follow.
    pending: VecDeque<Pending>,
}

enum Pending {
    Line(String),
    Command(Command),
}

struct Entry {
    heading: Heading,
    command: Option<Command>,
}

/// What the text above some figures says about them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Surroundings {
    pub marks: Marks,
    pub settings: Settings,
}

impl Outline {
    /// Takes the line or the command that starts at an index, and returns the index after it.
    pub(crate) fn read(&mut self, lines: &[String], index: usize) -> usize {
        let Some((commands, end)) = Command::read(lines, index) else {
            self.push(Pending::Line(lines[index].clone()));
            return index + 1;
        };
        commands.into_iter().for_each(|command| self.push(Pending::Command(command)));
        end
    }

    pub(crate) fn read_text(&mut self, text: &str) {
        self.read(&[text.to_owned()], 0);
    }

    fn push(&mut self, pending: Pending) {
        if self.pending.len() == MOST_LINES {
            self.pending.pop_front();
        }
        self.pending.push_back(pending);
    }

    /// Whether any text has come since the last figures.
    pub(crate) fn is_interrupted(&self) -> bool {
        self.pending.iter().any(|pending| match pending {
            Pending::Line(line) => !super::is_noise(line),
            Pending::Command(_) => true,
        })
    }

    /// Whether that text holds a name or a command, and not only sentences.
    pub(crate) fn has_new_label(&self) -> bool {
        self.pending.iter().any(|pending| match pending {
            Pending::Line(line) => Heading::parse(line).is_some_and(|heading| heading.is_label),
            Pending::Command(_) => true,
        })
    }

    /// Forgets the text since the last figures, because it stood inside a run.
    pub(crate) fn skip(&mut self) {
        self.pending.clear();
    }

    /// Lets the text since the last figures hold from here on, and says whether there was any.
    pub(crate) fn advance(&mut self) -> bool {
        let block = Vec::from_iter(self.pending.drain(..).filter_map(Entry::new));
        let mut counts = BTreeMap::<&Shape, usize>::new();
        block.iter().for_each(|entry| *counts.entry(&entry.heading.shape).or_default() += 1);
        let sentences = counts.remove(&Shape::Sentence).unwrap_or(0);
        // Two new headings of one shape replace the last two of that shape.
        let first_replaced = |(shape, count): (&Shape, usize)| {
            let alike = self.entries.iter().enumerate().filter(|(_, e)| e.heading.shape == *shape);
            alike.rev().take(count).last().map(|(at, _)| at)
        };
        if let Some(at) = counts.into_iter().filter_map(first_replaced).min() {
            self.entries.truncate(at);
        }
        // Sentences replace only those just above, so a mail's opening takes no heading with it.
        for _ in 0..sentences {
            self.entries.pop_if(|last| last.heading.shape == Shape::Sentence);
        }
        let is_changed = !block.is_empty();
        self.entries.extend(block);
        self.entries.drain(..self.entries.len().saturating_sub(MOST_LINES));
        is_changed
    }

    /// `clients` is what the figures say themselves. A command with other clients is not theirs.
    pub(crate) fn surroundings(&self, clients: Option<u64>) -> Surroundings {
        let mut found = Surroundings::default();
        let mut fields = Vec::new();
        let mut has_run_command = false;
        for Entry { heading, command } in self.entries.iter().rev() {
            if let Some(command) = command.as_ref().filter(|command| !command.initializes()) {
                let own = command.value("client").unwrap_or("1").parse().ok();
                if has_run_command
                    || own.zip(clients).is_some_and(|(own, run): (u64, _)| own != run)
                {
                    continue;
                }
                has_run_command = true;
            }
            for (key, value) in &heading.settings {
                found.settings.entry(key.clone()).or_insert_with(|| value.clone());
            }
            let marks = &mut found.marks;
            marks.remarks.extend(command.iter().flat_map(remarks));
            let text = heading.text.clone();
            match heading.shape {
                _ if text.is_empty() => {}
                _ if !heading.is_label => {
                    marks.lead = marks.lead.take().or(heading.has_colon.then(|| text.clone()));
                    marks.remarks.push(text);
                }
                // A heading names a run better than a field beside it does.
                Shape::Field(_) if heading.settings.is_empty() => fields.push(text),
                _ => {
                    let is_title = marks.labels.is_empty() && heading.has_colon;
                    marks.title = marks.title.take().or(is_title.then(|| text.clone()));
                    marks.labels.push(text);
                }
            }
        }
        // `Host: small` is a better name than the `RAM: 8 GB` below it.
        let is_amount = |value: &str| value.trim_start().starts_with(|c: char| c.is_ascii_digit());
        fields.sort_by_key(|field| field.split([':', '=']).nth(1).is_some_and(is_amount));
        found.marks.labels.extend(fields);
        found
    }
}

impl Entry {
    fn new(pending: Pending) -> Option<Self> {
        let command = match pending {
            Pending::Line(line) => {
                return Some(Self { heading: Heading::parse(&line)?, command: None });
            }
            Pending::Command(command) => command,
        };
        let heading = Heading {
            text: String::new(),
            settings: settings(&command),
            shape: Shape::Command { initializes: command.initializes() },
            is_label: false,
            has_colon: false,
        };
        Some(Self { heading, command: Some(command) })
    }
}

fn settings(command: &Command) -> Settings {
    let count = |option| Some(Value::Count(command.value(option)?.parse().ok()?));
    let rate = command.value("rate").and_then(|rate| rate.parse().ok());
    let settings = [
        (CLIENTS, count("client")),
        (SCALE, count("scale")),
        ("workload.reconnect", command.value("connect").map(|_| Value::Bool(true))),
        ("workload.rate", rate.filter(|rate: &f64| rate.is_finite()).map(Value::Number)),
    ];
    settings.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// What a command says besides its settings: the host, the database, the build and so on.
fn remarks(command: &Command) -> Vec<String> {
    let is_told = |(name, _): &&(&str, String)| !SILENT_OPTIONS.split(' ').any(|own| own == *name);
    let options = command.options.iter().filter(is_told).map(|(name, value)| match &value[..] {
        "" => (*name).to_owned(),
        _ => format!("{name} {value}"),
    });
    let mut options = Vec::from_iter(options.chain(command.unknown.iter().cloned()));
    options.sort();
    let program = Some(command.program.clone()).filter(|program| program != "pgbench");
    let prompt = command.prefix.trim_end_matches(['$', '#', '%', ' ']).to_owned();
    let all = options.into_iter().chain(program).chain([command.suffix.clone(), prompt]);
    all.map(|remark| tidy(&remark)).filter(|remark| !remark.is_empty()).collect()
}

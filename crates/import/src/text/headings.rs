//! What the text around figures says about them: a run's name, its clients and its scale.

use flushlab_settings::Value;

use crate::cells;
use crate::run::{Run, Settings};

pub(super) const CLIENTS: &str = "workload.clients";
const SCALE: &str = "workload.scale";
/// After this many lines of prose, earlier headings no longer hold.
const PROSE_LINES: usize = 5;
/// A longer line is a sentence, whose numbers may be about anything.
const HEADING_WORDS: usize = 6;
const NAME_WORDS: usize = 3;
const LABEL_CHARACTERS: usize = 60;

#[derive(Default)]
pub(super) struct Headings {
    /// The line just before, if it can name what follows.
    pending: Option<String>,
    /// The name of the last run, which holds until another is given.
    label: Option<String>,
    settings: Settings,
    prose_lines: usize,
    /// Whether a name was marked as one by a colon, and isn't just a short line.
    has_colons: bool,
    /// Whether some settings came from prose.
    pub gave_settings: bool,
}

impl Headings {
    /// Takes a line that has no figures.
    pub(super) fn read(&mut self, line: &str) {
        let line = line.trim().trim_matches(['#', '=', '*', '-', ' ']);
        let has_settings = self.read_settings(&line.to_ascii_lowercase(), true);
        if has_settings || line.contains("$ ") || cells::is_repeat(line) {
            if let Some(name) = name_before_settings(line).filter(|_| has_settings) {
                self.pending = Some(name.to_owned());
                self.has_colons = true;
            }
            self.prose_lines = 0;
            return;
        }
        let numbering = line.split_once(' ').filter(|(first, _)| {
            first.len() <= 3 && first.ends_with([')', '.']) && !first.ends_with("s.")
        });
        let text = numbering.map_or(line, |(_, text)| text);
        let is_name = text.split_whitespace().count() <= NAME_WORDS
            && !text.contains(['=', ':', ',', ';', '|', '>'])
            && !text.ends_with(['.', '!', '?']);
        let label = text.strip_suffix(':').or(is_name.then_some(text));
        self.has_colons |= text.ends_with(':');
        self.pending = label.map(|label| label.trim().chars().take(LABEL_CHARACTERS).collect());
        self.prose_lines += 1;
        if self.prose_lines > PROSE_LINES {
            self.label = None;
            self.settings = Settings::new();
        }
    }

    /// Finds the clients or the scale in a heading or a pgbench command, and says whether it did.
    pub(super) fn read_settings(&mut self, line: &str, is_prose: bool) -> bool {
        let words: Vec<_> =
            line.split([' ', '\t', ':', '=', ',']).filter(|w| !w.is_empty()).collect();
        let is_command = words.iter().take(4).any(|word| word.ends_with("pgbench"))
            && words.iter().any(|word| word.starts_with('-'));
        let number = |at: Option<usize>| words.get(at?)?.parse::<u64>().ok();
        let mut found = Vec::new();
        for (at, word) in words.iter().enumerate() {
            let (before, after) = (number(at.checked_sub(1)), number(Some(at + 1)));
            let attached = || word.get(2..)?.parse().ok();
            found.extend(match *word {
                "-c" | "--client" if is_command => after.map(|count| (CLIENTS, count)),
                "-s" | "--scale" if is_command => after.map(|count| (SCALE, count)),
                _ if is_command && word.starts_with("-c") => {
                    attached().map(|count| (CLIENTS, count))
                }
                _ if is_command && word.starts_with("-s") => attached().map(|count| (SCALE, count)),
                _ if is_command || words.len() > HEADING_WORDS => None,
                // `number of transactions per client` counts no clients.
                "client" => before.map(|count| (CLIENTS, count)),
                "clients" => after.or(before).map(|count| (CLIENTS, count)),
                "scale" | "scaling" => {
                    let of_factor = number(Some(at + 2)).filter(|_| words[at + 1] == "factor");
                    after.or(of_factor).or(before).map(|count| (SCALE, count))
                }
                _ => None,
            });
        }
        // A summary's own scale is only right for some scripts, so it passes to no other run.
        found.retain(|(key, _)| is_prose || *key == CLIENTS);
        self.gave_settings |= is_prose && !found.is_empty();
        self.settings
            .extend(found.iter().map(|&(key, count)| (key.to_owned(), Value::Count(count))));
        is_command || !found.is_empty()
    }

    pub(super) fn has_label(&self) -> bool {
        self.pending.is_some()
    }

    pub(super) fn has_short_label(&self) -> bool {
        self.pending.as_ref().is_some_and(|label| label.split_whitespace().count() <= NAME_WORDS)
    }

    /// Figures follow. If they are a run's first, the headings are about that run.
    pub(super) fn apply(&mut self, run: &mut Run) {
        let pending = self.pending.take();
        if !run.has_figures() {
            self.label = pending.or(self.label.take());
            run.label.clone_from(&self.label);
            run.settings.clone_from(&self.settings);
        }
        self.prose_lines = 0;
    }

    /// A short line above a file's only variant is a title, and the file's name serves better.
    pub(super) fn drop_titles(&self, runs: &mut [Run]) {
        let is_given = |run: &Run| run.waits.as_ref().is_some_and(|table| table.variant.is_some());
        if !self.has_colons && runs.iter().all(|run| run.label == runs[0].label && !is_given(run)) {
            runs.iter_mut().for_each(|run| run.label = None);
        }
    }
}

/// The variant in `master, 4 clients:` or `master 4 clients:`.
fn name_before_settings(line: &str) -> Option<&str> {
    let text = line.strip_suffix(':')?;
    let before_number =
        text.split_once(' ').filter(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit()));
    let name = text.split_once(',').or(before_number)?.0.trim();
    let is_no_name = |word: &str| {
        let others = ["at", "client", "clients", "for", "on", "scale", "scaling", "using", "with"];
        others.contains(&&cells::plain(word)[..])
    };
    let words = name.split_whitespace();
    let is_name =
        (1..=NAME_WORDS).contains(&words.clone().count()) && !words.clone().any(is_no_name);
    (is_name && !cells::is_repeat(name)).then_some(name)
}

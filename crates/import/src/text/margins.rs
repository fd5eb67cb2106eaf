//! What a log, `grep` or a container's runtime puts before each line.

use std::collections::BTreeSet;

use super::phrases::{Kind, Line};
use crate::cells::is_figure;
use crate::naming::{is_noise, tidy};

/// Words that may differ between the lines of one run.
const LEVELS: &str = "debug err error fatal info log notice out pgbench stderr stdout warn warning";
const MOST_MARGINS: usize = 100;

/// The prefixes that stand before whole summaries, with each digit as `0`.
pub(super) struct Margins(BTreeSet<String>);

impl Margins {
    pub(super) fn of(lines: &[String]) -> Self {
        let margin = |pair: &[String]| {
            let at = pair[0].find("transaction type")?;
            Line::parse(&pair[0]).filter(|line| line.phrases[0].kind == Kind::Opening)?;
            let margin = shape(pair[0][..at].trim_end());
            (!margin.is_empty() && shape(&pair[1]).starts_with(&margin)).then_some(margin)
        };
        Self(lines.windows(2).filter_map(margin).take(MOST_MARGINS).collect())
    }

    /// A line without its margin, if it has one.
    pub(super) fn strip<'a>(&self, line: &'a str) -> Option<&'a str> {
        let shape = if self.0.is_empty() { return None } else { shape(line) };
        let margin = self.0.iter().rev().find(|margin| shape.starts_with(*margin))?;
        Some(&line[margin.len()..])
    }
}

fn shape(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "0")
}

/// The words of a prefix that may tell its run from others.
#[derive(Clone, Debug, Default)]
pub(super) struct Prefix(Vec<String>);

impl Prefix {
    pub(super) fn new(text: &str) -> Self {
        // The two sides of a diff are different runs.
        let text = if text.trim() == "+" { "added" } else { text };
        if !text.contains(char::is_alphanumeric) || is_noise(text) {
            return Self::default();
        }
        let is_word = |word: &&str| {
            word.contains(char::is_alphanumeric)
                && !LEVELS.split(' ').any(|level| level.eq_ignore_ascii_case(word))
        };
        let text = tidy(text);
        let words = text.split(|c: char| c.is_whitespace() || ":|[]{}\",".contains(c));
        Self(words.filter(is_word).map(str::to_owned).collect())
    }

    /// What stays the same over a stream's lines, as a line's number or `1.5s` does not.
    pub(super) fn stream(&self) -> String {
        let is_name = |word: &&String| word.contains(char::is_alphabetic) && !is_figure(word);
        let words = self.0.iter().filter(is_name);
        Vec::from_iter(words.map(String::as_str)).join(" ")
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keeps the words that another line's prefix has too.
    pub(super) fn narrow(&mut self, other: &Self) {
        self.0.retain(|word| other.0.contains(word));
    }

    pub(super) fn text(&self) -> String {
        self.0.join(" ")
    }
}

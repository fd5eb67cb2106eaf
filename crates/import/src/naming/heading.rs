//! One line of text about the figures that follow: what it calls them, and the settings that it gives.

use std::sync::LazyLock;

use flushlab_settings::Value;
use regex_lite::{Captures, Regex};

use crate::cells;
use crate::run::Settings;

pub(crate) const CLIENTS: &str = "workload.clients";
pub(super) const SCALE: &str = "workload.scale";
/// A longer line is a sentence, whose numbers may be about anything.
const HEADING_WORDS: usize = 8;
/// The most words of a name that no colon or markup shows to be one.
const NAME_WORDS: usize = 4;
/// What is left of `Results with 8 clients` names nothing.
const FILLERS: &str = "a and at for i of on ran result results run test the used using with";

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?ix){text}")).expect("the pattern is valid")
}

/// What programs print around every run.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?: (?:enter\s|\[sudo\]\s)?passwor[dt](?:\s(?:for|für)\s.*)?: | notice:.*
          | pgbench:\s(?:error|fatal|warning|detail|hint|pghost):.* | (?:real|user|sys)\s+\d+[m.,]\d.*
          | dropping\sold\stables.* | creating\s(?:tables|\d+\spartitions|primary|foreign).*
          | generating\sdata.* | \d+\s(?:of\s\d+\s)?tuples\s.* | vacuum(?:ing)?\.\.\..*
          | set\sprimary\skey.* | done\sin\s\d.* | done\.? | end\. | checkpoint | vacuum | analyze
          | alter\ssystem | waiting\sfor\sserver\s.* | server\s(?:started|stopped)
          | ```\w* | </?(?:pre|code|details)> | \W*snip\W* | .*\(every\s\d.* | wal\sstatistics\sbetween.*
        )$",
    )
});
/// A time of day with any date around it, seconds since 1970 or since booting, or a process's id.
/// `80:20` is a ratio, and ten digits within a line may be a size.
static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let day = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+";
    let month = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*";
    pattern(&format!(
        r"(?:{day})? (?: \d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}[t\s_,]+ | {month}\s+\d\d?,?\s+(?:\d{{4}}\s+)?
                       | \d\d?\s+{month}\s+\d{{4}},?\s+ | \b )
          (?: \d\d?:\d\d:\d\d(?:[.,]\d+)? (?:\s?[ap]m\b)? | \d\d?:\d\d\s?[ap]m\b | (?:[01]\d|2[0-3]):[0-5]\d\b )
          (?: z\b | \s?[-+]\d\d:?(?:\d\d)? | \s(?-i:UTC|[A-Z]{{1,3}}T)\b )? (?:\s(?:19|20)\d\d\b)?
        | ^\[?1\d{{9}}(?:\d{{3}})?(?:\.\d+)?\b | \[\s*\d+\.\d{{6}}\] | \b\[\d+\]"
    ))
});
static RUN_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let run = "(?:run|rep|repeat|repetition|iter|iteration|trial|try|round|attempt)";
    let ordinal = r"(?:first|second|third|fourth|fifth|\d+(?:st|nd|rd|th))";
    pattern(&format!(
        r"(?:^|[^a-z0-9]) (?: {run}[\s_\#:=-]*\d{{1,4}}(?:\s*(?:/|of)\s*\d+)? | {ordinal}[\s_-]{run} )
          ($|[^a-z0-9.]|\.\D|\.$)"
    ))
});
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let scale = r"scal(?:e|ing)(?:[\s_]factor)?";
    pattern(&format!(
        r"\b(?: (?:number\sof\s)?(?:clients\s*[:=]?|client\s*[:=])\s*(\d+) | (\d+)[\s-]clients?
              | {scale}\s*[:=]?\s*(\d+) | (\d+)\s{scale} )\b"
    ))
});
static PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\w*password\s*=\s*(?:'[^']*'|"[^"]*"|\S+) | :[^\s:/@]+@"#));
/// Markdown's and HTML's emphasis and headings.
static EMPHASIS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\*\* | ` | </?(?:b|i|em|strong|p|h\d|pre|code|details|summary)>"));
/// `1)`, `2.` or `a)` before a heading.
static NUMBERING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\d\d?[.)]|[a-z]\))(?:\s+|$)"));
/// A short name before `:` or `=`, and a value.
static FIELD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^((?:[\w.-]+\s){0,2}[\w.-]+)\s*(?::\s|=)"));

#[derive(Clone, Debug)]
pub(crate) struct Heading {
    /// Without the settings, a run's number and the time. It may be empty.
    pub text: String,
    pub settings: Settings,
    pub(super) shape: Shape,
    /// Whether the text is a name, and not a sentence.
    pub is_label: bool,
    pub(super) has_colon: bool,
}

/// How a heading is written. Headings of one shape are taken to be of one level.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    /// After these marks, such as `##`.
    Marked(String),
    /// It gives a value to this name, as in `Machine: small` or `8 clients`.
    Field(String),
    /// Before a colon.
    Colon,
    Plain,
    Sentence,
    Command {
        initializes: bool,
    },
}

impl Heading {
    /// A row's label or a column's heading. `None` if it is only a run's number.
    pub(crate) fn parse_cell(cell: &str) -> Option<Self> {
        let mut settings = Settings::new();
        let mut text = cell.to_owned();
        if cell.contains(|c: char| c.is_ascii_digit()) || cell.contains(' ') {
            let rest =
                SETTING.replace_all(cell, |found: &Captures<'_>| setting(found, &mut settings));
            let rest = without_run_number(&rest);
            if rest != cell {
                text = tidy_ends(&rest.replace("()", ""));
            }
        }
        let is_label = !text.is_empty();
        (is_label || !settings.is_empty()).then_some(Self {
            text,
            settings,
            shape: Shape::Plain,
            is_label,
            has_colon: false,
        })
    }

    /// `None` if the line says nothing that could tell two runs apart.
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let body = line.trim_start_matches(['#', '=', '*', '-', '_', '~', '[', ' ']);
        let markup = line[..line.len() - body.len()].trim();
        let body = body.trim_end_matches(['#', '=', '*', '-', '_', '~', ']', ' ']);
        let body = EMPHASIS.replace_all(body, "");
        let body = NUMBERING.replace(body.trim(), "");
        let has_colon = body.ends_with(':');
        let is_short = body.split_whitespace().count() <= HEADING_WORDS;
        let mut settings = Settings::new();
        let text = match is_short {
            true => {
                SETTING.replace_all(&body, |found: &Captures<'_>| setting(found, &mut settings))
            }
            false => body.clone(),
        };
        let mut text = tidy(&text);
        let is_filler = |word| FILLERS.split(' ').any(|filler| filler == word);
        let plain = cells::plain(&text);
        if is_noise(line) || text != tidy_ends(&body) && plain.split('_').all(is_filler) {
            text.clear();
        }
        if text.is_empty() && settings.is_empty() {
            return None;
        }
        let field = FIELD.captures(&text).filter(|_| is_short).map(|found| found[1].to_lowercase());
        let is_name = text.split_whitespace().count() <= NAME_WORDS
            && !body.ends_with(['.', '!', '?', ','])
            && !body.contains("$ ");
        let shape = match field {
            _ if !markup.is_empty() => Shape::Marked(markup.to_owned()),
            _ if !settings.is_empty() => Shape::Field(settings.keys().cloned().collect()),
            Some(name) if !has_colon => Shape::Field(name),
            _ if has_colon && is_short => Shape::Colon,
            _ if is_name => Shape::Plain,
            _ => Shape::Sentence,
        };
        // In `Test 2: 96 clients`, the number only counts the settings.
        let is_counter = !settings.is_empty()
            && is_filler(plain.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'));
        let is_label = is_short && shape != Shape::Sentence && !is_counter && !text.is_empty();
        Some(Self { text, settings, shape, is_label, has_colon })
    }
}

/// Notes the setting that a match gives, and returns what stands in its place.
fn setting(found: &Captures<'_>, settings: &mut Settings) -> String {
    let number = |group: usize| found.get(group)?.as_str().parse().ok();
    let clients = number(1).or(number(2)).map(|count| (CLIENTS, count));
    match clients.or(number(3).or(number(4)).map(|scale| (SCALE, scale))) {
        Some((key, count)) if !settings.contains_key(key) => {
            settings.insert(key.to_owned(), Value::Count(count));
            String::new()
        }
        _ => found[0].to_owned(),
    }
}

pub(crate) fn is_noise(line: &str) -> bool {
    NOISE.is_match(line.trim())
}

pub(crate) fn without_run_number(text: &str) -> String {
    RUN_NUMBER.replace_all(text, "$1").into_owned()
}

/// Text as a mark: without what differs between repeats, and without passwords.
pub(crate) fn tidy(text: &str) -> String {
    let mut text = text.to_owned();
    if text.contains(['=', '@']) {
        text = PASSWORD.replace_all(&text, " ").into_owned();
    }
    if text.contains(|c: char| c.is_ascii_digit()) {
        text = TIMESTAMP.replace_all(&text, " ").into_owned();
    }
    let text = without_run_number(&text).replace("()", "").replace("[ ]", "");
    let text = tidy_ends(&text);
    if text.contains(char::is_alphanumeric) { text } else { String::new() }
}

fn tidy_ends(text: &str) -> String {
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    let is_edge = |c: char| " #:,;|\"'`*<>=-_→←".contains(c);
    let inner = words.trim_matches(is_edge);
    let enclosed = inner.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    enclosed.unwrap_or(inner).trim_end_matches([' ', '(', ',']).to_owned()
}

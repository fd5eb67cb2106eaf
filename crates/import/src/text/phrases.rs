//! pgbench's own words, found wherever they stand in a line.

/// How far text that has lost its line ends is joined again.
const MOST_JOINED: usize = 30;
/// What HTML and syslog write for a line's end.
const LINE_ENDS: [&str; 4] = ["<br>", "<br/>", "<br />", "#012"];
/// What follows a throughput, in brackets.
const QUALIFIERS: [&str; 3] = ["(without", "(including", "(excluding"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// One of the lines with which a run's output starts.
    Opening,
    /// A line that people also write as a heading.
    Setting,
    Figure,
    Throughput,
    Progress,
    Abort,
    /// `starting vacuum...`, which says nothing.
    Vacuum,
}

/// What must follow a phrase's words.
#[derive(Clone, Copy)]
enum Sequel {
    Anything,
    Digit,
    /// `:` or `=`.
    Separator,
    SeparatorAndDigit,
}

const PHRASES: [(&str, Sequel, Kind); 31] = [
    ("pgbench (", Sequel::Digit, Kind::Opening),
    ("transaction type", Sequel::Separator, Kind::Opening),
    ("starting vacuum", Sequel::Anything, Kind::Vacuum),
    ("scaling factor", Sequel::Separator, Kind::Setting),
    ("partition method", Sequel::Separator, Kind::Setting),
    ("partitions", Sequel::SeparatorAndDigit, Kind::Setting),
    ("query mode", Sequel::Separator, Kind::Setting),
    ("number of clients", Sequel::Separator, Kind::Setting),
    ("number of threads", Sequel::Separator, Kind::Setting),
    ("maximum number of tries", Sequel::Separator, Kind::Setting),
    ("duration", Sequel::SeparatorAndDigit, Kind::Setting),
    ("number of transactions per client", Sequel::Separator, Kind::Setting),
    ("number of transactions actually processed", Sequel::Separator, Kind::Figure),
    ("number of transactions above the ", Sequel::Digit, Kind::Figure),
    ("number of transactions retried", Sequel::Separator, Kind::Figure),
    ("number of transactions skipped", Sequel::Separator, Kind::Figure),
    ("number of failed transactions", Sequel::Separator, Kind::Figure),
    ("number of serialization failures", Sequel::Separator, Kind::Figure),
    ("number of deadlock failures", Sequel::Separator, Kind::Figure),
    ("total number of retries", Sequel::Separator, Kind::Figure),
    ("latency average", Sequel::Separator, Kind::Figure),
    ("latency stddev", Sequel::Separator, Kind::Figure),
    ("rate limit schedule lag", Sequel::Separator, Kind::Figure),
    ("initial connection time", Sequel::Separator, Kind::Figure),
    ("average connection time", Sequel::Separator, Kind::Figure),
    ("sql script ", Sequel::Digit, Kind::Figure),
    ("statement latencies in milliseconds", Sequel::Anything, Kind::Figure),
    ("tps", Sequel::SeparatorAndDigit, Kind::Throughput),
    ("progress", Sequel::SeparatorAndDigit, Kind::Progress),
    ("run was aborted", Sequel::Anything, Kind::Abort),
    ("client ", Sequel::Digit, Kind::Abort),
];

/// A line that has at least one phrase.
#[derive(Debug)]
pub(super) struct Line {
    /// What stands before the first.
    pub prefix: String,
    pub phrases: Vec<Phrase>,
}

#[derive(Debug)]
pub(super) struct Phrase {
    pub kind: Kind,
    /// As pgbench would have printed it on a line of its own.
    pub text: String,
    /// Whether a dash stands before it, as before the figures of one of several scripts.
    pub is_item: bool,
    /// What follows a throughput.
    pub remark: String,
}

impl Line {
    /// The line at an index, with any that it was wrapped onto, and the index after those.
    pub(super) fn read(lines: &[String], start: usize) -> Option<(Self, usize)> {
        let mut line = Self::parse(&lines[start])?;
        let rest = &lines[start..lines.len().min(start + MOST_JOINED)];
        let mut count = if line.lacks_throughput() { flowed_lines(rest) } else { 1 };
        loop {
            if count > 1 {
                line = Self::parse(&rest[..count].join(" "))?;
            }
            let goes_on = |next: &String| {
                !next.trim().is_empty() && line.breaks_off()
                    || starts_with_qualifier(next.trim_start())
            };
            if !rest.get(count).is_some_and(goes_on) {
                return Some((line, start + count));
            }
            count += 1;
        }
    }

    pub(super) fn parse(line: &str) -> Option<Self> {
        if !line.contains([':', '=', ' ']) {
            return None;
        }
        let line = line.replace("**", "").replace('`', "");
        let line = LINE_ENDS.iter().fold(line, |line, end| line.replace(end, " "));
        let line = Vec::from_iter(line.split_whitespace()).join(" ");
        let starts = starts(&line.to_ascii_lowercase());
        let prefix = line[..starts.first()?.0].to_owned();
        let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([line.len()]);
        let phrases = starts.iter().zip(ends).map(|(&(start, kind), end)| {
            Phrase::new(kind, &line[start..end], line[..start].ends_with("- "))
        });
        Some(Self { prefix, phrases: phrases.collect() })
    }

    /// Whether a run opens in it, and its throughput is still to come.
    fn lacks_throughput(&self) -> bool {
        let is_end = |phrase: &&Phrase| matches!(phrase.kind, Kind::Opening | Kind::Throughput);
        self.phrases.iter().rfind(is_end).is_some_and(|phrase| phrase.kind == Kind::Opening)
    }

    /// Whether it was wrapped within a throughput's brackets, or within the next throughput.
    fn breaks_off(&self) -> bool {
        self.phrases.last().is_some_and(|Phrase { kind, text, remark, .. }| {
            let is_open = text.contains('(') && !text.contains(')');
            let starts_another = text.contains(')') && ["tps", "tps ="].contains(&&remark[..]);
            *kind == Kind::Throughput && (is_open || starts_another)
        })
    }

    /// Whether it opens a run, and has lost its line ends.
    pub(super) fn is_whole_run(&self) -> bool {
        let has = |kind| self.phrases.iter().any(|phrase| phrase.kind == kind);
        has(Kind::Opening) && has(Kind::Setting)
    }
}

impl Phrase {
    fn new(kind: Kind, text: &str, is_item: bool) -> Self {
        // JSON and YAML hold the output as quoted strings, with `\n` for its line ends.
        let ends = ["\\n\"", "\",\"", "\"}"].into_iter().filter_map(|end| text.find(end));
        let text = &text[..ends.min().unwrap_or(text.len())];
        let text = text.trim_end_matches([' ', '"', '\'', ',', ';', '|', '-']);
        let text = text.trim_end_matches("\\n").trim_end_matches("\\r");
        let end = if kind == Kind::Throughput { throughput_end(text) } else { text.len() };
        let remark = text[end..].trim_start_matches("\\n").trim().to_owned();
        Self { kind, text: text[..end].to_owned(), is_item, remark }
    }

    /// Whether only pgbench, and no sentence, would have these words.
    pub(super) fn is_unmistakable(&self) -> bool {
        match self.kind {
            Kind::Throughput => {
                let decimals = self.text.split_once('.').map_or(0, |(_, digits)| digits.len());
                self.text.contains('(') || decimals >= 6
            }
            Kind::Figure => self.text.to_ascii_lowercase().starts_with("number of"),
            Kind::Setting => false,
            Kind::Opening | Kind::Progress | Kind::Abort | Kind::Vacuum => true,
        }
    }
}

/// How many of these lines hold the summary that opens in the first, if it was wrapped as a
/// paragraph is. It was if a line end falls inside a phrase, or before its value.
fn flowed_lines(lines: &[String]) -> usize {
    let (mut text, mut phrases) = (String::new(), 0);
    let (mut is_flowed, mut count) = (false, 1);
    for (at, own) in lines.iter().take_while(|line| !line.trim().is_empty()).enumerate() {
        text = format!("{text} {own}");
        let Some(joined) = Line::parse(&text) else { break };
        let alone = Line::parse(own).map_or(0, |line| line.phrases.len());
        let last = &joined.phrases[joined.phrases.len() - 1].text;
        let is_cut =
            last.ends_with([':', '=']) && alone > 0 || last.contains('<') && !last.contains('>');
        is_flowed |= is_cut && !last.contains("milliseconds")
            || joined.phrases.len() > phrases + alone
            || at < 2 && alone > 1;
        // A line without a phrase is taken only if a later one has one.
        if joined.phrases.len() > phrases {
            count = at + 1;
        }
        phrases = joined.phrases.len();
        if !joined.lacks_throughput() {
            break;
        }
    }
    if is_flowed { count } else { 1 }
}

/// Where the phrases of a line start, in order.
fn starts(lower: &str) -> Vec<(usize, Kind)> {
    let mut starts = Vec::new();
    for (words, sequel, kind) in PHRASES {
        let found = lower.match_indices(words).map(|(at, _)| at);
        let is_phrase = |&at: &usize| {
            let (before, after) = (&lower[..at], &lower[at + words.len()..]);
            sequel.fits(after) && has_its_context(words, before, after)
        };
        starts.extend(found.filter(is_phrase).map(|at| (at, kind)));
    }
    // Of one of several scripts: ` - weight: 1` and ` - 50 transactions (50.0% of total, …`.
    for (at, _) in lower.match_indices("- ") {
        let rest = &lower[at + 2..];
        let after_count = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_count = after_count.len() < rest.len() && after_count.starts_with(" transactions (");
        let is_weight =
            rest.strip_prefix("weight").is_some_and(|after| Sequel::Separator.fits(after));
        starts.extend((is_count || is_weight).then_some((at + 2, Kind::Figure)));
    }
    starts.sort_by_key(|(at, _)| *at);
    starts
}

/// For the phrases whose words are common in other text.
fn has_its_context(words: &str, before: &str, after: &str) -> bool {
    let after_number =
        || after.trim_start_matches(|c: char| " :=.".contains(c) || c.is_ascii_digit());
    match words {
        // One script's throughput stands inside its count of transactions.
        "tps" => !before.ends_with('(') && !before.ends_with("total, "),
        // Mails and the server's log use this word too, with other units.
        "duration" => after_number().starts_with('s') && !after_number().starts_with("sec"),
        "progress" => after_number().starts_with(['s', ',']) || after.contains("tps"),
        "client " => {
            ["aborted", "script"].iter().any(|word| after_number().starts_with(word))
                && after.contains("aborted")
        }
        _ => true,
    }
}

impl Sequel {
    fn fits(self, after: &str) -> bool {
        let is_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let value = after.trim_start().strip_prefix([':', '=']).map(str::trim_start);
        match self {
            Self::Anything => true,
            Self::Digit => is_digit(after),
            Self::Separator => value.is_some(),
            Self::SeparatorAndDigit => value.is_some_and(is_digit),
        }
    }
}

fn starts_with_qualifier(text: &str) -> bool {
    let starts = |word: &&str| text.get(..word.len()).is_some_and(|s| s.eq_ignore_ascii_case(word));
    QUALIFIERS.iter().any(starts)
}

/// The length of `tps = 950.5 (without initial connection time)` at the start of a text.
fn throughput_end(text: &str) -> usize {
    let number = text.trim_start_matches(|c: char| !c.is_ascii_digit());
    let length = number.find([' ', '(', '\\']).unwrap_or(number.len());
    let rest = number[length..].trim_start();
    match starts_with_qualifier(rest) {
        true => text.len() - rest.split_once(')').map_or(0, |(_, after)| after.len()),
        false => text.len() - number.len() + number[..length].trim_end_matches([',', '.']).len(),
    }
}

//! pgbench's command line, as it stands in a script, a terminal or a mail.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Each long option after its letter, if it has one. A `=` ends those that take a value.
const OPTIONS: &str = "b:builtin= c:client= C:connect d:dbname= D:define= f:file= F:fillfactor= \
    h:host= i:initialize I:init-steps= j:jobs= l:log L:latency-limit= M:protocol= n:no-vacuum \
    N:skip-some-updates p:port= P:progress= q:quiet r:report-per-command R:rate= s:scale= \
    S:select-only t:transactions= T:time= U:username= v:vacuum-all V:version :aggregate-interval= \
    :debug :exit-on-abort :failures-detailed :foreign-keys :help :index-tablespace= :log-prefix= \
    :max-tries= :partition-method= :partitions= :progress-timestamp :random-seed= \
    :report-latencies :sampling-rate= :show-script= :tablespace= :unlogged-tables :verbose-errors";
/// After these programs, `pgbench` is the name of a database.
const CLIENTS: [&str; 6] = ["psql", "createdb", "dropdb", "vacuumdb", "pg_dump", "pg_restore"];
const MOST_LINES: usize = 100;

/// The program, and perhaps a database, before an option.
static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i)(?:^|[\s/\\"'`$#%>;&(])(pgbench(?:\.exe)?)\s+(?:[^\s(-]\S*\s+)?--?[a-z]"#;
    Regex::new(pattern).expect("the pattern is valid")
});
static OPTION_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*--?[a-zA-Z]").expect("the pattern is valid"));

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Command {
    /// What stands before the program's name: a prompt, `sudo`, or variables.
    pub prefix: String,
    /// The program's name with its folder.
    pub program: String,
    /// What follows its arguments: a redirection, a comment, or the rest of a sentence.
    pub suffix: String,
    /// By long name. A flag's value is empty, and the database is `dbname`.
    pub options: Vec<(&'static str, String)>,
    /// Options that no version has, or that lack their value.
    pub unknown: Vec<String>,
}

#[derive(Clone, Copy)]
struct Spec {
    letter: &'static str,
    name: &'static str,
    takes_value: bool,
}

fn specs() -> impl Iterator<Item = Spec> {
    OPTIONS.split(' ').filter_map(|spec| spec.split_once(':')).map(|(letter, long)| Spec {
        letter,
        name: long.trim_end_matches('='),
        takes_value: long.ends_with('='),
    })
}

impl Command {
    /// The commands that start in a line, and the index of the line after their last.
    pub(crate) fn read(lines: &[String], start: usize) -> Option<(Vec<Self>, usize)> {
        let mut text = lines[start].trim().to_owned();
        let is_begun = |text: &str| text.to_ascii_lowercase().contains("pgbench");
        let mut end = start + 1;
        for next in lines[end..].iter().take(MOST_LINES) {
            // A mail program wraps a long command without a backslash.
            if !(text.ends_with('\\') || is_begun(&text) && OPTION_LINE.is_match(next)) {
                break;
            }
            text = format!("{} {}", text.trim_end_matches('\\'), next.trim());
            end += 1;
        }
        if !is_begun(&text) {
            return None;
        }
        // Word processors put these in place of hyphens.
        let text = text.replace(" –", " -").replace(" —", " --");
        let names = PROGRAM.captures_iter(&text).filter_map(|found| found.get(1));
        let commands = names.take(MOST_LINES).filter_map(|name| Self::parse(&text, name.range()));
        Some((Vec::from_iter(commands), end)).filter(|(commands, _)| !commands.is_empty())
    }

    fn parse(text: &str, name: std::ops::Range<usize>) -> Option<Self> {
        let before = text[..name.start].rsplit([';', '&', '|']).next().unwrap_or_default();
        let prefix =
            before.trim_end_matches(|c: char| c.is_alphanumeric() || "/\\._-~".contains(c));
        let is_client = |word: &str| CLIENTS.contains(&word.rsplit('/').next().unwrap_or(word));
        if prefix.split_whitespace().any(is_client) {
            return None;
        }
        let mut command = Self {
            prefix: prefix.to_owned(),
            program: format!("{}pgbench", &before[prefix.len()..]),
            ..Self::default()
        };
        let own = arguments(&text[name.end..]);
        let mut words = shlex::Shlex::new(own).peekable();
        while let Some(word) = words.next() {
            // Before version 17, -d is a flag.
            let mut value = || words.next_if(|next| !next.starts_with('-') || word != "-d");
            if let Some(long) = word.strip_prefix("--") {
                command.add_long(long, &mut value);
            } else if let Some(letters) = word.strip_prefix('-') {
                command.add_short(letters, &mut value);
            } else if command.value("dbname").is_none() {
                command.options.push(("dbname", word));
            } else {
                command.suffix += &format!("{word} ");
            }
        }
        command.suffix += &text[name.end + own.len()..];
        Some(command)
    }

    /// As with `getopt_long`, any prefix will do that only one option has.
    fn add_long(&mut self, word: &str, next: &mut dyn FnMut() -> Option<String>) {
        let (name, value) = word.split_once('=').map_or((word, None), |(n, v)| (n, Some(v)));
        let longer = Vec::from_iter(specs().filter(|spec| spec.name.starts_with(name)));
        let exact = longer.iter().find(|spec| spec.name == name);
        match exact.or(longer.first().filter(|_| longer.len() == 1)) {
            Some(spec) if spec.takes_value => {
                self.add(spec, value.map(str::to_owned).or_else(next))
            }
            Some(spec) => self.add(spec, Some(String::new())),
            None => self.unknown.push(format!("--{name}")),
        }
    }

    fn add_short(&mut self, letters: &str, next: &mut dyn FnMut() -> Option<String>) {
        for (at, letter) in letters.char_indices() {
            let (letter, rest) = letters[at..].split_at(letter.len_utf8());
            match specs().find(|spec| spec.letter == letter) {
                Some(spec) if spec.takes_value => {
                    let attached = Some(rest.to_owned()).filter(|rest| !rest.is_empty());
                    return self.add(&spec, attached.or_else(next));
                }
                Some(spec) => self.add(&spec, Some(String::new())),
                None => return self.unknown.push(format!("-{letter}{rest}")),
            }
        }
    }

    fn add(&mut self, spec: &Spec, value: Option<String>) {
        match value {
            Some(value) => self.options.push((spec.name, value)),
            None if spec.name == "dbname" => self.options.push(("debug", String::new())),
            None => self.unknown.push(format!("--{} without a value", spec.name)),
        }
    }

    /// The last value of an option.
    pub(crate) fn value(&self, name: &str) -> Option<&str> {
        self.options.iter().rev().find(|(own, _)| *own == name).map(|(_, value)| &value[..])
    }

    pub(crate) fn initializes(&self) -> bool {
        self.value("initialize").is_some()
    }

    /// The variables that are set for it, as in `PGHOST=db pgbench`.
    pub(crate) fn environment(&self) -> Vec<(String, String)> {
        let pair = |word: String| {
            let (name, value) = word.split_once('=')?;
            let is_name = name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
            is_name.then(|| (name.to_owned(), value.to_owned()))
        };
        // A shell would take root's prompt for a comment.
        let after_prompt = self.prefix.rsplit("# ").next().unwrap_or_default();
        shlex::Shlex::new(after_prompt).filter_map(pair).collect()
    }
}

/// The text up to a redirection, a comment, the next command, or the quote that the command stands in.
fn arguments(text: &str) -> &str {
    let mut open = None;
    for (at, next) in text.char_indices() {
        match (open, next) {
            (None, '\'' | '"') => open = Some((next, at)),
            (Some((quote, _)), _) if quote == next => open = None,
            (None, '>') if text[..at].ends_with(" 2") => return &text[..at - 1],
            (None, '#') if text[..at].ends_with(' ') => return &text[..at],
            (None, ';' | '|' | '&' | '<' | '>' | '`' | ')') => return &text[..at],
            _ => {}
        }
    }
    // A command may end a sentence, or lead on to its output.
    open.map_or(text, |(_, at)| &text[..at]).trim_end_matches(['.', ':', ',', '*'])
}

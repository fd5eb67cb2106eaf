//! The lines of `postgresql.conf`, and the statements that write `postgresql.auto.conf`.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::classes;

pub(super) const INCLUDES: [&str; 3] = ["include", "include_if_exists", "include_dir"];

static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let statement = r"(?:alter\s+system\s+)?set\s+";
    let pattern = format!(r"(?i)^(?:{statement})?([a-z_][\w.$]*)(\s*=|\s*:\s|\s+to\s|\s)\s*(.*)$");
    Regex::new(&pattern).expect("the pattern is valid")
});

static PROMPT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\w+=[*!]?[#>](?:\s+|$)").expect("the pattern is valid"));

/// The name that a line sets, and its value or what is wrong with that.
pub(super) fn setting(line: &str) -> Option<(String, Result<String, String>)> {
    let line = PROMPT.replace(line.trim(), "");
    if let Some(name) = line.to_ascii_lowercase().strip_prefix("alter system reset ") {
        let cause = "RESET cannot be followed; remove it and the statements that it undoes";
        return Some((before_comment(name).to_owned(), Err(cause.to_owned())));
    }
    let (_, [name, separator, rest]) = SETTING.captures(&line)?.extract();
    let name = name.to_ascii_lowercase();
    // The `=` is optional, but without it any sentence would set an unknown parameter.
    let is_known = classes::of(&name).is_some() || INCLUDES.contains(&&name[..]);
    let is_one_word = rest.starts_with('\'') || before_comment(rest).split(' ').count() == 1;
    (is_known && is_one_word || separator.contains('=')).then(|| (name, value(rest)))
}

/// Whether a comment holds a setting, as the sample file's defaults do.
pub(super) fn is_disabled_setting(comment: &str) -> bool {
    let name = comment.trim_start_matches(['#', ' ']).split_once('=').map(|(name, _)| name.trim());
    name.and_then(classes::of).is_some()
}

fn before_comment(text: &str) -> &str {
    text.split('#').next().unwrap_or_default().trim().trim_end_matches(';')
}

fn value(text: &str) -> Result<String, String> {
    let Some(quoted) = text.strip_prefix('\'') else {
        return match before_comment(text) {
            "" => Err("it has no value".to_owned()),
            bare => Ok(bare.trim_matches('"').to_owned()),
        };
    };
    let mut value = String::new();
    let mut rest = quoted.chars();
    while let Some(next) = rest.next() {
        match next {
            '\\' => value.extend(rest.next()),
            '\'' if rest.as_str().starts_with('\'') => value.extend(rest.next()),
            '\'' if before_comment(rest.as_str()).is_empty() => return Ok(value.trim().to_owned()),
            '\'' => return Err("something other than a comment follows its value".to_owned()),
            _ => value.push(next),
        }
    }
    Err("its value lacks the closing quote".to_owned())
}

//! From the names of PostgreSQL's parameters to the keys here.

use flushlab_measure::same_name;

/// Each line is a name, and the key that stands for it if one does. Those in capitals are constants
/// in PostgreSQL's source.
const TABLE: &str = include_str!("parameters.txt");

/// What to tell somebody who wrote one of PostgreSQL's names for a key, under any section.
pub(crate) fn advice(written: &str) -> Option<String> {
    let last = written.rsplit('.').next()?;
    let lines = TABLE.lines().filter(|line| !line.starts_with('#'));
    let mut entries = lines.map(|line| line.split_once(' ').unwrap_or((line, "")));
    let (name, ours) = entries.find(|(name, _)| !name.is_empty() && same_name(name, last))?;
    let is_constant = name.starts_with(|c: char| c.is_ascii_uppercase());
    Some(match (ours.trim(), is_constant) {
        ("", true) => format!("PostgreSQL's `{name}` is not modelled"),
        ("", false) => format!(
            "PostgreSQL's `{name}` is not modelled; with --on postgres, \
             `postgres.settings.{name}` passes it to the server"
        ),
        (ours, _) => format!("PostgreSQL's `{name}` is {ours}"),
    })
}

//! Which of PostgreSQL's parameters have a key, which have no effect, and which are not modelled.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::values;

#[derive(Clone, Copy)]
pub(super) enum Class {
    /// `unit` is what a bare number counts.
    Mapped {
        key: &'static str,
        unit: &'static str,
    },
    /// `neutral` holds the values with which it has no effect, each after a `=`.
    NotModelled {
        neutral: &'static str,
    },
    NoEffect,
}

static CLASSES: LazyLock<BTreeMap<&str, Class>> = LazyLock::new(|| {
    let mut classes = BTreeMap::new();
    let mut section = "";
    for line in include_str!("parameters.txt").lines().filter(|line| !line.starts_with('#')) {
        let words = Vec::from_iter(line.split_whitespace());
        match (section, &words[..]) {
            _ if line.starts_with('[') => section = line,
            ("[mapped]", [name, key, unit @ ..]) => {
                let unit = unit.first().copied().unwrap_or_default();
                classes.insert(*name, Class::Mapped { key, unit });
            }
            ("[not modelled]", _) => classes.extend(words.iter().map(|word| {
                let (name, neutral) = word.split_at(word.find('=').unwrap_or(word.len()));
                (name, Class::NotModelled { neutral })
            })),
            _ => classes.extend(words.iter().map(|name| (*name, Class::NoEffect))),
        }
    }
    classes
});

pub(super) fn of(name: &str) -> Option<Class> {
    CLASSES.get(&name.to_ascii_lowercase()[..]).copied()
}

pub(super) fn is_neutral(neutral: &str, value: &str) -> bool {
    let is_same = |listed: &str| {
        listed.eq_ignore_ascii_case(&value.replace(' ', "_"))
            || ["on", "off"].contains(&listed) && values::boolean(value) == values::boolean(listed)
    };
    neutral.split('=').skip(1).any(is_same)
}

/// The parameter that an unknown name is probably a typo for.
pub(super) fn closest(name: &str) -> Option<&'static str> {
    let distances = CLASSES.keys().map(|known| (strsim::damerau_levenshtein(name, known), *known));
    let (distance, known) = distances.min()?;
    (distance <= (name.len() / 5).clamp(1, 3)).then_some(known)
}

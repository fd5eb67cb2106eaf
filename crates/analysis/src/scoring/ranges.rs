//! What the scored set-ups span, so that one beyond them can be told.

use std::collections::BTreeSet;

use flushlab_experiment::Point;
use flushlab_measure::Source;
use flushlab_settings::{Key, Value};
use serde::{Deserialize, Serialize};

/// Looks a key up in a set-up.
pub(super) trait Lookup<'a>: Fn(&str) -> Option<&'a Value> {}

impl<'a, F: Fn(&str) -> Option<&'a Value>> Lookup<'a> for F {}

/// The scored values of one key, or of the product of several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Range {
    pub name: String,
    keys: Vec<String>,
    /// The least and the greatest of the values that are numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    between: Option<(f64, f64)>,
    /// The other values.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    among: BTreeSet<String>,
}

enum Reading {
    Number(f64),
    Word(String),
}

impl Range {
    /// `None` if the keys have no effect at any of these points.
    pub(super) fn of(name: &str, keys: &[Key], points: &[&Point]) -> Option<Self> {
        let names = keys.iter().map(|key| key.name().to_owned()).collect();
        let mut range =
            Self { name: name.to_owned(), keys: names, between: None, among: BTreeSet::new() };
        for point in points {
            let lookup = |key: &str| point.get(key).map(|setting| &setting.value);
            let applies = keys.iter().any(|key| key.condition().holds(Source::Sim.name(), &lookup));
            match range.read(&lookup).filter(|_| applies) {
                Some(Reading::Number(number)) => {
                    let (low, high) = range.between.unwrap_or((number, number));
                    range.between = Some((low.min(number), high.max(number)));
                }
                Some(Reading::Word(word)) => drop(range.among.insert(word)),
                None => {}
            }
        }
        (range.between.is_some() || !range.among.is_empty()).then_some(range)
    }

    /// How these set-ups leave the range, in words, if any does.
    pub(super) fn excess<'a>(&self, setups: &[impl Lookup<'a>]) -> Option<String> {
        let (mut numbers, mut words) = (Vec::new(), BTreeSet::new());
        for reading in setups.iter().filter_map(|lookup| self.read(lookup)) {
            match reading {
                Reading::Number(number) => numbers.push(number),
                Reading::Word(word) => words.extend((!self.among.contains(&word)).then_some(word)),
            }
        }
        let mut parts = Vec::from_iter(words);
        if let Some((low, high)) = self.between {
            parts.extend(numbers.iter().any(|&n| n < low).then(|| format!("below {low}")));
            parts.extend(numbers.iter().any(|&n| n > high).then(|| format!("above {high}")));
        }
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    /// `None` for the results of a release that did not have the keys.
    fn read<'a>(&self, lookup: &impl Lookup<'a>) -> Option<Reading> {
        let mut product = 1.0;
        for key in &self.keys {
            match lookup(key)? {
                Value::Count(count) => product *= *count as f64,
                Value::Number(number) => product *= number,
                Value::Text(text) if text.is_empty() => return Some(Reading::Word("none".into())),
                other => return Some(Reading::Word(other.to_string())),
            }
        }
        Some(Reading::Number(product))
    }
}

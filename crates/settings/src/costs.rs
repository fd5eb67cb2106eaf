//! Costs, and how far each can be trusted.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

/// How far a constant can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provenance {
    /// Published by somebody else.
    Sourced,
    /// Measured on real hardware.
    Measured,
    /// Tuned to a result, now or at any earlier time.
    Fitted,
    /// None of those.
    Assumed,
}

impl Provenance {
    /// Each kind, in the order in which reports count them.
    pub const ALL: [Self; 4] = [Self::Sourced, Self::Measured, Self::Fitted, Self::Assumed];

    /// The word that marks it in a file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sourced => "sourced",
            Self::Measured => "measured",
            Self::Fitted => "fitted",
            Self::Assumed => "assumed",
        }
    }
}

/// A crate's `costs.toml`, which holds the defaults of its costs, each with its provenance.
///
/// A [`section!`](crate::section) names it in the place of a default. Its entries are written as a
/// machine file's are: `key = { value = "5us", assumed = "why" }`.
pub struct CostFile {
    text: &'static str,
    table: OnceLock<toml::Table>,
}

impl CostFile {
    /// The file with this text.
    pub const fn new(text: &'static str) -> Self {
        Self { text, table: OnceLock::new() }
    }

    fn entry(&self, key: &str) -> Option<KeyDefault> {
        let table = self.table.get_or_init(|| self.text.parse().expect("a cost file is TOML"));
        let entry = key.split('.').try_fold(table, |table, part| table.get(part)?.as_table())?;
        let value = entry.get("value")?;
        let marked = |mark: Provenance| Some((mark, entry.get(mark.name())?.as_str()?.to_owned()));
        Some(KeyDefault {
            text: value.as_str().map_or_else(|| value.to_string(), str::to_owned),
            origin: Some(Provenance::ALL.into_iter().find_map(marked)?),
        })
    }
}

/// A key's default as a user would write it, and for a cost, where it comes from.
#[doc(hidden)]
pub struct KeyDefault {
    pub text: String,
    pub origin: Option<(Provenance, String)>,
}

/// What can stand for a default in a [`section!`](crate::section).
#[doc(hidden)]
pub trait GivesDefault {
    fn default_of(&self, key: &str) -> KeyDefault;
}

impl GivesDefault for &str {
    fn default_of(&self, _: &str) -> KeyDefault {
        KeyDefault { text: (*self).to_owned(), origin: None }
    }
}

impl GivesDefault for CostFile {
    fn default_of(&self, key: &str) -> KeyDefault {
        self.entry(key).unwrap_or_else(|| panic!("no cost file gives {key} with its provenance"))
    }
}

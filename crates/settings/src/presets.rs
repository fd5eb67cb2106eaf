//! Defaults that follow other keys, as a server's defaults follow its version.

use crate::{Provenance, Value};

/// In a [`Presets`] table, the chooser that stands for the platform.
pub const PLATFORM: &str = "--on";

/// A key's defaults under the values of some other keys, its choosers.
#[derive(Clone, Debug, PartialEq)]
pub struct Presets {
    choosers: Vec<String>,
    rows: Vec<Preset>,
}

/// One row of [`Presets`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Preset {
    /// Each chooser's value as it prints, or `*` for any.
    pub choices: Vec<String>,
    /// The default under those values.
    pub value: Value,
    /// If it is a cost: how far it can be trusted, and why.
    pub origin: Option<(Provenance, String)>,
}

impl Presets {
    /// An empty table.
    pub fn new(choosers: &[&str]) -> Self {
        Self { choosers: choosers.iter().map(|&name| name.to_owned()).collect(), rows: Vec::new() }
    }

    /// Adds a row. The first row that fits a point counts.
    pub fn push(&mut self, choices: &[&str], value: Value, origin: Option<(Provenance, String)>) {
        let choices = choices.iter().map(|&choice| choice.to_owned()).collect();
        self.rows.push(Preset { choices, value, origin });
    }

    /// The keys that the default follows.
    pub fn choosers(&self) -> impl Iterator<Item = &str> {
        self.choosers.iter().map(String::as_str).filter(|&name| name != PLATFORM)
    }

    /// The row for a point on `platform`, where `value_of` gives each key's value.
    pub fn at<'a>(
        &self,
        platform: &str,
        value_of: &dyn Fn(&str) -> Option<&'a Value>,
    ) -> Option<&Preset> {
        let choice = |name: &String| match name.as_str() {
            PLATFORM => platform.to_owned(),
            key => value_of(key).map(Value::to_string).unwrap_or_default(),
        };
        let chosen = Vec::from_iter(self.choosers.iter().map(choice));
        let fits = |(wanted, found): (&String, &String)| wanted == "*" || wanted == found;
        self.rows.iter().find(|row| row.choices.iter().zip(&chosen).all(fits))
    }
}

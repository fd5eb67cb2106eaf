//! Keys and their values: the language in which experiments configure everything else.
//!
//! Each crate declares its own keys with [`section!`], next to the code that obeys them. The harness
//! collects the [`Key`]s, checks what users write against them, and hands each run a complete
//! [`Settings`]. This crate knows no particular key, and opens no file.
//!
//! ```
//! use flushlab_settings::condition::is;
//! use flushlab_settings::{Nanos, Section, Settings, section};
//!
//! section! {
//!     /// How the lock backs off.
//!     pub struct Backoff in "ext.backoff" {
//!         /// Whether a waiter sleeps. Otherwise it spins.
//!         sleeps: bool = "on";
//!         /// The first sleep.
//!         first_sleep: Nanos = "1ms", within "1us" to "1s", when is(".sleeps", ["on"]);
//!     }
//! }
//!
//! let mut settings = Settings::default();
//! settings.set(&Backoff::keys(), "ext.backoff.first_sleep", "250us")?;
//! assert_eq!(Backoff::read(&settings).first_sleep, Nanos::micros(250));
//! # Ok::<(), flushlab_settings::SettingError>(())
//! ```

#![forbid(unsafe_code)]

pub mod condition;
mod costs;
mod files;
mod key;
mod presets;
mod section;
mod strategy;
mod value;

use std::collections::BTreeMap;
use std::fmt;

pub use condition::Condition;
pub use costs::{CostFile, GivesDefault, KeyDefault, Provenance};
pub use files::{FileRules, TextFile};
pub use flushlab_platform::{Bytes, Nanos};
pub use key::{Key, Kind};
pub use presets::{PLATFORM, Preset, Presets};
pub use section::{Section, Setting};
pub use strategy::StrategyTable;
pub use value::Value;

/// The values of keys, by dotted name. A key that is absent has its default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings(BTreeMap<String, Value>);

impl Settings {
    /// The value of a key, if it is present.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// The files that a key names, with their texts. There are none if it is absent.
    pub fn files(&self, key: &str) -> &[TextFile] {
        self.get(key).map_or(&[], Value::as_files)
    }

    /// Stores a value that [`Key::parse`] returned.
    pub fn insert(&mut self, name: impl Into<String>, value: Value) {
        self.0.insert(name.into(), value);
    }

    /// Checks `text` against the key of that name among `keys`, and stores it.
    pub fn set(&mut self, keys: &[Key], name: &str, text: &str) -> Result<(), SettingError> {
        let key = keys.iter().find(|key| key.name() == name);
        let key = key.ok_or_else(|| SettingError::new(name, "there is no such key"))?;
        self.insert(name, key.parse(text)?);
        Ok(())
    }

    /// Every present key, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}

/// A value that its key cannot take, alone or beside the other settings.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SettingError {
    /// The key to change.
    pub key: String,
    /// What is wrong, and what would be right.
    pub cause: String,
}

impl SettingError {
    /// Blames `key`.
    pub fn new(key: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { key: key.into(), cause: cause.into() }
    }
}

impl fmt::Display for SettingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.key, self.cause)
    }
}

impl std::error::Error for SettingError {}

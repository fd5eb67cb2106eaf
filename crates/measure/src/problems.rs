//! What can go wrong in a run: an error that ends it, or a doubt about its figures.
//!
//! Result files store both as text, so only this file tells their kinds by their words.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const DISK_FULL: &str = "a device filled up: ";
/// It holds no figure, so that it is said once for all the points that it concerns.
const DISTURBED: &str = "Other programs, or a hypervisor's other guests, took this host's \
    processors during a run; other_load_percent in results.json says how much of one. Stop them, or \
    keep flushlab to idle processors with taskset, and run again.";

/// What a run gives.
pub type RunResult = Result<crate::Measurement, RunError>;

/// Why a run gave no measurement.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RunError {
    /// It ran out of space. That is a finding, and not a failure.
    #[error("{DISK_FULL}{0}")]
    DiskFull(String),
    /// Its [`Control`](crate::control::Control) was cancelled.
    #[error("the run was cancelled")]
    Cancelled,
    /// Anything else.
    #[error("{0}")]
    Failed(String),
}

impl From<String> for RunError {
    fn from(reason: String) -> Self {
        Self::Failed(reason)
    }
}

impl Serialize for RunError {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for RunError {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = String::deserialize(from)?;
        Ok(match text.strip_prefix(DISK_FULL) {
            Some(cause) => Self::DiskFull(cause.to_owned()),
            None => Self::Failed(text),
        })
    }
}

/// A reason to doubt a run's figures. Its text names a remedy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
#[non_exhaustive]
pub enum Warning {
    /// Other load took a real host's CPUs, so a second attempt may do better.
    Disturbed,
    /// One that only a person can act on.
    Other(String),
}

impl Warning {
    /// That of a run in which some transactions failed.
    pub fn of_failures() -> Self {
        "Some transactions ended in a deadlock or a serialization failure. They count in neither \
         throughput nor latency, and failed_per_txn says how many there were."
            .into()
    }

    /// What people read.
    pub fn text(&self) -> &str {
        match self {
            Self::Disturbed => DISTURBED,
            Self::Other(text) => text,
        }
    }
}

impl From<String> for Warning {
    fn from(text: String) -> Self {
        if text == DISTURBED { Self::Disturbed } else { Self::Other(text) }
    }
}

impl From<&str> for Warning {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Warning> for String {
    fn from(warning: Warning) -> Self {
        warning.text().to_owned()
    }
}

//! What a simulated run tells `explain`: how busy each resource was, and which costs can be halved.

use std::collections::BTreeMap;

use flushlab_settings::Value;
use serde::{Deserialize, Serialize};

/// How busy one resource was during the measurement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    /// What sort of thing it is.
    pub kind: ResourceKind,
    /// What people call it.
    pub name: String,
    /// The share of its capacity that was used, from 0 to 1. For a lock, of the time that it was held.
    pub busy: f64,
    /// For a lock that has readers too: the share of the time that somebody held it alone.
    pub exclusive: Option<f64>,
    /// How many threads waited for it, on average, where that is known.
    pub waiting: Option<f64>,
    /// For a lock whose holder works for others too: the transactions that one turn serves.
    pub serves: Option<f64>,
}

/// What sort of thing a [`Resource`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ResourceKind {
    /// A set of hardware threads.
    Processors,
    /// One software thread, which can use no more than one of those.
    Thread,
    /// A lock.
    Lock,
    /// One of the limits of a device.
    Device,
    /// The time during which a device has any request. It may take more, so this is no limit.
    InFlight,
}

impl Resource {
    /// One of which no more is known than how busy it was.
    pub fn new(kind: ResourceKind, name: impl Into<String>, busy: f64) -> Self {
        let (name, busy) = (name.into(), busy.min(1.0));
        Self { kind, name, busy, exclusive: None, waiting: None, serves: None }
    }
}

/// One cost, and the settings that halve it.
#[derive(Clone, Debug, PartialEq)]
pub struct Lever {
    /// What people call the cost.
    pub name: String,
    /// The new values, by key.
    pub changes: BTreeMap<String, Value>,
}

impl Lever {
    /// A cost and its keys' new values.
    pub fn new(name: &str, changes: impl IntoIterator<Item = (String, Value)>) -> Self {
        Self { name: name.to_owned(), changes: changes.into_iter().collect() }
    }
}

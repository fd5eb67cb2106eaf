//! Saved results as plain data, for whatever draws, compares or explains them later.
//!
//! A [`Record`] needs no experiment, so it also holds what other programs measured.

mod describe;
mod point;
mod published;
mod run;
mod select;
mod sharing;
mod short_paths;
mod stored;

use std::collections::{BTreeMap, BTreeSet};

use flushlab_settings::Value;
pub use point::RecordedPoint;
pub use published::{Credit, PublishedFigure};
pub use run::{Run, Status, seed_of};
pub use select::Only;
use serde::{Deserialize, Serialize};
pub use short_paths::{ELIDED, ShortPaths, replacement, rewrite};
pub use stored::{FORMAT, RESULTS_BYTES, plain, pretty, read_document};

use crate::VERSION;
use crate::target::Source;

/// The contents of a `results.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The version of flushlab that wrote it.
    pub version: String,
    /// The experiment's short name.
    pub name: String,
    /// The experiment's title.
    pub title: String,
    /// What the experiment asks.
    #[serde(default)]
    pub question: String,
    /// Where the numbers come from.
    pub source: Source,
    /// What the runs' own seeds were made from. Imported results have 0.
    pub seed: u64,
    /// The shell command that gives these results.
    pub command: String,
    /// What a reader must know.
    #[serde(default)]
    pub notes: Vec<String>,
    /// Facts about the host of a real run.
    #[serde(default)]
    pub host: BTreeMap<String, String>,
    /// Who published the points' published figures.
    #[serde(default)]
    pub published: Vec<crate::record::Credit>,
    /// The variant that others are compared with.
    pub baseline: String,
    /// The parameters that were fitted.
    #[serde(default)]
    pub fits: Vec<RecordedFit>,
    /// The other fitted constants that have an effect, from the machine or from the defaults.
    #[serde(default)]
    pub inherited_fits: Vec<RecordedFit>,
    /// The keys that were swept or given to `--set`. Each is a column of the tables.
    #[serde(default)]
    pub axes: Vec<String>,
    /// The settings that all points share.
    #[serde(default, with = "stored::settings")]
    pub settings: BTreeMap<String, Value>,
    /// The points, in the order of `results.csv`.
    #[serde(serialize_with = "stored::with_means")]
    pub points: Vec<RecordedPoint>,
    /// The points that ran with a mechanism switched off.
    #[serde(default, serialize_with = "stored::with_means")]
    pub ablations: Vec<RecordedPoint>,
}

/// A parameter that was fitted on published figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedFit {
    /// Its key.
    pub key: String,
    /// What the fit gave.
    #[serde(with = "stored::value")]
    pub value: Value,
    /// The rows that it was fitted on, in words.
    #[serde(rename = "where")]
    pub rows: String,
    /// Of an experiment's own fit: its `min`, `max` and `metrics`.
    #[serde(flatten)]
    pub details: BTreeMap<String, serde_json::Value>,
}

impl Record {
    /// A record without points, by this version of flushlab.
    pub fn new(name: &str, title: &str, source: Source) -> Self {
        let (name, title) = (name.to_owned(), title.to_owned());
        Self { version: VERSION.to_owned(), name, title, source, ..Self::default() }
    }

    /// Adds a point. The first one's variant is the baseline, unless one is named already.
    pub fn push(&mut self, point: RecordedPoint) {
        if self.baseline.is_empty() {
            self.baseline.clone_from(&point.variant);
        }
        self.points.push(point);
    }

    /// A key's value at one of this record's points.
    pub fn setting<'a>(&'a self, point: &'a RecordedPoint, key: &str) -> Option<&'a Value> {
        point.settings.get(key).or_else(|| self.settings.get(key))
    }

    /// The variants' names, in the order of their first points.
    pub fn variants(&self) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        self.points.iter().map(|point| &point.variant[..]).filter(|v| seen.insert(*v)).collect()
    }

    /// The name of every metric that a point measured.
    pub fn metrics(&self) -> BTreeSet<&str> {
        self.points.iter().chain(&self.ablations).flat_map(RecordedPoint::metrics).collect()
    }

    /// The keys that tell apart the points of one variant and case.
    fn varying_keys(&self) -> Vec<String> {
        let (mut firsts, mut keys) = (BTreeMap::new(), BTreeSet::new());
        for point in &self.points {
            let first = *firsts.entry((&point.variant, &point.case)).or_insert(point);
            let names = point.settings.keys().chain(first.settings.keys());
            keys.extend(names.filter(|key| point.settings.get(*key) != first.settings.get(*key)));
        }
        keys.into_iter().cloned().collect()
    }
}

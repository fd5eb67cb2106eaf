//! Saved results as plain data, for whatever draws, compares or explains them later.
//!
//! A [`Record`] needs no experiment, so it also holds what other programs measured.

mod point;
mod select;
mod stored;

use std::collections::{BTreeMap, BTreeSet};

use flushlab_settings::Value;
use serde::{Deserialize, Serialize};

pub use point::RecordedPoint;
pub(crate) use select::Only;

use crate::{Results, Source, VERSION};

/// The contents of a `results.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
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
    pub published: Vec<crate::Credit>,
    /// The variant that others are compared with.
    pub baseline: String,
    /// The parameters that were fitted.
    #[serde(default)]
    pub fits: Vec<RecordedFit>,
    /// The other fitted constants that have an effect, from the machine or from the defaults.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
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
#[non_exhaustive]
pub struct RecordedFit {
    /// Its key.
    pub key: String,
    /// What the fit gave.
    #[serde(with = "stored::value")]
    pub value: Value,
    /// The rows that it was fitted on, in words.
    #[serde(rename = "where")]
    pub rows: String,
}

impl Record {
    /// A record without points, by this version of flushlab.
    pub fn new(name: &str, title: &str, source: Source) -> Self {
        Self {
            version: VERSION.to_owned(),
            name: name.to_owned(),
            title: title.to_owned(),
            question: String::new(),
            source,
            seed: 0,
            command: String::new(),
            notes: Vec::new(),
            host: BTreeMap::new(),
            published: Vec::new(),
            baseline: String::new(),
            fits: Vec::new(),
            inherited_fits: Vec::new(),
            axes: Vec::new(),
            settings: BTreeMap::new(),
            points: Vec::new(),
            ablations: Vec::new(),
        }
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

impl Results {
    /// What [`Record::read`] would find in the saved results.
    pub fn to_record(&self) -> Record {
        let (study, experiment) = (&self.plan.study, &self.plan.study.experiment);
        let mut record = Record::new(&experiment.name, &experiment.title, study.source());
        record.question.clone_from(&experiment.question);
        record.seed = study.request.seed;
        record.command = study.request.relative_command();
        record.notes = [study.caveats(), self.plan.target_notes()].concat();
        record.host.clone_from(&self.plan.host);
        record.published = experiment.published.iter().map(|table| table.credit.clone()).collect();
        record.baseline.clone_from(&experiment.baseline);
        record.fits.extend(experiment.fits.iter().map(|fit| RecordedFit {
            key: fit.key().to_owned(),
            value: fit.recorded.value.clone(),
            rows: fit.rows(),
        }));
        record.inherited_fits = self.recorded_inherited_fits();
        record.axes.clone_from(&study.points.axes);
        let shared = study.points.shared();
        record.settings = shared.map(|shared| (shared.key.clone(), shared.value.clone())).collect();
        let points = |ablated| {
            let indexes = self.indexes(ablated).into_iter();
            indexes.map(|index| self.recorded_point(index, &record)).collect()
        };
        (record.points, record.ablations) = (points(false), points(true));
        record
    }

    fn recorded_point(&self, index: usize, record: &Record) -> RecordedPoint {
        let study = &self.plan.study;
        let (point, outcome) = (&study.points.list[index], &self.outcomes[index]);
        let is_own = |key: &String| !record.settings.contains_key(key) || record.axes.contains(key);
        let settings = point.assignments.iter().filter(|setting| is_own(&setting.key));
        let published = study.comparable(index).map(|own| &study.evidence.figures[own]);
        RecordedPoint {
            variant: point.variant.clone(),
            case: point.case.clone(),
            ablation: point.ablation.clone(),
            machine: point.machine.name.clone(),
            settings: settings.map(|own| (own.key.clone(), own.value.clone())).collect(),
            status: outcome.status,
            reason: outcome.reason.clone(),
            shrink: outcome.shrink,
            published: published.cloned().unwrap_or_default(),
            published_blank: study.profile(index).map(|profile| profile.blank.0.clone()),
            fitted: self.is_fitted(index),
            runs: outcome.runs.clone(),
        }
    }
}

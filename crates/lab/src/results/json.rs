//! `results.json`: everything about a run, including what it takes to run it again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use flushlab_settings::Value;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Results, Run};
use crate::error::InputError;
use crate::experiment::Credit;
use crate::input::{Assignment, read_text};
use crate::judge::{Accuracy, Judgement, PublishedFigure};
use crate::plan::{Points, Request};
use crate::sharing::Locations;
use crate::statistics::Estimate;
use crate::{Measurement, Plan, Source, Study, VERSION, limits};

pub(crate) const FORMAT: u64 = 1;

#[derive(Serialize)]
struct Document<'a> {
    format: u64,
    version: &'a str,
    name: &'a str,
    title: &'a str,
    question: &'a str,
    source: Source,
    seed: u64,
    command: String,
    notes: Vec<String>,
    host: &'a BTreeMap<String, String>,
    assumptions: &'a [String],
    published: Vec<&'a Credit>,
    baseline: &'a str,
    claims: &'a [Judgement],
    accuracy: &'a [Accuracy],
    fits: Vec<Json>,
    inherited_fits: Vec<crate::RecordedFit>,
    axes: &'a [String],
    /// The settings that all points share. Each point has the rest.
    settings: BTreeMap<&'a str, Json>,
    machines: Vec<Json>,
    points: Vec<PointRecord<'a>>,
    ablations: Vec<PointRecord<'a>>,
    request: &'a Request,
    inputs: &'a BTreeMap<String, String>,
}

#[derive(Serialize)]
struct PointRecord<'a> {
    variant: &'a str,
    case: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    ablation: Option<&'a str>,
    machine: &'a str,
    settings: BTreeMap<&'a str, Json>,
    status: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    reason: &'a str,
    shrink: Option<u64>,
    metrics: BTreeMap<&'a str, Estimate>,
    published: BTreeMap<&'a str, &'a PublishedFigure>,
    /// What the published `wait_share.blank` stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    published_blank: Option<&'a [String]>,
    fitted: bool,
    runs: Vec<RunRecord<'a>>,
}

#[derive(Serialize)]
pub(crate) struct RunRecord<'a> {
    repeat: u64,
    seed: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a String>,
    #[serde(flatten)]
    measurement: Option<&'a Measurement>,
}

impl<'a> RunRecord<'a> {
    pub(crate) fn new(run: &'a Run) -> Self {
        let (error, measurement) = (run.result.as_ref().err(), run.result.as_ref().ok());
        Self { repeat: run.repeat, seed: run.seed, error, measurement }
    }
}

/// What a rerun reads back.
#[derive(Deserialize)]
pub(crate) struct Recorded {
    version: String,
    settings: BTreeMap<String, Json>,
    pub request: Request,
    pub inputs: BTreeMap<String, String>,
    /// Only the file that a cluster's tasks read has these inside it.
    pub locations: Option<Locations>,
}

impl Results {
    /// The text of `results.json`.
    pub fn to_json(&self) -> String {
        let (study, experiment) = (&self.plan.study, &self.plan.study.experiment);
        let settings = shared_settings(&study.points);
        let records = |ablated| {
            let indexes = self.indexes(ablated).into_iter();
            indexes.map(|index| self.record(index, &settings)).collect()
        };
        let fits = experiment.fits.iter().map(|fit| {
            let (value, min, max) = (plain(&fit.recorded.value), plain(&fit.min), plain(&fit.max));
            let (key, rows) = (fit.key(), fit.rows());
            json!({
                "key": key, "value": value, "min": min, "max": max,
                "where": rows, "metrics": fit.metrics
            })
        });
        super::outline::outline(&Document {
            format: FORMAT,
            version: VERSION,
            name: &experiment.name,
            title: &experiment.title,
            question: &experiment.question,
            source: study.source(),
            seed: study.request.seed,
            command: study.request.relative_command(),
            notes: [study.caveats(), self.plan.target_notes()].concat(),
            host: &self.plan.host,
            assumptions: &experiment.assumptions,
            published: experiment.published.iter().map(|table| &table.credit).collect(),
            baseline: &experiment.baseline,
            claims: &self.judgements,
            accuracy: &self.accuracy,
            fits: fits.collect(),
            inherited_fits: self.recorded_inherited_fits(),
            axes: &study.points.axes,
            machines: self.machine_records(),
            points: records(false),
            ablations: records(true),
            settings: settings.clone(),
            request: &study.request,
            inputs: &study.inputs,
        })
    }

    fn record<'a>(&'a self, index: usize, shared: &BTreeMap<&str, Json>) -> PointRecord<'a> {
        let points = &self.plan.study.points;
        let (point, outcome) = (&points.list[index], &self.outcomes[index]);
        let is_own = |key: &String| !shared.contains_key(&key[..]) || points.axes.contains(key);
        let settings = point.assignments.iter().filter(|setting| is_own(&setting.key));
        let metrics = outcome.metric_names().into_iter();
        let study = &self.plan.study;
        let published =
            study.comparable(index).into_iter().flat_map(|own| &study.evidence.figures[own]);
        PointRecord {
            variant: &point.variant,
            case: &point.case,
            ablation: point.ablation.as_deref(),
            machine: &point.machine.name,
            settings: settings.map(|setting| (&setting.key[..], plain(&setting.value))).collect(),
            status: outcome.status.name(),
            reason: &outcome.reason,
            shrink: outcome.shrink,
            metrics: metrics.filter_map(|name| Some((name, self.estimate(index, name)?))).collect(),
            published: published.map(|(metric, figure)| (&metric[..], figure)).collect(),
            published_blank: study.profile(index).map(|profile| &profile.blank.0[..]),
            fitted: self.is_fitted(index),
            runs: outcome.runs.iter().map(RunRecord::new).collect(),
        }
    }

    fn machine_records(&self) -> Vec<Json> {
        let constant = |constant: &&Assignment| {
            let Assignment { key, value, provenance, note, .. } = constant;
            json!({ "key": key, "value": plain(value), "provenance": provenance, "note": note })
        };
        (self.machines().iter())
            .map(|(machine, constants)| {
                let constants: Vec<_> = constants.iter().map(constant).collect();
                json!({
                    "name": machine.name,
                    "title": machine.title,
                    "description": machine.description,
                    "constants": constants,
                })
            })
            .collect()
    }

    /// Each machine, with every value that a `hardware.*` key has at one of its normal points.
    pub(crate) fn machines(&self) -> Vec<(&crate::input::Machine, Vec<&Assignment>)> {
        let mut machines = BTreeMap::new();
        let (mut seen, mut previous) = (BTreeSet::new(), BTreeMap::new());
        let points = &self.plan.study.points.list;
        let has_normal = points.iter().any(|point| point.ablation.is_none());
        for point in points.iter().filter(|point| point.ablation.is_none() || !has_normal) {
            let name = &point.machine.name;
            let (_, constants) = machines.entry(name).or_insert((&*point.machine, Vec::new()));
            // Points share nearly all their settings, so only what changed is looked at.
            let before = previous.insert(name, &point.assignments);
            let is_new = |(at, a): &(usize, &Arc<Assignment>)| {
                before.and_then(|all| all.get(*at)).is_none_or(|old| !Arc::ptr_eq(old, a))
            };
            let changed = point.assignments.iter().enumerate().filter(is_new).map(|(_, a)| a);
            let hardware = changed.filter(|a| a.key.starts_with("hardware."));
            let fresh = hardware.filter(|a| seen.insert((name, &a.key, a.value.to_string())));
            constants.extend(fresh.map(|constant| &**constant));
        }
        for (_, constants) in machines.values_mut() {
            constants.sort_by_key(|constant| &constant.key);
        }
        machines.into_values().collect()
    }
}

impl Plan {
    /// The points that would run, as JSON.
    pub fn to_json(&self) -> String {
        let points = &self.study.points;
        let records = points.list.iter().zip(&self.prepared).map(|(point, prepared)| {
            let swept =
                points.axes.iter().filter_map(|key| Some((key, plain(&point.get(key)?.value))));
            json!({
                "variant": point.variant,
                "case": point.case,
                "ablation": point.ablation,
                "machine": point.machine.name,
                "settings": swept.collect::<BTreeMap<_, _>>(),
                "repeats": point.repeats(),
                "shrink": prepared.as_ref().ok().map(|how| how.shrink),
                "unsupported": prepared.as_ref().err(),
            })
        });
        pretty(&json!({
            "format": FORMAT,
            "name": self.name(),
            "command": self.study.request.command(),
            "notes": self.notes(),
            "runs": self.runs(),
            "points": records.collect::<Vec<_>>(),
        }))
    }
}

impl Recorded {
    pub(crate) fn read(path: &Path) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct Origin {
            source: Source,
        }
        read_document(path).map_err(|error| match read_document(path) {
            Ok(Origin { source: Source::Imported }) => InputError::new(
                path.display(),
                "these results were imported, so they cannot be run",
            ),
            _ => error,
        })
    }

    /// Why a rerun as this study may not give the recorded numbers.
    pub(crate) fn drift(&self, study: &Study) -> Vec<String> {
        let mut drift = Vec::new();
        if self.version != VERSION {
            let old = &self.version;
            drift.push(format!(
                "The results came from flushlab {old}; this is {VERSION}, so numbers may differ."
            ));
        }
        for (key, value) in shared_settings(&study.shareable().points) {
            // The results of earlier releases hold absolute paths.
            let shortened = |old: &Json| old.as_str().map(|old| study.sharing.paths.shorten(old));
            let differs =
                |old: &&Json| **old != value && shortened(old).is_none_or(|old| value != old);
            if let Some(old) = self.settings.get(key).filter(differs) {
                drift.push(format!("The results record {key} = {old}; this run has {value}."));
            }
        }
        drift
    }
}

/// Reads the parts of a `results.json` that `T` has.
pub(crate) fn read_document<T: DeserializeOwned>(path: &Path) -> Result<T, InputError> {
    #[derive(Deserialize)]
    struct Header {
        format: u64,
    }
    let fail = |cause: String| InputError::new(path.display(), cause);
    let text =
        read_text(path, limits::RESULTS_BYTES).map_err(|e| fail(format!("cannot read it: {e}")))?;
    let foreign = |error| fail(format!("this is not a results.json of flushlab's: {error}"));
    let Header { format } = serde_json::from_str(&text).map_err(foreign)?;
    if format != FORMAT {
        let error = fail(format!("this is format {format}, and flushlab reads {FORMAT}"));
        return Err(error.with_help("a newer flushlab may read it"));
    }
    serde_json::from_str(&text).map_err(foreign)
}

fn shared_settings(points: &Points) -> BTreeMap<&str, Json> {
    points.shared().map(|setting| (&setting.key[..], plain(&setting.value))).collect()
}

/// A value as an experiment file would hold it.
pub(crate) fn plain(value: &Value) -> Json {
    match value {
        Value::Bool(on) => json!(on),
        Value::Count(count) => json!(count),
        Value::Number(number) => json!(number),
        Value::List(items) => json!(items),
        other => json!(other.to_string()),
    }
}

pub(crate) fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("every map has text keys") + "\n"
}

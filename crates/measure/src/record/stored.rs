//! A record as `results.json` spells it.

use std::collections::BTreeMap;
use std::path::Path;

use flushlab_settings::{TextFile, Value};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value as Json, json};

use super::{Record, RecordedPoint};
use crate::error::InputError;
use crate::measurement::Measurement;
use crate::problems::RunError;
use crate::record::Run;
use crate::statistics::Estimate;
use crate::text::read_text;

/// The version of `results.json`, and of what `--json` prints.
pub const FORMAT: u64 = 1;
/// The largest `results.json` or shard that is read.
pub const RESULTS_BYTES: u64 = 1 << 30;

impl Record {
    /// Reads a `results.json`, or the one in a folder.
    ///
    /// # Errors
    /// If it cannot be read, is damaged, or is in a newer format.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let inside = path.join("results.json");
        if path.is_dir() && !inside.exists() {
            let error = InputError::new(path.display(), "this folder has no results.json");
            return Err(error.with_help("name the folder of one experiment's results"));
        }
        let mut record: Self = read_document(if path.is_dir() { &inside } else { path })?;
        // Early results don't list their axes.
        if record.axes.is_empty() {
            record.axes = record.varying_keys();
        }
        Ok(record)
    }

    /// The text of a `results.json` that holds this and no more, so it cannot be run again.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Document<'a> {
            format: u64,
            #[serde(flatten)]
            record: &'a Record,
        }
        pretty(&Document { format: FORMAT, record: self })
    }
}

/// Reads the parts of a `results.json` that `T` has.
pub fn read_document<T: DeserializeOwned>(path: &Path) -> Result<T, InputError> {
    #[derive(Deserialize)]
    struct Header {
        format: u64,
    }
    let fail = |cause: String| InputError::new(path.display(), cause);
    let text = read_text(path, RESULTS_BYTES).map_err(|e| fail(format!("cannot read it: {e}")))?;
    let foreign = |error| fail(format!("this is not a results.json of flushlab's: {error}"));
    let Header { format } = serde_json::from_str(&text).map_err(foreign)?;
    if format != FORMAT {
        let error = fail(format!("this is format {format}, and flushlab reads {FORMAT}"));
        return Err(error.with_help("a newer flushlab may read it"));
    }
    serde_json::from_str(&text).map_err(foreign)
}

/// A value as an experiment file would hold it.
pub fn plain(value: &Value) -> Json {
    match value {
        Value::Bool(on) => json!(on),
        Value::Count(count) => json!(count),
        Value::Number(number) => json!(number),
        Value::List(items) => json!(items),
        Value::Files(files) => (files.iter())
            .map(|file| json!({ "name": file.name, "weight": file.weight, "text": *file.text }))
            .collect(),
        other => json!(other.to_string()),
    }
}

pub fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("every map has text keys") + "\n"
}

/// Adds each point's means, for readers that don't want to take them.
pub(super) fn with_means<S: Serializer>(
    points: &[RecordedPoint],
    to: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct WithMeans<'a> {
        #[serde(flatten)]
        point: &'a RecordedPoint,
        metrics: BTreeMap<&'a str, Estimate>,
    }
    to.collect_seq(points.iter().map(|point| {
        let names = point.metrics().into_iter();
        let metrics = names.filter_map(|name| Some((name, point.estimate(name)?))).collect();
        WithMeans { point, metrics }
    }))
}

/// Undoes [`plain`]. Text is a size or a time only if that would be printed just so.
fn typed<E: Error>(json: Json) -> Result<Value, E> {
    let value = match &json {
        Json::Bool(on) => Some(Value::Bool(*on)),
        Json::Number(n) => n.as_u64().map(Value::Count).or(n.as_f64().map(Value::Number)),
        Json::Array(all) if all.iter().any(Json::is_object) => {
            all.iter().map(text_file).collect::<Option<_>>().map(Value::Files)
        }
        Json::Array(all) => all.iter().map(Json::as_u64).collect::<Option<_>>().map(Value::List),
        Json::String(text) => {
            let (size, time) = (text.parse().map(Value::Size), text.parse().map(Value::Time));
            let mut readings = [Value::Auto].into_iter().chain(size).chain(time);
            readings.find(|value| value.to_string() == *text).or(Some(Value::Text(text.clone())))
        }
        Json::Null | Json::Object(_) => None,
    };
    value.ok_or_else(|| E::custom(format!("{json} is not the value of a key")))
}

fn text_file(json: &Json) -> Option<TextFile> {
    Some(TextFile {
        name: json["name"].as_str()?.to_owned(),
        weight: json["weight"].as_u64()?.try_into().ok()?,
        text: json["text"].as_str()?.into(),
    })
}

pub(super) mod value {
    use super::*;

    pub(crate) fn serialize<S: Serializer>(value: &Value, to: S) -> Result<S::Ok, S::Error> {
        plain(value).serialize(to)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Value, D::Error> {
        typed(Json::deserialize(from)?)
    }
}

pub(super) mod settings {
    use super::*;

    type Map<V = Value> = BTreeMap<String, V>;

    pub(crate) fn serialize<S: Serializer>(settings: &Map, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(settings.iter().map(|(key, value)| (key, plain(value))))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Map, D::Error> {
        let written = Map::<Json>::deserialize(from)?;
        written.into_iter().map(|(key, json)| Ok((key, typed(json)?))).collect()
    }
}

pub(super) mod runs {
    use serde_json::value::to_raw_value;

    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Stored<E, M> {
        repeat: u64,
        seed: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<E>,
        #[serde(flatten)]
        measurement: M,
    }

    /// Each run takes one line. Indenting its histogram and series would double the file.
    pub(crate) fn serialize<S: Serializer>(runs: &[Run], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(runs.iter().map(|&Run { repeat, seed, ref result }| {
            let (error, measurement) = (result.as_ref().err(), result.as_ref().ok());
            to_raw_value(&Stored { repeat, seed, error, measurement })
                .expect("every map has text keys")
        }))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Run>, D::Error> {
        let run = |Stored::<RunError, Measurement> { repeat, seed, error, measurement }| Run {
            repeat,
            seed,
            result: error.map_or(Ok(measurement), Err),
        };
        Ok(Vec::deserialize(from)?.into_iter().map(run).collect())
    }
}

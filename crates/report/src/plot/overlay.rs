//! The points of several records as one sweep, along the further key `input`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use flushlab_experiment::{Assignment, Machine, Point, Points, Vocabulary};
use flushlab_measure::{InputError, Place, RecordedPoint, ShortPaths};
use flushlab_settings::{Key, Kind, Value};

use super::input::{Input, folder_of};
use crate::figures::INPUT;

/// The value of a key that a record says nothing of.
const UNKNOWN: &str = "unknown";

/// What each input is called: by `--label`, or else by the first way that tells them all apart.
pub(super) fn names(inputs: &[Input], labels: &[String]) -> Result<Vec<String>, InputError> {
    let are_distinct = |names: &Vec<String>| BTreeSet::from_iter(names).len() == inputs.len();
    if !labels.is_empty() {
        let labels: Vec<_> = labels.iter().map(|label| label.trim().to_owned()).collect();
        if labels.len() != inputs.len() || !are_distinct(&labels) || labels.contains(&String::new())
        {
            let cause = format!("give a different label to each of the {} inputs", inputs.len());
            return Err(InputError::new("--label", cause));
        }
        return Ok(labels);
    }
    let paths = Vec::from_iter(inputs.iter().map(|input| input.path.to_string_lossy()));
    let paths = ShortPaths::new(&Vec::from_iter(paths.iter().map(|path| &path[..])), &[], &[]);
    let ways: [&dyn Fn(&Input) -> String; 3] = [
        &|input| input.record.source.name().to_owned(),
        &|input| last_name(&input.path),
        &|input| paths.shorten(&input.path.to_string_lossy()),
    ];
    let mut choices = ways.into_iter().map(|way| inputs.iter().map(way).collect());
    choices.find(are_distinct).ok_or_else(|| InputError::new("plot", "an input is named twice"))
}

fn last_name(path: &Path) -> String {
    let path = folder_of(path).unwrap_or(path);
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Adds `input`, and the keys and metrics that only the records know.
pub(super) fn vocabulary(
    known: &Vocabulary,
    inputs: &[Input],
    names: &[String],
) -> Result<Vocabulary, InputError> {
    let (mut keys, mut metrics) = (BTreeMap::new(), BTreeSet::new());
    for Input { record, .. } in inputs {
        let points = || record.points.iter().chain(&record.ablations);
        keys.extend(points().flat_map(|point| &point.settings).chain(&record.settings));
        metrics.extend(record.metrics().into_iter().map(str::to_owned));
        for run in points().flat_map(RecordedPoint::measurements) {
            metrics.extend(run.waits.iter().map(flushlab_measure::Wait::metric));
            metrics.extend(run.series.first().into_iter().flat_map(|s| s.values.keys().cloned()));
        }
    }
    let clashes = keys.keys().any(|key| *key == INPUT);
    let mut keys: Vec<_> = keys.into_iter().map(|(name, value)| key_like(name, value)).collect();
    if inputs.len() > 1 {
        if clashes {
            let cause =
                format!("a key is called `{INPUT}`, as what tells overlaid results apart is");
            return Err(InputError::new("plot", cause));
        }
        keys.push(Key::new(INPUT, "", (Kind::Text, false), &names[0], None));
    }
    Ok(known.extended(keys, metrics.into_iter().collect()))
}

fn key_like(name: &str, value: &Value) -> Key {
    let (kind, default) = match value {
        Value::Bool(_) => (Kind::Bool, "off"),
        Value::Count(_) => (Kind::Count, "0"),
        Value::Number(_) => (Kind::Number, "0"),
        Value::Size(_) => (Kind::Size, "1kB"),
        Value::Time(_) => (Kind::Time, "1s"),
        Value::List(_) => (Kind::List, "0"),
        _ => (Kind::Text, UNKNOWN),
    };
    Key::new(name, "", (kind, false), default, None)
}

/// Every input's points in turn, each with a value for every key of `vocabulary`.
pub(super) fn points(inputs: &[Input], names: &[String], vocabulary: &Vocabulary) -> Points {
    let mut axes: Vec<String> = Vec::new();
    let swept = inputs.iter().flat_map(|input| &input.record.axes).map(String::as_str);
    for axis in swept.chain((inputs.len() > 1).then_some(INPUT)) {
        if !axes.iter().any(|known| known == axis)
            && vocabulary.keys().iter().any(|key| key.name() == axis)
        {
            axes.push(axis.to_owned());
        }
    }
    let assign = |key: &str, value: Value| Arc::new(Assignment::new(key, value, &Place::Nowhere));
    let (mut list, mut places) = (Vec::new(), vec![BTreeMap::new(); axes.len()]);
    for (Input { record, .. }, name) in inputs.iter().zip(names) {
        let shared = vocabulary.keys().iter().map(Key::name).map(|key| {
            let otherwise = || Value::Text(if key == INPUT { name } else { UNKNOWN }.to_owned());
            assign(key, record.settings.get(key).cloned().unwrap_or_else(otherwise))
        });
        let shared: Vec<_> = shared.collect();
        for stored in record.points.iter().chain(&record.ablations) {
            let own = |shared: &Arc<Assignment>| match stored.settings.get(&shared.key) {
                Some(value) => assign(&shared.key, value.clone()),
                None => shared.clone(),
            };
            let (title, description, chain) = Default::default();
            let mut point = Point {
                variant: stored.variant.clone(),
                case: stored.case.clone(),
                ablation: stored.ablation.clone(),
                machine: Arc::new(Machine {
                    name: stored.machine.clone(),
                    title,
                    description,
                    chain,
                }),
                coordinates: Vec::new(),
                assignments: shared.iter().map(own).collect(),
            };
            for (axis, known) in axes.iter().zip(&mut places) {
                let (value, next) = (point.get(axis).map(|own| own.value.to_string()), known.len());
                point.coordinates.push(*known.entry(value).or_insert(next));
            }
            list.push(point);
        }
    }
    Points { axes, list }
}

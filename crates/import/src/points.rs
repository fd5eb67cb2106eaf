//! From runs to a record: runs of one variant with equal settings are the repeats of a point.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_measure::{InputError, Record, RecordedPoint, RunResult};
use serde_json::Value as Json;

use super::naming::{self, Name};
use super::run::{RATE, Run, Settings};
use super::source::Source;
use super::{Context, list, output};

/// With the limits on a table, this keeps an import under 200 MB of memory.
pub(super) const MOST_POINTS: usize = 10_000;
/// Two runs at one rate differ by less than this many standard deviations of a Poisson count.
const RATE_DEVIATIONS: f64 = 7.0;
/// Keys that are a column whenever a run has them. Others are only if they tell points apart.
const ALWAYS_SHOWN: [&str; 2] = ["workload.scale", "workload.clients"];
/// Keys that usually follow from the clients, and so are tried last.
const INCIDENTAL: [&str; 3] = ["workload.jobs", "run.duration", "run.transactions"];

/// The values of `--set`.
pub(super) fn given_settings(context: &Context<'_>) -> Result<Settings, InputError> {
    let read = |flag: &String| {
        let error = |cause: String| InputError::new(format!("--set {flag}"), cause);
        let (name, text) =
            flag.split_once('=').ok_or_else(|| error("expected KEY=VALUE".into()))?;
        let key = context.keys.iter().find(|key| key.name().eq_ignore_ascii_case(name.trim()));
        let key = key.ok_or_else(|| {
            error(format!("there is no key `{name}`")).with_help("`flushlab keys` lists them all")
        })?;
        Ok((key.name().to_owned(), key.parse(text).map_err(|problem| error(problem.cause))?))
    };
    context.options.set.iter().map(read).collect()
}

/// What a repeat was read from.
#[derive(Debug)]
pub(super) enum Origin {
    Row(Source),
    /// A tool's output, and all that it said.
    Output(Box<(Vec<Source>, Json)>),
}

impl Origin {
    pub(super) fn sources(&self) -> &[Source] {
        match self {
            Self::Row(source) => std::slice::from_ref(source),
            Self::Output(output) => &output.0,
        }
    }

    pub(super) fn details(&self) -> Option<&Json> {
        if let Self::Output(output) = self { Some(&output.1) } else { None }
    }
}

/// The record, and the origin of each of its points' repeats.
pub(super) fn record(
    mut runs: Vec<Run>,
    mut context: Context<'_>,
) -> Result<(Record, Vec<Vec<Origin>>), InputError> {
    let options = context.options;
    let title = options.title.clone().unwrap_or_else(|| match &options.files[..] {
        [first, _, _, _, ..] => format!("{} and {} more", first.display(), options.files.len() - 1),
        files => list(files),
    });
    let mut record = Record::new("import", &title, flushlab_measure::Source::Imported);
    let versions = BTreeSet::from_iter(runs.iter().filter_map(|run| run.summary.version.clone()));
    mark_versions(&mut runs, &versions);
    mark_rates(&mut runs);
    if !versions.is_empty() {
        record.host.insert("PostgreSQL".to_owned(), Vec::from_iter(versions).join(", "));
    }
    if let Some(first) = runs.first() {
        record.settings.clone_from(&first.settings);
        record
            .settings
            .retain(|key, value| runs.iter().all(|run| run.settings.get(key) == Some(value)));
    }
    let names = naming::names(&mut runs, &mut context);
    let (positions, firsts) = positions(&runs, &names);
    if let Some(&first) = firsts.get(MOST_POINTS) {
        return Err(too_many(runs[first].place()));
    }
    record.axes = axes(&Vec::from_iter(firsts.iter().map(|&at| (&names[at], &runs[at].settings))));
    let mut points = Vec::from_iter(firsts.iter().map(|_| RecordedPoint::default()));
    let mut origins = Vec::from_iter(firsts.iter().map(|_| Vec::new()));
    for ((run, name), position) in runs.into_iter().zip(names).zip(positions) {
        add_repeats(run, name, &mut points[position], &mut origins[position]);
    }
    for point in &mut points {
        let RecordedPoint { status, reason, runs, .. } =
            RecordedPoint::of_runs(std::mem::take(&mut point.runs));
        point.status = status;
        point.reason = reason;
        point.runs = runs;
        point
            .settings
            .retain(|key, _| record.axes.contains(key) || !record.settings.contains_key(key));
    }
    record.baseline = points.first().map(|point| point.variant.clone()).unwrap_or_default();
    record.points = points;
    let mut seen = BTreeSet::new();
    context.warnings.retain(|warning| seen.insert(warning.clone()));
    record.notes = context.warnings;
    Ok((record, origins))
}

pub(super) fn too_many(place: String) -> InputError {
    InputError::new(place, format!("the limit is {MOST_POINTS} points"))
        .with_help("import a part at a time")
}

fn add_repeats(run: Run, name: Name, point: &mut RecordedPoint, origins: &mut Vec<Origin>) {
    let results: Vec<RunResult> = if run.rows.is_empty() {
        let details = output::details(&run);
        let result = run.measurement().map_err(Into::into);
        origins.push(Origin::Output(Box::new((run.sources, details))));
        vec![result]
    } else {
        origins.reserve_exact(run.sources.len());
        origins.extend(run.sources.into_iter().map(Origin::Row));
        let result = |row| match &run.abort {
            Some(sign) => Err(format!("aborted: {sign}").into()),
            None => Ok(row),
        };
        run.rows.into_iter().map(result).collect()
    };
    let repeats = (point.runs.len() as u64 + 1..).zip(results);
    // Most points have one run, and a vector's first growth makes room for four.
    point.runs.reserve_exact(repeats.size_hint().0);
    point.runs.extend(repeats.map(|(repeat, result)| flushlab_measure::Run {
        repeat,
        seed: 0,
        result,
    }));
    point.published_blank =
        point.published_blank.take().or(run.waits.and_then(|table| table.blank()));
    point.settings = run.settings;
    point.variant = name.variant;
    point.case = name.case;
}

/// An excerpt that lacks the version's line is not told apart by that from the only version.
fn mark_versions(runs: &mut [Run], versions: &BTreeSet<String>) {
    let only = versions.first().filter(|_| versions.len() == 1);
    for Run { summary, marks, .. } in runs.iter_mut().filter(|run| run.rows.is_empty()) {
        let is_old = summary.tps_including_connections.is_some() && !versions.is_empty();
        let version = match (&summary.version, is_old) {
            (None, true) => Some("before 14"),
            (own, _) => own.as_ref().or(only).map(String::as_str),
        };
        marks.facts.splice(..0, version.map(|version| format!("PostgreSQL {version}")));
    }
}

/// A summary does not say the rate of `--rate`, but its throughput shows it.
fn mark_rates(runs: &mut [Run]) {
    let mut rates: Vec<f64> = Vec::new();
    for Run { summary, marks, .. } in runs.iter_mut().filter(|run| !run.settings.contains_key(RATE))
    {
        let Some(tps) = summary.tps.filter(|_| summary.lag_avg_ms.is_some()) else { continue };
        let tolerance = RATE_DEVIATIONS / (summary.processed.unwrap_or(u64::MAX) as f64).sqrt();
        let known =
            rates.iter().find(|&&rate| (tps / rate - 1.0).abs() <= tolerance.clamp(0.02, 0.3));
        let rate = known.copied().unwrap_or(tps);
        rates.extend(known.is_none().then_some(tps));
        marks.facts.push(format!("throttled to about {rate:.0} tps"));
    }
}

/// The position of each run's point, and the index of each point's first run.
fn positions(runs: &[Run], names: &[Name]) -> (Vec<usize>, Vec<usize>) {
    let (mut known, mut firsts) = (BTreeMap::new(), Vec::new());
    let position = |(index, (run, name)): (usize, (&Run, &Name))| {
        *known.entry(format!("{:?}", (name, &run.settings))).or_insert_with(|| {
            firsts.push(index);
            firsts.len() - 1
        })
    };
    (runs.iter().zip(names).enumerate().map(position).collect(), firsts)
}

fn axes(points: &[(&Name, &Settings)]) -> Vec<String> {
    let told_apart = |axes: &[&str]| {
        let identity = |(name, settings): &(&Name, &Settings)| {
            let values = Vec::from_iter(axes.iter().map(|key| settings.get(*key)));
            format!("{:?}", (name, values))
        };
        points.iter().map(identity).collect::<BTreeSet<_>>().len()
    };
    let keys = points.iter().flat_map(|(_, settings)| settings.keys());
    let keys = BTreeSet::from_iter(keys.map(String::as_str));
    let mut axes: Vec<&str> = ALWAYS_SHOWN.into_iter().filter(|key| keys.contains(key)).collect();
    for key in keys.iter().copied().filter(|key| !INCIDENTAL.contains(key)).chain(INCIDENTAL) {
        let wider = [&axes[..], &[key]].concat();
        if told_apart(&wider) > told_apart(&axes) {
            axes = wider;
        }
    }
    axes.into_iter().map(str::to_owned).collect()
}

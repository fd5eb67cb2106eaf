//! From runs to a record: runs of one variant with equal settings are the repeats of a point.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_measure::{InputError, Record, RecordedPoint, Source};

use super::run::{Run, Settings};
use super::{Context, join, list};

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

pub(super) fn record(runs: &mut [Run], context: Context<'_>) -> Record {
    join::name(runs);
    let Context { options, mut warnings, .. } = context;
    let title = options.title.clone().unwrap_or_else(|| match &options.files[..] {
        [first, _, _, _, ..] => format!("{} and {} more", first.display(), options.files.len() - 1),
        files => list(files),
    });
    let mut record = Record::new("import", &title, Source::Imported);
    let groups = groups(runs);
    record.axes = axes(&groups);
    if let Some(first) = runs.first() {
        record.settings.clone_from(&first.settings);
        record
            .settings
            .retain(|key, value| runs.iter().all(|run| run.settings.get(key) == Some(value)));
    }
    for group in &groups {
        let variant = group[0].label.as_deref().unwrap_or_default();
        let mut point = RecordedPoint::new(variant, group.iter().map(|run| Ok(run.measurement()?)));
        point.case = group[0].case.clone();
        point.settings = group[0].settings.clone();
        point
            .settings
            .retain(|key, _| record.axes.contains(key) || !record.settings.contains_key(key));
        let mut tables = group.iter().filter_map(|run| run.waits.as_ref());
        point.published_blank = tables.find_map(|table| table.blank());
        if group.len() > 1 && group.iter().any(|run| run.named.is_none() && run.row.is_none()) {
            warnings.push(format!(
                "Runs of `{variant}` with equal settings are taken as repeats. If they are not, \
                 give each a heading that ends in a colon, or a file of its own as VARIANT=FILE."
            ));
        }
        record.push(point);
    }
    let versions =
        BTreeSet::from_iter(runs.iter().filter_map(|run| run.summary.version.as_deref()));
    if !versions.is_empty() {
        record.host.insert("PostgreSQL".to_owned(), Vec::from_iter(versions).join(", "));
    }
    let mut seen = BTreeSet::new();
    record.notes = warnings.into_iter().filter(|warning| seen.insert(warning.clone())).collect();
    record
}

/// In the order of their first runs.
fn groups(runs: &[Run]) -> Vec<Vec<&Run>> {
    let (mut groups, mut positions) = (Vec::<Vec<&Run>>::new(), BTreeMap::new());
    for run in runs {
        let identity = format!("{:?}", (&run.label, &run.case, &run.settings));
        let position = *positions.entry(identity).or_insert(groups.len());
        groups.resize(groups.len().max(position + 1), Vec::new());
        groups[position].push(run);
    }
    groups
}

fn axes(groups: &[Vec<&Run>]) -> Vec<String> {
    let points = || groups.iter().map(|group| group[0]);
    let told_apart = |axes: &[&str]| {
        let identity = |run: &Run| {
            let values = Vec::from_iter(axes.iter().map(|key| run.settings.get(*key)));
            format!("{:?}", (&run.label, &run.case, values))
        };
        points().map(identity).collect::<BTreeSet<_>>().len()
    };
    let keys: BTreeSet<&str> =
        points().flat_map(|run| run.settings.keys()).map(|key| &key[..]).collect();
    let mut axes: Vec<&str> = ALWAYS_SHOWN.into_iter().filter(|key| keys.contains(key)).collect();
    for key in keys.iter().copied().filter(|key| !INCIDENTAL.contains(key)).chain(INCIDENTAL) {
        let wider = [&axes[..], &[key]].concat();
        if told_apart(&wider) > told_apart(&axes) {
            axes = wider;
        }
    }
    axes.into_iter().map(str::to_owned).collect()
}

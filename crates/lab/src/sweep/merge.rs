//! Puts shards together, or says which are missing and which do not belong.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use flushlab_experiment::Library;
use flushlab_measure::{InputError, Place, Prepared, read_text};
use serde::Deserialize;

use super::shard::{FORMAT, Part};
use super::{Session, Shard, builds};
use crate::plan::Plan;
use crate::results::Results;

/// How many shards or files a message names.
const NAMED: usize = 20;

type Found = (PathBuf, Part);

/// Reads shards' files, or folders that hold them, into the results of one unbroken run.
/// `build` is this program's, as for [`crate::sweep::Store::new`].
///
/// # Errors
/// One that names every shard that is missing, and every file that does not belong.
pub fn merge(library: &Library, paths: &[PathBuf], build: &str) -> Result<Results, InputError> {
    let (mut found, mut faults) = (Vec::new(), Vec::new());
    for path in shard_files(paths)? {
        match read(&path) {
            Ok(mut part) => {
                part.locations = part.locations.seen_from(&path);
                found.push((path, part));
            }
            Err(cause) => faults.push(format!("{}: {cause}", path.display())),
        }
    }
    let (parts, missing) = sort_out(found, build, &mut faults);
    if faults.len() > NAMED {
        let more = faults.split_off(NAMED).len();
        faults.push(format!("and {more} more files"));
    }
    if faults.is_empty() && missing.is_empty() {
        return assemble(library, parts);
    }
    let mut help = "leave out what does not belong".to_owned();
    if let (Some(shard), Some((_, part))) = (missing.first(), parts.first()) {
        faults.push(format!("missing: shard {}", listed(missing.iter(), ", ")));
        let request = part.request.map(|text| part.locations.expand(text));
        help = format!("to make it: {} --shard {shard}", request.command());
    }
    let cause = format!("these shards cannot be merged:\n{}", faults.join("\n"));
    Err(Place::Nowhere.error(cause).with_help(help))
}

fn assemble(library: &Library, parts: Vec<Found>) -> Result<Results, InputError> {
    let (first_path, first) = &parts[0];
    let study = library.reload(first.request.clone(), first.inputs.clone())?;
    let study = library.with_twin(study, first.locations.clone())?;
    let damaged = |path: &Path| InputError::new(path.display(), "it was changed or damaged");
    if study.identity() != first.sweep {
        return Err(damaged(first_path));
    }
    let (host, notes) = (hosts(&parts), sessions(&parts));
    let mut prepared = vec![Err(String::new()); study.points.list.len()];
    for (path, part) in &parts {
        for (&point, how) in &part.points {
            let how = how
                .clone()
                .map(|(shrink, own)| Prepared::new(shrink, [own, notes.clone()].concat()));
            *prepared.get_mut(point).ok_or_else(|| damaged(path))? = how;
        }
    }
    let plan = Plan { study, prepared, host };
    let mut wanted: BTreeSet<_> = plan.tasks().into_iter().collect();
    let mut ended = BTreeMap::new();
    for (path, part) in parts {
        for (task, result) in part.runs {
            if !wanted.remove(&task) {
                return Err(damaged(&path));
            }
            ended.insert(task, plan.ended(task, result));
        }
    }
    let unknown = plan.prepared.iter().position(|how| *how == Err(String::new()));
    if let Some(point) = wanted.first().map(|task| task.point).or(unknown) {
        let point = plan.study.points.describe(point);
        return Err(Place::Nowhere.error(format!("no shard has every run of {point}")));
    }
    Ok(plan.conclude(ended))
}

/// Each file once, however it was named.
fn shard_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, InputError> {
    let mut files = Vec::new();
    for path in paths {
        let unreadable = |e| InputError::new(path.display(), format!("cannot read it: {e}"));
        if !fs::metadata(path).map_err(unreadable)?.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries = fs::read_dir(path).map_err(unreadable)?.flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let names: BTreeSet<_> =
            names.filter(|name| name.starts_with("shard-") && name.ends_with(".json")).collect();
        // A shard that never ended leaves such a folder, and is then named as missing.
        files.extend(names.iter().map(|name| path.join(name)));
    }
    if files.is_empty() {
        let error =
            InputError::new(listed(paths.iter().map(|p| p.display()), ", "), "no shard is there");
        return Err(
            error.with_help("`flushlab run --shard I/N` writes shard-I-of-N.json as it ends")
        );
    }
    let mut seen = BTreeSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}

fn read(path: &Path) -> Result<Part, String> {
    #[derive(Deserialize)]
    struct Header {
        flushlab_shard: Option<u64>,
    }
    let text = read_text(path, flushlab_measure::RESULTS_BYTES)
        .map_err(|e| format!("cannot read it: {e}"))?;
    let damaged = |error| format!("it is no shard, or damaged: {error}");
    match serde_json::from_str::<Header>(&text).map_err(damaged)?.flushlab_shard {
        Some(FORMAT) => serde_json::from_str(&text).map_err(damaged),
        Some(format) => Err(format!("it is format {format}, and flushlab reads {FORMAT}")),
        None => Err("it is no shard".to_owned()),
    }
}

/// Keeps the sweep to which most files belong. Returns its shards in order, and the missing ones.
fn sort_out(found: Vec<Found>, build: &str, faults: &mut Vec<String>) -> (Vec<Found>, Vec<Shard>) {
    let mut votes = BTreeMap::new();
    for (index, (_, part)) in found.iter().enumerate().filter(|(_, (_, p))| p.build == build) {
        let sweep = (&part.sweep, part.shard.count, builds::among(&part.host));
        votes.entry(sweep).or_insert((0, std::cmp::Reverse(index))).0 += 1;
    }
    let model = votes.into_values().max().map(|(_, first)| &found[first.0].1);
    let count = model.map_or(0, |model| model.shard.count);
    let objections: Vec<_> = found.iter().map(|(_, part)| objection(part, model, build)).collect();
    let mut kept: BTreeMap<Shard, Found> = BTreeMap::new();
    for ((path, part), objection) in found.into_iter().zip(objections) {
        let twin =
            || Some(format!("shard {} is also {}", part.shard, kept.get(&part.shard)?.0.display()));
        match objection.or_else(twin) {
            Some(cause) => faults.push(format!("{} does not belong: {cause}", path.display())),
            None => drop(kept.insert(part.shard, (path, part))),
        }
    }
    let missing = Shard::all(count).filter(|shard| !kept.contains_key(shard)).collect();
    (kept.into_values().collect(), missing)
}

fn objection(part: &Part, model: Option<&Part>, build: &str) -> Option<String> {
    let Some(model) = model.filter(|_| part.build == build) else {
        return Some(format!(
            "another build of flushlab made it ({:.16}, and this is {build:.16}); use one binary for \
             every shard and for the merge",
            part.build
        ));
    };
    let (own, wanted) = (part.request.command(), model.request.command());
    if own != wanted {
        Some(format!("it is from `{own}`, and the others are from `{wanted}`"))
    } else if part.sweep != model.sweep {
        let edited =
            part.inputs.iter().filter(|(name, text)| model.inputs.get(*name) != Some(text));
        Some(format!("it read another version of {}", listed(edited.map(|(name, _)| name), ", ")))
    } else if part.shard.count != model.shard.count {
        Some(format!("it is one of {} shards, and not of {}", part.shard.count, model.shard.count))
    } else {
        other_build(part, model)
    }
}

fn other_build(part: &Part, model: &Part) -> Option<String> {
    let (own, wanted) = (builds::among(&part.host), builds::among(&model.host));
    let program = own.keys().chain(wanted.keys()).find(|p| own.get(*p) != wanted.get(*p))?;
    let [own, wanted] = [&own, &wanted].map(|builds| *builds.get(program).unwrap_or(&"none"));
    Some(format!("it measured another build of {program} ({own}, and the others {wanted})"))
}

/// Where the hosts differ in a fact, it has all their values.
fn hosts(parts: &[Found]) -> BTreeMap<String, String> {
    let mut facts: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
    for (name, fact) in parts.iter().flat_map(|(_, part)| &part.host) {
        facts.entry(name).or_default().insert(fact);
    }
    facts.into_iter().map(|(name, all)| (name.clone(), listed(all.iter(), " | "))).collect()
}

/// Says where and when real shards were measured.
fn sessions(parts: &[Found]) -> Vec<String> {
    let mut spans: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for Session { host, time, .. } in parts.iter().flat_map(|(_, part)| &part.session) {
        spans.entry(host).or_default().insert(time);
    }
    let times: BTreeSet<_> = spans.values().flatten().collect();
    let (Some(first), Some(last)) = (times.first(), times.last()) else { return Vec::new() };
    let mut notes = vec![format!(
        "These runs were measured in {} shards on {}, begun from {first} to {last}. The variants at \
         one place of the sweep shared a host and a session; different places may not have.",
        parts.len(),
        listed(spans.keys(), ", "),
    )];
    if parts.iter().any(|(_, part)| part.host != parts[0].1.host) {
        notes.push("The hosts were not alike, so compare only variants at one place.".to_owned());
    }
    notes
}

fn listed(items: impl Iterator<Item = impl ToString>, separator: &str) -> String {
    let mut items: Vec<_> = items.map(|item| item.to_string()).collect();
    if items.len() > NAMED {
        let more = items.split_off(NAMED).len();
        items.push(format!("and {more} more"));
    }
    items.join(separator)
}

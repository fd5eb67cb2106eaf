//! Saved results, put back together with their experiment where they still fit it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use flushlab_experiment::{Library, Locations, Request, Study};
use flushlab_lab::{Plan, RESULTS, Results, settings_of};
use flushlab_measure::{InputError, Place, Prepared, Record, Status, VERSION, read_document};
use flushlab_settings::Value;
use serde::Deserialize;

use super::PlotError;
use crate::files::{Saved, folder_for_plan, redraw};
use crate::report::Report;

#[derive(Debug)]
pub(super) struct Input {
    /// As it was typed.
    pub path: PathBuf,
    pub json: Vec<u8>,
    pub record: Record,
    /// Imported results have no experiment, and old ones may no longer fit theirs.
    pub results: Option<Report>,
    /// Why results that have an experiment are drawn without it.
    pub doubt: Option<String>,
}

/// What a `results.json` holds of its experiment.
#[derive(Deserialize)]
struct Recipe {
    request: Option<Request>,
    #[serde(default)]
    inputs: BTreeMap<String, String>,
}

impl Input {
    /// With `is_current`, the experiment's files are read afresh, and must still give these points.
    pub(super) fn read(
        library: &Library,
        path: &Path,
        is_current: bool,
    ) -> Result<Self, InputError> {
        let mut record = Record::read(path)?;
        if record.points.is_empty() && record.ablations.is_empty() {
            return Err(InputError::new(path.display(), "these results have no points"));
        }
        let file = if path.is_dir() { path.join(RESULTS) } else { path.to_owned() };
        let unreadable =
            |error| InputError::new(file.display(), format!("cannot read it: {error}"));
        let json = fs::read(&file).map_err(unreadable)?;
        let Recipe { request, inputs } = read_document(&file)?;
        let locations = Locations::beside(&file);
        let load = |request, inputs| {
            library.with_twin(library.reload(request, inputs)?, locations.clone())
        };
        let recorded = request.clone().map(|request| load(request, inputs));
        // The results of earlier releases hold absolute paths.
        match &recorded {
            Some(Ok(study)) => record.shorten_paths(&study.sharing.paths),
            _ => record.shorten_paths(&record.short_paths(&[])),
        }
        let mut input = Self { path: path.to_owned(), json, record, results: None, doubt: None };
        let Some((request, recorded)) = request.zip(recorded) else { return Ok(input) };
        // What the notes hold besides the caveats came from the platform.
        let mut notes = input.record.notes.clone();
        let caveats =
            recorded.as_ref().map(|study| study.shareable().caveats()).unwrap_or_default();
        notes.retain(|note| !caveats.contains(note));
        let request = request.map(|text| locations.expand(text));
        let study = if is_current { Ok(load(request.clone(), BTreeMap::new())?) } else { recorded };
        let mut study = study.map_err(|error| error.to_string());
        if let Some(study) = study.as_mut().ok().filter(|_| !is_current) {
            let record = &input.record;
            let stored = Vec::from_iter(record.points.iter().chain(&record.ablations));
            study.keep_defaults(|index, key| record.setting(stored.get(index)?, key));
        }
        match study.and_then(|study| restore(study, &input.record, &notes)) {
            Ok(results) => {
                input.record = Record { version: input.record.version, ..results.to_record() };
                input.results = Some(results);
            }
            Err(why) if is_current => {
                let cause = format!("the experiment has changed since these results: {why}");
                let help = format!("run it again: {}", request.command());
                return Err(InputError::new(file.display(), cause).with_help(help));
            }
            Err(why) => {
                input.doubt = Some(format!(
                    "{} no longer fits its experiment, whose figures, labels and verdicts are lost: {why}.",
                    path.display()
                ));
            }
        }
        Ok(input)
    }

    /// Writes what the run wrote. Figures that the experiment has lost go only if it is current.
    pub(super) fn redraw(&self, path: &Path, is_current: bool) -> Result<Saved, PlotError> {
        let results = self.results.as_ref().expect("only results with an experiment are redrawn");
        // A `results.json` names the version that ran it, which a newer one must not overwrite.
        let is_renewed = is_current && self.record.version == VERSION;
        let json = if is_renewed { results.to_json().into_bytes() } else { self.json.clone() };
        if fs::read(path.join(RESULTS)).is_ok_and(|there| there != self.json && there != json) {
            let error =
                InputError::new(format!("--out {}", path.display()), "it holds other results");
            return Err(error.with_help("name a new or empty folder with --out").into());
        }
        let folder = folder_for_plan(path, &results.plan)?;
        Ok(redraw(&folder, results, &self.record, json, is_current)?)
    }
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_files().iter().map(|file| &*file.text)
}

/// The results of a run of `study` that found `record`, or why that was no such run.
fn restore(study: Study, record: &Record, notes: &[String]) -> Result<Report, String> {
    let stored: Vec<_> = record.points.iter().chain(&record.ablations).collect();
    let points = &study.shareable().points;
    // A file whose place is no longer known is looked for in the current folder.
    let plain = |value: &Value| Locations::default().expand(&value.to_string());
    if stored.len() != points.list.len() {
        return Err(format!("they have {} points, and it has {}", stored.len(), points.list.len()));
    }
    for (index, (point, stored)) in points.list.iter().zip(&stored).enumerate() {
        let name = || points.describe(index);
        let place = (&stored.variant, &stored.case, &stored.ablation);
        if (&point.variant, &point.case, &point.ablation) != place {
            return Err(format!("they lack the point {}", name()));
        }
        // The record holds what an `auto` came to in this study.
        let resolved = settings_of(&study, point, None);
        for setting in &point.assignments {
            let (key, now) = (&setting.key, &setting.value);
            match record.setting(stored, key) {
                Some(old) if plain(old) != plain(now) && resolved.get(key) != Some(old) => {
                    return Err(format!("{key} was {old} and is now {now}, at {}", name()));
                }
                Some(old) if !texts(old).eq(texts(now)) => {
                    return Err(format!("the text of {now} is not the same, at {}", name()));
                }
                // A key that did not exist then may have its default.
                None if !matches!(setting.place, Place::Nowhere) => {
                    return Err(format!("{key} was not set and is now {now}, at {}", name()));
                }
                _ => {}
            }
        }
    }
    let prepared = stored.iter().map(|point| match point.status {
        Status::Unsupported => Err(point.reason.clone()),
        _ => Ok(Prepared::new(point.shrink.unwrap_or(1), notes.to_vec())),
    });
    let plan = Plan { study, prepared: prepared.collect(), host: record.host.clone() };
    let runs = stored.iter().map(|point| point.runs.clone());
    Ok(Report::new(Results::new(plan, runs.collect())))
}

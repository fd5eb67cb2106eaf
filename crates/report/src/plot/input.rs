//! Saved results, put back together with their experiment where they still fit it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use flushlab_experiment::{Library, Locations, Request};
use flushlab_lab::RESULTS;
use flushlab_measure::{InputError, Record, VERSION, read_document};
use serde::Deserialize;

use super::PlotError;
use crate::figures::{Layout, Samples, layouts};
use crate::files::{COMPACT, Compact, Saved, drawable, folder_for_plan, redraw};
use crate::report::Report;
use crate::restore::{platform_notes, restore};

#[derive(Debug)]
pub(super) struct Input {
    /// As it was typed.
    pub path: PathBuf,
    /// Those of the file that was read.
    pub bytes: Vec<u8>,
    /// What a compact record keeps. A `results.json` has all.
    pub samples: Option<Samples>,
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
        let file = results_in(path).unwrap_or_else(|| path.to_owned());
        let unreadable =
            |error| InputError::new(file.display(), format!("cannot read it: {error}"));
        let bytes = || fs::read(&file).map_err(unreadable);
        let (mut record, Recipe { request, inputs }, samples, bytes) = if file.ends_with(COMPACT) {
            let bytes = bytes()?;
            let Compact { record, request, inputs, samples, .. } =
                Compact::decode(&file.to_string_lossy(), &bytes)?;
            (record, Recipe { request: Some(request), inputs }, Some(samples), bytes)
        } else {
            (Record::read(path)?, read_document(&file)?, None, bytes()?)
        };
        if record.points.is_empty() && record.ablations.is_empty() {
            return Err(InputError::new(path.display(), "these results have no points"));
        }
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
        let path = path.to_owned();
        let mut input = Self { path, bytes, samples, record, results: None, doubt: None };
        let Some((request, recorded)) = request.zip(recorded) else { return Ok(input) };
        let notes = platform_notes(&input.record, recorded.as_ref().ok());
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
                    input.path.display()
                ));
            }
        }
        Ok(input)
    }

    /// Writes what the run wrote. Figures that the experiment has lost go only if it is current.
    pub(super) fn redraw(&self, path: &Path, is_current: bool) -> Result<Saved, PlotError> {
        let results = self.results.as_ref().expect("only results with an experiment are redrawn");
        let layouts = self.drawable(layouts(&results.plan.study), 0)?;
        // A `results.json` names the version that ran it, which a newer one must not overwrite.
        let json = match (&self.samples, is_current && self.record.version == VERSION) {
            (Some(_), _) => None,
            (None, true) => Some(results.to_json().into_bytes()),
            (None, false) => Some(self.bytes.clone()),
        };
        let is_other = |there: Vec<u8>| there != self.bytes && Some(there) != json;
        if results_in(path).is_some_and(|file| fs::read(file).is_ok_and(is_other)) {
            let error =
                InputError::new(format!("--out {}", path.display()), "it holds other results");
            return Err(error.with_help("name a new or empty folder with --out").into());
        }
        let folder = folder_for_plan(path, &results.plan)?;
        Ok(redraw(&folder, results, &self.record, &layouts, json, is_current)?)
    }

    /// Of `layouts`, in which its points start at `first`, those that it has the samples for.
    pub(super) fn drawable(
        &self,
        layouts: Vec<Layout>,
        first: usize,
    ) -> Result<Vec<Layout>, InputError> {
        let Some(samples) = &self.samples else { return Ok(layouts) };
        drawable(layouts, samples, first..first + self.point_count()).map_err(|cause| {
            let help = format!("run it again, and plot those results: {}", self.record.command);
            InputError::new(self.path.display(), cause).with_help(help)
        })
    }

    pub(super) fn point_count(&self) -> usize {
        self.record.points.len() + self.record.ablations.len()
    }
}

/// The file with a folder's results: all of them, or else the compact record.
pub(super) fn results_in(folder: &Path) -> Option<PathBuf> {
    [RESULTS, COMPACT].into_iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// The folder of a file of results.
pub(super) fn folder_of(file: &Path) -> Option<&Path> {
    file.parent().filter(|_| file.ends_with(RESULTS) || file.ends_with(COMPACT))
}

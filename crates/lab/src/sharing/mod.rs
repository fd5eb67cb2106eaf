//! People publish result files, so those hold no absolute path.
//!
//! A study runs with the paths that the user gave, and its errors name those. If any is absolute,
//! the study is read a second time, from copies of its files and flags with [short paths](ShortPaths).
//! Results are made from that twin, so no table, label or file name can miss the change, and the
//! copies that they record are known to load.

mod locations;
mod short_paths;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use flushlab_settings::Value;
pub(crate) use locations::Locations;
pub(crate) use short_paths::ELIDED;
pub use short_paths::ShortPaths;

use crate::input::{Assignment, BUNDLED, Files};
use crate::plan::Request;
use crate::{InputError, Lab, Measurement, Plan, Record, Study};

/// What a study's results are made from.
#[derive(Debug, Default)]
pub(crate) struct Sharing {
    pub paths: ShortPaths,
    pub locations: Locations,
    /// `None` if the study itself has no path to hide.
    twin: Option<Box<Study>>,
}

impl Lab {
    /// Gives a study its twin. `locations` are those of the short paths that it has already.
    pub(crate) fn with_twin(
        &self,
        mut study: Study,
        mut locations: Locations,
    ) -> Result<Study, InputError> {
        let values = study.text_values();
        let flags = Vec::from_iter(study.request.texts());
        let own = study.inputs.iter().filter(|(name, _)| !name.starts_with(BUNDLED));
        let (files, texts): (Vec<_>, Vec<_>) =
            own.map(|(name, text)| (&name[..], &text[..])).unzip();
        let mut paths = ShortPaths::new(&files, &values, &[&texts[..], &flags].concat());
        if paths.pairs().next().is_none() && !values.iter().any(|value| value.contains(ELIDED)) {
            study.sharing.locations = locations;
            return Ok(study);
        }
        // A path in a comment is never needed again.
        let is_needed = |path: &str| values.iter().chain(&flags).any(|text| text.contains(path));
        let needed = paths.pairs().filter(|(path, _)| is_needed(path));
        locations.0.extend(needed.map(|(path, short)| (short.clone(), path.clone())));
        locations.0.iter().for_each(|(short, path)| paths.learn(path, short));

        let shortened = |(name, text): (&String, &String)| match name.starts_with(BUNDLED) {
            true => (name.clone(), text.clone()),
            false => (paths.shorten(name), paths.shorten(text)),
        };
        let files = Files::new(&self.bundled, study.inputs.iter().map(shortened).collect());
        let twin =
            Study::load(study.request.map(|text| paths.shorten(text)), files, &self.vocabulary)?;
        study.expand_values(&locations);
        study.sharing = Sharing { paths, locations, twin: Some(Box::new(twin)) };
        Ok(study)
    }
}

impl Study {
    /// The study as its results record it.
    pub(crate) fn shareable(&self) -> &Self {
        self.sharing.twin.as_deref().unwrap_or(self)
    }

    fn text_values(&self) -> Vec<&str> {
        let points = self.whole.list.iter().chain(&self.points.list);
        let texts = points.flat_map(|point| &point.assignments).filter_map(|a| text_of(&a.value));
        BTreeSet::from_iter(texts.filter(|text| text.contains('/'))).into_iter().collect()
    }

    /// A target needs real paths, such as that of `postgres.bin`.
    fn expand_values(&mut self, locations: &Locations) {
        for assignment in self.points.list.iter_mut().flat_map(|point| &mut point.assignments) {
            if let Some(text) = text_of(&assignment.value).filter(|text| text.contains(ELIDED)) {
                let value = Value::Text(locations.expand(text));
                *assignment = Arc::new(Assignment { value, ..Assignment::clone(assignment) });
            }
        }
    }
}

impl Plan {
    /// Keeps the scratch directory out of the messages that the results record, whatever its name holds.
    pub fn hide_scratch(&mut self, scratch: &Path) {
        for path in [std::path::absolute(scratch), scratch.canonicalize()].into_iter().flatten() {
            let path = path.to_string_lossy();
            self.study
                .sharing
                .paths
                .learn(path.trim_end_matches('/'), ELIDED.trim_end_matches('/'));
        }
    }

    /// The plan as its results record it. It cannot be run.
    pub(crate) fn into_shareable(mut self) -> Self {
        if let Some(twin) = self.study.sharing.twin.take() {
            let Study { sharing, drift, .. } = std::mem::replace(&mut self.study, *twin);
            self.study.sharing = sharing;
            self.study.drift = drift;
        }
        let paths = &self.study.sharing.paths;
        for prepared in &mut self.prepared {
            match prepared {
                Ok(prepared) => paths.shorten_all(&mut prepared.notes),
                Err(reason) => paths.shorten_all([reason]),
            }
        }
        self.host = paths.shorten_facts(&self.host);
        self
    }
}

impl Request {
    /// The command of recorded results, as it would be typed in the folder that holds their files.
    pub(crate) fn relative_command(&self) -> String {
        self.map(|text| Locations::default().expand(text)).command()
    }

    pub(crate) fn map(&self, change: impl Fn(&str) -> String) -> Self {
        let all = |flags: &[String]| flags.iter().map(|flag| change(flag)).collect();
        Self {
            experiment: change(&self.experiment),
            machine: self.machine.as_deref().map(&change),
            set: all(&self.set),
            only: all(&self.only),
            ..self.clone()
        }
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        let all = [&self.experiment].into_iter().chain(&self.machine).chain(&self.set);
        all.chain(&self.only).map(String::as_str)
    }
}

impl Record {
    /// As [`Record::read`], but without the absolute paths that the results of earlier releases hold.
    ///
    /// # Errors
    /// The same.
    pub fn read_shareable(path: &Path) -> Result<Self, InputError> {
        let mut record = Self::read(path)?;
        record.shorten_paths(&record.short_paths(&[]));
        Ok(record)
    }

    /// Shortens the absolute paths in it.
    pub fn shorten_paths(&mut self, paths: &ShortPaths) {
        paths.shorten_all([&mut self.title, &mut self.baseline].into_iter().chain(&mut self.notes));
        paths.shorten_all(self.published.iter_mut().flat_map(|it| [&mut it.author, &mut it.note]));
        paths.shorten_values(&mut self.settings);
        self.command = paths.relative(&self.command);
        self.host = paths.shorten_facts(&self.host);
        for point in self.points.iter_mut().chain(&mut self.ablations) {
            paths.shorten_all([&mut point.variant, &mut point.case, &mut point.reason]);
            paths.shorten_values(&mut point.settings);
            point.runs.iter_mut().for_each(|run| paths.shorten_messages(&mut run.result));
        }
    }

    /// What shortens its paths, with those of the `files` that it was made from.
    pub fn short_paths(&self, files: &[&str]) -> ShortPaths {
        let points = || self.points.iter().chain(&self.ablations);
        let settings =
            points().flat_map(|point| point.settings.values()).chain(self.settings.values());
        let names = points().flat_map(|point| [&point.variant[..], &point.case]);
        let values = BTreeSet::from_iter(settings.filter_map(text_of).chain(names));
        ShortPaths::new(files, &Vec::from_iter(values), &[])
    }
}

impl ShortPaths {
    pub(crate) fn shorten_all<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        texts.into_iter().for_each(|text| *text = self.shorten(text));
    }

    /// A run's warnings, or why it failed.
    pub(crate) fn shorten_messages(&self, result: &mut Result<Measurement, String>) {
        match result {
            Ok(measurement) => self.shorten_all(&mut measurement.warnings),
            Err(reason) => self.shorten_all([reason]),
        }
    }

    pub(crate) fn shorten_facts(
        &self,
        host: &BTreeMap<String, String>,
    ) -> BTreeMap<String, String> {
        host.iter().map(|(name, fact)| (self.shorten(name), self.shorten(fact))).collect()
    }

    fn shorten_values(&self, settings: &mut BTreeMap<String, Value>) {
        for value in settings.values_mut() {
            if let Value::Text(text) = value {
                *text = self.shorten(text);
            }
        }
    }
}

fn text_of(value: &Value) -> Option<&str> {
    if let Value::Text(text) = value { Some(text) } else { None }
}

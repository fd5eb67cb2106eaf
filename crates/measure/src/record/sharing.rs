//! Taking the absolute paths out of a record, since people publish result files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use flushlab_settings::Value;

use crate::RunResult;
use crate::error::InputError;
use crate::measurement::Measurement;
use crate::problems::RunError;
use crate::record::{Record, ShortPaths};

impl Record {
    /// As [`Record::read`], but without the absolute paths that the results of earlier releases hold.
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
        let values = BTreeSet::from_iter(settings.filter_map(Value::as_text).chain(names));
        ShortPaths::new(files, &Vec::from_iter(values), &[])
    }
}

impl ShortPaths {
    pub fn shorten_all<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        texts.into_iter().for_each(|text| *text = self.shorten(text));
    }

    /// A run's warnings, or why it failed.
    pub fn shorten_messages(&self, result: &mut RunResult) {
        match result {
            Ok(Measurement { warnings, .. }) => {
                warnings
                    .iter_mut()
                    .for_each(|warning| *warning = self.shorten(warning.text()).into());
            }
            Err(RunError::DiskFull(reason) | RunError::Failed(reason)) => {
                self.shorten_all([reason])
            }
            Err(RunError::Cancelled) => {}
        }
    }

    pub fn shorten_facts(&self, host: &BTreeMap<String, String>) -> BTreeMap<String, String> {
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

//! What a page asks for: an experiment, and what its controls change.

use std::collections::BTreeMap;

use flushlab_experiment::{Options, Study};
use flushlab_measure::{InputError, Place};
use serde::Deserialize;

use crate::Explorer;

/// What `--set` would be given, by key.
pub(crate) type Changes = BTreeMap<String, String>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    pub setup: Setup,
    /// What it is compared with.
    pub pinned: Option<Setup>,
    /// The id of the point to look at closely.
    pub point: Option<String>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
#[serde(deny_unknown_fields)]
pub(crate) struct Setup {
    pub kind: Kind,
    pub name: String,
    /// Stands in for the experiment's file.
    pub text: Option<String>,
    #[serde(default)]
    pub set: Changes,
    #[serde(default)]
    pub quick: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Lesson,
    /// A bundled one.
    Experiment,
    /// One that the command line names.
    File,
    /// One whose text the browser has read.
    Opened,
}

impl Setup {
    pub(crate) fn of_lesson(name: &str, set: Changes) -> Self {
        Self { kind: Kind::Lesson, name: name.to_owned(), text: None, set, quick: false }
    }

    /// The key whose control the error belongs beside.
    pub(crate) fn key_at_fault(&self, error: &InputError) -> Option<&String> {
        let Place::Named(flag) = error.place() else { return None };
        self.set.keys().find(|key| flag.starts_with(&format!("--set {key}=")))
    }
}

impl Explorer {
    /// Reads a set-up as `flushlab run` would, except that no value can name a file on the disk.
    pub(crate) fn study(&self, setup: &Setup) -> Result<Study, InputError> {
        let source = self.subjects.source(&self.library, setup)?;
        let set = setup.set.iter().map(|(key, values)| format!("{key}={values}")).collect();
        let options = Options { set, quick: setup.quick, ..Options::default() };
        self.library.sealed_study(&source.reference, source.inputs, &options)
    }
}

//! What the page knows before it asks for anything: the lessons, the experiments and the keys.

use std::collections::BTreeMap;

use flushlab_measure::VERSION;
use serde_json::json;

use crate::setup::Changes;
use crate::{Explorer, lessons};

/// For each lesson, the set-ups that an export holds.
pub(crate) type Grids<'a> = BTreeMap<&'a str, Vec<Changes>>;

impl Explorer {
    /// A script that declares `CATALOG`. A page that is opened from a folder can load nothing else.
    pub(crate) fn catalog(&self, grids: Option<&Grids<'_>>) -> String {
        let entry = |name: &str, title: &str, quick| json!({ "name": name, "title": title, "quick": quick });
        let is_served = grids.is_none();
        let experiments = self.subjects.bundled_of("experiment").filter(|_| is_served);
        let files = self.subjects.files.iter();
        let catalog = json!({
            "version": VERSION,
            "lessons": self.subjects.lessons,
            "glossary": lessons::glossary(),
            "experiments": Vec::from_iter(experiments.map(|it| entry(&it.name, &it.title, true))),
            "files": Vec::from_iter(files.map(|it| entry(&it.name, &it.title, self.is_quick))),
            "keys": self.descriptions(),
            "grids": grids,
        });
        format!("var CATALOG = {catalog};\n")
    }
}

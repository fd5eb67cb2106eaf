//! What a `results.json` holds of its experiment, so that it can be run again.

use std::collections::BTreeMap;
use std::path::Path;

use flushlab_measure::{InputError, Source, VERSION, plain, read_document};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::options::Request;
use crate::sharing::Locations;
use crate::study::Study;

/// What a rerun reads back.
#[derive(Deserialize)]
pub(crate) struct Recorded {
    version: String,
    settings: BTreeMap<String, Json>,
    pub request: Request,
    pub inputs: BTreeMap<String, String>,
    /// Only the file that a cluster's tasks read has these inside it.
    pub locations: Option<Locations>,
}

impl Recorded {
    pub(crate) fn read(path: &Path) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct Origin {
            source: Source,
        }
        read_document(path).map_err(|error| match read_document(path) {
            Ok(Origin { source: Source::Imported }) => InputError::new(
                path.display(),
                "these results were imported, so they cannot be run",
            ),
            _ => error,
        })
    }

    /// Why a rerun as this study may not give the recorded numbers.
    pub(crate) fn drift(&self, study: &Study) -> Vec<String> {
        let mut drift = Vec::new();
        if self.version != VERSION {
            let old = &self.version;
            drift.push(format!(
                "The results came from flushlab {old}; this is {VERSION}, so numbers may differ."
            ));
        }
        for setting in study.shareable().points.shared() {
            let (key, value) = (&setting.key, plain(&setting.value));
            // The results of earlier releases hold absolute paths.
            let shortened = |old: &Json| old.as_str().map(|old| study.sharing.paths.shorten(old));
            let differs =
                |old: &&Json| **old != value && shortened(old).is_none_or(|old| value != old);
            if let Some(old) = self.settings.get(key).filter(differs) {
                drift.push(format!("The results record {key} = {old}; this run has {value}."));
            }
        }
        drift
    }
}

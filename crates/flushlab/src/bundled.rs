//! The experiments, machines, published tables and results that are built into the program.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use flushlab_report::Reproductions;
use include_dir::{Dir, include_dir};

/// A link to the repository's `experiments/`, which `cargo package` follows.
static EXPERIMENTS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/experiments");

/// Each experiment's `record.json.zst`, through a like link to `figures/`. `build.rs` lists them.
static RECORDS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/records.rs"));

/// The report on a full run of every bundled experiment.
pub(crate) fn reproductions() -> Reproductions {
    Reproductions::new(RECORDS)
}

/// The text of each file, by its path under `experiments/`.
pub(crate) fn files() -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    let mut folders = vec![&EXPERIMENTS];
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        files.extend(folder.files().filter_map(|file| {
            Some((file.path().to_str()?.replace('\\', "/"), file.contents_utf8()?.to_owned()))
        }));
    }
    files
}

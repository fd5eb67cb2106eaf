//! The experiments, machines and published tables that are built into the program.

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};

/// A link to the repository's `experiments/`, which `cargo package` follows.
static EXPERIMENTS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/experiments");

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
pub(crate) fn reproductions() -> flushlab_report::Reproductions {
    flushlab_report::Reproductions
}

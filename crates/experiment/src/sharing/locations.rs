//! Where the files with short paths really are, for running or redrawing results on their own host.
//!
//! On disk each is relative to the folder of the results, and in a file of its own that no reader of
//! the results needs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use flushlab_measure::{ELIDED, FORMAT, pretty, replacement, rewrite};
use serde::{Deserialize, Serialize};

/// The folder in which measurements are set aside, in numbered folders of their own.
pub const EARLIER: &str = "earlier";
const FILE: &str = ".flushlab-paths";

/// The place of each short path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Locations(pub(super) BTreeMap<String, String>);

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u64,
    paths: Locations,
}

impl Locations {
    /// Those that were saved beside a `results.json`. Results that were passed on may have none.
    pub fn beside(results: &Path) -> Self {
        let json = fs::read(results.with_file_name(FILE)).unwrap_or_default();
        let stored = serde_json::from_slice::<Stored>(&json).ok().filter(|it| it.format == FORMAT);
        stored.map(|stored| stored.paths.seen_from(results)).unwrap_or_default()
    }

    /// The name and the contents of their file in `folder`, if there are any.
    pub fn file_in(&self, folder: &Path) -> Option<(String, Vec<u8>)> {
        let stored = || Stored { format: FORMAT, paths: self.relative_to(folder) };
        (!self.is_empty()).then(|| (FILE.to_owned(), pretty(&stored()).into()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The text with each short path in full. One whose place is unknown starts from the current folder.
    pub fn expand(&self, text: &str) -> String {
        rewrite(text, ELIDED, |rest| {
            replacement(&self.0, rest).or(Some((ELIDED.len(), String::new())))
        })
    }

    pub fn relative_to(&self, folder: &Path) -> Self {
        let home = home(folder);
        self.map(|path| {
            let shared =
                home.components().zip(path.components()).take_while(|(a, b)| a == b).count();
            let up = home.components().skip(shared).map(|_| Component::ParentDir);
            up.chain(path.components().skip(shared)).collect()
        })
    }

    /// Undoes [`relative_to`](Self::relative_to) for the folder that holds `file`.
    pub fn seen_from(&self, file: &Path) -> Self {
        let home = home(&file.with_file_name("."));
        self.map(|path| {
            let up = path.components().take_while(|part| *part == Component::ParentDir).count();
            let ancestor = home.ancestors().nth(up).unwrap_or(Path::new("/"));
            ancestor.components().chain(path.components().skip(up)).collect()
        })
    }

    fn map(&self, change: impl Fn(&Path) -> PathBuf) -> Self {
        let changed = |path: &String| change(Path::new(path)).to_string_lossy().into_owned();
        Self(self.0.iter().map(|(short, path)| (short.clone(), changed(path))).collect())
    }
}

/// A folder's real path. Results that were set aside count as being where they were written.
fn home(folder: &Path) -> PathBuf {
    let mut home = PathBuf::new();
    for part in &folder.canonicalize().unwrap_or_else(|_| folder.to_owned()) {
        if home.ends_with(EARLIER) && part.to_str().is_some_and(|n| n.parse::<u64>().is_ok()) {
            home.pop();
        } else {
            home.push(part);
        }
    }
    home
}

//! Measurements cannot be had again, so those that are in the way are set aside in `earlier/N`.
//!
//! They are copied, and the copy is durable before anything is replaced. So at any moment of a
//! crash, one whole set of them exists.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flushlab_experiment::EARLIER;
use flushlab_measure::Source;
use serde::Deserialize;

use super::Folder;
use super::manifest::{MANIFEST, Manifest};

pub const RESULTS: &str = "results.json";
/// A calibrated machine, or an imported device.
pub const MACHINE_FILE: &str = "machine.toml";
pub const VALIDATION_FILE: &str = "validation.json";
/// The folders with the two sides of a validation.
pub const SIDES: [&str; 2] = ["measured", "simulated"];

impl Folder {
    /// Where the measurements are now that this folder held, if they had to make way.
    pub fn earlier(&self) -> Option<&Path> {
        self.earlier.get().map(PathBuf::as_path)
    }

    /// Where the results in a folder come from.
    pub fn source_in(path: &Path) -> Option<Source> {
        #[derive(Deserialize)]
        struct Head {
            source: Source,
        }
        let head: Head = serde_json::from_slice(&fs::read(path.join(RESULTS)).ok()?).ok()?;
        Some(head.source)
    }

    /// Whether flushlab wrote anything there that no simulation gives again.
    pub fn holds_measurements(path: &Path) -> bool {
        let listed = Manifest::read(path).unwrap_or_default();
        let has = |name: &str| listed.has(name) && path.join(name).exists();
        has(MACHINE_FILE)
            || has(VALIDATION_FILE)
            || (has(RESULTS) && Self::source_in(path) != Some(Source::Sim))
    }

    /// Copies flushlab's files, with those of a validation's sides. The caller holds the lock.
    pub fn set_aside(&self) -> io::Result<()> {
        let parent = self.path().join(EARLIER);
        // With a fixed name, what a kill leaves is used up by the next attempt.
        let partial = parent.join(".flushlab-tmp");
        let copy = || {
            fs::create_dir_all(&parent)?;
            if partial.exists() {
                fs::remove_dir_all(&partial)?;
            }
            copy_own_files(self.path(), &partial)?;
            for side in SIDES.iter().filter(|side| Self::is_ours(&self.path().join(side))) {
                copy_own_files(&self.path().join(side), &partial.join(side))?;
            }
            sync_folder(&partial);
            let place = parent.join((highest_number(&parent) + 1).to_string());
            fs::rename(&partial, &place)?;
            Ok(place)
        };
        let place = copy().inspect_err(|_: &io::Error| drop(fs::remove_dir_all(&partial)))?;
        self.note_earlier(place);
        Ok(())
    }

    /// Moves a shard's file. The shards of one earlier sweep end up together, for `merge`.
    pub(crate) fn set_shard_aside(&self, name: &str) -> io::Result<()> {
        let _lock = self.lock()?;
        let mut places = (1_u64..).map(|n| self.path().join(EARLIER).join(n.to_string()));
        let is_free = |place: &PathBuf| !Self::is_ours(place) && !place.join(name).exists();
        let place = places.find(is_free).expect("the numbers do not run out");
        fs::create_dir_all(&place)?;
        fs::rename(self.path().join(name), place.join(name))?;
        sync_folder(&place);
        self.note_earlier(place);
        Ok(())
    }

    fn note_earlier(&self, place: PathBuf) {
        sync_folder(&self.path().join(EARLIER));
        sync_folder(self.path());
        self.earlier.get_or_init(|| place);
    }
}

fn copy_own_files(from: &Path, to: &Path) -> io::Result<()> {
    let write = |name: &str, bytes: &[u8]| {
        let mut file = fs::File::create_new(to.join(name))?;
        file.write_all(bytes)?;
        file.sync_all()
    };
    // An edited file is never replaced, so it needs no copy.
    let own = Manifest::read(from)?.unchanged(from);
    fs::create_dir(to)?;
    own.names().try_for_each(|name| write(name, &fs::read(from.join(name))?))?;
    write(MANIFEST, own.to_string().as_bytes())?;
    sync_folder(to);
    Ok(())
}

fn highest_number(parent: &Path) -> u64 {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    numbers.max().unwrap_or(0).into()
}

/// Some network filesystems cannot sync a folder, which is no reason to lose a run's results.
fn sync_folder(path: &Path) {
    fs::File::open(path).and_then(|folder| folder.sync_all()).ok();
}

//! An output folder, in which flushlab replaces its own files and nobody else's.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::InputError;

/// Lists the files that flushlab wrote, a name a line, under a line that gives the format.
const MANIFEST: &str = ".flushlab-files";
const MANIFEST_HEADING: &str = "flushlab files, format 1";
/// Locked while files are replaced, so that of two runs one leaves all its files.
const LOCK: &str = ".flushlab-lock";

/// A folder that has been found fit for results.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
}

impl Folder {
    /// Creates the folder, and checks that these files can be written without loss.
    pub(crate) fn open(path: &Path, names: &[String]) -> Result<Self, InputError> {
        let folder = Self { path: path.to_owned() };
        let check = || {
            fs::create_dir_all(path)?;
            let _lock = folder.lock()?;
            folder.refuse_foreign(names.iter())?;
            tempfile::tempfile_in(path).map(drop)
        };
        check().map_err(|error| Self::unfit(path, &error))?;
        Ok(folder)
    }

    /// Makes a folder ready for files of these names, which are not an experiment's results.
    ///
    /// # Errors
    /// As [`Folder::for_plan`], and if it holds results, which the files would replace.
    pub fn for_files(path: &Path, names: &[String]) -> Result<Self, InputError> {
        if ["results.json", "index.html"].iter().any(|name| path.join(name).exists()) {
            let error = InputError::new(format!("--out {}", path.display()), "it holds results");
            return Err(error.with_help("name another folder, such as one inside it"));
        }
        Self::open(path, names)
    }

    /// Makes these, by name, flushlab's only files in the folder.
    ///
    /// # Errors
    /// Those of the filesystem.
    pub fn save_files(&self, files: &[(String, Vec<u8>)]) -> io::Result<()> {
        self.replace(files)
    }

    pub(crate) fn unfit(path: &Path, error: &io::Error) -> InputError {
        InputError::new(
            format!("--out {}", path.display()),
            format!("cannot write results: {error}"),
        )
        .with_help("name a new or empty folder with --out")
    }

    /// Whether flushlab has written results there.
    pub(crate) fn is_ours(path: &Path) -> bool {
        path.join(MANIFEST).is_file()
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes these flushlab's only files in the folder. Each appears whole or not at all, and none
    /// appears until all are on disk, so a full disk leaves the earlier results as they were.
    pub(crate) fn replace(&self, files: &[(String, Vec<u8>)]) -> io::Result<()> {
        // A figure of an earlier run would pass for one of this run.
        self.update(files, &|_| true)
    }

    /// As [`replace`](Self::replace), but of flushlab's other files only the outdated ones go.
    pub(crate) fn update(
        &self,
        files: &[(String, Vec<u8>)],
        is_outdated: &dyn Fn(&str) -> bool,
    ) -> io::Result<()> {
        fs::create_dir_all(&self.path)?;
        let _lock = self.lock()?;
        let old = self.refuse_foreign(files.iter().map(|(name, _)| name))?;
        let new: BTreeSet<String> = files.iter().map(|(name, _)| name.clone()).collect();
        let publish = || {
            files.iter().try_for_each(|(name, bytes)| self.stage(name, bytes))?;
            self.write_manifest(old.union(&new))?;
            new.iter().try_for_each(|name| fs::rename(self.temporary(name), self.path.join(name)))
        };
        publish().inspect_err(|_| {
            for name in new.iter().map(String::as_str).chain([MANIFEST]) {
                fs::remove_file(self.temporary(name)).ok();
            }
        })?;
        let (stale, kept): (Vec<_>, Vec<_>) =
            old.difference(&new).partition(|old| is_outdated(old));
        for stale in stale.into_iter().map(|name| self.path.join(name)).filter(|p| p.is_file()) {
            fs::remove_file(stale)?;
        }
        self.write_manifest(new.iter().chain(kept))
    }

    /// Writes one file, whole or not at all, that is not listed among the results.
    pub(crate) fn put(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let _lock = self.lock()?;
        self.stage(name, bytes)
            .and_then(|()| fs::rename(self.temporary(name), self.path.join(name)))
            .inspect_err(|_| drop(fs::remove_file(self.temporary(name))))
    }

    /// Waits for other writers. The system ends the lock with its process, so none goes stale.
    fn lock(&self) -> io::Result<fs::File> {
        let file = fs::File::options().append(true).create(true).open(self.path.join(LOCK))?;
        // Some cluster filesystems have no locks, which is no reason to lose a run's results.
        file.lock().ok();
        Ok(file)
    }

    /// Returns the names that are flushlab's.
    fn refuse_foreign<'a>(
        &self,
        names: impl Iterator<Item = &'a String>,
    ) -> io::Result<BTreeSet<String>> {
        let ours = self.read_manifest()?;
        for name in names {
            let existing = self.path.join(name).symlink_metadata();
            if existing.is_ok_and(|metadata| !metadata.is_file() || !ours.contains(name)) {
                return Err(io::Error::other(format!(
                    "{name} is there, and flushlab did not write it"
                )));
            }
        }
        Ok(ours)
    }

    fn read_manifest(&self) -> io::Result<BTreeSet<String>> {
        let text = match fs::read_to_string(self.path.join(MANIFEST)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeSet::new()),
            text => text?,
        };
        let mut lines = text.lines();
        if lines.next() != Some(MANIFEST_HEADING) {
            return Err(io::Error::other(format!(
                "{MANIFEST} is damaged, or from a newer flushlab"
            )));
        }
        let is_in_folder =
            |name: &&str| Path::new(name).file_name().is_some_and(|last| last == *name);
        Ok(lines.filter(is_in_folder).map(str::to_owned).collect())
    }

    fn write_manifest<'a>(&self, names: impl Iterator<Item = &'a String>) -> io::Result<()> {
        let text = names.fold(format!("{MANIFEST_HEADING}\n"), |text, name| text + name + "\n");
        self.stage(MANIFEST, text.as_bytes())?;
        fs::rename(self.temporary(MANIFEST), self.path.join(MANIFEST))
    }

    fn stage(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file = fs::File::create(self.temporary(name))?;
        file.write_all(bytes)?;
        file.sync_all()
    }

    /// With a fixed name, what a kill leaves is used up by the next attempt.
    fn temporary(&self, name: &str) -> PathBuf {
        self.path.join(format!(".{name}.flushlab-tmp"))
    }
}

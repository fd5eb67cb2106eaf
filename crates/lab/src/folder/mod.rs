//! An output folder, in which flushlab replaces its own files and nobody else's.

mod earlier;
mod manifest;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use earlier::{MACHINE_FILE, RESULTS, SIDES, VALIDATION_FILE};
use flushlab_measure::InputError;
use manifest::{MANIFEST, Manifest};

/// Locked while files are replaced, so that of two runs one leaves all its files.
const LOCK: &str = ".flushlab-lock";

/// A folder that has been found fit for results.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    earlier: OnceLock<PathBuf>,
}

impl Folder {
    /// Creates the folder, and checks that these files can be written without loss.
    pub fn open(path: &Path, names: &[String]) -> Result<Self, InputError> {
        let folder = Self { path: path.to_owned(), earlier: OnceLock::new() };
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
    /// If a file of somebody else's is in the way, or if it holds results, which the files would replace.
    pub fn for_files(path: &Path, names: &[String]) -> Result<Self, InputError> {
        let has_results =
            ["results.json", "index.html"].iter().any(|name| path.join(name).exists());
        if has_results || Self::holds_measurements(path) {
            return Err(Self::taken(path, "it holds results"));
        }
        Self::open(path, names)
    }

    /// Adds these files, by name.
    pub fn save_files(&self, files: &[(String, Vec<u8>)]) -> io::Result<()> {
        self.update(files, &|_| false)
    }

    pub fn taken(path: &Path, cause: &str) -> InputError {
        let error = InputError::new(format!("--out {}", path.display()), cause);
        error.with_help("name another folder, such as one inside it")
    }

    pub(crate) fn unfit(path: &Path, error: &io::Error) -> InputError {
        InputError::new(
            format!("--out {}", path.display()),
            format!("cannot write results: {error}"),
        )
        .with_help("name a new or empty folder with --out")
    }

    /// Whether flushlab has written results there.
    pub fn is_ours(path: &Path) -> bool {
        path.join(MANIFEST).is_file()
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes these flushlab's only files in the folder. Each appears whole or not at all, and none
    /// appears until all are on disk, so a full disk leaves the earlier results as they were.
    /// Measurements that are in the way are set aside first.
    pub fn replace(&self, files: &[(String, Vec<u8>)]) -> io::Result<()> {
        let (_lock, old) = self.lock_for(files)?;
        if Self::holds_measurements(&self.path) && old != Manifest::of(files) {
            self.set_aside()?;
        }
        // A figure of an earlier run would pass for one of this run.
        self.publish(&old, files, &|_| true)
    }

    /// As [`replace`](Self::replace), but of flushlab's other files only the outdated ones go, and
    /// nothing is set aside.
    pub fn update(
        &self,
        files: &[(String, Vec<u8>)],
        is_outdated: &dyn Fn(&str) -> bool,
    ) -> io::Result<()> {
        let (_lock, old) = self.lock_for(files)?;
        self.publish(&old, files, is_outdated)
    }

    /// Takes the lock to write these files, and returns it with the list of flushlab's present ones.
    fn lock_for(&self, files: &[(String, Vec<u8>)]) -> io::Result<(fs::File, Manifest)> {
        fs::create_dir_all(&self.path)?;
        let lock = self.lock()?;
        Ok((lock, self.refuse_foreign(files.iter().map(|(name, _)| name))?))
    }

    fn publish(
        &self,
        old: &Manifest,
        files: &[(String, Vec<u8>)],
        is_outdated: &dyn Fn(&str) -> bool,
    ) -> io::Result<()> {
        let new = Manifest::of(files);
        let publish = || {
            files.iter().try_for_each(|(name, bytes)| self.stage(name, bytes))?;
            // After a kill, each file is the old one or the new one.
            self.write_manifest(&old.and(&new))?;
            new.names().try_for_each(|name| fs::rename(self.temporary(name), self.path.join(name)))
        };
        publish().inspect_err(|_| {
            for name in new.names().chain([MANIFEST]) {
                fs::remove_file(self.temporary(name)).ok();
            }
        })?;
        let stale = Vec::from_iter(old.names().filter(|name| !new.has(name) && is_outdated(name)));
        stale.iter().try_for_each(|name| fs::remove_file(self.path.join(name)))?;
        self.write_manifest(&old.only(|name| !new.has(name) && !stale.contains(&name)).and(&new))
    }

    /// Writes one file, whole or not at all, that is not listed among the results.
    pub(crate) fn put(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let _lock = self.lock()?;
        self.stage(name, bytes)
            .and_then(|()| fs::rename(self.temporary(name), self.path.join(name)))
            .inspect_err(|_| drop(fs::remove_file(self.temporary(name))))
    }

    /// Waits for other writers. The system ends the lock with its process, so none goes stale.
    pub fn lock(&self) -> io::Result<fs::File> {
        let file = fs::File::options().append(true).create(true).open(self.path.join(LOCK))?;
        // Some cluster filesystems have no locks, which is no reason to lose a run's results.
        file.lock().ok();
        Ok(file)
    }

    /// Returns the files that are as flushlab wrote them.
    fn refuse_foreign<'a>(&self, names: impl Iterator<Item = &'a String>) -> io::Result<Manifest> {
        let listed = Manifest::read(&self.path)?;
        let ours = listed.unchanged(&self.path);
        for name in names.filter(|name| !ours.has(name)) {
            if self.path.join(name).symlink_metadata().is_ok() {
                return Err(io::Error::other(match listed.has(name) {
                    true => format!("{name} has changed since flushlab wrote it; move it away"),
                    false => format!("{name} is there, and flushlab did not write it"),
                }));
            }
        }
        Ok(ours)
    }

    fn write_manifest(&self, manifest: &Manifest) -> io::Result<()> {
        self.stage(MANIFEST, manifest.to_string().as_bytes())?;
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

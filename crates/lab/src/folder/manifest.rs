//! The list of the files that flushlab wrote in a folder.
//!
//! Under a line that gives the format, each line has a name and, after tabs, the digests that the
//! file may have. So a file that somebody has edited or replaced is no longer flushlab's. A name
//! without a digest goes by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fmt, fs, io};

use sha2::{Digest, Sha256};

pub(super) const MANIFEST: &str = ".flushlab-files";
const HEADING: &str = "flushlab files, format 1";

#[derive(Clone, Default, PartialEq)]
pub(super) struct Manifest(BTreeMap<String, BTreeSet<String>>);

impl Manifest {
    pub(super) fn of(files: &[(String, Vec<u8>)]) -> Self {
        Self(files.iter().map(|(name, bytes)| (name.clone(), [digest(bytes)].into())).collect())
    }

    pub(super) fn read(folder: &Path) -> io::Result<Self> {
        let text = match fs::read_to_string(folder.join(MANIFEST)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            text => text?,
        };
        let mut lines = text.lines();
        if lines.next() != Some(HEADING) {
            return Err(io::Error::other(format!(
                "{MANIFEST} is damaged, or from a newer flushlab"
            )));
        }
        let entry = |line: &str| {
            let mut fields = line.split('\t').map(str::to_owned);
            let is_in_folder =
                |name: &String| Path::new(name).file_name().is_some_and(|last| last == &name[..]);
            Some((fields.next().filter(is_in_folder)?, fields.collect()))
        };
        Ok(Self(lines.filter_map(entry).collect()))
    }

    /// Those that are in `folder` as they are listed, each with its present digest.
    pub(super) fn unchanged(&self, folder: &Path) -> Self {
        let present = |(name, listed): (&String, &BTreeSet<String>)| {
            let path = folder.join(name);
            path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
            let found = digest(&fs::read(path).ok()?);
            (listed.is_empty() || listed.contains(&found)).then(|| (name.clone(), [found].into()))
        };
        Self(self.0.iter().filter_map(present).collect())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        let mut kept = self.clone();
        kept.0.retain(|name, _| keep(name));
        kept
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        let mut both = self.clone();
        for (name, digests) in &other.0 {
            both.0.entry(name.clone()).or_default().extend(digests.iter().cloned());
        }
        both
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADING}")?;
        self.0.iter().try_for_each(|(name, digests)| {
            writeln!(
                f,
                "{}",
                digests.iter().fold(name.clone(), |line, digest| line + "\t" + digest)
            )
        })
    }
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

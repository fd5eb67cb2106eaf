//! An experiment file that gives a study's points without any flag.

use std::fs;
use std::path::Path;

use flushlab_measure::{BUNDLED, InputError, InputFile, Place};
use toml_edit::{Array, DocumentMut, table, value};

use crate::options::flag_entry;
use crate::study::Study;

impl Study {
    /// The experiment's text, with `--quick` and each `--set` written into its `[flags]`.
    pub fn standalone_file(&self) -> Result<String, InputError> {
        let InputFile { name, text } = &*self.experiment.file;
        let mut text = text.clone();
        if name.starts_with(BUNDLED) {
            // The copy has no scripts beside it.
            for script in self.scripts.iter().filter_map(|script| script.strip_prefix(BUNDLED)) {
                text = text.replace(&format!("\"{script}"), &format!("\"{BUNDLED}{script}"));
            }
        }
        let unfit = |error: toml_edit::TomlError| Place::named(name).error(error.message());
        let mut document: DocumentMut = text.parse().map_err(unfit)?;
        document.retain(|section, _| !section.eq_ignore_ascii_case("flags"));
        let mut set = table();
        for axis in &self.experiment.flags.set {
            set[&axis.key] =
                value(Array::from_iter(axis.values.iter().map(|one| one.value.to_string())));
        }
        for flag in &self.request.set {
            let entry = flag_entry("--set", flag)?;
            let values =
                entry.node.items().iter().map(|item| Ok(self.seen_from_file(item.text()?)));
            set[&entry.name] = value(values.collect::<Result<Array, InputError>>()?);
        }
        let mut flags = table();
        if self.request.quick {
            flags["quick"] = value(true);
        }
        if !set.as_table().is_some_and(|set| set.is_empty()) {
            flags["set"] = set;
        }
        if let Some(flags) = flags.into_table().ok().filter(|flags| !flags.is_empty()) {
            document["flags"] = flags.into();
        }
        Ok(document.to_string())
    }

    /// A flag's paths start from the current folder, and a file's from its own.
    fn seen_from_file(&self, value: &str) -> String {
        const AROUND_PATHS: [char; 4] = ['[', ']', ',', '@'];
        let moved = |path: &str| {
            self.inputs.get(path).filter(|_| !path.starts_with(BUNDLED))?;
            let folder =
                Path::new(&self.experiment.file.name).parent().filter(|it| *it != Path::new(""))?;
            let moved =
                pathdiff::diff_paths(fs::canonicalize(path).ok()?, fs::canonicalize(folder).ok()?)?;
            // A bare name could be taken for a bundled name.
            Some(Path::new(".").join(moved).to_str()?.to_owned())
        };
        let part = |part: &str| {
            let path = part.trim_end_matches(AROUND_PATHS).trim();
            moved(path).map_or(part.to_owned(), |moved| part.replacen(path, &moved, 1))
        };
        value.split_inclusive(AROUND_PATHS).map(part).collect()
    }
}

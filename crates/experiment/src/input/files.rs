//! Finds a file by bundled name or by path, and remembers what was read for `results.json`.

use flushlab_measure::BUNDLED;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flushlab_measure::{ELIDED, InputError, InputFile, Place, plain_lines, read_text, same_name};

use crate::limits;

/// The files that one study reads.
pub(crate) struct Files<'a> {
    bundled: &'a BTreeMap<String, String>,
    /// Copies out of a `results.json`. They stand in for files that have since changed or gone.
    recorded: BTreeMap<String, String>,
    /// Whether only those and the bundled files exist. The disk is then never asked.
    is_sealed: bool,
    read: BTreeMap<String, Arc<InputFile>>,
    /// The names of those that are scripts or set-ups.
    pub scripts: BTreeSet<String>,
}

/// The kinds of file that have a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// An experiment.
    Experiment,
    /// A machine.
    Machine,
    /// A processor that a machine names.
    Processor,
    /// A device that a machine names.
    Device,
    /// A published table in a file of its own.
    Published,
}

impl FileKind {
    pub(crate) const ALL: [Self; 5] =
        [Self::Experiment, Self::Machine, Self::Processor, Self::Device, Self::Published];

    fn folder(self) -> &'static str {
        match self {
            Self::Experiment => "",
            Self::Machine => "machines/",
            Self::Processor => "machines/processors/",
            Self::Device => "machines/devices/",
            Self::Published => "published/",
        }
    }

    fn usage(self) -> &'static str {
        match self {
            Self::Experiment => "an experiment is run with `flushlab run NAME`",
            Self::Machine => "a machine goes in `machine` or --machine",
            Self::Processor => "a processor goes in hardware.cpu.model",
            Self::Device => {
                "a device goes in hardware.wal_device.model or hardware.data_device.model"
            }
            Self::Published => "a published table goes in the `table` of a [[published]]",
        }
    }

    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Experiment => "experiment",
            Self::Machine => "machine",
            Self::Processor => "processor",
            Self::Device => "device",
            Self::Published => "published table",
        }
    }
}

impl<'a> Files<'a> {
    pub(crate) fn new(
        bundled: &'a BTreeMap<String, String>,
        recorded: BTreeMap<String, String>,
    ) -> Self {
        Self {
            bundled,
            recorded,
            is_sealed: false,
            read: BTreeMap::new(),
            scripts: BTreeSet::new(),
        }
    }

    pub(crate) fn sealed(self) -> Self {
        Self { is_sealed: true, ..self }
    }

    /// The bundled names of one kind.
    pub(crate) fn names(&self, kind: FileKind) -> Vec<String> {
        let recorded = self.recorded.keys().filter_map(|name| name.strip_prefix(BUNDLED));
        let mut names: Vec<String> = (self.bundled.keys().map(String::as_str).chain(recorded))
            .filter_map(|path| path.strip_prefix(kind.folder())?.strip_suffix(".toml"))
            .filter(|name| !name.contains('/'))
            .map(str::to_owned)
            .collect();
        names.sort();
        names.dedup();
        names
    }

    /// Opens what `reference` names: a bundled file, or a path from the file in which it stands.
    pub(crate) fn open(
        &mut self,
        kind: FileKind,
        reference: &str,
        place: &Place,
    ) -> Result<Arc<InputFile>, InputError> {
        self.open_as(kind, reference, place, |_| None)
    }

    /// The same, where `convert` may give the text that stands for a file of another kind.
    pub(crate) fn open_as(
        &mut self,
        kind: FileKind,
        reference: &str,
        place: &Place,
        convert: impl FnOnce(&Path) -> Option<Result<String, String>>,
    ) -> Result<Arc<InputFile>, InputError> {
        let name = self.locate(kind, reference.trim(), place)?;
        self.load(name, kind.noun(), place, convert)
    }

    /// Opens a script or a set-up. Those of a bundled file are bundled too.
    pub(super) fn open_script(
        &mut self,
        reference: &str,
        place: &Place,
    ) -> Result<Arc<InputFile>, InputError> {
        let name = match place {
            _ if reference.starts_with(BUNDLED) => reference.to_owned(),
            Place::Span(file, _) if file.name.starts_with(BUNDLED) => {
                format!("{BUNDLED}{reference}")
            }
            _ => beside(place, reference).to_string_lossy().into_owned(),
        };
        self.scripts.insert(name.clone());
        self.load(name, "SQL", place, |_| None)
    }

    fn load(
        &mut self,
        name: String,
        noun: &str,
        place: &Place,
        convert: impl FnOnce(&Path) -> Option<Result<String, String>>,
    ) -> Result<Arc<InputFile>, InputError> {
        if let Some(file) = self.read.get(&name) {
            return Ok(file.clone());
        }
        let bundled = || self.bundled.get(name.strip_prefix(BUNDLED)?);
        let text = match self.recorded.get(&name).or_else(bundled) {
            Some(text) => plain_lines(text),
            None if self.is_sealed => {
                let cause = format!("the {noun} file {name} was not named on the command line");
                let help = "name an experiment that uses it: flushlab serve FILE";
                return Err(place.error(cause).with_help(help));
            }
            None => convert(Path::new(&name))
                .unwrap_or_else(|| read_text(Path::new(&name), limits::FILE_BYTES))
                .map_err(|cause| {
                    place.error(format!("cannot read the {noun} file {name}: {cause}"))
                })?,
        };
        let file = Arc::new(InputFile { name: name.clone(), text });
        self.read.insert(name, file.clone());
        Ok(file)
    }

    fn locate(&self, kind: FileKind, reference: &str, place: &Place) -> Result<String, InputError> {
        let names = self.names(kind);
        if let Some(name) = names.iter().find(|name| same_name(name, reference)) {
            return Ok(format!("{BUNDLED}{}{name}.toml", kind.folder()));
        }
        let path = beside(place, reference);
        let name = path.to_string_lossy().into_owned();
        let is_path = reference.contains(['/', '\\'])
            || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        let has_results = || kind == FileKind::Published && path.join("results.json").is_file();
        let is_on_disk = !self.is_sealed && (path.is_file() || has_results());
        if is_path || self.recorded.contains_key(&name) || is_on_disk {
            return Ok(name);
        }
        let holds =
            |other: &FileKind| self.names(*other).iter().any(|name| same_name(name, reference));
        if let Some(other) = FileKind::ALL.into_iter().find(holds) {
            let cause =
                format!("`{reference}` is a bundled {}, and no {}", other.noun(), kind.noun());
            return Err(place.error(cause).with_help(other.usage()));
        }
        let cause = format!("there is no {} or file called `{reference}`", kind.noun());
        Err(place.error(cause).suggesting(reference, names))
    }

    /// The text of everything opened so far, by name.
    pub(crate) fn into_record(self) -> BTreeMap<String, String> {
        self.read.into_iter().map(|(name, file)| (name, file.text.clone())).collect()
    }
}

/// A path starts from the file that names it, or else from the current folder.
fn beside(place: &Place, reference: &str) -> PathBuf {
    let folder = match place {
        // It stands for an absolute path.
        _ if reference.starts_with(ELIDED) => None,
        Place::Span(file, _) => Path::new(&file.name).parent(),
        _ => None,
    };
    folder.unwrap_or(Path::new("")).join(reference)
}

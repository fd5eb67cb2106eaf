//! Finds a file by bundled name or by path, and remembers what was read for `results.json`.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::error::{InputError, Place, same_name};
use crate::limits;
use crate::sharing::ELIDED;

/// What the names of bundled files start with, in messages and in results.
pub(crate) const BUNDLED: &str = "bundled:";

/// The files that one study reads.
pub(crate) struct Files<'a> {
    bundled: &'a BTreeMap<String, String>,
    /// Copies out of a `results.json`. They stand in for files that have since changed or gone.
    recorded: BTreeMap<String, String>,
    read: BTreeMap<String, Arc<File>>,
}

/// A file's text, with plain line ends and no byte-order mark.
#[derive(Debug)]
pub(crate) struct File {
    pub name: String,
    pub text: String,
}

/// A kind of file, and so a folder of the bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shelf {
    Experiment,
    Machine,
    Device,
    Published,
}

impl Shelf {
    pub(crate) const ALL: [Self; 4] =
        [Self::Experiment, Self::Machine, Self::Device, Self::Published];

    fn folder(self) -> &'static str {
        match self {
            Self::Experiment => "",
            Self::Machine => "machines/",
            Self::Device => "machines/devices/",
            Self::Published => "published/",
        }
    }

    fn usage(self) -> &'static str {
        match self {
            Self::Experiment => "an experiment is run with `flushlab run NAME`",
            Self::Machine => "a machine goes in `machine` or --machine",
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
        Self { bundled, recorded, read: BTreeMap::new() }
    }

    /// The bundled names of one kind.
    pub(crate) fn names(&self, shelf: Shelf) -> Vec<String> {
        let recorded = self.recorded.keys().filter_map(|name| name.strip_prefix(BUNDLED));
        let mut names: Vec<String> = (self.bundled.keys().map(String::as_str).chain(recorded))
            .filter_map(|path| path.strip_prefix(shelf.folder())?.strip_suffix(".toml"))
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
        shelf: Shelf,
        reference: &str,
        place: &Place,
    ) -> Result<Arc<File>, InputError> {
        self.open_as(shelf, reference, place, |_| None)
    }

    /// The same, where `convert` may give the text that stands for a file of another kind.
    pub(crate) fn open_as(
        &mut self,
        shelf: Shelf,
        reference: &str,
        place: &Place,
        convert: impl FnOnce(&Path) -> Option<Result<String, String>>,
    ) -> Result<Arc<File>, InputError> {
        let name = self.locate(shelf, reference.trim(), place)?;
        if let Some(file) = self.read.get(&name) {
            return Ok(file.clone());
        }
        let bundled = || self.bundled.get(name.strip_prefix(BUNDLED)?);
        let text = match self.recorded.get(&name).or_else(bundled) {
            Some(text) => plain_lines(text),
            None => convert(Path::new(&name))
                .unwrap_or_else(|| read_text(Path::new(&name), limits::FILE_BYTES))
                .map_err(|cause| {
                    place.error(format!("cannot read the {} file {name}: {cause}", shelf.noun()))
                })?,
        };
        let file = Arc::new(File { name: name.clone(), text });
        self.read.insert(name, file.clone());
        Ok(file)
    }

    fn locate(&self, shelf: Shelf, reference: &str, place: &Place) -> Result<String, InputError> {
        let names = self.names(shelf);
        if let Some(name) = names.iter().find(|name| same_name(name, reference)) {
            return Ok(format!("{BUNDLED}{}{name}.toml", shelf.folder()));
        }
        let folder = match place {
            // It stands for an absolute path.
            _ if reference.starts_with(ELIDED) => None,
            Place::Span(file, _) => Path::new(&file.name).parent(),
            _ => None,
        };
        let path = folder.unwrap_or(Path::new("")).join(reference);
        let name = path.to_string_lossy().into_owned();
        let is_path = reference.contains(['/', '\\'])
            || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        let has_results = shelf == Shelf::Published && path.join("results.json").is_file();
        if is_path || self.recorded.contains_key(&name) || path.is_file() || has_results {
            return Ok(name);
        }
        let holds =
            |other: &Shelf| self.names(*other).iter().any(|name| same_name(name, reference));
        if let Some(other) = Shelf::ALL.into_iter().find(holds) {
            let cause =
                format!("`{reference}` is a bundled {}, and no {}", other.noun(), shelf.noun());
            return Err(place.error(cause).with_help(other.usage()));
        }
        let cause = format!("there is no {} or file called `{reference}`", shelf.noun());
        Err(place.error(cause).suggesting(reference, names))
    }

    /// The text of everything opened so far, by name.
    pub(crate) fn into_record(self) -> BTreeMap<String, String> {
        self.read.into_iter().map(|(name, file)| (name, file.text.clone())).collect()
    }
}

impl File {
    /// The name without folder or extension.
    pub(crate) fn stem(&self) -> String {
        let path = Path::new(self.name.strip_prefix(BUNDLED).unwrap_or(&self.name));
        path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// Reads text as editors save it: UTF-8 or UTF-16, with any line ends. An error is the cause.
pub(crate) fn read_text(path: &Path, limit: u64) -> Result<String, String> {
    let too_large = || format!("it is larger than the limit of {} MiB", limit >> 20);
    let file = std::fs::File::open(path).map_err(|error| error.to_string())?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > limit) {
        return Err(too_large());
    }
    // A pipe has no length to check beforehand.
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > limit {
        return Err(too_large());
    }
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| "it is not valid UTF-16".to_owned())
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let good = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = good.iter().filter(|&&byte| byte == b'\n').count() + 1;
            format!("line {line} is not UTF-8 text; save the file as UTF-8")
        })?,
    };
    Ok(plain_lines(&text))
}

fn plain_lines(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

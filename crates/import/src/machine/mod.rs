//! The machine file that `lscpu`'s output gives.

mod identity;
mod lscpu;
mod server;

use std::fmt::{self, Write};

use flushlab_measure::{InputError, plain};
use flushlab_settings::{Provenance, Value};
pub use identity::{CpuIdentity, ProcessorMatch, processor_model};
use lscpu::Listing;
use serde_json::{Value as Json, json};
use server::Server;

use crate::run::Settings;
use crate::{Context, Text};

const MODEL: &str = "cpu.model";

/// What a machine needs and lscpu may not say, and what stands in until the file has it.
const NEEDED: [(&str, &str); 10] = [
    ("cpu.ghz", "the base clock; the processor file's is used"),
    ("cpu.all_core_ghz", "the clock with all cores busy; it is scaled from the processor file's"),
    ("cpu.turbo_ghz", "the highest clock; it is scaled from the processor file's"),
    ("cpu.l2_size", "a core's L2; the processor file's is used"),
    ("cpu.l3_size", "a socket's L3; it is scaled from the processor file's"),
    ("cpu.cores_per_l3", "the cores that share an L3; the processor file's number is used"),
    ("memory.size", "the memory; the default is used"),
    ("kernel.scheduler", "`eevdf` from Linux 6.6; the default is `cfs`"),
    ("data_device.model", "the tables' drive; the default is used"),
    ("wal_device.model", "the WAL's drive, or `shared`; the default is used"),
];

/// A machine's processors, from one output of lscpu.
#[derive(Debug)]
pub(super) struct Machine {
    pub file: String,
    title: String,
    /// Sorted by section.
    constants: Vec<Constant>,
    /// Whether other files measure the WAL's device.
    pub has_wal_device: bool,
}

#[derive(Debug)]
struct Constant {
    /// Without `hardware.`.
    key: String,
    value: Value,
    provenance: Provenance,
    note: String,
}

impl Constant {
    fn new(key: &str, value: Value, provenance: Provenance, note: String) -> Self {
        Self { key: key.to_owned(), value, provenance, note }
    }

    fn section_and_name(&self) -> (&str, &str) {
        self.key.split_once('.').unwrap_or_default()
    }
}

impl Machine {
    /// `None` if the file has no output of lscpu. The `hardware.*` keys of `given` win.
    pub(super) fn read(
        file: &Text,
        given: &Settings,
        context: &mut Context<'_>,
    ) -> Result<Option<Self>, InputError> {
        let Some(listing) = Listing::read(file)? else { return Ok(None) };
        let has_model = given.contains_key(&format!("hardware.{MODEL}"));
        let Server { mut constants, warnings, .. } = Server::describe(&listing, has_model)?;
        for (key, value) in given {
            let Some(key) = key.strip_prefix("hardware.") else { continue };
            constants.retain(|constant| constant.key != key);
            let note = "given with --set".to_owned();
            constants.push(Constant::new(key, value.clone(), Provenance::Assumed, note));
        }
        for Constant { key, value, note, .. } in &constants {
            let name = format!("hardware.{key}");
            if let Some(key) = context.keys.iter().find(|key| key.name() == name) {
                key.parse(&value.to_string())
                    .map_err(|error| InputError::new(&file.name, format!("{error} ({note})")))?;
            }
        }
        constants.sort_by(|one, other| one.section_and_name().0.cmp(other.section_and_name().0));
        context.warnings.extend(warnings);
        let title = listing.get(&["Model name"]).map_or(&file.name, |field| &field.value).clone();
        Ok(Some(Self { file: file.name.clone(), title, constants, has_wal_device: false }))
    }

    /// The machine file, without a measured device's section.
    pub(super) fn to_toml(&self) -> String {
        let mut text = format!(
            "format = 1\ntitle = {}\ndescription = {}\n\n# lscpu does not tell these:\n",
            quoted(&self.title),
            quoted(&format!("Imported from lscpu's output in {}.", self.file))
        );
        text.extend(self.missing().map(|(key, meaning)| format!("#   {key}: {meaning}\n")));
        let is_together =
            |a: &Constant, b: &Constant| a.section_and_name().0 == b.section_and_name().0;
        for section in self.constants.chunk_by(is_together) {
            writeln!(text, "\n[{}]", section[0].section_and_name().0).expect("it is a string");
            for constant in section {
                let (name, mark) = (constant.section_and_name().1, constant.provenance.name());
                let value = match plain(&constant.value) {
                    Json::String(value) => quoted(&value).to_string(),
                    value => value.to_string(),
                };
                writeln!(
                    text,
                    "{name} = {{ value = {value}, {mark} = {} }}",
                    quoted(&constant.note)
                )
                .expect("it is a string");
            }
        }
        text
    }

    pub(super) fn to_json(&self) -> Json {
        let constants = self.constants.iter().map(|Constant { key, value, provenance, note }| {
            let key = format!("hardware.{key}");
            json!({ "key": key, "value": plain(value), "provenance": provenance, "note": note })
        });
        json!({
            "title": self.title,
            "constants": Vec::from_iter(constants),
            "missing": Vec::from_iter(self.missing().map(|(key, _)| format!("hardware.{key}"))),
        })
    }

    /// Whether `--set` gives a key of the WAL's device.
    pub(super) fn sets_wal_device(&self) -> bool {
        self.constants.iter().any(|constant| constant.section_and_name().0 == "wal_device")
    }

    fn missing(&self) -> impl Iterator<Item = (&str, &str)> {
        NEEDED.into_iter().filter(|(key, _)| {
            let is_measured = self.has_wal_device && key.starts_with("wal_device.");
            !is_measured && self.constants.iter().all(|constant| constant.key != *key)
        })
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |text: &str| text.replace(char::is_control, " ");
        writeln!(f, "The machine, from lscpu: {}", line(&self.title))?;
        for Constant { key, value, provenance, note } in &self.constants {
            let mark = if *provenance == Provenance::Assumed { "assumed: " } else { "" };
            writeln!(f, "{}", line(&format!("  {key} = {value}  ({mark}{note})")))?;
        }
        for (index, (key, meaning)) in self.missing().enumerate() {
            if index == 0 {
                writeln!(f, "lscpu does not tell these. Add them to the machine file:")?;
            }
            writeln!(f, "  {key}: {meaning}")?;
        }
        Ok(())
    }
}

/// Text on one line of a TOML file.
pub(super) fn quoted(text: &str) -> toml::Value {
    text.replace(char::is_control, " ").into()
}

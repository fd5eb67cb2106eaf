//! Machine and device files: `hardware.*` keys, each with where its value comes from.

use std::collections::BTreeMap;
use std::sync::Arc;

use flushlab_measure::{InputError, InputFile, Place, same_name};

use super::{Assignment, Fields, FileKind, Files, Node, Vocabulary};
use crate::limits;

/// Reads each machine and device once, however many points use it.
pub(crate) struct Machines<'a> {
    pub files: Files<'a>,
    vocabulary: &'a Vocabulary,
    /// By the name as it was written, and the file in which it was.
    machines: BTreeMap<(String, String), Arc<Machine>>,
    /// The same, and by the section that it fills.
    devices: BTreeMap<((String, String), String), Constants>,
}

type Constants = Arc<[Arc<Assignment>]>;

/// A machine file with those that it extends.
#[derive(Debug)]
pub struct Machine {
    /// The bundled name, or the file's without folder and extension.
    pub name: String,
    pub title: String,
    pub description: String,
    /// Each file's name and constants. A later one overrides an earlier one.
    pub chain: Vec<(String, Constants)>,
}

impl<'a> Machines<'a> {
    pub(crate) fn new(files: Files<'a>, vocabulary: &'a Vocabulary) -> Self {
        Self { files, vocabulary, machines: BTreeMap::new(), devices: BTreeMap::new() }
    }

    /// The machine that a value of `machine` names.
    pub(crate) fn machine(&mut self, choice: &Assignment) -> Result<Arc<Machine>, InputError> {
        let identity = identity(choice);
        if let Some(machine) = self.machines.get(&identity) {
            return Ok(machine.clone());
        }
        let file = self.files.open(FileKind::Machine, &identity.0, &choice.place)?;
        let machine = Arc::new(self.read_machine(&file, &mut Vec::new())?);
        self.machines.insert(identity, machine.clone());
        Ok(machine)
    }

    fn read_machine(
        &mut self,
        file: &Arc<InputFile>,
        extenders: &mut Vec<Arc<InputFile>>,
    ) -> Result<Machine, InputError> {
        let document = Node::parse(file)?;
        let sections = self.vocabulary.keys().iter().filter_map(|key| {
            key.name().strip_prefix("hardware.")?.split_once('.').map(|(section, _)| section)
        });
        let mut known: Vec<&str> = HEADING.into_iter().chain(sections).collect();
        known.dedup();
        check_sections(&document, "a machine file", &known)?;
        let fields = Fields::open(&document)?;
        let mut chain = Vec::new();
        if let Some(node) = fields.get("extends") {
            let parent = self.files.open(FileKind::Machine, node.text()?, &node.place)?;
            extenders.push(file.clone());
            // Compared by folder-free name and text, since many paths lead to one file.
            if extenders.iter().any(|seen| seen.stem() == parent.stem() && seen.text == parent.text)
            {
                let names: Vec<_> = extenders.iter().chain([&parent]).map(|f| f.stem()).collect();
                let cause = format!("`extends` goes in a circle: {}", names.join(" -> "));
                return Err(node.place.error(cause));
            }
            if extenders.len() >= limits::EXTENDS {
                let cause = format!("`extends` passes the limit of {} files", limits::EXTENDS);
                return Err(node.place.error(cause));
            }
            chain = self.read_machine(&parent, extenders)?.chain;
        }
        let constants = self.constants(&document, &|name| format!("hardware.{name}"))?;
        chain.push((file.name.clone(), constants));
        Ok(Machine {
            name: file.stem(),
            title: fields.prose("title")?.unwrap_or_else(|| file.stem()),
            description: fields.prose("description")?.unwrap_or_default(),
            chain,
        })
    }

    /// The constants of the device that `model` names, as keys under `section`.
    pub(crate) fn device(
        &mut self,
        section: &str,
        model: &Assignment,
    ) -> Result<Constants, InputError> {
        let identity = (identity(model), section.to_owned());
        if let Some(constants) = self.devices.get(&identity) {
            return Ok(constants.clone());
        }
        let file = self.files.open(FileKind::Device, &model.value.to_string(), &model.place)?;
        let document = Node::parse(&file)?;
        check_sections(&document, "a device file", &["title", "description", "device"])?;
        let key_name = |name: &str| match name.split_once('.') {
            Some((_, key)) => format!("{section}.{key}"),
            None => section.to_owned(),
        };
        let constants = self.constants(&document, &key_name)?;
        if let Some(inner) = constants.iter().find(|constant| constant.key == model.key) {
            return Err(inner.place.error("a device file cannot name another model"));
        }
        self.devices.insert(identity, constants.clone());
        Ok(constants)
    }

    fn constants(
        &self,
        document: &Node,
        key_name: &dyn Fn(&str) -> String,
    ) -> Result<Constants, InputError> {
        // Stopping at any second part keeps a misspelt key whole, so that the error names it.
        let is_section = |name: &str| {
            let prefix = format!("{}.", key_name(name).to_ascii_lowercase());
            self.vocabulary.keys().iter().any(|key| key.name().starts_with(&prefix))
        };
        let mut constants: Vec<Arc<Assignment>> = Vec::new();
        for entry in document.flatten(&|name| name.contains('.') && !is_section(name))? {
            if HEADING.iter().any(|name| same_name(name, &entry.name)) {
                continue;
            }
            let key = self.vocabulary.key(&key_name(&entry.name), &entry.place)?;
            let constant = Vocabulary::constant(key, &entry.node)?;
            if constants.iter().any(|earlier| earlier.key == constant.key) {
                return Err(entry.place.error(format!("`{}` is set twice", entry.name)));
            }
            constants.push(Arc::new(constant));
        }
        Ok(constants.into())
    }
}

/// What a machine file may say before its sections.
const HEADING: [&str; 3] = ["title", "description", "extends"];

fn identity(choice: &Assignment) -> (String, String) {
    let file = if let Place::Span(file, _) = &choice.place { &file.name[..] } else { "" };
    (choice.value.to_string(), file.to_owned())
}

fn check_sections(document: &Node, what: &str, known: &[&str]) -> Result<(), InputError> {
    for entry in document.entries()? {
        let section = entry.name.split('.').next().unwrap_or_default();
        if !known.iter().any(|name| same_name(name, section)) {
            let error = entry.place.error(format!("{what} has no `{section}`"));
            return Err(if same_name(section, "hardware") {
                error.with_help("leave out `hardware.`, as in [cpu]")
            } else {
                error.suggesting(section, known)
            });
        }
    }
    Ok(())
}

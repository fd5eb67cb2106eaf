//! Machine, processor and device files: `hardware.*` keys, each with where its value comes from.

use std::collections::BTreeMap;
use std::sync::Arc;

use flushlab_measure::{InputError, InputFile, Place, same_name};
use flushlab_settings::Provenance;

use super::{Assignment, Fields, FileKind, Files, Node, PROCESSOR, Vocabulary};
use crate::limits;

/// Reads each file once, however many points use it.
pub(crate) struct Machines<'a> {
    pub files: Files<'a>,
    /// Whether the values that machine files mark as fitted are left out.
    pub unfitted: bool,
    vocabulary: &'a Vocabulary,
    /// By the name as it was written, and the file in which it was.
    machines: BTreeMap<(String, String), Arc<Machine>>,
    /// The same, and by the part of the machine that it fills.
    components: BTreeMap<((String, String), Component), Constants>,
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

/// A part of a machine whose `model` key names a file of constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Component {
    Processor,
    /// The device whose keys are in this section.
    Device(&'static str),
}

impl Component {
    fn kind(self) -> FileKind {
        match self {
            Self::Processor => FileKind::Processor,
            Self::Device(_) => FileKind::Device,
        }
    }

    fn sections(self) -> &'static [&'static str] {
        match self {
            Self::Processor => &["cpu", "memory"],
            Self::Device(_) => &["device"],
        }
    }

    /// The key that a name in its file stands for.
    fn key_name(self, name: &str) -> String {
        match (self, name.split_once('.')) {
            (Self::Processor, _) => format!("hardware.{name}"),
            (Self::Device(section), Some((_, key))) => format!("{section}.{key}"),
            (Self::Device(section), None) => section.to_owned(),
        }
    }

    /// Whether its file may set a key. A processor decides how fast the memory is, but not its size.
    pub(crate) fn may_set(self, key: &str) -> bool {
        match (self, key.strip_prefix("hardware.memory.")) {
            (Self::Processor, Some(key)) => key.ends_with("latency") || key.ends_with("bandwidth"),
            (Self::Processor, None) => key.starts_with("hardware.cpu.") && key != PROCESSOR,
            (Self::Device(section), _) => key.starts_with(section),
        }
    }
}

impl<'a> Machines<'a> {
    pub(crate) fn new(files: Files<'a>, vocabulary: &'a Vocabulary) -> Self {
        let (machines, components) = Default::default();
        Self { files, unfitted: false, vocabulary, machines, components }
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
        let kept =
            constants.iter().filter(|c| !self.unfitted || c.provenance != Provenance::Fitted);
        chain.push((file.name.clone(), kept.cloned().collect()));
        Ok(Machine {
            name: file.stem(),
            title: fields.prose("title")?.unwrap_or_else(|| file.stem()),
            description: fields.prose("description")?.unwrap_or_default(),
            chain,
        })
    }

    /// The constants of the processor or device file that `model` names.
    pub(crate) fn component(
        &mut self,
        component: Component,
        model: &Assignment,
    ) -> Result<Constants, InputError> {
        let identity = (identity(model), component);
        if let Some(constants) = self.components.get(&identity) {
            return Ok(constants.clone());
        }
        let file = self.files.open(component.kind(), &model.value.to_string(), &model.place)?;
        let document = Node::parse(&file)?;
        let what = format!("a {} file", component.kind().noun());
        let known = [&["title", "description"], component.sections()].concat();
        check_sections(&document, &what, &known)?;
        let constants = self.constants(&document, &|name| component.key_name(name))?;
        if let Some(inner) = constants.iter().find(|constant| constant.key == model.key) {
            return Err(inner.place.error(format!("{what} cannot name another model")));
        }
        if let Some(stray) = constants.iter().find(|constant| !component.may_set(&constant.key)) {
            let error = stray.place.error(format!("{what} cannot set `{}`", stray.key));
            return Err(error.with_help("it belongs in the machine file"));
        }
        self.components.insert(identity, constants.clone());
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

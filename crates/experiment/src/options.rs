//! What the command line changes about an experiment.

use flushlab_measure::{InputError, Place, Source, quote};
use serde::{Deserialize, Serialize};

use crate::definition::{Axis, Names, Selector};
use crate::input::{Entry, MACHINE, Node};

/// The flags that change results.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// `--on`. The default is the simulator.
    pub on: Option<Source>,
    /// `--machine`.
    pub machine: Option<String>,
    /// Each `--set KEY=VALUE[,VALUE…]`.
    pub set: Vec<String>,
    /// Each `--only KEY=VALUE[,VALUE…]`.
    pub only: Vec<String>,
    /// `--seed`. The default is 1.
    pub seed: Option<u64>,
    /// `--quick`.
    pub quick: bool,
    /// `--unfitted`.
    pub unfitted: bool,
}

/// An experiment and its flags, as `results.json` records them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub experiment: String,
    pub on: Source,
    pub machine: Option<String>,
    pub set: Vec<String>,
    pub only: Vec<String>,
    pub seed: u64,
    pub quick: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfitted: bool,
}

/// The flags, checked against an experiment.
#[derive(Debug, Default)]
pub(crate) struct Overrides {
    pub on: Source,
    pub set: Vec<Axis>,
    pub only: Selector,
    pub quick: bool,
}

impl Request {
    pub(crate) fn new(experiment: &str) -> Self {
        Self {
            experiment: experiment.to_owned(),
            on: Source::Sim,
            machine: None,
            set: Vec::new(),
            only: Vec::new(),
            seed: 1,
            quick: false,
            unfitted: false,
        }
    }

    /// Lays flags over those of an earlier run: a new one replaces an old one for the same key.
    pub(crate) fn with(mut self, options: &Options) -> Self {
        let key = |flag: &str| flag.split('=').next().map(|key| key.trim().to_ascii_lowercase());
        for (old, new) in [(&mut self.set, &options.set), (&mut self.only, &options.only)] {
            old.retain(|old| new.iter().all(|new| key(new) != key(old)));
            old.extend(new.iter().cloned());
        }
        Self {
            on: options.on.unwrap_or(self.on),
            machine: options.machine.clone().or(self.machine),
            seed: options.seed.unwrap_or(self.seed),
            quick: self.quick || options.quick,
            unfitted: self.unfitted || options.unfitted,
            ..self
        }
    }

    /// The shell command that gives these results.
    pub fn command(&self) -> String {
        let guard = if self.experiment.starts_with('-') { "./" } else { "" };
        let mut command = format!("flushlab run {}", quote(&format!("{guard}{}", self.experiment)));
        let on = (self.on != Source::Sim).then(|| ("on", self.on.name()));
        let machine = self.machine.iter().map(|machine| ("machine", &machine[..]));
        let set = self.set.iter().map(|flag| ("set", &flag[..]));
        let only = self.only.iter().map(|flag| ("only", &flag[..]));
        for (flag, value) in on.into_iter().chain(machine).chain(set).chain(only) {
            command += &format!(" --{flag} {}", quote(value));
        }
        command += if self.unfitted { " --unfitted" } else { "" };
        format!("{command}{} --seed {}", if self.quick { " --quick" } else { "" }, self.seed)
    }

    pub(crate) fn overrides(&self, names: &Names<'_>) -> Result<Overrides, InputError> {
        let machine = self.machine.iter().map(|machine| {
            let place = Place::named(format!("--machine {machine}"));
            Ok(Entry { name: MACHINE.to_owned(), node: Node::scalar(machine, &place), place })
        });
        let mut set: Vec<Axis> = Vec::new();
        for entry in machine.chain(self.set.iter().map(|flag| flag_entry("--set", flag))) {
            let entry = entry?;
            let key = names.vocabulary.key(&entry.name, &entry.place)?;
            if let Some(first) = set.iter().find(|axis| axis.key == key.name()) {
                let error =
                    entry.place.error(format!("`{}` is also set by {}", first.key, first.place));
                return Err(error.with_help("to run several values, write --set KEY=A,B"));
            }
            set.push(Axis::read(key, &entry.node)?);
        }
        let only: Vec<_> =
            self.only.iter().map(|flag| flag_entry("--only", flag)).collect::<Result<_, _>>()?;
        Ok(Overrides {
            on: self.on,
            set,
            only: Selector::from_entries(&only, names)?,
            quick: self.quick,
        })
    }
}

pub fn flag_entry(flag: &str, text: &str) -> Result<Entry, InputError> {
    const SHOWN: usize = 80;
    let shown: String = text.chars().take(SHOWN).collect();
    let place = Place::named(format!("{flag} {shown}{}", if shown == text { "" } else { "…" }));
    match text.split_once('=') {
        Some((name, values)) if !values.trim().is_empty() => {
            Ok(Entry { name: name.trim().to_owned(), node: Node::split(values, &place), place })
        }
        _ => Err(place.error("expected KEY=VALUE")),
    }
}

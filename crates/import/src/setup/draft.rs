//! The experiment file that a set-up gives, and the account of what went into it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use flushlab_measure::InputError;
use flushlab_settings::{Key, Value};
use serde_json::{Value as Json, json};

use super::{Invocation, Setup, load, server};
use crate::Context;
use crate::machine::quoted;
use crate::run::Settings;

const VERSION: &str = "engine.version";
const LINE_WIDTH: usize = 100;

/// By key.
type Mappings = BTreeMap<String, Mapping>;

#[derive(Clone, Debug, PartialEq)]
struct Mapping {
    value: toml::Value,
    /// The parameter or option, and where it stands.
    origin: String,
}

#[derive(Debug)]
pub(crate) struct Draft {
    title: String,
    /// `base`, and then any cases and variants.
    sections: Vec<(String, Mappings)>,
    /// What sets no key, under its heading.
    lists: [(&'static str, BTreeSet<String>); 4],
}

/// Collects what becomes of parameters and options.
#[derive(Default)]
pub(super) struct Translation<'a> {
    keys: &'a [Key],
    mappings: Mappings,
    pub no_effect: BTreeSet<String>,
    pub not_modelled: BTreeSet<String>,
    pub overridden: BTreeSet<String>,
    pub warnings: Vec<String>,
}

impl Translation<'_> {
    pub(super) fn key(&self, name: &str) -> Option<Key> {
        let own = self.keys.iter().find(|key| key.name() == name).cloned();
        own.or_else(|| self.keys.iter().find_map(|key| key.member(name)))
    }

    /// `source` is the parameter or option that gives the value.
    pub(super) fn set(
        &mut self,
        name: &str,
        text: &str,
        source: &str,
        place: &str,
    ) -> Result<(), InputError> {
        let error = |cause| InputError::new(place, format!("{source}: {cause}"));
        let key = self.key(name).ok_or_else(|| error(format!("there is no key `{name}`")))?;
        let value = key.parse(text).map_err(|problem| error(problem.to_string()))?;
        self.insert(name, to_toml(&value), source, place);
        Ok(())
    }

    pub(super) fn insert(&mut self, key: &str, value: toml::Value, source: &str, place: &str) {
        let origin = format!("{source} ({place})");
        let earlier = self.mappings.insert(key.to_owned(), Mapping { value, origin });
        // pgbench's defaults are nobody's settings.
        let earlier = earlier.filter(|mapping| !mapping.origin.starts_with(load::DEFAULT));
        self.overridden.extend(earlier.map(|mapping| mapping.origin));
    }

    /// The keys of these files' parameters and of one run, and those that `--set` gives.
    fn section(
        &mut self,
        setup: &Setup,
        variant: Option<&String>,
        run: Option<&Invocation>,
        given: &Settings,
    ) -> Result<Mappings, InputError> {
        let applies = |own: &Option<String>| own.is_none() || own.as_ref() == variant;
        let version = given.get(VERSION).and_then(|version| version.to_string().parse().ok());
        let mut parameters =
            Vec::from_iter(setup.parameters.iter().filter(|p| applies(&p.variant)));
        parameters.sort_by_key(|parameter| parameter.variant.is_some());
        server::translate(parameters, version, self)?;
        // A run uses the tables of the last `pgbench -i` before it, or else of the first.
        let initializes = |own: &&Invocation| own.command.initializes() && applies(&own.variant);
        let is_earlier = |own: &&Invocation| !run.is_some_and(|run| std::ptr::eq(*own, run));
        let earlier = setup.commands.iter().take_while(is_earlier).filter(initializes).last();
        let tables = earlier.or(setup.commands.iter().find(initializes));
        for invocation in tables.into_iter().chain(run) {
            load::translate(invocation, tables.is_some(), self)?;
        }
        for (key, value) in given {
            self.insert(key, to_toml(value), key, "--set");
        }
        Ok(std::mem::take(&mut self.mappings))
    }
}

impl Draft {
    /// Several pgbench runs become cases, and files that are given as `NAME=FILE` become variants.
    pub(crate) fn new(
        setup: &Setup,
        given: &Settings,
        context: &mut Context<'_>,
    ) -> Result<Self, InputError> {
        let mut translation = Translation { keys: context.keys, ..Translation::default() };
        let runs = Vec::from_iter(setup.commands.iter().filter(|own| !own.command.initializes()));
        let shared = Vec::from_iter(runs.iter().copied().filter(|run| run.variant.is_none()));
        let mut cases = Vec::new();
        for (number, run) in (1..).zip(&shared) {
            let mappings = translation.section(setup, None, Some(run), given)?;
            cases.push((format!("cases.command-{number}"), mappings));
        }
        let base = match cases.is_empty() {
            true => translation.section(setup, None, None, given)?,
            false => common(&cases),
        };
        let mut sections = if cases.len() > 1 { cases } else { Vec::new() };
        for variant in &setup.variants {
            let mut own = runs.iter().copied().filter(|run| run.variant.as_ref() == Some(variant));
            let run = own.next();
            if let Some(second) = own.next() {
                let cause = format!("the variant `{variant}` has a pgbench command already");
                return Err(InputError::new(&second.place, cause));
            }
            let mappings = translation.section(setup, Some(variant), run, given)?;
            sections.push((format!("variants.{}", key_part(variant)), mappings));
        }
        for (_, mappings) in &mut sections {
            mappings.retain(|key, own| base.get(key).is_none_or(|base| base.value != own.value));
        }
        sections.insert(0, ("base".to_owned(), base));
        let Translation { no_effect, not_modelled, overridden, warnings, .. } = translation;
        context.warnings.extend(warnings);
        let lists = [
            ("Not modelled", not_modelled),
            ("Not followed", setup.unfollowed.iter().cloned().collect()),
            ("Overridden by a later setting", overridden),
            ("No effect on such a load", no_effect),
        ];
        let title = context.options.title.clone().unwrap_or_else(|| setup.title());
        Ok(Self { title, sections, lists })
    }

    /// `has_machine` is whether a `machine.toml` is written beside it.
    pub(crate) fn to_toml(&self, has_machine: bool) -> String {
        let mut text = format!("format = 1\ntitle = {}\n", quoted(&self.title));
        if has_machine {
            text += "machine = \"machine.toml\"\n";
        }
        self.write(&mut text, "# ").expect("it is a string");
        text
    }

    /// `margin` starts each line that is no setting.
    fn write(&self, out: &mut dyn Write, margin: &str) -> fmt::Result {
        for (name, mappings) in &self.sections {
            writeln!(out, "\n[{name}]")?;
            for (key, Mapping { value, origin }) in mappings {
                let key = Vec::from_iter(key.split('.').map(key_part)).join(".");
                writeln!(out, "{:<43} # {}", format!("{key} = {value}"), one_line(origin))?;
            }
        }
        for gap in self.gaps() {
            writeln!(out, "\n{margin}{gap}")?;
        }
        for (heading, entries) in self.lists.iter().filter(|(_, entries)| !entries.is_empty()) {
            writeln!(out, "\n{margin}{heading}:")?;
            for line in wrapped(entries) {
                writeln!(out, "{margin}  {}", one_line(&line))?;
            }
        }
        Ok(())
    }

    /// What matters to the results, and the files do not say.
    fn gaps(&self) -> impl Iterator<Item = &str> {
        let gaps: [(&[&str], _); 3] = [
            (&[VERSION], "The files name no version. Set engine.version, unless it is 18."),
            (&["workload.scale"], "The files name no scale. Set workload.scale, unless it is 1."),
            (
                &["run.duration", "run.transactions"],
                "The files name no length, so a run lasts a minute. Set run.duration otherwise.",
            ),
        ];
        let is_set = |key: &&str| self.sections.iter().any(|(_, keys)| keys.contains_key(*key));
        gaps.into_iter().filter(move |(keys, _)| !keys.iter().any(is_set)).map(|(_, gap)| gap)
    }

    pub(crate) fn to_json(&self) -> Json {
        let section = |(name, mappings): &(String, Mappings)| {
            let values = mappings.iter().map(|(key, mapping)| (key.clone(), json!(mapping.value)));
            (name.clone(), Json::Object(values.collect()))
        };
        let [not_modelled, not_followed, overridden, no_effect] =
            self.lists.each_ref().map(|(_, entries)| entries);
        json!({
            "sections": Json::Object(self.sections.iter().map(section).collect()),
            "not_modelled": not_modelled,
            "not_followed": not_followed,
            "overridden": overridden,
            "no_effect": no_effect,
        })
    }
}

impl fmt::Display for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "The start of an experiment: {}", one_line(&self.title))?;
        self.write(f, "")
    }
}

/// The keys to which all sections give one value.
fn common(sections: &[(String, Mappings)]) -> Mappings {
    let mut common = sections[0].1.clone();
    common.retain(|key, first| {
        sections.iter().all(|(_, other)| other.get(key).is_some_and(|own| own.value == first.value))
    });
    common
}

fn to_toml(value: &Value) -> toml::Value {
    match value {
        Value::Bool(is_on) => (*is_on).into(),
        Value::Count(count) => i64::try_from(*count).map_or(count.to_string().into(), Into::into),
        Value::Number(number) => (*number).into(),
        other => quoted(&other.to_string()),
    }
}

/// A part of a dotted key, in quotes unless TOML takes it bare.
fn key_part(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.to_owned() } else { quoted(name).to_string() }
}

/// A line end in a file's name or a value would end a comment.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn wrapped(entries: &BTreeSet<String>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for entry in entries {
        match lines.last_mut() {
            Some(line) if line.len() + entry.len() < LINE_WIDTH => *line += &format!(", {entry}"),
            _ => lines.push(entry.clone()),
        }
    }
    lines
}

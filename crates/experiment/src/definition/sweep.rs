//! The sections that make points: cases, the sweep, variants, exclusions, ablations, `[quick]` and `[flags]`.

use std::collections::BTreeSet;
use std::sync::Arc;

use flushlab_measure::{InputError, Place, same_name};
use flushlab_settings::Key;

use super::{Experiment, NO_ABLATION, Names, Selector, refuse_twins};
use crate::input::{Assignment, Entry, Fields, Node, Vocabulary};
use crate::limits;
use crate::points::scripts::overlap;

pub(crate) const ABLATION_FIELDS: &[&str] = &["label", "where", "set"];
pub(crate) const QUICK_FIELDS: &[&str] = &["only", "set"];
pub(crate) const FLAG_FIELDS: &[&str] = &["quick", "set"];

/// Settings under a name: a variant, a case, or what an ablation changes.
#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub label: String,
    pub settings: Vec<Arc<Assignment>>,
}

/// A key and the values that it takes in turn.
#[derive(Clone, Debug)]
pub struct Axis {
    pub key: String,
    pub place: Place,
    pub values: Vec<Arc<Assignment>>,
}

/// Points that run again with a mechanism switched off.
#[derive(Debug)]
pub struct Ablation {
    pub group: Group,
    pub place: Place,
    pub selector: Selector,
}

/// What `--quick` runs. Whatever is absent has a default.
#[derive(Debug, Default)]
pub struct Quick {
    pub only: Option<(Selector, Place)>,
    pub settings: Option<Vec<Arc<Assignment>>>,
}

/// What the file says in place of `--quick` and `--set`.
#[derive(Debug, Default)]
pub struct Flags {
    pub quick: bool,
    pub set: Vec<Axis>,
}

impl Group {
    pub(super) fn read_all(
        table: Option<&Node>,
        what: &str,
        otherwise: &str,
        vocabulary: &Vocabulary,
    ) -> Result<Vec<Self>, InputError> {
        let read = |entry: &Entry| {
            let mut settings = vocabulary.entries(&entry.node)?;
            settings.retain(|setting| !same_name(&setting.name, "label"));
            Self::named(entry, vocabulary.assign_all(&settings)?)
        };
        let mut groups: Vec<Self> = Vec::new();
        for entry in named_tables(table, what)?.iter() {
            let group = read(entry)?;
            if let Some(twin) = groups.iter().find(|other| other.label == group.label) {
                let cause = format!("`{}` has the label `{}` too", twin.name, twin.label);
                return Err(entry
                    .place
                    .error(cause)
                    .with_help("figures tell them apart by their labels"));
            }
            groups.push(group);
        }
        if groups.is_empty() {
            groups.push(Self { name: otherwise.into(), label: otherwise.into(), settings: vec![] });
        }
        Ok(groups)
    }

    fn named(entry: &Entry, settings: Vec<Arc<Assignment>>) -> Result<Self, InputError> {
        let label = Fields::open(&entry.node)?.prose("label")?.filter(|label| !label.is_empty());
        let name = entry.name.clone();
        Ok(Self { label: label.unwrap_or_else(|| name.clone()), name, settings })
    }
}

impl Axis {
    pub(super) fn read_all(table: &Node, vocabulary: &Vocabulary) -> Result<Vec<Self>, InputError> {
        let mut axes: Vec<Self> = Vec::new();
        for entry in table.flatten(&|_| false)? {
            let key = vocabulary.key(&entry.name, &entry.place)?;
            if axes.iter().any(|axis| axis.key == key.name()) {
                return Err(entry.place.error(format!("`{}` is swept twice", key.name())));
            }
            axes.push(Self::read(key, &entry.node)?);
        }
        Ok(axes)
    }

    pub(crate) fn read(key: &Key, list: &Node) -> Result<Self, InputError> {
        let (mut values, mut seen) = (Vec::new(), BTreeSet::new());
        for node in list.items() {
            let assignment = Vocabulary::assign(key, node)?;
            if !seen.insert(assignment.value.to_string()) {
                let cause = format!("{} takes the value {} twice", key.name(), assignment.value);
                return Err(node.place.error(cause));
            }
            values.push(Arc::new(assignment));
        }
        if values.is_empty() {
            return Err(list.place.error(format!("{} is swept over no values", key.name())));
        }
        Ok(Self { key: key.name().to_owned(), place: list.place.clone(), values })
    }
}

impl Ablation {
    pub(super) fn read_all(
        table: Option<&Node>,
        names: &Names<'_>,
    ) -> Result<Vec<Self>, InputError> {
        let entries = named_tables(table, "ablation")?;
        if let Some(extra) = entries.get(limits::ITEMS) {
            return Err(extra
                .place
                .error(format!("ablations pass the limit of {}", limits::ITEMS)));
        }
        let read = |entry: &Entry| {
            if same_name(&entry.name, NO_ABLATION) {
                return Err(entry
                    .place
                    .error("`none` stands for the points outside every ablation"));
            }
            let fields = entry.node.fields("an ablation", ABLATION_FIELDS)?;
            Ok(Self {
                group: Group::named(entry, names.vocabulary.assignments(fields.require("set")?)?)?,
                place: entry.place.clone(),
                selector: fields.read("where", |n| Selector::read(n, names))?.unwrap_or_default(),
            })
        };
        entries.iter().map(read).collect()
    }
}

impl Quick {
    pub(super) fn read(table: Option<&Node>, names: &Names<'_>) -> Result<Self, InputError> {
        let Some(table) = table else { return Ok(Self::default()) };
        let fields = table.fields("[quick]", QUICK_FIELDS)?;
        Ok(Self {
            only: fields.read("only", |n| Ok((Selector::read(n, names)?, n.place.clone())))?,
            settings: fields.read("set", |node| names.vocabulary.assignments(node))?,
        })
    }
}

impl Flags {
    pub(super) fn read(table: &Node, vocabulary: &Vocabulary) -> Result<Self, InputError> {
        let fields = table.fields("[flags]", FLAG_FIELDS)?;
        Ok(Self {
            quick: fields.read("quick", Node::boolean)?.unwrap_or(false),
            set: fields.read("set", |node| Axis::read_all(node, vocabulary))?.unwrap_or_default(),
        })
    }
}

pub(super) fn exclusion(table: &Node, names: &Names<'_>) -> Result<Selector, InputError> {
    let selector = Selector::read(table, names)?;
    if selector.0.is_empty() {
        return Err(table.place.error("an empty [[exclude]] would drop every point"));
    }
    Ok(selector)
}

/// Refuses what would make a swept key's column untrue.
pub(super) fn check(experiment: &Experiment) -> Result<(), InputError> {
    let variants = experiment.variants.iter().map(|group| ("a variant", &group.settings));
    let ablations = experiment.ablations.iter().map(|a| ("an ablation", &a.group.settings));
    let quick = experiment.quick.settings.iter().map(|settings| ("[quick]", settings));
    for (who, settings) in variants.chain(ablations).chain(quick) {
        for setting in settings {
            if let Some(axis) =
                experiment.sweep.iter().find(|axis| overlap(&axis.key, &setting.key))
            {
                let cause = format!("`{}` is both swept and set by {who}", axis.key);
                let help = format!("it is swept at {}; keep one of the two", axis.place);
                return Err(setting.place.error(cause).with_help(help));
            }
        }
    }
    Ok(())
}

fn named_tables<'a>(table: Option<&'a Node>, what: &str) -> Result<&'a [Entry], InputError> {
    let advice = |error: InputError| error.with_help(format!("write [{what}s.NAME]"));
    let entries = table.map_or(Ok(&[][..]), Node::entries).map_err(advice)?;
    for entry in entries {
        entry.node.entries().map_err(advice)?;
        if entry.name.is_empty() || entry.name.contains(char::is_control) {
            return Err(entry.place.error(format!("this {what} needs a printable name")));
        }
    }
    refuse_twins(what, entries.iter().map(|entry| (&entry.name[..], &entry.place)))?;
    Ok(entries)
}

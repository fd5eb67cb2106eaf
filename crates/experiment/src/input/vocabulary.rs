//! The keys and metrics that exist, and values checked against them.

use std::collections::BTreeSet;
use std::sync::Arc;

use flushlab_measure::waits::{self, EventSet};
use flushlab_measure::{InputError, Place, metrics, same_name};
use flushlab_settings::condition::on;
use flushlab_settings::{Key, Kind, Preset, Provenance, Value};

use super::{Entry, Node, parameters};

/// The key that names the machine file.
pub const MACHINE: &str = "machine";
/// The key that names the processor file.
pub(crate) const PROCESSOR: &str = "hardware.cpu.model";
/// The key that says how often a point runs.
pub const REPEATS: &str = "run.repeats";

/// Keys that stored files may have under an earlier name, and their present one.
const RENAMED: [(&str, &str); 1] = [("postgres.data_checksums", "buffers.checksums")];

/// Every name that a file or flag may use.
#[derive(Clone, Debug)]
pub struct Vocabulary {
    /// Sorted by name.
    keys: Vec<Key>,
    /// The members of families that have been named so far.
    members: boxcar::Vec<Key>,
    metrics: Vec<String>,
}

/// A key's value, and who said so.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub key: String,
    pub value: Value,
    pub place: Place,
    pub provenance: Provenance,
    /// The source, the measurement, the fit or the reason.
    pub note: String,
}

impl Assignment {
    /// The value of a key that nobody sets.
    pub(crate) fn default_of(key: &Key) -> Self {
        Self::unset(key, key.default(), key.origin())
    }

    /// The same, where the default follows other keys.
    pub(crate) fn preset(key: &Key, preset: &Preset) -> Self {
        let origin = preset.origin.as_ref().map(|(provenance, note)| (*provenance, &note[..]));
        Self::unset(key, &preset.value, origin)
    }

    fn unset(key: &Key, value: &Value, origin: Option<(Provenance, &str)>) -> Self {
        let mut default = Self::new(key.name(), value.clone(), &Place::Nowhere);
        if let Some((provenance, note)) = origin {
            default.provenance = provenance;
            default.note = format!("{}: {note}", default.note);
        }
        default
    }

    pub fn new(key: &str, value: Value, place: &Place) -> Self {
        let note = match place {
            Place::Span(file, _) => format!("set in {}", file.stem()),
            Place::Named(flag) => format!("set by {flag}"),
            Place::Nowhere => "flushlab's default".to_owned(),
        };
        let (key, place) = (key.to_owned(), place.clone());
        Self { key, value, place, provenance: Provenance::Assumed, note }
    }
}

impl Vocabulary {
    pub(crate) fn new(mut keys: Vec<Key>, mut metrics: Vec<String>) -> Self {
        let help = "The machine to simulate: a bundled name, or the path of a machine file.";
        let machine = Key::new(MACHINE, help, (Kind::Text, false), "skylake-2s", None);
        keys.push(machine.only_when(on(["sim"])));
        let help = "A processor file, which supplies the processor's constants: a bundled name, \
                    or a path. Keys that are set beside it win. If it is empty, no file is read.";
        let processor = Key::new(PROCESSOR, help, (Kind::Text, false), "", None);
        keys.push(processor.only_when(on(["sim"])));
        let help = "How often each point runs, each time with another seed. \
                    Two or more give a confidence interval.";
        keys.push(Key::new(REPEATS, help, (Kind::Count, false), "3", Some(("1", "1000"))));
        keys.sort_by(|one, other| one.name().cmp(other.name()));
        keys.dedup_by(|one, other| one.name() == other.name());
        metrics.extend(metrics::standard().map(str::to_owned));
        metrics.extend(waits::known());
        metrics.sort();
        metrics.dedup();
        Self { keys, members: boxcar::Vec::new(), metrics }
    }

    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Key> {
        let name =
            RENAMED.iter().find(|(old, _)| same_name(old, name)).map_or(name, |(_, new)| new);
        let mut declared = self.keys.iter().filter(|key| !key.is_family());
        declared.find(|key| same_name(key.name(), name)).or_else(|| {
            let member = self.keys.iter().find_map(|family| family.member(name))?;
            let known = self.members.iter().find(|(_, known)| known.name() == member.name());
            self.members.get(known.map_or_else(|| self.members.push(member), |(index, _)| index))
        })
    }

    pub(crate) fn key(&self, name: &str, place: &Place) -> Result<&Key, InputError> {
        self.key_or(name, place, &[])
    }

    /// As [`Self::key`], where these other words could have been meant too.
    pub(crate) fn key_or(
        &self,
        name: &str,
        place: &Place,
        others: &[&str],
    ) -> Result<&Key, InputError> {
        self.find(name).ok_or_else(|| {
            let error = place.error(format!("there is no key `{name}`"));
            if let Some(advice) = parameters::advice(name) {
                return error.with_help(advice);
            }
            let names = self.keys.iter().map(Key::name).chain(others.iter().copied());
            error.with_help("`flushlab keys` lists them all").suggesting(name, names)
        })
    }

    pub(crate) fn metrics(&self) -> &[String] {
        &self.metrics
    }

    fn find_metric(&self, name: &str) -> Option<String> {
        let name = waits::unprefixed(name).map_or_else(|| name.to_owned(), waits::modernise);
        self.metrics.iter().find(|metric| same_name(metric, &name)).cloned()
    }

    /// The metric that a name stands for. `None` if it does not even look like one.
    pub(crate) fn as_metric(
        &self,
        name: &str,
        place: &Place,
    ) -> Option<Result<String, InputError>> {
        let is_metric = metrics::ratio_of(name).is_some()
            || waits::unprefixed(name).is_some()
            || self.find_metric(name).is_some();
        is_metric.then(|| self.single_metric(name, place))
    }

    fn single_metric(&self, written: &str, place: &Place) -> Result<String, InputError> {
        let (name, suffix) =
            metrics::ratio_of(written).map_or((written, ""), |stem| (stem, metrics::VS_BASELINE));
        let metric = match waits::unprefixed(name) {
            Some(event) => self.wait_event(event, place)?,
            None => self.find_metric(name).ok_or_else(|| {
                let error = place.error(format!("there is no metric `{name}`"));
                let plain = self.metrics.iter().filter(|m| !m.starts_with(waits::PREFIX));
                match self.find_metric(&waits::modernise(name)) {
                    Some(event) => error.with_help(format!("did you mean `{event}`?")),
                    None => error.suggesting(name, plain),
                }
            })?,
        };
        Ok(metric + suffix)
    }

    /// A metric, or several with `+` between them.
    pub(crate) fn metric(&self, node: &Node) -> Result<String, InputError> {
        let (text, mut parts) = (node.text()?, Vec::new());
        for name in text.split('+').map(str::trim) {
            let part = self.single_metric(name, &node.place)?;
            if text.contains('+') && metrics::ratio_of(&part).is_some() {
                let error = node.place.error(format!("{part} is a ratio, and cannot be in a sum"));
                return Err(error.with_help("`relative_to = \"baseline\"` divides a whole sum"));
            }
            if parts.contains(&part) {
                return Err(node.place.error(format!("this sum has {part} twice")));
            }
            parts.push(part);
        }
        Ok(parts.join(metrics::PLUS))
    }

    /// The metric of `TYPE.EVENT`, under any of its names.
    pub(crate) fn wait_event(&self, name: &str, place: &Place) -> Result<String, InputError> {
        let modern = waits::modernise(name);
        self.find_metric(&modern).ok_or_else(|| {
            let all: Vec<_> = self.metrics.iter().cloned().chain(waits::old_names()).collect();
            let events = all.iter().filter_map(|metric| waits::unprefixed(metric));
            (place.error(format!("there is no wait event `{name}`")))
                .with_help(
                    "write TYPE.EVENT, and declare a strategy's own in `wait_events = [...]`",
                )
                .suggesting(&modern[waits::PREFIX.len()..], events)
        })
    }

    /// Adds whole types, such as `IO`, and single events to a set.
    pub(crate) fn events(&self, nodes: &[Node], mut set: EventSet) -> Result<EventSet, InputError> {
        let types = self.metrics.iter().filter_map(|metric| Some(metrics::wait_event(metric)?.0));
        let types = BTreeSet::from_iter(types);
        for node in nodes {
            let name = node.text()?;
            let member = if name.contains(['.', ':']) {
                waits::label(&self.wait_event(name, &node.place)?)
            } else {
                let known = types.iter().find(|kind| same_name(kind, waits::modern_type(name)));
                let error = || node.place.error(format!("there is no type of wait event `{name}`"));
                (*known.ok_or_else(|| error().suggesting(name, &types))?).to_owned()
            };
            if !set.0.contains(&member) {
                set.0.push(member);
            }
        }
        Ok(set)
    }

    /// The same, and the wait events that an experiment declares.
    pub(crate) fn with_wait_events(&self, nodes: &[Node]) -> Result<Self, InputError> {
        let mut vocabulary = self.clone();
        for node in nodes {
            let metric = waits::modernise(node.text()?);
            let is_word = |part: &str| !part.is_empty() && !part.contains('+');
            if !metrics::wait_event(&metric).is_some_and(|(k, e)| is_word(k) && is_word(e)) {
                return Err(node.place.error("expected TYPE.EVENT, such as \"LWLock.MyLock\""));
            }
            vocabulary.metrics.push(metric);
        }
        Ok(vocabulary)
    }

    /// The same, and the keys and metrics of saved results. What it has already stays as it is.
    pub fn extended(&self, keys: Vec<Key>, metrics: Vec<String>) -> Self {
        Self::new([self.keys.clone(), keys].concat(), [self.metrics.clone(), metrics].concat())
    }

    /// Reads a table of settings.
    pub(crate) fn assignments(&self, table: &Node) -> Result<Vec<Arc<Assignment>>, InputError> {
        self.assign_all(&self.entries(table)?)
    }

    /// A table's settings under their dotted names. One that says where it comes from stays a table.
    pub(crate) fn entries(&self, table: &Node) -> Result<Vec<Entry>, InputError> {
        let is_section = |key: &Key| {
            let prefix = format!("{}.", key.name());
            self.keys.iter().any(|other| other.name().starts_with(&prefix))
        };
        table.flatten(&|name| {
            self.keys.iter().any(|key| same_name(key.name(), name) && !is_section(key))
        })
    }

    pub(crate) fn assign_all(&self, entries: &[Entry]) -> Result<Vec<Arc<Assignment>>, InputError> {
        let mut all: Vec<Arc<Assignment>> = Vec::new();
        for entry in entries {
            let key = self.key(&entry.name, &entry.place)?;
            let assignment = Self::constant(key, &entry.node)?;
            match all.iter().find(|earlier| earlier.key == key.name()) {
                None => all.push(Arc::new(assignment)),
                // A stored file may have a key under both of its names.
                Some(first)
                    if first.value == assignment.value
                        && RENAMED.iter().any(|(_, new)| *new == key.name()) => {}
                Some(first) => {
                    let error = entry.place.error(format!("`{}` is set twice", key.name()));
                    return Err(error.with_help(format!("it is also set at {}", first.place)));
                }
            }
        }
        Ok(all)
    }

    /// Reads a plain value, or a table of the value and where it comes from.
    pub(crate) fn constant(key: &Key, node: &Node) -> Result<Assignment, InputError> {
        if !node.is_table() {
            return Self::assign(key, node);
        }
        let known = ["value", "sourced", "measured", "fitted", "assumed"];
        let fields = node.fields("a constant", &known)?;
        let mut marks =
            Provenance::ALL.into_iter().filter(|mark| fields.get(mark.name()).is_some());
        let (Some(provenance), None) = (marks.next(), marks.next()) else {
            let cause =
                "a constant needs exactly one of `sourced`, `measured`, `fitted`, `assumed`";
            return Err(node.place.error(cause));
        };
        let note = fields.prose(provenance.name())?.unwrap_or_default();
        Ok(Assignment { provenance, note, ..Self::assign(key, fields.require("value")?)? })
    }

    pub(crate) fn assign(key: &Key, node: &Node) -> Result<Assignment, InputError> {
        Ok(Assignment::new(key.name(), Self::value(key, node)?, &node.place))
    }

    pub(crate) fn value(key: &Key, node: &Node) -> Result<Value, InputError> {
        if node.is_array() && !matches!(key.kind(), Kind::List | Kind::Files(_)) {
            let error = node.place.error(format!("{} takes one value, not a list", key.name()));
            return Err(error.with_help("several values go under [sweep]"));
        }
        let items = node.items().iter().map(Node::text).collect::<Result<Vec<_>, _>>()?;
        let text = match key.kind() {
            Kind::Files(rules) if node.is_array() => {
                let refuse = |cause| node.place.error(format!("{}: {cause}", key.name()));
                return rules.parse_items(&items).map_err(refuse);
            }
            // pgbench divides integers and doubles differently.
            Kind::Variable if node.is_whole_float() => format!("{}.0", items[0]),
            _ => items.join(","),
        };
        key.parse(&text).map_err(|error| {
            let error = node.place.error(error.to_string());
            match key.kind() {
                Kind::Choice(choices) => error.guessing(&text, choices),
                _ => error,
            }
        })
    }
}

//! A corpus file: the published rows that the models are scored on, and the constants that they share.

mod constant;
mod fitted;
mod rows;
mod schema;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

pub use constant::SharedConstant;
pub use fitted::{FIT_FILE, FittedConstant, SharedFit};
use flushlab_measure::{BUNDLED, InputError, InputFile, Place, read_text, same_name};
use flushlab_settings::Key;
pub use rows::{CorpusRow, CorpusSet};

use super::{Names, Selector, list, refuse_twins};
use crate::input::{Entry, Fields, Node, Vocabulary};
use crate::library::Library;
use crate::limits;
use crate::options::Options;
use crate::points::Point;

const FIELDS: &[&str] = &["sample", "loads", "machines", "ranges", "sets", "constants"];
const BUNDLED_CORPUS: &str = "corpus/corpus.toml";
/// Rows that the fit takes from each set on each machine, where the file does not say.
const DEFAULT_SAMPLE: usize = 3;

#[derive(Debug)]
pub struct Corpus {
    /// Its path, or its name among the bundled files.
    file_name: String,
    /// The physical machines of all its sets, whichever of those are kept.
    machines: BTreeSet<String>,
    pub sets: Vec<CorpusSet>,
    pub constants: Vec<SharedConstant>,
    /// A point is of the first kind that selects it.
    pub loads: Vec<LoadKind>,
    /// What a score records the range of, by name: one key's value, or the product of several.
    pub ranges: Vec<(String, Vec<Key>)>,
}

/// A kind of load that has a score of its own.
#[derive(Debug)]
pub struct LoadKind {
    pub name: String,
    pub selector: Selector,
}

/// What a corpus file says about all of its sets.
struct Common<'a> {
    library: &'a Library,
    options: &'a Options,
    loads: &'a [LoadKind],
    /// The physical machine of each machine file that shares one with others.
    machines: BTreeMap<String, String>,
    sample: usize,
}

impl Common<'_> {
    fn machine_of<'a>(&'a self, point: &'a Point) -> &'a String {
        self.machines.get(&point.machine.name).unwrap_or(&point.machine.name)
    }
}

impl Library {
    /// Reads a corpus file, or else the bundled one, and all the experiments that it lists.
    pub fn corpus(&self, path: Option<&Path>, options: &Options) -> Result<Corpus, InputError> {
        let name = path.map_or(format!("{BUNDLED}{BUNDLED_CORPUS}"), |p| p.display().to_string());
        let document = self.parse(&name)?;
        let fields = document.fields("a corpus file", FIELDS)?;
        let loads = read_loads(fields.require("loads")?, self.vocabulary())?;
        let common = Common {
            library: self,
            options,
            loads: &loads,
            machines: read_machines(fields)?,
            sample: fields.read("sample", count)?.unwrap_or(DEFAULT_SAMPLE),
        };
        let sets = list(fields, "sets", |node| CorpusSet::read(node, &common))?;
        if sets.is_empty() {
            return Err(document.place.error("there are no [[sets]] to score"));
        }
        refuse_twins("set", sets.iter().map(|set| (set.study.name(), &set.place)))?;
        check_machines(fields, &sets)?;
        let read = |node: &Node| SharedConstant::read(node, self.vocabulary(), &sets);
        let constants = list(fields, "constants", read)?;
        constant::check(&constants)?;
        let ranges = read_ranges(fields, self.vocabulary())?;
        let points = sets.iter().flat_map(|set| &set.study.whole.list);
        let machines = points.map(|point| common.machine_of(point).clone()).collect();
        Ok(Corpus { file_name: name, machines, sets, constants, loads, ranges })
    }

    fn parse(&self, name: &str) -> Result<Node, InputError> {
        let text = match name.strip_prefix(BUNDLED).and_then(|path| self.bundled.get(path)) {
            Some(text) => text.clone(),
            None => read_text(Path::new(name), limits::FILE_BYTES)
                .map_err(|cause| InputError::new(name, format!("cannot read it: {cause}")))?,
        };
        Node::parse(&Arc::new(InputFile { name: name.to_owned(), text }))
    }
}

impl Corpus {
    /// Drops the sets that are not named. With no names, all stay.
    pub fn keep_sets(&mut self, names: &[String]) -> Result<(), InputError> {
        let known = Vec::from_iter(self.sets.iter().map(|set| set.study.name()));
        if let Some(name) = names.iter().find(|name| !known.iter().any(|k| same_name(k, name))) {
            let error = InputError::new(&self.file_name, format!("there is no set `{name}`"));
            return Err(error.suggesting(name, known));
        }
        let is_named = |set: &CorpusSet| names.iter().any(|name| same_name(name, set.study.name()));
        self.sets.retain(|set| (names.is_empty() || is_named(set)) && !set.rows.is_empty());
        if self.sets.is_empty() {
            return Err(InputError::new(&self.file_name, "--quick leaves no row to score"));
        }
        Ok(())
    }
}

fn read_loads(node: &Node, vocabulary: &Vocabulary) -> Result<Vec<LoadKind>, InputError> {
    // A kind of load is told from the keys alone, since any experiment's points may be of it.
    let names = Names {
        vocabulary,
        variants: Vec::new(),
        cases: Vec::new(),
        ablations: Vec::new(),
        baseline: String::new(),
        lenient: false,
    };
    let read = |entry: &Entry| {
        Ok(LoadKind { name: entry.name.clone(), selector: Selector::read(&entry.node, &names)? })
    };
    node.entries()?.iter().map(read).collect()
}

fn read_machines(fields: Fields<'_>) -> Result<BTreeMap<String, String>, InputError> {
    let mut machines = BTreeMap::new();
    for entry in entries(fields, "machines")? {
        for file in entry.node.items() {
            if let Some(other) = machines.insert(file.text()?.to_owned(), entry.name.clone()) {
                return Err(file.place.error(format!("this file belongs to `{other}` already")));
            }
        }
    }
    Ok(machines)
}

/// A misspelt file would count as a machine of its own, and be scored by a fit on its twin.
fn check_machines(fields: Fields<'_>, sets: &[CorpusSet]) -> Result<(), InputError> {
    let points = sets.iter().flat_map(|set| &set.study.whole.list);
    let mut used = Vec::from_iter(points.map(|point| &point.machine.name));
    used.sort();
    used.dedup();
    for file in entries(fields, "machines")?.iter().flat_map(|entry| entry.node.items()) {
        let name = file.text()?;
        if used.iter().all(|known| *known != name) {
            let error = file.place.error(format!("no set has the machine `{name}`"));
            return Err(error.suggesting(name, &used));
        }
    }
    Ok(())
}

fn read_ranges(
    fields: Fields<'_>,
    vocabulary: &Vocabulary,
) -> Result<Vec<(String, Vec<Key>)>, InputError> {
    let mut ranges = Vec::new();
    for entry in entries(fields, "ranges")? {
        let key = |node: &Node| vocabulary.key(node.text()?, &node.place).cloned();
        let keys = entry.node.items().iter().map(key).collect::<Result<Vec<_>, _>>()?;
        let is_product = !keys.is_empty() && keys.iter().all(|k| k.default().as_number().is_some());
        if keys.len() != 1 && !is_product {
            return Err(entry.node.place.error("expected one key, or several that take numbers"));
        }
        ranges.push((entry.name.clone(), keys));
    }
    Ok(ranges)
}

fn entries<'a>(fields: Fields<'a>, name: &str) -> Result<&'a [Entry], InputError> {
    Ok(fields.read(name, Node::entries)?.unwrap_or_default())
}

fn count(node: &Node) -> Result<usize, InputError> {
    let text = node.text()?;
    text.parse().map_err(|_| node.place.error(format!("`{text}` is not a number of rows")))
}

/// The name of the file in which something stands.
fn file_of(place: &Place) -> Option<&str> {
    match place {
        Place::Span(file, _) => Some(&file.name),
        _ => None,
    }
}

//! A TOML document in which every name and value knows its place.

use std::sync::Arc;

use flushlab_measure::{InputError, InputFile, Place, same_name};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The newest version of experiment, machine, device and published files.
const FORMAT: u64 = 1;

/// A value of any type.
#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    data: Data,
}

#[derive(Clone, Debug)]
enum Data {
    /// Kept as text, since only its key knows whether `1` is a count or means "on".
    Scalar(String),
    /// The same for a TOML float. A whole one has lost its fraction, so that it can be a count.
    Float(String),
    Array(Vec<Node>),
    Table(Vec<Entry>),
}

/// A named value in a table.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub place: Place,
    pub node: Node,
}

/// A table whose names have been checked.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub place: &'a Place,
    entries: &'a [Entry],
}

impl Node {
    /// Parses a whole file, and refuses one of a newer format.
    pub fn parse(file: &Arc<InputFile>) -> Result<Self, InputError> {
        let table = DeTable::parse(&file.text).map_err(|error| syntax_error(file, &error))?;
        let mut entries = convert_table(file, table.get_ref());
        if let Some(index) = entries.iter().position(|entry| same_name(&entry.name, "format")) {
            let node = entries.remove(index).node;
            if node.text()?.parse() != Ok(FORMAT) {
                let cause = format!("this is format {}, and flushlab reads {FORMAT}", node.text()?);
                return Err(node.place.error(cause).with_help("a newer flushlab may read it"));
            }
        }
        Ok(Self { place: Place::named(&file.name), data: Data::Table(entries) })
    }

    /// A value given outside any file.
    pub fn scalar(text: &str, place: &Place) -> Self {
        Self { place: place.clone(), data: Data::Scalar(text.to_owned()) }
    }

    /// A table made outside any file.
    pub fn table(entries: Vec<Entry>, place: &Place) -> Self {
        Self { place: place.clone(), data: Data::Table(entries) }
    }

    /// A flag's `A,B,[C,D]`, split at the commas outside brackets.
    pub fn split(text: &str, place: &Place) -> Self {
        let mut depth = 0_i32;
        let items = text.split(|c| {
            depth += i32::from(c == '[') - i32::from(c == ']');
            c == ',' && depth == 0
        });
        let items = items.map(|item| Self::scalar(item.trim(), place)).collect();
        Self { place: place.clone(), data: Data::Array(items) }
    }

    pub(crate) fn is_table(&self) -> bool {
        matches!(self.data, Data::Table(_))
    }

    pub(crate) fn is_array(&self) -> bool {
        matches!(self.data, Data::Array(_))
    }

    pub(crate) fn is_whole_float(&self) -> bool {
        matches!(&self.data, Data::Float(text) if text.parse::<i128>().is_ok())
    }

    pub(crate) fn text(&self) -> Result<&str, InputError> {
        match &self.data {
            Data::Scalar(text) | Data::Float(text) => Ok(text),
            Data::Array(_) => Err(self.place.error("expected one value, not a list")),
            Data::Table(_) => Err(self.place.error("expected a value, not a table")),
        }
    }

    pub(crate) fn number(&self) -> Result<f64, InputError> {
        let text = self.text()?;
        let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| self.place.error(format!("`{text}` is not a number")))
    }

    pub(crate) fn boolean(&self) -> Result<bool, InputError> {
        self.choice(&[("true", true), ("false", false), ("on", true), ("off", false)])
    }

    /// The meaning of whichever of these words it is.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, InputError> {
        let text = self.text()?;
        let found = choices.iter().find(|(name, _)| same_name(name, text));
        found.map(|(_, meaning)| *meaning).ok_or_else(|| {
            let error = self.place.error(format!("`{text}` has no meaning here"));
            error.suggesting(text, choices.iter().map(|(name, _)| name))
        })
    }

    /// An array's items. Anything else is a list of one.
    pub(crate) fn items(&self) -> &[Self] {
        match &self.data {
            Data::Array(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn entries(&self) -> Result<&[Entry], InputError> {
        match &self.data {
            Data::Table(entries) => Ok(entries),
            _ => Err(self.place.error("expected a table of `name = value` entries")),
        }
    }

    /// A table that may hold only these names.
    pub(crate) fn fields(&self, what: &str, known: &[&str]) -> Result<Fields<'_>, InputError> {
        let entries = self.entries()?;
        for (index, entry) in entries.iter().enumerate() {
            if !known.iter().any(|name| same_name(name, &entry.name)) {
                let error = entry.place.error(format!("{what} has no `{}`", entry.name));
                return Err(error.suggesting(&entry.name, known));
            }
            if entries[..index].iter().any(|earlier| same_name(&earlier.name, &entry.name)) {
                return Err(entry.place.error(format!("`{}` is given twice", entry.name)));
            }
        }
        Ok(Fields { place: &self.place, entries })
    }

    /// A table's values under dotted names, so that quoted, dotted and nested keys mean the same.
    /// A table whose name `is_leaf` stays whole.
    pub(crate) fn flatten(&self, is_leaf: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>, InputError> {
        let mut flat = Vec::new();
        for entry in self.entries()? {
            if !entry.node.is_table() || is_leaf(&entry.name) {
                flat.push(entry.clone());
                continue;
            }
            let full = |name: &str| format!("{}.{name}", entry.name);
            let inner = entry.node.flatten(&|name| is_leaf(&full(name)))?;
            flat.extend(inner.into_iter().map(|leaf| Entry { name: full(&leaf.name), ..leaf }));
        }
        Ok(flat)
    }
}

impl<'a> Fields<'a> {
    /// A table in which other names may stand too.
    pub fn open(node: &'a Node) -> Result<Self, InputError> {
        Ok(Self { place: &node.place, entries: node.entries()? })
    }

    pub(crate) fn get(&self, name: &str) -> Option<&'a Node> {
        self.entries.iter().find(|entry| same_name(&entry.name, name)).map(|entry| &entry.node)
    }

    pub(crate) fn require(&self, name: &str) -> Result<&'a Node, InputError> {
        self.get(name).ok_or_else(|| self.place.error(format!("`{name}` is missing")))
    }

    /// Reads a field if it is there.
    pub(crate) fn read<T>(
        &self,
        name: &str,
        read: impl FnOnce(&'a Node) -> Result<T, InputError>,
    ) -> Result<Option<T>, InputError> {
        self.get(name).map(read).transpose()
    }

    /// A field of prose, as one paragraph.
    pub(crate) fn prose(&self, name: &str) -> Result<Option<String>, InputError> {
        self.read(name, |node| Ok(node.text()?.split_whitespace().collect::<Vec<_>>().join(" ")))
    }

    pub fn items(&self, name: &str) -> &'a [Node] {
        self.get(name).map_or(&[], Node::items)
    }
}

fn syntax_error(file: &Arc<InputFile>, error: &toml::de::Error) -> InputError {
    let span = error.span().unwrap_or(0..0);
    let before = file.text.get(..span.start).unwrap_or_default();
    let line = file.text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next();
    let value = line.and_then(|line| line.split_once('=')).map_or("", |(_, value)| value.trim());
    let error = Place::Span(file.clone(), span).error(error.message());
    if line.is_some_and(|line| line.contains(['\u{a0}', '\u{202f}'])) {
        error.with_help("this line has a no-break space, as web pages do; use a plain one")
    } else if line.is_some_and(|line| line.starts_with("```")) {
        error.with_help("this is a Markdown fence; remove the line")
    } else if value.starts_with(['“', '”', '‘', '’']) {
        error.with_help("these are typographic quotes; use plain ones")
    } else if value.starts_with(char::is_alphanumeric) && value.contains(char::is_alphabetic) {
        error.with_help("names, sizes and times go in quotes, such as \"16MiB\"")
    } else {
        error
    }
}

fn convert_table(file: &Arc<InputFile>, table: &DeTable<'_>) -> Vec<Entry> {
    let entry = |(name, value): (&Spanned<toml::de::DeString<'_>>, _)| Entry {
        name: name.get_ref().trim().to_owned(),
        place: Place::Span(file.clone(), name.span()),
        node: convert(file, value),
    };
    table.iter().map(entry).collect()
}

fn convert(file: &Arc<InputFile>, value: &Spanned<DeValue<'_>>) -> Node {
    let data = match value.get_ref() {
        DeValue::String(text) => Data::Scalar(text.to_string()),
        DeValue::Integer(integer) => Data::Scalar(
            i128::from_str_radix(integer.as_str(), integer.radix())
                .map_or_else(|_| integer.to_string(), |number| number.to_string()),
        ),
        DeValue::Float(float) => Data::Float(
            (float.as_str().parse().ok().filter(|number: &f64| number.is_finite()))
                .map_or_else(|| float.to_string(), |number| number.to_string()),
        ),
        DeValue::Boolean(on) => Data::Scalar(on.to_string()),
        DeValue::Datetime(date) => Data::Scalar(date.to_string()),
        DeValue::Array(items) => Data::Array(items.iter().map(|i| convert(file, i)).collect()),
        DeValue::Table(table) => Data::Table(convert_table(file, table)),
    };
    Node { place: Place::Span(file.clone(), value.span()), data }
}

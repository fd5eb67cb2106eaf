//! The schemas of keys and their values, wherever they stand in a file.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_measure::plain;
use flushlab_settings::Provenance;
use flushlab_settings::{Condition, Key, Kind};
use serde_json::{Map, Value as Json, json};

const SIZE: &str = r"^\s*(0|[0-9._]+\s*([KkMmGgTt][Ii]?)?[Bb])\s*$";
const TIME: &str = r"^\s*(0|[0-9._]+\s*(ns|us|µs|μs|ms|s|sec|min|h|d))\s*$";

/// How a key takes its value in some part of a file.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// One value.
    Setting,
    /// One or several, as in a sweep or a selector.
    Several,
    /// One, perhaps with where it comes from.
    Constant,
}

/// The definitions that a schema refers to.
pub(super) struct Definitions<'a> {
    keys: &'a [Key],
    pub all: BTreeMap<String, Json>,
}

impl<'a> Definitions<'a> {
    pub(super) fn new(keys: &'a [Key]) -> Self {
        Self { keys, all: BTreeMap::new() }
    }

    /// A table of the keys that start with `prefix`, in which they may be nested, quoted, or both.
    pub(super) fn table(&mut self, prefix: &str, form: Form) -> Json {
        let (mut properties, mut patterns, mut sections) =
            (Map::new(), Map::new(), BTreeSet::new());
        for key in self.keys {
            let Some(rest) = key.name().strip_prefix(prefix) else { continue };
            sections.extend(rest.match_indices('.').map(|(dot, _)| &rest[..dot]));
            match rest.strip_suffix('*') {
                // Users name a family's members, and may nest them.
                Some(family) => patterns.insert(
                    format!("^{}", family.replace('.', r"\.")),
                    json!({ "description": description(key) }),
                ),
                None => properties.insert(rest.to_owned(), self.leaf(key, form)),
            };
        }
        for section in sections {
            let inner = format!("{prefix}{section}.");
            let table =
                self.define(format!("{inner}{}", form.name()), |all| all.table(&inner, form));
            let own = properties.remove(section);
            let either = own.map(|own| json!({ "anyOf": [own, table] }));
            properties.insert(section.to_owned(), either.unwrap_or(table));
        }
        let mut table =
            json!({ "type": "object", "properties": properties, "additionalProperties": false });
        if !patterns.is_empty() {
            table["patternProperties"] = patterns.into();
        }
        table
    }

    /// Makes a definition unless it exists, and refers to it.
    pub(super) fn define(&mut self, name: String, make: impl FnOnce(&mut Self) -> Json) -> Json {
        if !self.all.contains_key(&name) {
            let schema = make(self);
            self.all.insert(name.clone(), schema);
        }
        json!({ "$ref": format!("#/definitions/{name}") })
    }

    pub(super) fn leaf(&mut self, key: &Key, form: Form) -> Json {
        let one = self.define(key.name().to_owned(), |_| value(key));
        let other = match form {
            Form::Setting => return one,
            Form::Several => json!({ "type": "array", "items": one, "minItems": 1 }),
            Form::Constant => {
                let marks = Provenance::ALL.map(|mark| mark.name());
                let mut table = json!({
                    "type": "object",
                    "properties": { "value": one },
                    "required": ["value"],
                    "additionalProperties": false,
                    "minProperties": 2,
                    "maxProperties": 2,
                });
                for mark in marks {
                    table["properties"][mark] = json!({ "type": "string" });
                }
                table
            }
        };
        self.define(
            format!("{}.{}", key.name(), form.name().trim_end_matches('s')),
            |_| json!({ "description": description(key), "anyOf": [one, other] }),
        )
    }
}

impl Form {
    /// In capitals, so that it is no key's name.
    fn name(self) -> &'static str {
        match self {
            Self::Setting => "Settings",
            Self::Several => "Choices",
            Self::Constant => "Constants",
        }
    }
}

fn description(key: &Key) -> String {
    match key.condition() {
        condition if *condition == Condition::ALWAYS => key.help().to_owned(),
        condition => format!("{}\n\nApplies {}.", key.help(), condition.describe()),
    }
}

pub(super) fn boolean() -> Json {
    json!({ "enum": [true, false, "on", "off", "true", "false"] })
}

fn value(key: &Key) -> Json {
    let count = json!({ "type": "integer", "minimum": 0 });
    let mut schema = match key.kind() {
        Kind::Bool => {
            json!({ "enum": [true, false, "on", "off", "true", "false", "yes", "no", 1, 0] })
        }
        Kind::Count => count,
        Kind::Number => json!({ "type": "number" }),
        Kind::Size => json!({ "anyOf": [{ "type": "string", "pattern": SIZE }, { "const": 0 }] }),
        Kind::Time => json!({ "anyOf": [{ "type": "string", "pattern": TIME }, { "const": 0 }] }),
        Kind::List => json!({ "anyOf": [{ "type": "array", "items": count }, count] }),
        Kind::Files(rules) => {
            let path = json!({ "type": "string" });
            json!({ "anyOf": [{ "type": "array", "items": path, "maxItems": rules.most }, path] })
        }
        Kind::Choice(choices) => {
            let spellings = choices.iter().flat_map(|name| [name.clone(), name.replace('-', "_")]);
            let spellings = BTreeSet::from_iter(spellings).into_iter().map(Json::from);
            // A choice such as a version may be written as a number.
            let numbers = choices.iter().filter_map(|name| name.parse::<serde_json::Number>().ok());
            json!({ "enum": Vec::from_iter(spellings.chain(numbers.map(Json::from))) })
        }
        _ => json!({ "type": "string" }),
    };
    if let (Kind::Count | Kind::Number, Some((low, high))) = (key.kind(), key.limits()) {
        (schema["minimum"], schema["maximum"]) = (plain(low), plain(high));
    }
    if key.allows_auto() {
        schema = json!({ "anyOf": [schema, { "const": "auto" }] });
    }
    schema["description"] = description(key).into();
    schema["default"] = plain(key.default());
    schema
}

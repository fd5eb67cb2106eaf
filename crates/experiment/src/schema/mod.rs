//! JSON Schemas of the files that users write, from the keys and the readers' own lists of fields.
//!
//! A schema checks names, types and numeric limits, in their usual spelling. What depends on the
//! rest of the file, such as a variant's name in a selector, is left to the reader.

mod keys;

use flushlab_measure::pretty;
use keys::{Definitions, Form, boolean};
use serde_json::{Map, Value as Json, json};

use crate::definition::fields;
use crate::input::{Component, FileKind, MACHINE, Vocabulary};
use crate::library::Library;

impl Library {
    /// The text of a JSON Schema (draft 7) for one kind of file, with this program's keys.
    pub fn schema(&self, kind: FileKind) -> String {
        let vocabulary = self.vocabulary();
        let mut definitions = Definitions::new(vocabulary.keys());
        let (kind, mut schema) = match kind {
            FileKind::Experiment => {
                (FileKind::Experiment, experiment(&mut definitions, vocabulary))
            }
            FileKind::Machine => {
                let constants = definitions.table("hardware.", Form::Constant);
                (FileKind::Machine, with(constants, &["title", "description", "extends"], &text()))
            }
            FileKind::Processor => {
                let mut keys = vocabulary.keys().to_vec();
                keys.retain(|key| Component::Processor.may_set(key.name()));
                let mut own = Definitions::new(&keys);
                let constants = own.table("hardware.", Form::Constant);
                definitions.all = own.all;
                (FileKind::Processor, with(constants, &["title", "description"], &text()))
            }
            FileKind::Device => {
                let device = definitions.table("hardware.wal_device.", Form::Constant);
                let heading = object(&["title", "description"], &[]);
                (FileKind::Device, with(heading, &["device"], &device))
            }
            FileKind::Published => {
                (FileKind::Published, object(fields::TABLE, &[("rows", rows())]))
            }
        };
        schema["properties"]["format"] = json!({ "const": 1 });
        schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
        schema["title"] = json!(format!("A flushlab {} file", kind.noun()));
        schema["definitions"] = json!(definitions.all);
        pretty(&schema)
    }
}

fn experiment(definitions: &mut Definitions<'_>, vocabulary: &Vocabulary) -> Json {
    let settings = definitions.define("Settings".into(), |all| all.table("", Form::Constant));
    let group = with(definitions.table("", Form::Constant), &["label"], &text());
    let group = definitions.define("Group".into(), |_| group);
    let sweep = definitions.table("", Form::Several);
    let selector = with(sweep.clone(), &["variant", "case", "ablation"], &several(text()));
    let reference = with(selector.clone(), &["metric"], &text());
    let selector = definitions.define("Selector".into(), |_| selector);
    // Sums, ratios and declared wait events are metrics too, so the known ones are only offered.
    let metric = json!({ "anyOf": [{ "enum": vocabulary.metrics() }, text()] });
    let metric = definitions.define("Metric".into(), |_| metric);
    let names: Vec<_> = vocabulary.keys().iter().map(|key| key.name()).collect();
    let amount = json!({ "type": ["string", "number"] });
    let shared = [
        ("where", selector.clone()),
        ("metric", several(metric.clone())),
        ("metrics", several(metric.clone())),
    ];
    let part = |fields, own: &[(&str, Json)], required: &[&str]| {
        let mut part = object(fields, &[own, &shared].concat());
        part["required"] = json!(required);
        part
    };
    let number = json!({ "type": "number" });
    let claim = [
        ("rows", words(fields::ROWS)),
        ("relative_to", json!({ "anyOf": [{ "enum": fields::REFERENCES }, reference] })),
        ("measure", words(fields::MEASURES)),
        ("as_share_of", selector.clone()),
        ("summary", words(fields::SUMMARIES)),
        ("min", number.clone()),
        ("max", number.clone()),
        ("or_within", number),
        ("ignoring", several(text())),
        ("report_only", boolean()),
        ("on", several(words(fields::SOURCES))),
    ];
    let fit = [
        ("key", json!({ "enum": names })),
        ("value", amount.clone()),
        ("min", amount.clone()),
        ("max", amount),
        ("also", selector.clone()),
    ];
    let pixels =
        json!({ "type": "array", "items": { "type": "integer" }, "minItems": 2, "maxItems": 2 });
    let figure = [
        ("kind", words(&fields::KINDS)),
        ("x_metric", metric.clone()),
        ("panels", several(text())),
        ("relative_to", json!({ "anyOf": [{ "const": "baseline" }, selector] })),
        ("change", boolean()),
        ("log_x", boolean()),
        ("log_y", boolean()),
        ("zoom_y", boolean()),
        ("size", json!({ "anyOf": [text(), pixels] })),
    ];
    let published = [fields::TABLE, &["where", "table"]].concat();
    let named = |each: Json| json!({ "type": "object", "additionalProperties": each });
    let machine = vocabulary.find(MACHINE).expect("the vocabulary declares it");
    let top = [
        ("answer", text()),
        ("main_figure", text()),
        ("assumptions", several(text())),
        ("headline", boolean()),
        (MACHINE, definitions.leaf(machine, Form::Setting)),
        ("metrics", several(metric)),
        ("wait_events", several(text())),
        ("base", settings.clone()),
        ("cases", named(group.clone())),
        ("sweep", sweep.clone()),
        ("variants", named(group)),
        ("exclude", several(selector.clone())),
        ("ablations", named(part(fields::ABLATION, &[("set", settings.clone())], &["set"]))),
        ("quick", part(fields::QUICK, &[("only", selector), ("set", settings)], &[])),
        ("flags", part(fields::FLAGS, &[("quick", boolean()), ("set", sweep)], &[])),
        ("published", several(part(&published, &[("rows", rows())], &[]))),
        ("fit", several(part(fields::FIT, &fit, &["key", "value", "min", "max"]))),
        ("claims", several(part(fields::CLAIM, &claim, &["id"]))),
        ("figures", several(part(fields::FIGURE, &figure, &[]))),
    ];
    object(fields::EXPERIMENT, &top)
}

/// A table of exactly these fields. Those without a type are text, or lists of text.
fn object(fields: &[&str], types: &[(&str, Json)]) -> Json {
    let property = |field: &&str| {
        let known = types.iter().find(|(name, _)| name == field).map(|(_, schema)| schema.clone());
        ((*field).to_owned(), known.unwrap_or_else(|| several(text())))
    };
    let properties: Map<_, _> = fields.iter().map(property).collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

fn with(mut table: Json, fields: &[&str], schema: &Json) -> Json {
    fields.iter().for_each(|field| table["properties"][field] = schema.clone());
    table
}

/// Wherever a list is read, one item may stand alone.
fn several(item: Json) -> Json {
    json!({ "anyOf": [{ "type": "array", "items": item }, item] })
}

fn words<T>(choices: &[(&str, T)]) -> Json {
    json!({ "enum": Vec::from_iter(choices.iter().map(|(word, _)| word)) })
}

fn text() -> Json {
    json!({ "type": "string" })
}

/// A row mixes conditions with figures and wait events under many names.
fn rows() -> Json {
    several(json!({ "type": "object" }))
}

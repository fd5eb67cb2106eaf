//! The JSON Schema of a corpus file. Selectors and settings are left to the reader.

use flushlab_measure::pretty;
use serde_json::{Map, Value as Json, json};

use super::{FIELDS, constant, rows};
use crate::library::Library;

impl Library {
    /// The text of a JSON Schema (draft 7) for corpus files, with this program's keys.
    pub fn corpus_schema(&self) -> String {
        let keys = Vec::from_iter(self.vocabulary().keys().iter().map(|key| key.name()));
        let mut schema = object(FIELDS, &["loads", "sets"]);
        schema["properties"]["format"] = json!({ "const": 1 });
        schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
        schema["title"] = json!("A flushlab corpus file");
        schema["definitions"] = json!({ "Key": { "enum": keys } });
        pretty(&schema)
    }
}

fn object(fields: &[&str], required: &[&str]) -> Json {
    let properties = Map::from_iter(fields.iter().map(|&name| (name.to_owned(), field(name))));
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

fn field(name: &str) -> Json {
    let of_type = |name: &str| json!({ "type": name });
    let several = |one: Json| json!({ "anyOf": [one, { "type": "array", "items": one }] });
    let named = |each: Json| json!({ "type": "object", "additionalProperties": each });
    let key = json!({ "$ref": "#/definitions/Key" });
    match name {
        "sets" => several(object(rows::FIELDS, &["experiment"])),
        "constants" => several(object(constant::FIELDS, &["key", "prior", "spread", "min", "max"])),
        "loads" => named(of_type("object")),
        "machines" => named(several(of_type("string"))),
        "ranges" => named(several(key)),
        "key" => key,
        "sample" => json!({ "type": "integer", "minimum": 0 }),
        "spread" => json!({ "type": "number", "exclusiveMinimum": 1 }),
        "prior" | "min" | "max" => json!({ "type": ["string", "number"] }),
        "where" | "sample_where" | "set" => of_type("object"),
        "leave_out" => several(of_type("object")),
        "ratios_only" => of_type("boolean"),
        "ratios_within" => several(of_type("string")),
        _ => of_type("string"),
    }
}

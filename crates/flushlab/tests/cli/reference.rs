//! What is generated from the code. `.ci/schema` holds the schemas to a validator.

use serde_json::Value as Json;

use super::Desk;

#[test]
fn the_key_reference_is_fresh() {
    let kept = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/keys.md"));
    assert!(
        Desk::new().expect(0, "keys --markdown").0 == kept.unwrap().replace("\r\n", "\n"),
        "docs/keys.md is stale: cargo run -- keys --markdown > docs/keys.md"
    );
}

#[test]
fn the_schemas_know_every_key() {
    let desk = Desk::new();
    let schema = |kind| desk.expect(0, &format!("schema {kind}")).0.parse::<Json>().unwrap();
    let (experiment, machine) = (schema("experiment"), schema("machine"));
    let keys = desk.json("keys");
    let names = keys.as_array().unwrap().iter().map(|key| key["key"].as_str().unwrap());
    for name in names.filter(|name| !name.ends_with('*')) {
        assert!(experiment["definitions"]["Settings"]["properties"][name].is_object(), "{name}");
        let own = name.strip_prefix("hardware.");
        assert!(own.is_none_or(|own| machine["properties"][own].is_object()), "{name}");
    }
}

#[test]
fn completions_and_help_know_the_commands() {
    let desk = Desk::new();
    for shell in ["bash", "zsh", "fish"] {
        let (script, _) = desk.expect(0, &format!("completions {shell}"));
        assert!(script.contains("reproduce") && script.contains("sbatch-arg"), "{shell}");
    }
    assert!(desk.expect(0, "merge --help").0.contains("Examples:"));
}

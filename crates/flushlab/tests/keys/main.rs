//! Holds every key to its declared condition: it changes a result where it applies, and none elsewhere.
//!
//! The tests walk the registry, so a new key is tested as soon as it is declared. One that the tiny
//! standard run does not reach fails until `trials.toml` says what it needs.

mod applies;
mod bundled;
mod idle;
mod setup;
mod trials;

use std::sync::LazyLock;

use flushlab::Registry;
use flushlab_experiment::Library;
use flushlab_settings::Key;

/// The registry's keys and the harness's own.
static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
    let library = Library::new(Registry::standard().keys(), Vec::new(), Default::default());
    library.keys("").unwrap().into_iter().cloned().collect()
});

fn key(name: &str) -> &'static Key {
    KEYS.iter().find(|key| key.name() == name).unwrap_or_else(|| panic!("there is no key {name}"))
}

/// As [`key`], where the name may also be that of a family's member.
fn member(name: &str) -> Key {
    KEYS.iter().find_map(|family| family.member(name)).unwrap_or_else(|| key(name).clone())
}

/// A file of the repository.
fn path(name: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)
}

#[test]
fn conditions_name_keys_and_values_that_exist() {
    for key in KEYS.iter() {
        key.condition().check(&KEYS).unwrap_or_else(|error| panic!("{}: {error}", key.name()));
    }
}

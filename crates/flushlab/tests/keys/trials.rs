//! Reads `trials.toml`, and makes from it the set-up in which a key is tried.

use std::sync::LazyLock;

use flushlab_settings::{Key, Value};
use toml::Table;

use crate::setup::{Setup, parse};
use crate::{KEYS, path};

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let text = std::fs::read_to_string(path("crates/flushlab/tests/keys/trials.toml"));
    text.unwrap().parse().unwrap()
});

/// What a key must change. `trials.toml` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evidence {
    Measurement,
    Refusal,
    Shrink,
    Calls,
    Command,
    Server,
    Nothing,
}

/// A set-up in which a key applies, and another value for it.
pub(crate) struct Trial {
    /// The key itself, or the member that stands for its family.
    pub key: Key,
    pub setup: Setup,
    pub other: Value,
    pub evidence: Evidence,
}

impl Trial {
    pub(crate) fn of(key: &Key) -> Self {
        let entry = entry_name(key).map(|name| &TABLE["keys"][&name]);
        let field = |name: &str| entry?.get(name)?.as_str();
        let section = key.name().rsplit_once('.').unwrap_or_default().0;
        let mut setup = standard();
        add(&mut setup, section, field("with").unwrap_or_default());
        setup.satisfy(key.condition());
        let other = field("to").map(|text| parse(key, text));
        let member = field("member").map(|name| crate::member(&format!("{section}.{name}")));
        let key = member.unwrap_or_else(|| key.clone());
        let evidence = match field("changes") {
            None => Evidence::Measurement,
            Some("refusal") => Evidence::Refusal,
            Some("shrink") => Evidence::Shrink,
            Some("calls") => Evidence::Calls,
            Some("command") => Evidence::Command,
            Some("server") => Evidence::Server,
            Some("nothing") => Evidence::Nothing,
            Some(unknown) => panic!("{}: no evidence is called {unknown}", key.name()),
        };
        Self { other: other.unwrap_or_else(|| setup.other_value(&key)), key, setup, evidence }
    }
}

/// The tiny run that every trial starts from.
pub(crate) fn standard() -> Setup {
    let mut setup = Setup::default();
    add(&mut setup, "", "standard");
    setup
}

fn add(setup: &mut Setup, section: &str, words: &str) {
    for word in words.split_whitespace() {
        match word.split_once('=') {
            Some((name, text)) if name.starts_with('.') => {
                setup.set(&format!("{section}{name}"), text);
            }
            Some((name, text)) => setup.set(name, text),
            None => add(setup, section, TABLE["regimes"][word].as_str().unwrap()),
        }
    }
}

fn entry_name(key: &Key) -> Option<String> {
    let either_device =
        key.name().replace(".data_device.", ".*_device.").replace(".wal_device.", ".*_device.");
    [key.name().to_owned(), either_device]
        .into_iter()
        .find(|name| TABLE["keys"].get(name).is_some())
}

#[test]
fn every_entry_of_the_table_is_used() {
    let used: Vec<_> = KEYS.iter().filter_map(entry_name).collect();
    for name in TABLE["keys"].as_table().unwrap().keys() {
        assert!(used.contains(name), "trials.toml has {name}, which is no key");
    }
}

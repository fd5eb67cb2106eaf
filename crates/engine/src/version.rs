//! `engine.version`: the defaults that make the engine one release of PostgreSQL.
//!
//! No code asks for the version. It only chooses other keys' defaults, from `versions.toml`.

use std::sync::LazyLock;

use flushlab_settings::{Key, Kind, PLATFORM, Presets, Value};

use crate::conditions::runs_server;

pub const KEY: &str = "engine.version";
/// From the oldest to the default.
pub const VERSIONS: [&str; 10] = ["9.6", "10", "11", "12", "13", "14", "15", "16", "17", "18"];
pub const NEWEST: &str = VERSIONS[VERSIONS.len() - 1];

static TABLE: LazyLock<toml::Table> =
    LazyLock::new(|| include_str!("../versions.toml").parse().expect("it is TOML"));

pub(crate) fn key() -> Key {
    let help = "The version of PostgreSQL that the engine follows. It sets the defaults of the \
        mechanisms, the costs and the parameters that differ between versions, and any key that is \
        given wins. With `--on postgres` it must be the server's, which is also its default there.";
    let key = Key::new(KEY, help, (Kind::Text, false), NEWEST, None).with_choices(VERSIONS);
    let mut presets = Presets::new(&[PLATFORM]);
    presets.push(&["postgres"], Value::Auto, None);
    key.with_presets(Value::Text(NEWEST.to_owned()), presets).only_when(runs_server())
}

/// Gives a key the defaults of each version, if it has such.
pub(crate) fn with_defaults(key: Key) -> Key {
    let Some(changes) = TABLE.get(key.name()) else { return key };
    let (mut presets, mut value) = (Presets::new(&[KEY]), key.default().clone());
    for version in VERSIONS {
        if let Some(new) = changes.get(version) {
            let text = new.as_str().map_or_else(|| new.to_string(), str::to_owned);
            value = key.parse(&text).expect("a version's default suits its key");
        }
        presets.push(&[version], value.clone(), None);
    }
    // A real server whose version is left open keeps its own default.
    presets.push(&["auto"], Value::Auto, None);
    key.with_presets(value, presets)
}

#[cfg(test)]
mod tests {
    use flushlab_native::Native;
    use flushlab_settings::Settings;

    use super::*;
    use crate::Strategies;

    #[test]
    fn the_table_names_only_keys_and_versions_that_exist() {
        let keys = Strategies::<Native>::built_in().keys();
        for (name, changes) in TABLE.iter() {
            assert!(keys.iter().any(|key| key.name() == name), "{name}");
            let versions = changes.as_table().unwrap();
            assert!(versions.contains_key(VERSIONS[0]), "{name}");
            assert!(versions.keys().all(|version| VERSIONS.contains(&&version[..])), "{name}");
        }
    }

    #[test]
    fn a_value_holds_until_the_next_change() {
        let keys = Strategies::<Native>::built_in().keys();
        let locking = keys.iter().find(|key| key.name() == "clog.locking").unwrap();
        let default_in = |version| {
            let mut settings = Settings::default();
            settings.set(&keys, KEY, version).unwrap();
            locking.default_at("sim", &settings).to_string()
        };
        let expected = ["exclusive", "group-update", "group-update", "banked"];
        assert_eq!(["10", "11", "16", "17"].map(default_in), expected);
        assert_eq!(locking.default().to_string(), "banked");
    }
}

//! Holding `engine.version` to the server's, and taking that version's defaults.

use flushlab_settings::{Key, Kind, SettingError, Settings, Value};

use super::install::Install;

const KEY: &str = "engine.version";

/// The settings with the server's version, and with its defaults for the keys that were left to it.
/// A server that is newer than any known version counts as the newest.
pub(super) fn resolve(
    settings: &Settings,
    keys: &[Key],
    install: &Install,
) -> Result<Settings, SettingError> {
    let Some(Kind::Choice(known)) = keys.iter().find(|key| key.name() == KEY).map(Key::kind) else {
        return Ok(settings.clone());
    };
    let major = install.major.to_string();
    let own = known.iter().find(|version| **version == major).or(known.last());
    let own = own.expect("there are versions");
    if let Some(Value::Text(named)) = settings.get(KEY)
        && named != own
    {
        let cause = format!(
            "the server is PostgreSQL {}, and not {named}. Name a build of {named} in postgres.bin, \
             or use --set {KEY}={own}",
            install.version
        );
        return Err(SettingError::new(KEY, cause));
    }
    let mut resolved = settings.clone();
    resolved.insert(KEY, Value::Text(own.clone()));
    for key in keys.iter().filter(|key| key.presets().is_some() && key.name() != KEY) {
        if settings.get(key.name()).is_none_or(|value| *value == Value::Auto) {
            resolved.insert(key.name(), key.default_at("postgres", &resolved).clone());
        }
    }
    Ok(resolved)
}

//! From the server's parameters to keys.

use std::collections::BTreeMap;

use flushlab_measure::InputError;
use flushlab_settings::{Key, Kind};

use super::classes::{self, Class};
use super::draft::Translation;
use super::{Parameter, values};

const NEWEST_VERSION: f64 = 18.0;
/// Version 18 gives a backend whole groups of fast-path slots, and a power of two of those.
const SLOTS_PER_GROUP: u64 = 16;
const MOST_SLOTS: u64 = 16_384;
/// The server raises `wal_buffers` to this many pages.
const LEAST_WAL_PAGES: f64 = 4.0;

/// The parameters that are in force.
struct Server<'a> {
    parameters: BTreeMap<&'a str, &'a Parameter>,
    version: f64,
}

/// What a parameter that has a key does with its value.
enum Effect {
    Sets(String),
    /// The key's nearest value, and what the model lacks.
    Approximates(String, &'static str),
    SetsOther(&'static str, &'static str),
    NotModelled,
    None,
}

/// `version` is what `--set` says of `engine.version`.
pub(super) fn translate<'a>(
    parameters: impl IntoIterator<Item = &'a Parameter>,
    version: Option<f64>,
    translation: &mut Translation<'_>,
) -> Result<(), InputError> {
    let mut ordered = Vec::from_iter(parameters);
    ordered.sort_by_key(|parameter| parameter.is_automatic);
    let mut server = Server { parameters: BTreeMap::new(), version: NEWEST_VERSION };
    for parameter in ordered {
        parameter.text()?;
        if let Some(earlier) = server.parameters.insert(&parameter.name, parameter) {
            let Parameter { name, place, .. } = earlier;
            translation.overridden.insert(format!("{name} ({place}, by {})", parameter.place));
        }
    }
    let own = server.text("server_version_num").or(server.text("server_version"));
    server.version = version.or(own.and_then(major_version)).unwrap_or(NEWEST_VERSION);
    server.parameters.values().try_for_each(|parameter| server.translate(parameter, translation))
}

impl Server<'_> {
    fn text(&self, name: &str) -> Option<&str> {
        self.parameters.get(name)?.value.as_deref().ok()
    }

    fn translate(
        &self,
        parameter: &Parameter,
        translation: &mut Translation<'_>,
    ) -> Result<(), InputError> {
        let (name, text) = (&parameter.name, parameter.text()?);
        let setting = shown(parameter, text);
        let (key, unit) = match classes::of(name) {
            Some(Class::Mapped { key, unit }) => (translation.key(key), unit),
            Some(Class::NotModelled { neutral }) if !classes::is_neutral(neutral, text) => {
                (None, "")
            }
            Some(_) => {
                translation.no_effect.insert(name.clone());
                return Ok(());
            }
            None => {
                translation.not_modelled.insert(unknown(parameter));
                return Ok(());
            }
        };
        let Some(key) = key else {
            translation.not_modelled.insert(setting);
            return Ok(());
        };
        let unit = parameter.unit.as_deref().unwrap_or(self.unit(name, unit));
        let place = &parameter.place;
        match self.effect(name, text, unit, &key).map_err(|cause| parameter.error(cause))? {
            Effect::Sets(value) => translation.set(key.name(), &value, &setting, place)?,
            Effect::SetsOther(key, value) => translation.set(key, value, &setting, place)?,
            Effect::Approximates(value, lack) => {
                translation.set(key.name(), &value, &setting, place)?;
                translation.not_modelled.insert(format!("{setting} ({lack})"));
            }
            Effect::NotModelled => drop(translation.not_modelled.insert(setting)),
            Effect::None => drop(translation.no_effect.insert(name.clone())),
        }
        Ok(())
    }

    fn unit<'a>(&self, name: &str, usual: &'a str) -> &'a str {
        match name {
            "max_wal_size" | "min_wal_size" if self.version < 10.0 => "16MB",
            "wal_segment_size" if self.version < 11.0 => "8kB",
            _ => usual,
        }
    }

    fn effect(&self, name: &str, text: &str, unit: &str, key: &Key) -> Result<Effect, String> {
        let lower = text.to_ascii_lowercase();
        let sets = |value: &str| Effect::Sets(value.to_owned());
        let whole = || values::number(text, unit, true);
        let inherits =
            |name| self.text(name).map(|text| values::number(text, "", true) == Ok(-1.0));
        let is_direct = |list: &str| list.to_ascii_lowercase().contains("wal");
        Ok(match (name, &lower[..]) {
            ("server_version", _) if self.text("server_version_num").is_some() => Effect::None,
            ("server_version" | "server_version_num", _) => {
                let version = major_version(text).ok_or(format!("`{text}` is not a version"))?;
                let nearest = version.clamp(9.6, NEWEST_VERSION);
                match nearest == version {
                    true => Effect::Sets(version.to_string()),
                    false => Effect::Approximates(nearest.to_string(), "the nearest is used"),
                }
            }
            ("synchronous_commit", "local" | "remote_write" | "remote_apply") => sets("on"),
            ("wal_compression", "pglz" | "lz4" | "zstd") => sets(text),
            ("wal_compression", _) => sets(if values::boolean(text)? { "pglz" } else { "off" }),
            ("wal_level", "archive" | "hot_standby") => sets("replica"),
            ("wal_level", "logical") => {
                Effect::Approximates("replica".into(), "the WAL has nothing for logical decoding")
            }
            ("wal_sync_method", _) if self.text("debug_io_direct").is_some_and(is_direct) => {
                if lower == "open_datasync" {
                    Effect::None
                } else {
                    Effect::NotModelled
                }
            }
            ("wal_sync_method", "fsync_writethrough") => sets("fsync"),
            ("wal_sync_method", "open_sync") => {
                Effect::Approximates("open-datasync".into(), "O_SYNC is taken as O_DSYNC")
            }
            ("debug_io_direct", "") => Effect::None,
            ("debug_io_direct", "wal") => sets("direct"),
            ("debug_io_direct", list) if list.split(',').any(|part| part.trim() == "wal") => {
                Effect::Approximates("direct".into(), "only the WAL's own writes are direct")
            }
            ("debug_io_direct", _) => Effect::NotModelled,
            ("wal_buffers", _) if whole()? == -1.0 => sets("auto"),
            ("wal_buffers", _) if (0.0..LEAST_WAL_PAGES).contains(&whole()?) => sets("32KiB"),
            ("transaction_buffers", _) if whole()? == 0.0 => sets("auto"),
            ("max_locks_per_transaction", _) if self.version < 18.0 => Effect::None,
            ("max_locks_per_transaction", _) => {
                let slots = (whole()? as u64).clamp(SLOTS_PER_GROUP, MOST_SLOTS);
                Effect::Sets(slots.next_power_of_two().to_string())
            }
            // Autovacuum does not start without the statistics, whatever `autovacuum` says.
            ("track_counts", _) if values::boolean(text)? => Effect::None,
            ("autovacuum_vacuum_insert_threshold", _) if whole()? == -1.0 => {
                Effect::SetsOther("vacuum.after_inserts", "off")
            }
            // With -1 these two follow plain VACUUM's, whose defaults are 0 and 200.
            ("autovacuum_vacuum_cost_delay", _) if inherits(name) == Some(true) => {
                self.text("vacuum_cost_delay").map_or(sets("0"), |_| Effect::None)
            }
            ("autovacuum_vacuum_cost_limit", _) if inherits(name) == Some(true) => {
                self.text("vacuum_cost_limit").map_or(sets("200"), |_| Effect::None)
            }
            ("vacuum_cost_delay", _) if inherits("autovacuum_vacuum_cost_delay") != Some(true) => {
                Effect::None
            }
            ("vacuum_cost_limit", _) if inherits("autovacuum_vacuum_cost_limit") == Some(false) => {
                Effect::None
            }
            _ => Effect::Sets(converted(name, text, unit, key.kind())?),
        })
    }
}

/// A value as its key takes it.
fn converted(name: &str, text: &str, unit: &str, kind: &Kind) -> Result<String, String> {
    let is_integer = *kind != Kind::Number && !name.ends_with("cost_delay");
    let number = || match values::number(text, unit, is_integer)? {
        number if number < 0.0 => Err(format!("`{text}` is negative")),
        number => Ok(number),
    };
    let in_units = || Ok::<_, String>((number()? * values::unit_size(unit).unwrap_or(1.0)) as u64);
    Ok(match kind {
        Kind::Bool => values::boolean(text)?.to_string(),
        Kind::Size => flushlab_settings::Bytes(in_units()?).to_string(),
        Kind::Time => flushlab_settings::Nanos(in_units()?).to_string(),
        Kind::Count | Kind::Number => number()?.to_string(),
        _ => text.to_owned(),
    })
}

/// Of `15.4 (Debian 15.4-1)`, `18beta1`, `9.6.24` or `150004`.
fn major_version(text: &str) -> Option<f64> {
    let mut parts = text.split(|c: char| !c.is_ascii_digit()).map(|part| part.parse::<u32>().ok());
    let (major, minor) = match parts.next()?? {
        number @ 10_000.. => (number / 10_000, Some(number / 100 % 100)),
        major => (major, parts.next().flatten()),
    };
    if major < 10 { format!("{major}.{}", minor?).parse().ok() } else { Some(major.into()) }
}

/// `name = value`, with the unit that a dump gives.
fn shown(parameter: &Parameter, text: &str) -> String {
    let name = &parameter.name;
    match parameter.unit.as_deref().filter(|_| text.parse::<f64>().is_ok_and(|n| n > 0.0)) {
        Some(unit) if unit.starts_with(char::is_numeric) => format!("{name} = {text} × {unit}"),
        Some(unit) => format!("{name} = {text}{unit}"),
        None if text.is_empty() || text.contains([' ', ',']) => format!("{name} = '{text}'"),
        None => format!("{name} = {text}"),
    }
}

/// Without its value, which may be an extension's secret.
fn unknown(Parameter { name, place, .. }: &Parameter) -> String {
    match classes::closest(name) {
        _ if name.contains('.') => format!("{name} (an extension's)"),
        Some(known) => format!("{name} (unknown, at {place}; did you mean {known}?)"),
        None => format!("{name} (unknown, at {place})"),
    }
}

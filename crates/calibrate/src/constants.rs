//! A machine's constants with where each comes from, and the file that holds them.

use std::collections::BTreeMap;
use std::fmt::Write;

use flushlab_settings::{Bytes, Key, Nanos, SettingError, Settings, Value};
use flushlab_sim::Machine;

const PREFIX: &str = "hardware.";

/// Keys are named without `hardware.`, as in a machine file.
#[derive(Clone, Debug)]
pub(crate) struct Constants {
    keys: Vec<Key>,
    values: Settings,
    marks: BTreeMap<String, (&'static str, String)>,
}

impl Constants {
    /// The defaults, with the log and the tables on one device.
    pub(crate) fn new() -> Self {
        let mut constants =
            Self { keys: Machine::keys(), values: Settings::default(), marks: BTreeMap::new() };
        constants.assume("wal_device.model", "shared", "one scratch directory was measured");
        constants.assume("kernel.wakeup_signal", "0", "there is no other processor to interrupt");
        constants.assume("filesystem.sync_call", "1us", "no timing tells it from block_request");
        constants
    }

    /// Takes a value as the host spells it. One that the key cannot take leaves the key assumed.
    pub(crate) fn found(&mut self, name: &str, text: impl ToString, how: &str) {
        if let Ok(value) = self.key(name).parse(text.to_string().trim()) {
            self.insert(name, value, "measured", how);
        }
    }

    pub(crate) fn assume(&mut self, name: &str, text: &str, why: &str) {
        let value = self.key(name).parse(text).expect("an assumed value suits its key");
        self.insert(name, value, "assumed", why);
    }

    /// Takes nanoseconds, bytes or a plain number, to three digits and within the key's limits.
    pub(crate) fn measured(&mut self, name: &str, number: f64, how: &str) {
        let key = self.key(name);
        let (low, high) = key.limits().expect("a number has limits");
        let limit = |value: &Value| value.as_number().expect("a limit is a number");
        let number = number.max(limit(low));
        let value = match low {
            _ if number >= limit(high) * 0.99 => high.clone(),
            Value::Time(_) => Value::Time(Nanos(three_digits(number).round() as u64)),
            Value::Size(_) if number >= Bytes::mib(100).0 as f64 => {
                Value::Size(Bytes::mib(three_digits(number / Bytes::mib(1).0 as f64) as u64))
            }
            Value::Size(_) => Value::Size(Bytes::kib((number / 1024.0).round() as u64)),
            Value::Count(_) => Value::Count(number.round() as u64),
            _ => Value::Number(three_digits(number)),
        };
        self.insert(name, value, "measured", how);
    }

    pub(crate) fn value(&self, name: &str) -> &Value {
        let key = self.key(name);
        self.values.get(key.name()).unwrap_or(key.default())
    }

    pub(crate) fn number(&self, name: &str) -> f64 {
        self.value(name).as_number().expect("the key is a number")
    }

    pub(crate) fn machine(&self) -> Result<Machine, SettingError> {
        Machine::read(&self.values)
    }

    /// Every key is written, so that nothing comes from a bundled device or a later default.
    pub(crate) fn to_file(&self, title: &str, description: &str) -> String {
        let mut sections: Vec<(&str, String)> = Vec::new();
        for name in self.keys.iter().map(|key| &key.name()[PREFIX.len()..]) {
            let (section, key) = name.split_once('.').expect("a key has a section");
            let (mark, note) = match self.marks.get(name) {
                Some((mark, note)) => (*mark, note.as_str()),
                None if section == "wal_device" => continue,
                None if key == "model" => ("assumed", "the keys below replace all of its own"),
                None => ("assumed", "the default"),
            };
            let value = match self.value(name) {
                value @ (Value::Bool(_) | Value::Count(_) | Value::Number(_)) => value.to_string(),
                value => quoted(&value.to_string()),
            };
            if sections.iter().all(|(known, _)| *known != section) {
                sections.push((section, format!("\n[{section}]\n")));
            }
            if let Some((_, text)) = sections.iter_mut().find(|(known, _)| *known == section) {
                _ = writeln!(text, "{key} = {{ value = {value}, {mark} = {} }}", quoted(note));
            }
        }
        let (title, description) = (quoted(title), quoted(description));
        let heading = format!("format = 1\ntitle = {title}\ndescription = {description}\n");
        sections.into_iter().fold(heading, |file, (_, text)| file + &text)
    }

    fn key(&self, name: &str) -> &Key {
        let key = self.keys.iter().find(|key| key.name().strip_prefix(PREFIX) == Some(name));
        key.unwrap_or_else(|| unreachable!("a machine has no key {name}"))
    }

    fn insert(&mut self, name: &str, value: Value, mark: &'static str, note: &str) {
        self.values.insert(format!("{PREFIX}{name}"), value);
        self.marks.insert(name.to_owned(), (mark, note.to_owned()));
    }
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

pub(crate) fn three_digits(number: f64) -> f64 {
    format!("{number:.2e}").parse().unwrap_or(number)
}

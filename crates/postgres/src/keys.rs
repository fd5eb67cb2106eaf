//! The keys under `postgres`, and what becomes of all the others on a real server.

use flushlab_settings::condition::on;
use flushlab_settings::{
    Key, Kind, Nanos, Section, SettingError, Settings, TextFile, Value, section,
};

pub(super) const BIN: &str = "postgres.bin";
pub(super) const SETTINGS: &str = "postgres.settings.";

section! {
    pub(super) struct Config in "postgres" {
        when on(["postgres"]);

        /// The folder with a build's programs, or the one above it. `auto`
        /// searches the PATH, and then takes the newest that the system's packages installed.
        bin: String = "auto";
        /// Keys that stock PostgreSQL lacks, but that this build obeys by
        /// itself or through `postgres.settings`, such as "wal.io wal.mmap". They are not refused.
        implements: String = "";

        /// The time between two looks at the backends' wait events.
        wait_interval: Nanos = "50ms", within "10ms" to "10s";
    }
}

pub(super) fn own() -> Vec<Key> {
    let help = "Any parameter of the server, as in postgresql.conf but \
                without quotes. An empty value leaves it at the server's default.";
    let settings = Key::new(format!("{SETTINGS}*"), help, (Kind::Text, false), "", None);
    Config::keys().into_iter().chain([settings.only_when(on(["postgres"]))]).collect()
}

/// Keys that steer only the simulator or flushlab's own engine.
const OF_THE_MODEL: [&str; 7] = [
    "run.budget",
    "run.cycles",
    "run.memory_limit",
    "run.precision",
    "run.real_time",
    "run.segments_per_cycle",
    "run.verify",
];

/// Whether a key describes what a real server on a real host brings along: hardware and costs.
pub(super) fn is_of_the_model(key: &str) -> bool {
    key.starts_with("hardware.") || key.contains("cpu_per_") || OF_THE_MODEL.contains(&key)
}

/// A point's settings, which remember the keys that have been asked for.
pub(super) struct Point<'a> {
    pub settings: &'a Settings,
    keys: &'a [Key],
    implemented: Vec<String>,
    unread: Vec<&'a Key>,
}

impl<'a> Point<'a> {
    pub(super) fn new(settings: &'a Settings, keys: &'a [Key]) -> Result<Self, SettingError> {
        let names = Config::read(settings).implements.to_ascii_lowercase();
        let names = names.split([',', ' ']).filter(|name| !name.is_empty());
        let implemented: Vec<_> = names.map(str::to_owned).collect();
        let is_known = |name: &&String| keys.iter().any(|key| is_under(key.name(), name));
        if let Some(name) = implemented.iter().find(|name| !is_known(name)) {
            return Err(SettingError::new(
                "postgres.implements",
                format!("there is no key `{name}`"),
            ));
        }
        Ok(Self { settings, keys, implemented, unread: keys.iter().collect() })
    }

    pub(super) fn value(&mut self, name: &str) -> Value {
        self.unread.retain(|key| key.name() != name);
        self.settings.get(name).or(self.default(name)).cloned().unwrap_or(Value::Auto)
    }

    pub(super) fn text(&mut self, name: &str) -> String {
        self.value(name).to_string()
    }

    pub(super) fn files(&mut self, name: &str) -> Vec<TextFile> {
        self.value(name).as_files().to_vec()
    }

    /// A count, a size in bytes or a time in nanoseconds. `None` for `auto`.
    pub(super) fn count(&mut self, name: &str) -> Option<u64> {
        self.value(name).as_number().map(|number| number as u64)
    }

    pub(super) fn is_on(&mut self, name: &str) -> bool {
        self.value(name) == Value::Bool(true)
    }

    pub(super) fn is_default(&self, name: &str) -> bool {
        self.settings.get(name).is_none_or(|value| Some(value) == self.default(name))
    }

    fn default(&self, name: &str) -> Option<&'a Value> {
        self.keys
            .iter()
            .find(|key| key.name() == name)
            .map(|key| key.default_at("postgres", self.settings))
    }

    /// Refuses a key's value, unless the build is said to implement it.
    pub(super) fn lacks(&mut self, name: &str, what_it_has: &str) -> Result<(), SettingError> {
        let value = self.value(name);
        if self.implemented.iter().any(|prefix| is_under(name, prefix)) {
            return Ok(());
        }
        let cause = format!(
            "stock PostgreSQL cannot run with `{value}`: {what_it_has}. Give it its default with --set, \
             leave such points out with --only, or name a patched build in postgres.bin and this key in postgres.implements"
        );
        Err(SettingError::new(name, cause))
    }

    /// Refuses whatever is set, might apply and was never asked for, so that none is dropped in silence.
    pub(super) fn refuse_the_rest(&mut self) -> Result<(), SettingError> {
        for key in self.unread.clone() {
            let name = key.name();
            // The harness notes a key that only another platform obeys.
            let may_apply = key.condition().holds("postgres", &|_| None);
            if may_apply && !(self.is_default(name) || is_under(name, "postgres")) {
                let what_it_has = match key.presets() {
                    Some(_) => format!(
                        "its version has only `{}`",
                        key.default_at("postgres", self.settings)
                    ),
                    None => "it has no such setting".to_owned(),
                };
                self.lacks(name, &what_it_has)?;
            }
        }
        Ok(())
    }
}

fn is_under(key: &str, prefix: &str) -> bool {
    key.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

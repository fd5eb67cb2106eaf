//! A point's settings and platform, which can be made to meet or to fail a condition.

use std::fmt;

use flushlab::Registry;
use flushlab_measure::{Control, Measurement, Refusal, Target};
use flushlab_settings::condition::PLATFORMS;
use flushlab_settings::{Bytes, Condition, Key, Kind, Nanos, Settings, Value};

use crate::{KEYS, key, member, path};

const SCRIPT: &str = "workload.script";
const FILES: &str = "workload.files";

#[derive(Clone, PartialEq)]
pub(crate) struct Setup {
    pub settings: Settings,
    pub platform: &'static str,
}

impl Default for Setup {
    fn default() -> Self {
        let mut settings = Settings::default();
        for key in KEYS.iter().filter(|key| !key.is_family()) {
            settings.insert(key.name(), key.default().clone());
        }
        Self { settings, platform: "sim" }
    }
}

impl Setup {
    pub(crate) fn set(&mut self, name: &str, text: &str) {
        let key = member(name);
        *self = self.with(&key, &parse(&key, text));
        if name == FILES {
            self.set(SCRIPT, "custom");
        }
    }

    pub(crate) fn with(&self, key: &Key, value: &Value) -> Self {
        let mut changed = self.clone();
        changed.settings.insert(key.name(), value.clone());
        if key.name() == SCRIPT {
            changed.match_files_to_script();
        }
        changed
    }

    /// In the harness, only the script `custom` has files, and it always has some.
    fn match_files_to_script(&mut self) {
        let is_custom = self.settings.get(SCRIPT).and_then(Value::as_text) == Some("custom");
        if is_custom == self.settings.files(FILES).is_empty() {
            let files = if is_custom { "builtin:tpcb-like" } else { "[]" };
            self.settings.set(&KEYS, FILES, files).unwrap();
        }
    }

    pub(crate) fn meets(&self, condition: &Condition) -> bool {
        condition.holds(self.platform, &|name| self.settings.get(name))
    }

    /// Changes what it must to meet `condition`, by the first of any alternatives.
    pub(crate) fn satisfy(&mut self, condition: &Condition) {
        match condition {
            _ if self.meets(condition) => {}
            Condition::All(parts) => parts.iter().for_each(|part| self.satisfy(part)),
            Condition::Any(parts) => self.satisfy(&parts[0]),
            Condition::On(names) => {
                self.platform = PLATFORMS.into_iter().find(|name| *name == names[0]).unwrap();
            }
            test => {
                if let Some(met) = self.neighbours(test).into_iter().find(|near| near.meets(test)) {
                    *self = met;
                }
            }
        }
    }

    /// The nearest set-up that fails `condition` on the same platform, if there is one.
    pub(crate) fn failing(&self, condition: &Condition) -> Option<Self> {
        match condition {
            _ if !self.meets(condition) => Some(self.clone()),
            Condition::All(parts) => parts.iter().find_map(|part| self.failing(part)),
            Condition::Any(parts) => {
                parts.iter().try_fold(self.clone(), |setup, part| setup.failing(part))
            }
            test => self.neighbours(test).into_iter().find(|near| !near.meets(test)),
        }
    }

    /// Set-ups with other values of the key that a test looks at.
    fn neighbours(&self, test: &Condition) -> Vec<Self> {
        let (key, texts) = match test {
            Condition::Is(name, texts)
            | Condition::IsNot(name, texts)
            | Condition::Chooses(name, texts) => (key(name), texts.clone()),
            Condition::Above(name, bound) => (key(name), vec![bound.clone()]),
            Condition::Exceeds(name, other) => {
                (key(name), vec![self.settings.get(other).unwrap().to_string()])
            }
            _ => return Vec::new(),
        };
        let choices = if let Kind::Choice(choices) = key.kind() { &choices[..] } else { &[] };
        let named = texts.iter().chain(choices).map(|text| key.parse(text).unwrap());
        let values = named.chain([key.default().clone(), self.other_value(key)]);
        values.map(|value| self.with(key, &value)).collect()
    }

    /// A value far from the key's present one.
    pub(crate) fn other_value(&self, key: &Key) -> Value {
        let present = self.settings.get(key.name()).unwrap_or(key.default());
        let number = present.as_number().filter(|number| *number > 0.0);
        let far = |instead_of_zero: f64| {
            let limits = key.limits().and_then(|(low, high)| low.as_number().zip(high.as_number()));
            let (low, high) = limits.unwrap_or((0.0, f64::MAX));
            let scaled = number.map(|n| if n * 4.0 <= high { n * 4.0 } else { n / 4.0 });
            scaled.unwrap_or(instead_of_zero).clamp(low, high)
        };
        match key.kind() {
            Kind::Bool => Value::Bool(*present != Value::Bool(true)),
            Kind::Count => Value::Count(far(2.0) as u64),
            Kind::Number => Value::Number(far(0.5)),
            Kind::Size => Value::Size(Bytes(far(65_536.0) as u64)),
            Kind::Time => Value::Time(Nanos(far(50_000.0) as u64)),
            Kind::List => Value::List(vec![1]),
            Kind::Files(_) => Value::Files(Vec::new()),
            Kind::Choice(choices) => {
                let other = choices.iter().rfind(|choice| **choice != present.to_string());
                Value::Text(other.unwrap().clone())
            }
            _ => Value::Text("other".to_owned()),
        }
    }

    /// The measurement without what only describes the simulator, or why there is none.
    pub(crate) fn simulate(&self) -> Result<Measurement, String> {
        let mut measurement = self.simulate_whole()?;
        measurement.counters.remove("simulator_events");
        measurement.warnings.clear();
        Ok(measurement)
    }

    pub(crate) fn simulate_whole(&self) -> Result<Measurement, String> {
        Registry::standard()
            .simulator()
            .run(&self.settings, 1, &Control::default())
            .map_err(|error| error.to_string())
    }

    /// The shrink that its platform would run it with.
    pub(crate) fn prepare(&self) -> Result<u64, Refusal> {
        let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let target: Box<dyn Target> = match self.platform {
            "sim" => Box::new(Registry::standard().simulator()),
            _ => Registry::standard().native_target(scratch.path(), None),
        };
        target.prepare(&self.settings).map(|prepared| prepared.shrink)
    }

    /// The flags of `flushlab run` that give it.
    pub(crate) fn flags(&self) -> Vec<String> {
        let changed = self.settings.iter().filter(|(name, value)| member(name).default() != *value);
        let flags = changed.map(|(name, value)| format!("--set={name}={value}"));
        flags.chain([format!("--on={}", self.platform)]).collect()
    }
}

/// Reads a value as the harness does. Files are in `scripts/`, beside `trials.toml`.
pub(crate) fn parse(key: &Key, text: &str) -> Value {
    let mut value = key.parse(text).unwrap();
    if let Value::Files(files) = &mut value {
        for file in files.iter_mut().filter(|file| file.built_in().is_none()) {
            let script = path("crates/flushlab/tests/keys/scripts").join(&file.name);
            file.text = std::fs::read_to_string(&script).unwrap().into();
            file.name = script.display().to_string();
        }
    }
    value
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let standard = crate::trials::standard().flags();
        let own = self.flags().into_iter().filter(|flag| !standard.contains(flag));
        write!(f, "the standard run [{}]", Vec::from_iter(own).join(" "))
    }
}

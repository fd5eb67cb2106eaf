//! When a key applies: what the other keys and the platform must be for it to have any effect.
//!
//! A condition must hold wherever the key could change a result, since an experiment that compares
//! a key's values is refused if it holds nowhere. It may also hold where the key happens to change
//! nothing, as a limit that a run never reaches does.
//!
//! ```
//! use flushlab_settings::condition::{above, is, on};
//!
//! let contended = above("workload.clients", "1") & (is("wal.fsync", ["on"]) | on(["native"]));
//! assert_eq!(
//!     contended.to_string(),
//!     "`workload.clients` is above 1, and (`wal.fsync` is `on`, or `--on` is `native`)"
//! );
//! ```

use std::fmt;
use std::ops::{BitAnd, BitOr};

use crate::{Key, SettingError, Value};

/// What [`on`] takes: the simulator, flushlab's code on real hardware, and real PostgreSQL.
pub const PLATFORMS: [&str; 3] = ["sim", "native", "postgres"];

/// When a key applies. Build one with this module's functions, `&` and `|`.
///
/// Values are written as a user would write them. In a [`section!`](crate::section), a name that
/// starts with a dot is a key of the same section.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Condition {
    /// Each of these holds.
    All(Vec<Condition>),
    /// At least one of these holds.
    Any(Vec<Condition>),
    /// The key has one of these values.
    Is(String, Vec<String>),
    /// The key has none of these values.
    IsNot(String, Vec<String>),
    /// The key chooses one of these strategies, which declared the conditioned key as their own.
    Chooses(String, Vec<String>),
    /// The key's value is greater than this one.
    Above(String, String),
    /// The first key's value is greater than the second's.
    Exceeds(String, String),
    /// The run is on one of these [`PLATFORMS`].
    On(Vec<String>),
    /// Nothing makes the key apply, for this reason.
    Never(String),
}

/// `key` has one of these values.
pub fn is<const N: usize>(key: &str, values: [&str; N]) -> Condition {
    Condition::Is(key.to_owned(), values.map(str::to_owned).into())
}

/// `key` has none of these values.
pub fn is_not<const N: usize>(key: &str, values: [&str; N]) -> Condition {
    Condition::IsNot(key.to_owned(), values.map(str::to_owned).into())
}

/// The value of `key` is greater than `bound`.
pub fn above(key: &str, bound: &str) -> Condition {
    Condition::Above(key.to_owned(), bound.to_owned())
}

/// The value of `key` is greater than that of the key `other`.
pub fn exceeds(key: &str, other: &str) -> Condition {
    Condition::Exceeds(key.to_owned(), other.to_owned())
}

/// The run is on one of these [`PLATFORMS`].
pub fn on<const N: usize>(platforms: [&str; N]) -> Condition {
    Condition::On(platforms.map(str::to_owned).into())
}

impl Condition {
    /// Holds at every point, on every platform.
    pub const ALWAYS: Self = Self::All(Vec::new());

    /// Whether it holds on `platform`, where `value_of` gives each key's value. A test of a key
    /// without a value holds, so that doubt never refuses an experiment.
    pub fn holds<'a>(&self, platform: &str, value_of: &dyn Fn(&str) -> Option<&'a Value>) -> bool {
        let is_among = |value: &Value, texts: &[String]| {
            texts.iter().any(|text| value.parse_alike(text).as_ref() == Some(value))
        };
        let is_greater = |value: Option<&Value>, bound: Option<&Value>| {
            let numbers = value.and_then(Value::as_number).zip(bound.and_then(Value::as_number));
            numbers.is_none_or(|(value, bound)| value > bound)
        };
        match self {
            Self::All(parts) => parts.iter().all(|part| part.holds(platform, value_of)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(platform, value_of)),
            Self::Is(key, texts) | Self::Chooses(key, texts) => {
                value_of(key).is_none_or(|value| is_among(value, texts))
            }
            Self::IsNot(key, texts) => value_of(key).is_none_or(|value| !is_among(value, texts)),
            Self::Above(key, bound) => {
                let value = value_of(key);
                is_greater(value, value.and_then(|value| value.parse_alike(bound)).as_ref())
            }
            Self::Exceeds(key, other) => is_greater(value_of(key), value_of(other)),
            Self::On(platforms) => platforms.iter().any(|name| name == platform),
            Self::Never(_) => false,
        }
    }

    /// The conditions that must all hold for this one to.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::All(parts) => parts,
            _ => std::slice::from_ref(self),
        }
    }

    /// What follows "It applies": "always", "never, since …" or "when …".
    pub fn describe(&self) -> String {
        match self.parts().iter().find(|part| matches!(part, Self::Never(_))) {
            Some(never) => never.to_string(),
            None if *self == Self::ALWAYS => self.to_string(),
            None => format!("when {self}"),
        }
    }

    /// Refuses a key that is not among `keys`, a value that its key can't take, and an unknown platform.
    pub fn check(&self, keys: &[Key]) -> Result<(), SettingError> {
        let find = |name: &str| {
            let key = keys.iter().find(|key| key.name() == name);
            key.ok_or_else(|| SettingError::new(name, "there is no such key"))
        };
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().try_for_each(|p| p.check(keys)),
            Self::Is(key, texts) | Self::IsNot(key, texts) | Self::Chooses(key, texts) => {
                texts.iter().try_for_each(|text| find(key)?.parse(text).map(drop))
            }
            Self::Above(key, bound) => find(key)?.parse(bound).map(drop),
            Self::Exceeds(key, other) => find(key).and(find(other)).map(drop),
            Self::On(names) => match names.iter().find(|name| !PLATFORMS.contains(&&name[..])) {
                Some(name) => Err(SettingError::new("--on", format!("`{name}` is no platform"))),
                None => Ok(()),
            },
            Self::Never(_) => Ok(()),
        }
    }

    /// Completes the names that start with a dot.
    #[must_use]
    pub fn under(mut self, prefix: &str) -> Self {
        let complete = |name: &mut String| {
            if name.starts_with('.') {
                name.insert_str(0, prefix);
            }
        };
        self.for_each_test(&mut |test| match test {
            Self::Is(key, _) | Self::IsNot(key, _) | Self::Above(key, _) => complete(key),
            Self::Exceeds(key, other) => [key, other].into_iter().for_each(complete),
            _ => {}
        });
        self
    }

    /// Lets each [`is`] test of `key` pass for these values too.
    pub(crate) fn admit(&mut self, key: &str, values: &[String]) {
        self.for_each_test(&mut |test| match test {
            Self::Is(tested, texts) if tested == key => texts.extend_from_slice(values),
            _ => {}
        });
    }

    fn implies(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Is(key, few), Self::Is(same, many)) => {
                key == same && few.iter().all(|value| many.contains(value))
            }
            _ => self == other,
        }
    }

    fn for_each_test(&mut self, change: &mut dyn FnMut(&mut Self)) {
        match self {
            Self::All(parts) | Self::Any(parts) => {
                parts.iter_mut().for_each(|part| part.for_each_test(change));
            }
            test => change(test),
        }
    }
}

impl BitAnd for Condition {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        let mut parts = self.parts().to_vec();
        for part in other.parts() {
            // A test for fewer values of a key makes one for more superfluous.
            if !parts.iter().any(|known| known.implies(part)) {
                parts.retain(|known| !part.implies(known));
                parts.push(part.clone());
            }
        }
        if parts.len() == 1 { parts.remove(0) } else { Self::All(parts) }
    }
}

impl BitOr for Condition {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        let choices = |condition| match condition {
            Self::Any(parts) => parts,
            single => vec![single],
        };
        Self::Any([choices(self), choices(other)].concat())
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |parts: &[Self], conjunction| {
            let part = |part: &Self| match part {
                Self::All(_) | Self::Any(_) => format!("({part})"),
                _ => part.to_string(),
            };
            Vec::from_iter(parts.iter().map(part)).join(conjunction)
        };
        match self {
            Self::All(parts) if parts.is_empty() => f.write_str("always"),
            Self::All(parts) => f.write_str(&joined(parts, ", and ")),
            Self::Any(parts) => f.write_str(&joined(parts, ", or ")),
            Self::Is(key, texts) | Self::Chooses(key, texts) => {
                write!(f, "`{key}` is {}", alternatives(texts))
            }
            Self::IsNot(key, texts) => write!(f, "`{key}` is not {}", alternatives(texts)),
            Self::Above(key, bound) => write!(f, "`{key}` is above {bound}"),
            Self::Exceeds(key, other) => write!(f, "`{key}` is above `{other}`"),
            Self::On(platforms) => write!(f, "`--on` is {}", alternatives(platforms)),
            Self::Never(reason) => write!(f, "never, since {reason}"),
        }
    }
}

fn alternatives(texts: &[String]) -> String {
    match texts {
        [] => "nothing".to_owned(),
        [only] => format!("`{only}`"),
        [others @ .., last] => format!("`{}` or `{last}`", others.join("`, `")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Nanos;
    use crate::Section;
    use crate::Settings;
    use crate::section;

    section! {
        struct Drive in "drive" {
            when on(["sim"]);

            /// Whether it has a cache.
            cache: bool = "off";
            /// Flushing the cache.
            flush: Option<Nanos> = "auto", within "0" to "1s", when is(".cache", ["on"]);
            /// Queues.
            queues: u32 = "1", when is_not(".flush", ["0", "auto"]);
        }
    }

    fn holds(condition: &Condition, platform: &str, values: &[(&str, &str)]) -> bool {
        let mut settings = Settings::default();
        for (key, text) in values {
            settings.set(&Drive::keys(), key, text).unwrap();
        }
        condition.holds(platform, &|key| settings.get(key))
    }

    #[test]
    fn a_key_has_its_sections_condition_and_its_own_under_any_prefix() {
        let flush = &Drive::keys_under("second")[1];
        assert_eq!(*flush.condition(), on(["sim"]) & is("second.cache", ["on"]));
        let flush = &Drive::keys()[1];
        assert!(holds(flush.condition(), "sim", &[("drive.cache", "true")]));
        assert!(!holds(flush.condition(), "sim", &[("drive.cache", "false")]));
        assert!(!holds(flush.condition(), "native", &[("drive.cache", "true")]));
    }

    #[test]
    fn values_are_compared_however_they_are_spelt() {
        let queues = &Drive::keys()[2];
        let with_flush = |text| holds(queues.condition(), "sim", &[("drive.flush", text)]);
        assert_eq!(["0us", "AUTO", "1ns"].map(with_flush), [false, false, true]);
        let slow = above("drive.flush", "1ms");
        let with_flush = |text| holds(&slow, "sim", &[("drive.flush", text)]);
        assert_eq!(["1000us", "1001us"].map(with_flush), [false, true]);
    }

    #[test]
    fn a_misspelt_key_value_or_platform_fails_the_check() {
        let passes = |condition: Condition| condition.check(&Drive::keys()).is_ok();
        assert!(passes(is("drive.cache", ["on"]) | on(["native"])));
        assert!(!passes(is("drive.cash", ["on"]) | on(["native"])));
        assert!(!passes(is("drive.cache", ["of"])));
        assert!(!passes(on(["simulator"])));
    }
}

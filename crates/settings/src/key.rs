//! What a key is called, what it means, which values it takes, and when it applies.

use std::sync::Arc;

use crate::{Condition, FileRules, Presets, Provenance, SettingError, Value};

/// One setting's declaration. [`section!`](crate::section) writes these.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    name: String,
    help: String,
    kind: Kind,
    allows_auto: bool,
    limits: Option<(Value, Value)>,
    default: Value,
    condition: Condition,
    origin: Option<(Provenance, String)>,
    presets: Option<Arc<Presets>>,
}

/// The type of a key's values.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// `true` or `false`; also `on`, `off`, `yes`, `no`, `1` and `0`.
    Bool,
    /// A whole number, zero or more.
    Count,
    /// A finite number.
    Number,
    /// A size with its unit.
    Size,
    /// A duration with its unit.
    Time,
    /// One of these names. Letter case is ignored, and `_` reads as `-`.
    Choice(Vec<String>),
    /// Any text.
    Text,
    /// Whole numbers, as `[0, 1]`. A lone number is a list of one.
    List,
    /// Paths, as `[a.sql, b.sql]`. A lone path is a list of one.
    Files(FileRules),
    /// Any text, which is a number if that prints just as it was written.
    Variable,
}

impl Key {
    /// Declares a key. `default` and `limits` are written as a user would write them.
    ///
    /// # Panics
    ///
    /// If the key would refuse its own default or limits.
    pub fn new(
        name: impl Into<String>,
        help: &str,
        (kind, allows_auto): (Kind, bool),
        default: &str,
        limits: Option<(&str, &str)>,
    ) -> Self {
        let help = help.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut key = Self {
            name: name.into(),
            help,
            kind,
            allows_auto,
            limits: None,
            default: Value::Auto,
            condition: Condition::ALWAYS,
            origin: None,
            presets: None,
        };
        let parse = |key: &Self, text| key.parse(text).unwrap_or_else(|error| panic!("{error}"));
        key.limits = limits.map(|(low, high)| (parse(&key, low), parse(&key, high)));
        key.default = parse(&key, default);
        key
    }

    /// Restricts a text key to names that are known only at run time, such as registered strategies.
    #[must_use]
    pub fn with_choices(self, choices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { kind: Kind::Choice(choices.into_iter().map(Into::into).collect()), ..self }
    }

    /// Says where its default comes from.
    #[must_use]
    pub fn with_origin(self, origin: Option<(Provenance, String)>) -> Self {
        Self { origin, ..self }
    }

    /// Makes its default follow other keys. `default` is for the points that no preset fits.
    #[must_use]
    pub fn with_presets(self, default: Value, presets: Presets) -> Self {
        let help = match Vec::from_iter(presets.choosers()).join("` and `") {
            choosers if choosers.is_empty() => self.help,
            choosers => format!("{} Its default follows `{choosers}`.", self.help),
        };
        Self { default, help, presets: Some(Arc::new(presets)), ..self }
    }

    /// Lets it apply only where `condition` holds too.
    #[must_use]
    pub fn only_when(self, condition: Condition) -> Self {
        Self { condition: condition & self.condition, ..self }
    }

    /// Where it applies for some of the strategies that `chooser` chooses between, lets it apply for
    /// these too, which its author could not know. A strategy's own key stays its own.
    pub fn admit_strategies(&mut self, chooser: &str, names: &[String]) {
        self.condition.admit(chooser, names);
    }

    /// A key whose name ends in `.*` stands for a family, whose members users name themselves.
    /// This is its member called `name`, in lower case, if that is a word or several with dots.
    /// A [variable](Kind::Variable)'s name is one word, and keeps its case.
    pub fn member(&self, written: &str) -> Option<Self> {
        let family = self.name.strip_suffix('*')?;
        let name = written.trim().to_ascii_lowercase().replace('-', "_");
        let own = name.strip_prefix(family)?;
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if self.kind == Kind::Variable {
            let own = &written.trim()[family.len()..];
            let is_name = is_word(own) && !own.starts_with(|c: char| c.is_ascii_digit());
            return is_name.then(|| Self { name: format!("{family}{own}"), ..self.clone() });
        }
        own.split('.').all(is_word).then(|| Self { name, ..self.clone() })
    }

    /// Whether it stands for a [family](Self::member), and so has no value itself.
    pub fn is_family(&self) -> bool {
        self.name.ends_with('*')
    }

    /// The dotted name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it means, as one paragraph.
    pub fn help(&self) -> &str {
        &self.help
    }

    /// The type of its values.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// The values that it takes, in words.
    pub fn takes(&self) -> String {
        let mut words = match self.kind() {
            Kind::Bool => "on or off".to_owned(),
            Kind::Count => "a whole number".to_owned(),
            Kind::Number => "a number".to_owned(),
            Kind::Size => "a size".to_owned(),
            Kind::Time => "a time".to_owned(),
            Kind::List => "a list of whole numbers".to_owned(),
            Kind::Files(rules) if rules.most == 1 => "a file".to_owned(),
            Kind::Files(_) => "a list of files".to_owned(),
            Kind::Variable => "a number or text".to_owned(),
            Kind::Choice(choices) => choices.join(", "),
            Kind::Text => "text".to_owned(),
        };
        words.extend(self.limits().map(|(low, high)| format!(" from {low} to {high}")));
        words.extend(self.allows_auto().then_some(", or auto"));
        words
    }

    /// Whether it also takes `auto`.
    pub fn allows_auto(&self) -> bool {
        self.allows_auto
    }

    /// Its least and greatest value, if it has such limits.
    pub fn limits(&self) -> Option<(&Value, &Value)> {
        self.limits.as_ref().map(|(low, high)| (low, high))
    }

    /// Its value when nobody sets it.
    pub fn default(&self) -> &Value {
        &self.default
    }

    /// The defaults that it has instead under certain values of other keys.
    pub fn presets(&self) -> Option<&Presets> {
        self.presets.as_deref()
    }

    /// Its value when nobody sets it, on `platform` and beside these `settings`.
    pub fn default_at(&self, platform: &str, settings: &crate::Settings) -> &Value {
        let preset = self.presets().and_then(|all| all.at(platform, &|key| settings.get(key)));
        preset.map_or(&self.default, |preset| &preset.value)
    }

    /// If it is a cost: how far its default can be trusted, and why.
    pub fn origin(&self) -> Option<(Provenance, &str)> {
        self.origin.as_ref().map(|(provenance, note)| (*provenance, note.as_str()))
    }

    /// When it has any effect.
    pub fn condition(&self) -> &Condition {
        &self.condition
    }

    /// Reads a value as a user writes it, and checks it against the limits.
    pub fn parse(&self, text: &str) -> Result<Value, SettingError> {
        if self.allows_auto && text.trim().eq_ignore_ascii_case("auto") {
            return Ok(Value::Auto);
        }
        let fail = |cause| SettingError::new(&self.name, cause);
        let value = self.kind.parse(text).map_err(fail)?;
        match self.limits() {
            Some((low, high))
                if !(low.as_number()..=high.as_number()).contains(&value.as_number()) =>
            {
                Err(fail(format!("{} is outside the limits, {low} to {high}", text.trim())))
            }
            _ => Ok(value),
        }
    }
}

impl Kind {
    pub(crate) fn parse(&self, original: &str) -> Result<Value, String> {
        let text = original.trim();
        match self {
            Self::Bool => match text.to_ascii_lowercase().as_str() {
                "true" | "on" | "yes" | "1" => Ok(Value::Bool(true)),
                "false" | "off" | "no" | "0" => Ok(Value::Bool(false)),
                _ => Err(format!("`{text}` is neither on nor off")),
            },
            Self::Count => parse_count(text).map(Value::Count),
            Self::Number => (text.parse().ok().filter(|number: &f64| number.is_finite()))
                .map(Value::Number)
                .ok_or_else(|| format!("`{text}` is not a number")),
            Self::Size => text.parse().map(Value::Size).map_err(|error| error.to_string()),
            Self::Time => text.parse().map(Value::Time).map_err(|error| error.to_string()),
            Self::Choice(choices) => {
                let plain = |name: &str| name.to_ascii_lowercase().replace('_', "-");
                (choices.iter().find(|choice| plain(choice) == plain(text)))
                    .map(|choice| Value::Text(choice.clone()))
                    .ok_or_else(|| format!("`{text}` is not one of {}", choices.join(", ")))
            }
            Self::Text => Ok(Value::Text(original.to_owned())),
            Self::List => {
                let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
                let items = inner.unwrap_or(text).split(',').map(str::trim);
                let items = items.filter(|item| !item.is_empty()).map(parse_count);
                items.collect::<Result<_, _>>().map(Value::List)
            }
            Self::Files(rules) => rules.parse(text),
            Self::Variable => {
                let mut numbers =
                    [Self::Count, Self::Number].into_iter().flat_map(|k| k.parse(text));
                let number = numbers.find(|number| number.to_string() == original);
                // pgbench tells integers from doubles, so a negative integer must not become one.
                let is_faithful =
                    |number: &Value| matches!(number, Value::Count(_)) || text.contains('.');
                Ok(number.filter(is_faithful).unwrap_or_else(|| Value::Text(original.to_owned())))
            }
        }
    }
}

fn parse_count(text: &str) -> Result<u64, String> {
    let digits = text.strip_suffix(".0").unwrap_or(text).replace('_', "");
    digits.parse().map_err(|_| match digits.strip_prefix('-').map(str::parse::<u64>) {
        Some(Ok(_)) => format!("{text} is negative"),
        _ if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            format!("{text} is too large")
        }
        _ => format!("`{text}` is not a whole number"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(kind: Kind, default: &str, limits: Option<(&str, &str)>) -> Key {
        Key::new("a.b", "", (kind, false), default, limits)
    }

    #[test]
    fn takes_postgresqls_spellings() {
        let io = key(Kind::Text, "fsync", None).with_choices(["fsync", "open-datasync"]);
        assert_eq!(io.parse(" Open_Datasync"), Ok(Value::Text("open-datasync".into())));
        assert_eq!(key(Kind::Bool, "on", None).parse("OFF"), Ok(Value::Bool(false)));
    }

    #[test]
    fn refuses_values_past_the_limits() {
        let clients = key(Kind::Count, "1", Some(("1", "64")));
        assert_eq!(clients.parse("64"), Ok(Value::Count(64)));
        let error = clients.parse("0").unwrap_err();
        assert_eq!(error.to_string(), "a.b: 0 is outside the limits, 1 to 64");
        assert!(clients.parse("auto").is_err());
        assert!(key(Kind::Number, "1", None).parse("NaN").is_err());
    }

    #[test]
    fn a_variable_keeps_its_name_and_its_value_as_written() {
        let family = Key::new("a.*", "", (Kind::Variable, false), "", None);
        let rows = family.member("A.nRows").unwrap();
        assert_eq!(rows.name(), "a.nRows");
        assert_eq!(["a.b.c", "a.1st", "a.b-c"].map(|name| family.member(name)), [None, None, None]);
        assert_eq!(
            ["7", "1.5"].map(|n| rows.parse(n).unwrap().as_number()),
            [Some(7.0), Some(1.5)]
        );
        for text in ["2.0", "007", "-5", "1e3", "1_000", " x"] {
            assert_eq!(rows.parse(text), Ok(Value::Text(text.to_owned())));
        }
    }

    #[test]
    fn a_list_reads_back_as_it_prints() {
        let sockets = key(Kind::List, "[]", None);
        let value = sockets.parse("0,2").unwrap();
        assert_eq!(value, Value::List(vec![0, 2]));
        assert_eq!(sockets.parse(&value.to_string()), Ok(value));
    }
}

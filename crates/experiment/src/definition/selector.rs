//! `where = { … }`: which points something is about.

use flushlab_measure::{InputError, Place, same_name};
use flushlab_settings::Value;

use super::Names;
use crate::input::{Entry, Node, Vocabulary};

/// What selectors call the points outside every ablation.
pub const NO_ABLATION: &str = "none";

/// Conditions that must all hold. Each lists the values that it accepts.
#[derive(Clone, Debug, Default)]
pub struct Selector(pub Vec<(Dimension, Vec<Value>)>);

/// Something in which points differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dimension {
    Variant,
    Case,
    Ablation,
    Key(String),
}

impl Dimension {
    pub(crate) fn read(name: &str, place: &Place, names: &Names<'_>) -> Result<Self, InputError> {
        let fixed = [Self::Variant, Self::Case, Self::Ablation];
        if let Some(dimension) = fixed.into_iter().find(|fixed| same_name(fixed.name(), name)) {
            return Ok(dimension);
        }
        let key = names.vocabulary.key_or(name, place, &["variant", "case", "ablation"])?;
        Ok(Self::Key(key.name().to_owned()))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Variant => "variant",
            Self::Case => "case",
            Self::Ablation => "ablation",
            Self::Key(name) => name,
        }
    }

    /// A flag is split at its commas, which a name may have too.
    fn rejoined(&self, list: &Node, names: &Names<'_>) -> Option<Vec<Value>> {
        let parts = list.items().iter().map(|node| node.text().ok()).collect::<Option<Vec<_>>>()?;
        let whole = |comma| self.value(&Node::scalar(&parts.join(comma), &list.place), names).ok();
        let is_named = !matches!(self, Self::Key(_));
        whole(",").or_else(|| whole(", ")).filter(|_| is_named).map(|name| vec![name])
    }

    fn value(&self, node: &Node, names: &Names<'_>) -> Result<Value, InputError> {
        let known = match self {
            Self::Variant => &names.variants,
            Self::Case => &names.cases,
            Self::Ablation => &names.ablations,
            Self::Key(key) => {
                return Vocabulary::value(names.vocabulary.key(key, &node.place)?, node);
            }
        };
        let text = node.text()?;
        match known.iter().find(|name| same_name(name, text)) {
            Some(name) => Ok(Value::Text(name.clone())),
            None if names.lenient => Ok(Value::Text(text.to_owned())),
            None => {
                let error = node.place.error(format!("there is no {} `{text}`", self.name()));
                Err(error.suggesting(text, known))
            }
        }
    }
}

impl Selector {
    pub(crate) fn read(table: &Node, names: &Names<'_>) -> Result<Self, InputError> {
        Self::from_entries(&table.flatten(&|_| false)?, names)
    }

    /// A name that is given twice accepts the values of both.
    pub(crate) fn from_entries(entries: &[Entry], names: &Names<'_>) -> Result<Self, InputError> {
        let mut conditions: Vec<(Dimension, Vec<Value>)> = Vec::new();
        for entry in entries {
            let dimension = Dimension::read(&entry.name, &entry.place, names)?;
            let values = entry.node.items().iter().map(|node| dimension.value(node, names));
            let values = values.collect::<Result<Vec<_>, _>>();
            let values =
                values.or_else(|error| dimension.rejoined(&entry.node, names).ok_or(error))?;
            if values.is_empty() {
                return Err(entry.node.place.error("an empty list selects nothing"));
            }
            match conditions.iter_mut().find(|(earlier, _)| *earlier == dimension) {
                Some((_, earlier)) => earlier.extend(values),
                None => conditions.push((dimension, values)),
            }
        }
        Ok(Self(conditions))
    }

    pub(crate) fn variant(name: &str) -> Self {
        Self(vec![(Dimension::Variant, vec![Value::Text(name.to_owned())])])
    }

    pub(crate) fn names(&self, dimension: &Dimension) -> bool {
        self.0.iter().any(|(named, _)| named == dimension)
    }
}

impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let condition = |(dimension, values): &(Dimension, Vec<Value>)| {
            let values: Vec<_> = values.iter().map(Value::to_string).collect();
            format!("{}={}", dimension.name(), values.join(","))
        };
        let conditions: Vec<_> = self.0.iter().map(condition).collect();
        f.write_str(&if self.0.is_empty() { "all".to_owned() } else { conditions.join(" ") })
    }
}

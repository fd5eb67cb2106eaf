//! `[[fit]]`: a parameter that is tuned to published rows.

use std::sync::Arc;

use flushlab_measure::statistics::significant;
use flushlab_measure::{InputError, Place, metrics};
use flushlab_settings::Provenance;
use flushlab_settings::{Bytes, Key, Nanos, Value};

use super::{Experiment, Names, Selector};
use crate::input::{Assignment, Fields, Node, Vocabulary};
use crate::limits;

pub(crate) const FIELDS: &[&str] =
    &["key", "value", "min", "max", "where", "also", "metric", "metrics"];

#[derive(Debug)]
pub struct Fit {
    pub place: Place,
    /// The key, and the value that runs use.
    pub recorded: Arc<Assignment>,
    pub min: Value,
    pub max: Value,
    pub selector: Selector,
    /// One more row, of another variant.
    pub also: Option<Selector>,
    /// Never empty.
    pub metrics: Vec<String>,
    pub meaning: String,
}

impl Fit {
    pub(super) fn read(
        node: &Node,
        experiment: &str,
        names: &Names<'_>,
    ) -> Result<Self, InputError> {
        let fields = node.fields("a fit", FIELDS)?;
        let name = fields.require("key")?;
        let key = names.vocabulary.key(name.text()?, &name.place)?;
        let [value, min, max] = bounded(fields, key, "value")?;
        let place = &fields.require("value")?.place;
        let selector = fields.read("where", |node| Selector::read(node, names))?;
        let metrics = fields.items("metric").iter().chain(fields.items("metrics"));
        let mut metrics: Vec<_> =
            metrics.map(|node| names.vocabulary.metric(node)).collect::<Result<_, _>>()?;
        if metrics.is_empty() {
            metrics.push(metrics::DEFAULT.to_owned());
        }
        metrics.sort();
        metrics.dedup();
        let (provenance, note) = (Provenance::Fitted, format!("in {experiment}"));
        let recorded = Assignment { provenance, note, ..Assignment::new(key.name(), value, place) };
        Ok(Self {
            place: node.place.clone(),
            recorded: Arc::new(recorded),
            min,
            max,
            selector: selector.unwrap_or_else(|| Selector::variant(&names.baseline)),
            also: fields.read("also", |node| Selector::read(node, names))?,
            metrics,
            meaning: key.help().to_owned(),
        })
    }

    pub fn key(&self) -> &str {
        &self.recorded.key
    }

    /// The rows that it is fitted on, for people.
    pub fn rows(&self) -> String {
        let selectors = [&self.selector].into_iter().chain(&self.also);
        Vec::from_iter(selectors.map(Selector::to_string)).join(" and ")
    }

    /// The bounds as plain numbers.
    pub fn bounds(&self) -> (f64, f64) {
        let number = |value: &Value| value.as_number().expect("checked when it was read");
        (number(&self.min), number(&self.max))
    }

    /// The value of three digits that is nearest to `number`, within the bounds.
    pub fn value_near(&self, number: f64) -> Value {
        value_near(number, &self.min, &self.max)
    }
}

/// Reads the field `name`, and the `min` and `max` that it must lie between.
pub(super) fn bounded(fields: Fields<'_>, key: &Key, name: &str) -> Result<[Value; 3], InputError> {
    let read = |field| {
        let node = fields.require(field)?;
        let value = Vocabulary::value(key, node)?;
        match value.as_number() {
            Some(number) if number > 0.0 => Ok((value, number, &node.place)),
            _ => Err(node.place.error("only a number, size or time above zero can be fitted")),
        }
    };
    let ((min, low, _), (max, high, max_place)) = (read("min")?, read("max")?);
    if low >= high {
        return Err(max_place.error("`max` must be above `min`"));
    }
    let (value, number, place) = read(name)?;
    if !(low..=high).contains(&number) {
        return Err(place.error(format!("{value} is outside its bounds, {min} to {max}")));
    }
    Ok([value, min, max])
}

pub(super) fn value_near(number: f64, min: &Value, max: &Value) -> Value {
    let [low, high] = [min, max].map(|bound| bound.as_number().expect("checked when it was read"));
    let number = significant(number, 3).clamp(low, high);
    match min {
        Value::Time(_) => Value::Time(Nanos(number.round() as u64)),
        Value::Size(_) => Value::Size(Bytes(number.round() as u64)),
        Value::Count(_) => Value::Count(number.round() as u64),
        _ => Value::Number(number),
    }
}

/// Enforces the rules on fits that need no points.
pub(super) fn check(experiment: &Experiment) -> Result<(), InputError> {
    if let Some(extra) = experiment.fits.get(limits::FITS) {
        let cause = format!("an experiment may fit at most {} parameters", limits::FITS);
        return Err(extra.place.error(cause));
    }
    for (index, fit) in experiment.fits.iter().enumerate() {
        let key = fit.key();
        if experiment.fits[..index].iter().any(|earlier| earlier.key() == key) {
            return Err(fit.place.error(format!("`{key}` is fitted twice")));
        }
        let mut by_variants = experiment.variants.iter().flat_map(|variant| &variant.settings);
        if let Some(setting) = by_variants.find(|setting| setting.key == key) {
            let error = setting.place.error(format!("a variant cannot set `{key}`: it is fitted"));
            return Err(error.with_help("all variants share a fitted value; use an ablation"));
        }
        if let Some(setting) = experiment.base.iter().find(|setting| setting.key == key) {
            let error = setting.place.error(format!("`{key}` is both fitted and set in [base]"));
            return Err(error.with_help(format!("its value stands at {}", fit.recorded.place)));
        }
    }
    Ok(())
}

//! `[[constants]]`: a default that is fitted once, on the whole corpus.

use std::sync::Arc;

use flushlab_measure::{InputError, Place, Source, same_name};
use flushlab_settings::{Key, Value};

use super::{CorpusSet, file_of};
use crate::definition::fit::{bounded, value_near};
use crate::input::{Assignment, Node, PROCESSOR, Vocabulary};
use crate::points::Point;
use crate::study::Study;

pub(super) const FIELDS: &[&str] = &["key", "model", "prior", "spread", "min", "max"];
/// The most constants that all machines may share.
const MOST_SHARED: usize = 15;
/// The most that one processor model may have of its own.
const MOST_FOR_A_MODEL: usize = 2;

#[derive(Debug)]
pub struct SharedConstant {
    pub place: Place,
    pub key: Key,
    /// The one processor model that it is for.
    pub model: Option<String>,
    /// What it would be without any published row.
    pub prior: Value,
    /// The factor by which the prior may well be wrong.
    pub spread: f64,
    pub min: Value,
    pub max: Value,
    /// Today's default, or what the model's processor file says.
    pub current: Assignment,
}

impl SharedConstant {
    pub(super) fn read(
        node: &Node,
        vocabulary: &Vocabulary,
        sets: &[CorpusSet],
    ) -> Result<Self, InputError> {
        let fields = node.fields("a shared constant", FIELDS)?;
        let name = fields.require("key")?;
        let key = vocabulary.key(name.text()?, &name.place)?;
        if key.presets().is_some() {
            return Err(name.place.error("this key has no one default: it follows other keys"));
        }
        let [prior, min, max] = bounded(fields, key, "prior")?;
        let spread = fields.require("spread")?;
        if spread.number()? <= 1.0 {
            return Err(spread.place.error("`spread` is a factor above 1, such as 1.5"));
        }
        let mut constant = Self {
            place: node.place.clone(),
            key: key.clone(),
            model: fields.read("model", |node| Ok(node.text()?.to_owned()))?,
            prior,
            spread: spread.number()?,
            min,
            max,
            current: Assignment::default_of(key),
        };
        if let Some(model) = &constant.model {
            let cause = format!("no set takes {} from the processor `{model}`", key.name());
            constant.current = constant.in_processor(sets).ok_or(node.place.error(cause))?;
        }
        if !constant.current.value.as_number().is_some_and(|number| number > 0.0) {
            let start = &constant.current.value;
            let cause = format!("the fit starts from {start}, which is not above 0");
            return Err(name.place.error(cause));
        }
        Ok(constant)
    }

    /// Its key, with the model if it has one.
    pub fn name(&self) -> String {
        match &self.model {
            Some(model) => format!("{} of {model}", self.key.name()),
            None => self.key.name().to_owned(),
        }
    }

    /// The indexes of those of `all` that decide a value at one of the study's points.
    pub fn in_force(all: &[Self], study: &Study, point: &Point) -> Vec<usize> {
        let value_of = |key: &str| point.get(key).map(|setting| &setting.value);
        let reaches = |constant: &Self| {
            constant.may_replace(study, point)
                && constant.key.condition().holds(Source::Sim.name(), &value_of)
        };
        let yields_to_model = |shared: &Self| {
            let mut of_models = all.iter().filter(|other| other.model.is_some());
            shared.model.is_none() && of_models.any(|own| own.has_key_of(shared) && reaches(own))
        };
        (0..all.len()).filter(|&at| reaches(&all[at]) && !yields_to_model(&all[at])).collect()
    }

    pub fn assignment(&self, value: &Value) -> Arc<Assignment> {
        Arc::new(Assignment::new(self.key.name(), value.clone(), &self.place))
    }

    /// The value of three digits that is nearest to `number`, within the bounds.
    pub fn value_near(&self, number: f64) -> Value {
        value_near(number, &self.min, &self.max)
    }

    /// It stands in for a default, or for its model's processor file. What a machine file or an
    /// experiment says stays.
    fn may_replace(&self, study: &Study, point: &Point) -> bool {
        let Some(setting) = point.get(self.key.name()) else { return false };
        let is_default = matches!(setting.place, Place::Nowhere);
        let Some(model) = &self.model else { return is_default };
        let is_of_processor = file_of(&setting.place).is_some_and(|file| {
            let experiment = study.experiment.place.to_string();
            file != experiment && point.machine.chain.iter().all(|(machine, _)| machine != file)
        });
        let has_model =
            point.get(PROCESSOR).is_some_and(|m| same_name(&m.value.to_string(), model));
        has_model && (is_default || is_of_processor)
    }

    fn in_processor(&self, sets: &[CorpusSet]) -> Option<Assignment> {
        sets.iter().map(|set| &set.study).find_map(|study| {
            let point = study.whole.list.iter().find(|point| self.may_replace(study, point))?;
            Some(Assignment::clone(point.get(self.key.name())?))
        })
    }

    fn has_key_of(&self, other: &Self) -> bool {
        self.key.name() == other.key.name()
    }

    pub(super) fn is_for(&self, model: Option<&str>) -> bool {
        same_name(self.model.as_deref().unwrap_or_default(), model.unwrap_or_default())
    }
}

/// Enforces the limits that keep the fit from learning the corpus by heart.
pub(super) fn check(constants: &[SharedConstant]) -> Result<(), InputError> {
    for (index, constant) in constants.iter().enumerate() {
        let model = constant.model.as_deref();
        let earlier = || constants[..index].iter().filter(|other| other.is_for(model));
        if earlier().any(|other| other.has_key_of(constant)) {
            return Err(constant.place.error(format!("{} is fitted twice", constant.name())));
        }
        let (limit, whose) = match model {
            Some(_) => (MOST_FOR_A_MODEL, "for each processor model"),
            None => (MOST_SHARED, "that all machines share"),
        };
        if earlier().count() == limit {
            let cause = format!("a corpus may fit at most {limit} constants {whose}");
            return Err(constant.place.error(cause));
        }
    }
    Ok(())
}

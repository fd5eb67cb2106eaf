//! On real hardware the machine is the host: no result may seem to show what a model's key does.

use std::collections::BTreeMap;

use super::{Point, Points, Study};
use crate::Prepared;
use crate::error::InputError;
use crate::experiment::Experiment;
use crate::input::{MACHINE, REPEATS};

fn is_model_key(key: &str) -> bool {
    key == MACHINE || key.starts_with("hardware.")
}

/// Drops the ablations that change only the model, and says which ablations are affected.
pub(super) fn drop_ablations(
    experiment: &Experiment,
    points: &mut Points,
) -> Result<Vec<String>, InputError> {
    let mut notes = Vec::new();
    for ablation in &experiment.ablations {
        let (name, settings) = (&ablation.group.name, &ablation.group.settings);
        let is_member = |point: &Point| point.ablation.as_ref() == Some(name);
        let idle: Vec<_> =
            settings.iter().map(|s| &s.key[..]).filter(|k| is_model_key(k)).collect();
        if idle.is_empty() || !points.list.iter().any(is_member) {
            continue;
        }
        let why = format!("setting {} has no effect on real hardware", idle.join(", "));
        if idle.len() < settings.len() {
            notes.push(format!("The ablation `{name}` is only partly in force: {why}."));
            continue;
        }
        points.list.retain(|point| !is_member(point));
        if points.list.is_empty() {
            return Err(ablation.place.error(format!("`{name}` cannot run --on native: {why}")));
        }
        notes.push(format!("The ablation `{name}` is left out: {why}."));
    }
    Ok(notes)
}

impl Study {
    /// Of points that differ only in the model, one is measured: the baseline's, or else the first.
    pub(super) fn refuse_twins(&self, prepared: &mut [Result<Prepared, String>]) {
        let points = &self.points.list;
        let mut order: Vec<_> = (0..points.len()).filter(|&i| prepared[i].is_ok()).collect();
        order.sort_by_key(|&i| {
            (points[i].ablation.is_some(), points[i].variant != self.experiment.baseline)
        });
        let mut measured = BTreeMap::new();
        for index in order {
            let point = &points[index];
            let idle_keys = prepared[index].as_ref().map_or(&[][..], |how| &how.idle_keys);
            let is_idle = |key: &str| is_model_key(key) || idle_keys.iter().any(|idle| idle == key);
            let real = point.digest("", |key| key != REPEATS && !is_idle(key));
            let twin = &points[*measured.entry(real).or_insert(index)];
            let pairs = point.assignments.iter().zip(&twin.assignments);
            let differing = pairs.filter(|(one, other)| one.value != other.value);
            let mut keys: Vec<_> = differing.map(|(setting, _)| &setting.key[..]).collect();
            keys.retain(|key| is_idle(key));
            if keys.contains(&MACHINE) {
                keys = vec![MACHINE];
            }
            if !keys.is_empty() {
                prepared[index] = Err(format!(
                    "it differs from a measured point only in {}, which has no effect on real hardware",
                    keys.join(", ")
                ));
            }
        }
    }
}

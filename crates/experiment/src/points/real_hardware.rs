//! On real hardware the machine is the host, so an ablation of the model cannot run there.

use flushlab_measure::InputError;

use crate::definition::Experiment;
use crate::input::MACHINE;
use crate::points::{Point, Points};

/// Whether only the simulator obeys the key.
pub fn is_model_key(key: &str) -> bool {
    key == MACHINE || key.starts_with("hardware.")
}

/// Drops the ablations that change only the model, and says which ablations are affected.
pub(crate) fn drop_ablations(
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

//! On real hardware the machine is the host: no result may seem to show what a model's key does.

use std::collections::BTreeMap;

use flushlab_experiment::{MACHINE, REPEATS, Study, is_model_key};
use flushlab_measure::Prepared;

/// Of points that differ only in the model, one is measured: the baseline's, or else the first.
pub(super) fn refuse_twins(study: &Study, prepared: &mut [Result<Prepared, String>]) {
    let points = &study.points.list;
    let mut order: Vec<_> = (0..points.len()).filter(|&i| prepared[i].is_ok()).collect();
    order.sort_by_key(|&i| {
        (points[i].ablation.is_some(), points[i].variant != study.experiment.baseline)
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

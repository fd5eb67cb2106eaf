//! Puts a saved record back together with its experiment.

use std::cell::LazyCell;

use flushlab_experiment::{Locations, Study};
use flushlab_lab::{Plan, Results, settings_of};
use flushlab_measure::{Place, Prepared, Record, Status};
use flushlab_settings::Value;

use crate::report::Report;

/// The results of a run of `study` that found `record`, or why that was no such run.
pub(crate) fn restore(study: Study, record: &Record, notes: &[String]) -> Result<Report, String> {
    let stored: Vec<_> = record.points.iter().chain(&record.ablations).collect();
    let points = &study.shareable().points;
    // A file whose place is no longer known is looked for in the current folder.
    let plain = |value: &Value| Locations::default().expand(&value.to_string());
    if stored.len() != points.list.len() {
        return Err(format!("they have {} points, and it has {}", stored.len(), points.list.len()));
    }
    for (index, (point, stored)) in points.list.iter().zip(&stored).enumerate() {
        let name = || points.describe(index);
        let place = (&stored.variant, &stored.case, &stored.ablation);
        if (&point.variant, &point.case, &point.ablation) != place {
            return Err(format!("they lack the point {}", name()));
        }
        // The record holds what an `auto` came to in this study.
        let resolved = LazyCell::new(|| settings_of(&study, point, None));
        for setting in &point.assignments {
            let (key, now) = (&setting.key, &setting.value);
            match record.setting(stored, key) {
                Some(old) if old == now => {}
                Some(old) if plain(old) != plain(now) && resolved.get(key) != Some(old) => {
                    return Err(format!("{key} was {old} and is now {now}, at {}", name()));
                }
                Some(old) if !texts(old).eq(texts(now)) => {
                    return Err(format!("the text of {now} is not the same, at {}", name()));
                }
                // A key that did not exist then may have its default.
                None if !matches!(setting.place, Place::Nowhere) => {
                    return Err(format!("{key} was not set and is now {now}, at {}", name()));
                }
                _ => {}
            }
        }
    }
    let prepared = stored.iter().map(|point| match point.status {
        Status::Unsupported => Err(point.reason.clone()),
        _ => Ok(Prepared::new(point.shrink.unwrap_or(1), notes.to_vec())),
    });
    let plan = Plan { study, prepared: prepared.collect(), host: record.host.clone() };
    let runs = stored.iter().map(|point| point.runs.clone());
    Ok(Report::new(Results::new(plan, runs.collect())))
}

/// What a record's notes hold besides the caveats of its `study` came from the platform.
pub(crate) fn platform_notes(record: &Record, study: Option<&Study>) -> Vec<String> {
    let caveats = study.map(|study| study.shareable().caveats()).unwrap_or_default();
    record.notes.iter().filter(|note| !caveats.contains(note)).cloned().collect()
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_files().iter().map(|file| &*file.text)
}

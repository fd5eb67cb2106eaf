//! Asks the target about every point before any runs.

mod shrink;
mod twins;

use std::collections::BTreeMap;
use std::path::Path;

use flushlab_experiment::Study;
use flushlab_measure::{
    ELIDED, FORMAT, InputError, Prepared, Refusal, Source, Target, VERSION, hex, plain, pretty,
};
use flushlab_settings::{Settings, Value};
use serde_json::json;
use sha2::{Digest, Sha256};
pub(crate) use shrink::resolved;
pub use shrink::{SHRINK, SharedShrinks, pinned, settings_of};

/// A study whose points a target has accepted.
#[derive(Debug)]
pub struct Plan {
    pub study: Study,
    /// For each point, how it will run or why this target cannot run it.
    pub prepared: Vec<Result<Prepared, String>>,
    pub host: BTreeMap<String, String>,
}

impl Plan {
    /// Checks every point with the target.
    ///
    /// # Errors
    /// The first setting that the target refuses, at the place where it was set.
    pub fn new(study: Study, target: &dyn Target) -> Result<Self, InputError> {
        let points = &study.points;
        let own = |index: usize| prepare_point(&study, target, index, None);
        let mut prepared: Vec<_> = (0..points.list.len()).map(own).collect::<Result<_, _>>()?;

        let mut shrinks = SharedShrinks::new(&study);
        study.unfiltered.iter().for_each(|all| shrinks.add_all(all, target));
        for (index, how) in prepared.iter().enumerate() {
            how.iter().for_each(|how| shrinks.add(points, index, how));
        }
        for (index, how) in prepared.iter_mut().enumerate() {
            let (point, Ok(own)) = (&points.list[index], &*how) else { continue };
            let Some(shared) = shrinks.of(point).filter(|&shared| shared != own.shrink) else {
                continue;
            };
            *how = prepare_point(&study, target, index, Some(shared)).map_err(|error| {
                error.with_help(format!(
                    "compared points share one shrink, and a stronger one would distort {}; \
                     run {} apart, or give it a run.shrink of its own",
                    shrinks.limiting(point).unwrap_or_default(),
                    points.describe(index),
                ))
            })?;
        }
        if study.source() != Source::Sim {
            twins::refuse_twins(&study, &mut prepared);
        }
        Ok(Self { study, prepared, host: target.host() })
    }

    /// The experiment's name.
    pub fn name(&self) -> &str {
        self.study.name()
    }

    /// What a point will be shrunk by, unless it is unsupported.
    pub(crate) fn shrink(&self, point: usize) -> Option<u64> {
        self.prepared[point].as_ref().ok().map(|how| how.shrink)
    }

    /// The `run.precision` that a point runs with.
    pub(crate) fn precision(&self, point: usize) -> Option<Value> {
        let setting = self.study.points.list[point].get(shrink::PRECISION)?;
        Some(resolved(&self.study, &setting.key, &setting.value))
    }

    /// The settings that a point runs with.
    pub(crate) fn settings(&self, point: usize) -> Settings {
        settings_of(&self.study, &self.study.points.list[point], self.shrink(point))
    }

    /// How many runs there will be.
    pub fn runs(&self) -> u64 {
        let points = self.study.points.list.iter().zip(&self.prepared);
        points.filter(|(_, prepared)| prepared.is_ok()).map(|(point, _)| point.repeats()).sum()
    }

    /// How many there would be on a host that supports every point.
    pub fn runs_anywhere(&self) -> u64 {
        self.study.points.list.iter().map(|point| point.repeats()).sum()
    }

    /// Roughly how long the runs take, one after another.
    pub fn seconds(&self) -> f64 {
        self.tasks().into_iter().map(|task| self.cost(task).0).sum()
    }

    /// Where it is to run.
    pub fn source(&self) -> Source {
        self.study.source()
    }

    /// `NAME-HASH`, which differs whenever the plans' settings, seed, platform or version do.
    pub fn folder_name(name: &str, plans: &[Self]) -> String {
        let mut hash = Sha256::new();
        hash.update(VERSION);
        for Self { study, host, .. } in plans {
            hash.update(format!(
                "{:?}",
                (study.name(), study.request.seed, study.request.on, host)
            ));
            for point in &study.points.list {
                hash.update(point.fingerprint());
                hash.update(point.repeats().to_le_bytes());
            }
        }
        format!("{name}-{}", hex(&hash.finalize()[..4]))
    }

    /// What a reader must know before trusting the numbers.
    pub fn notes(&self) -> Vec<String> {
        [self.study.reminders.clone(), self.study.caveats(), self.target_notes()].concat()
    }

    /// What the target said about the points, each thing once.
    pub fn target_notes(&self) -> Vec<String> {
        let mut seen = std::collections::BTreeSet::new();
        let notes = self.prepared.iter().flat_map(|prepared| match prepared {
            Ok(prepared) => prepared.notes.clone(),
            Err(reason) => vec![format!("Some points are unsupported here: {reason}")],
        });
        notes.filter(|note| seen.insert(note.clone())).collect()
    }

    /// Keeps the scratch directory out of the messages that the results record, whatever its name holds.
    pub fn hide_scratch(&mut self, scratch: &Path) {
        for path in [std::path::absolute(scratch), scratch.canonicalize()].into_iter().flatten() {
            let path = path.to_string_lossy();
            self.study
                .sharing
                .paths
                .learn(path.trim_end_matches('/'), ELIDED.trim_end_matches('/'));
        }
    }

    /// The plan as its results record it. It cannot be run.
    pub(crate) fn into_shareable(mut self) -> Self {
        if let Some(twin) = self.study.sharing.twin.take() {
            let original = std::mem::replace(&mut self.study, *twin);
            self.study.sharing = original.sharing;
            self.study.reminders = original.reminders;
        }
        let paths = &self.study.sharing.paths;
        for prepared in &mut self.prepared {
            match prepared {
                Ok(prepared) => paths.shorten_all(&mut prepared.notes),
                Err(reason) => paths.shorten_all([reason]),
            }
        }
        self.host = paths.shorten_facts(&self.host);
        self
    }

    /// The points that would run, as JSON.
    pub fn to_json(&self) -> String {
        let points = &self.study.points;
        let records = points.list.iter().zip(&self.prepared).map(|(point, prepared)| {
            let swept =
                points.axes.iter().filter_map(|key| Some((key, plain(&point.get(key)?.value))));
            json!({
                "variant": point.variant,
                "case": point.case,
                "ablation": point.ablation,
                "machine": point.machine.name,
                "settings": swept.collect::<BTreeMap<_, _>>(),
                "repeats": point.repeats(),
                "shrink": prepared.as_ref().ok().map(|how| how.shrink),
                "unsupported": prepared.as_ref().err(),
            })
        });
        pretty(&json!({
            "format": FORMAT,
            "name": self.name(),
            "command": self.study.request.command(),
            "notes": self.notes(),
            "runs": self.runs(),
            "points": records.collect::<Vec<_>>(),
        }))
    }
}

/// How a point will run with this `shrink`, or why the target cannot run it.
fn prepare_point(
    study: &Study,
    target: &dyn Target,
    index: usize,
    shrink: Option<u64>,
) -> Result<Result<Prepared, String>, InputError> {
    let point = &study.points.list[index];
    match target.prepare(&settings_of(study, point, shrink)) {
        Ok(prepared) => Ok(Ok(prepared)),
        Err(Refusal::Unsupported(reason)) => Ok(Err(reason)),
        Err(Refusal::Invalid(error)) => Err(study.blame(&study.points, index, &error)),
    }
}

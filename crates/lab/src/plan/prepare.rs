//! Asks the target about every point before any runs.

use std::collections::BTreeMap;

use flushlab_settings::{SettingError, Settings};
use sha2::{Digest, Sha256};

use super::{Points, SharedShrinks, Study, pinned};
use crate::error::{InputError, Place};
use crate::{Prepared, Refusal, Source, Target};

/// A study whose points a target has accepted.
#[derive(Debug)]
pub struct Plan {
    pub(crate) study: Study,
    /// For each point, how it will run or why this target cannot run it.
    pub(crate) prepared: Vec<Result<Prepared, String>>,
    pub(crate) host: BTreeMap<String, String>,
}

impl Study {
    /// Checks every point with the target.
    ///
    /// # Errors
    /// The first setting that the target refuses, at the place where it was set.
    pub fn prepare(self, target: &dyn Target) -> Result<Plan, InputError> {
        let points = &self.points;
        let own = |index: usize| self.prepare_point(target, index, None);
        let mut prepared: Vec<_> = (0..points.list.len()).map(own).collect::<Result<_, _>>()?;

        let mut shrinks = SharedShrinks::new(&self);
        self.unfiltered.iter().for_each(|all| shrinks.add_all(all, target));
        for (index, how) in prepared.iter().enumerate() {
            how.iter().for_each(|how| shrinks.add(points, index, how));
        }
        for (index, how) in prepared.iter_mut().enumerate() {
            let (point, Ok(own)) = (&points.list[index], &*how) else { continue };
            let Some(shared) = shrinks.of(point).filter(|&shared| shared != own.shrink) else {
                continue;
            };
            *how = self.prepare_point(target, index, Some(shared)).map_err(|error| {
                error.with_help(format!(
                    "compared points share one shrink, and a stronger one would distort {}; \
                     run {} apart, or give it a run.shrink of its own",
                    shrinks.limiting(point).unwrap_or_default(),
                    points.describe(index),
                ))
            })?;
        }
        if self.source() != Source::Sim {
            self.refuse_twins(&mut prepared);
        }
        Ok(Plan { study: self, prepared, host: target.host() })
    }

    /// How a point will run with this `shrink`, or why the target cannot run it.
    fn prepare_point(
        &self,
        target: &dyn Target,
        index: usize,
        shrink: Option<u64>,
    ) -> Result<Result<Prepared, String>, InputError> {
        let point = &self.points.list[index];
        let is_set = |key: &str| point.get(key).is_some_and(|a| !matches!(a.place, Place::Nowhere));
        match target.prepare(&pinned(point.settings(), shrink)) {
            Ok(prepared) => match prepared.refused_if_set.iter().find(|e| is_set(&e.key)) {
                Some(error) => Err(self.blame(&self.points, index, error)),
                None => Ok(Ok(prepared)),
            },
            Err(Refusal::Unsupported(reason)) => Ok(Err(reason)),
            Err(Refusal::Invalid(error)) => Err(self.blame(&self.points, index, &error)),
        }
    }

    /// Traces a refused key back to where it was set.
    pub(crate) fn blame(&self, points: &Points, index: usize, error: &SettingError) -> InputError {
        let mut point = format!("at the point {}", points.describe(index));
        if points.list[index].ablation.is_some() && self.source() != Source::Sim {
            point += ", which --only ablation=none leaves out";
        }
        match points.list[index].get(&error.key) {
            Some(default) if matches!(default.place, Place::Nowhere) => {
                let help =
                    format!("{point}, where {} has its default, {}", error.key, default.value);
                self.experiment.place.error(error.to_string()).with_help(help)
            }
            Some(assignment) => assignment.place.error(error.to_string()).with_help(point),
            None => self.experiment.place.error(error.to_string()).with_help(point),
        }
    }
}

impl Plan {
    /// The experiment's name.
    pub fn name(&self) -> &str {
        self.study.name()
    }

    /// What a point will be shrunk by, unless it is unsupported.
    pub(crate) fn shrink(&self, point: usize) -> Option<u64> {
        self.prepared[point].as_ref().ok().map(|how| how.shrink)
    }

    /// The settings that a point runs with.
    pub(crate) fn settings(&self, point: usize) -> Settings {
        pinned(self.study.points.list[point].settings(), self.shrink(point))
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
        hash.update(crate::VERSION);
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
        let digits: String =
            hash.finalize()[..4].iter().map(|byte| format!("{byte:02x}")).collect();
        format!("{name}-{digits}")
    }

    /// What a reader must know before trusting the numbers.
    pub fn notes(&self) -> Vec<String> {
        [self.study.drift.clone(), self.study.caveats(), self.target_notes()].concat()
    }

    /// What the target said about the points, each thing once.
    pub(crate) fn target_notes(&self) -> Vec<String> {
        let mut seen = std::collections::BTreeSet::new();
        let notes = self.prepared.iter().flat_map(|prepared| match prepared {
            Ok(prepared) => prepared.notes.clone(),
            Err(reason) => vec![format!("Some points are unsupported here: {reason}")],
        });
        notes.filter(|note| seen.insert(note.clone())).collect()
    }
}

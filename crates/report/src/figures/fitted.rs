//! What a caption says of the fitted constants that its figure depends on.

use std::collections::BTreeSet;

use flushlab_experiment::{Assignment, Experiment, Fit};
use flushlab_measure::{Place, Record, Source};

use crate::words::{counted, listed, noun, selection, setting};

use super::dataset::Origin;

/// The fitted constants behind some points.
#[derive(Default)]
pub(super) struct Fitted {
    keys: BTreeSet<String>,
    /// The keys that were fitted for this experiment, each with the words for how.
    own: Vec<(String, String)>,
}

impl Fitted {
    pub(super) fn of(origin: Origin, points: &[usize]) -> Self {
        let Some(results) = origin.results else { return Self::of_record(origin.record) };
        let experiment = &results.plan.study.experiment;
        let mut fitted = Self::default();
        for fit in results.fits_in_force() {
            fitted.add(fit.key(), Some(format!("fitted on {}", rows(fit, experiment))));
        }
        for constant in results.inherited_fits(points) {
            let how = is_chosen_for(constant, experiment).then(|| "chosen to suit it".to_owned());
            fitted.add(&constant.key, how);
        }
        fitted
    }

    fn of_record(record: &Record) -> Self {
        let mut fitted = Self::default();
        for fit in record.fits.iter().filter(|_| record.source == Source::Sim) {
            fitted.add(&fit.key, Some(format!("fitted on the rows “{}”", stored_rows(&fit.rows))));
        }
        record.inherited_fits.iter().for_each(|fit| fitted.add(&fit.key, None));
        fitted
    }

    fn add(&mut self, key: &str, how: Option<String>) {
        self.keys.insert(key.to_owned());
        if self.own.iter().all(|(known, _)| known != key) {
            self.own.extend(how.map(|how| (key.to_owned(), how)));
        }
    }

    pub(super) fn count(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn sentence(&self) -> Option<String> {
        self.keys.first()?;
        let mut groups: Vec<(&String, Vec<String>)> = Vec::new();
        for (key, how) in &self.own {
            match groups.iter_mut().find(|(known, _)| *known == how) {
                Some((_, names)) => names.push(noun(key)),
                None => groups.push((how, vec![noun(key)])),
            }
        }
        let groups = groups.iter().map(|(how, names)| format!("{}, {how}", listed(names)));
        let all = counted(self.count(), "fitted constant");
        Some(match self.own.len() {
            0 => format!("Depends on {all}, which the report lists."),
            own => format!(
                "Depends on {all}, {own} of them this experiment's own: {}.",
                Vec::from_iter(groups).join("; ")
            ),
        })
    }
}

fn rows(fit: &Fit, experiment: &Experiment) -> String {
    let label = |dimension: &_, name: &str| experiment.label(dimension, name).to_owned();
    let selectors = [&fit.selector].into_iter().chain(&fit.also);
    let named = selectors.map(|selector| match &selector.0[..] {
        [] => "all rows".to_owned(),
        conditions => format!("“{}”", selection(conditions, label)),
    });
    listed(&Vec::from_iter(named))
}

/// A record has a fit's rows only as text, such as `variant=mmap workload.scale=1000`.
fn stored_rows(rows: &str) -> String {
    let condition = |word: &str| match word.split_once('=') {
        Some(("variant" | "case" | "ablation", name)) => name.to_owned(),
        Some((key, value)) => setting(key, value),
        None => word.to_owned(),
    };
    Vec::from_iter(rows.split(' ').map(condition)).join(" ")
}

/// Whether the experiment's own file marks it as fitted, or its note names the experiment.
fn is_chosen_for(constant: &Assignment, experiment: &Experiment) -> bool {
    let is_in_its_file =
        file_of(&constant.place).is_some_and(|it| Some(it) == file_of(&experiment.place));
    let mut words = constant.note.split(|c: char| !c.is_alphanumeric() && c != '-');
    // A name without a hyphen may be an ordinary word of the note.
    is_in_its_file || experiment.name.contains('-') && words.any(|word| word == experiment.name)
}

fn file_of(place: &Place) -> Option<&str> {
    match place {
        Place::Span(file, _) => Some(&file.name),
        Place::Named(name) => Some(name),
        Place::Nowhere => None,
    }
}

//! The variants at one place of a sweep.

use std::collections::BTreeSet;

use flushlab_experiment::{Locations, REPEATS};
use flushlab_lab::{Plan, Results, pinned};
use flushlab_measure::{InputError, Only, Record, RecordedPoint, Status, seed_of};
use flushlab_settings::{Settings, Value};

/// Every variant at one case and one value of each swept key: the last that `--only` leaves,
/// which is the heaviest load of most sweeps.
#[derive(Debug)]
pub struct Focus {
    /// It has only these points, the baseline's first.
    pub(super) record: Record,
    /// In the words of `--only`. It is empty if the experiment has only one.
    pub(super) place: String,
    /// How many there were to choose from.
    places: usize,
    locations: Locations,
}

impl Focus {
    /// Of points that have yet to run.
    pub fn of_plan(plan: Plan) -> Self {
        let no_runs = vec![Vec::new(); plan.prepared.len()];
        let results = Results::new(plan, no_runs);
        let locations = results.plan.study.sharing.locations.clone();
        Self { locations, ..Self::new(results.to_record()) }
    }

    /// Of saved points, with each `--only KEY=VALUE[,VALUE…]` applied.
    ///
    /// # Errors
    /// If that leaves none.
    pub fn of_record(mut record: Record, only: &[String]) -> Result<Self, InputError> {
        if record.points.is_empty() {
            return Err(InputError::new(&record.name, "these results have no point to explain"));
        }
        only.iter().try_for_each(|flag| Only::parse(flag)?.apply(&mut [&mut record]))?;
        Ok(Self::new(record))
    }

    fn new(mut record: Record) -> Self {
        let ablations = std::mem::take(&mut record.ablations);
        if record.points.is_empty() {
            record.points = ablations;
        }
        let names = Vec::from_iter(["case"].into_iter().chain(record.axes.iter().map(|a| &a[..])));
        let place_of = |point: &RecordedPoint| {
            let ablation = point.ablation.as_ref().map(|name| format!(" ablation={name}"));
            (record.place(point, &names) + &ablation.unwrap_or_default()).trim().to_owned()
        };
        let mut places = Vec::from_iter(record.points.iter().map(place_of));
        let (count, place) = (BTreeSet::from_iter(&places).len(), places[places.len() - 1].clone());
        places.reverse();
        record.points.retain(|_| places.pop().as_ref() == Some(&place));
        record.points.sort_by_key(|point| point.variant != record.baseline);
        Self { record, place, places: count, locations: Locations::default() }
    }

    /// The experiment, with these points only.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// Where they are, in the words of `--only`. It is empty if nothing is swept.
    pub fn place(&self) -> &str {
        &self.place
    }

    /// What to tell a user who did not narrow the sweep to one place.
    pub fn choice(&self) -> Option<String> {
        let (place, count) = (&self.place, self.places);
        (count > 1)
            .then(|| format!("{place} is the last of {count} places; --only chooses another."))
    }

    /// A point's complete settings.
    pub fn settings(&self, point: &RecordedPoint) -> Settings {
        let mut settings = Settings::default();
        for (key, value) in self.record.settings.iter().chain(&point.settings) {
            match value {
                Value::Text(text) => settings.insert(key, Value::Text(self.locations.expand(text))),
                other => settings.insert(key, other.clone()),
            }
        }
        pinned(settings, point.shrink)
    }

    /// The seed of each of a point's repeats, as `run` has them. An unsupported point has none.
    pub fn seeds(&self, point: &RecordedPoint) -> Vec<u64> {
        match (point.status, self.record.setting(point, REPEATS)) {
            (Status::Ok, Some(&Value::Count(repeats))) => {
                (1..=repeats).map(|repeat| seed_of(self.record.seed, repeat)).collect()
            }
            _ => Vec::new(),
        }
    }
}

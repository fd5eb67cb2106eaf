//! What the simulator is held to.

use flushlab_measure::statistics::percent;

use super::counts::Class;
use super::{Pair, TPS, Validation, ValidationRow, median};

/// The median error in throughput against flushlab's own code.
pub const MEDIAN_LIMIT: f64 = 0.15;
/// The same against PostgreSQL.
pub const POSTGRES_LIMIT: f64 = 0.20;
/// The median error in the effect of changing one setting of PostgreSQL.
pub const EFFECT_LIMIT: f64 = 0.10;
/// The error in the throughput of each point that has files of its own.
const OWN_FILES_LIMIT: f64 = 0.25;
/// The error in each count of a class.
const COUNT_LIMITS: [(Class, &str, f64); 3] = [
    (Class::BuiltIn, "counts", 0.03),
    (Class::OwnWal, "counts of the scripts' WAL", 0.05),
    (Class::Size, "sizes of tables and indexes", 0.10),
];

pub(super) struct Verdict {
    pub is_met: bool,
    pub text: String,
}

impl Verdict {
    fn at_most(what: &str, error: Option<f64>, limit: f64) -> Self {
        let found = error.map_or("not measured".to_owned(), percent);
        Self {
            is_met: error.is_some_and(|error| error <= limit),
            text: format!("{what} is {found}; the limit is {:.0}%", 100.0 * limit),
        }
    }
}

impl Validation {
    /// Each thing that the simulator is held to, and misses.
    pub fn misses(&self) -> Vec<String> {
        self.verdicts().into_iter().filter(|verdict| !verdict.is_met).map(|v| v.text).collect()
    }

    pub(super) fn median_effect_error(&self) -> Option<f64> {
        median(self.pairs.iter().filter_map(Pair::error).map(f64::abs).collect())
    }

    pub(super) fn verdicts(&self) -> Vec<Verdict> {
        let all = [self.on_throughput(), self.on_own_files(), self.on_effects(), self.on_order()];
        all.into_iter().flatten().chain(self.on_counts()).filter(|_| self.is_judged).collect()
    }

    fn on_throughput(&self) -> Option<Verdict> {
        let limit = if self.is_of_postgres() { POSTGRES_LIMIT } else { MEDIAN_LIMIT };
        let has_other_limit = |row: &ValidationRow| row.is_counted || row.has_own_files;
        let is_needless = !self.rows.is_empty() && self.rows.iter().all(has_other_limit);
        let error = median(self.errors(TPS));
        (!is_needless).then(|| Verdict::at_most("The median error in throughput", error, limit))
    }

    fn on_own_files(&self) -> Option<Verdict> {
        let rows = self.rows.iter().filter(|row| row.has_own_files && !row.is_counted);
        let errors = Vec::from_iter(rows.map(|row| row.error(TPS).map(f64::abs)));
        let worst = errors.iter().try_fold(0.0, |worst, error| Some(error.as_ref()?.max(worst)));
        let what = format!("The largest error in the throughput of the {} scripts", errors.len());
        (!errors.is_empty()).then(|| Verdict::at_most(&what, worst, OWN_FILES_LIMIT))
    }

    fn on_effects(&self) -> Option<Verdict> {
        let error = self.median_effect_error().filter(|_| self.is_of_postgres())?;
        let what = format!("The median error of the {} effects", self.pairs.len());
        Some(Verdict::at_most(&what, Some(error), EFFECT_LIMIT))
    }

    fn on_order(&self) -> Option<Verdict> {
        let told = Vec::from_iter(self.pairs.iter().filter_map(Pair::is_in_order));
        let (right, all) = (told.iter().filter(|is_right| **is_right).count(), told.len());
        let text = match self.is_of_postgres() {
            true => format!(
                "{right} of the {all} effects that the measured runs can tell have the right sign"
            ),
            false => format!(
                "The simulator orders {right} of the {all} pairs of variants that the measured runs \
                 tell apart as they do"
            ),
        };
        (all > 0).then_some(Verdict { is_met: right == all, text })
    }

    fn on_counts(&self) -> Vec<Verdict> {
        let counts = self.counts();
        if counts.is_empty() && self.rows.iter().any(|row| row.is_counted) {
            return vec![Verdict::at_most("The largest error of a count", None, COUNT_LIMITS[0].2)];
        }
        let of_class = |(class, noun, limit)| {
            let counts = counts.iter().filter(|count| count.class() == class);
            let errors = Vec::from_iter(counts.map(|count| count.error().abs()));
            let what = format!("The largest error of the {} {noun}", errors.len());
            let worst = errors.into_iter().reduce(f64::max)?;
            Some(Verdict::at_most(&what, Some(worst), limit))
        };
        COUNT_LIMITS.into_iter().filter_map(of_class).collect()
    }
}

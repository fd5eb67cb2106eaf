//! What the simulator is held to.

use flushlab_measure::statistics::percent;

use super::{Pair, TPS, Validation, median};

/// The median error in throughput against flushlab's own code.
pub const MEDIAN_LIMIT: f64 = 0.15;
/// The same against PostgreSQL.
pub const POSTGRES_LIMIT: f64 = 0.20;
/// The median error in the effect of changing one setting of PostgreSQL.
pub const EFFECT_LIMIT: f64 = 0.10;
/// The error in each count.
const COUNT_LIMIT: f64 = 0.03;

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
        let all = [self.on_throughput(), self.on_effects(), self.on_order(), self.on_counts()];
        all.into_iter().flatten().filter(|_| self.is_judged).collect()
    }

    fn on_throughput(&self) -> Option<Verdict> {
        let limit = if self.is_of_postgres() { POSTGRES_LIMIT } else { MEDIAN_LIMIT };
        let has_only_counts = !self.rows.is_empty() && self.rows.iter().all(|row| row.is_counted);
        let error = median(self.errors(TPS));
        (!has_only_counts).then(|| Verdict::at_most("The median error in throughput", error, limit))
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

    fn on_counts(&self) -> Option<Verdict> {
        let counts = self.counts();
        let worst = counts.iter().map(|count| count.error().abs()).reduce(f64::max);
        let what = format!("The largest error of the {} counts", counts.len());
        self.rows
            .iter()
            .any(|row| row.is_counted)
            .then(|| Verdict::at_most(&what, worst, COUNT_LIMIT))
    }
}

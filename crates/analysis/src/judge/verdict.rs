//! Holds a claim's numbers to its range.

use flushlab_experiment::{Check, Claim, Measure, Summary, Term};
use flushlab_lab::Results;
use flushlab_measure::statistics::{mean, median, percent, readable, tidy};
use serde::Serialize;

use super::numbers::{Found, Gap, Judge};

/// A claim and how it fared.
#[derive(Clone, Debug, Serialize)]
pub struct Judgement {
    pub id: String,
    pub text: String,
    pub verdict: Verdict,
    pub metric: String,
    /// The least and the greatest number found. A mean or a median is both.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// The distance from the reference that passes too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub or_within: Option<f64>,
    /// How many numbers the claim is about.
    pub rows: usize,
    /// Where it failed, why that is known, or why it was skipped.
    pub note: String,
    #[serde(skip)]
    is_percentage: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    Pass,
    Fail,
    Miss,
    Skipped,
    Observed,
    #[serde(rename = "NOT OBSERVED")]
    NotObserved,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "PASS",
            Self::Fail => "FAIL",
            Self::Miss => "MISS",
            Self::Skipped => "SKIPPED",
            Self::Observed => "OBSERVED",
            Self::NotObserved => "NOT OBSERVED",
        }
    }
}

impl Judgement {
    pub fn new(claim: &Claim, check: &Check, results: &Results) -> Self {
        let mut judgement = Self {
            id: claim.id.clone(),
            text: claim.text.clone(),
            verdict: Verdict::Skipped,
            metric: claim.metric.clone(),
            low: None,
            high: None,
            min: claim.min,
            max: claim.max,
            or_within: claim.or_within,
            rows: check.0.len(),
            note: String::new(),
            is_percentage: !matches!(claim.measure, Measure::Ratio | Measure::Difference)
                || claim.share_of.is_some(),
        };
        let failure = match (Judge { claim, results }).numbers(check) {
            Ok(numbers) => judgement.weigh(claim, check, results, numbers),
            Err(Gap::Undefined(why)) if !claim.report_only => Some(why),
            Err(Gap::NotRun(note) | Gap::Undefined(note)) => return Self { note, ..judgement },
        };
        (judgement.verdict, judgement.note) = match (failure, &claim.known_miss) {
            (None, _) if claim.report_only => (Verdict::Observed, String::new()),
            (Some(why), _) if claim.report_only => (Verdict::NotObserved, why),
            (None, None) => (Verdict::Pass, String::new()),
            (None, Some(_)) => (Verdict::Pass, "it is declared a known miss, yet holds".to_owned()),
            (Some(why), None) => (Verdict::Fail, why),
            (Some(_), Some(known)) => (Verdict::Miss, known.clone()),
        };
        judgement
    }

    /// Records the numbers' range, and says what is wrong with them, if anything.
    fn weigh(
        &mut self,
        claim: &Claim,
        check: &Check,
        results: &Results,
        mut found: Vec<Found>,
    ) -> Option<String> {
        if matches!(claim.summary, Summary::Mean | Summary::Median) {
            let numbers: Vec<_> = found.iter().map(|found| found.number).collect();
            let middle =
                if claim.summary == Summary::Mean { mean(&numbers) } else { median(numbers) };
            let number = middle.map(tidy);
            found = Vec::from_iter(number.map(|number| Found { number, ..Found::default() }));
        }
        let numbers = found.iter().map(|found| found.number).filter(|number| !number.is_nan());
        self.low = numbers.clone().reduce(f64::min);
        self.high = numbers.reduce(f64::max);
        let excess = |&Found { number, .. }: &Found| {
            let below = claim.min.map_or(0.0, |min| min - number);
            below.max(claim.max.map_or(0.0, |max| number - max))
        };
        let mut outside: Vec<_> = found.iter().zip(&check.0).collect();
        outside.retain(|(found, _)| excess(found) > 0.0 && !found.is_close);
        outside.sort_by(|one, other| excess(one.0).total_cmp(&excess(other.0)));
        let place = |(found, term): &(&Found, &Term)| {
            let rival = found.rival.as_ref().map(|rival| format!(", against {rival}"));
            results.plan.study.whole.describe(term.comparison.point) + &rival.unwrap_or_default()
        };
        let (nearest, furthest) = (place(outside.first()?), place(outside.last()?));
        let (count, rows) = (outside.len(), self.rows);
        match claim.summary {
            Summary::Mean => Some(format!("the mean over {rows} rows is outside")),
            Summary::Median => Some(format!("the median over {rows} rows is outside")),
            Summary::Each => Some(format!("{count} of {rows} outside, furthest at {furthest}")),
            Summary::Any => (count == rows).then(|| format!("none inside, nearest at {nearest}")),
        }
    }

    /// The numbers found, for people.
    pub fn found(&self) -> String {
        match (self.low.map(|n| self.show(n)), self.high.map(|n| self.show(n))) {
            (Some(low), Some(high)) if low != high => format!("{low} to {high}"),
            (low, _) => low.unwrap_or_default(),
        }
    }

    /// The range claimed, for people.
    pub fn wanted(&self) -> String {
        let range = match (self.min.map(|n| self.show(n)), self.max.map(|n| self.show(n))) {
            (Some(min), Some(max)) if min == max => min,
            (Some(min), Some(max)) => format!("{min} to {max}"),
            (Some(min), None) => format!("at least {min}"),
            (None, max) => format!("at most {}", max.unwrap_or_default()),
        };
        match self.or_within {
            Some(distance) => format!("{range}, or a difference of at most {}", readable(distance)),
            None => range,
        }
    }

    fn show(&self, number: f64) -> String {
        if self.is_percentage { percent(number) } else { readable(number) }
    }
}

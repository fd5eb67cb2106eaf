//! Works a claim's arithmetic out on results.

use serde::Serialize;

use super::Check;
use super::check::{Against, Comparison, Term};
use crate::experiment::{Claim, Measure, Reference, Summary};
use crate::results::Status;
use crate::statistics::{mean, percent, readable, tidy};
use crate::{Results, Source};

/// A claim and how it fared.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Judgement {
    pub id: String,
    pub text: String,
    pub verdict: Verdict,
    pub metric: String,
    /// The least and the greatest number found. A mean is both.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// How many numbers the claim is about.
    pub rows: usize,
    /// Where it failed, why that is known, or why it was skipped.
    pub note: String,
    #[serde(skip)]
    is_percentage: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Verdict {
    Pass,
    Fail,
    Miss,
    Skipped,
}

/// Why a number cannot be had.
enum Gap {
    /// Its point did not run as the experiment describes it. That refutes nothing.
    NotRun(String),
    /// It ran, and gave no such number.
    Undefined(String),
}

impl Verdict {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pass => "PASS",
            Self::Fail => "FAIL",
            Self::Miss => "MISS",
            Self::Skipped => "SKIPPED",
        }
    }
}

impl Judgement {
    pub(crate) fn new(claim: &Claim, check: &Check, results: &Results) -> Self {
        let mut judgement = Self {
            id: claim.id.clone(),
            text: claim.text.clone(),
            verdict: Verdict::Skipped,
            metric: claim.metric.clone(),
            low: None,
            high: None,
            min: claim.min,
            max: claim.max,
            rows: check.0.len(),
            note: String::new(),
            is_percentage: claim.measure != Measure::Ratio || claim.share_of.is_some(),
        };
        let failure = match (Judge { claim, results }).numbers(check) {
            Ok(numbers) => judgement.weigh(claim, check, results, numbers),
            Err(Gap::Undefined(why)) => Some(why),
            Err(Gap::NotRun(note)) => return Self { note, ..judgement },
        };
        (judgement.verdict, judgement.note) = match (failure, &claim.known_miss) {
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
        mut numbers: Vec<f64>,
    ) -> Option<String> {
        if claim.summary == Summary::Mean {
            numbers = Vec::from_iter(mean(&numbers).map(tidy));
        }
        self.low = numbers.iter().copied().reduce(f64::min);
        self.high = numbers.iter().copied().reduce(f64::max);
        let excess = |number: f64| {
            (claim.min.unwrap_or(number) - number).max(number - claim.max.unwrap_or(number))
        };
        let outside = numbers.iter().zip(&check.0).filter(|(number, _)| excess(**number) > 0.0);
        let count = outside.clone().count();
        let (_, worst) =
            outside.max_by(|one, other| excess(*one.0).total_cmp(&excess(*other.0)))?;
        let worst = results.plan.study.whole.describe(worst.comparison.point);
        Some(match claim.summary {
            Summary::Mean => format!("the mean over {} rows is outside", self.rows),
            Summary::Each => format!("{count} of {} outside, furthest at {worst}", self.rows),
        })
    }

    /// The numbers found, for people.
    pub(crate) fn found(&self) -> String {
        match (self.low.map(|n| self.show(n)), self.high.map(|n| self.show(n))) {
            (Some(low), Some(high)) if low != high => format!("{low} to {high}"),
            (low, _) => low.unwrap_or_default(),
        }
    }

    /// The range claimed, for people.
    pub(crate) fn wanted(&self) -> String {
        match (self.min.map(|n| self.show(n)), self.max.map(|n| self.show(n))) {
            (Some(min), Some(max)) if min == max => min,
            (Some(min), Some(max)) => format!("{min} to {max}"),
            (Some(min), None) => format!("at least {min}"),
            (None, max) => format!("at most {}", max.unwrap_or_default()),
        }
    }

    fn show(&self, number: f64) -> String {
        if self.is_percentage { percent(number) } else { readable(number) }
    }
}

struct Judge<'a> {
    claim: &'a Claim,
    results: &'a Results,
}

impl Judge<'_> {
    fn numbers(&self, check: &Check) -> Result<Vec<f64>, Gap> {
        let request = &self.results.plan.study.request;
        if request.quick {
            return Err(Gap::NotRun("a quick run gives no verdicts".to_owned()));
        }
        if !self.claim.on.contains(&request.on) {
            return Err(Gap::NotRun(format!("it is not claimed --on {}", request.on.name())));
        }
        check.0.iter().map(|term| self.term(term).map(tidy)).collect()
    }

    fn term(&self, term: &Term) -> Result<f64, Gap> {
        let number = self.compare(term.comparison)?;
        let Some(divisor) = term.share_of else { return Ok(number) };
        match self.compare(divisor)? {
            whole if whole > 0.0 => Ok(number / whole),
            _ => Err(self.undefined("there is nothing to take a share of", divisor.point)),
        }
    }

    fn compare(&self, Comparison { point, against }: Comparison) -> Result<f64, Gap> {
        let value = self.value(point, &self.claim.metric)?;
        let reference = match (against, &self.claim.reference) {
            (Against::Point(other), Some(Reference::Point { metric, .. })) => {
                self.value(other, metric)?
            }
            (Against::Published(figure), _) => figure,
            _ => return Ok(value),
        };
        if reference == 0.0 {
            return Err(self.undefined("the reference is zero", point));
        }
        Ok(self.claim.measure.of(value / reference))
    }

    fn value(&self, point: usize, metric: &str) -> Result<f64, Gap> {
        let study = &self.results.plan.study;
        let not_run = |how: &str| Gap::NotRun(format!("{} {how}", study.whole.describe(point)));
        let index = self.results.ran[point].ok_or_else(|| match study.own.contains(&None) {
            true => not_run("was not run with the experiment's own settings"),
            false => not_run("was not run"),
        })?;
        match (self.results.outcomes[index].status, self.results.estimate(index, metric)) {
            (Status::Ok, Some(estimate)) => Ok(estimate.mean),
            (Status::Ok, None) if study.source() == Source::Sim => {
                Err(self.undefined(&format!("{metric} is not measured"), point))
            }
            (Status::Ok, None) => Err(not_run(&format!("gives no {metric} on this host"))),
            (Status::Unsupported, _) => Err(not_run("is unsupported here")),
            (Status::Failed, _) => Err(not_run("failed")),
        }
    }

    fn undefined(&self, what: &str, point: usize) -> Gap {
        Gap::Undefined(format!("{what} at {}", self.results.plan.study.whole.describe(point)))
    }
}

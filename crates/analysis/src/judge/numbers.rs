//! Works a claim's arithmetic out on results.

use flushlab_experiment::{Against, Check, Claim, Measure, Pairing, Reference, Term};
use flushlab_lab::{Results, Shares};
use flushlab_measure::statistics::tidy;
use flushlab_measure::waits::{self, EventSet};
use flushlab_measure::{Source, Status, metrics, same_name};

pub(super) struct Judge<'a> {
    pub claim: &'a Claim,
    pub results: &'a Results,
}

/// One of a claim's numbers.
#[derive(Default)]
pub(super) struct Found {
    pub number: f64,
    /// Whether the metric is as close to its reference as `or_within` asks.
    pub is_close: bool,
    /// The wait event that it was compared with.
    pub rival: Option<String>,
}

/// Why a number cannot be had.
pub(super) enum Gap {
    /// Its point did not run as the experiment describes it. That refutes nothing.
    NotRun(String),
    /// It ran, and gave no such number.
    Undefined(String),
}

impl Judge<'_> {
    pub(super) fn numbers(&self, check: &Check) -> Result<Vec<Found>, Gap> {
        let request = &self.results.plan.study.request;
        if request.quick {
            return Err(Gap::NotRun("a quick run gives no verdicts".to_owned()));
        }
        if !self.claim.on.contains(&request.on) {
            return Err(Gap::NotRun(format!("it is not claimed --on {}", request.on.name())));
        }
        check.0.iter().map(|term| self.term(term)).collect()
    }

    fn term(&self, term: &Term) -> Result<Found, Gap> {
        let found = self.compare(term.comparison)?;
        let number = match term.share_of {
            None => found.number,
            Some(divisor) => match self.compare(divisor)?.number {
                whole if whole > 0.0 && whole.is_finite() => found.number / whole,
                _ => {
                    return Err(
                        self.undefined("there is nothing to take a share of", divisor.point)
                    );
                }
            },
        };
        Ok(Found { number: tidy(number), ..found })
    }

    fn compare(&self, Pairing { point, against }: Pairing) -> Result<Found, Gap> {
        let value = self.value(point, &self.claim.metric)?;
        let (reference, rival) = match (against, &self.claim.reference) {
            (Against::Point(other), Some(Reference::Point { metric, .. })) => {
                (self.value(other, metric)?, None)
            }
            (Against::Published(figure), _) => (figure, None),
            (_, Some(Reference::OtherWaits(ignored))) => match self.largest_other(point, ignored) {
                Some((event, share)) => (share, Some(waits::label(&event))),
                None => (0.0, None),
            },
            _ => return Ok(Found { number: value, ..Found::default() }),
        };
        let is_close = self.claim.or_within >= Some(tidy((value - reference).abs()));
        // The only wait that there is, is the largest by any factor.
        let is_alone =
            value > 0.0 && matches!(self.claim.reference, Some(Reference::OtherWaits(_)));
        if reference == 0.0 && self.claim.measure != Measure::Difference && !is_close && !is_alone {
            return Err(self.undefined("the reference is zero", point));
        }
        Ok(Found { number: self.claim.measure.of(value, reference), is_close, rival })
    }

    fn largest_other(&self, point: usize, ignored: &EventSet) -> Option<(String, f64)> {
        let shares = self.results.shares(self.results.ran[point]?)?;
        let is_own =
            |event: &str| self.claim.metric.split(metrics::PLUS).any(|m| same_name(m, event));
        let mut peaks = Shares::peaks([&shares]).into_iter();
        peaks.find(|(event, _)| !is_own(event) && !ignored.contains(event))
    }

    fn value(&self, point: usize, metric: &str) -> Result<f64, Gap> {
        let study = &self.results.plan.study;
        let not_run = |how: &str| Gap::NotRun(format!("{} {how}", study.whole.describe(point)));
        let index = self.results.ran[point].ok_or_else(|| match study.own.contains(&None) {
            true => not_run("was not run with the experiment's own settings"),
            false => not_run("was not run"),
        })?;
        if let Some(stem) = metrics::ratio_of(metric) {
            let baseline = study.evidence.baselines[point];
            let baseline = baseline.ok_or_else(|| self.undefined("there is no baseline", point))?;
            return match (self.value(point, stem)?, self.value(baseline, stem)?) {
                (_, 0.0) => Err(self.undefined("the baseline is zero", point)),
                (value, baseline) => Ok(value / baseline),
            };
        }
        match (self.results.outcomes[index].status, self.results.estimate(index, metric)) {
            (Status::Ok, Some(estimate)) => Ok(estimate.mean),
            (Status::Ok, None) if study.source() == Source::Sim => {
                Err(self.undefined(&format!("{metric} is not measured"), point))
            }
            (Status::Ok, None) => Err(not_run(&format!("gives no {metric} on this host"))),
            (Status::Unsupported, _) => Err(not_run("is unsupported here")),
            (Status::DiskFull, _) => Err(not_run("filled its device")),
            (Status::Failed, _) => Err(not_run("failed")),
        }
    }

    fn undefined(&self, what: &str, point: usize) -> Gap {
        Gap::Undefined(format!("{what} at {}", self.results.plan.study.whole.describe(point)))
    }
}

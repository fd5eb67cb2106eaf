//! A claim's numbers, rounded, in the unit that a reader knows them by.

use flushlab_analysis::{Judgement, Verdict};
use flushlab_experiment::{Claim, Measure, Quoted, Reference};
use flushlab_measure::metrics::{self, Unit};

use super::numbers::{percentage, rounded, size};

const DIGITS: usize = 2;
/// Bounds are typed, and rarely have more.
const BOUND_DIGITS: usize = 4;
const MOST_DIGITS: usize = 6;
/// From here on a ratio reads better as a multiple than as a percentage.
const LEAST_MULTIPLE: f64 = 1.5;
/// How the names of the metrics end that are parts of 1, besides the shares of time.
const SHARES: [&str; 4] = ["_miss_ratio", "_cv", "corrupted_per_cut", "cuts_with_loss"];

/// What a claim found, and what it had to find.
pub(crate) struct Finding<'a> {
    judgement: &'a Judgement,
    notation: Notation,
    /// What it is a ratio to, where the claim's text would not tell.
    divisor: Option<&'static str>,
}

enum Notation {
    Percent,
    /// A difference of shares.
    Points,
    Multiple,
    Bytes,
    /// With this unit, which may be empty.
    Plain(String),
}

impl<'a> Finding<'a> {
    pub(crate) fn new(claim: &Claim, judgement: &'a Judgement) -> Self {
        let of_ratio = || match judgement.high.or(claim.max).or(claim.min) {
            Some(high) if high >= LEAST_MULTIPLE => Notation::Multiple,
            _ => Notation::Percent,
        };
        let notation = match (claim.measure, &claim.reference) {
            _ if claim.share_of.is_some() => Notation::Percent,
            (Measure::Gain | Measure::Loss | Measure::Error, _) => Notation::Percent,
            (Measure::Difference, _) => Notation::of_difference(&claim.metric),
            (Measure::Ratio, Some(_)) => of_ratio(),
            (Measure::Ratio, None) if metrics::ratio_of(&claim.metric).is_some() => of_ratio(),
            (Measure::Ratio, None) => Notation::of_metric(&claim.metric),
        };
        let divisor = match claim.reference {
            _ if claim.measure != Measure::Ratio || claim.share_of.is_some() => None,
            Some(Reference::OtherWaits(_)) => Some("the largest other wait"),
            Some(Reference::Published) => Some("the published figure"),
            _ => None,
        };
        Self { judgement, notation, divisor }
    }

    /// Such as `29% to 32%`. It is empty if the claim was not judged.
    pub(crate) fn found(&self) -> String {
        let range = self.quote(Quoted::Range);
        match (self.divisor.filter(|_| !range.is_empty()), &self.notation) {
            (None, _) => range,
            (Some(divisor), Notation::Multiple) => format!("{range} {divisor}"),
            (Some(divisor), _) => format!("{range} of {divisor}"),
        }
    }

    /// The bare numbers, for a sentence that says what they are.
    pub(crate) fn quote(&self, part: Quoted) -> String {
        let low = self.judgement.low.filter(|_| part != Quoted::High);
        let high = self.judgement.high.filter(|_| part != Quoted::Low);
        let show = |number: f64| self.notation.show(number, self.digits_for(number));
        match (low.map(show), high.map(show)) {
            (Some(low), Some(high)) if low != high => format!("{low} to {high}"),
            (low, high) => low.or(high).unwrap_or_default(),
        }
    }

    /// Such as `at least 25%`.
    pub(crate) fn wanted(&self) -> String {
        let Judgement { min, max, or_within, metric, .. } = self.judgement;
        let show = |number: f64| self.notation.show(number, BOUND_DIGITS);
        let range = match (min.map(show), max.map(show)) {
            (Some(min), Some(max)) if min == max => min,
            (Some(min), Some(max)) => format!("{min} to {max}"),
            (Some(min), None) => format!("at least {min}"),
            (None, max) => format!("at most {}", max.unwrap_or_default()),
        };
        match or_within.map(|distance| Notation::of_difference(metric).show(distance, BOUND_DIGITS))
        {
            Some(distance) => format!("{range}, or within {distance}"),
            None => range,
        }
    }

    /// A number that missed its bound must not be rounded onto it or past it.
    fn digits_for(&self, number: f64) -> usize {
        let Judgement { min, max, verdict, .. } = *self.judgement;
        let usual = if matches!(self.notation, Notation::Bytes) { DIGITS + 1 } else { DIGITS };
        let missed = min.filter(|&min| number < min).or(max.filter(|&max| number > max));
        let Some(bound) = missed.filter(|_| verdict != Verdict::Pass) else { return usual };
        let differ = |&digits: &usize| {
            self.notation.show(number, digits) != self.notation.show(bound, digits)
        };
        (usual..MOST_DIGITS).find(differ).unwrap_or(MOST_DIGITS)
    }
}

impl Notation {
    /// The parts of a sum have one unit.
    fn of_metric(metric: &str) -> Self {
        let first = metric.split(metrics::PLUS).next().unwrap_or(metric);
        let label = metrics::label(first);
        let unit = label.strip_suffix(')').and_then(|label| label.rsplit_once(" ("));
        let is_share = metrics::is_share(first)
            || SHARES.iter().any(|ending| first.ends_with(ending))
            || matches!(metrics::over_time(first), Some((_, Unit::Share)));
        match unit {
            _ if is_share => Self::Percent,
            Some((_, "bytes")) => Self::Bytes,
            Some((_, unit)) if !unit.contains(' ') => Self::Plain(format!(" {unit}")),
            _ => Self::Plain(String::new()),
        }
    }

    fn of_difference(metric: &str) -> Self {
        match Self::of_metric(metric) {
            Self::Percent => Self::Points,
            other => other,
        }
    }

    fn show(&self, number: f64, digits: usize) -> String {
        match self {
            Self::Percent => percentage(number, digits) + "%",
            Self::Points => match percentage(number, digits) {
                one if one == "1" => one + " point",
                other => other + " points",
            },
            Self::Multiple => rounded(number, digits) + "×",
            Self::Bytes => size(number, digits),
            // A count is exact.
            Self::Plain(unit) if number.fract() == 0.0 => rounded(number, MOST_DIGITS) + unit,
            Self::Plain(unit) => rounded(number, digits) + unit,
        }
    }
}

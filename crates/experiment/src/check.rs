//! A claim spelled out as arithmetic on particular points, before anything runs.

use flushlab_measure::{InputError, metrics};

use crate::definition::{Claim, Reference, Rows, Selector};
use crate::evidence::Evidence;
use crate::points::{Counterparts, Points};

/// The numbers that a claim is about. Never empty, so that no claim passes by saying nothing.
#[derive(Debug)]
pub struct Check(pub Vec<Term>);

/// One of those numbers.
#[derive(Debug)]
pub struct Term {
    pub comparison: Pairing,
    /// The same comparison elsewhere, by which this one is divided.
    pub share_of: Option<Pairing>,
}

/// One of the experiment's own points, and what it is compared with.
#[derive(Clone, Copy, Debug)]
pub struct Pairing {
    pub point: usize,
    pub against: Against,
}

#[derive(Clone, Copy, Debug)]
pub enum Against {
    Nothing,
    Published(f64),
    Point(usize),
}

impl Check {
    pub(crate) fn new(
        claim: &Claim,
        whole: &Points,
        evidence: &Evidence,
    ) -> Result<Self, InputError> {
        let reference = match &claim.reference {
            Some(Reference::Point { selector, metric }) => {
                Some((selector, Counterparts::new(whole, selector), &metric[..]))
            }
            _ => None,
        };
        let builder = Builder { claim, whole, evidence, reference };
        let share_of = claim.share_of.as_ref().map(|s| (s, Counterparts::new(whole, s)));
        let mut terms = Vec::new();
        for point in whole.select(&claim.selector) {
            if claim.rows != Rows::All && evidence.is_fitted(point) != (claim.rows == Rows::Fitted)
            {
                continue;
            }
            for (nth, comparison) in builder.comparisons(point)?.into_iter().enumerate() {
                let Some((selector, counterparts)) = &share_of else {
                    terms.push(Term { comparison, share_of: None });
                    continue;
                };
                for other in builder.counterparts(selector, counterparts, point)? {
                    if other != point
                        && let Some(divisor) = builder.comparisons(other)?.get(nth)
                    {
                        terms.push(Term { comparison, share_of: Some(*divisor) });
                    }
                }
            }
        }
        if terms.is_empty() {
            let needs = match claim.reference {
                Some(Reference::Published) => " with an undisputed published figure",
                Some(Reference::Point { .. }) => " other than those it is relative to",
                _ => "",
            };
            let error = claim.place.error(format!("claim `{}` selects no point{needs}", claim.id));
            return Err(error.with_help("change its `where` to points of the sweep, or remove it"));
        }
        Ok(Self(terms))
    }
}

struct Builder<'a> {
    claim: &'a Claim,
    whole: &'a Points,
    evidence: &'a Evidence,
    reference: Option<(&'a Selector, Counterparts<'a>, &'a str)>,
}

impl Builder<'_> {
    /// A point without a published figure has none, and nor has a point compared with itself.
    fn comparisons(&self, point: usize) -> Result<Vec<Pairing>, InputError> {
        let metric = &self.claim.metric;
        if metrics::ratio_of(metric).is_some() && self.evidence.baselines[point] == Some(point) {
            return Ok(Vec::new());
        }
        let against: Vec<Against> = match (&self.reference, &self.claim.reference) {
            (Some((selector, counterparts, other_metric)), _) => {
                let others = self.counterparts(selector, counterparts, point)?.into_iter();
                others
                    .filter(|&i| i != point || other_metric != metric)
                    .map(Against::Point)
                    .collect()
            }
            (None, Some(Reference::Published)) => {
                Vec::from_iter(self.evidence.trusted(point, metric).map(Against::Published))
            }
            (None, _) => vec![Against::Nothing],
        };
        Ok(against.into_iter().map(|against| Pairing { point, against }).collect())
    }

    fn counterparts(
        &self,
        selector: &Selector,
        counterparts: &Counterparts<'_>,
        point: usize,
    ) -> Result<Vec<usize>, InputError> {
        let found = counterparts.of(point);
        if found.is_empty() {
            let (id, point) = (&self.claim.id, self.whole.describe(point));
            let cause =
                format!("claim `{id}` finds no point with {selector} to compare {point} with");
            return Err(self.claim.place.error(cause));
        }
        Ok(found)
    }
}

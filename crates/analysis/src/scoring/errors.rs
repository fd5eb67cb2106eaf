//! How the errors of many rows are summed up.

use std::collections::BTreeMap;

use flushlab_measure::statistics::significant;
use serde::{Deserialize, Serialize};

use super::Prediction;

/// A prediction within this share of the published figure counts as near.
pub const NEAR: f64 = 0.35;
/// Keeps rounding in a sum of weights from deciding a rank.
const SLACK: f64 = 1e-9;

/// The errors of some rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub rows: usize,
    /// Of the rows whose source supports absolute figures.
    pub throughput: Option<Spread>,
    /// Of the pairs of rows in each group.
    pub ratios: Option<Spread>,
}

/// Absolute errors, as shares of the published figures.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub rows: usize,
    pub median: f64,
    /// Nine in ten are within this.
    pub p90: f64,
    pub within_35_percent: f64,
}

impl Summary {
    pub(super) fn of<'a>(rows: impl Iterator<Item = &'a Prediction> + Clone) -> Self {
        let errors = rows.clone().filter_map(|row| Some((row.error()?.abs(), 1.0)));
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        rows.clone().for_each(|row| groups.entry((&row.set, row.group)).or_default().push(row));
        Self {
            rows: rows.count(),
            throughput: Spread::of(errors.collect()),
            ratios: Spread::of(groups.values().flat_map(|group| ratio_errors(group)).collect()),
        }
    }
}

/// The error in each pair's ratio, the larger published figure over the smaller. A group weighs as
/// much as it has rows, or else the many pairs of a large set would drown the other sets.
fn ratio_errors(group: &[&Prediction]) -> Vec<(f64, f64)> {
    let mut errors = Vec::new();
    for (index, one) in group.iter().enumerate() {
        for other in &group[..index] {
            let (high, low) =
                if one.published > other.published { (one, other) } else { (other, one) };
            let error = (high.factor() / low.factor() - 1.0).abs();
            errors.push((error, 2.0 / (group.len() - 1) as f64));
        }
    }
    errors
}

impl Spread {
    /// Each error comes with the number of rows that it stands for.
    pub(crate) fn of(mut errors: Vec<(f64, f64)>) -> Option<Self> {
        errors.sort_by(|one, other| one.0.total_cmp(&other.0));
        let total: f64 = errors.iter().map(|(_, weight)| weight).sum();
        let quantile = |share: f64| {
            let mut below = 0.0;
            let reaching = errors.iter().find(|(_, weight)| {
                below += weight;
                below >= share * total
            });
            reaching.map(|(error, _)| *error)
        };
        let near = errors.iter().filter(|(error, _)| *error <= NEAR);
        let near = near.fold(0.0, |sum, (_, weight)| sum + weight);
        Some(Self {
            rows: total.round() as usize,
            median: significant((quantile(0.5 - SLACK)? + quantile(0.5 + SLACK)?) / 2.0, 4),
            p90: significant(quantile(0.9 - SLACK)?, 4),
            within_35_percent: significant(near / total, 4),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_the_usual_ones_and_follow_the_weights() {
        let tenths = Spread::of((1..=10).map(|n| (f64::from(n) / 10.0, 1.0)).collect()).unwrap();
        assert_eq!(tenths, Spread { rows: 10, median: 0.55, p90: 0.9, within_35_percent: 0.3 });
        let weighed = Spread::of(vec![(0.1, 0.5), (0.2, 0.5), (0.7, 2.0)]).unwrap();
        assert_eq!((weighed.rows, weighed.median), (3, 0.7));
        assert_eq!(Spread::of(Vec::new()), None);
    }
}

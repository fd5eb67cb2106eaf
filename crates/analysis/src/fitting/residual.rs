//! How far a simulated figure is from a published one, on a scale that all metrics share.

use flushlab_measure::metrics;
use flushlab_measure::statistics::tidy;
use serde::Serialize;

use crate::judge::Errors;

/// A share that is out by a factor of two counts like 10% in any other metric: ln 1.1 / ln 2.
const SHARE_WEIGHT: f64 = 0.1375;
/// Shares well under this are all alike. Sampling cannot tell them apart, and zero has no logarithm.
const SMALL_SHARE: f64 = 0.01;

#[derive(Debug, Serialize)]
pub(super) struct Residual {
    pub point: String,
    pub metric: String,
    pub published: f64,
    pub simulated: f64,
    /// As a share of the published figure, unless that is zero.
    pub error: Option<f64>,
    /// The error in throughput that would count the same.
    pub weighted_error: f64,
    /// What the solver squares.
    #[serde(skip)]
    pub misfit: f64,
}

impl Residual {
    pub(super) fn new(point: String, metric: &str, published: f64, simulated: f64) -> Self {
        let simulated = tidy(simulated);
        let misfit = if metrics::is_share(metrics::ratio_of(metric).unwrap_or(metric)) {
            let softened = |share| libm::hypot(share, SMALL_SHARE);
            SHARE_WEIGHT * libm::log(softened(simulated) / softened(published))
        } else {
            libm::log(simulated / published)
        };
        Self {
            point,
            metric: metric.to_owned(),
            published,
            simulated,
            error: (published != 0.0).then(|| tidy(simulated / published - 1.0)),
            weighted_error: tidy(libm::expm1(misfit)),
            misfit,
        }
    }

    pub(super) fn errors(all: &[Self]) -> Option<Errors> {
        Errors::of(&Vec::from_iter(all.iter().map(|row| row.weighted_error.abs())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn twice_a_share_counts_like_a_tenth_more_throughput_and_tiny_shares_hardly_count() {
        let weighted = |metric, published, simulated| {
            Residual::new(String::new(), metric, published, simulated).weighted_error
        };
        assert_eq!(weighted("tps", 100.0, 110.0), 0.1);
        assert!((weighted("wait_share.IO.WalSync", 0.2, 0.4) - 0.1).abs() < 0.001);
        assert!(weighted("wait_share.IO.WalSync", 0.0, 0.005) < 0.02);
    }
}

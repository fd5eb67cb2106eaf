//! How far results are from published figures, with the fitted rows kept apart.

use flushlab_lab::Results;
use flushlab_measure::metrics;
use flushlab_measure::statistics::{mean, tidy};
use serde::Serialize;

/// The errors in one metric. Disputed rows count nowhere.
#[derive(Clone, Debug, Serialize)]
pub struct Accuracy {
    pub metric: String,
    /// The fit's residual, which proves little.
    pub fitted: Option<Errors>,
    /// The rows that no parameter was fitted on.
    pub unfitted: Option<Errors>,
    /// What predicting the published baseline scores on the unfitted rows of the other variants.
    pub no_change: Option<Errors>,
}

/// Absolute errors, as shares of the published figure.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Errors {
    pub rows: usize,
    pub mean: f64,
    pub worst: f64,
}

impl Accuracy {
    pub fn new(metric: &str, results: &Results) -> Option<Self> {
        let study = &results.plan.study;
        let (mut fitted, mut unfitted, mut no_change) = (Vec::new(), Vec::new(), Vec::new());
        for (own, index) in results.ran.iter().enumerate() {
            let Some(index) = *index else { continue };
            let figure = results.published(index, metric);
            let figure = figure.filter(|figure| figure.disputed.is_none() && figure.value != 0.0);
            let (Some(figure), Some(estimate)) = (figure, results.estimate(index, metric)) else {
                continue;
            };
            let error = |prediction: f64| (prediction / figure.value - 1.0).abs();
            if study.is_fitted_on(own) {
                fitted.push(error(estimate.mean));
                continue;
            }
            unfitted.push(error(estimate.mean));
            let baseline = study.evidence.baselines[own].filter(|&baseline| baseline != own);
            let unchanged = baseline.and_then(|baseline| match metrics::ratio_of(metric) {
                Some(_) => Some(1.0),
                None => study.evidence.trusted(baseline, metric),
            });
            no_change.extend(unchanged.map(error));
        }
        (fitted.len() + unfitted.len() > 0).then(|| Self {
            metric: metric.to_owned(),
            fitted: Errors::of(&fitted),
            unfitted: Errors::of(&unfitted),
            no_change: Errors::of(&no_change),
        })
    }
}

impl Errors {
    pub(crate) fn of(errors: &[f64]) -> Option<Self> {
        let worst = errors.iter().copied().reduce(f64::max)?;
        Some(Self { rows: errors.len(), mean: tidy(mean(errors)?), worst: tidy(worst) })
    }
}

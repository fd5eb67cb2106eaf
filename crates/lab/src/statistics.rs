//! Means, intervals and rounding.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// A mean over repeats.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// The 95% confidence interval of the mean, by Student's t. One repeat gives none.
    pub ci95: Option<(f64, f64)>,
}

impl Estimate {
    pub(crate) fn of(samples: &[f64]) -> Option<Self> {
        let mean = mean(samples)?;
        let count = samples.len() as f64;
        let ci95 = StudentsT::new(0.0, 1.0, count - 1.0).ok().map(|student| {
            let squares: f64 = samples.iter().map(|sample| (sample - mean) * (sample - mean)).sum();
            // statrs uses the host's logarithms, whose last bits differ; rounding hides that.
            let quantile = significant(student.inverse_cdf(0.975), 6);
            let half = quantile * (squares / (count - 1.0) / count).sqrt();
            (tidy(mean - half), tidy(mean + half))
        });
        Some(Self { mean: tidy(mean), ci95 })
    }
}

pub(crate) fn mean(samples: &[f64]) -> Option<f64> {
    (!samples.is_empty()).then(|| samples.iter().sum::<f64>() / samples.len() as f64)
}

/// Drops the digits that only floating point put there.
pub(crate) fn tidy(number: f64) -> f64 {
    significant(number, 10)
}

pub(crate) fn significant(number: f64, digits: usize) -> f64 {
    // Adding zero turns a negative zero into zero.
    format!("{number:.*e}", digits - 1).parse().unwrap_or(number) + 0.0
}

/// A figure for people: whole from 1,000 up, and with four digits below.
pub(crate) fn readable(number: f64) -> String {
    if number.abs() >= 1000.0 { format!("{number:.0}") } else { significant(number, 4).to_string() }
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

pub(crate) fn signed_percent(share: f64) -> String {
    format!("{:+.1}%", (share * 1000.0).round() / 10.0 + 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_agrees_with_a_table_of_t() {
        // The standard deviation is 1, and t is 4.303 for two degrees of freedom.
        let (low, high) = Estimate::of(&[9.0, 10.0, 11.0]).unwrap().ci95.unwrap();
        let half = 4.303 / 3_f64.sqrt();
        assert!((low - (10.0 - half)).abs() < 1e-3 && (high - (10.0 + half)).abs() < 1e-3);
    }

    #[test]
    fn one_repeat_has_no_interval_and_none_has_no_mean() {
        assert_eq!(Estimate::of(&[5.0]), Some(Estimate { mean: 5.0, ci95: None }));
        assert_eq!(Estimate::of(&[]), None);
    }
}

//! Means, intervals and rounding.

mod contrast;

pub use contrast::{Contrast, MOST_REPEATS, POWER};
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::metrics;

/// The confidence of the intervals in tables and figures.
const CONFIDENCE: f64 = 0.95;

/// A mean over repeats.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// The 95% confidence interval of the mean, by Student's t, within the values that the metric
    /// can have. One repeat gives none.
    pub ci95: Option<(f64, f64)>,
}

impl Estimate {
    /// Cutting the interval off at the metric's limits costs no coverage: the true mean is within
    /// those limits.
    pub fn of(metric: &str, samples: &[f64]) -> Option<Self> {
        let mean = mean(samples)?;
        let (least, most) = metrics::limits(metric, samples);
        let count = samples.len() as f64;
        let ci95 = StudentsT::new(0.0, 1.0, count - 1.0).ok().map(|student| {
            let squares: f64 = samples.iter().map(|sample| (sample - mean) * (sample - mean)).sum();
            // statrs uses the host's logarithms, whose last bits differ; rounding hides that.
            let quantile = significant(student.inverse_cdf(0.5 + CONFIDENCE / 2.0), 6);
            let half = quantile * (squares / (count - 1.0) / count).sqrt();
            (tidy((mean - half).max(least)), tidy((mean + half).min(most)))
        });
        Some(Self { mean: tidy(mean), ci95 })
    }

    /// The mean of `samples` over that of `reference`, with the interval that `compare` gives.
    /// `paired` says that the nth repeats of both belong together.
    pub fn ratio(metric: &str, samples: &[f64], reference: &[f64], paired: bool) -> Option<Self> {
        let divisor = tidy(mean(reference)?);
        let ratio = Some(tidy(mean(samples)?) / divisor).filter(|ratio| ratio.is_finite())?;
        let contrast = Contrast::new(reference, samples, paired, CONFIDENCE)?;
        let (least, _) = metrics::limits(metric, &[samples, reference].concat());
        let ci95 = contrast.interval.map(|(low, high)| {
            // Values of zero or less have no logarithm, so their interval is of the difference.
            let ends = match contrast.ratio {
                Some(_) => [low, high],
                None => [low, high].map(|difference| 1.0 + difference / divisor),
            };
            // The contrast is of geometric means, so on skewed noise it may leave this ratio out.
            let low = ends.into_iter().fold(ratio, f64::min).max(least);
            (tidy(low), tidy(ends.into_iter().fold(ratio, f64::max)))
        });
        Some(Self { mean: tidy(ratio), ci95 })
    }

    /// Whether the repeats leave it open on which side of 1 a ratio lies.
    pub fn is_within_noise(&self) -> bool {
        self.ci95.is_some_and(|(low, high)| low < high && (low..=high).contains(&1.0))
    }

    /// The interval for a table: half its width as a share of the mean, or else its two ends, if it
    /// is not symmetric.
    pub fn margin(&self) -> Option<String> {
        let (low, high) = self.ci95.filter(|_| self.mean != 0.0)?;
        let [below, above] = [low, high].map(|end| (end / self.mean - 1.0).abs());
        Some(match (above - below).abs() < 0.001 {
            true => percent(above),
            false => format!("{} to {}", readable(low), readable(high)),
        })
    }
}

pub fn mean(samples: &[f64]) -> Option<f64> {
    (!samples.is_empty()).then(|| samples.iter().sum::<f64>() / samples.len() as f64)
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}

/// Drops the digits that only floating point put there.
pub fn tidy(number: f64) -> f64 {
    significant(number, 10)
}

pub fn significant(number: f64, digits: usize) -> f64 {
    // Adding zero turns a negative zero into zero.
    format!("{number:.*e}", digits - 1).parse().unwrap_or(number) + 0.0
}

/// A figure for people: whole from 1,000 up, and with four digits below.
pub fn readable(number: f64) -> String {
    if number.abs() >= 1000.0 { format!("{number:.0}") } else { significant(number, 4).to_string() }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

pub fn signed_percent(share: f64) -> String {
    format!("{:+.1}%", (share * 1000.0).round() / 10.0 + 0.0)
}

/// Seeded draws, for the tests of coverage.
#[cfg(test)]
pub(crate) struct Dice(pub u64);

#[cfg(test)]
impl Dice {
    pub(crate) fn uniform(&mut self) -> f64 {
        self.0 += 1;
        (crate::record::seed_of(7, self.0) as f64 + 0.5) / (1u64 << 48) as f64
    }

    pub(crate) fn normal(&mut self) -> f64 {
        let radius = (-2.0 * libm::log(self.uniform())).sqrt();
        radius * libm::cos(std::f64::consts::TAU * self.uniform())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_agrees_with_a_table_of_t() {
        // The standard deviation is 1, and t is 4.303 for two degrees of freedom.
        let (low, high) = Estimate::of("tps", &[9.0, 10.0, 11.0]).unwrap().ci95.unwrap();
        let half = 4.303 / 3_f64.sqrt();
        assert!((low - (10.0 - half)).abs() < 1e-3 && (high - (10.0 + half)).abs() < 1e-3);
    }

    #[test]
    fn one_repeat_has_no_interval_and_none_has_no_mean() {
        assert_eq!(Estimate::of("tps", &[5.0]), Some(Estimate { mean: 5.0, ci95: None }));
        assert_eq!(Estimate::of("tps", &[]), None);
    }

    #[test]
    fn an_interval_stays_within_what_the_metric_can_be() {
        // With one degree of freedom t is 12.706, and the standard error is half the difference.
        let ends = |metric, samples: &[f64]| Estimate::of(metric, samples).unwrap().ci95.unwrap();
        assert_eq!(ends("tps", &[100.0, 660.0]), (0.0, 3937.736));
        assert_eq!(ends("wait_share.IO.WalSync", &[0.5, 0.9]), (0.0, 1.0));
        assert_eq!(ends("checkpoint_latency_rise_ms", &[1.0, 3.0]), (-10.7062, 14.7062));
        assert_eq!(ends("unheard_of", &[-1.0, 1.0]), (-12.7062, 12.7062));
        let ratio = Estimate::ratio("fpi_per_txn", &[0.0, 1.0], &[1.0, 1.2], true).unwrap();
        assert_eq!(ratio.ci95.unwrap().0, 0.0);
    }

    #[test]
    fn intervals_of_means_and_of_ratios_cover_the_truth_and_are_never_negative() {
        const TRIALS: usize = 2000;
        let mut dice = Dice(0);
        for (repeats, noise) in [(2, 0.05), (2, 0.3), (3, 0.3), (10, 0.3)] {
            let mut covered = [0, 0];
            for _ in 0..TRIALS {
                // Log-normal noise with a mean of 1.
                let mut draw = |level: f64| {
                    let one = |_| level * libm::exp(noise * dice.normal() - noise * noise / 2.0);
                    Vec::from_iter((0..repeats).map(one))
                };
                let (reference, samples) = (draw(1000.0), draw(1100.0));
                let mean = Estimate::of("tps", &reference).unwrap();
                let ratio = Estimate::ratio("tps", &samples, &reference, true).unwrap();
                for (count, (found, truth)) in
                    covered.iter_mut().zip([(mean, 1000.0), (ratio, 1.1)])
                {
                    let (low, high) = found.ci95.unwrap();
                    assert!(0.0 <= low && low <= found.mean && found.mean <= high, "{found:?}");
                    *count += usize::from((low..=high).contains(&truth));
                }
            }
            let shares = covered.map(|count| count as f64 / TRIALS as f64);
            println!("{repeats} repeats, noise {noise}: {shares:?}");
            assert!(shares.iter().all(|share| (0.925..0.97).contains(share)), "{shares:?}");
        }
    }
}

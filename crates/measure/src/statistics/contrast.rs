//! How two sets of repeats differ, and how sure that is.
//!
//! A host's noise multiplies a figure and is skewed, so the interval is Student's on logarithms.
//! It is therefore an interval for the ratio of the geometric means.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::{mean, significant, tidy};

/// How likely the repeats that are said to be needed are to give a verdict.
pub const POWER: f64 = 0.8;
/// More repeats than this are not worth naming.
pub const MOST_REPEATS: u64 = 10_000;

/// The second set of repeats against the first.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Contrast {
    /// Geometric means where there is a ratio, and otherwise plain ones.
    pub means: (f64, f64),
    /// Only if every value is above zero.
    pub ratio: Option<f64>,
    /// Of the ratio, or else of the difference. It needs two repeats on each side.
    pub interval: Option<(f64, f64)>,
    pub paired: bool,
    /// The difference of the means, of logarithms if there is a ratio.
    #[serde(skip)]
    shift: f64,
    #[serde(skip)]
    noise: Option<Noise>,
}

/// The variances of what is averaged: of each side, or of the pairs' differences and zero.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Noise(f64, f64);

impl Contrast {
    /// `paired` says that the nth repeats of both belong together. It is `None` if a side is empty.
    pub fn new(a: &[f64], b: &[f64], paired: bool, confidence: f64) -> Option<Self> {
        let is_ratio = a.iter().chain(b).all(|&value| value > 0.0);
        let forth = |&value: &f64| if is_ratio { libm::log(value) } else { value };
        let back = |value: f64| tidy(if is_ratio { libm::exp(value) } else { value });
        let (a, b) = (Vec::from_iter(a.iter().map(forth)), Vec::from_iter(b.iter().map(forth)));
        let (means, paired) = ((mean(&a)?, mean(&b)?), paired && a.len() == b.len());
        let noise = if paired {
            let differences = Vec::from_iter(a.iter().zip(&b).map(|(a, b)| b - a));
            variance(&differences).map(|variance| Noise(variance, 0.0))
        } else {
            variance(&a).zip(variance(&b)).map(|(a, b)| Noise(a, b))
        };
        let shift = means.1 - means.0;
        let interval = noise.map(|noise| {
            let half = noise.margin((a.len() as f64, b.len() as f64), 0.5 + confidence / 2.0);
            (back(shift - half), back(shift + half))
        });
        let ratio = is_ratio.then(|| back(shift));
        Some(Self { means: (back(means.0), back(means.1)), ratio, interval, paired, shift, noise })
    }

    /// Whether the second is higher, if the interval rules out that they are equal.
    pub fn is_higher(&self) -> Option<bool> {
        let (low, high) = self.interval?;
        let equal = if self.ratio.is_some() { 1.0 } else { 0.0 };
        (low > equal || high < equal).then_some(low > equal)
    }

    /// The repeats of each side that would give a verdict with the chance [`POWER`], if the noise
    /// is as it was and the true difference is the share `effect`, or else the one that was seen.
    pub fn repeats_needed(&self, effect: Option<f64>, confidence: f64) -> Option<u64> {
        let noise = self.noise?;
        let shift = match effect {
            Some(share) if self.ratio.is_some() => libm::log1p(share),
            Some(share) => (share * self.means.0).abs(),
            None => self.shift.abs(),
        };
        let is_enough = |repeats: u64| {
            let counts = (repeats as f64, repeats as f64);
            noise.margin(counts, 0.5 + confidence / 2.0) + noise.margin(counts, POWER) < shift
        };
        let (mut few, mut enough) = (1, is_enough(MOST_REPEATS).then_some(MOST_REPEATS)?);
        while enough - few > 1 {
            let middle = few.midpoint(enough);
            *if is_enough(middle) { &mut enough } else { &mut few } = middle;
        }
        Some(enough)
    }
}

impl Noise {
    /// The standard error times Student's quantile, with Welch's degrees of freedom.
    fn margin(self, (count_a, count_b): (f64, f64), quantile: f64) -> f64 {
        let (a, b) = (self.0 / count_a, self.1 / count_b);
        let part = a / (a + b);
        let freedom =
            1.0 / (part.powi(2) / (count_a - 1.0) + (1.0 - part).powi(2) / (count_b - 1.0));
        // Without noise the degrees of freedom are not a number.
        StudentsT::new(0.0, 1.0, freedom)
            .map_or(0.0, |student| significant(student.inverse_cdf(quantile), 6) * (a + b).sqrt())
    }
}

fn variance(values: &[f64]) -> Option<f64> {
    let mean = mean(values).filter(|_| values.len() > 1)?;
    let squares: f64 = values.iter().map(|value| (value - mean) * (value - mean)).sum();
    Some(squares / (values.len() - 1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::Dice;

    const TRIALS: u64 = 2000;

    /// How often the 95% interval holds the true ratio. Each trial gives the host's speed in
    /// successive runs, which go to the two sides in turn, or else to one side after the other.
    fn coverage(in_turn: bool, repeats: usize, host: impl Fn(&mut Dice, usize) -> Vec<f64>) -> f64 {
        let mut dice = Dice(0);
        let covers = |_: &u64| {
            let speeds = host(&mut dice, 2 * repeats);
            let run = |side, i| speeds[if in_turn { 2 * i + side } else { side * repeats + i }];
            let a = Vec::from_iter((0..repeats).map(|i| 1000.0 * run(0, i)));
            let b = Vec::from_iter((0..repeats).map(|i| 1100.0 * run(1, i)));
            let (low, high) = Contrast::new(&a, &b, in_turn, 0.95).unwrap().interval.unwrap();
            (low..=high).contains(&1.1)
        };
        (0..TRIALS).filter(covers).count() as f64 / TRIALS as f64
    }

    #[test]
    fn the_interval_covers_as_stated_on_even_and_on_skewed_noise() {
        let even = |dice: &mut Dice| 1.0 + 0.05 * dice.normal();
        let skewed = |dice: &mut Dice| 1.0 / (1.0 - 0.3 * libm::log(dice.uniform()));
        for (noise, most) in [(&even as &dyn Fn(&mut Dice) -> f64, 0.975), (&skewed, 0.985)] {
            for (in_turn, repeats) in [(true, 3), (true, 10), (false, 3), (false, 10)] {
                let found = coverage(in_turn, repeats, |d, n| (0..n).map(|_| noise(d)).collect());
                println!("in turn {in_turn}, {repeats} repeats: {found}");
                assert!((0.935..most).contains(&found), "{in_turn} {repeats}: {found}");
            }
        }
    }

    #[test]
    fn on_a_drifting_host_only_runs_made_in_turn_are_covered() {
        let wander = |dice: &mut Dice, runs| {
            let mut level = 0.0;
            let step = |_| {
                level += 0.05 * dice.normal();
                libm::exp(level + 0.02 * dice.normal())
            };
            (0..runs).map(step).collect()
        };
        let (in_turn, apart) = (coverage(true, 10, wander), coverage(false, 10, wander));
        println!("in turn {in_turn}, apart {apart}");
        assert!((0.935..0.965).contains(&in_turn) && apart < 0.6, "{in_turn} {apart}");
    }

    #[test]
    fn the_repeats_needed_give_a_verdict_four_times_in_five() {
        let mut dice = Dice(0);
        let mut draw = |repeats: u64| {
            let mut side = |level: f64| {
                Vec::from_iter((0..repeats).map(|_| level * libm::exp(0.05 * dice.normal())))
            };
            Contrast::new(&side(1.0), &side(1.05), false, 0.95).unwrap()
        };
        let needed = draw(4000).repeats_needed(Some(0.05), 0.95).unwrap();
        let told = (0..TRIALS).filter(|_| draw(needed).is_higher() == Some(true)).count();
        assert!((0.77..0.85).contains(&(told as f64 / TRIALS as f64)), "{needed}: {told}");
    }

    #[test]
    fn one_repeat_cannot_tell_and_zeros_give_a_difference() {
        let lone = Contrast::new(&[1.0], &[9.0, 9.1, 9.2], false, 0.95).unwrap();
        assert_eq!((lone.is_higher(), lone.repeats_needed(None, 0.95)), (None, None));
        // The differences' standard deviation is 1, and t is 4.303 for two degrees of freedom.
        let zeros = Contrast::new(&[0.0; 3], &[9.0, 10.0, 11.0], false, 0.95).unwrap();
        assert_eq!((zeros.ratio, zeros.is_higher()), (None, Some(true)));
        assert!((zeros.interval.unwrap().1 - 10.0 - 4.303 / 3_f64.sqrt()).abs() < 1e-3);
        let same = Contrast::new(&[2.0, 3.0], &[2.0, 3.0], true, 0.95).unwrap();
        assert_eq!((same.interval, same.is_higher()), (Some((1.0, 1.0)), None));
    }
}

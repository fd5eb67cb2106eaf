//! pgbench's random distributions. The shapes are pgbench's; the sequence of draws is not.

use flushlab_schema::Value;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt};

use super::{Failure, cast, failure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Uniform,
    Exponential,
    Gaussian,
    Zipfian,
}

impl Distribution {
    /// How many integers lie between the bounds, with both included.
    pub(crate) fn count(first: i64, last: i64) -> Result<u64, Failure> {
        if first > last {
            return Err(failure("the range of a random number is empty"));
        }
        let count = last.checked_sub(first).and_then(|span| span.checked_add(1));
        Ok(count.ok_or_else(|| failure("the range of a random number is too large"))? as u64)
    }

    pub(super) fn draw(
        self,
        [first, last, parameter]: &[Value; 3],
        random: &mut Xoshiro256PlusPlus,
    ) -> Result<i64, Failure> {
        let first = cast::integer(first)?;
        let count = Self::count(first, cast::integer(last)?)?;
        let checked = |is_valid: fn(f64) -> bool, rule: &str| {
            let parameter = cast::float(parameter)?;
            let error = || failure(format_args!("the parameter of {rule}, not {parameter}"));
            is_valid(parameter).then_some(parameter).ok_or_else(error)
        };
        let scaled = |fraction: f64| (fraction * count as f64) as u64;
        let offset = match self {
            Self::Uniform => return Ok(uniform(random, first, count)),
            Self::Exponential => {
                let rate = checked(|it| it > 0.0, "`random_exponential` must be above zero")?;
                scaled(exponential(random, rate))
            }
            Self::Gaussian => {
                let cut = checked(|it| it >= 2.0, "`random_gaussian` must be at least 2")?;
                scaled(gaussian(random, cut))
            }
            Self::Zipfian => {
                let rule = "`random_zipfian` must be from 1.001 to 1000";
                zipfian(random, count, checked(|it| (1.001..=1000.0).contains(&it), rule)?) - 1
            }
        };
        Ok(first + offset.min(count - 1) as i64)
    }
}

/// Lemire's multiplication. It rejects a draw only in the rare case that would bias the result.
#[inline]
pub(super) fn uniform(random: &mut Xoshiro256PlusPlus, first: i64, count: u64) -> i64 {
    loop {
        let product = u128::from(random.next_u64()) * u128::from(count);
        let low = product as u64;
        if low >= count || low >= count.wrapping_neg() % count {
            return first + (product >> 64) as i64;
        }
    }
}

/// Above 0 and up to 1, so that it has a logarithm.
fn positive_fraction(random: &mut Xoshiro256PlusPlus) -> f64 {
    1.0 - random.random::<f64>()
}

/// The inverse of the distribution function of an exponential that is cut off at 1.
fn exponential(random: &mut Xoshiro256PlusPlus, rate: f64) -> f64 {
    -libm::log1p(random.random::<f64>() * libm::expm1(-rate)) / rate
}

/// Box and Muller's normal, cut off at this many deviations and mapped to the unit interval.
fn gaussian(random: &mut Xoshiro256PlusPlus, cut: f64) -> f64 {
    loop {
        let radius = libm::sqrt(-2.0 * libm::log(positive_fraction(random)));
        let normal = radius * libm::cos(std::f64::consts::TAU * random.random::<f64>());
        if normal.abs() < cut {
            return 0.5 + normal / (2.0 * cut);
        }
    }
}

/// A rank from 1 to `count`, by Hörmann and Derflinger's rejection-inversion (1996). It needs few
/// tries even when the exponent is close to 1.
fn zipfian(random: &mut Xoshiro256PlusPlus, count: u64, exponent: f64) -> u64 {
    let power = 1.0 - exponent;
    let integral = |x: f64| libm::expm1(power * libm::log(x)) / power;
    let second_starts = integral(1.5);
    let start = second_starts - 1.0;
    let end = integral(count as f64 + 0.5);
    loop {
        let area = start + random.random::<f64>() * (end - start);
        if area <= second_starts {
            return 1;
        }
        let x = libm::exp(libm::log1p(area * power) / power);
        let rank = ((x + 0.5) as u64).clamp(1, count);
        // The rejected part of a rank's strip lies at its low end.
        if x >= rank as f64
            || area >= integral(rank as f64 + 0.5) - libm::pow(rank as f64, -exponent)
        {
            return rank;
        }
    }
}

//! Times and sizes, and how users write them.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};
use std::str::FromStr;

/// A duration, or a moment counted from the start of a run, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nanos(pub u64);

/// A size in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub u64);

impl Nanos {
    /// From microseconds.
    pub const fn micros(count: u64) -> Self {
        Self(count * 1_000)
    }

    /// From milliseconds.
    pub const fn millis(count: u64) -> Self {
        Self(count * 1_000_000)
    }

    /// From seconds.
    pub const fn seconds(count: u64) -> Self {
        Self(count * 1_000_000_000)
    }

    /// In seconds.
    pub fn as_seconds(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl Bytes {
    /// From kibibytes.
    pub const fn kib(count: u64) -> Self {
        Self(count << 10)
    }

    /// From mebibytes.
    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }
}

/// Why a text is not a time or a size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnitError(String);

impl fmt::Display for UnitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UnitError {}

/// A quantity's units in rising order: the spellings of each, the printed one first, and its size.
struct Scale {
    quantity: &'static str,
    units: &'static [(&'static [&'static str], u64)],
}

const TIME: Scale = Scale {
    quantity: "time",
    units: &[
        (&["ns"], 1),
        (&["us", "µs", "μs"], 1_000),
        (&["ms"], 1_000_000),
        (&["s", "sec"], 1_000_000_000),
        (&["min"], 60_000_000_000),
        (&["h"], 3_600_000_000_000),
        (&["d"], 86_400_000_000_000),
    ],
};

/// As in PostgreSQL, `kB`, `MB` and `GB` are powers of 1,024.
const SIZE: Scale = Scale {
    quantity: "size",
    units: &[
        (&["B"], 1),
        (&["KiB", "kB"], 1 << 10),
        (&["MiB", "MB"], 1 << 20),
        (&["GiB", "GB"], 1 << 30),
        (&["TiB", "TB"], 1 << 40),
    ],
};

impl Scale {
    fn parse(&self, text: &str) -> Result<u64, UnitError> {
        let text = text.trim();
        let fail = |cause: &str| UnitError(format!("`{text}` is not a {}: {cause}", self.quantity));
        let digits = text.find(|c: char| !matches!(c, '0'..='9' | '.' | '_')).unwrap_or(text.len());
        let (number, unit) = (text[..digits].replace('_', ""), text[digits..].trim());
        let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
        if text.starts_with('-') {
            return Err(fail("it is negative"));
        }
        if number.len() > 24 {
            return Err(fail("it has too many digits"));
        }
        let scaled = format!("{whole}{fraction}").parse::<u128>();
        let scaled = scaled.map_err(|_| fail("it must start with a number"))?;
        if scaled == 0 && unit.is_empty() {
            return Ok(0);
        }
        let known =
            |(names, _): &&(&[&str], u64)| names.iter().any(|n| n.eq_ignore_ascii_case(unit));
        let Some((_, factor)) = self.units.iter().find(known) else {
            let names: Vec<_> = self.units.iter().map(|(names, _)| names[0]).collect();
            let cause = match unit {
                "" => "it has no unit".to_owned(),
                _ => format!("`{unit}` is not a unit of {}", self.quantity),
            };
            return Err(fail(&format!("{cause}; use {}", names.join(", "))));
        };
        let divisor = 10u128.pow(fraction.len() as u32);
        let value = (scaled * u128::from(*factor) + divisor / 2) / divisor;
        u64::try_from(value).map_err(|_| fail("it is too large"))
    }

    /// Writes the exact value: in the largest unit that divides it, or in a decimal unit with up to
    /// three places where that is how people write it (`1.5us`, but `90s`).
    fn write(&self, value: u64, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exact =
            self.units.iter().rposition(|(_, size)| value != 0 && value.is_multiple_of(*size));
        let exact = exact.unwrap_or(0);
        let (names, size) = self.units[exact];
        match self.units.get(exact + 1) {
            Some(&(larger, factor)) if factor == size * 1_000 && value > factor => {
                let places = format!("{:03}", value % factor / size);
                f.pad(&format!("{}.{}{}", value / factor, places.trim_end_matches('0'), larger[0]))
            }
            _ => f.pad(&format!("{}{}", value / size, names[0])),
        }
    }
}

macro_rules! quantity {
    ($name:ident, $scale:ident) => {
        impl $name {
            /// Nothing.
            pub const ZERO: Self = Self(0);

            /// The difference, or zero if `other` is larger.
            #[must_use]
            #[inline]
            pub const fn saturating_sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }

            /// Multiplied by `factor`, and rounded.
            #[must_use]
            #[inline]
            pub fn scaled(self, factor: f64) -> Self {
                Self((self.0 as f64 * factor + 0.5) as u64)
            }
        }

        impl FromStr for $name {
            type Err = UnitError;
            fn from_str(text: &str) -> Result<Self, UnitError> {
                $scale.parse(text).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                $scale.write(self.0, f)
            }
        }

        quantity!(@same $name, Add::add, AddAssign::add_assign);
        quantity!(@same $name, Sub::sub, SubAssign::sub_assign);
        quantity!(@scalar $name, Mul::mul);
        quantity!(@scalar $name, Div::div);

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
                items.fold(Self::ZERO, Add::add)
            }
        }
    };
    (@same $name:ident, $op:ident::$method:ident, $assign:ident::$assign_method:ident) => {
        impl $op for $name {
            type Output = Self;
            #[inline]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }

        impl $assign for $name {
            #[inline]
            fn $assign_method(&mut self, other: Self) {
                self.0.$assign_method(other.0);
            }
        }
    };
    (@scalar $name:ident, $op:ident::$method:ident) => {
        impl $op<u64> for $name {
            type Output = Self;
            #[inline]
            fn $method(self, other: u64) -> Self {
                Self(self.0.$method(other))
            }
        }
    };
}

quantity!(Nanos, TIME);
quantity!(Bytes, SIZE);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_what_people_write() {
        assert_eq!("512MB".parse(), Ok(Bytes::mib(512)));
        assert_eq!(" 1.5 gib ".parse(), Ok(Bytes::mib(1536)));
        assert_eq!("250µs".parse(), Ok(Nanos::micros(250)));
        assert_eq!("5MIN".parse(), Ok(Nanos::seconds(300)));
        assert_eq!("0".parse(), Ok(Nanos::ZERO));
        assert_eq!([Nanos(1500), Nanos::seconds(90)].map(|n| n.to_string()), ["1.5us", "90s"]);
    }

    #[test]
    fn names_the_cause() {
        let cause = |text: &str| text.parse::<Nanos>().unwrap_err().to_string();
        assert!(cause("30").contains("no unit"));
        assert!(cause("30MB").contains("`MB` is not a unit of time"));
        assert!(cause("-1s").contains("negative"));
        assert!(cause("1.2.3s").contains("number"));
        assert!(cause("999999999999d").contains("too large"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn printing_loses_nothing(digits in 0..1_000_000u64, zeros in 0..12u32, shift in 0..40u32) {
            let (time, size) = (Nanos(digits * 10u64.pow(zeros)), Bytes(digits << shift));
            prop_assert_eq!(time.to_string().parse(), Ok(time));
            prop_assert_eq!(size.to_string().parse(), Ok(size));
        }
    }
}

//! Functions of up to three arguments, none of which is null.

use flushlab_schema::Value;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use super::cast::{boolean, float, integer};
use super::{Cast, Distribution, Domain, Failure, TextFunction, failure, hash};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Cast(Cast),
    Text(TextFunction),
    Draw(Distribution),
    /// SQL's `random()`.
    RandomFraction,
    Not,
    Abs(Domain),
    Floor,
    Ceil,
    Trunc,
    RoundToEven,
    Exp,
    Ln,
    Sqrt,
    Power,
    /// Fails on the infinity or NaN that pgbench would let through.
    Finite,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Murmur2,
    Fnv1a,
    Permute,
    /// `\sleep`'s time, in units of this many microseconds.
    Microseconds(u32),
}

impl Function {
    pub(super) fn apply(
        self,
        arguments: &[Value; 3],
        random: &mut Xoshiro256PlusPlus,
    ) -> Result<Value, Failure> {
        let [first, second, third] = arguments;
        let of_float = |function: fn(f64) -> f64| Ok(Value::Float(function(float(first)?)));
        let rounded = |function| match first {
            Value::Integer(_) => Ok(first.clone()),
            _ => of_float(function),
        };
        let of_integers = |function: fn(i64, i64) -> i64| {
            Ok(Value::Integer(function(integer(first)?, integer(second)?)))
        };
        match self {
            Self::Cast(cast) => cast.apply(first),
            Self::Text(function) => function.apply(arguments),
            Self::Draw(distribution) => distribution.draw(arguments, random).map(Value::Integer),
            Self::RandomFraction => Ok(Value::Float(random.random())),
            Self::Not => Ok(Value::Boolean(!boolean(first)?)),
            Self::Abs(domain) => match *first {
                // pgbench does not check this overflow.
                Value::Integer(i64::MIN) if domain == Domain::Pgbench => Ok(first.clone()),
                Value::Integer(integer) => {
                    let fits = |&result: &i64| domain.holds(result) || !domain.holds(integer);
                    let result = integer.checked_abs().filter(fits);
                    result.map(Value::Integer).ok_or_else(|| domain.overflow())
                }
                _ => of_float(f64::abs),
            },
            Self::Floor => rounded(f64::floor),
            Self::Ceil => rounded(f64::ceil),
            Self::Trunc => rounded(f64::trunc),
            Self::RoundToEven => rounded(f64::round_ties_even),
            Self::Exp => of_float(libm::exp),
            Self::Ln => of_float(libm::log),
            Self::Sqrt => of_float(libm::sqrt),
            Self::Power => Ok(Value::Float(libm::pow(float(first)?, float(second)?))),
            Self::Finite if float(first)?.is_finite() => Ok(first.clone()),
            Self::Finite => Err(failure("a function's argument is outside its domain")),
            Self::BitAnd => of_integers(|left, right| left & right),
            Self::BitOr => of_integers(|left, right| left | right),
            Self::BitXor => of_integers(|left, right| left ^ right),
            Self::ShiftLeft => of_integers(|left, right| left.wrapping_shl(right as u32)),
            Self::ShiftRight => of_integers(|left, right| left.wrapping_shr(right as u32)),
            Self::Murmur2 => of_integers(hash::murmur2),
            Self::Fnv1a => of_integers(hash::fnv1a),
            Self::Permute => match integer(second)? {
                ..=0 => Err(failure("the size of `permute` must be above zero")),
                size => Ok(Value::Integer(hash::permute(integer(first)?, size, integer(third)?))),
            },
            Self::Microseconds(unit) => {
                // pgbench drops the fraction before it applies the unit.
                let count = (float(first)? as i64).max(0);
                Ok(Value::Integer(count.saturating_mul(unit.into())))
            }
        }
    }
}

//! The four operations, the remainder and comparisons, with their overflow errors.

use std::cmp::Ordering;

use flushlab_schema::Value;

use super::{Expr, Failure, Scope, cast, failure};

#[derive(Clone, Debug)]
pub struct Arithmetic {
    pub(crate) operator: Operator,
    pub(crate) domain: Domain,
    pub(crate) operands: [Expr; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Whose rules apply: those of one of SQL's types, or pgbench's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    SmallInt,
    Integer,
    BigInt,
    /// Computed with floats, and rounded to 15 digits so that `0.1 * 3` is `0.3`.
    Numeric,
    Double,
    Pgbench,
}

impl Domain {
    #[inline]
    pub(crate) fn holds(self, integer: i64) -> bool {
        match self {
            Self::SmallInt => i16::try_from(integer).is_ok(),
            Self::Integer => i32::try_from(integer).is_ok(),
            _ => true,
        }
    }

    pub(super) fn overflow(self) -> Failure {
        failure(match self {
            Self::SmallInt => "smallint out of range",
            Self::Integer => "integer out of range",
            _ => "bigint out of range",
        })
    }
}

impl Operator {
    #[inline]
    fn on_integers(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder => (right != 0).then(|| left.wrapping_rem(right)),
        }
    }

    fn divides(self) -> bool {
        matches!(self, Self::Divide | Self::Remainder)
    }
}

impl Arithmetic {
    /// The result, if both operands are leaves that hold integers and nothing goes wrong.
    #[inline]
    pub(super) fn shortcut(&self, scope: &impl Scope) -> Option<i64> {
        let left = self.operands[0].leaf_integer(scope)?;
        let right = self.operands[1].leaf_integer(scope)?;
        self.operator.on_integers(left, right).filter(|&result| self.domain.holds(result))
    }

    pub(super) fn evaluate(&self, scope: &mut impl Scope) -> Result<Value, Failure> {
        let left = self.operands[0].evaluate_fully(scope)?;
        let right = self.operands[1].evaluate_fully(scope)?;
        match self.apply(&left, &right)? {
            Value::Integer(result) if !self.domain.holds(result) && !self.is_widened(scope) => {
                Err(self.domain.overflow())
            }
            result => Ok(result),
        }
    }

    /// A variable is an `integer` in SQL while its value fits one, and a `bigint` otherwise.
    fn is_widened(&self, scope: &impl Scope) -> bool {
        let is_wide = |expr: &Expr| {
            matches!(expr, Expr::Variable(_))
                && expr.leaf_integer(scope).is_some_and(|value| !Domain::Integer.holds(value))
        };
        self.operands.iter().any(|operand| operand.contains(&is_wide))
    }

    fn apply(&self, left: &Value, right: &Value) -> Result<Value, Failure> {
        match (left, right) {
            (Value::Null, _) | (_, Value::Null) => Ok(Value::Null),
            (&Value::Integer(left), &Value::Integer(right)) => self.on_integers(left, right),
            _ if self.domain == Domain::Pgbench && self.operator == Operator::Remainder => {
                self.on_integers(cast::integer(left)?, cast::integer(right)?)
            }
            _ => self.on_floats(cast::float(left)?, cast::float(right)?),
        }
    }

    fn on_integers(&self, left: i64, right: i64) -> Result<Value, Failure> {
        match self.operator.on_integers(left, right) {
            Some(result) => Ok(Value::Integer(result)),
            None if right == 0 => Err(failure("division by zero")),
            None => Err(Domain::BigInt.overflow()),
        }
    }

    fn on_floats(&self, left: f64, right: f64) -> Result<Value, Failure> {
        let result = match self.operator {
            Operator::Add => left + right,
            Operator::Subtract => left - right,
            Operator::Multiply => left * right,
            Operator::Divide => left / right,
            Operator::Remainder => libm::fmod(left, right),
        };
        match self.domain {
            Domain::Pgbench => Ok(Value::Float(result)),
            _ if right == 0.0 && self.operator.divides() => Err(failure("division by zero")),
            _ if !result.is_finite() => Err(failure("value out of range: overflow")),
            Domain::Numeric => Ok(Value::Float(cast::to_15_digits(result))),
            _ => Ok(Value::Float(result)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// The same test with its operands exchanged.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Equal | Self::NotEqual => self,
        }
    }

    pub(super) fn apply(self, left: &Value, right: &Value) -> Result<Value, Failure> {
        if matches!(left, Value::Null) || matches!(right, Value::Null) {
            return Ok(Value::Null);
        }
        let Some(order) = compare(left, right) else {
            // Either one is NaN, or these conversions say what is wrong.
            cast::float(left)?;
            cast::float(right)?;
            return Ok(Value::Boolean(self == Self::NotEqual));
        };
        Ok(Value::Boolean(match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }))
    }
}

/// Nulls, NaNs and values of unrelated types have no order.
#[inline]
pub(crate) fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Integer(left), Value::Integer(right)) => Some(left.cmp(right)),
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        (Value::Boolean(left), Value::Boolean(right)) => Some(left.cmp(right)),
        (Value::Float(left), Value::Float(right)) => left.partial_cmp(right),
        (&Value::Integer(left), Value::Float(right)) => (left as f64).partial_cmp(right),
        (Value::Float(left), &Value::Integer(right)) => left.partial_cmp(&(right as f64)),
        _ => None,
    }
}

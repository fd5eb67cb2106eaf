//! Expressions of both languages, as one tree with its constants folded.
//!
//! Types are settled when an expression is built, so evaluation only tells integers from floats.

mod arithmetic;
mod build;
mod cast;
mod function;
mod hash;
mod kind;
mod random;
mod text;
mod time;

use std::cmp::Ordering;
use std::fmt;

use flushlab_schema::{Type, Value};
use rand::rngs::Xoshiro256PlusPlus;

pub(crate) use arithmetic::{Arithmetic, Comparison, Domain, Operator, compare};
pub(crate) use build::Standalone;
pub(crate) use cast::{Assignment, Cast, parse_boolean, variable_text};
pub(crate) use function::Function;
pub(crate) use hash::mix;
pub(crate) use kind::{Kind, Typed};
pub(crate) use random::Distribution;
pub(crate) use text::TextFunction;
pub use time::START_TIME;

/// An expression that is assigned to a column gives a value that suits it: of its type, in range,
/// padded, and null only if it may be. Otherwise it fails with PostgreSQL's reason.
#[derive(Clone, Debug)]
pub enum Expr {
    Constant(Value),
    Variable(usize),
    Column(usize, Type),
    /// pgbench's `random` with constant bounds: one of `count` integers.
    Uniform {
        first: i64,
        count: u64,
    },
    Arithmetic(Box<Arithmetic>),
    Assign(Box<Assignment>),
    Compare(Comparison, Box<[Expr; 2]>),
    /// AND, whose `decisive` value is false, or OR. In pgbench a null on the left decides too.
    Logic {
        decisive: bool,
        stops_at_null: bool,
        operands: Box<[Expr; 2]>,
    },
    /// Conditions and results in turn, and then the result that applies otherwise.
    Case(Box<[Expr]>),
    Coalesce(Box<[Expr]>),
    /// `greatest` or `least`. SQL's skip nulls, and pgbench's give null.
    Extreme {
        wanted: Ordering,
        skips_nulls: bool,
        operands: Box<[Expr]>,
    },
    /// Whether the value is this one, which may be null.
    Is(Box<Expr>, Option<bool>),
    /// It gives null if any argument is null.
    Call(Function, Box<[Expr]>),
    TransactionTime,
    ClockTime,
    Xid,
}

/// What an expression is evaluated against.
pub trait Scope {
    fn variable(&self, number: usize) -> &Value;
    /// A column of the present row.
    fn column(&self, number: usize) -> Value;
    fn random(&mut self) -> &mut Xoshiro256PlusPlus;
    /// When the transaction started, as a timestamp.
    fn transaction_time(&self) -> i64;
    fn clock_time(&self) -> i64;
    fn xid(&self) -> i64;
}

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(pub Box<str>);

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Failure {}

#[cold]
fn failure(reason: impl fmt::Display) -> Failure {
    Failure(reason.to_string().into())
}

impl Expr {
    #[inline]
    pub fn evaluate(&self, scope: &mut impl Scope) -> Result<Value, Failure> {
        let integer = match *self {
            Self::Constant(ref value) => return Ok(value.clone()),
            Self::Variable(number) => return Ok(scope.variable(number).clone()),
            Self::Column(number, _) => return Ok(scope.column(number)),
            Self::Uniform { first, count } => Some(random::uniform(scope.random(), first, count)),
            Self::Arithmetic(ref arithmetic) => arithmetic.shortcut(scope),
            Self::Assign(ref assignment) => assignment.shortcut(scope),
            _ => None,
        };
        match integer {
            Some(integer) => Ok(Value::Integer(integer)),
            None => self.evaluate_fully(scope),
        }
    }

    /// As `\if` and WHERE take it: a null is false.
    #[inline]
    pub fn holds(&self, scope: &mut impl Scope) -> Result<bool, Failure> {
        Ok(is_true(&self.evaluate(scope)?))
    }

    /// The value of a leaf that holds an integer. It has no effect, so a caller may start again.
    #[inline(always)]
    fn leaf_integer(&self, scope: &impl Scope) -> Option<i64> {
        let integer = |value: &Value| match *value {
            Value::Integer(integer) => Some(integer),
            _ => None,
        };
        match *self {
            Self::Constant(ref value) => integer(value),
            Self::Variable(number) => integer(scope.variable(number)),
            Self::Column(number, _) => integer(&scope.column(number)),
            _ => None,
        }
    }

    #[inline(never)]
    fn evaluate_fully(&self, scope: &mut impl Scope) -> Result<Value, Failure> {
        Ok(match *self {
            Self::Constant(ref value) => value.clone(),
            Self::Variable(number) => scope.variable(number).clone(),
            Self::Column(number, _) => scope.column(number),
            Self::Uniform { first, count } => {
                Value::Integer(random::uniform(scope.random(), first, count))
            }
            Self::Arithmetic(ref arithmetic) => return arithmetic.evaluate(scope),
            Self::Assign(ref assignment) => {
                return assignment.fit(assignment.value.evaluate_fully(scope)?);
            }
            Self::Compare(comparison, ref operands) => {
                let left = operands[0].evaluate_fully(scope)?;
                return comparison.apply(&left, &operands[1].evaluate_fully(scope)?);
            }
            Self::Logic { decisive, stops_at_null, ref operands } => {
                return logic(decisive, stops_at_null, operands, scope);
            }
            Self::Case(ref parts) => return case(parts, scope),
            Self::Coalesce(ref operands) => return coalesce(operands, scope),
            Self::Extreme { wanted, skips_nulls, ref operands } => {
                return extreme(wanted, skips_nulls, operands, scope);
            }
            Self::Is(ref operand, wanted) => Value::Boolean(
                operand.evaluate_fully(scope)? == wanted.map_or(Value::Null, Value::Boolean),
            ),
            Self::Call(function, ref arguments) => return call(function, arguments, scope),
            Self::TransactionTime => Value::Integer(scope.transaction_time()),
            Self::ClockTime => Value::Integer(scope.clock_time()),
            Self::Xid => Value::Integer(scope.xid()),
        })
    }
}

#[inline]
pub(crate) fn is_true(value: &Value) -> bool {
    match *value {
        Value::Boolean(boolean) => boolean,
        Value::Integer(integer) => integer != 0,
        Value::Float(float) => float != 0.0,
        Value::Null | Value::Text(_) => false,
    }
}

fn logic(
    decisive: bool,
    stops_at_null: bool,
    operands: &[Expr; 2],
    scope: &mut impl Scope,
) -> Result<Value, Failure> {
    let mut result = Value::Boolean(!decisive);
    for operand in operands {
        match operand.evaluate_fully(scope)? {
            Value::Null if stops_at_null => return Ok(Value::Null),
            Value::Null => result = Value::Null,
            value if cast::boolean(&value)? == decisive => return Ok(value),
            _ => {}
        }
    }
    Ok(result)
}

fn case(mut parts: &[Expr], scope: &mut impl Scope) -> Result<Value, Failure> {
    while let [condition, result, rest @ ..] = parts {
        if is_true(&condition.evaluate_fully(scope)?) {
            return result.evaluate_fully(scope);
        }
        parts = rest;
    }
    parts.first().map_or(Ok(Value::Null), |otherwise| otherwise.evaluate_fully(scope))
}

fn coalesce(operands: &[Expr], scope: &mut impl Scope) -> Result<Value, Failure> {
    for operand in operands {
        let value = operand.evaluate_fully(scope)?;
        if value != Value::Null {
            return Ok(value);
        }
    }
    Ok(Value::Null)
}

fn extreme(
    wanted: Ordering,
    skips_nulls: bool,
    operands: &[Expr],
    scope: &mut impl Scope,
) -> Result<Value, Failure> {
    let mut best = Value::Null;
    let mut has_float = false;
    for operand in operands {
        let value = operand.evaluate_fully(scope)?;
        has_float |= matches!(value, Value::Float(_));
        match value {
            Value::Null if skips_nulls => {}
            Value::Null => return Ok(Value::Null),
            _ if best == Value::Null || compare(&value, &best) == Some(wanted) => best = value,
            _ => {}
        }
    }
    Ok(if has_float { Value::Float(cast::float(&best)?) } else { best })
}

fn call(function: Function, arguments: &[Expr], scope: &mut impl Scope) -> Result<Value, Failure> {
    let mut values = [Value::Null, Value::Null, Value::Null];
    for (value, argument) in values.iter_mut().zip(arguments) {
        *value = argument.evaluate_fully(scope)?;
    }
    if values.iter().take(arguments.len()).any(|value| matches!(value, Value::Null)) {
        return Ok(Value::Null);
    }
    function.apply(&values, scope.random())
}

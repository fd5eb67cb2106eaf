//! Conversions between types, and the checks on a value that is assigned to a column.

use flushlab_schema::{Column, Type, Value};

use super::{Domain, Expr, Failure, Kind, Scope, failure, text, time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    /// A float's tie goes to the even integer.
    Integer(Domain),
    /// A numeric's tie goes away from zero.
    Round,
    Float,
    Boolean,
    Text,
    Timestamp,
    /// Prints a timestamp with its time zone.
    PrintTimestamp,
    Interval,
    /// Drops the padding of a `char`.
    Trim,
    /// Cuts a text to this many characters.
    Truncate(u32),
    /// Pads a text to this many characters, and leaves a longer one alone.
    Pad(u32),
    /// How pgbench reads a variable that holds a text.
    ParseVariable,
    /// How pgbench writes a variable into a statement.
    PrintVariable,
    /// What the server reads there: a float without a fraction has become an integer.
    Literal,
    /// Lets only an integer through, where a fraction would make the server do something else.
    Whole,
}

impl Cast {
    /// The value is not null.
    pub(super) fn apply(self, value: &Value) -> Result<Value, Failure> {
        Ok(match (self, value) {
            (Self::Integer(domain), _) => {
                let integer = match *value {
                    Value::Boolean(boolean) if domain != Domain::Pgbench => boolean.into(),
                    Value::Text(ref text) => parsed(text, "integer", |text| text.parse().ok())?,
                    _ => integer(value)?,
                };
                Value::Integer(
                    domain.holds(integer).then_some(integer).ok_or_else(|| domain.overflow())?,
                )
            }
            (Self::Round, &Value::Float(float)) => Value::Float(float.round()),
            (Self::Float, Value::Text(text)) => Value::Float(parsed(text, "a number", finite)?),
            (Self::Float, _) => Value::Float(float(value)?),
            (Self::Boolean, Value::Text(text)) => {
                Value::Boolean(parsed(text, "boolean", parse_boolean)?)
            }
            (Self::Boolean, &Value::Integer(integer)) => Value::Boolean(integer != 0),
            (Self::Text, &Value::Float(float)) => Value::Text(float_text(float).into()),
            (Self::Text | Self::PrintVariable, _) => Value::Text(variable_text(value).into()),
            (Self::Timestamp, Value::Text(text)) => {
                Value::Integer(parsed(text, "timestamp", time::parse_timestamp)?)
            }
            (Self::PrintTimestamp, &Value::Integer(timestamp)) => {
                Value::Text(time::print_timestamp(timestamp).into())
            }
            (Self::Interval, Value::Text(text)) => {
                Value::Integer(parsed(text, "interval", time::parse_interval)?)
            }
            (Self::Trim, Value::Text(text)) => Value::Text(text.trim_end_matches(' ').into()),
            (Self::Truncate(length), Value::Text(text)) => {
                Value::Text(text::prefix(text, length as usize).into())
            }
            (Self::Pad(length), Value::Text(text)) => padded(text, length as usize),
            (Self::ParseVariable, Value::Text(text)) => parse_variable(text).ok_or_else(|| {
                failure(format_args!("the variable's value `{text}` is no number or boolean"))
            })?,
            (Self::Literal, &Value::Float(float)) => match to_15_digits(float) {
                float if !float.is_finite() => return Err(failure("a variable is not finite")),
                float if float.fract() == 0.0 && float.abs() < 1e15 => Value::Integer(float as i64),
                float => Value::Float(float),
            },
            (Self::Whole, Value::Float(float)) => {
                return Err(failure(format_args!("an integer is needed here, not {float}")));
            }
            _ => value.clone(),
        })
    }
}

/// A value on its way into a column. It already has the column's type, but maybe not its size.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub(crate) value: Expr,
    pub(crate) column: Column,
}

impl Assignment {
    #[inline]
    pub(super) fn shortcut(&self, scope: &impl Scope) -> Option<i64> {
        let integer = match &self.value {
            Expr::Arithmetic(arithmetic) => arithmetic.shortcut(scope)?,
            Expr::TransactionTime => scope.transaction_time(),
            value => value.leaf_integer(scope)?,
        };
        self.domain().holds(integer).then_some(integer)
    }

    #[inline]
    fn domain(&self) -> Domain {
        match self.column.kind {
            Type::SmallInt => Domain::SmallInt,
            Type::Integer => Domain::Integer,
            _ => Domain::BigInt,
        }
    }

    pub(super) fn fit(&self, value: Value) -> Result<Value, Failure> {
        let Column { ref name, kind, is_nullable } = self.column;
        match (&value, kind) {
            (Value::Null, _) if !is_nullable => Err(failure(format_args!(
                "null value in column `{name}` violates not-null constraint"
            ))),
            (&Value::Integer(integer), _) if !self.domain().holds(integer) => {
                Err(self.domain().overflow())
            }
            (Value::Text(text), Type::Text(Some(length)) | Type::Char(length)) => {
                let kept = text::prefix(text, length as usize);
                if text[kept.len()..].bytes().any(|byte| byte != b' ') {
                    let kind = if kind == Type::Char(length) { "char" } else { "varchar" };
                    return Err(failure(format_args!("value too long for type {kind}({length})")));
                }
                Ok(match Kind::from(kind) {
                    Kind::Char => padded(kept, length as usize),
                    _ if kept.len() < text.len() => Value::Text(kept.into()),
                    _ => value,
                })
            }
            _ => Ok(value),
        }
    }
}

fn padded(text: &str, length: usize) -> Value {
    let missing = length.saturating_sub(text.chars().count());
    Value::Text([text, &" ".repeat(missing)].concat().into())
}

pub(super) fn integer(value: &Value) -> Result<i64, Failure> {
    const BOUND: f64 = -(i64::MIN as f64);
    if let Value::Integer(integer) = *value {
        return Ok(integer);
    }
    let rounded = float(value)?.round_ties_even();
    if (-BOUND..BOUND).contains(&rounded) {
        Ok(rounded as i64)
    } else {
        Err(Domain::BigInt.overflow())
    }
}

pub(super) fn float(value: &Value) -> Result<f64, Failure> {
    match *value {
        Value::Integer(integer) => Ok(integer as f64),
        Value::Float(float) => Ok(float),
        _ => Err(failure(format_args!("`{}` is not a number", variable_text(value)))),
    }
}

pub(super) fn boolean(value: &Value) -> Result<bool, Failure> {
    match *value {
        Value::Boolean(boolean) => Ok(boolean),
        _ => Err(failure(format_args!("`{}` is not a boolean", variable_text(value)))),
    }
}

fn parsed<T>(text: &str, kind: &str, parse: fn(&str) -> Option<T>) -> Result<T, Failure> {
    parse(text.trim()).ok_or_else(|| failure(format_args!("`{text}` can't be read as {kind}")))
}

fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|float: &f64| float.is_finite())
}

pub(crate) fn parse_boolean(text: &str) -> Option<bool> {
    let text = text.to_ascii_lowercase();
    let starts = |word: &str| !text.is_empty() && word.starts_with(&text);
    match text.as_str() {
        "on" | "1" => Some(true),
        "of" | "off" | "0" => Some(false),
        _ if starts("true") || starts("yes") => Some(true),
        _ if starts("false") || starts("no") => Some(false),
        _ => None,
    }
}

fn parse_variable(text: &str) -> Option<Value> {
    let integer = text.trim().parse().ok().map(Value::Integer);
    integer
        .or_else(|| text.eq_ignore_ascii_case("null").then_some(Value::Null))
        .or_else(|| parse_boolean(text).map(Value::Boolean))
        .or_else(|| finite(text.trim()).map(Value::Float))
}

pub(crate) fn variable_text(value: &Value) -> String {
    match *value {
        Value::Null => "NULL".into(),
        Value::Boolean(boolean) => boolean.to_string(),
        Value::Integer(integer) => integer.to_string(),
        Value::Float(float) => float_text(to_15_digits(float)),
        Value::Text(ref text) => text.to_string(),
    }
}

pub(super) fn to_15_digits(float: f64) -> f64 {
    if float.fract() == 0.0 && float.abs() < 1e15 {
        return float;
    }
    format!("{float:.14e}").parse().unwrap_or(float)
}

/// The fewest digits that read back the same, with an exponent where C's `%g` uses one.
fn float_text(float: f64) -> String {
    if float == 0.0 || (1e-4..1e15).contains(&float.abs()) {
        return float.to_string();
    }
    let text = format!("{float:e}");
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

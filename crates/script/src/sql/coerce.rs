//! PostgreSQL's rules for when a value changes its type.

use flushlab_schema::{Column, Type, Value};

use crate::Expr;
use crate::error::{Result, mistake, unsupported};
use crate::expr::{Assignment, Cast, Kind, Standalone, Typed};

/// Each allows the conversions of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Coercion {
    Implicit,
    Assignment,
    Explicit,
}

pub(super) fn implicit(value: Typed, wanted: Kind) -> Result<Expr> {
    convert(value, wanted, Coercion::Implicit)
}

/// Narrows an integer only in an explicit cast, since an assignment checks the range itself.
pub(super) fn convert(value: Typed, wanted: Kind, coercion: Coercion) -> Result<Expr> {
    let Typed { expr, kind } = value;
    let is_assigned = coercion >= Coercion::Assignment;
    let is_explicit = coercion == Coercion::Explicit;
    let to_integer = Cast::Integer(wanted.domain());
    Ok(match (kind, wanted) {
        // An integer variable may hold a bigint.
        _ if kind.is_integer() && wanted.is_integer() && is_explicit => expr.cast(to_integer),
        _ if kind == wanted => expr,
        (Kind::Unknown, _) => read_as(expr, wanted)?,
        (Kind::Char, Kind::Text) => expr.cast(Cast::Trim),
        (Kind::Text, Kind::Char) => expr,
        _ if kind.is_integer() && wanted.is_integer() && (kind < wanted || is_assigned) => expr,
        (_, Kind::Number) if kind.is_integer() => expr,
        (_, Kind::Numeric | Kind::Double) if kind.is_number() && (kind < wanted || is_assigned) => {
            expr.cast(Cast::Float)
        }
        (Kind::Number | Kind::Numeric, _) if wanted.is_integer() && is_assigned => {
            expr.cast(Cast::Round).cast(to_integer)
        }
        (Kind::Double, _) if wanted.is_integer() && is_assigned => expr.cast(to_integer),
        (Kind::Boolean, Kind::Integer) if is_explicit => expr.cast(to_integer),
        (Kind::Integer, Kind::Boolean) if is_explicit => expr.cast(Cast::Boolean),
        (Kind::Text | Kind::Char, _) if is_explicit => read_as(expr, wanted)?,
        (Kind::Timestamp, Kind::Text | Kind::Char)
            if is_assigned && matches!(expr, Expr::TransactionTime | Expr::ClockTime) =>
        {
            expr.cast(Cast::PrintTimestamp)
        }
        // The text would depend on a scale or a time zone, and neither is kept.
        (Kind::Numeric | Kind::Timestamp | Kind::Interval, Kind::Text | Kind::Char)
            if is_assigned =>
        {
            return Err(unsupported(format_args!("the conversion of this {kind} to text")));
        }
        (_, Kind::Text | Kind::Char) if is_assigned => expr.cast(Cast::Text),
        _ => return Err(mistake(format_args!("a value of type {kind} is used as {wanted}"))),
    })
}

/// Reads a text as another type. A literal that can't be read is an error before the run.
fn read_as(text: Expr, wanted: Kind) -> Result<Expr> {
    let cast = match wanted {
        Kind::SmallInt | Kind::Integer | Kind::BigInt => Cast::Integer(wanted.domain()),
        Kind::Number | Kind::Numeric | Kind::Double => Cast::Float,
        Kind::Boolean => Cast::Boolean,
        Kind::Timestamp => Cast::Timestamp,
        Kind::Interval => Cast::Interval,
        Kind::Unknown | Kind::Char | Kind::Text | Kind::Mixed => return Ok(text),
    };
    let Expr::Constant(Value::Text(literal)) = text.clone() else { return Ok(text.cast(cast)) };
    match text.cast(cast).evaluate(&mut Standalone::new(0, 0)) {
        Ok(value) => Ok(Expr::Constant(value)),
        // PostgreSQL reads many more forms of these.
        Err(_) if matches!(wanted, Kind::Timestamp | Kind::Interval) => {
            Err(unsupported(format_args!("the {wanted} `{literal}`")))
        }
        Err(failure) => Err(failure.into()),
    }
}

pub(super) fn cast(value: Typed, wanted: Type) -> Result<Typed> {
    let kind = Kind::from(wanted);
    let expr = convert(value, kind, Coercion::Explicit)?;
    Ok(kind.of(match wanted {
        Type::Text(Some(length)) => expr.cast(Cast::Truncate(length)),
        Type::Char(length) => expr.cast(Cast::Truncate(length)).cast(Cast::Pad(length)),
        _ => expr,
    }))
}

pub(crate) fn assign(value: Typed, column: &Column) -> Result<Expr> {
    let wanted = Kind::from(column.kind);
    let is_related = value.kind == wanted
        || value.kind == Kind::Unknown
        || wanted.is_text()
        || wanted.is_integer() && value.kind.is_number();
    if !is_related {
        return Err(mistake(format_args!(
            "the column `{}` is of type {wanted}, but its value is of type {}",
            column.name, value.kind
        )));
    }
    let value = convert(value, wanted, Coercion::Assignment)?;
    Ok(Expr::Assign(Box::new(Assignment { value, column: column.clone() })).folded())
}

/// The type in which two values meet, in a comparison or as the results of a CASE.
pub(super) fn common_kind(left: Kind, right: Kind) -> Result<Kind> {
    let is_related = left == right
        || left.min(right) == Kind::Unknown
        || left.is_number() && right.is_number()
        || left.is_text() && right.is_text();
    if !is_related {
        return Err(mistake(format_args!("the types {left} and {right} can't be matched")));
    }
    Ok(left.max(right))
}

pub(super) fn unify(values: Vec<Typed>) -> Result<(Vec<Expr>, Kind)> {
    let kind =
        values.iter().try_fold(Kind::Unknown, |kind, value| common_kind(kind, value.kind))?;
    let kind = if kind == Kind::Unknown { Kind::Text } else { kind };
    let exprs = values.into_iter().map(|value| implicit(value, kind));
    Ok((exprs.collect::<Result<_>>()?, kind))
}

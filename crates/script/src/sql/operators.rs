//! SQL's binary operators, and the types that they give.

use sqlparser::ast::BinaryOperator;

use super::coerce::{Coercion, common_kind, convert, implicit};
use crate::Expr;
use crate::error::{Refusal, Result, mistake, unsupported};
use crate::expr::{Cast, Comparison, Domain, Function, Kind, Operator, TextFunction, Typed};

pub(super) fn binary(operator: &BinaryOperator, left: Typed, right: Typed) -> Result<Typed> {
    if let Some(comparison) = comparison(operator) {
        return compare(comparison, left, right).map(|expr| Kind::Boolean.of(expr));
    }
    if let Some(operator) = arithmetic_operator(operator) {
        return arithmetic(operator, left, right);
    }
    match operator {
        BinaryOperator::StringConcat => concatenate(left, right),
        BinaryOperator::And | BinaryOperator::Or => {
            let operands = [implicit(left, Kind::Boolean)?, implicit(right, Kind::Boolean)?];
            Ok(Kind::Boolean.of(Expr::logic(*operator == BinaryOperator::Or, operands)))
        }
        _ => Err(unsupported(format_args!("the operator `{operator}`"))),
    }
}

pub(super) fn arithmetic_operator(operator: &BinaryOperator) -> Option<Operator> {
    Some(match operator {
        BinaryOperator::Plus => Operator::Add,
        BinaryOperator::Minus => Operator::Subtract,
        BinaryOperator::Multiply => Operator::Multiply,
        BinaryOperator::Divide => Operator::Divide,
        BinaryOperator::Modulo => Operator::Remainder,
        _ => return None,
    })
}

pub(super) fn comparison(operator: &BinaryOperator) -> Option<Comparison> {
    Some(match operator {
        BinaryOperator::Eq => Comparison::Equal,
        BinaryOperator::NotEq => Comparison::NotEqual,
        BinaryOperator::Lt => Comparison::Less,
        BinaryOperator::LtEq => Comparison::LessOrEqual,
        BinaryOperator::Gt => Comparison::Greater,
        BinaryOperator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    })
}

pub(super) fn compare(comparison: Comparison, left: Typed, right: Typed) -> Result<Expr> {
    let kind = common_kind(left.kind, right.kind)?;
    let operand = |value: Typed| match kind {
        Kind::Char => Ok(value.expr.cast(Cast::Trim)),
        // Integers and floats compare as they are.
        _ if value.kind.is_number() => Ok(value.expr),
        _ => implicit(value, kind),
    };
    Ok(Expr::compare(comparison, [operand(left)?, operand(right)?]))
}

pub(super) fn arithmetic(operator: Operator, left: Typed, right: Typed) -> Result<Typed> {
    let kind = left.kind.max(right.kind);
    if matches!(kind, Kind::Timestamp | Kind::Interval) {
        return time_arithmetic(operator, left, right);
    }
    // Before the last pass, a variable's type may not be known yet.
    let kind = if kind == Kind::Unknown { Kind::Integer } else { kind };
    if !kind.is_number() || kind == Kind::Double && operator == Operator::Remainder {
        return Err(no_operator(left.kind, right.kind));
    }
    let operands = [implicit(left, kind)?, implicit(right, kind)?];
    Ok(kind.of(Expr::arithmetic(operator, kind.domain(), operands)))
}

fn time_arithmetic(operator: Operator, left: Typed, right: Typed) -> Result<Typed> {
    use Kind::{Interval, Timestamp, Unknown};
    use Operator::{Add, Divide, Multiply, Subtract};
    let (left_kind, right_kind, kind) = match (left.kind, operator, right.kind) {
        (Timestamp, Add | Subtract, Interval) | (Timestamp, Add, Unknown) => {
            (Timestamp, Interval, Timestamp)
        }
        (Interval | Unknown, Add, Timestamp) => (Interval, Timestamp, Timestamp),
        (Timestamp | Unknown, Subtract, Timestamp | Unknown) => (Timestamp, Timestamp, Interval),
        (Interval | Unknown, Add | Subtract, Interval | Unknown) => (Interval, Interval, Interval),
        (Interval, Multiply | Divide, _) => (Interval, Kind::Double, Interval),
        (_, Multiply, Interval) => (Kind::Double, Interval, Interval),
        _ => return Err(no_operator(left.kind, right.kind)),
    };
    let operands = [implicit(left, left_kind)?, implicit(right, right_kind)?];
    let result = Expr::arithmetic(operator, Domain::BigInt, operands);
    Ok(kind.of(match operator {
        Multiply | Divide => result.cast(Cast::Integer(Domain::BigInt)),
        _ => result,
    }))
}

fn concatenate(left: Typed, right: Typed) -> Result<Typed> {
    if ![left.kind, right.kind].iter().any(|&kind| kind.is_text() || kind == Kind::Unknown) {
        return Err(no_operator(left.kind, right.kind));
    }
    let text = |value| convert(value, Kind::Text, Coercion::Assignment);
    let function = Function::Text(TextFunction::Concatenate);
    Ok(Kind::Text.of(Expr::call(function, [text(left)?, text(right)?])))
}

fn no_operator(left: Kind, right: Kind) -> Refusal {
    mistake(format_args!("this operator does not exist for {left} and {right}"))
}

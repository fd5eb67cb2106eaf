//! The operators and functions of pgbench's expressions.

use std::cmp::Ordering;

use flushlab_schema::Value;

use super::expression;
use crate::Expr;
use crate::error::{Result, mistake};
use crate::expr::{Cast, Comparison, Distribution, Domain, Function, Kind, Operator, Typed};
use crate::variables::Variables;

/// pgbench's own limit.
const MOST_ARGUMENTS: usize = 16;

/// The operator is one that the parser has given a precedence.
pub(super) fn binary(operator: &str, left: Typed, right: Typed) -> Result<Typed> {
    if let "and" | "or" = operator {
        let operands = Box::new([boolean(left)?, boolean(right)?]);
        let logic = Expr::Logic { decisive: operator == "or", stops_at_null: true, operands };
        return Ok(Kind::Boolean.of(logic.folded()));
    }
    let kind = promoted([left.kind, right.kind]);
    let operands = [number(left)?, number(right)?];
    let arithmetic = |operator, operands| Expr::arithmetic(operator, Domain::Pgbench, operands);
    let compare = |comparison, operands| Kind::Boolean.of(Expr::compare(comparison, operands));
    let bitwise = |function, operands: [Expr; 2]| Kind::Integer.of(Expr::call(function, operands));
    Ok(match operator {
        "+" => kind.of(arithmetic(Operator::Add, operands)),
        "-" => kind.of(arithmetic(Operator::Subtract, operands)),
        "*" => kind.of(arithmetic(Operator::Multiply, operands)),
        "/" => kind.of(arithmetic(Operator::Divide, operands)),
        "%" => Kind::Integer.of(arithmetic(Operator::Remainder, operands)),
        "&" => bitwise(Function::BitAnd, operands),
        "|" => bitwise(Function::BitOr, operands),
        "#" => bitwise(Function::BitXor, operands),
        "<<" => bitwise(Function::ShiftLeft, operands),
        ">>" => bitwise(Function::ShiftRight, operands),
        "=" => compare(Comparison::Equal, operands),
        "<" => compare(Comparison::Less, operands),
        "<=" => compare(Comparison::LessOrEqual, operands),
        ">" => compare(Comparison::Greater, operands),
        ">=" => compare(Comparison::GreaterOrEqual, operands),
        _ => compare(Comparison::NotEqual, operands),
    })
}

pub(super) fn call(
    name: &str,
    mut arguments: Vec<Typed>,
    variables: &mut Variables,
) -> Result<Typed> {
    let count = arguments.len();
    let wrong_count = || mistake(format_args!("`{name}` does not take {count} arguments"));
    if name == "debug" {
        return arguments.pop().filter(|_| count == 1).ok_or_else(wrong_count);
    }
    if let ("hash" | "hash_murmur2" | "hash_fnv1a", 1) | ("permute", 2) = (name, count) {
        arguments.push(expression::variable("default_seed", variables)?);
    }
    let kind = promoted(arguments.iter().map(|argument| argument.kind));
    let arguments = arguments.into_iter().map(number).collect::<Result<Vec<_>>>()?;
    let (function, wanted_count, kind) = match name {
        "pi" if count == 0 => {
            return Ok(Kind::Double.of(Expr::Constant(Value::Float(std::f64::consts::PI))));
        }
        "mod" => {
            let operands = arguments.try_into().map_err(|_| wrong_count())?;
            let remainder = Expr::arithmetic(Operator::Remainder, Domain::Pgbench, operands);
            return Ok(Kind::Integer.of(remainder));
        }
        "greatest" | "least" if (1..=MOST_ARGUMENTS).contains(&count) => {
            let wanted = if name == "least" { Ordering::Less } else { Ordering::Greater };
            let extreme = Expr::Extreme { wanted, skips_nulls: false, operands: arguments.into() };
            return Ok(kind.of(extreme.folded()));
        }
        "pi" | "greatest" | "least" => return Err(wrong_count()),
        "abs" => (Function::Abs(Domain::Pgbench), 1, kind),
        "int" => (Function::Cast(Cast::Integer(Domain::Pgbench)), 1, Kind::Integer),
        "double" => (Function::Cast(Cast::Float), 1, Kind::Double),
        "exp" => (Function::Exp, 1, Kind::Double),
        "ln" => (Function::Ln, 1, Kind::Double),
        "sqrt" => (Function::Sqrt, 1, Kind::Double),
        "pow" | "power" => (Function::Power, 2, Kind::Double),
        "hash" | "hash_murmur2" => (Function::Murmur2, 2, Kind::Integer),
        "hash_fnv1a" => (Function::Fnv1a, 2, Kind::Integer),
        "permute" => (Function::Permute, 3, Kind::Integer),
        "random" => (Function::Draw(Distribution::Uniform), 2, Kind::Integer),
        "random_exponential" => (Function::Draw(Distribution::Exponential), 3, Kind::Integer),
        "random_gaussian" => (Function::Draw(Distribution::Gaussian), 3, Kind::Integer),
        "random_zipfian" => (Function::Draw(Distribution::Zipfian), 3, Kind::Integer),
        _ => return Err(mistake(format_args!("pgbench has no function `{name}`"))),
    };
    if arguments.len() != wanted_count {
        return Err(wrong_count());
    }
    if let [Expr::Constant(Value::Integer(first)), Expr::Constant(Value::Integer(last))] =
        arguments[..]
        && name == "random"
        && let Ok(count) = Distribution::count(first, last)
    {
        return Ok(kind.of(Expr::Uniform { first, count }));
    }
    Ok(kind.of(Expr::call(function, arguments)))
}

/// One float among the operands makes the result a float.
fn promoted(kinds: impl IntoIterator<Item = Kind>) -> Kind {
    let as_number = |kind| if kind == Kind::Mixed { Kind::Number } else { kind };
    kinds.into_iter().map(as_number).fold(Kind::Integer, Kind::max)
}

pub(super) fn number(operand: Typed) -> Result<Expr> {
    match operand.kind {
        Kind::Boolean => Err(mistake("a boolean is used as a number")),
        _ => Ok(operand.expr),
    }
}

pub(super) fn boolean(operand: Typed) -> Result<Expr> {
    if operand.kind.is_number() {
        return Err(mistake("AND, OR and NOT take booleans, not numbers"));
    }
    Ok(operand.expr)
}

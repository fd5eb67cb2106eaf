//! SQL's functions.

use std::cmp::Ordering;

use sqlparser::ast::{self, CeilFloorKind, DateTimeField, FunctionArg, FunctionArgExpr};

use super::coerce::{implicit, unify};
use super::reader::name_within;
use super::{Names, operators};
use crate::Expr;
use crate::error::{Result, excerpt, mistake, refuse_any, unsupported};
use crate::expr::{Cast, Distribution, Function, Kind, Operator, TextFunction, Typed};

/// A call, in whichever syntax it was written.
pub(super) struct Call<'a> {
    pub(super) name: String,
    pub(super) arguments: Vec<&'a ast::Expr>,
    /// `count(*)`.
    pub(super) is_starred: bool,
}

impl<'a> Call<'a> {
    pub(super) fn of(expr: &'a ast::Expr) -> Result<Option<Self>> {
        const PLAIN: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        let (name, arguments): (_, Vec<&ast::Expr>) = match expr {
            ast::Expr::Function(function) => return Self::of_function(function).map(Some),
            ast::Expr::Ceil { expr, field } if *field == PLAIN => ("ceil", vec![expr]),
            ast::Expr::Floor { expr, field } if *field == PLAIN => ("floor", vec![expr]),
            ast::Expr::Substring {
                expr,
                substring_from: Some(from),
                substring_for,
                special: _,
                shorthand,
            } => {
                let arguments = [&**expr, from].into_iter().chain(substring_for.as_deref());
                (if *shorthand { "substr" } else { "substring" }, arguments.collect())
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { name: name.into(), arguments, is_starred: false }))
    }

    fn of_function(function: &'a ast::Function) -> Result<Self> {
        let ast::Function {
            name,
            uses_odbc_syntax,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = function;
        refuse_any(&[
            (over.is_some() || null_treatment.is_some(), "window functions"),
            (filter.is_some(), "FILTER"),
            (!within_group.is_empty(), "WITHIN GROUP"),
            (*uses_odbc_syntax || *parameters != ast::FunctionArguments::None, "this form of call"),
        ])?;
        match args {
            ast::FunctionArguments::None => Self::new(name, &[]),
            ast::FunctionArguments::Subquery(_) => Err(unsupported("a subquery in this place")),
            ast::FunctionArguments::List(ast::FunctionArgumentList {
                duplicate_treatment,
                args,
                clauses,
            }) => {
                refuse_any(&[
                    (duplicate_treatment.is_some(), "DISTINCT or ALL in a call"),
                    (!clauses.is_empty(), "a clause among a call's arguments"),
                ])?;
                Self::new(name, args)
            }
        }
    }

    pub(super) fn new(name: &ast::ObjectName, arguments: &'a [FunctionArg]) -> Result<Self> {
        let name = name_within("pg_catalog", name)?;
        if let [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] = arguments
            && name == "count"
        {
            return Ok(Self { name, arguments: Vec::new(), is_starred: true });
        }
        let arguments = arguments.iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
            _ => Err(unsupported(format_args!("the argument {}", excerpt(argument)))),
        });
        Ok(Self { name, arguments: arguments.collect::<Result<_>>()?, is_starred: false })
    }
}

impl Names<'_> {
    pub(super) fn call(&mut self, expr: &ast::Expr) -> Result<Typed> {
        let Call { name, arguments, .. } =
            Call::of(expr)?.ok_or_else(|| unsupported(excerpt(expr)))?;
        let arguments = arguments.into_iter().map(|argument| self.scalar(argument));
        let mut arguments = arguments.collect::<Result<Vec<_>>>()?;
        let name = name.as_str();
        Ok(match (name, arguments.len()) {
            ("now" | "current_timestamp" | "localtimestamp" | "transaction_timestamp", 0) => {
                Kind::Timestamp.of(Expr::TransactionTime)
            }
            ("clock_timestamp", 0) => Kind::Timestamp.of(Expr::ClockTime),
            ("txid_current" | "pg_current_xact_id", 0) if self.allows_xid => {
                Kind::BigInt.of(Expr::Xid)
            }
            ("random", 0) => Kind::Double.of(Expr::call(Function::RandomFraction, [])),
            ("random", 2) if arguments.iter().all(|it| it.kind.is_integer()) => {
                let (bounds, kind) = unify(arguments)?;
                kind.of(Expr::call(Function::Draw(Distribution::Uniform), bounds))
            }
            ("coalesce", 1..) => {
                let (operands, kind) = unify(arguments)?;
                kind.of(Expr::Coalesce(operands.into()).folded())
            }
            ("greatest" | "least", 1..) => {
                let wanted = if name == "least" { Ordering::Less } else { Ordering::Greater };
                let (operands, kind) = unify(arguments)?;
                kind.of(
                    Expr::Extreme { wanted, skips_nulls: true, operands: operands.into() }.folded()
                )
            }
            ("mod", 2) => {
                let divisor = arguments.remove(1);
                operators::arithmetic(Operator::Remainder, arguments.remove(0), divisor)?
            }
            ("abs" | "floor" | "ceil" | "ceiling" | "round" | "trunc", 1) => {
                rounding(name, arguments.remove(0))?
            }
            ("sqrt", 1) => transcendental(Function::Sqrt, arguments)?,
            ("exp", 1) => transcendental(Function::Exp, arguments)?,
            ("ln", 1) => transcendental(Function::Ln, arguments)?,
            ("pow" | "power", 2) => transcendental(Function::Power, arguments)?,
            ("txid_current" | "pg_current_xact_id" | "pg_sleep" | "generate_series", _)
            | ("count" | "sum" | "min" | "max", _) => {
                return Err(unsupported(format_args!("`{name}` in this place")));
            }
            _ => text_function(name, arguments)?,
        })
    }
}

fn rounding(name: &str, argument: Typed) -> Result<Typed> {
    let kind = match argument.kind {
        kind if !kind.is_number() => Kind::Double,
        kind if name == "abs" => kind,
        Kind::Number | Kind::Numeric => Kind::Numeric,
        _ => Kind::Double,
    };
    let function = match name {
        "abs" => Function::Abs(kind.domain()),
        "floor" => Function::Floor,
        "trunc" => Function::Trunc,
        "round" if kind == Kind::Double => Function::RoundToEven,
        "round" => Function::Cast(Cast::Round),
        _ => Function::Ceil,
    };
    Ok(kind.of(Expr::call(function, [implicit(argument, kind)?])))
}

fn transcendental(function: Function, arguments: Vec<Typed>) -> Result<Typed> {
    let widest = arguments.iter().map(|argument| argument.kind).max();
    let kind = if widest == Some(Kind::Numeric) { Kind::Numeric } else { Kind::Double };
    let arguments = arguments.into_iter().map(|argument| implicit(argument, kind));
    let result = Expr::call(function, arguments.collect::<Result<Vec<_>>>()?);
    Ok(kind.of(Expr::call(Function::Finite, [result])))
}

fn text_function(name: &str, mut arguments: Vec<Typed>) -> Result<Typed> {
    use Kind::{Integer, Text};
    if let ("lpad" | "rpad", 2) = (name, arguments.len()) {
        arguments.push(Text.of(Expr::text(" ")));
    }
    let (function, parameters): (_, &[Kind]) = match (name, &arguments[..]) {
        ("md5", _) => (TextFunction::Md5, &[Text]),
        ("length" | "char_length" | "character_length", _) => (TextFunction::Length, &[Text]),
        ("repeat", _) => (TextFunction::Repeat, &[Text, Integer]),
        ("left", _) => (TextFunction::Left, &[Text, Integer]),
        ("right", _) => (TextFunction::Right, &[Text, Integer]),
        ("lpad", _) => (TextFunction::PadLeft, &[Text, Integer, Text]),
        ("rpad", _) => (TextFunction::PadRight, &[Text, Integer, Text]),
        ("substring", [_, second, ..])
            if !second.kind.is_number() && !matches!(second.expr, Expr::Variable(_)) =>
        {
            return Err(unsupported("`substring` with a pattern"));
        }
        ("substr" | "substring", [_, _]) => (TextFunction::Substring, &[Text, Integer]),
        ("substr" | "substring", _) => (TextFunction::Substring, &[Text, Integer, Integer]),
        _ => return Err(unsupported(format_args!("this call of `{name}`"))),
    };
    if arguments.len() != parameters.len() {
        return Err(mistake(format_args!("`{name}` does not take {} arguments", arguments.len())));
    }
    let arguments =
        arguments.into_iter().zip(parameters).map(|(argument, &kind)| match argument.kind {
            Kind::Number if kind == Integer => Ok(argument.expr.cast(Cast::Whole)),
            _ => implicit(argument, kind),
        });
    let expr = Expr::call(Function::Text(function), arguments.collect::<Result<Vec<_>>>()?);
    Ok(if function == TextFunction::Length { Integer.of(expr) } else { Text.of(expr) })
}

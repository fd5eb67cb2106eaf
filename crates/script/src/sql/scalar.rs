//! Turns SQL's expressions into typed [`Expr`]s.

use flushlab_schema::{Column, Value};
use sqlparser::ast::{self, CastKind, UnaryOperator};

use super::coerce::{self, Coercion, implicit, unify};
use super::reader::{identifier, too_deep};
use super::substitute::next_mention;
use super::{Context, Substitution, operators, types};
use crate::Expr;
use crate::catalog::{Description, find_column};
use crate::error::{Refusal, Result, excerpt, mistake, over_limit, unsupported};
use crate::expr::{Cast, Comparison, Function, Kind, Operator, TextFunction, Typed};
use crate::limits::{DEEPEST_NESTING, LONGEST_TEXT};
use crate::variables::{Content, Variables};

/// BETWEEN, IN and CASE repeat their operand. Nested, that would grow exponentially.
const LARGEST_REPEATED: usize = 64;

/// What an expression can name.
pub(crate) struct Names<'a> {
    pub(super) variables: &'a mut Variables,
    pub(super) substitution: Substitution,
    /// The table's name or alias.
    pub(super) table: String,
    pub(super) columns: &'a [Column],
    /// The name of a `generate_series` and of its column, and its value.
    pub(super) series: Option<(String, String, Typed)>,
    pub(super) allows_xid: bool,
    depth: usize,
}

impl<'a> Names<'a> {
    pub(crate) fn new(context: &'a mut Context<'_>) -> Self {
        Self {
            variables: context.variables,
            substitution: context.substitution,
            table: String::new(),
            columns: &[],
            series: None,
            allows_xid: false,
            depth: 0,
        }
    }

    pub(super) fn of_table(
        context: &'a mut Context<'_>,
        table: Description<'a>,
        alias: &str,
    ) -> Self {
        Self { table: alias.into(), columns: table.columns, ..Self::new(context) }
    }

    pub(crate) fn scalar(&mut self, expr: &ast::Expr) -> Result<Typed> {
        if self.depth == DEEPEST_NESTING {
            return Err(too_deep());
        }
        self.depth += 1;
        let typed = self.node(expr);
        self.depth -= 1;
        typed
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        implicit(self.scalar(expr)?, Kind::Boolean)
    }

    /// A value for a column. A parameter is sent as text, so it can go into a column of text.
    pub(super) fn scalar_for(&mut self, expr: &ast::Expr, column: Kind) -> Result<Typed> {
        let typed = self.scalar(expr)?;
        let is_parameter = self.substitution == Substitution::Parameters
            && matches!(expr, ast::Expr::Value(it) if matches!(it.value, ast::Value::Placeholder(_)));
        if is_parameter && column.is_text() && typed.kind.is_number() {
            return Ok(Kind::Unknown.of(typed.expr.cast(Cast::PrintVariable)));
        }
        Ok(typed)
    }

    fn node(&mut self, expr: &ast::Expr) -> Result<Typed> {
        match expr {
            ast::Expr::Nested(inner) => self.scalar(inner),
            ast::Expr::Value(value) => self.literal(&value.value),
            ast::Expr::Identifier(name) => self.column(None, &identifier(name)?),
            ast::Expr::CompoundIdentifier(parts) if parts.len() == 2 => {
                self.column(Some(&identifier(&parts[0])?), &identifier(&parts[1])?)
            }
            ast::Expr::UnaryOp { op, expr } => self.unary(*op, expr),
            ast::Expr::BinaryOp { left, op, right } => {
                let left = self.scalar(left)?;
                let right = match operators::comparison(op) {
                    Some(_) => self.scalar_for(right, left.kind)?,
                    None => self.scalar(right)?,
                };
                operators::binary(op, left, right)
            }
            ast::Expr::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon,
                expr,
                data_type,
                format: None,
            } => cast(self.scalar(expr)?, data_type),
            ast::Expr::TypedString(ast::TypedString {
                data_type,
                value,
                uses_odbc_syntax: false,
            }) => cast(self.literal(&value.value)?, data_type),
            ast::Expr::Interval(ast::Interval {
                value,
                leading_field: None,
                leading_precision: None,
                last_field: None,
                fractional_seconds_precision: None,
            }) => Ok(Kind::Interval.of(implicit(self.scalar(value)?, Kind::Interval)?)),
            ast::Expr::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            ast::Expr::Function(_)
            | ast::Expr::Ceil { .. }
            | ast::Expr::Floor { .. }
            | ast::Expr::Substring { .. } => self.call(expr),
            _ => self.predicate(expr).map(|expr| Kind::Boolean.of(expr)),
        }
    }

    fn predicate(&mut self, expr: &ast::Expr) -> Result<Expr> {
        Ok(match expr {
            ast::Expr::IsNull(operand) => self.scalar(operand)?.expr.is(None),
            ast::Expr::IsNotNull(operand) => self.scalar(operand)?.expr.is(None).negated_if(true),
            ast::Expr::IsTrue(operand) => self.condition(operand)?.is(Some(true)),
            ast::Expr::IsNotTrue(operand) => {
                self.condition(operand)?.is(Some(true)).negated_if(true)
            }
            ast::Expr::IsFalse(operand) => self.condition(operand)?.is(Some(false)),
            ast::Expr::IsNotFalse(operand) => {
                self.condition(operand)?.is(Some(false)).negated_if(true)
            }
            ast::Expr::Between { expr, negated, low, high } => {
                let operand = self.repeated(expr)?;
                let above = self.compared(&operand, Comparison::GreaterOrEqual, low)?;
                let below = self.compared(&operand, Comparison::LessOrEqual, high)?;
                Expr::logic(false, [above, below]).negated_if(*negated)
            }
            ast::Expr::In { expr, target: ast::InTarget::List(list), negated, global: false } => {
                let operand = self.repeated(expr)?;
                let tests =
                    list.iter().map(|item| self.compared(&operand, Comparison::Equal, item));
                let any = Expr::balanced(tests.collect::<Result<_>>()?, |it| Expr::logic(true, it));
                any.ok_or_else(|| mistake("syntax error: IN has no values"))?.negated_if(*negated)
            }
            ast::Expr::Subquery(_) | ast::Expr::Exists { .. } | ast::Expr::In { .. } => {
                return Err(unsupported("a subquery in this place"));
            }
            _ => return Err(unsupported(excerpt(expr))),
        })
    }

    fn repeated(&mut self, operand: &ast::Expr) -> Result<Typed> {
        let operand = self.scalar(operand)?;
        if operand.expr.size() > LARGEST_REPEATED {
            return Err(over_limit(
                LARGEST_REPEATED,
                "terms in the operand of BETWEEN, IN or CASE",
            ));
        }
        Ok(operand)
    }

    fn compared(
        &mut self,
        left: &Typed,
        comparison: Comparison,
        right: &ast::Expr,
    ) -> Result<Expr> {
        operators::compare(comparison, left.clone(), self.scalar_for(right, left.kind)?)
    }

    fn unary(&mut self, operator: UnaryOperator, operand: &ast::Expr) -> Result<Typed> {
        if let (UnaryOperator::Minus, ast::Expr::Value(value)) = (operator, operand)
            && let ast::Value::Number(digits, false) = &value.value
        {
            return number(&format!("-{digits}"));
        }
        let zero = Kind::SmallInt.of(Expr::integer(0));
        match operator {
            UnaryOperator::Not => Ok(Kind::Boolean.of(self.condition(operand)?.negated_if(true))),
            UnaryOperator::Plus => {
                operators::arithmetic(Operator::Add, zero, self.scalar(operand)?)
            }
            UnaryOperator::Minus => {
                let minus_one = Kind::SmallInt.of(Expr::integer(-1));
                operators::arithmetic(Operator::Multiply, minus_one, self.scalar(operand)?)
            }
            _ => Err(unsupported(format_args!("the operator `{operator}`"))),
        }
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Typed> {
        let operand = operand.map(|operand| self.repeated(operand)).transpose()?;
        if operand.as_ref().is_some_and(|operand| operand.expr.is_volatile()) {
            return Err(unsupported("a CASE whose operand is volatile"));
        }
        let mut conditions = Vec::new();
        let mut results = Vec::new();
        for ast::CaseWhen { condition, result } in branches {
            conditions.push(match &operand {
                Some(operand) => self.compared(operand, Comparison::Equal, condition)?,
                None => self.condition(condition)?,
            });
            results.push(self.scalar(result)?);
        }
        results.extend(otherwise.map(|otherwise| self.scalar(otherwise)).transpose()?);
        let (mut results, kind) = unify(results)?;
        let otherwise = results.split_off(conditions.len());
        let pairs = conditions.into_iter().zip(results).flat_map(<[Expr; 2]>::from);
        Ok(kind.of(Expr::Case(pairs.chain(otherwise).collect()).folded()))
    }

    pub(super) fn column(&self, table: Option<&str>, name: &str) -> Result<Typed> {
        let own_name = self.series.as_ref().map_or(&self.table, |(series, ..)| series);
        if let Some(table) = table.filter(|table| table != own_name) {
            return Err(mistake(format_args!("the table `{table}` can't be named here")));
        }
        if let Some((series, column, value)) = &self.series
            && (name == column || name == series)
        {
            return Ok(value.clone());
        }
        let number = find_column(self.columns, name)?;
        let kind = self.columns[number].kind;
        Ok(Kind::from(kind).of(Expr::Column(number, kind)))
    }

    fn literal(&mut self, value: &ast::Value) -> Result<Typed> {
        match value {
            ast::Value::Null => Ok(Typed::constant(Value::Null)),
            ast::Value::Boolean(boolean) => Ok(Typed::constant(Value::Boolean(*boolean))),
            ast::Value::Number(digits, false) => number(digits),
            ast::Value::SingleQuotedString(text)
            | ast::Value::EscapedStringLiteral(text)
            | ast::Value::DollarQuotedString(ast::DollarQuotedString { value: text, tag: _ }) => {
                self.string(text)
            }
            ast::Value::Placeholder(name) if name.starts_with('$') => self.variable(&name[1..]),
            _ => Err(unsupported(format_args!("the literal {}", excerpt(value)))),
        }
    }

    fn variable(&mut self, name: &str) -> Result<Typed> {
        let Typed { expr, kind } = self.variables.read(name);
        Ok(match kind {
            Kind::Text | Kind::Timestamp if self.substitution == Substitution::Text => {
                return Err(unsupported(format_args!("the {kind} in `:{name}` outside quotes")));
            }
            Kind::Text => Kind::Unknown.of(expr),
            Kind::Double | Kind::Number => match expr.cast(Cast::Literal) {
                Expr::Constant(value) => Typed::constant(value),
                expr => Kind::Number.of(expr),
            },
            Kind::Mixed => return Err(mixed(name)),
            _ => match expr {
                Expr::Constant(value) => Typed::constant(value),
                expr => kind.of(expr),
            },
        })
    }

    /// In the simple query mode, the variables that a string mentions are part of it.
    fn string(&mut self, text: &str) -> Result<Typed> {
        if text.len() > LONGEST_TEXT {
            return Err(over_limit(LONGEST_TEXT, "bytes in a text"));
        }
        let mut parts = Vec::new();
        let mut rest = text;
        let mut fixed = String::new();
        while self.substitution == Substitution::Text
            && let Some((before, name, after)) = next_mention(rest)
        {
            fixed.push_str(before);
            rest = after;
            match self.variables.peek(name) {
                Content::Varying(Kind::Timestamp) if text.len() == name.len() + 1 => {
                    return Ok(self.variables.read(name));
                }
                Content::Varying(Kind::Timestamp) => {
                    return Err(unsupported(format_args!(
                        "the timestamp `:{name}` in a longer string"
                    )));
                }
                Content::Varying(Kind::Mixed) => return Err(mixed(name)),
                Content::Varying(_) => {
                    parts.push(Expr::text(&std::mem::take(&mut fixed)));
                    parts.push(self.variables.read(name).expr.cast(Cast::PrintVariable));
                }
                Content::Unset | Content::Constant(_) => fixed.extend([":", name]),
            }
        }
        parts.push(Expr::text(&(fixed + rest)));
        parts.retain(|part| !matches!(part, Expr::Constant(Value::Text(text)) if text.is_empty()));
        let join = |operands| Expr::call(Function::Text(TextFunction::Concatenate), operands);
        Ok(Kind::Unknown.of(Expr::balanced(parts, join).unwrap_or_else(|| Expr::text(""))))
    }
}

fn mixed(name: &str) -> Refusal {
    unsupported(format_args!("a variable like `{name}`, which holds values of different types"))
}

fn number(digits: &str) -> Result<Typed> {
    let value = match digits.parse() {
        Ok(integer) => Some(Value::Integer(integer)),
        Err(_) if digits.contains(['.', 'e', 'E']) => {
            digits.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float)
        }
        Err(_) => None,
    };
    value
        .map(Typed::constant)
        .ok_or_else(|| unsupported(format_args!("the number {}", excerpt(digits))))
}

fn cast(value: Typed, data_type: &ast::DataType) -> Result<Typed> {
    match types::transient_type(data_type) {
        Some(kind) => Ok(kind.of(coerce::convert(value, kind, Coercion::Explicit)?)),
        None => coerce::cast(value, types::column_type(data_type)?),
    }
}

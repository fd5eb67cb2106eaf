//! Turns SQL's expressions into typed [`Expr`]s.

use flushlab_schema::Column;
use sqlparser::ast::{self, CastKind, UnaryOperator};

use super::coerce::{self, Coercion, implicit, unify};
use super::literals::number;
use super::reader::{identifier, too_deep};
use super::{Context, Substitution, operators, types};
use crate::Expr;
use crate::catalog::{Description, find_column};
use crate::error::{Refusal, Result, excerpt, mistake, over_limit, unsupported};
use crate::expr::{Cast, Comparison, Kind, Operator, Typed};
use crate::limits::{Budget, DEEPEST_NESTING};
use crate::variables::Variables;

/// BETWEEN, IN and CASE repeat their operand. Nested, that would grow exponentially.
const LARGEST_REPEATED: usize = 64;

/// What an expression can name.
pub(crate) struct Names<'a> {
    pub(super) variables: &'a mut Variables,
    pub(super) substitution: Substitution,
    pub(super) budget: &'a mut Budget,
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
            budget: context.budget,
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
        let typed = self.node(expr)?;
        self.depth -= 1;
        self.budget.spend_on_node(&typed.expr)?;
        Ok(typed)
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        implicit(self.scalar(expr)?, Kind::Boolean)
    }

    /// A value for a column. A parameter is sent as text, so it can go into a column of text.
    pub(super) fn scalar_for(&mut self, expr: &ast::Expr, column: Kind) -> Result<Typed> {
        let typed = self.scalar(expr)?;
        if self.is_parameter(expr) && column.is_text() && typed.kind.is_number() {
            return Ok(Kind::Unknown.of(typed.expr.cast(Cast::PrintVariable)));
        }
        Ok(typed)
    }

    fn is_parameter(&self, expr: &ast::Expr) -> bool {
        self.substitution == Substitution::Parameters
            && matches!(expr, ast::Expr::Value(it) if matches!(it.value, ast::Value::Placeholder(_)))
    }

    fn node(&mut self, expr: &ast::Expr) -> Result<Typed> {
        match expr {
            ast::Expr::Nested(inner) => self.scalar(inner),
            ast::Expr::Value(value) => self.literal(&value.value),
            ast::Expr::Identifier(name) => self.column(None, &identifier(name)?),
            ast::Expr::CompoundIdentifier(parts) if parts.len() == 2 => {
                self.column(Some(&identifier(&parts[0])?), &identifier(&parts[1])?)
            }
            ast::Expr::UnaryOp { op: UnaryOperator::Minus, expr } if self.is_parameter(expr) => {
                Err(untyped_parameter())
            }
            ast::Expr::BinaryOp { left, op, right }
                if operators::arithmetic_operator(op).is_some()
                    && self.is_parameter(left)
                    && self.is_parameter(right) =>
            {
                Err(untyped_parameter())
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
        self.budget.spend_on_tree(&left.expr)?;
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
}

fn untyped_parameter() -> Refusal {
    mistake("the server can't infer a type from parameters alone; add a cast, as in `:x::int`")
}

fn cast(value: Typed, data_type: &ast::DataType) -> Result<Typed> {
    match types::transient_type(data_type) {
        Some(kind) => Ok(kind.of(coerce::convert(value, kind, Coercion::Explicit)?)),
        None => coerce::cast(value, types::column_type(data_type)?),
    }
}

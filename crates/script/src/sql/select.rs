//! SELECT, with or without a table.

use flushlab_schema::Value;
use sqlparser::ast::{self, OrderBySort, SelectItem};

use super::calls::Call;
use super::clauses::{self, OTHER_DIALECT, Query, named_item};
use super::coerce::{Coercion, convert, implicit};
use super::reader::identifier;
use super::search::{Conjunct, Request, not_null, split_conjuncts};
use super::{Compiled, Context, Heading, Names};
use crate::error::{Result, excerpt, mistake, refuse_any, unsupported};
use crate::expr::{Kind, Typed};
use crate::{Aggregate, Direction, Expr, Operation, Output, Search, Select};

pub(super) fn statement(query: &ast::Query, context: &mut Context<'_>) -> Result<Compiled> {
    let parts = Query::of(query)?;
    let select = parts.select()?;
    if select.from.is_none() {
        let has_clauses = !parts.is_plain() || select.condition.is_some();
        refuse_any(&[(has_clauses, "WHERE, ORDER BY, LIMIT or FOR UPDATE without a table")])?;
        return without_table(select.items, Names::new(context));
    }
    let (select, headings) = from_table(query, context)?;
    Ok((Operation::Select(select), headings))
}

fn without_table(items: &[SelectItem], mut names: Names<'_>) -> Result<Compiled> {
    names.allows_xid = true;
    let mut outputs = Vec::new();
    let mut headings = Vec::new();
    let mut sleep = None;
    for item in items {
        let (expr, name) = named_item(item)?.ok_or_else(|| mistake("`*` needs a table"))?;
        let Typed { expr, kind } = match Call::of(expr)? {
            Some(call)
                if call.name == "pg_sleep" && call.arguments.len() == 1 && sleep.is_none() =>
            {
                sleep = Some(implicit(names.scalar(call.arguments[0])?, Kind::Double)?);
                Kind::Text.of(Expr::text(""))
            }
            _ => names.scalar(expr)?,
        };
        outputs.push(expr);
        headings.push(Heading { name, kind });
    }
    let takes_xid =
        outputs.iter().chain(&sleep).any(|it| it.contains(&|it| matches!(it, Expr::Xid)));
    Ok((Operation::Evaluate { outputs, takes_xid, sleep }, headings))
}

pub(super) fn from_table(
    query: &ast::Query,
    context: &mut Context<'_>,
) -> Result<(Select, Vec<Heading>)> {
    let query = Query::of(query)?;
    let clauses::Select { items, from, condition } = query.select()?;
    let (name, alias) = from.ok_or_else(|| unsupported("a subquery without a table"))?.table()?;
    let table = context.catalog.find(&name)?;
    let limit = query.limit.map(|limit| Names::new(context).limit(limit)).transpose()?.flatten();
    let mut names = Names::of_table(context, table, &alias);
    let conjuncts = names.conjuncts(&split_conjuncts(condition))?;
    let mut request = Request { table, conjuncts, order: Vec::new(), limit };
    if let Some((aggregates, headings)) = names.aggregates(items)? {
        refuse_any(&[(!query.is_plain(), "ORDER BY, LIMIT or FOR UPDATE with an aggregate")])?;
        let search = aggregate_search(request, &aggregates)?;
        return Ok((
            Select { search, lock: None, output: Output::Aggregates(aggregates) },
            headings,
        ));
    }
    let (outputs, headings) = names.outputs(items)?;
    for key in query.order {
        request.order.push(names.sort_key(key, &outputs, &headings)?);
    }
    let read: Vec<&Expr> = outputs.iter().collect();
    let search = request.search(query.lock.is_none().then_some(&read))?;
    Ok((Select { search, lock: query.lock, output: Output::Rows(outputs) }, headings))
}

fn aggregate_search(request: Request<'_>, aggregates: &[Aggregate]) -> Result<Search> {
    let read = aggregates.iter().filter_map(|aggregate| match aggregate {
        Aggregate::Count => None,
        Aggregate::Sum(expr) | Aggregate::Min(expr) | Aggregate::Max(expr) => Some(expr),
    });
    let read: Vec<&Expr> = read.collect();
    let (column, direction) = match *aggregates {
        [Aggregate::Min(Expr::Column(column, _))] => (column, Direction::Ascending),
        [Aggregate::Max(Expr::Column(column, _))] => (column, Direction::Descending),
        _ => return request.search(Some(&read)),
    };
    let mut conjuncts = request.conjuncts.clone();
    conjuncts.extend(not_null(request.table, column).map(Conjunct::filter));
    let order = vec![(column, direction)];
    let first_row =
        Request { table: request.table, conjuncts, order, limit: Some(Expr::integer(1)) };
    // The end of an index is no shortcut if another index has a key for the WHERE clause.
    match (first_row.search(Some(&read)), request.search(Some(&read))) {
        (Ok(first), Ok(all)) if first.equal.len() < all.equal.len() => Ok(all),
        (Ok(first), _) => Ok(first),
        (Err(_), all) => all,
    }
}

impl Names<'_> {
    fn limit(&mut self, limit: &ast::Expr) -> Result<Option<Expr>> {
        match convert(self.scalar(limit)?, Kind::BigInt, Coercion::Assignment)? {
            Expr::Constant(Value::Null) => Ok(None),
            limit => Ok(Some(limit)),
        }
    }

    /// There are none unless the list has one at its top level.
    fn aggregates(
        &mut self,
        items: &[SelectItem],
    ) -> Result<Option<(Vec<Aggregate>, Vec<Heading>)>> {
        let mut aggregates = Vec::new();
        let mut headings = Vec::new();
        for item in items {
            let Some((expr, name)) = named_item(item)? else { continue };
            if let Some(call) = Call::of(expr)?
                && matches!(call.name.as_str(), "count" | "sum" | "min" | "max")
            {
                let (aggregate, kind) = self.aggregate(&call)?;
                aggregates.push(aggregate);
                headings.push(Heading { name, kind });
            }
        }
        if aggregates.is_empty() {
            return Ok(None);
        }
        refuse_any(&[(aggregates.len() < items.len(), "other columns beside an aggregate")])?;
        Ok(Some((aggregates, headings)))
    }

    fn aggregate(&mut self, call: &Call<'_>) -> Result<(Aggregate, Kind)> {
        let Typed { expr, kind } = match call.arguments[..] {
            [] if call.is_starred => return Ok((Aggregate::Count, Kind::BigInt)),
            [argument] => self.scalar(argument)?,
            _ => return Err(mistake(format_args!("`{}` takes one argument", call.name))),
        };
        let is_never_null = match expr {
            Expr::Constant(ref value) => *value != Value::Null,
            Expr::Column(column, _) => !self.columns[column].is_nullable,
            _ => false,
        };
        let is_ordered = kind.is_integer() || kind.is_text() || kind == Kind::Timestamp;
        match call.name.as_str() {
            "count" if is_never_null => Ok((Aggregate::Count, Kind::BigInt)),
            "count" => Err(unsupported("`count` of a value that may be null")),
            "sum" if kind.is_integer() => Ok((Aggregate::Sum(expr), Kind::BigInt)),
            "min" if is_ordered => Ok((Aggregate::Min(expr), kind)),
            "max" if is_ordered => Ok((Aggregate::Max(expr), kind)),
            name => Err(unsupported(format_args!("`{name}` of type {kind}"))),
        }
    }

    /// A bare name or number means one of the outputs before it means a column.
    fn sort_key(
        &mut self,
        key: &ast::OrderByExpr,
        outputs: &[Expr],
        headings: &[Heading],
    ) -> Result<(usize, Direction)> {
        let ast::OrderByExpr {
            expr,
            options: ast::OrderByOptions { sort, nulls_first },
            with_fill,
        } = key;
        refuse_any(&[(with_fill.is_some(), OTHER_DIALECT)])?;
        let direction = match sort {
            None | Some(OrderBySort::Asc) => Direction::Ascending,
            Some(OrderBySort::Desc) => Direction::Descending,
            Some(OrderBySort::Using(_)) => return Err(unsupported("ORDER BY with USING")),
        };
        let is_reversed = nulls_first.is_some_and(|it| it != (direction == Direction::Descending));
        refuse_any(&[(is_reversed, "an order of nulls that differs from the index's")])?;
        let output = match expr {
            ast::Expr::Identifier(name) => {
                let name = identifier(name)?;
                headings.iter().position(|heading| heading.name == name)
            }
            ast::Expr::Value(ast::ValueWithSpan {
                value: ast::Value::Number(digits, _), ..
            }) => {
                let place = digits.parse().ok().filter(|it| (1..=outputs.len()).contains(it));
                Some(place.ok_or_else(|| mistake(format_args!("there is no output {digits}")))? - 1)
            }
            _ => None,
        };
        let sorted = match output {
            Some(output) => outputs[output].clone(),
            None => self.scalar(expr)?.expr,
        };
        match sorted {
            Expr::Column(column, _) => Ok((column, direction)),
            _ => Err(unsupported(format_args!("ORDER BY {}, which needs a sort", excerpt(expr)))),
        }
    }
}

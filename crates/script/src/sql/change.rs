//! UPDATE and DELETE.

use sqlparser::ast::{self, BinaryOperator};

use super::clauses::{From, OTHER_DIALECT};
use super::insert::column_named;
use super::search::{Conjunct, Request, split_conjuncts};
use super::{Compiled, Context, Names, select};
use crate::catalog::Description;
use crate::error::{Result, mistake, refuse_any, unsupported};
use crate::expr::Comparison;
use crate::{Cell, Expr, Operation, Subquery, Target};

pub(super) fn update(update: &ast::Update, context: &mut Context<'_>) -> Result<Compiled> {
    let ast::Update {
        update_token: _,
        optimizer_hints: _,
        table,
        on_cluster,
        assignments,
        from,
        selection,
        returning,
        output,
        or,
        order_by,
        limit,
        settings,
    } = update;
    refuse_any(&[
        (from.is_some(), "UPDATE with FROM"),
        (on_cluster.is_some() || output.is_some() || or.is_some(), OTHER_DIALECT),
        (!order_by.is_empty() || limit.is_some() || settings.is_some(), OTHER_DIALECT),
    ])?;
    let (name, alias) = From::of(table)?.table()?;
    let table = context.catalog.find(&name)?;
    let target = target(table, &alias, selection.as_ref(), context)?;
    let mut names = Names::of_table(context, table, &alias);
    let mut changes: Vec<(usize, Expr)> = Vec::new();
    for ast::Assignment { target, value } in assignments {
        let ast::AssignmentTarget::ColumnName(name) = target else {
            return Err(unsupported("an assignment to a list of columns"));
        };
        let column = column_named(table.columns, name)?;
        if changes.iter().any(|(changed, _)| *changed == column) {
            return Err(mistake(format_args!("the column `{name}` is assigned twice")));
        }
        if table.relation.partitioning.as_ref().is_some_and(|it| it.column == column) {
            return Err(unsupported("an UPDATE of the partition column"));
        }
        let value = names.value_or_default(value, &table.columns[column])?;
        match names.cell(value, &table.columns[column], &table.defaults[column])? {
            Cell::Value(value) => changes.push((column, value)),
            Cell::Next(_) => return Err(unsupported("an UPDATE that draws from a sequence")),
        }
    }
    let (returning, headings) = names.outputs(returning.as_deref().unwrap_or_default())?;
    Ok((Operation::Update { target, assignments: changes, returning }, headings))
}

pub(super) fn delete(delete: &ast::Delete, context: &mut Context<'_>) -> Result<Compiled> {
    let ast::Delete {
        delete_token: _,
        optimizer_hints: _,
        tables,
        from,
        on_cluster,
        using,
        selection,
        returning,
        output,
        order_by,
        limit,
        settings,
    } = delete;
    refuse_any(&[
        (using.is_some(), "DELETE with USING"),
        (!tables.is_empty() || on_cluster.is_some() || output.is_some(), OTHER_DIALECT),
        (!order_by.is_empty() || limit.is_some() || settings.is_some(), OTHER_DIALECT),
    ])?;
    let (name, alias) = match from {
        ast::FromTable::WithFromKeyword(tables) if tables.len() == 1 => {
            From::of(&tables[0])?.table()?
        }
        _ => return Err(mistake("syntax error: DELETE takes FROM and one table")),
    };
    let table = context.catalog.find(&name)?;
    let target = target(table, &alias, selection.as_ref(), context)?;
    let mut names = Names::of_table(context, table, &alias);
    let (returning, headings) = names.outputs(returning.as_deref().unwrap_or_default())?;
    Ok((Operation::Delete { target, returning }, headings))
}

fn target(
    table: Description<'_>,
    alias: &str,
    condition: Option<&ast::Expr>,
    context: &mut Context<'_>,
) -> Result<Target> {
    let mut conditions = split_conjuncts(condition);
    let mut conjuncts = Vec::new();
    let mut subquery = None;
    let found =
        conditions.iter().enumerate().find_map(|(place, it)| Some((place, as_subquery(it)?)));
    if let Some((place, (key, query, is_scalar))) = found {
        conditions.remove(place);
        let (select, headings) = select::from_table(query, context)?;
        let [heading] = &headings[..] else {
            return Err(mistake("a subquery must return one column"));
        };
        let variable = context.variables.number("#subquery");
        let key = Names::of_table(context, table, alias).scalar(key)?;
        let value = heading.kind.of(Expr::Variable(variable));
        conjuncts.push(Conjunct::comparing(key, Comparison::Equal, value)?);
        subquery = Some(Subquery { select: Box::new(select), variable, is_scalar });
    }
    conjuncts.extend(Names::of_table(context, table, alias).conjuncts(&conditions)?);
    let search = Request { table, conjuncts, order: Vec::new(), limit: None }.search(None)?;
    if let Some(Subquery { variable, .. }) = subquery {
        let is_value = |expr: &Expr| matches!(*expr, Expr::Variable(number) if number == variable);
        let is_key = search.equal.iter().any(|key| key.contains(&is_value));
        refuse_any(&[(!is_key, "a subquery whose result is not looked up in an index")])?;
    }
    Ok(Target { subquery, search })
}

/// The parts of `key = (query)` or `key IN (query)`, and whether it is the former.
fn as_subquery(condition: &ast::Expr) -> Option<(&ast::Expr, &ast::Query, bool)> {
    match condition {
        ast::Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => match (&**left, &**right) {
            (key, ast::Expr::Subquery(query)) | (ast::Expr::Subquery(query), key) => {
                Some((key, query, true))
            }
            _ => None,
        },
        ast::Expr::In {
            expr,
            target: ast::InTarget::Subquery(query),
            negated: false,
            global: false,
        } => Some((expr, query, false)),
        _ => None,
    }
}

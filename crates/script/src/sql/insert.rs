//! INSERT, in a script and in the set-up.

use flushlab_schema::Column;
use sqlparser::ast::{self, SelectItem};

use super::calls::Call;
use super::clauses::{From, OTHER_DIALECT, Query, named_item};
use super::coerce::{assign, implicit};
use super::reader::{identifier, name_parts, table_name};
use super::{Compiled, Context, Names};
use crate::catalog::{ColumnDefault, find_column};
use crate::error::{Refusal, Result, mistake, refuse_any, unsupported};
use crate::expr::{Cast, Kind, Typed};
use crate::{Cell, Expr, Insert, Operation, Series};

pub(crate) struct InsertParts<'a> {
    pub(crate) table: String,
    alias: String,
    columns: &'a [ast::ObjectName],
    source: Option<&'a ast::Query>,
    pub(crate) returning: &'a [SelectItem],
}

/// The rows of an INSERT, with a cell for every column.
pub(crate) struct RowSource {
    /// The arguments of `generate_series`: the first and the last number, and maybe a step.
    pub(crate) series: Option<Vec<Expr>>,
    pub(crate) rows: Vec<Vec<Cell>>,
}

pub(super) fn statement(insert: &ast::Insert, context: &mut Context<'_>) -> Result<Compiled> {
    let parts = InsertParts::of(insert)?;
    let table = context.catalog.find(&parts.table)?;
    let variable = context.variables.number("#series");
    let RowSource { series, rows } =
        row_source(&parts, table.columns, table.defaults, variable, Names::new(context))?;
    let series = match series.map(<[Expr; 2]>::try_from) {
        None => None,
        Some(Ok([first, last])) => Some(Series { variable, first, last }),
        Some(Err(_)) => return Err(unsupported("`generate_series` with a step in a script")),
    };
    let (returning, headings) =
        Names::of_table(context, table, &parts.alias).outputs(parts.returning)?;
    Ok((Operation::Insert(Insert { relation: table.number, series, rows, returning }), headings))
}

impl<'a> InsertParts<'a> {
    pub(crate) fn of(insert: &'a ast::Insert) -> Result<Self> {
        let ast::Insert {
            insert_token: _,
            optimizer_hints: _,
            or,
            ignore,
            into,
            table,
            table_alias,
            columns,
            by_name,
            overwrite,
            source,
            assignments,
            partitioned,
            after_columns,
            overriding,
            has_table_keyword,
            on,
            returning,
            output,
            replace_into,
            priority,
            insert_alias,
            settings,
            format_clause,
            multi_table_insert_type,
            multi_table_into_clauses,
            multi_table_when_clauses,
            multi_table_else_clause,
        } = insert;
        refuse_any(&[
            (on.is_some(), "ON CONFLICT"),
            (overriding.is_some(), "OVERRIDING"),
            (or.is_some() || *ignore || *by_name || *overwrite || *replace_into, OTHER_DIALECT),
            (!assignments.is_empty() || !after_columns.is_empty(), OTHER_DIALECT),
            (partitioned.is_some() || *has_table_keyword || output.is_some(), OTHER_DIALECT),
            (priority.is_some() || insert_alias.is_some(), OTHER_DIALECT),
            (settings.is_some() || format_clause.is_some(), OTHER_DIALECT),
            (multi_table_insert_type.is_some() || multi_table_else_clause.is_some(), OTHER_DIALECT),
            (!multi_table_into_clauses.is_empty(), OTHER_DIALECT),
            (!multi_table_when_clauses.is_empty(), OTHER_DIALECT),
        ])?;
        let (ast::TableObject::TableName(name), true) = (table, into) else {
            return Err(mistake("syntax error: INSERT takes INTO and a table"));
        };
        let table = table_name(name)?;
        let alias =
            table_alias.as_ref().map_or_else(|| Ok(table.clone()), |it| identifier(&it.alias))?;
        let returning = returning.as_deref().unwrap_or_default();
        Ok(Self { table, alias, columns, source: source.as_deref(), returning })
    }

    /// The columns that the values go to, in order.
    fn targets(&self, columns: &[Column]) -> Result<Vec<usize>> {
        if self.columns.is_empty() {
            return Ok((0..columns.len()).collect());
        }
        let mut targets = Vec::new();
        for name in self.columns {
            let column = column_named(columns, name)?;
            if targets.contains(&column) {
                return Err(mistake(format_args!("the column `{name}` is named twice")));
            }
            targets.push(column);
        }
        Ok(targets)
    }
}

/// `variable` holds the number of a series.
pub(crate) fn row_source(
    parts: &InsertParts<'_>,
    columns: &[Column],
    defaults: &[ColumnDefault],
    variable: usize,
    mut names: Names<'_>,
) -> Result<RowSource> {
    let targets = parts.targets(columns)?;
    let query = parts.source.map(Query::of).transpose()?;
    let has_clauses = query.as_ref().is_some_and(|query| !query.is_plain());
    refuse_any(&[(has_clauses, "ORDER BY, LIMIT or FOR UPDATE in an INSERT")])?;
    let mut series = None;
    let given: Vec<Vec<Option<Typed>>> = match query {
        None => vec![Vec::new()],
        Some(Query { body: ast::SetExpr::Values(values), .. }) => {
            let targets: Vec<&Column> = targets.iter().map(|&column| &columns[column]).collect();
            names.values(values, &targets)?
        }
        Some(query) => {
            let row = names.selected_row(&query, variable, &mut series)?;
            vec![row.into_iter().map(Some).collect()]
        }
    };
    let complete = |row: Vec<Option<Typed>>| {
        if row.len() > targets.len() || row.len() < parts.columns.len() {
            return Err(wrong_count(row.len(), targets.len()));
        }
        let mut values = vec![None; columns.len()];
        for (value, &column) in row.into_iter().zip(&targets) {
            values[column] = value;
        }
        let cells = values.into_iter().zip(columns).zip(defaults);
        cells.map(|((value, column), default)| names.cell(value, column, default)).collect()
    };
    Ok(RowSource { series, rows: given.into_iter().map(complete).collect::<Result<_>>()? })
}

fn wrong_count(values: usize, columns: usize) -> Refusal {
    mistake(format_args!("the INSERT has {values} values for {columns} columns"))
}

pub(super) fn column_named(columns: &[Column], name: &ast::ObjectName) -> Result<usize> {
    find_column(columns, &name_parts(name)?.join("."))
}

impl Names<'_> {
    /// No value means the column's default.
    pub(super) fn cell(
        &mut self,
        value: Option<Typed>,
        column: &Column,
        default: &ColumnDefault,
    ) -> Result<Cell> {
        let value = match (value, &default.cell) {
            (Some(_), _) if default.is_forced => {
                return Err(mistake(format_args!(
                    "the column `{}` is always generated",
                    column.name
                )));
            }
            (Some(value), _) => value,
            (None, &Cell::Next(sequence)) => return Ok(Cell::Next(sequence)),
            // It is assigned again, since the column may have become NOT NULL after its default was set.
            (None, Cell::Value(value)) => Kind::from(column.kind).of(value.clone()),
        };
        let value = assign(value, column)?;
        self.budget.spend_on_tree(&value)?;
        Ok(Cell::Value(value))
    }

    pub(super) fn value_or_default(
        &mut self,
        value: &ast::Expr,
        column: &Column,
    ) -> Result<Option<Typed>> {
        match value {
            ast::Expr::Identifier(word)
                if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default") =>
            {
                Ok(None)
            }
            _ => self.scalar_for(value, column.kind.into()).map(Some),
        }
    }

    fn values(
        &mut self,
        values: &ast::Values,
        targets: &[&Column],
    ) -> Result<Vec<Vec<Option<Typed>>>> {
        let ast::Values { explicit_row, value_keyword, rows } = values;
        refuse_any(&[(*explicit_row || *value_keyword, OTHER_DIALECT)])?;
        let row = |row: &ast::Parens<Vec<ast::Expr>>| match row.content.len() {
            count if count == 0 || count > targets.len() => Err(wrong_count(count, targets.len())),
            count if count != rows[0].content.len() => {
                Err(mistake("the rows of VALUES differ in length"))
            }
            _ => row
                .content
                .iter()
                .zip(targets)
                .map(|(value, column)| self.value_or_default(value, column))
                .collect(),
        };
        rows.iter().map(row).collect()
    }

    /// The series may stand in FROM, or be one of the items.
    fn selected_row(
        &mut self,
        query: &Query<'_>,
        variable: usize,
        series: &mut Option<Vec<Expr>>,
    ) -> Result<Vec<Typed>> {
        let select = query.select()?;
        refuse_any(&[(select.condition.is_some(), "WHERE in an INSERT")])?;
        let mut open = |names: &mut Self, call: &Call<'_>| -> Result<Typed> {
            refuse_any(&[(series.is_some(), "more than one series")])?;
            let (arguments, kind) = names.series_arguments(call)?;
            *series = Some(arguments);
            Ok(kind.of(Expr::Variable(variable)))
        };
        match select.from {
            Some(From::Series { call, alias, column }) => {
                let number = open(self, &call)?;
                self.series = Some((alias, column, number));
            }
            Some(From::Table { .. }) => return Err(unsupported("an INSERT of rows from a table")),
            None => {}
        }
        let mut row = Vec::new();
        for item in select.items {
            match named_item(item)?.map(|(expr, _)| Call::of(expr)).transpose()?.flatten() {
                Some(call) if call.name == "generate_series" => row.push(open(self, &call)?),
                _ => {
                    let outputs = self.named_outputs(std::slice::from_ref(item))?;
                    row.extend(outputs.into_iter().map(|(value, _)| value));
                }
            }
        }
        Ok(row)
    }

    fn series_arguments(&mut self, call: &Call<'_>) -> Result<(Vec<Expr>, Kind)> {
        if !matches!(call.arguments.len(), 2 | 3) {
            return Err(mistake("`generate_series` takes two or three arguments"));
        }
        let mut arguments = Vec::new();
        let mut kind = Kind::Integer;
        for argument in &call.arguments {
            let argument = self.scalar(argument)?;
            if argument.kind > Kind::Number {
                return Err(unsupported(format_args!("a series of type {}", argument.kind)));
            }
            kind = kind.max(argument.kind.min(Kind::BigInt));
            arguments.push(match argument.kind {
                Kind::Number => argument.expr.cast(Cast::Whole),
                _ => implicit(argument, Kind::BigInt)?,
            });
        }
        Ok((arguments, kind))
    }
}

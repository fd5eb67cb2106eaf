//! The set-up's INSERTs.

use flushlab_schema::{Column, Fill, Sequence, Value};
use sqlparser::ast;

use super::fills::{Batch, Numbers, fill};
use super::{Setup, fixed_value};
use crate::error::{Result, mistake, over_limit, refuse_any};
use crate::expr::{Kind, mix};
use crate::limits::MOST_ROWS;
use crate::sql::{InsertParts, Names, RowSource, row_source};
use crate::{Cell, Expr, Partitioning};

impl Setup<'_> {
    pub(super) fn insert(&mut self, insert: &ast::Insert) -> Result<()> {
        let parts = InsertParts::of(insert)?;
        refuse_any(&[(!parts.returning.is_empty(), "RETURNING in the set-up")])?;
        let place = self.find(&parts.table)?;
        let origin = self.origin();
        let draft = &mut self.drafts[place];
        let names = Names::new(&mut self.context);
        let RowSource { series, rows } =
            row_source(&parts, &draft.table.columns, &draft.defaults, 0, names)?;
        let numbers = match series {
            Some(arguments) => numbers(&arguments)?,
            None => Numbers { first: 0, step: 0, count: 1 },
        };
        if numbers.count == 0 {
            return Ok(());
        }
        let ranges = draft.partitioning()?.filter(Partitioning::is_by_range);
        for row in rows {
            let start = draft.row_count();
            if numbers.count > MOST_ROWS.saturating_sub(start) {
                return Err(over_limit(MOST_ROWS, "rows in a table"));
            }
            let mut fills = Vec::new();
            for (cell, column) in row.into_iter().zip(&draft.table.columns) {
                self.seed = mix(self.seed);
                fills.push(match cell {
                    Cell::Value(expr) => fill(expr, numbers, self.seed, &origin)?,
                    Cell::Next(sequence) => {
                        draw(&mut draft.sequences[sequence], column, numbers.count)?
                    }
                });
            }
            let mut batch = Batch { start, count: numbers.count, fills };
            if let Some(ranges) = &ranges {
                draft.check_routes(&mut batch, ranges.clone(), &origin)?;
            }
            draft.batches.push(batch);
        }
        Ok(())
    }

    /// The file and line of the present statement.
    pub(super) fn origin(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

fn numbers(arguments: &[Expr]) -> Result<Numbers> {
    let values = arguments.iter().map(fixed_value).collect::<Result<Vec<_>>>()?;
    let (first, last, step) = match values[..] {
        [Value::Integer(first), Value::Integer(last)] => (first, last, 1),
        [Value::Integer(first), Value::Integer(last), Value::Integer(step)] => (first, last, step),
        // A null among the arguments gives no rows.
        _ => (1, 0, 1),
    };
    if step == 0 {
        return Err(mistake("the step of a series can't be zero"));
    }
    let span = (i128::from(last) - i128::from(first)) * i128::from(step.signum());
    let count = if span < 0 { 0 } else { span / i128::from(step).abs() + 1 };
    Ok(Numbers { first, step, count: u64::try_from(count).unwrap_or(u64::MAX) })
}

fn draw(sequence: &mut Sequence, column: &Column, count: u64) -> Result<Fill> {
    let first = sequence.next;
    sequence.next += count as i64;
    if !Kind::from(column.kind).domain().holds(sequence.next - 1) {
        return Err(mistake(format_args!("the sequence `{}` runs out of numbers", sequence.name)));
    }
    Ok(Fill::Steps { first, step: 1, run: 1 })
}

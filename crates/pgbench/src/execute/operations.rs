//! One statement's work on the tables.

use std::cmp::Ordering;

use flushlab_engine::{
    Backend, Error, Format, Found, Result, Row, TableDescriptor, Waiting, events,
};
use flushlab_platform::Platform;
use flushlab_schema::{Type, Value};
use flushlab_script::{
    Aggregate, Cell, Expr, Insert, Locking, Operation, Output, Select, Statement, Target,
};
use smallvec::SmallVec;

use super::scope::Variables;
use super::{Sleeper, seconds};
use crate::costs::StatementCosts;
use crate::plan::Plan;

pub(super) struct Execution<'e> {
    pub plan: &'e Plan,
    pub costs: &'e StatementCosts,
    pub variables: &'e mut Variables,
    statement: &'e Statement,
    /// The rows that it has come to, and the partitions that it has opened.
    reached: u64,
    pub opened: Vec<usize>,
    /// How many rows it has returned, and the last one's values if the client keeps them.
    returned: u64,
    last: Vec<Value>,
}

impl<'e> Execution<'e> {
    #[inline]
    pub(super) fn new(
        plan: &'e Plan,
        costs: &'e StatementCosts,
        variables: &'e mut Variables,
        statement: &'e Statement,
    ) -> Self {
        Self {
            plan,
            costs,
            variables,
            statement,
            reached: 0,
            opened: Vec::new(),
            returned: 0,
            last: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn run<P: Platform>(
        mut self,
        backend: &mut Backend<'_, P>,
        sleeper: &Sleeper<P>,
    ) -> Result<()> {
        match &self.statement.operation {
            Operation::Select(select) => {
                self.select(backend, select, |this, values| this.give(values))?
            }
            Operation::Insert(insert) => self.insert(backend, insert)?,
            Operation::Update { target, assignments, returning } => {
                self.update(backend, target, assignments, returning)?;
            }
            Operation::Delete { target, returning } => self.delete(backend, target, returning)?,
            Operation::Evaluate { outputs, takes_xid, sleep } => {
                if *takes_xid {
                    self.variables.xid = backend.top_xid()?.0.into();
                }
                if let Some(time) = sleep {
                    sleeper.sleep(
                        events::PG_SLEEP,
                        seconds(number(&self.variables.scope::<P>().value(time)?)),
                    );
                }
                let values = outputs.iter().map(|output| self.variables.scope::<P>().value(output));
                let values = values.collect::<Result<Values>>()?;
                self.give(values);
            }
            _ => unreachable!("it controls the transaction"),
        }
        self.capture()
    }

    /// A statement's own cost covers its first row.
    #[inline]
    pub(super) fn charge_row<P: Platform>(&mut self, is_taken: bool) {
        self.reached += 1;
        if self.reached > 1 {
            P::compute(if is_taken { self.costs.per_row } else { self.plan.costs.per_skipped_row });
        }
    }

    #[inline]
    fn give(&mut self, values: Values) {
        self.returned += 1;
        if self.statement.capture.is_some() {
            self.last = values.into_vec();
        }
    }

    #[inline]
    fn project<P: Platform>(
        &mut self,
        outputs: &[Expr],
        format: &Format,
        row: &Row,
    ) -> Result<Values> {
        let (mut scope, mut values) = (self.variables.scope_of::<P>(format, row), Values::new());
        for output in outputs {
            values.push(scope.value(output)?);
        }
        Ok(values)
    }

    #[inline]
    fn give_row<P: Platform>(
        &mut self,
        outputs: &[Expr],
        format: &Format,
        row: &Row,
    ) -> Result<()> {
        if outputs.is_empty() {
            return Ok(());
        }
        self.project::<P>(outputs, format, row).map(|values| self.give(values))
    }

    #[inline]
    fn capture(self) -> Result<()> {
        let Some(capture) = &self.statement.capture else { return Ok(()) };
        if capture.needs_one_row && self.returned != 1 {
            return Err(Error::refused(format!("\\gset needs one row, and got {}", self.returned)));
        }
        for (&variable, value) in capture.variables.iter().zip(self.last) {
            self.variables.values[variable] = value;
        }
        Ok(())
    }

    #[inline]
    fn select<P: Platform>(
        &mut self,
        backend: &mut Backend<'_, P>,
        Select { search, lock, output }: &Select,
        mut give: impl FnMut(&mut Self, Values),
    ) -> Result<()> {
        let outputs = match output {
            Output::Rows(outputs) => outputs,
            Output::Aggregates(aggregates) => {
                let mut totals = aggregates.iter().map(initial_total).collect::<Values>();
                self.search(backend, search, true, |this, _, table, found| {
                    this.accumulate::<P>(aggregates, &mut totals, &table.format, found.row)
                })?;
                give(self, totals);
                return Ok(());
            }
        };
        self.search(backend, search, lock.is_none(), |this, backend, table, found| {
            let Some(lock) = lock else {
                return this
                    .project::<P>(outputs, &table.format, found.row)
                    .map(|it| give(this, it))
                    .map(|()| true);
            };
            let waiting = if *lock == Locking::SkipLocked { Waiting::Skip } else { Waiting::Wait };
            let Some((row, is_newer)) = backend.lock_row(found, waiting)? else { return Ok(false) };
            if is_newer
                && !this
                    .variables
                    .scope_of::<P>(&table.format, &row)
                    .passes(search.filter.as_ref())?
            {
                return Ok(false);
            }
            let values = this.project::<P>(outputs, &table.format, &row)?;
            give(this, values);
            Ok(true)
        })
    }

    /// Returns whether any aggregate took the row, since `min` and `max` pass over nulls.
    fn accumulate<P: Platform>(
        &mut self,
        aggregates: &[Aggregate],
        totals: &mut Values,
        format: &Format,
        row: &Row,
    ) -> Result<bool> {
        let mut is_taken = false;
        for (aggregate, total) in aggregates.iter().zip(totals) {
            let value = match aggregate {
                Aggregate::Count => Value::Integer(1),
                Aggregate::Sum(of) | Aggregate::Min(of) | Aggregate::Max(of) => {
                    self.variables.scope_of::<P>(format, row).value(of)?
                }
            };
            is_taken |= value != Value::Null;
            *total = match (aggregate, std::mem::take(total), value) {
                (_, one, Value::Null) | (_, Value::Null, one) => one,
                (Aggregate::Min(_), old, new) => std::cmp::min_by(old, new, order),
                (Aggregate::Max(_), old, new) => std::cmp::max_by(old, new, order),
                (_, Value::Integer(old), Value::Integer(new)) => Value::Integer(
                    old.checked_add(new).ok_or_else(|| Error::refused("the sum is too large"))?,
                ),
                (_, old, new) => Value::Float(number(&old) + number(&new)),
            };
        }
        Ok(is_taken)
    }

    #[inline]
    fn insert<P: Platform>(&mut self, backend: &mut Backend<'_, P>, insert: &Insert) -> Result<()> {
        let Some(series) = &insert.series else {
            return insert
                .rows
                .iter()
                .try_for_each(|cells| self.insert_row(backend, insert, cells));
        };
        let mut scope = self.variables.scope::<P>();
        let bounds =
            scope.value(&series.first)?.as_integer().zip(scope.value(&series.last)?.as_integer());
        for number in bounds.into_iter().flat_map(|(first, last)| first..=last) {
            self.variables.values[series.variable] = Value::Integer(number);
            self.insert_row(backend, insert, &insert.rows[0])?;
        }
        Ok(())
    }

    #[inline]
    fn insert_row<P: Platform>(
        &mut self,
        backend: &mut Backend<'_, P>,
        insert: &Insert,
        cells: &[Cell],
    ) -> Result<()> {
        let relation = &self.plan.program.relations[insert.relation];
        let columns = &self.plan.program.tables[relation.tables.start].columns;
        let mut values = SmallVec::<[Value; 8]>::new();
        for (cell, column) in cells.iter().zip(columns) {
            values.push(match *cell {
                Cell::Value(ref value) => self.variables.scope::<P>().value(value)?,
                Cell::Next(sequence) => serial(backend.next_value(sequence)?, column.kind)?,
            });
        }
        let partition =
            relation.partitioning.as_ref().map_or(Some(0), |it| it.route(&values[it.column]));
        let no_partition =
            || Error::refused(format!("no partition of `{}` takes the row", relation.name));
        let place = relation.tables.start + partition.ok_or_else(no_partition)?;
        self.open(backend, insert.relation, place);
        self.charge_row::<P>(true);
        let table = backend.schema().table(place);
        let row = table.format.form(&values);
        backend.insert(table, &row)?;
        self.give_row::<P>(&insert.returning, &table.format, &row)
    }

    #[inline]
    fn update<P: Platform>(
        &mut self,
        backend: &mut Backend<'_, P>,
        target: &Target,
        assignments: &[(usize, Expr)],
        returning: &[Expr],
    ) -> Result<()> {
        self.for_targets(backend, target, |this, backend, table, found| {
            let revised = backend.update(found, |old, is_newer| {
                let mut scope = this.variables.scope_of::<P>(&table.format, old);
                if is_newer && !scope.passes(target.search.filter.as_ref())? {
                    return Ok(None);
                }
                let mut new = old.copy();
                for (column, value) in assignments {
                    table.format.assign(&mut new, *column, &scope.value(value)?);
                }
                Ok(Some(new))
            })?;
            revised.map_or(Ok(false), |row| {
                this.give_row::<P>(returning, &table.format, &row).map(|()| true)
            })
        })
    }

    #[inline(never)]
    fn delete<P: Platform>(
        &mut self,
        backend: &mut Backend<'_, P>,
        target: &Target,
        returning: &[Expr],
    ) -> Result<()> {
        self.for_targets(backend, target, |this, backend, table, found| {
            let filter = target.search.filter.as_ref();
            let deleted = backend.delete(found, |row| {
                this.variables.scope_of::<P>(&table.format, row).passes(filter)
            })?;
            deleted.map_or(Ok(false), |row| {
                this.give_row::<P>(returning, &table.format, &row).map(|()| true)
            })
        })
    }

    #[inline]
    fn for_targets<'a, P: Platform>(
        &mut self,
        backend: &mut Backend<'a, P>,
        Target { subquery, search }: &Target,
        mut change: impl FnMut(
            &mut Self,
            &mut Backend<'a, P>,
            &TableDescriptor,
            &Found<'_, 'a, P>,
        ) -> Result<bool>,
    ) -> Result<()> {
        let mut keys = subquery
            .as_ref()
            .map(|it| self.keys_of(backend, &it.select, it.is_scalar))
            .transpose()?;
        loop {
            if let Some((subquery, keys)) = subquery.as_ref().zip(keys.as_mut()) {
                let Some(key) = keys.pop() else { return Ok(()) };
                self.variables.values[subquery.variable] = key;
            }
            self.search(backend, search, false, &mut change)?;
            if subquery.is_none() {
                return Ok(());
            }
        }
    }

    /// The distinct values of a subquery, the least last.
    #[inline(never)]
    fn keys_of<P: Platform>(
        &mut self,
        backend: &mut Backend<'_, P>,
        select: &Select,
        is_scalar: bool,
    ) -> Result<Vec<Value>> {
        let mut keys = Vec::new();
        self.select(backend, select, |_, values| keys.extend(values))?;
        if is_scalar && keys.len() > 1 {
            return Err(Error::refused("the subquery after `=` returned more than one row"));
        }
        keys.retain(|key| *key != Value::Null);
        keys.sort_by(|one, other| order(other, one));
        keys.dedup();
        self.reached = 0;
        Ok(keys)
    }
}

type Values = SmallVec<[Value; 2]>;

fn initial_total(aggregate: &Aggregate) -> Value {
    if matches!(aggregate, Aggregate::Count) { Value::Integer(0) } else { Value::Null }
}

fn number(value: &Value) -> f64 {
    if let Value::Float(float) = *value { float } else { value.as_integer().unwrap_or(0) as f64 }
}

fn order(one: &Value, other: &Value) -> Ordering {
    match (one, other) {
        (Value::Text(one), Value::Text(other)) => one.cmp(other),
        (Value::Integer(one), Value::Integer(other)) => one.cmp(other),
        _ => number(one).total_cmp(&number(other)),
    }
}

fn serial(value: i64, kind: Type) -> Result<Value> {
    let most = i64::MAX >> (64 - 8 * kind.width().unwrap_or(8));
    (value <= most)
        .then_some(Value::Integer(value))
        .ok_or_else(|| Error::refused("a sequence has run out of values"))
}

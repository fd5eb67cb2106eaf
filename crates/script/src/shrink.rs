//! Which tables can be made smaller without changing what a run measures.
//!
//! A table can shrink if clients only ever pick its rows uniformly by key. Then a run with fewer rows
//! and a narrower draw visits each page as often as a longer run would at full size.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use flushlab_schema::{Fill, Table};

use crate::{Cell, Command, Expr, Insert, Operation, Program, Script, Search, Statement};

/// A relation is small up to this many rows, or up to this part of the largest one's.
const SMALL_ROWS: u64 = 10_000;
const SMALL_DIVISOR: u64 = 1000;

/// A table to divide, and the variables that hold its keys.
struct Division {
    table: usize,
    keys: BTreeSet<usize>,
}

impl Program {
    /// The places in [`tables`](Self::tables) that shrinking divides, or why the program must run whole.
    pub fn shrinkable_tables(&self) -> Result<Vec<usize>, String> {
        Ok(self.divisions()?.iter().map(|division| division.table).collect())
    }

    /// Leaves those tables the first `1 / shrink` of their rows, and narrows the draws of their keys
    /// to match.
    pub fn shrunk(&self, shrink: u64) -> Self {
        let mut program = self.clone();
        for Division { table, keys } in self.divisions().unwrap_or_default() {
            let rows = &mut program.tables[table].rows;
            rows.count = (rows.count / shrink.max(1)).max(1);
            for (command, _) in program.scripts.iter_mut().flat_map(|script| &mut script.commands) {
                if let Command::Set { variable, value: Expr::Uniform { count, .. } } = command
                    && keys.contains(variable)
                {
                    *count = rows.count;
                }
            }
        }
        program
    }

    fn divisions(&self) -> Result<Vec<Division>, String> {
        if self.tables.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(script) = self.background.first() {
            return Err(format!("`{}` runs in the background", script.name));
        }
        let counts: Vec<u64> = (0..self.relations.len()).map(|it| self.initial_rows(it)).collect();
        let most = counts.iter().copied().max().unwrap_or(0);
        let mut divisions = Vec::new();
        for (relation, &count) in counts.iter().enumerate() {
            let is_small =
                count == 0 || count < most && count <= SMALL_ROWS.max(most / SMALL_DIVISOR);
            let division = if is_small {
                self.check_small(relation).map(|()| None)
            } else {
                self.divide(relation)
            };
            let name = &self.relations[relation].name;
            divisions.extend(division.map_err(|reason| format!("`{name}` {reason}"))?);
        }
        Ok(divisions)
    }

    /// Partitions with a filter each count all of their relation's rows.
    fn initial_rows(&self, relation: usize) -> u64 {
        let tables = &self.tables[self.relations[relation].tables.clone()];
        match tables.first() {
            Some(table) if table.rows.filter.is_some() => table.rows.count,
            _ => tables.iter().map(|table| table.rows.count).sum(),
        }
    }

    fn first_table(&self, relation: usize) -> &Table {
        &self.tables[self.relations[relation].tables.start]
    }

    fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.scripts.iter().flat_map(|script| &script.statements)
    }

    fn searches(&self) -> impl Iterator<Item = &Search> {
        self.statements().flat_map(|statement| statement.operation.searches())
    }

    fn inserts(&self, relation: usize) -> impl Iterator<Item = &Insert> {
        self.statements().filter_map(move |statement| match &statement.operation {
            Operation::Insert(insert) if insert.relation == relation => Some(insert),
            _ => None,
        })
    }

    fn check_fixed_size(&self, relation: usize) -> Result<(), &'static str> {
        let deletes = |statement: &Statement| match &statement.operation {
            Operation::Delete { target, .. } => target.search.relation == relation,
            _ => false,
        };
        if self.statements().any(deletes) {
            return Err("has rows deleted");
        }
        self.inserts(relation).next().map_or(Ok(()), |_| Err("has rows inserted"))
    }

    /// A small relation stays as it is, so its size must not depend on the run's length, unless all
    /// that happens to it is that it grows at its end.
    fn check_small(&self, relation: usize) -> Result<(), &'static str> {
        let searches: Vec<_> = self.searches().filter(|it| it.relation == relation).collect();
        if searches.iter().any(|search| search.index.is_none()) {
            return Err("is read whole");
        }
        if !searches.is_empty() {
            return self.check_fixed_size(relation);
        }
        let is_serial = |column: usize| {
            let mut rows = self.inserts(relation).flat_map(|insert| &insert.rows);
            rows.all(|row| matches!(row[column], Cell::Next(_)))
        };
        let indexes = &self.first_table(relation).indexes;
        if !indexes.iter().all(|index| is_serial(index.columns[0])) {
            return Err("grows, and has an index on a column that is not serial");
        }
        Ok(())
    }

    fn divide(&self, relation: usize) -> Result<Option<Division>, &'static str> {
        let table = self.relations[relation].tables.start;
        let searches: Vec<_> = self.searches().filter(|it| it.relation == relation).collect();
        self.check_fixed_size(relation)?;
        let key = self.key_column(relation);
        if searches.is_empty() {
            return Ok(key.ok().map(|_| Division { table, keys: BTreeSet::new() }));
        }
        let (column, first) = key?;
        let updates_key = |statement: &Statement| match &statement.operation {
            Operation::Update { target, assignments, .. } => {
                target.search.relation == relation && assignments.iter().any(|it| it.0 == column)
            }
            _ => false,
        };
        if self.statements().any(updates_key) {
            return Err("has its key updated");
        }
        let keys = searches.into_iter().map(key_variable).collect::<Result<BTreeSet<_>, _>>()?;
        if !keys.iter().all(|&key| self.is_drawn_from(key, first, self.tables[table].rows.count)) {
            return Err(NOT_UNIFORM);
        }
        if self.feed_another(relation, &keys) {
            return Err("shares the variable that holds its key with another table");
        }
        if self.scripts.iter().any(|script| locks_two_rows(script, relation)) {
            return Err("has several rows locked by one script");
        }
        Ok(Some(Division { table, keys }))
    }

    /// The column whose consecutive values the only index holds, and the first of them.
    fn key_column(&self, relation: usize) -> Result<(usize, i64), &'static str> {
        if self.relations[relation].partitioning.is_some() {
            return Err("is partitioned");
        }
        let table = self.first_table(relation);
        let index = match &table.indexes[..] {
            [] => return Err("has no index"),
            [index] => index,
            _ => return Err("has more than one index"),
        };
        match (&index.columns[..], &table.rows.fills[index.columns[0]]) {
            (&[column], &Fill::Steps { first, step: 1, run: 1 }) if index.is_unique => {
                Ok((column, first))
            }
            _ => Err("has no unique key of consecutive integers"),
        }
    }

    fn assignments(&self) -> impl Iterator<Item = (usize, &Expr)> {
        let commands = self.scripts.iter().flat_map(|script| &script.commands);
        commands.filter_map(|(command, _)| match command {
            Command::Set { variable, value } => Some((*variable, value)),
            _ => None,
        })
    }

    fn is_drawn_from(&self, variable: usize, first_key: i64, rows: u64) -> bool {
        let mut captures = self.statements().filter_map(|statement| statement.capture.as_ref());
        let mut values = self.assignments().filter(|it| it.0 == variable).peekable();
        let covers_table = |(_, value): (usize, &Expr)| matches!(*value, Expr::Uniform { first, count } if first == first_key && count == rows);
        values.peek().is_some()
            && values.all(covers_table)
            && !captures.any(|capture| capture.variables.contains(&variable))
    }

    /// Whether another relation's keys depend on these variables, directly or through others. A
    /// narrower draw would then crowd the clients into a part of that relation too.
    fn feed_another(&self, relation: usize, variables: &BTreeSet<usize>) -> bool {
        let mut readers: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (target, value) in self.assignments() {
            for source in value.variables() {
                readers.entry(source).or_default().push(target);
            }
        }
        let mut derived = BTreeSet::new();
        let mut pending = Vec::from_iter(variables.iter().copied());
        while let Some(variable) = pending.pop() {
            derived.insert(variable);
            pending.extend(readers.remove(&variable).unwrap_or_default());
        }
        let keys = self.searches().filter(|it| it.relation != relation).flat_map(Search::keys);
        keys.flat_map(Expr::variables).any(|variable| derived.contains(&variable))
    }
}

const NOT_UNIFORM: &str = "is searched by a key that is not drawn uniformly from all its rows";

fn key_variable(search: &Search) -> Result<usize, &'static str> {
    match search.equal[..] {
        _ if search.index.is_none() => Err("is read whole"),
        [Expr::Variable(variable)] => Ok(variable),
        [] => Err("is searched by a range"),
        _ => Err(NOT_UNIFORM),
    }
}

/// Two locks in one table can deadlock, and would do so far more often among fewer rows.
fn locks_two_rows(script: &Script, relation: usize) -> bool {
    let mut locked = None;
    let mut is_redrawn = false;
    for (command, _) in &script.commands {
        let statements = match command {
            Command::Set { variable, .. } => {
                is_redrawn |= locked == Some(*variable);
                continue;
            }
            Command::Query(places) => &script.statements[places.clone()],
            _ => continue,
        };
        for statement in statements {
            let searches = match &statement.operation {
                Operation::Select(select) if select.lock.is_none() => continue,
                operation => operation.searches(),
            };
            for search in searches.into_iter().filter(|search| search.relation == relation) {
                let key = key_variable(search).ok();
                if is_redrawn || locked.is_some() && locked != key {
                    return true;
                }
                locked = key;
            }
        }
    }
    false
}

impl Search {
    fn keys(&self) -> impl Iterator<Item = &Expr> {
        let bounds = [&self.lower, &self.upper].into_iter().filter_map(|bound| match bound {
            Bound::Included(key) | Bound::Excluded(key) => Some(key),
            Bound::Unbounded => None,
        });
        self.equal.iter().chain(bounds)
    }
}

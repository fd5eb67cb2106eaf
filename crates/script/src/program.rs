//! What a benchmark's files compile to.

use std::ops::{Bound, Range};

use flushlab_schema::{Sequence, Table, Value};

use crate::{Expr, Partitioning};

/// What [`compile`](crate::compile) reads.
#[derive(Clone, Debug, Default)]
pub struct Sources<'a> {
    /// Tables that are there before the set-up. They come first in [`Program::tables`] if any file
    /// names one that the set-up does not create itself, and otherwise all are left out.
    pub given_tables: Vec<Table>,
    pub setup: Option<Source<'a>>,
    /// Each with its weight.
    pub scripts: Vec<(Source<'a>, u32)>,
    pub background: Vec<Source<'a>>,
    /// `scale`, and what `pgbench --define` would set.
    pub variables: Vec<(String, Value)>,
    /// Whether variables are sent as parameters, and not put into the statements' text.
    pub binds_parameters: bool,
    /// For the set-up's `random()`.
    pub seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

/// A whole benchmark.
#[derive(Clone, Debug)]
pub struct Program {
    pub tables: Vec<Table>,
    /// What statements name. Each table belongs to one.
    pub relations: Vec<Relation>,
    pub sequences: Vec<Sequence>,
    pub scripts: Vec<Script>,
    pub background: Vec<Script>,
    /// What each variable holds at first. All scripts share one numbering, as they share a client.
    pub variables: Vec<Value>,
    /// The variable that the caller sets to the client's number.
    pub client_id: usize,
}

/// An ordinary table, or a partitioned one.
#[derive(Clone, Debug)]
pub struct Relation {
    pub name: String,
    /// Places in [`Program::tables`]. All have the same columns, and the same indexes in one order.
    /// Range partitions are in ascending order.
    pub tables: Range<usize>,
    pub partitioning: Option<Partitioning>,
}

#[derive(Clone, Debug)]
pub struct Script {
    pub name: String,
    pub weight: u32,
    /// Each with its line, from 1.
    pub commands: Vec<(Command, u32)>,
    pub statements: Vec<Statement>,
}

/// What the client does. Jumps lead forwards, to a place in the commands or to their end.
#[derive(Clone, Debug)]
pub enum Command {
    Set {
        variable: usize,
        value: Expr,
    },
    /// An integer of microseconds. It is never inside a pipeline.
    Sleep(Expr),
    JumpUnless {
        condition: Expr,
        to: usize,
    },
    Jump(usize),
    /// Sends these of the script's statements in one message. There are several after `\;`.
    Query(Range<usize>),
    StartPipeline,
    SyncPipeline,
    EndPipeline,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub line: u32,
    pub operation: Operation,
    /// `\gset` or `\aset`: a variable for each value that the statement returns.
    pub capture: Option<Capture>,
}

#[derive(Clone, Debug)]
pub struct Capture {
    pub variables: Vec<usize>,
    /// `\gset` needs exactly one row. `\aset` takes the last, if there is any.
    pub needs_one_row: bool,
}

#[derive(Clone, Debug)]
pub enum Operation {
    Begin {
        is_repeatable_read: bool,
    },
    Commit,
    Rollback,
    /// Savepoints with the same name have the same number.
    Savepoint(usize),
    Release(usize),
    RollbackTo(usize),
    /// A SELECT without a table. It takes an xid first if it asks for one, and `pg_sleep` sleeps for
    /// `sleep`, a number of seconds.
    Evaluate {
        outputs: Vec<Expr>,
        takes_xid: bool,
        sleep: Option<Expr>,
    },
    Select(Select),
    Insert(Insert),
    Update {
        target: Target,
        assignments: Vec<(usize, Expr)>,
        returning: Vec<Expr>,
    },
    Delete {
        target: Target,
        returning: Vec<Expr>,
    },
}

#[derive(Clone, Debug)]
pub struct Select {
    pub search: Search,
    /// `FOR UPDATE`.
    pub lock: Option<Locking>,
    pub output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locking {
    Wait,
    SkipLocked,
}

#[derive(Clone, Debug)]
pub enum Output {
    /// These, for each row.
    Rows(Vec<Expr>),
    /// One row.
    Aggregates(Vec<Aggregate>),
}

/// A lone `min` or `max` of an index's next column also gives its search an order and a limit of 1.
#[derive(Clone, Debug)]
pub enum Aggregate {
    Count,
    Sum(Expr),
    Min(Expr),
    Max(Expr),
}

/// The rows that an UPDATE or a DELETE changes.
#[derive(Clone, Debug)]
pub struct Target {
    /// `WHERE key = (SELECT …)` or `WHERE key IN (SELECT …)`.
    pub subquery: Option<Subquery>,
    pub search: Search,
}

/// It runs first. Then the search runs once for each distinct value, which `variable` holds.
#[derive(Clone, Debug)]
pub struct Subquery {
    pub select: Box<Select>,
    pub variable: usize,
    /// With `=`, a second row is an error.
    pub is_scalar: bool,
}

/// How a statement finds its rows. The keys' expressions name no column, and give values that can be
/// compared with their columns' as they are stored. A null matches nothing.
#[derive(Clone, Debug)]
pub struct Search {
    pub relation: usize,
    /// A place in the table's indexes, or `None` to read the whole table.
    pub index: Option<usize>,
    /// Values of the index's first columns.
    pub equal: Vec<Expr>,
    /// The range of its next column.
    pub lower: Bound<Expr>,
    pub upper: Bound<Expr>,
    /// The rest of the WHERE clause.
    pub filter: Option<Expr>,
    /// Set if the rows must come in the index's order. Over several partitions, taking them in turn
    /// keeps that order.
    pub order: Option<Direction>,
    pub limit: Option<Expr>,
    /// Whether the index has every column that the statement reads.
    pub is_covered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Ascending,
    Descending,
}

#[derive(Clone, Debug)]
pub struct Insert {
    pub relation: usize,
    /// `INSERT … SELECT … FROM generate_series(first, last)`: the one row is made for each number,
    /// which `variable` holds.
    pub series: Option<Series>,
    /// Each has a cell for every column of the table, with the defaults filled in.
    pub rows: Vec<Vec<Cell>>,
    pub returning: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub variable: usize,
    pub first: Expr,
    pub last: Expr,
}

#[derive(Clone, Debug)]
pub enum Cell {
    Value(Expr),
    /// The next value of this one of [`Program::sequences`].
    Next(usize),
}

impl Operation {
    /// Its own search, and then its subquery's.
    pub(crate) fn searches(&self) -> Vec<&Search> {
        match self {
            Self::Select(select) => vec![&select.search],
            Self::Update { target, .. } | Self::Delete { target, .. } => {
                let inner = target.subquery.iter().map(|subquery| &subquery.select.search);
                [&target.search].into_iter().chain(inner).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Every place where it names a relation.
    pub(crate) fn relations_mut(&mut self) -> Vec<&mut usize> {
        match self {
            Self::Select(select) => vec![&mut select.search.relation],
            Self::Insert(insert) => vec![&mut insert.relation],
            Self::Update { target, .. } | Self::Delete { target, .. } => {
                let inner = target.subquery.iter_mut().map(|it| &mut it.select.search.relation);
                [&mut target.search.relation].into_iter().chain(inner).collect()
            }
            _ => Vec::new(),
        }
    }
}

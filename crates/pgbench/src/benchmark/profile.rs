//! What a program does in a transaction, as far as its text tells.
//!
//! The means count every branch of an `\if`, and one row for each search. They size a run, and never
//! enter a result.

use flushlab_engine::Schema;
use flushlab_platform::Nanos;
use flushlab_schema::Value;
use flushlab_script::{Command, Expr, Insert, Operation, Program, Script, Select};

use super::{shares, target};

/// About the WAL that one change of a row takes besides its columns, and that an index entry does.
const CHANGE_BYTES: f64 = 80.0;
const ENTRY_BYTES: f64 = 64.0;
/// The room of an index entry, on pages that splits have left.
const ENTRY_ROOM: f64 = 28.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    /// The clients' means for a transaction.
    pub statements: f64,
    pub sleep: Nanos,
    pub record_bytes: f64,
    pub added_bytes: f64,
    /// Whether any session changes or locks a row, or takes an xid.
    pub writes: bool,
    pub most_subxids: usize,
    /// The places of the tables that are updated.
    pub updated: Vec<usize>,
    /// Those of the tables that are only inserted into, where no rollback leaves dead rows.
    pub unread: Vec<usize>,
}

fn operations(script: &Script) -> impl Iterator<Item = &Operation> + Clone {
    script.statements.iter().map(|statement| &statement.operation)
}

pub(super) fn writes(script: &Script) -> bool {
    operations(script).any(|operation| {
        matches!(
            operation,
            Operation::Insert(_)
                | Operation::Update { .. }
                | Operation::Delete { .. }
                | Operation::Select(Select { lock: Some(_), .. })
                | Operation::Evaluate { takes_xid: true, .. }
        )
    })
}

impl Profile {
    pub(crate) fn new(program: &Program, schema: &Schema) -> Self {
        let scripts = program.scripts.iter().chain(&program.background);
        let all = scripts.clone().flat_map(operations);
        let tables_of = |relation: usize| program.relations[relation].tables.clone();
        let updates = all.clone().filter(|operation| matches!(operation, Operation::Update { .. }));
        let rolls_back =
            all.clone().any(|it| matches!(it, Operation::Rollback | Operation::RollbackTo(_)));
        let read = Vec::from_iter(all.flat_map(searched).flat_map(tables_of));
        let opens_level =
            |it: &&Operation| matches!(it, Operation::Savepoint(_) | Operation::RollbackTo(_));
        let mut profile = Self {
            writes: scripts.clone().any(writes),
            most_subxids: scripts
                .map(|it| operations(it).filter(opens_level).count())
                .max()
                .unwrap_or(0),
            updated: updates
                .filter_map(target)
                .flat_map(|(_, relation)| tables_of(relation))
                .collect(),
            unread: (0..program.tables.len())
                .filter(|it| !rolls_back && !read.contains(it))
                .collect(),
            ..Self::default()
        };
        for (script, share) in program.scripts.iter().zip(shares(program)) {
            profile.statements += share * script.statements.len() as f64;
            profile.sleep += constant_sleep(script).scaled(share);
            operations(script).for_each(|operation| profile.add(program, schema, operation, share));
        }
        profile
    }

    fn add(&mut self, program: &Program, schema: &Schema, operation: &Operation, share: f64) {
        match operation {
            Operation::Insert(insert) => {
                let table = schema.table(program.relations[insert.relation].tables.start);
                let (rows, indexes) = (share * rows_of(insert), table.indexes.len() as f64);
                self.added_bytes += rows * (table.row_bytes as f64 + indexes * ENTRY_ROOM);
                self.record_bytes += rows * (table.row_bytes as f64 + indexes * ENTRY_BYTES);
            }
            Operation::Update { .. } | Operation::Delete { .. } => {
                self.record_bytes += share * CHANGE_BYTES
            }
            _ => {}
        }
    }
}

/// The relations that an operation reads rows of.
fn searched(operation: &Operation) -> Vec<usize> {
    match operation {
        Operation::Select(select) => vec![select.search.relation],
        Operation::Update { target, .. } | Operation::Delete { target, .. } => {
            let inner = target.subquery.iter().map(|subquery| subquery.select.search.relation);
            inner.chain([target.search.relation]).collect()
        }
        _ => Vec::new(),
    }
}

fn number(expression: &Expr) -> Option<f64> {
    match *expression {
        Expr::Constant(Value::Integer(integer)) => Some(integer as f64),
        Expr::Constant(Value::Float(float)) => Some(float),
        _ => None,
    }
}

fn rows_of(insert: &Insert) -> f64 {
    let length =
        insert.series.as_ref().and_then(|it| Some(number(&it.last)? - number(&it.first)? + 1.0));
    length.unwrap_or(insert.rows.len() as f64).max(0.0)
}

fn constant_sleep(script: &Script) -> Nanos {
    let of_client = script.commands.iter().filter_map(|(command, _)| match command {
        Command::Sleep(micros) => Some(number(micros)? / 1e6),
        _ => None,
    });
    let of_server = operations(script).filter_map(|operation| match operation {
        Operation::Evaluate { sleep: Some(seconds), .. } => number(seconds),
        _ => None,
    });
    Nanos::seconds(1).scaled(of_client.chain(of_server).sum::<f64>().clamp(0.0, 1e6))
}

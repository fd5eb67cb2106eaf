//! The scripts, statement by statement, and what the executor is taken to cost.

use std::io;

use flushlab_cache::TableId;
use flushlab_platform::{Nanos, Platform};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::backend::Backend;
use crate::catalog::{Target, Verb};
use crate::config::{Protocol, Script, Workload};
use crate::page::heap::Row;
use crate::relation::Table::{self, Accounts, Branches, Tellers};
use crate::server::Transfer;

/// The executor's cycles in one prepared TPC-B transaction. Fitted: see `docs/engine.md`.
const TPCB_CYCLES: f64 = 207_300.0;
/// Its cycles for one wait on a row. Measured on PostgreSQL 15: two clients take 16 µs more for each
/// conflict when they update one row than when they update two.
const ROW_WAIT_CYCLES: f64 = 48_000.0;
/// Parsing and planning make a statement this much dearer. Measured on PostgreSQL 18: 1.63 for
/// select-only, and 1.64 for TPC-B.
const SIMPLE_PROTOCOL: f64 = 1.64;
/// A statement's time varies by this much either way, so that clients don't march in step.
const SPREAD: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Statement {
    Begin,
    Select(Table),
    SelectForUpdate(Table),
    Update(Table),
    InsertHistory,
    /// A query of one of the empty tables.
    Touch,
    Savepoint,
    Commit,
}

impl Statement {
    /// Its share of the executor's computing. Assumed, after pgbench's usual per-statement latencies.
    fn weight(self) -> u64 {
        match self {
            Self::Begin | Self::Savepoint => 2,
            Self::Commit => 3,
            Self::Select(_) | Self::InsertHistory | Self::Touch => 5,
            Self::Update(Accounts) | Self::SelectForUpdate(_) => 7,
            Self::Update(_) => 6,
        }
    }

    /// The table whose catalog entries it needs, if any. `touch` chooses among the empty ones.
    pub(crate) fn target(self, touch: impl FnOnce() -> Target) -> Option<Target> {
        let (verb, table) = match self {
            Self::Begin | Self::Savepoint | Self::Commit => return None,
            Self::Touch => return Some(touch()),
            Self::Select(table) | Self::SelectForUpdate(table) => (Verb::Select, table as u32),
            Self::Update(table) => (Verb::Update, table as u32),
            Self::InsertHistory => (Verb::Insert, Branches as u32 + 1),
        };
        Some(Target { verb, table: TableId(table), parent: None })
    }
}

impl Script {
    /// Each statement is one round trip. Scripts without tables have none.
    pub(crate) fn statements(self) -> &'static [Statement] {
        use Statement::*;
        match self {
            Self::TpcbLike => &[
                Begin,
                Update(Accounts),
                Select(Accounts),
                Update(Tellers),
                Update(Branches),
                InsertHistory,
                Commit,
            ],
            Self::SimpleUpdate => {
                &[Begin, Update(Accounts), Select(Accounts), InsertHistory, Commit]
            }
            Self::SelectOnly => &[Select(Accounts)],
            Self::TouchRelations => &[Touch],
            Self::Savepoints => &[
                Begin,
                SelectForUpdate(Accounts),
                Savepoint,
                Update(Tellers),
                Savepoint,
                SelectForUpdate(Accounts),
                Commit,
            ],
            Self::WalAppend | Self::MmapFaults => &[],
        }
    }

    pub(crate) fn has_tables(self) -> bool {
        !self.statements().is_empty()
    }

    pub(crate) fn writes_tables(self) -> bool {
        self.statements().contains(&Statement::Commit)
    }

    fn weight(self) -> u64 {
        self.statements().iter().map(|statement| statement.weight()).sum()
    }
}

/// The computing that stands for the executor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Costs {
    pub per_transaction: Nanos,
    per_weight: Nanos,
    pub per_row_wait: Nanos,
}

impl Costs {
    pub(crate) fn new(workload: &Workload, ghz: f64) -> Self {
        let weight = workload.script.weight();
        let protocol = if workload.protocol == Protocol::Simple { SIMPLE_PROTOCOL } else { 1.0 };
        let cycles = TPCB_CYCLES * protocol * weight as f64 / Script::TpcbLike.weight() as f64;
        let per_transaction = workload.cpu_per_txn.unwrap_or(Nanos((cycles / ghz) as u64));
        let per_weight = per_transaction / weight.max(1);
        let per_row_wait =
            workload.cpu_per_row_wait.unwrap_or(Nanos((ROW_WAIT_CYCLES / ghz) as u64));
        Self { per_transaction, per_weight, per_row_wait }
    }
}

/// Runs one client's statements in its backend. It draws their arguments too, to spare the messages.
pub(crate) struct Executor {
    random: Xoshiro256PlusPlus,
    /// The key in each table.
    keys: [u32; 3],
    delta: i32,
    /// What the history holds in place of the time.
    id: Option<u64>,
}

impl Executor {
    pub(crate) fn new(seed: u64) -> Self {
        Self { random: Xoshiro256PlusPlus::seed_from_u64(seed), keys: [0; 3], delta: 0, id: None }
    }

    /// Draws the next transaction's arguments, uniformly and independently as pgbench does.
    pub(crate) fn draw<P: Platform>(&mut self, backend: &Backend<'_, P>) {
        let schema = &backend.database.plan.schema;
        self.keys = [Accounts, Tellers, Branches]
            .map(|table| self.random.random_range(1..=schema.rows(table)));
        self.delta = self.random.random_range(-5000..=5000);
    }

    /// Takes the next transaction's arguments from the client.
    pub(crate) fn bind(&mut self, transfer: &Transfer) {
        self.keys = [transfer.account, transfer.teller, transfer.branch];
        (self.delta, self.id) = (transfer.delta, Some(transfer.id));
    }

    /// Most of the executor's computing comes before the rows are reached, and the rest after.
    pub(crate) fn execute<P: Platform>(
        &mut self,
        backend: &mut Backend<'_, P>,
        statement: Statement,
    ) -> io::Result<()> {
        let usual = backend.database.plan.costs.per_weight * statement.weight();
        let third = usual.scaled(self.random.random_range(1.0 - SPREAD..1.0 + SPREAD) / 3.0);
        let target =
            statement.target(|| backend.database.plan.catalog.tables.draw(self.random.random()));
        let has_snapshot = target.is_some();
        backend.catalog.begin_statement(target);
        // One snapshot is for binding or planning the statement, and one for running it.
        for thirds_left in [3, 2] {
            backend.catalog.compute(third, thirds_left);
            if has_snapshot {
                backend.take_snapshot();
            }
        }
        self.apply(backend, statement)?;
        if has_snapshot {
            backend.release_snapshot();
        }
        backend.catalog.compute(third, 1);
        backend.catalog.end_statement();
        Ok(())
    }

    fn apply<P: Platform>(
        &self,
        backend: &mut Backend<'_, P>,
        statement: Statement,
    ) -> io::Result<()> {
        let key = |table| self.keys[table as usize];
        match statement {
            Statement::Begin | Statement::Touch => Ok(()),
            Statement::Select(table) => match backend.fetch(table, key(table))?.row.integer(0) {
                found if found == key(table) => Ok(()),
                found => Err(io::Error::other(format!(
                    "the index led from key {} to row {found}",
                    key(table)
                ))),
            },
            Statement::SelectForUpdate(table) => backend.lock_row(table, key(table)),
            Statement::Update(table) => backend.add_to_balance(table, key(table), self.delta),
            Statement::InsertHistory => {
                let columns = [key(Tellers), key(Branches), key(Accounts), self.delta as u32];
                let stamp = self.id.unwrap_or_else(|| P::now().0 / 1000);
                backend.insert_history(&Row::new(&columns, &stamp.to_le_bytes()))
            }
            Statement::Savepoint => {
                backend.savepoint();
                Ok(())
            }
            Statement::Commit => backend.commit(),
        }
    }
}

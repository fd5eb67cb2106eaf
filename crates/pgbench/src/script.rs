//! The scripts, statement by statement.

use std::io;

use flushlab_cache::TableId;
use flushlab_engine::Table::{self, Accounts, Branches, Tellers};
use flushlab_engine::{Backend, Query, Transfer, Verb};
use flushlab_platform::{Mark, Platform};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::config::Script;
use crate::plan::Plan;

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
    /// The table whose catalog entries it needs, if that is one of pgbench's.
    pub(crate) fn query(self) -> Option<Query> {
        let (verb, table) = match self {
            Self::Begin | Self::Savepoint | Self::Commit | Self::Touch => return None,
            Self::Select(table) | Self::SelectForUpdate(table) => (Verb::Select, table as u32),
            Self::Update(table) => (Verb::Update, table as u32),
            Self::InsertHistory => (Verb::Insert, Branches as u32 + 1),
        };
        Some(Query { verb, table: TableId(table), parent: None })
    }
}

impl Script {
    /// Each statement is one round trip. Scripts without tables have none.
    pub(crate) fn statements(self, savepoints: usize) -> Vec<Statement> {
        let mut statements = self.usual_statements().to_vec();
        if self == Self::Savepoints {
            let further = [Statement::Savepoint, Statement::InsertHistory].repeat(savepoints - 2);
            let commit = statements.len() - 1;
            statements.splice(commit..commit, further);
        }
        statements
    }

    pub(crate) fn usual_statements(self) -> &'static [Statement] {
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
            Self::WalAppend => &[],
        }
    }

    /// The tables whose balances change by what the history records.
    pub(crate) fn balanced_tables(self) -> &'static [Table] {
        match self {
            Self::TpcbLike => &[Accounts, Tellers, Branches],
            Self::SimpleUpdate => &[Accounts],
            _ => &[],
        }
    }

    pub(crate) fn has_tables(self) -> bool {
        !self.usual_statements().is_empty()
    }

    pub(crate) fn writes_tables(self) -> bool {
        self.usual_statements().contains(&Statement::Commit)
    }
}

/// Runs one client's statements in its backend. It draws their arguments too, to spare the messages.
pub(crate) struct Executor<'a> {
    plan: &'a Plan,
    random: Xoshiro256PlusPlus,
    /// The key in each table.
    keys: [u32; 3],
    delta: i32,
    /// Stored in the history row's timestamp column, so that the crash checker can find this transfer.
    id: Option<u64>,
}

impl<'a> Executor<'a> {
    pub(crate) fn new(plan: &'a Plan, seed: u64) -> Self {
        Self {
            plan,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            keys: [0; 3],
            delta: 0,
            id: None,
        }
    }

    /// Draws the next transaction's arguments, uniformly and independently as pgbench does.
    pub(crate) fn draw(&mut self) {
        let schema = &self.plan.schema;
        self.keys = [Accounts, Tellers, Branches]
            .map(|table| self.random.random_range(1..=schema.rows(table)));
        self.delta = self.random.random_range(-5000..=5000);
    }

    /// Takes the next transaction's arguments from the client.
    pub(crate) fn bind(&mut self, transfer: &Transfer) {
        self.keys = [transfer.account, transfer.teller, transfer.branch];
        self.delta = transfer.delta;
        self.id = Some(transfer.id);
    }

    /// Runs the statement at `position` of the script. Most of the executor's computing comes before
    /// the rows are reached, and the rest after.
    pub(crate) fn execute<P: Platform>(
        &mut self,
        backend: &mut Backend<'_, P>,
        position: usize,
    ) -> io::Result<()> {
        let (statement, costs) = (self.plan.statements[position], &self.plan.costs);
        if position == 0 {
            P::mark(Mark::TransactionBegins);
            backend.begin_transaction();
        }
        let factor = match costs.spread {
            0.0 => 1.0,
            spread => self.random.random_range(1.0 - spread..1.0 + spread),
        };
        let third = costs.per_statement[position].scaled(factor / 3.0);
        let query = match statement {
            Statement::Touch => Some(self.plan.catalog.draw_query(self.random.random())),
            _ => statement.query(),
        };
        let has_snapshot = query.is_some();
        backend.begin_statement(query);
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
        // A statement outside a transaction block is a transaction.
        if self.plan.statements.len() == 1 { backend.commit() } else { Ok(()) }
    }

    fn apply<P: Platform>(
        &self,
        backend: &mut Backend<'_, P>,
        statement: Statement,
    ) -> io::Result<()> {
        let key = |table| self.keys[table as usize];
        match statement {
            Statement::Begin | Statement::Touch => Ok(()),
            Statement::Select(table) => backend.select(table, key(table)),
            Statement::SelectForUpdate(table) => backend.lock_row(table, key(table)),
            Statement::Update(table) => backend.add_to_balance(table, key(table), self.delta),
            Statement::InsertHistory => {
                let columns = [key(Tellers), key(Branches), key(Accounts), self.delta as u32];
                let stamp = self.id.unwrap_or_else(|| P::now().0 / 1000);
                backend.record_transfer(columns, stamp)
            }
            Statement::Savepoint => {
                backend.savepoint();
                Ok(())
            }
            Statement::Commit => backend.commit(),
        }
    }
}

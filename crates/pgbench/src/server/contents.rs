//! The rows of pgbench's tables, for those who check them.

use std::io;

use flushlab_engine::pgbench::{ACCOUNTS, BRANCHES, HISTORY, TELLERS, balance_column};
use flushlab_engine::{Database, VisibleRow};
use flushlab_platform::Platform;
use serde::{Deserialize, Serialize};

use crate::config::Script;

/// One TPC-B transaction, and the row that it leaves in the history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    /// Its name. The history row stores it in its timestamp column.
    pub id: u64,
    /// The account's key, from 1.
    pub account: u32,
    /// The teller's.
    pub teller: u32,
    /// The branch's.
    pub branch: u32,
    /// What is added to all three balances.
    pub delta: i32,
}

/// The visible rows of all tables, in the order of their pages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    /// The accounts, the tellers and the branches.
    pub balances: [Vec<Balance>; 3],
    /// The history.
    pub history: Vec<Transfer>,
    /// The queue of receipts, if the database has one.
    pub receipts: Option<Vec<Receipt>>,
}

/// One row of a table that has a primary key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Balance {
    /// Its key.
    pub key: u32,
    /// Its balance.
    pub amount: i32,
    /// Whether the index leads from that key to it.
    pub is_indexed: bool,
}

/// A row that one transfer inserts, and a later one deletes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The id of the transfer that inserted it.
    pub transfer: u64,
    /// Whether each index leads to it.
    pub is_indexed: bool,
}

impl Contents {
    /// The database's first tables are pgbench's, and the next holds the receipts.
    pub(crate) fn read<P: Platform>(database: &Database<P>) -> io::Result<Self> {
        let has_receipts = database.schema().tables().len() > HISTORY + 1;
        let mut contents = Self { receipts: has_receipts.then(Vec::new), ..Self::default() };
        database.read_rows(|table, row| contents.add(table, &row))?;
        Ok(contents)
    }

    fn add(&mut self, table: usize, row: &VisibleRow<'_>) {
        let (integer, is_indexed) =
            (|column| row.value(column).as_integer().unwrap_or(0), row.is_indexed);
        match table {
            HISTORY => {
                let [teller, branch, account] = [0, 1, 2].map(|column| integer(column) as u32);
                let (delta, id) = (integer(balance_column(table)) as i32, integer(4) as u64);
                self.history.push(Transfer { id, account, teller, branch, delta });
            }
            ..HISTORY => {
                let (key, amount) = (integer(0) as u32, integer(balance_column(table)) as i32);
                self.balances[table].push(Balance { key, amount, is_indexed });
            }
            _ => self
                .receipts
                .iter_mut()
                .for_each(|all| all.push(Receipt { transfer: integer(0) as u64, is_indexed })),
        }
    }
}

/// Checks that each index leads to every row. After a built-in `script` that ran alone, a lost or
/// doubled update would also show as a row too many or too few, or in a sum.
pub(crate) fn check<P: Platform>(database: &Database<P>, script: Option<Script>) -> io::Result<()> {
    let tables = database.schema().tables();
    let (mut totals, mut unindexed) = (vec![(0, 0); tables.len()], None);
    database.read_rows(|table, row| {
        let amount =
            (script.is_some() && table <= HISTORY).then(|| row.value(balance_column(table)));
        totals[table].0 += 1;
        totals[table].1 += amount.and_then(|it| it.as_integer()).unwrap_or(0);
        unindexed = unindexed.or((!row.is_indexed).then_some(table));
    })?;
    let name = |table: usize| &tables[table].definition.name;
    if let Some(table) = unindexed {
        return Err(io::Error::other(format!(
            "an index of {} does not lead to a row",
            name(table)
        )));
    }
    let balanced: &[usize] = match script {
        Some(Script::TpcbLike) => &[ACCOUNTS, TELLERS, BRANCHES],
        Some(Script::SimpleUpdate) => &[ACCOUNTS],
        Some(Script::SelectOnly | Script::Savepoints) => &[],
        _ => return Ok(()),
    };
    for table in [ACCOUNTS, TELLERS, BRANCHES] {
        let ((rows, sum), history) = (totals[table], totals[HISTORY].1);
        if rows != tables[table].definition.rows.count
            || balanced.contains(&table) && sum != history
        {
            return Err(io::Error::other(format!(
                "{} has {rows} rows whose balances sum to {sum}, and the history sums to {history}",
                name(table)
            )));
        }
    }
    Ok(())
}

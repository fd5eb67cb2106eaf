//! The `cost.*` keys of the executor, which is a stated amount of computing. Their values are in this
//! crate's `costs.toml`.

use flushlab_engine::Table;
use flushlab_engine::conditions::{
    has_several_clients, on_engine, runs_statements, script, writes_tables,
};
use flushlab_platform::Nanos;
use flushlab_settings::condition::is;
use flushlab_settings::{Condition, Key, Section, Settings, section};

use crate::config::{COSTS, Pgbench, Protocol, Script};
use crate::script::Statement;

pub(crate) fn keys() -> Vec<Key> {
    [ExecutorCosts::keys(), Weights::keys()].concat()
}

section! {
    struct ExecutorCosts in "cost.executor" {
        when runs_statements() & on_engine();

        /// The executor's cycles in one prepared TPC-B transaction. Another script takes a share of
        /// them, by the weights of its statements.
        tpcb_cycles: f64 = COSTS, within "0" to "1000000000", when is_automatic();
        /// How many times dearer parsing and planning make a statement.
        simple_protocol: f64 = COSTS, within "0" to "1000",
            when is_automatic() & is("workload.protocol", ["simple"]);
        /// The executor's cycles for one wait on a row.
        row_wait_cycles: f64 = COSTS, within "0" to "1000000000",
            when writes_tables() & has_several_clients() & is("workload.cpu_per_row_wait", ["auto"]);
        /// The part by which a statement's time varies at random, either way.
        spread: f64 = COSTS, within "0" to "1";
    }
}

section! {
    struct Weights in "cost.weight" {
        when runs_statements() & on_engine();

        /// The weight of BEGIN in the executor's computing.
        begin: u64 = COSTS, within "1" to "1000", when writes_tables() | is_automatic();
        /// The weight of SAVEPOINT.
        savepoint: u64 = COSTS, within "1" to "1000", when script("savepoints");
        /// The weight of COMMIT.
        commit: u64 = COSTS, within "1" to "1000", when writes_tables() | is_automatic();
        /// The weight of a SELECT.
        select: u64 = COSTS, within "1" to "1000", when inserts_history() | is_automatic();
        /// The weight of the INSERT into the history.
        insert: u64 = COSTS, within "1" to "1000", when inserts_history() | is_automatic();
        /// The weight of updating or locking an account.
        update_account: u64 = COSTS, within "1" to "1000", when writes_tables() | is_automatic();
        /// The weight of updating a teller or a branch.
        update_small_table: u64 = COSTS, within "1" to "1000",
            when updates_tellers() | is_automatic();
    }
}

/// The executor's computing follows from its cycles, and not from a time that the user gave.
fn is_automatic() -> Condition {
    is("workload.cpu_per_txn", ["auto"])
}

fn inserts_history() -> Condition {
    is("workload.script", ["tpcb-like", "simple-update"])
}

fn updates_tellers() -> Condition {
    is("workload.script", ["tpcb-like", "savepoints"])
}

impl Weights {
    fn of(&self, statement: Statement) -> u64 {
        match statement {
            Statement::Begin => self.begin,
            Statement::Savepoint => self.savepoint,
            Statement::Commit => self.commit,
            Statement::Select(_) | Statement::Touch => self.select,
            Statement::InsertHistory => self.insert,
            Statement::Update(Table::Accounts) | Statement::SelectForUpdate(_) => {
                self.update_account
            }
            Statement::Update(_) => self.update_small_table,
        }
    }

    fn of_script(&self, script: Script) -> u64 {
        script.statements().iter().map(|&statement| self.of(statement)).sum()
    }
}

/// The costs of one run, with the executor's as times.
#[derive(Clone, Debug)]
pub(crate) struct Costs {
    pub per_transaction: Nanos,
    pub per_row_wait: Nanos,
    pub spread: f64,
    per_weight: Nanos,
    weights: Weights,
}

impl Costs {
    pub(crate) fn new(settings: &Settings, script: Script, workload: &Pgbench, ghz: f64) -> Self {
        let (executor, weights) = (ExecutorCosts::read(settings), Weights::read(settings));
        let weight = weights.of_script(script);
        let is_simple = workload.protocol == Protocol::Simple;
        let protocol = if is_simple { executor.simple_protocol } else { 1.0 };
        let cycles = executor.tpcb_cycles * protocol * weight as f64
            / weights.of_script(Script::TpcbLike) as f64;
        let time = |cycles: f64| Nanos((cycles / ghz) as u64);
        let per_transaction = workload.cpu_per_txn.unwrap_or(time(cycles));
        Self {
            per_transaction,
            per_row_wait: workload.cpu_per_row_wait.unwrap_or(time(executor.row_wait_cycles)),
            spread: executor.spread,
            per_weight: per_transaction / weight.max(1),
            weights,
        }
    }

    /// The executor's usual time for a statement.
    pub(crate) fn of(&self, statement: Statement) -> Nanos {
        self.per_weight * self.weights.of(statement)
    }
}

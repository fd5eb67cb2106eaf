//! The computing that stands for the executor and for pgbench.
//!
//! A statement takes its instructions at the machine's rate, its misses in the branch predictor and the
//! second-level cache, and the kernel's work for its two messages. A time that the user gives replaces those three, as they are over
//! a Unix socket. Misses that depend on the other threads are the platform's, given the working set.

mod code;
mod counts;
mod misses;

use code::Code;
use counts::{ConnectionCounts, Instructions};
use flushlab_engine::conditions::{has_several_clients, on_engine, runs_statements, writes_tables};
use flushlab_engine::{CatalogConfig, Connection};
use flushlab_platform::{Bytes, Nanos, WorkingSet};
use flushlab_settings::condition::{is, on};
use flushlab_settings::{CostFile, Key, Section, Settings, section};
use flushlab_workload::Hardware;

use crate::config::{Pgbench, Transport, runs_pgbench_here};
use crate::script::Statement;

static COSTS: CostFile = CostFile::new(include_str!("../../costs.toml"));

pub(crate) fn keys() -> Vec<Key> {
    [ExecutorCosts::keys(), counts::keys()].concat()
}

section! {
    struct ExecutorCosts in "cost.executor" {
        when runs_statements() & on_engine();
        /// The executor's cycles for one wait on a row.
        row_wait_cycles: f64 = COSTS, within "0" to "1000000000",
            when writes_tables() & has_several_clients() & is("workload.cpu_per_row_wait", ["auto"]);
        /// The part by which a statement's time varies at random, either way.
        spread: f64 = COSTS, within "0" to "1";
        /// The cache lines of shared memory that a backend touches for each page of it.
        lines_per_page: f64 = COSTS, within "1" to "64", when on(["sim"]);
        /// The data that a thread of pgbench touches for one statement, with the kernel's.
        client_working_set: Bytes = COSTS, within "0" to "1GiB", when on(["sim"]) & runs_pgbench_here();
    }
}

/// The costs of one run, as times on a core of their own.
#[derive(Clone, Debug)]
pub(crate) struct Costs {
    /// The backend's, for each statement of the script in turn.
    pub per_statement: Vec<Nanos>,
    /// The backend's, over a Unix socket.
    pub per_transaction: Nanos,
    pub per_row_wait: Nanos,
    pub connection: Connection,
    /// pgbench's, over a Unix socket.
    pub client_per_statement: Nanos,
    pub client_per_connection: Nanos,
    /// What the transport adds to a statement on each side.
    pub transport: Nanos,
    pub spread: f64,
    pub backend_data: WorkingSet,
    pub client_data: WorkingSet,
}

impl Costs {
    pub(crate) fn new(
        settings: &Settings,
        statements: &[Statement],
        catalog: &CatalogConfig,
        buffered_tables: Bytes,
        hardware: &Hardware,
    ) -> Self {
        let (workload, executor) = (Pgbench::read(settings), ExecutorCosts::read(settings));
        let (instructions, connection) =
            (Instructions::read(settings), ConnectionCounts::read(settings));
        let messages = hardware.unix_messages;
        let over_tcp = hardware.tcp_messages.saturating_sub(messages);
        let transport = match workload.transport {
            Transport::Unix => Nanos::ZERO,
            Transport::Tcp => over_tcp,
            Transport::Network => over_tcp + hardware.nic_messages,
        };
        let code = Code::new(statements, &instructions, catalog, workload.protocol, hardware);

        let usual = |&statement: &Statement| {
            code.time(instructions.of(statement)) + code.repeats() + messages
        };
        let total = Nanos(statements.iter().map(|statement| usual(statement).0).sum());
        let per_transaction = workload.cpu_per_txn.unwrap_or(total);
        let factor = per_transaction.0 as f64 / total.0.max(1) as f64;
        let computing = per_transaction + transport * statements.len() as u64;
        let start = code.time(connection.backend) + hardware.process_fault * connection.faults;
        let row_wait = executor.row_wait_cycles * hardware.build_slowdown / hardware.ghz;
        Self {
            per_statement: statements
                .iter()
                .map(|it| usual(it).scaled(factor) + transport)
                .collect(),
            per_transaction,
            per_row_wait: workload.cpu_per_row_wait.unwrap_or(Nanos(row_wait as u64)),
            connection: match workload.cpu_per_connection {
                Some(start) => Connection { fork: Nanos::ZERO, start },
                None => Connection {
                    fork: hardware.fork,
                    start: start.saturating_sub(catalog.connection_lookups()),
                },
            },
            client_per_statement: (workload.client_cpu_per_statement)
                .unwrap_or(code.client_time(instructions.client) + messages),
            client_per_connection: (code.client_time(connection.client) + messages + transport)
                * u64::from(catalog.reconnects()),
            transport,
            spread: executor.spread,
            backend_data: code.working_set(computing, buffered_tables, executor.lines_per_page),
            client_data: WorkingSet::private(
                executor.client_working_set,
                executor.client_working_set,
            ),
        }
    }

    /// pgbench's computing before it sends the statement at `position` of the script.
    #[inline]
    pub(crate) fn of_client(&self, position: usize) -> Nanos {
        let connecting = if position == 0 { self.client_per_connection } else { Nanos::ZERO };
        self.client_per_statement + self.transport + connecting
    }
}

impl Instructions {
    fn of(&self, statement: Statement) -> u64 {
        match statement {
            Statement::Begin => self.begin,
            Statement::Savepoint => self.savepoint,
            Statement::Commit => self.commit,
            Statement::Select(_) => self.select,
            Statement::SelectForUpdate(_) => self.select_for_update,
            Statement::Update(_) => self.update,
            Statement::InsertHistory => self.insert,
            Statement::Touch => self.empty_scan,
        }
    }

    /// What the indexes and partitions add to a query of an empty table.
    fn of_relations(&self, catalog: &CatalogConfig) -> u64 {
        match (u64::from(catalog.scanned_partitions()), u64::from(catalog.indexes())) {
            (0, indexes) => indexes * self.index,
            (partitions, 0) => partitions * self.partition,
            (partitions, indexes) => {
                partitions * (self.indexed_partition + (indexes - 1) * self.index)
            }
        }
    }
}

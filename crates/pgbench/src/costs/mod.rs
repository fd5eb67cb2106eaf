//! The computing that stands for the executor and for pgbench.
//!
//! A statement takes its instructions at the machine's rate, its misses in the branch predictor and the
//! second-level cache, and the kernel's work for its two messages. A time that the user gives replaces those three, as they are over
//! a Unix socket. Misses that depend on the other threads are the platform's, given the working set.

mod code;
mod counts;
mod misses;
mod statements;

use code::Code;
use counts::{ConnectionCounts, Instructions};
use flushlab_engine::conditions::{has_several_clients, on_engine, runs_statements, writes_tables};
use flushlab_engine::{CatalogConfig, Connection, Query};
use flushlab_platform::{Bytes, Nanos, WorkingSet};
use flushlab_script::{Command, Program, Script};
use flushlab_settings::condition::{is, on};
use flushlab_settings::{CostFile, Key, Section, Settings, section};
use flushlab_workload::Hardware;
use statements::{Counted, Counter, OperationCounts};

use crate::benchmark::{query, shares};
use crate::config::{Pgbench, Transport, runs_pgbench_here};

static COSTS: CostFile = CostFile::new(include_str!("../../costs.toml"));

pub(crate) fn keys() -> Vec<Key> {
    [ExecutorCosts::keys(), OperationCounts::keys(), counts::keys()].concat()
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
    /// Those of the clients' scripts, and then those of the background scripts.
    pub scripts: Vec<ScriptCosts>,
    /// The backend's mean, over a Unix socket, with one row for each statement.
    pub per_transaction: Nanos,
    /// What `workload.cpu_per_txn` has multiplied the statements' own costs by.
    pub factor: f64,
    /// For a row that a statement's filter rejects.
    pub per_skipped_row: Nanos,
    pub per_row_wait: Nanos,
    pub connection: Connection,
    /// pgbench's, over a Unix socket.
    pub client_per_statement: Nanos,
    pub client_per_connection: Nanos,
    pub spread: f64,
    pub backend_data: WorkingSet,
    pub client_data: WorkingSet,
}

#[derive(Clone, Debug)]
pub(crate) struct ScriptCosts {
    pub statements: Vec<StatementCosts>,
    /// pgbench's computing before each command that starts a message.
    pub of_client: Vec<Nanos>,
    /// The place after the last command that sends anything.
    pub messages_end: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct StatementCosts {
    /// With its first row.
    pub time: Nanos,
    pub per_row: Nanos,
    pub per_partition: Nanos,
    /// What it looks up in the catalog.
    pub query: Option<Query>,
}

impl Costs {
    pub(crate) fn new(
        settings: &Settings,
        program: &Program,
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
        let operations = OperationCounts::read(settings);
        let counter = Counter {
            program,
            statements: &instructions,
            operations: &operations,
            is_prepared: catalog.is_prepared(),
            is_redirected: catalog.touched_relations().is_some(),
        };
        let scripts = || program.scripts.iter().chain(&program.background);
        let counted = Vec::from_iter(scripts().map(|script| counter.script(script)));
        let mean = |of: &dyn Fn(&Counted) -> u64| {
            let sums = counted.iter().map(|script| script.iter().map(of).sum::<u64>() as f64);
            sums.zip(shares(program)).map(|(sum, share)| sum * share).sum::<f64>().round() as u64
        };
        let size = (mean(&|_| 1) as usize, mean(&|it| it.once));
        let code = Code::new(size, &instructions, catalog, workload.protocol, hardware);

        let usual = |it: &Counted| {
            code.time(it.once) + code.repeats() + messages * u64::from(it.starts_message)
        };
        let total = Nanos(mean(&|it| usual(it).0));
        let per_transaction = workload.cpu_per_txn.unwrap_or(total);
        let factor = per_transaction.0 as f64 / total.0.max(1) as f64;
        let computing = per_transaction + transport * mean(&|it| it.starts_message.into());
        let client_work = code.client_time(instructions.client);
        let client_per_statement =
            workload.client_cpu_per_statement.unwrap_or(client_work + messages);
        let of_script = |(script, counted): (&Script, &Vec<Counted>)| {
            let of_statement =
                |(statement, it): (&flushlab_script::Statement, &Counted)| StatementCosts {
                    time: usual(it).scaled(factor) + transport * u64::from(it.starts_message),
                    per_row: code.loop_time(it.per_row),
                    per_partition: code.time(it.per_partition).scaled(factor),
                    query: query(program, &statement.operation),
                };
            let sends = |(command, _): &(Command, u32)| {
                matches!(command, Command::Query(_) | Command::EndPipeline)
            };
            let of_command = |place| {
                client_per_statement + transport + client_work * further_queries(script, place)
            };
            ScriptCosts {
                statements: script.statements.iter().zip(counted).map(of_statement).collect(),
                of_client: (0..script.commands.len()).map(of_command).collect(),
                messages_end: script.commands.iter().rposition(sends).map_or(0, |last| last + 1),
            }
        };
        let start = code.time(connection.backend) + hardware.process_fault * connection.faults;
        let row_wait = executor.row_wait_cycles * hardware.build_slowdown / hardware.ghz;
        Self {
            scripts: scripts().zip(&counted).map(of_script).collect(),
            factor,
            per_skipped_row: code.loop_time(operations.aggregated_row),
            per_transaction,
            per_row_wait: workload.cpu_per_row_wait.unwrap_or(Nanos(row_wait as u64)),
            connection: match workload.cpu_per_connection {
                Some(start) => Connection { fork: Nanos::ZERO, start },
                None => Connection {
                    fork: hardware.fork,
                    start: start.saturating_sub(catalog.connection_lookups()),
                },
            },
            client_per_statement,
            client_per_connection: (code.client_time(connection.client) + messages + transport)
                * u64::from(catalog.reconnects()),
            spread: executor.spread,
            backend_data: code.working_set(computing, buffered_tables, executor.lines_per_page),
            client_data: WorkingSet::private(
                executor.client_working_set,
                executor.client_working_set,
            ),
        }
    }

    pub(crate) fn scale_statements(&mut self, factor: f64) {
        let statements = self.scripts.iter_mut().flat_map(|script| &mut script.statements);
        statements.for_each(|statement| statement.time = statement.time.scaled(factor));
    }
}

/// How many queries share the message of the command at `place` with its first.
fn further_queries(script: &Script, place: usize) -> u64 {
    let mut commands = script.commands[place..].iter().map(|(command, _)| command);
    if !matches!(commands.next(), Some(Command::StartPipeline)) {
        return 0;
    }
    let inside = commands.take_while(|command| !matches!(command, Command::EndPipeline));
    inside.filter(|command| matches!(command, Command::Query(_))).skip(1).count() as u64
}

impl Instructions {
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

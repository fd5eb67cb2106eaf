//! The backend's side of a session: one message's statements, with their computing and snapshots.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use flushlab_engine::{Backend, Error, Result};
use flushlab_platform::{Mark, Nanos, Platform, Semaphore, WaitEvent};
use flushlab_script::{Command, Operation, Script, Statement};
use rand::RngExt;

use super::Session;
use super::operations::Execution;
use super::scope::clock_time;
use crate::costs::StatementCosts;
use crate::plan::Plan;

/// Sleeps that the end of the run cuts short.
pub(crate) struct Sleeper<P: Platform> {
    is_over: AtomicBool,
    alarm: P::Semaphore,
}

impl<P: Platform> Sleeper<P> {
    pub(crate) fn new() -> Self {
        Self { is_over: AtomicBool::new(false), alarm: P::Semaphore::new() }
    }

    pub(crate) fn end(&self) {
        self.is_over.store(true, SeqCst);
        self.alarm.post();
    }

    pub(crate) fn is_over(&self) -> bool {
        self.is_over.load(SeqCst)
    }

    /// Each sleeper that is woken wakes the next.
    pub(crate) fn sleep(&self, event: WaitEvent, time: Nanos) {
        if !self.is_over() && P::waiting(event, || self.alarm.wait_timeout(time)) {
            self.alarm.post();
        }
    }
}

impl Session {
    /// Answers the message that the client has just sent: a query, or a whole pipeline.
    #[inline]
    pub(crate) fn serve<P: Platform>(
        &mut self,
        plan: &Plan,
        backend: &mut Backend<'_, P>,
        sleeper: &Sleeper<P>,
    ) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_sent, true) {
            P::mark(Mark::TransactionBegins);
            backend.begin_transaction();
        }
        let (script, mut is_in_pipeline) = (self.script(plan), false);
        while let Some(command) = self.skip_to_action::<P>(script)? {
            self.next += 1;
            match command {
                Command::Query(statements) => {
                    self.query(plan, script, statements.clone(), backend, sleeper)?
                }
                Command::StartPipeline => is_in_pipeline = true,
                Command::EndPipeline => is_in_pipeline = false,
                _ => {}
            }
            // Statements outside a block form one transaction, up to the next point of synchronisation.
            let synchronises = !is_in_pipeline || matches!(command, Command::SyncPipeline);
            if synchronises && self.is_in_transaction && !self.is_in_block {
                self.is_in_transaction = false;
                backend.commit()?;
            }
            if !is_in_pipeline {
                break;
            }
        }
        if is_in_pipeline && !self.has_failed {
            return Err(io::Error::other(format!(
                "{}: the script ended inside a pipeline",
                script.name
            )));
        }
        Ok(())
    }

    #[inline]
    fn query<P: Platform>(
        &mut self,
        plan: &Plan,
        script: &Script,
        statements: Range<usize>,
        backend: &mut Backend<'_, P>,
        sleeper: &Sleeper<P>,
    ) -> io::Result<()> {
        for place in statements {
            let (statement, costs) =
                (&script.statements[place], &self.costs(plan).statements[place]);
            match self.statement(plan, statement, costs, backend, sleeper) {
                Ok(()) => {}
                Err(Error::Io(error)) => return Err(error),
                Err(Error::Refused(cause)) => {
                    return Err(io::Error::other(format!(
                        "{}:{}: {cause}",
                        script.name, statement.line
                    )));
                }
                Err(Error::Conflict) => {
                    self.has_failed = true;
                    self.next = script.commands.len();
                    return self.abandon(backend);
                }
            }
        }
        Ok(())
    }

    /// Rolls back whatever transaction is open.
    pub(crate) fn abandon<P: Platform>(&mut self, backend: &mut Backend<'_, P>) -> io::Result<()> {
        self.is_in_block = false;
        self.is_in_transaction = false;
        backend.rollback()
    }

    /// Most of the executor's computing comes before the rows are reached, and the rest after.
    #[inline]
    fn statement<P: Platform>(
        &mut self,
        plan: &Plan,
        statement: &Statement,
        costs: &StatementCosts,
        backend: &mut Backend<'_, P>,
        sleeper: &Sleeper<P>,
    ) -> Result<()> {
        if !std::mem::replace(&mut self.is_in_transaction, true) {
            self.variables.transaction_time = clock_time::<P>();
        }
        let random = &mut self.variables.random;
        let factor = match plan.costs.spread {
            0.0 => 1.0,
            spread => random.random_range(1.0 - spread..1.0 + spread),
        };
        let third = costs.time.scaled(factor / 3.0);
        let is_redirected = plan.catalog.touched_relations().is_some();
        let query = if is_redirected {
            Some(plan.catalog.draw_query(random.random()))
        } else {
            costs.query
        };
        let has_snapshot =
            query.is_some() || matches!(statement.operation, Operation::Evaluate { .. });
        backend.begin_statement(query);
        // One snapshot is for binding or planning the statement, and one for running it.
        for thirds_left in [3, 2] {
            backend.catalog.compute(third, thirds_left);
            if has_snapshot {
                backend.take_snapshot();
            }
        }
        let outcome = if is_redirected {
            Ok(())
        } else if has_snapshot {
            Execution::new(plan, costs, &mut self.variables, statement).run(backend, sleeper)
        } else {
            self.control(&statement.operation, backend)
        };
        if has_snapshot {
            backend.release_snapshot();
        }
        backend.catalog.compute(third, 1);
        backend.catalog.end_statement();
        outcome
    }

    /// As in PostgreSQL, a BEGIN inside a block does nothing, and neither does an end outside one.
    #[inline]
    fn control<P: Platform>(
        &mut self,
        operation: &Operation,
        backend: &mut Backend<'_, P>,
    ) -> Result<()> {
        match *operation {
            Operation::Begin { is_repeatable_read } => {
                if !std::mem::replace(&mut self.is_in_block, true) && is_repeatable_read {
                    backend.use_repeatable_read();
                }
            }
            Operation::Commit => {
                self.is_in_block = false;
                self.is_in_transaction = false;
                backend.commit()?;
            }
            Operation::Rollback => self.abandon(backend)?,
            _ if !self.is_in_block => {
                return Err(Error::refused("savepoints exist only after BEGIN"));
            }
            Operation::Savepoint(name) => backend.savepoint(name),
            Operation::Release(name) => backend.release_savepoint(name)?,
            Operation::RollbackTo(name) => backend.rollback_to_savepoint(name)?,
            _ => unreachable!("any other operation takes a snapshot"),
        }
        Ok(())
    }
}

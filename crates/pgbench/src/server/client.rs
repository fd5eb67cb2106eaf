//! A client that chooses its own transactions, and so can tell later which of them survived.

use std::io;

use flushlab_engine::{Activity, Backend, Database, Table, Transfer};
use flushlab_platform::Platform;

use crate::config::Script;
use crate::plan::Plan;
use crate::script::{Executor, Statement};

/// One backend, which runs the statements of a measured run without their round trips.
pub struct Client<'a, P: Platform> {
    backend: Backend<'a, P>,
    executor: Executor<'a>,
    database: &'a Database<P>,
    number: usize,
}

impl<'a, P: Platform> Client<'a, P> {
    pub(super) fn new(
        plan: &'a Plan,
        database: &'a Database<P>,
        number: usize,
    ) -> io::Result<Self> {
        Ok(Self {
            backend: Backend::new(database, number)?,
            executor: Executor::new(plan, P::random()),
            database,
            number,
        })
    }

    /// Its place among the clients, from 0.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Returns once the commit is acknowledged. With `savepoints`, the teller and the history are
    /// changed in sub-transactions. There is no rollback, so after an error the session must end.
    pub fn transfer(&mut self, transfer: &Transfer, savepoints: bool) -> io::Result<()> {
        self.executor.bind(transfer);
        for (position, &statement) in Script::TpcbLike.usual_statements().iter().enumerate() {
            if savepoints
                && matches!(statement, Statement::Update(Table::Tellers) | Statement::InsertHistory)
            {
                self.backend.savepoint();
            }
            self.executor.execute(&mut self.backend, position)?;
        }
        Ok(())
    }

    /// Takes a snapshot and keeps it until the next transfer, as a long query does. Old versions
    /// then stay, so rows leave their pages and the index grows.
    pub fn hold_snapshot(&mut self) {
        self.backend.take_snapshot();
    }

    /// What the whole server has done so far.
    pub fn activity(&self) -> Activity {
        self.database.activity()
    }
}

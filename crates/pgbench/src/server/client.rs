//! A client that chooses its own transactions, and so can tell later which of them survived.

use std::io;

use flushlab_engine::{Activity, Backend, Database};
use flushlab_platform::Platform;

use super::Transfer;
use super::transfers::{Course, values};
use crate::execute::{Session, Sleeper};
use crate::plan::Plan;
use crate::sessions::run_script;

/// One backend, which runs the statements of a measured run without their round trips.
pub struct Client<'a, P: Platform> {
    plan: &'a Plan,
    backend: Backend<'a, P>,
    session: Session,
    sleeper: Sleeper<P>,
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
            plan,
            backend: Backend::new(database, number)?,
            session: Session::new(plan, number, P::random()),
            sleeper: Sleeper::new(),
            database,
            number,
        })
    }

    /// Its place among the clients, from 0.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Runs the plan's script at this place, and says whether it succeeded. A deadlock or a
    /// serialization failure rolls it back. After an error the session must end.
    pub fn run(&mut self, script: usize) -> io::Result<bool> {
        self.session.begin(script);
        self.finish()
    }

    /// Returns once the transfer's end is acknowledged. The plan is [`Plan::of_transfers`].
    pub fn transfer(&mut self, transfer: &Transfer, course: Course) -> io::Result<()> {
        self.session.begin(0);
        self.session.bind(self.plan, &values(transfer, course), transfer.id as i64);
        self.finish()?.then_some(()).ok_or_else(|| io::Error::other("a transfer met a deadlock"))
    }

    fn finish(&mut self) -> io::Result<bool> {
        run_script((self.plan, &self.sleeper), &mut self.backend, &mut self.session, |_, _| {})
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

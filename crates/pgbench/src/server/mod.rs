//! The database without the measuring: created or recovered, read out, and run until it crashes.

mod client;
pub(crate) mod contents;
mod transfers;

use std::io;
use std::sync::Arc;

pub use client::Client;
pub use contents::{Balance, Contents, Receipt, Transfer};
use flushlab_engine::{Database, Recovery, Strategies, VisibleRow, recover};
use flushlab_measure::BACKEND;
use flushlab_platform::{Join, Platform, Volumes};
pub use transfers::Course;

use crate::plan::Plan;

/// An open database. It has no clean shutdown: its threads run until the platform ends them.
///
/// An error in one of them [halts](flushlab_platform::Threads::halt) the platform, as a PANIC
/// stops PostgreSQL. So does a page that can't be read, even during recovery.
pub struct Server<P: Platform> {
    plan: Arc<Plan>,
    database: Arc<Database<P>>,
    vacuum_workers: Vec<P::Join<()>>,
}

impl<P: Platform> Server<P> {
    /// Loads the tables into two empty folders.
    pub fn create(
        plan: Plan,
        strategies: &Strategies<P>,
        volumes: Volumes<P::Directory>,
    ) -> io::Result<Self> {
        let (spec, config, strategies) =
            (plan.server_thread("postmaster", 0), plan.database(), strategies.clone());
        let database =
            P::spawn(spec, move || Database::create(config, &strategies, volumes)).join()?;
        Ok(Self { plan: Arc::new(plan), database: Arc::new(database), vacuum_workers: Vec::new() })
    }

    /// Opens what a crash left in two directories, as [`recover`] does.
    pub fn recover(
        plan: Plan,
        strategies: &Strategies<P>,
        volumes: Volumes<P::Directory>,
    ) -> io::Result<(Self, Recovery)> {
        let (spec, config, strategies) =
            (plan.server_thread("startup", 0), plan.database(), strategies.clone());
        let (database, recovery) =
            P::spawn(spec, move || recover(config, &strategies, volumes)).join()?;
        Ok((
            Self { plan: Arc::new(plan), database: Arc::new(database), vacuum_workers: Vec::new() },
            recovery,
        ))
    }

    /// Reads every row of a plan [of transfers](Plan::of_transfers), as [`read_rows`](Self::read_rows) does.
    pub fn contents(&self) -> io::Result<Contents> {
        Contents::read(&self.database)
    }

    /// Gives `take` every row with its table's place, and changes nothing. Call it while no transaction
    /// or vacuum runs.
    pub fn read_rows(&self, take: impl FnMut(usize, VisibleRow<'_>)) -> io::Result<()> {
        self.database.read_rows(take)
    }

    /// Ends autovacuum, and waits for its workers.
    pub fn stop_vacuum(&mut self) {
        self.database.stop_vacuum();
        self.vacuum_workers.drain(..).for_each(Join::join);
    }

    /// Starts the checkpointer, the two writers and autovacuum, and runs `session` in each client's backend.
    pub fn start(
        &mut self,
        session: impl Fn(&mut Client<'_, P>) -> io::Result<()> + Clone + Send + 'static,
    ) {
        let clients = self.plan.load.clients;
        self.spawn("checkpointer", clients, |database| {
            database.run_checkpointer(&mut drop).map(drop)
        });
        self.spawn("walwriter", clients + 1, Database::run_wal_writer);
        self.spawn("bgwriter", clients + 2, Database::run_background_writer);
        for worker in 0..self.plan.database().vacuum_workers() {
            let run = move |database: &Database<P>| database.run_vacuum_worker(worker).map(drop);
            self.vacuum_workers.push(self.spawn(&format!("autovacuum {worker}"), clients + 2, run));
        }
        for number in 0..clients {
            let (session, plan) = (session.clone(), Arc::clone(&self.plan));
            self.spawn(&format!("{BACKEND} {number}"), number, move |database| {
                session(&mut Client::new(&plan, database, number)?)
            });
        }
    }

    fn spawn(
        &self,
        name: &str,
        index: usize,
        body: impl FnOnce(&Database<P>) -> io::Result<()> + Send + 'static,
    ) -> P::Join<()> {
        let (database, name) = (Arc::clone(&self.database), name.to_owned());
        P::spawn(self.plan.server_thread(&name, index), move || {
            database.enter_process();
            body(&database).unwrap_or_else(|error| P::halt(&format!("{name}: {error}")));
        })
    }
}

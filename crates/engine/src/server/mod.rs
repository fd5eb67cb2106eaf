//! The database without the measuring: created or recovered, read out, and run until it crashes.

mod client;
mod contents;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub use client::{Client, Transfer};
pub use contents::{Balance, Contents};
use flushlab_platform::{Join, Platform, Volumes};
use serde::{Deserialize, Serialize};

use crate::database::Database;
use crate::recovery::{Recovery, recover};
use crate::{Plan, Strategies, checkpointer};

/// An open database. It has no clean shutdown: its threads run until the platform ends them.
///
/// An error in one of them [halts](flushlab_platform::Threads::halt) the platform, as a PANIC
/// stops PostgreSQL. So does a page that can't be read, even during recovery.
pub struct Server<P: Platform>(Arc<Database<P>>);

/// What a server has done in the background since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Activity {
    /// Checkpoints completed, without the one that ends recovery.
    pub checkpoints: u64,
    /// Whether one is under way.
    pub is_checkpointing: bool,
    /// Old segments that were given a new place in the log.
    pub segments_recycled: u64,
    /// Segments made from nothing.
    pub segments_created: u64,
    /// Dirty pages written to free their buffers, by backends or the background writer.
    pub pages_evicted: u64,
    /// The LSN up to which the log was flushed.
    pub wal_flushed: u64,
    /// The LSN up to which records had been inserted just after that.
    pub wal_inserted: u64,
}

impl<P: Platform> Server<P> {
    /// Loads the tables into two empty folders.
    pub fn create(
        plan: Plan,
        strategies: &Strategies<P>,
        volumes: Volumes<P::Directory>,
    ) -> io::Result<Self> {
        let (spec, strategies) = (plan.server_thread("postmaster", 0), strategies.clone());
        let database =
            P::spawn(spec, move || Database::create(plan, &strategies, volumes)).join()?;
        Ok(Self(Arc::new(database)))
    }

    /// Opens what a crash left in two folders. Unlogged tables go back to how they were loaded.
    ///
    /// A damaged control file, a [damaged log](flushlab_wal::Damage), another format and another
    /// size of tables are refused before anything is changed.
    pub fn recover(
        plan: Plan,
        strategies: &Strategies<P>,
        volumes: Volumes<P::Directory>,
    ) -> io::Result<(Self, Recovery)> {
        let (spec, strategies) = (plan.server_thread("startup", 0), strategies.clone());
        let (database, recovery) =
            P::spawn(spec, move || recover(plan, &strategies, volumes)).join()?;
        Ok((Self(Arc::new(database)), recovery))
    }

    /// Reads every row, and changes nothing. Call it before [`start`](Self::start).
    pub fn contents(&self) -> io::Result<Contents> {
        contents::read(&self.0)
    }

    /// Starts the checkpointer and the two writers, and runs `session` in each client's backend.
    pub fn start(
        &self,
        session: impl Fn(&mut Client<'_, P>) -> io::Result<()> + Clone + Send + 'static,
    ) {
        let clients = self.0.plan.workload.clients;
        self.spawn("checkpointer", clients, |database| checkpointer::run(database, None).map(drop));
        self.spawn("walwriter", clients + 1, |database| database.wal.run_writer());
        self.spawn("bgwriter", clients + 2, |database| {
            database.cleaner.run(&database.pool, &database.wal)
        });
        for number in 0..clients {
            let session = session.clone();
            self.spawn(&format!("backend {number}"), number, move |database| {
                session(&mut Client::new(database, number)?)
            });
        }
    }

    fn spawn(
        &self,
        name: &str,
        index: usize,
        body: impl FnOnce(&Database<P>) -> io::Result<()> + Send + 'static,
    ) {
        let (database, name) = (Arc::clone(&self.0), name.to_owned());
        P::spawn(database.plan.server_thread(&name, index), move || {
            body(&database).unwrap_or_else(|error| P::halt(&format!("{name}: {error}")));
        });
    }
}

impl Activity {
    fn of<P: Platform>(database: &Database<P>) -> Self {
        let (wal, pool) = (database.wal.counters(), &database.pool);
        let checkpoints = database.checkpoints.finished.load(Relaxed);
        Self {
            wal_flushed: database.wal.flushed().0,
            wal_inserted: database.wal.inserted().0,
            checkpoints,
            is_checkpointing: database.checkpoints.started.load(Relaxed) > checkpoints,
            segments_recycled: wal.segments_recycled,
            segments_created: wal.segments_created,
            pages_evicted: pool.evicted_dirty.load(Relaxed) + pool.cleaned.load(Relaxed),
        }
    }
}

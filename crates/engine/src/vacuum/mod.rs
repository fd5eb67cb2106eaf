//! Autovacuum: workers that start in turn, and vacuum the tables that have passed their thresholds.
//!
//! Omitted: freezing, since xids don't wrap around here; ANALYZE; cutting empty pages off a table's
//! end; and further passes over the indexes when the list of dead rows outgrows its memory.

mod config;
mod table;
mod throttle;

use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

pub(crate) use config::VacuumConfig;
use flushlab_platform::{Nanos, Platform, Semaphore, WaitEvent};
use flushlab_settings::Section;
pub(crate) use throttle::Throttle;

use crate::backend::Backend;
use crate::config::Config;
use crate::database::Database;
use crate::events;
use crate::maps::Statistics;
use crate::redo::Receipts;
use crate::schema::TableDescriptor;

/// What the workers share.
pub(crate) struct Autovacuum<P: Platform> {
    config: VacuumConfig,
    shrink: u64,
    /// When the last start that a worker has taken on is due, counted from the server's start.
    last_start: AtomicU64,
    /// How many workers are vacuuming.
    active: AtomicU32,
    stopping: AtomicBool,
    wake_up: P::Semaphore,
    pub finished: AtomicU64,
    pub pages: AtomicU64,
}

impl<P: Platform> Autovacuum<P> {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            config: VacuumConfig::read(&config.settings),
            shrink: config.shrink,
            last_start: AtomicU64::new(0),
            active: AtomicU32::new(0),
            stopping: AtomicBool::new(false),
            wake_up: P::Semaphore::new(),
            finished: AtomicU64::new(0),
            pages: AtomicU64::new(0),
        }
    }

    /// Ends the workers. A vacuum that is under way is abandoned.
    pub(crate) fn stop(&self) {
        self.stopping.store(true, SeqCst);
        (0..self.config.max_workers).for_each(|_| self.wake_up.post());
    }

    /// Whether a table that is only inserted into is ever vacuumed.
    #[inline]
    pub(crate) fn visits_after_inserts(&self, table: &TableDescriptor) -> bool {
        self.config.auto
            && self.insert_threshold(table).is_some()
            && !table.definition.vacuum.is_disabled
    }

    fn insert_threshold(&self, table: &TableDescriptor) -> Option<u64> {
        match table.definition.vacuum.insert_threshold {
            Some(own) => own.try_into().ok(),
            None => self.config.after_inserts.then_some(self.config.insert_threshold),
        }
    }

    /// It also refreshes the table's count of rows, as ANALYZE would.
    fn is_due(&self, table: &TableDescriptor, statistics: &Statistics) -> bool {
        let (own, server) = (&table.definition.vacuum, &self.config);
        let rows = statistics.counted.swap(statistics.live.load(Relaxed), Relaxed) as f64;
        let limit =
            |threshold: u64, factor: f64| threshold as f64 / self.shrink as f64 + factor * rows;
        let dead_limit = limit(
            own.threshold.unwrap_or(server.threshold),
            own.scale_factor.unwrap_or(server.scale_factor),
        );
        let insert_factor = own.insert_scale_factor.unwrap_or(server.insert_scale_factor);
        let insert_limit = self.insert_threshold(table).map(|it| limit(it, insert_factor));
        statistics.dead.load(Relaxed) as f64 > dead_limit
            || insert_limit
                .is_some_and(|it| statistics.inserted_since_vacuum.load(Relaxed) as f64 > it)
    }

    /// Returns `false` if the worker is to stop.
    fn sleep(&self, event: WaitEvent, time: Nanos) -> bool {
        if !self.stopping.load(SeqCst) {
            P::waiting(event, || self.wake_up.wait_timeout(time));
        }
        !self.stopping.load(SeqCst)
    }

    /// Takes on the next start, which is `now` if all workers have been busy past it.
    fn next_start(&self, now: Nanos) -> Nanos {
        let after = |last: u64| (Nanos(last) + self.config.naptime / self.shrink).max(now);
        after(self.last_start.update(Relaxed, Relaxed, |last| after(last).0))
    }
}

/// The thread of one worker. It returns its account of what it logged.
pub(crate) fn run<P: Platform>(database: &Database<P>, worker: usize) -> io::Result<Receipts> {
    let (vacuum, began) = (&database.vacuum, P::now());
    let mut backend = Backend::unmetered(database, database.config.backends + worker)?;
    loop {
        let now = P::now() - began;
        if !vacuum.sleep(events::AUTOVACUUM_MAIN, vacuum.next_start(now) - now) {
            return Ok(backend.into_receipts());
        }
        let tables = database.config.schema.tables().iter();
        for table in tables.filter(|table| !table.definition.vacuum.is_disabled) {
            let statistics = &database.maps.of(table).statistics;
            if statistics.is_claimed.swap(true, SeqCst) {
                continue;
            }
            if vacuum.is_due(table, statistics) {
                vacuum.active.fetch_add(1, Relaxed);
                let has_finished = backend.vacuum_table(table, &mut Throttle::new(database))?;
                vacuum.active.fetch_sub(1, Relaxed);
                vacuum.finished.fetch_add(has_finished.into(), Relaxed);
            }
            statistics.is_claimed.store(false, SeqCst);
        }
    }
}

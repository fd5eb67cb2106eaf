//! Rough guesses at the time and memory that a run will take of its host. They never enter a result.

use flushlab_engine::{PAGE_SIZE, TableDescriptor, Verify};
use flushlab_platform::{Bytes, Nanos};
use flushlab_workload::Clock;

use super::{EarlyEnd, Plan, Settling};
use crate::config::Script;

const PAGE: f64 = PAGE_SIZE as f64;
/// The program itself, and each client's stacks and buffers.
const FIXED_MEMORY: f64 = 64e6;
const CLIENT_MEMORY: f64 = 128e3;
/// What loading takes for a row that it has to pass over, and how many it passes in a second.
const LOADED_ROW_MEMORY: u64 = 80;
const LOADED_ROW_RATE: f64 = 2e6;
/// The simulator's bookkeeping for a cached file, as a part of its size.
const PAGE_CACHE_OVERHEAD: f64 = 0.015;

/// The seconds of a server core of today for each statement that is expected: alone, and more for each
/// root of a client. They allow for the contention that the expected pace leaves out.
const SIMULATED_STATEMENT: (f64, f64) = (1.7e-6, 0.13e-6);
/// Likewise for a page that is read into the pool.
const SIMULATED_READ: f64 = 5e-6;
/// The relative spread of a read's time where it waits for no device.
const CLOSED_LOOP_SPREAD: f64 = 0.3;
/// The bytes a second at which catalog caches are built.
const CATALOG_RATE: f64 = 2e9;
/// Setting a simulated machine up, in seconds.
const SIMULATED_START: f64 = 0.01;
/// The bytes a second at which a real run's tables and log are first written.
const LOADING_RATE: f64 = 300e6;

impl Plan {
    /// Roughly how long the host will take over the run.
    pub(crate) fn expected_wall_time(&self) -> Nanos {
        let seconds = match self.hardware.clock {
            Clock::Simulated => {
                let statements = self.profile.statements.max(1.0);
                let (alone, crowd) = SIMULATED_STATEMENT;
                let statement = alone + crowd * (self.load.clients as f64).sqrt();
                let reads =
                    if self.evicts() { self.expected_effort() } else { self.pool_used() / PAGE };
                let catalog = self.catalog.expected_memory(self.load.clients, 0.0).0 as f64;
                SIMULATED_START
                    + catalog / CATALOG_RATE
                    + self.expected_effort() * statements * statement
                    + reads * SIMULATED_READ
            }
            Clock::Real => {
                self.expected_disk_space().0 as f64 / LOADING_RATE
                    + self.expected_effort() / self.pace.transactions
            }
        };
        Nanos::seconds(1).scaled(seconds + self.schema.rows_to_load() as f64 / LOADED_ROW_RATE)
    }

    /// Roughly the most of the host's memory that the run will hold.
    pub fn expected_memory(&self) -> Bytes {
        match self.hardware.clock {
            Clock::Simulated => self.expected_simulator_memory(),
            Clock::Real => self.expected_real_memory(),
        }
    }

    /// The time with the warm-up, if the run is not cut short.
    pub(super) fn expected_time(&self) -> Nanos {
        Nanos(self.run.warmup.0.saturating_add(self.measured_time(self.pace).0))
    }

    /// The transactions with the warm-up, if the run is not cut short.
    pub(super) fn expected_transactions(&self) -> f64 {
        self.expected_time().as_seconds() * self.pace.transactions
    }

    /// The transactions that will really be run, given that a steady stretch may stand for the rest.
    pub(super) fn expected_effort(&self) -> f64 {
        let transactions_in = |time: Nanos| time.as_seconds() * self.pace.transactions;
        let measured = match self.early_end() {
            Some(EarlyEnd::AfterCycles) => {
                let cycle = self.pace.cycle.map_or(f64::MAX, transactions_in);
                (self.turnover() + self.run.budget / 2) as f64
                    + cycle * (self.shrinking.cycles + 3) as f64
            }
            Some(EarlyEnd::Within(precision)) => {
                let Settling { time, transactions } = self.settling();
                let is_open = self.load.open_loop_rate().is_some();
                let spread = if is_open || self.evicts() { 1.0 } else { CLOSED_LOOP_SPREAD };
                let samples = || self.schedule().map_or(Nanos::ZERO, |it| it.sample_interval());
                let step = transactions_in(self.batch_step().unwrap_or_else(samples));
                let batch = step.max(self.batch_size() as f64);
                transactions_in(time).max(transactions as f64).max(4.0 * batch)
                    + (2.0 * spread / precision).powi(2).max(batch * Self::FEWEST_BATCHES as f64)
            }
            None => f64::MAX,
        };
        self.expected_transactions().min(transactions_in(self.run.warmup) + measured)
    }

    /// The simulator holds the pool, every page that was written, and what it does not discard.
    fn expected_simulator_memory(&self) -> Bytes {
        let is_written = self.evicts() || self.pace.cycle.is_some();
        let written = self.touched(1.0) * f64::from(self.profile.writes && is_written);
        let is_read =
            |table: &TableDescriptor| table.definition.rows.count > 0 || !table.indexes.is_empty();
        let keeps_inserts =
            self.script == Script::Custom && self.schema.tables().iter().any(is_read);
        let kept = match self.discards_writes() {
            true => self.inserted() * f64::from(keeps_inserts),
            false => self.inserted() + self.retained_log(),
        };
        let bookkeeping = self.schema.initial_bytes() as f64 * PAGE_CACHE_OVERHEAD;
        self.expected_real_memory() + Bytes((written + kept + bookkeeping) as u64)
    }

    /// A real run holds only the pool, and the replayed tables if it checks them.
    fn expected_real_memory(&self) -> Bytes {
        let pool = self.pool_used() * 1.05;
        let replayed =
            if self.verify == Verify::Replay { self.touched(2.0) + self.inserted() } else { 0.0 };
        let per_client = CLIENT_MEMORY + self.appended_bytes();
        let ring = self.wal.buffers.unwrap_or_default();
        let catalog = self.catalog.expected_memory(self.load.clients, self.expected_effort());
        catalog
            + Bytes(self.schema.rows_to_load() * LOADED_ROW_MEMORY)
            + ring
            + Bytes((FIXED_MEMORY + per_client * self.load.clients as f64 + pool + replayed) as u64)
    }

    fn pool_used(&self) -> f64 {
        let tables = if self.buffers.prewarm {
            self.schema.initial_bytes() as f64
        } else {
            self.touched(2.0)
        };
        (tables + self.inserted()).min(self.pool_size().0 as f64)
    }

    pub(super) fn expected_disk_space(&self) -> Bytes {
        let preallocated = self.checkpoint.min_wal_size.min(self.checkpoint.max_wal_size).0 as f64;
        Bytes(
            self.schema.initial_bytes()
                + (self.inserted() + self.retained_log().max(preallocated)) as u64,
        )
    }

    /// The bytes of the tables that are visited, at `pages` random pages a transaction.
    fn touched(&self, pages: f64) -> f64 {
        (self.expected_effort() * pages * PAGE).min(self.schema.initial_bytes() as f64)
    }

    fn inserted(&self) -> f64 {
        self.expected_effort() * self.profile.added_bytes
    }

    fn appended_bytes(&self) -> f64 {
        if self.script == Script::WalAppend { self.record_size.0 as f64 } else { 0.0 }
    }

    fn retained_log(&self) -> f64 {
        let images = if self.logs_pages() {
            self.expected_effort().min(self.turnover() as f64 * 1.5) * 2.0 * PAGE
        } else {
            0.0
        };
        let all = self.expected_effort() * self.record_bytes() + images;
        // Checkpoints can't always keep up, so the limit is overshot.
        if self.verify == Verify::Replay {
            all
        } else {
            all.min(self.checkpoint.max_wal_size.0 as f64 * 1.25)
        }
    }
}

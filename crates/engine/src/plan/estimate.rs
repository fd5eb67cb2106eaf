//! Rough guesses at what a run will take, made before it starts. They size the run and never enter
//! a result. They ignore the strategies, so that variants are shrunk alike, except for whether
//! commits wait for a slow device.

use flushlab_platform::{Bytes, Nanos};

use super::{Clock, Plan};
use crate::config::{Script, Verify};
use crate::page::PAGE_SIZE;

const ROUND_TRIP: Nanos = Nanos::micros(15);
const FLUSH: Nanos = Nanos::micros(30);
/// What a statement, or a transaction without one, takes of a busy core besides the executor.
const OVERHEAD: Nanos = Nanos::micros(12);
/// The log of one pgbench transaction, without images.
const RECORDS: f64 = 500.0;
const PAGE: f64 = PAGE_SIZE as f64;
/// The program itself, and each client's stacks and buffers.
const FIXED_MEMORY: f64 = 64e6;
const CLIENT_MEMORY: f64 = 128e3;
/// The simulator's bookkeeping for a cached file, as a part of its size.
const PAGE_CACHE_OVERHEAD: f64 = 0.015;

/// What simulating a statement takes of a server core of today, and what each root of a client adds.
const SIMULATED_STATEMENT: (f64, f64) = (1.5e-6, 0.8e-6);
/// Setting a simulated machine up, in seconds.
const SIMULATED_START: f64 = 0.01;
/// The bytes a second at which a real run's tables and log are first written.
const LOADING_RATE: f64 = 300e6;

impl Plan {
    /// Roughly how long the host will take over the run.
    pub fn expected_wall_time(&self) -> Nanos {
        let seconds = match self.room.clock {
            Clock::Simulated => {
                let statements = self.workload.script.statements().len().max(1) as f64;
                let (alone, crowd) = SIMULATED_STATEMENT;
                let statement = alone + crowd * (self.workload.clients as f64).sqrt();
                SIMULATED_START + self.expected_effort() * statements * statement
            }
            Clock::Real => {
                self.expected_disk_space().0 as f64 / LOADING_RATE
                    + self.expected_effort() / self.expected_rate()
            }
        };
        Nanos::seconds(1).scaled(seconds)
    }

    /// Roughly the most of the host's memory that the run will hold.
    pub fn expected_memory(&self) -> Bytes {
        match self.room.clock {
            Clock::Simulated => self.expected_simulator_memory(),
            Clock::Real => self.expected_real_memory(),
        }
    }

    /// Transactions a second.
    pub(super) fn expected_rate(&self) -> f64 {
        let (executor, statements) =
            (self.costs.per_transaction, self.workload.script.statements().len() as u64);
        let executor = executor + self.catalog.expected_connection_time();
        let (latency, on_core) = (
            executor + ROUND_TRIP * statements + self.flush(),
            executor.scaled(self.room.loaded_slowdown) + OVERHEAD * statements.max(1),
        );
        (self.workload.clients as f64 / latency.as_seconds())
            .min(f64::from(self.server_cores()) / on_core.as_seconds())
            .min(self.rate().unwrap_or(f64::MAX))
    }

    fn flush(&self) -> Nanos {
        let waits = self.workload.logged && self.wal.synchronous_commit && self.wal.fsync;
        if waits { FLUSH.max(self.room.durable_write) } else { FLUSH }
    }

    /// The time with the warm-up, if the run is not cut short.
    pub(super) fn expected_time(&self) -> Nanos {
        let by_count = |count| Nanos::seconds(1).scaled(count as f64 / self.expected_rate());
        Nanos(
            self.run
                .warmup
                .0
                .saturating_add(self.run.transactions.map_or(self.run.duration, by_count).0),
        )
    }

    /// The transactions with the warm-up, if the run is not cut short.
    pub(super) fn expected_transactions(&self) -> f64 {
        self.expected_time().as_seconds() * self.expected_rate()
    }

    /// The transactions that will really be run, given that whole cycles may stand for the rest.
    pub(super) fn expected_effort(&self) -> f64 {
        let by_time = self.checkpoint.timeout.as_seconds() * self.expected_rate();
        let cycle = by_time.min(self.checkpoint.max_wal_size.0 as f64 / self.record_bytes());
        let cut_short = self.run.warmup.as_seconds() * self.expected_rate()
            + (self.turnover() + self.run.budget) as f64
            + cycle * (self.run.cycles + 2) as f64;
        self.expected_transactions().min(if self.may_extrapolate() { cut_short } else { f64::MAX })
    }

    /// The simulator holds the pool, every page that was written, and the retained log.
    pub(super) fn expected_simulator_memory(&self) -> Bytes {
        let written = if self.workload.script.writes_tables() {
            self.touched(1.0) + self.history()
        } else {
            0.0
        };
        let bookkeeping = self.schema.initial_bytes() as f64 * PAGE_CACHE_OVERHEAD;
        self.expected_real_memory() + Bytes((written + self.retained_log() + bookkeeping) as u64)
    }

    /// A real run holds only the pool, and the replayed tables if it checks them.
    pub(super) fn expected_real_memory(&self) -> Bytes {
        let tables = if self.buffers.prewarm {
            self.schema.initial_bytes() as f64
        } else {
            self.touched(2.0)
        };
        let pool = (tables + self.history()).min(self.pool_size().0 as f64) * 1.05;
        let replayed =
            if self.verify == Verify::Replay { self.touched(2.0) + self.history() } else { 0.0 };
        let per_client = CLIENT_MEMORY + self.appended_bytes();
        let ring = self.wal.buffers.unwrap_or_default();
        let catalog = self.catalog.expected_memory(self.workload.clients, self.expected_effort());
        catalog
            + ring
            + Bytes(
                (FIXED_MEMORY + per_client * self.workload.clients as f64 + pool + replayed) as u64,
            )
    }

    pub(super) fn expected_disk_space(&self) -> Bytes {
        let preallocated = self.checkpoint.min_wal_size.min(self.checkpoint.max_wal_size).0 as f64;
        Bytes(
            self.schema.initial_bytes()
                + (self.history() + self.retained_log().max(preallocated)) as u64,
        )
    }

    /// The bytes of the tables that are visited, at `pages` random pages a transaction.
    fn touched(&self, pages: f64) -> f64 {
        (self.expected_effort() * pages * PAGE).min(self.schema.initial_bytes() as f64)
    }

    fn history(&self) -> f64 {
        if self.workload.script.writes_tables() { self.expected_effort() * 52.0 } else { 0.0 }
    }

    fn appended_bytes(&self) -> f64 {
        if self.workload.script == Script::WalAppend {
            self.workload.record_size.0 as f64
        } else {
            0.0
        }
    }

    fn record_bytes(&self) -> f64 {
        if self.workload.script.writes_tables() { RECORDS } else { self.appended_bytes() + 24.0 }
    }

    /// The log of one cycle that is ended by time, without index pages' images.
    pub(super) fn expected_cycle_log(&self) -> Bytes {
        let transactions = self.checkpoint.timeout.as_seconds() * self.expected_rate();
        let has_images = self.images.full_page_writes && self.workload.script.writes_tables();
        let images = if has_images { transactions.min(self.turnover() as f64 / 3.0) } else { 0.0 };
        Bytes((transactions * self.record_bytes() + images * PAGE) as u64)
    }

    fn retained_log(&self) -> f64 {
        let logs_pages = self.workload.script.writes_tables() && self.workload.logged;
        let images = if logs_pages {
            self.expected_effort().min(self.turnover() as f64 * 2.0) * 2.0 * PAGE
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

//! Whether a run may end before its duration, and what has to pass first.

use std::ops::Range;

use flushlab_engine::TableState;
use flushlab_settings::{Bytes, Nanos};
use flushlab_workload::Clock;

use super::Plan;
use crate::config::Script;

/// What `run.precision = "auto"` is for a shrunk run.
const PRECISION: f64 = 0.01;
/// A batch has so many transactions of each client, and so many in all.
const BATCH_PER_CLIENT: u64 = 16;
const SMALLEST_BATCH: u64 = 1000;
const SHORTEST_STEP: Nanos = Nanos::millis(20);
/// Threads that start with a processor to each client take this long to drift apart.
pub(super) const DRIFT_TIME: Nanos = Nanos::millis(500);

/// When a steady stretch may stand for the rest of a run.
#[derive(Clone, Copy)]
pub(crate) enum EarlyEnd {
    /// After `run.cycles` checkpoint cycles.
    AfterCycles,
    /// When its margin is this small.
    Within(f64),
}

/// What has to pass, from the start of the measurement, before a run that only reads is steady.
pub(crate) struct Settling {
    pub time: Nanos,
    pub transactions: u64,
}

impl Plan {
    pub(crate) const FEWEST_BATCHES: usize = 10;

    pub(crate) fn early_end(&self) -> Option<EarlyEnd> {
        if self.run.transactions.is_some() || self.hardware.may_fill {
            None
        } else if self.only_reads() && self.hardware.clock == Clock::Simulated {
            let precision = self.shrinking.precision.or((self.shrink > 1).then_some(PRECISION));
            precision.filter(|&precision| precision > 0.0).map(EarlyEnd::Within)
        } else {
            (self.shrink > 1).then_some(EarlyEnd::AfterCycles)
        }
    }

    /// A reader of tables that are not fresh sets hint bits. The catalog caches of `touch-relations`
    /// may grow for the whole run, which its throughput hardly shows.
    fn only_reads(&self) -> bool {
        let is_fresh = self.tables.table_state == TableState::Fresh;
        self.script == Script::SelectOnly
            && self.program.background.is_empty()
            && is_fresh
            && !self.catalog.has_ddl()
    }

    pub(crate) fn settling(&self) -> Settling {
        let tables = Bytes(self.schema.initial_bytes());
        let is_cached = self.hardware.memory.is_none_or(|memory| tables < memory / self.shrink / 2);
        // A first visit may cost a hundred later ones, so the 2% that one turnover leaves would show.
        let pool = match (self.evicts(), is_cached) {
            (false, _) if self.buffers.prewarm => 0,
            (true, true) => (2 * self.turnover()).min(4 * self.pool_pages() as u64),
            _ => 2 * self.turnover(),
        };
        let catalog = 4.0 * self.catalog.transactions_to_settle(self.load.clients);
        let placement = self.batch_size() * 5 * u64::from(self.shares_cores());
        Settling {
            time: (DRIFT_TIME * 2 * u64::from(self.drifts())).saturating_sub(self.run.warmup),
            transactions: pool.max(catalog as u64).max(placement),
        }
    }

    /// Threads that share cores stay in one placement for tenths of a second, and placements differ
    /// in throughput. So there the steady stretch is no shorter than a run that is shrunk to its budget.
    pub(crate) fn batch_size(&self) -> u64 {
        let placement =
            self.run.budget / Self::FEWEST_BATCHES as u64 * u64::from(self.shares_cores());
        SMALLEST_BATCH.max(BATCH_PER_CLIENT * self.load.clients as u64).max(placement)
    }

    /// How often the observer looks besides its samples, if at all. It is a thread like any other, so
    /// waking it often would disturb the others' placement.
    pub(crate) fn batch_step(&self) -> Option<Nanos> {
        let batch = Nanos::seconds(1).scaled(self.batch_size() as f64 / self.pace.transactions);
        let step = batch.max(SHORTEST_STEP);
        (step * 4 <= self.schedule().ok()?.sample_interval()).then_some(step)
    }

    fn shares_cores(&self) -> bool {
        let threads = self.load.clients + self.client_threads();
        !self.server_affinity.is_pinned() && threads > self.server_cores() as usize
    }

    /// With as many busy clients as a socket has processors, each client and its backend start with
    /// a processor to themselves. Where the pool evicts, they drift into queueing behind each other.
    pub(super) fn drifts(&self) -> bool {
        self.has_processor_per_client() && self.evicts()
    }

    /// After this many transactions, 98% of the large tables' pages have had their first visit.
    pub(crate) fn turnover(&self) -> u64 {
        4 * self.large_heap_pages()
    }

    /// Whether fresh pages shed their second row during these transactions, counted from the start.
    ///
    /// Each row's first update leaves a line pointer behind, and about thirty of them fill the room
    /// that the first row to leave made. The moves log index pages, and never come again.
    pub(crate) fn is_aging_during(&self, transactions: Range<u64>) -> bool {
        let pages = self.large_heap_pages();
        let updates = self
            .updated_tables()
            .any(|table| table.is_shrunk && table.definition.fill_factor == 100);
        let is_fresh = self.tables.table_state != TableState::Aged;
        updates && is_fresh && transactions.start < 65 * pages && transactions.end > 20 * pages
    }

    /// Whether a steady stretch of cycles has half of what `run.shrink = "auto"` aims at.
    pub(crate) fn is_long_enough(&self, time: Nanos, transactions: u64) -> bool {
        match self.hardware.clock {
            Clock::Simulated => transactions >= self.run.budget / 2,
            Clock::Real => time >= self.run.real_time / 2,
        }
    }
}

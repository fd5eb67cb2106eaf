//! How fast a run goes: transactions, WAL and checkpoints. Before the run this is a rough guess,
//! which sizes the run and never enters a result.

use flushlab_engine::{Connection, PAGE_SIZE, TableState};
use flushlab_platform::{Bytes, Nanos};
use flushlab_workload::meters::Reading;

use super::Plan;
use crate::config::Script;

const ROUND_TRIP: Nanos = Nanos::micros(15);
/// What a statement, or a transaction without one, takes of a busy core besides the executor.
const OVERHEAD: Nanos = Nanos::micros(12);
/// The WAL of one pgbench transaction without images, and of a commit alone.
const RECORDS: f64 = 500.0;
const COMMIT_RECORD: f64 = 40.0;
const PAGE: f64 = PAGE_SIZE as f64;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pace {
    /// Transactions a second.
    pub transactions: f64,
    /// Bytes of WAL a second.
    pub wal_bytes: f64,
    /// From one checkpoint to the next, if the run has any.
    pub cycle: Option<Nanos>,
}

impl Pace {
    /// That of the time between two readings.
    pub(crate) fn measured(reading: &Reading) -> Self {
        let rate = |name| reading.counters[name] as f64 / reading.time.as_seconds();
        let checkpoints = reading.counters["checkpoints"];
        Self {
            transactions: rate("transactions"),
            wal_bytes: rate("wal_bytes"),
            cycle: (checkpoints > 0).then(|| reading.time / checkpoints),
        }
    }
}

impl Plan {
    /// The pace that a plan at full scale is expected to have.
    pub(super) fn expected_pace(&self) -> Pace {
        let by_volume = self.transactions_that_log(self.checkpoint_distance().0 as f64);
        let mut pace = Pace { transactions: self.unhindered_rate(), ..Pace::default() };
        // The rate decides how many transactions share a cycle's images, and they decide the rate.
        for _ in 0..8 {
            let cycle = by_volume.min(self.checkpoint.timeout.as_seconds() * pace.transactions);
            let run = (self.run.warmup + self.measured_time(pace)).as_seconds() * pace.transactions;
            let sharing = cycle.min(run).max(1.0);
            let bytes = self.log_of(sharing) / sharing;
            let by_device = self.hardware.wal_device.write_bandwidth.0 as f64 / bytes;
            pace.transactions = self.unhindered_rate().min(by_device);
            pace.wal_bytes = pace.transactions * bytes;
            pace.cycle = (cycle < run).then(|| Nanos::seconds(1).scaled(cycle / pace.transactions));
        }
        pace
    }

    /// How long the measurement lasts at this pace, if it is not cut short.
    pub(super) fn measured_time(&self, pace: Pace) -> Nanos {
        let by_count = |count| Nanos::seconds(1).scaled(count as f64 / pace.transactions);
        self.run.transactions.map_or(self.run.duration, by_count)
    }

    /// Bytes of WAL a second just after a checkpoint, if the device could take them.
    pub(super) fn peak_wal_rate(&self) -> f64 {
        self.unhindered_rate() * self.log_of(1.0)
    }

    /// The WAL of one cycle that is ended by time.
    pub(super) fn expected_cycle_log(&self) -> Bytes {
        Bytes(self.log_of(self.checkpoint.timeout.as_seconds() * self.pace.transactions) as u64)
    }

    pub(super) fn record_bytes(&self) -> f64 {
        match self.script {
            Script::WalAppend => self.record_size.0 as f64 + 24.0,
            _ if !self.profile.writes => 0.0,
            _ if self.has_logged_tables() => RECORDS.max(self.profile.record_bytes),
            _ => COMMIT_RECORD,
        }
    }

    /// Transactions a second, if the WAL's volume is no limit.
    fn unhindered_rate(&self) -> f64 {
        let clients = self.load.clients as f64;
        let statements = self.profile.statements.round() as u64;
        let flush = self.commit_wait().as_seconds();
        let work = (self.executor_time()
            + (ROUND_TRIP + self.network_time(false)) * statements
            + self.profile.sleep)
            .as_seconds();
        let by_clients = clients / (work + flush + self.read_time());
        let by_cores = self.rate_by_cores();
        // A branch is locked for the last three statements and the flush.
        let branches = f64::from(self.tables.scale);
        let locked = branches * clients / (branches + clients - 1.0);
        let is_tpcb = self.script == Script::TpcbLike;
        let by_branches = if is_tpcb { locked / (work * 3.0 / 7.0 + flush) } else { f64::MAX };
        by_clients
            .min(by_cores)
            .min(by_branches)
            .min(self.load.open_loop_rate().unwrap_or(f64::MAX))
    }

    /// Transactions a second with all of the server's cores busy.
    pub(super) fn rate_by_cores(&self) -> f64 {
        let statements = self.profile.statements.round().max(1.0) as u64;
        f64::from(self.server_cores()) / (self.executor_time() + OVERHEAD * statements).as_seconds()
    }

    fn executor_time(&self) -> Nanos {
        let Connection { fork, start } = self.costs.connection;
        let connecting = fork + start + self.catalog.connection_lookups();
        self.costs.per_transaction + connecting * u64::from(self.catalog.reconnects())
    }

    /// A commit that finds a flush under way waits for the rest of that too.
    fn commit_wait(&self) -> Nanos {
        let flushes = if self.load.clients > 1 { 1.5 } else { 1.0 };
        let waits = self.wal.fsync && self.commits_wait();
        self.hardware.wal_device.sync.scaled(flushes * f64::from(waits)).max(Nanos::micros(1))
    }

    /// The seconds that a transaction waits for pages that memory has no room for.
    fn read_time(&self) -> f64 {
        let tables = self.schema.initial_bytes() as f64;
        let uncached = self.hardware.memory.map_or(0.0, |memory| 1.0 - memory.0 as f64 / tables);
        uncached.max(0.0) * self.hardware.data_device.read.as_seconds()
    }

    /// The WAL of so many transactions from the start of a cycle. Compression is ignored.
    fn log_of(&self, transactions: f64) -> f64 {
        let visited = |pages: u64| {
            let pages = pages.max(1) as f64;
            -pages * libm::expm1(-transactions / pages)
        };
        // A fresh page is full, so its first update moves the row and changes the index too.
        let is_fresh = self.tables.table_state != TableState::Aged;
        let images = visited(self.large_heap_pages())
            + visited(self.large_tables().map(|table| table.index_pages()).sum())
                * f64::from(is_fresh);
        let has_images = self.logs_pages() && self.images.full_page_writes;
        transactions * self.record_bytes() + images * PAGE * f64::from(has_images)
    }

    /// The inverse of [`log_of`](Self::log_of), by bisection.
    fn transactions_that_log(&self, bytes: f64) -> f64 {
        let mut range = 0.0..f64::from(u32::MAX) * bytes;
        while range.end - range.start > range.end * 1e-3 {
            let middle = f64::midpoint(range.start, range.end);
            *if self.log_of(middle) < bytes { &mut range.start } else { &mut range.end } = middle;
        }
        range.end
    }
}

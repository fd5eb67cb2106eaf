//! From settings to a run: checked against each other and the machine, and shrunk.

mod estimate;
mod pace;
mod pacing;
mod placement;
mod room;
mod shrink;
mod wal;

use std::fmt;
use std::ops::Range;

use flushlab_settings::{Bytes, Nanos, Section, SettingError, Settings};
pub(crate) use pace::Pace;
pub use room::{Clock, DeviceSpeed, PeriodicCommit, Room};

use crate::catalog::CatalogPlan;
use crate::config::{
    Buffers, Checkpoint, Images, Pinning, ProcArray, Run, Script, TableState, Verify, Workload,
};
use crate::costs::Costs;
use crate::page::PAGE_SIZE;
use crate::relation::{Relation, Table};
use crate::schema::Schema;
use crate::workload::Statement;

/// One run's checked settings, at the size at which it will really run.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) workload: Workload,
    pub(crate) run: Run,
    pub(crate) buffers: Buffers,
    pub(crate) checkpoint: Checkpoint,
    pub(crate) schema: Schema,
    pub(crate) catalog: CatalogPlan,
    pub(crate) costs: Costs,
    pub(crate) images: Images,
    pub(crate) group_clear: bool,
    pub(crate) verify: Verify,
    /// The other buffers' automatic sizes follow the pool at full scale.
    pub(crate) full_pool_size: Bytes,
    /// For the log and the commit log.
    pub(crate) settings: Settings,
    wal: flushlab_wal::Config,
    pub(crate) full_segment_size: Bytes,
    /// The WAL between two checkpoints, in segments of the full size.
    segments_per_checkpoint: u64,
    pinning: Pinning,
    room: Room,
    /// The pace that the run is expected to have.
    pace: Pace,
    shrink: u64,
    /// How far `run.shrink = "auto"` could have gone.
    strongest_faithful: Option<u64>,
    notes: Vec<String>,
}

impl Plan {
    /// Checks the engine's keys against each other and against `room`, and resolves `run.shrink`.
    pub fn new(settings: &Settings, room: Room) -> Result<Self, SettingError> {
        let (workload, run) = (Workload::read(settings), Run::read(settings));
        let is_real = room.clock == Clock::Real;
        let (buffers, wal) = (Buffers::read(settings), flushlab_wal::Config::read(settings));
        let checkpoint = Checkpoint::read(settings);
        let segments = (checkpoint.max_wal_size.0 / wal.segment_size.0) as f64;
        let mut full = Self {
            schema: Schema::new(&workload, 1),
            catalog: CatalogPlan::new(settings, &workload, room.clock),
            costs: Costs::new(settings, &workload, room.ghz),
            segments_per_checkpoint: ((segments / (1.0 + checkpoint.completion_target)) as u64)
                .max(1),
            checkpoint,
            images: Images::read(settings),
            group_clear: ProcArray::read(settings).group_clear,
            verify: run.verify.unwrap_or(if is_real { Verify::Log } else { Verify::Off }),
            pinning: run.pinning.unwrap_or(if is_real { Pinning::Spread } else { Pinning::None }),
            full_pool_size: buffers.size,
            settings: settings.clone(),
            full_segment_size: wal.segment_size,
            wal,
            pace: Pace::default(),
            shrink: 1,
            strongest_faithful: None,
            notes: Vec::new(),
            workload,
            run,
            buffers,
            room,
        };
        full.check()?;
        full.pace = full.expected_pace();
        shrink::choose(&full)?.check_pacing()
    }

    /// What `run.shrink` has become.
    pub fn shrink(&self) -> u64 {
        self.shrink
    }

    /// What `workload.cpu_per_txn` and `workload.cpu_per_row_wait` resolve to.
    pub fn executor_costs(&self) -> (Nanos, Nanos) {
        (self.costs.per_transaction, self.costs.per_row_wait)
    }

    /// The buffer pool's size, once shrunk.
    pub fn pool_size(&self) -> Bytes {
        if self.workload.script.has_tables() { self.buffers.size } else { Bytes::ZERO }
    }

    pub(crate) fn pool_pages(&self) -> usize {
        self.buffers.size.0 as usize / PAGE_SIZE
    }

    /// What a reader of the results should know about how they were obtained.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    fn check(&self) -> Result<(), SettingError> {
        self.check_sockets()?;
        self.memory_limit().map_or(Ok(()), |limit| self.catalog.check(limit))?;
        let Self { workload, checkpoint, .. } = self;
        let refuse = |key, cause: String| Err(SettingError::new(key, cause));
        if workload.script == Script::MmapFaults && !workload.file_size.0.is_multiple_of(4096) {
            return refuse(
                "workload.file_size",
                format!("{} is not a multiple of 4KiB", workload.file_size),
            );
        }
        if workload.script.has_tables() && self.buffers.size < self.smallest_pool() {
            let cause = format!(
                "{} clients can pin {}, which is more than {}",
                workload.clients,
                self.smallest_pool(),
                self.buffers.size
            );
            return refuse("buffers.size", cause);
        }
        if checkpoint.max_wal_size < self.wal.segment_size * 2 {
            let cause = format!(
                "{} is less than two segments of {}",
                checkpoint.max_wal_size, self.wal.segment_size
            );
            return refuse("checkpoint.max_wal_size", cause);
        }
        if self.verify == Verify::Replay && !workload.logged {
            return refuse("run.verify", "unlogged tables can't be replayed; use `log`".to_owned());
        }
        Ok(())
    }

    /// A backend pins up to four pages at once.
    fn smallest_pool(&self) -> Bytes {
        Bytes((4 * self.workload.clients as u64 + 8) * PAGE_SIZE as u64)
    }

    /// The pages that shrinking leaves: the tellers, the branches, and each client's page of history.
    fn unshrunk_pages(&self) -> u64 {
        let relations = [Table::Tellers, Table::Branches]
            .into_iter()
            .flat_map(|table| [Relation::Heap(table), Relation::Index(table)]);
        let pages = relations.map(|relation| u64::from(self.schema.initial_pages(relation)));
        pages.sum::<u64>() + self.workload.clients as u64
    }

    /// Whether the tables outgrow the pool.
    fn evicts(&self) -> bool {
        let tables = Bytes(self.schema.initial_bytes()).scaled(1.1);
        self.workload.script.has_tables() && self.buffers.size < tables
    }

    fn updates_tellers(&self) -> bool {
        self.workload.script.statements().contains(&Statement::Update(Table::Tellers))
    }

    fn memory_limit(&self) -> Option<MemoryLimit> {
        let size = self.run.memory_limit.or(self.room.host_memory)?;
        Some(MemoryLimit { size, is_hosts: self.run.memory_limit.is_none() })
    }

    /// The threads that time transactions: pgbench's, or else the backends themselves.
    pub(crate) fn stopwatches(&self) -> usize {
        let jobs = self.workload.jobs.filter(|_| self.workload.script.has_tables());
        jobs.map_or(self.workload.clients, |jobs| jobs.min(self.workload.clients))
    }

    /// How many transactions client `number` has measured before it stops.
    pub(crate) fn quota(&self, number: usize) -> u64 {
        let clients = self.workload.clients as u64;
        self.run
            .transactions
            .map_or(u64::MAX, |all| all / clients + u64::from((number as u64) < all % clients))
    }

    pub(crate) fn may_extrapolate(&self) -> bool {
        self.shrink > 1 && self.run.transactions.is_none() && !self.room.may_fill
    }

    /// After this many transactions, 98% of the accounts' pages have had their first visit.
    pub(crate) fn turnover(&self) -> u64 {
        4 * u64::from(self.schema.initial_pages(Relation::Heap(Table::Accounts)))
    }

    /// Whether fresh pages shed their second row during these transactions, counted from the start.
    ///
    /// Each row's first update leaves a line pointer behind, and about thirty of them fill the room
    /// that the first row to leave made. The moves log index pages, and never come again.
    pub(crate) fn is_aging_during(&self, transactions: Range<u64>) -> bool {
        let pages = u64::from(self.schema.initial_pages(Relation::Heap(Table::Accounts)));
        let updates =
            self.workload.script.statements().contains(&Statement::Update(Table::Accounts));
        let is_fresh = self.workload.table_state == TableState::Fresh;
        updates && is_fresh && transactions.start < 65 * pages && transactions.end > 20 * pages
    }

    /// Whether a steady stretch has half of what `run.shrink = "auto"` aims at.
    pub(crate) fn is_long_enough(&self, time: Nanos, transactions: u64) -> bool {
        match self.room.clock {
            Clock::Simulated => transactions >= self.run.budget / 2,
            Clock::Real => time >= self.run.real_time / 2,
        }
    }
}

/// The most host memory that a run may be expected to need. It prints as the end of a refusal.
#[derive(Clone, Copy)]
pub(crate) struct MemoryLimit {
    pub size: Bytes,
    is_hosts: bool,
}

impl fmt::Display for MemoryLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_hosts {
            let size = Bytes::mib(self.size.0 >> 20);
            write!(f, "this host has {size} (for a larger one, set run.memory_limit)")
        } else {
            write!(f, "run.memory_limit is {}", self.size)
        }
    }
}

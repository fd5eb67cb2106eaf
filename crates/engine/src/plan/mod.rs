//! From settings to a run: checked against each other and the machine, and shrunk.

mod estimate;
mod pacing;
mod placement;
mod shrink;

use flushlab_settings::{Bytes, Nanos, Section, SettingError, Settings, Value};

use crate::catalog::CatalogPlan;
use crate::config::{
    Buffers, Checkpoint, Images, Pinning, ProcArray, Run, Script, Verify, Workload,
};
use crate::page::PAGE_SIZE;
use crate::relation::{Relation, Table};
use crate::schema::Schema;
use crate::workload::Costs;

/// What a run has at its disposal.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Room {
    /// Whose time passes.
    pub clock: Clock,
    /// The sockets that the server and the clients may be placed on.
    pub sockets: u32,
    /// The cores in each.
    pub cores_per_socket: u32,
    /// The hardware threads in each core.
    pub threads_per_core: u32,
    /// The clock rate by which the executor's cycles become time.
    pub ghz: f64,
    /// How many times longer computing takes with every core busy, because of the memory system.
    pub loaded_slowdown: f64,
    /// About how long the log's device takes over a small, durable write, if that is known.
    pub durable_write: Nanos,
    /// The same for the slower of the devices.
    pub slowest_write: Nanos,
    /// Whether a device can fill up. Only a run that goes on to its end can tell if it does.
    pub may_fill: bool,
    /// The most that the machine itself can be shrunk, and what more would do to it.
    pub strongest_shrink: Option<(u64, String)>,
    /// The most that the tables and the log may take on disk, if they are really written.
    pub disk_space: Option<Bytes>,
}

impl Room {
    /// One core at 3 GHz, and any amount of disk space.
    pub fn new(clock: Clock) -> Self {
        Self {
            clock,
            sockets: 1,
            cores_per_socket: 1,
            threads_per_core: 1,
            ghz: 3.0,
            loaded_slowdown: 1.0,
            durable_write: Nanos::ZERO,
            slowest_write: Nanos::ZERO,
            may_fill: false,
            strongest_shrink: None,
            disk_space: None,
        }
    }
}

/// What a run's length costs its user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// It takes as long as its transactions take to simulate.
    Simulated,
    /// It takes as long as it lasts.
    Real,
}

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
    pinning: Pinning,
    room: Room,
    shrink: u64,
    notes: Vec<String>,
}

impl Plan {
    /// Checks the engine's keys against each other and against `room`, and resolves `run.shrink`.
    pub fn new(settings: &Settings, room: Room) -> Result<Self, SettingError> {
        let (workload, run) = (Workload::read(settings), Run::read(settings));
        let is_real = room.clock == Clock::Real;
        let (buffers, wal) = (Buffers::read(settings), flushlab_wal::Config::read(settings));
        let full = Self {
            schema: Schema::new(&workload, 1),
            catalog: CatalogPlan::new(settings, &workload, room.clock),
            costs: Costs::new(&workload, room.ghz),
            checkpoint: Checkpoint::read(settings),
            images: Images::read(settings),
            group_clear: ProcArray::read(settings).group_clear,
            verify: run.verify.unwrap_or(if is_real { Verify::Log } else { Verify::Off }),
            pinning: run.pinning.unwrap_or(if is_real { Pinning::Spread } else { Pinning::None }),
            full_pool_size: buffers.size,
            settings: settings.clone(),
            full_segment_size: wal.segment_size,
            wal,
            shrink: 1,
            notes: Vec::new(),
            workload,
            run,
            buffers,
            room,
        };
        full.check()?;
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
        self.catalog.check(self.run.memory_limit)?;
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

    /// This plan, which is at full scale, shrunk by `shrink`.
    fn shrunk(&self, shrink: u64) -> Self {
        let mut plan = Self { shrink, schema: Schema::new(&self.workload, shrink), ..self.clone() };
        let Self { run, checkpoint, buffers, .. } = &mut plan;
        for time in [&mut run.duration, &mut run.warmup, &mut checkpoint.timeout] {
            *time = *time / shrink;
        }
        for size in [&mut buffers.size, &mut checkpoint.min_wal_size, &mut checkpoint.max_wal_size]
        {
            *size = *size / shrink;
        }
        run.transactions = run.transactions.map(|count| count / shrink);
        if shrink > 1 {
            plan.wal.segment_size = shrink::segment_size(&self.wal, checkpoint.max_wal_size);
            plan.settings.insert("wal.segment_size", Value::Size(plan.wal.segment_size));
        }
        if !self.workload.script.has_tables() {
            plan.schema = Schema::minimal();
        }
        plan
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

    /// The part of a segment at full scale that one of this run's stands for.
    pub(crate) fn segment_share(&self) -> f64 {
        self.wal.segment_size.0 as f64 / self.full_segment_size.0 as f64
    }

    pub(crate) fn may_extrapolate(&self) -> bool {
        self.shrink > 1 && self.run.transactions.is_none() && !self.room.may_fill
    }

    /// After this many transactions, 95% of the accounts' pages have had their first visit.
    pub(crate) fn turnover(&self) -> u64 {
        3 * u64::from(self.schema.initial_pages(Relation::Heap(Table::Accounts)))
    }

    /// Whether a steady stretch has half of what `run.shrink = "auto"` aims at.
    pub(crate) fn is_long_enough(&self, time: Nanos, transactions: u64) -> bool {
        match self.room.clock {
            Clock::Simulated => transactions >= self.run.budget / 2,
            Clock::Real => time >= self.run.real_time / 2,
        }
    }
}

//! From settings to a run: checked against each other and the machine, and shrunk.

mod ending;
mod estimate;
mod pace;
mod shrink;
mod tables;
mod wal;

use std::fmt;
use std::sync::Arc;

pub(crate) use ending::{EarlyEnd, Settling};
use flushlab_engine::{
    BtreeConfig, Buffers, CatalogConfig, Checkpoint, Config, EngineCosts, Images, PAGE_SIZE,
    Schema, Statements, Tables, Verify,
};
use flushlab_measure::{BACKEND, Prepared};
use flushlab_platform::ThreadSpec;
use flushlab_script::Program;
use flushlab_settings::{Bytes, Nanos, Section, Setting, SettingError, Settings};
use flushlab_workload::{Affinity, Clients, Clock, Hardware, Run, Schedule};
pub(crate) use pace::Pace;

use crate::append::Append;
use crate::benchmark::{self, Profile};
use crate::config::{Backends, Pgbench, Protocol, Script, ServerRun, Shrinking, Transport};
use crate::costs::Costs;

/// The server's threads besides the backends: the checkpointer and the two writers.
pub(crate) const HELPERS: usize = 3;

/// One run's checked settings, at the size at which it will really run.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) script: Script,
    pub(crate) program: Arc<Program>,
    pub(crate) profile: Profile,
    /// The places of the tables that shrinking divides, or why the run can't be shrunk.
    shrinkable: Result<Vec<usize>, String>,
    pub(crate) load: Clients,
    pub(crate) pgbench: Pgbench,
    pub(crate) tables: Tables,
    pub(crate) record_size: Bytes,
    pub(crate) run: Run,
    pub(crate) shrinking: Shrinking,
    pub(crate) buffers: Buffers,
    pub(crate) checkpoint: Checkpoint,
    pub(crate) schema: Arc<Schema>,
    pub(crate) catalog: CatalogConfig,
    pub(crate) costs: Costs,
    pub(crate) images: Images,
    backends: Backends,
    pub(crate) verify: Verify,
    /// The other buffers' automatic sizes follow the pool at full scale.
    pub(crate) full_pool_size: Bytes,
    /// For the log and the commit log.
    pub(crate) settings: Settings,
    wal: flushlab_wal::Config,
    pub(crate) full_segment_size: Bytes,
    /// The WAL between two checkpoints, in segments of the full size.
    segments_per_checkpoint: u64,
    server_affinity: Affinity,
    client_affinity: Affinity,
    pub(crate) hardware: Hardware,
    /// The pace that the run is expected to have.
    pace: Pace,
    shrink: u64,
    /// How far `run.shrink = "auto"` could have gone.
    strongest_faithful: Option<u64>,
    notes: Vec<String>,
}

impl Plan {
    /// Checks the engine's keys against each other and against `hardware`, and resolves `run.shrink`.
    pub fn new(settings: &Settings, hardware: Hardware) -> Result<Self, SettingError> {
        let plan = Self::with_any_tables(settings, hardware)?;
        benchmark::check_table_state(&plan.program, settings).map(|()| plan)
    }

    /// The same without refusing a set-up beside accounts that are not fresh.
    pub(crate) fn with_any_tables(
        settings: &Settings,
        hardware: Hardware,
    ) -> Result<Self, SettingError> {
        let script =
            settings.get("workload.script").map_or(Some(Script::TpcbLike), Script::from_value);
        let script =
            script.ok_or_else(|| SettingError::new("workload.script", "it runs no server"))?;
        let (pgbench, tables) = (Pgbench::read(settings), Tables::read(settings));
        let (run, server) = (Run::read(settings), ServerRun::read(settings));
        let program = benchmark::program(script, settings)?;
        let statements =
            program.scripts.iter().chain(&program.background).flat_map(|it| &it.statements);
        let own = statements.filter(|_| script != Script::TouchRelations);
        let queries = Statements {
            tables: benchmark::catalog_shapes(&program),
            queries: own.filter_map(|it| benchmark::query(&program, &it.operation)).collect(),
            touch_relations: script == Script::TouchRelations,
            are_prepared: pgbench.protocol == Protocol::Prepared,
        };
        let is_real = hardware.clock == Clock::Real;
        let (buffers, wal) = (Buffers::read(settings), flushlab_wal::Config::read(settings));
        let checkpoint = Checkpoint::read(settings);
        let segments = (checkpoint.max_wal_size.0 / wal.segment_size.0) as f64;
        let cycles = f64::from(checkpoint.cycles_kept) + checkpoint.completion_target;
        let catalog = CatalogConfig::new(settings, queries, is_real);
        let shrinkable = program.shrinkable_tables();
        let wear = tables::wear(&program, script, &tables);
        let schema =
            Arc::new(Schema::new(tables::definition(&program, &shrinkable, settings, wear)));
        let reads_tables = script.has_statements() && script != Script::TouchRelations;
        let buffered_tables =
            Bytes(schema.initial_bytes()).min(buffers.size) * u64::from(reads_tables);
        let mut full = Self {
            profile: Profile::new(&program, &schema),
            schema,
            costs: Costs::new(settings, &program, &catalog, buffered_tables, &hardware),
            catalog,
            program: Arc::new(program),
            shrinkable,
            segments_per_checkpoint: ((segments / cycles) as u64).max(1),
            checkpoint,
            images: Images::read(settings),
            backends: server.backends,
            verify: server.verify.unwrap_or(if is_real { Verify::Log } else { Verify::Off }),
            server_affinity: Affinity::of_server(&run, &hardware)?,
            client_affinity: Affinity::new(
                "run.client_sockets",
                &server.client_sockets,
                &run,
                &hardware,
            )?,
            full_pool_size: buffers.size,
            settings: settings.clone(),
            full_segment_size: wal.segment_size,
            wal,
            pace: Pace::default(),
            shrink: 1,
            strongest_faithful: None,
            notes: Vec::new(),
            script,
            load: Clients::read(settings),
            record_size: Append::read(settings).record_size,
            shrinking: Shrinking::read(settings),
            pgbench,
            tables,
            run,
            buffers,
            hardware,
        };
        full.check()?;
        full.pace = full.expected_pace();
        let plan = shrink::choose(&full)?;
        plan.schedule()?;
        match plan.hardware.memory {
            Some(memory) if plan.pool_size() >= memory / plan.shrink => {
                let cause =
                    format!("the buffer pool does not fit in the machine's {memory} of memory");
                Err(SettingError::new("buffers.size", cause))
            }
            _ => Ok(plan),
        }
    }

    /// What the harness needs to know of it.
    pub(crate) fn prepared(&self) -> Prepared {
        let mut prepared = Prepared::new(self.shrink, self.notes.clone());
        prepared.strongest_shrink = self.strongest_shrink();
        prepared.seconds = self.expected_wall_time().as_seconds();
        prepared.memory = self.expected_memory().0;
        prepared.only_writes_wal = self.discards_writes();
        prepared.reserved_memory = self.pool_size().0;
        prepared
    }

    /// Whether the bytes of the WAL, and of tables that are only inserted into, need not be kept, since nothing reads them.
    pub(crate) fn discards_writes(&self) -> bool {
        self.hardware.clock == Clock::Simulated && self.verify == Verify::Off
    }

    /// What the database is opened with.
    pub(crate) fn database(&self) -> Config {
        Config {
            backends: self.load.clients + self.program.background.len(),
            backends_are_threads: self.backends == Backends::Threads,
            tables: self.tables.clone(),
            schema: Arc::clone(&self.schema),
            btree: BtreeConfig::read(&self.settings),
            catalog: self.catalog.clone(),
            buffers: self.buffers.clone(),
            full_pool_size: self.full_pool_size,
            checkpoint: self.checkpoint.clone(),
            checkpoint_distance: self.checkpoint_distance(),
            redo_rounding: (self.full_segment_size / self.shrink).max(Bytes(1)),
            wal_size: self.wal_size(),
            images: self.images.clone(),
            costs: EngineCosts::read(&self.settings),
            cpu_per_row_wait: self.costs.per_row_wait,
            connection: self.costs.connection,
            most_subxids: self.profile.most_subxids,
            writes_tables: self.profile.writes,
            verify: self.verify,
            discards_unread: false,
            shrink: self.shrink,
            settings: self.settings.clone(),
        }
    }

    pub(crate) fn schedule(&self) -> Result<Schedule, SettingError> {
        Schedule::new(&self.load, &self.run, self.shrink, self.measured_time(self.pace))
    }

    /// The server's `index`th thread.
    pub(crate) fn server_thread(&self, name: &str, index: usize) -> ThreadSpec {
        self.server_affinity.thread(name, index).own_process(self.backends == Backends::Processes)
    }

    /// The thread of client `number`'s backend.
    pub(crate) fn backend_thread(&self, number: usize) -> ThreadSpec {
        let data = self.script.has_statements().then_some(self.costs.backend_data);
        self.server_thread(&format!("{BACKEND} {number}"), number).working_set(data)
    }

    /// One of pgbench's threads. On sockets that it shares with the server, it is pinned after
    /// the server's threads.
    pub(crate) fn client_thread(&self, job: usize) -> ThreadSpec {
        let server = self.server_affinity.sockets();
        let overlaps = self.client_affinity.sockets().iter().any(|socket| server.contains(socket));
        let index = if overlaps { self.load.clients + HELPERS + job } else { job };
        self.client_affinity
            .thread(&format!("pgbench {job}"), index)
            .own_process(true)
            .shares_data(false)
            .working_set(Some(self.costs.client_data))
    }

    /// Whether everything runs unpinned on one socket, which has exactly one processor for each
    /// client's pair of threads: its backend, and its own thread of pgbench.
    fn has_processor_per_client(&self) -> bool {
        let server = self.server_affinity.sockets();
        let is_one_socket = server.len() == 1 && server == self.client_affinity.sockets();
        let processors = (self.hardware.cores_per_socket * self.hardware.threads_per_core) as usize;
        let is_matched = self.load.clients == processors && self.client_threads() == processors;
        !self.server_affinity.is_pinned() && is_one_socket && is_matched
    }

    fn server_cores(&self) -> u32 {
        self.server_affinity.sockets().len() as u32 * self.hardware.cores_per_socket
    }

    /// What `run.shrink` has become.
    pub fn shrink(&self) -> u64 {
        self.shrink
    }

    /// The keys of computing whose `auto` the plan resolves, with their times.
    pub fn computing(&self) -> [(&'static str, Nanos); 3] {
        [
            ("workload.cpu_per_txn", self.costs.per_transaction),
            ("workload.cpu_per_row_wait", self.costs.per_row_wait),
            ("workload.client_cpu_per_statement", self.costs.client_per_statement),
        ]
    }

    /// Whether pgbench's threads run on this machine.
    pub(crate) fn has_client_threads(&self) -> bool {
        self.script.has_statements() && self.pgbench.transport != Transport::Network
    }

    /// How long the messages for a statement are on the network. A new connection
    /// takes two more round trips, for TCP's handshake and for PostgreSQL's.
    pub(crate) fn network_time(&self, is_first: bool) -> Nanos {
        let round_trips = if is_first && self.catalog.reconnects() { 3 } else { 1 };
        self.hardware.round_trip
            * round_trips
            * u64::from(self.pgbench.transport == Transport::Network)
    }

    /// The buffer pool's size, once shrunk.
    pub fn pool_size(&self) -> Bytes {
        if self.script.has_statements() { self.buffers.size } else { Bytes::ZERO }
    }

    fn pool_pages(&self) -> usize {
        self.buffers.size.0 as usize / PAGE_SIZE
    }

    /// What a reader of the results should know about how they were obtained.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    fn check(&self) -> Result<(), SettingError> {
        self.memory_limit().map_or(Ok(()), |limit| self.catalog.check(limit.size, limit))?;
        let Self { load, checkpoint, .. } = self;
        let refuse = |key, cause: String| Err(SettingError::new(key, cause));
        if self.script.has_statements() && self.buffers.size < self.smallest_pool() {
            let cause = format!(
                "{} clients can pin {}, which is more than {}",
                load.clients,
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
        if self.pgbench.transport == Transport::Network
            && self.script.has_statements()
            && self.catalog.has_ddl()
        {
            let cause = "over the `network`, DDL can't wake an idle backend to catch up; use `tcp`";
            return refuse("workload.transport", cause.to_owned());
        }
        if self.verify == Verify::Replay && self.program.tables.iter().any(|table| !table.is_logged)
        {
            return refuse("run.verify", "unlogged tables can't be replayed; use `log`".to_owned());
        }
        Ok(())
    }

    /// A backend pins up to four pages at once.
    fn smallest_pool(&self) -> Bytes {
        Bytes((4 * self.load.clients as u64 + 8) * PAGE_SIZE as u64)
    }

    /// Whether the tables outgrow the pool.
    fn evicts(&self) -> bool {
        let tables = Bytes(self.schema.initial_bytes()).scaled(1.1);
        self.script.has_statements() && self.buffers.size < tables
    }

    fn memory_limit(&self) -> Option<MemoryLimit> {
        let size = self.shrinking.memory_limit.or(self.hardware.host_memory)?;
        Some(MemoryLimit { size, is_hosts: self.shrinking.memory_limit.is_none() })
    }

    fn client_threads(&self) -> usize {
        if self.has_client_threads() { self.stopwatches() } else { 0 }
    }

    /// The threads that time transactions: pgbench's, or else the backends themselves.
    pub(crate) fn stopwatches(&self) -> usize {
        let jobs = self.pgbench.jobs.filter(|_| self.has_client_threads());
        jobs.map_or(self.load.clients, |jobs| jobs.min(self.load.clients))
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

//! What a server asks of its database: the background processes, the counters and the checks.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use flushlab_cache::Memory;
use flushlab_platform::Platform;
use serde::{Deserialize, Serialize};

use crate::checkpointer::{self, CheckpointEvent};
use crate::contents::{Reading, VisibleRow};
use crate::database::Database;
use crate::page::PAGE_SIZE;
use crate::redo::{Receipts, replay_and_compare};
use crate::relation::Relation;
use crate::schema::{Schema, TableDescriptor};

/// What a server has done in the background since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
    /// Vacuums of a table completed.
    pub vacuums: u64,
    /// The LSN up to which the log was flushed.
    pub wal_flushed: u64,
    /// The LSN up to which records had been inserted just after that.
    pub wal_inserted: u64,
}

impl<P: Platform> Database<P> {
    /// Each of the server's threads calls this first.
    pub fn enter_process(&self) {
        flushlab_sync::search_wait_lists::<P>(self.searches_wait_lists);
    }

    /// The checkpointer's thread. It returns its account of what it logged.
    pub fn run_checkpointer(
        &self,
        on_event: &mut dyn FnMut(CheckpointEvent),
    ) -> io::Result<Receipts> {
        // Timer slack would weigh on a shrunk run's pauses, which are far shorter than real ones.
        P::use_exact_timers(true);
        checkpointer::run(self, on_event)
    }

    pub fn stop_checkpointer(&self) {
        self.checkpoints.stop();
    }

    pub fn run_wal_writer(&self) -> io::Result<()> {
        self.wal.run_writer()
    }

    pub fn stop_wal_writer(&self) {
        self.wal.stop_writer();
    }

    pub fn run_background_writer(&self) -> io::Result<()> {
        self.cleaner.run(&self.pool, &self.wal)
    }

    pub fn stop_background_writer(&self) {
        self.cleaner.stop(&self.pool);
    }

    /// The thread of one of [`Config::vacuum_workers`](crate::Config::vacuum_workers). It returns its
    /// account of what it logged.
    pub fn run_vacuum_worker(&self, worker: usize) -> io::Result<Receipts> {
        crate::vacuum::run(self, worker)
    }

    pub fn stop_vacuum(&self) {
        self.vacuum.stop();
    }

    /// Alters a table at even intervals until `stop` is posted. `catch_up` wakes a client's backend.
    pub fn run_ddl(&self, stop: &P::Semaphore, catch_up: &dyn Fn(usize)) {
        crate::catalog::alter_tables(self, stop, catch_up);
    }

    /// The running totals of all its parts, by name.
    pub fn counters(&self) -> BTreeMap<&'static str, u64> {
        // The log's counters come first, as they take a lock, and the rest should be of one moment.
        let (wal, clog, catalog) =
            (self.wal.counters(), self.clog.counters(), self.cache.counters());
        BTreeMap::from([
            ("checkpoints", self.checkpoints.started.load(SeqCst)),
            ("buffer_reads", self.pool.reads.load(Relaxed)),
            ("buffer_writes", self.pool.writes.load(Relaxed)),
            ("buffer_writes_by_bgwriter", self.pool.cleaned.load(Relaxed)),
            ("buffer_writes_by_backends", self.pool.evicted_dirty.load(Relaxed)),
            ("pages_extended", self.pool.extended.load(Relaxed)),
            ("table_bytes", self.bytes_of(|table| vec![table.relation])),
            (
                "index_bytes",
                self.bytes_of(|table| table.indexes.iter().map(|it| it.relation).collect())
                    + self.metapage_bytes(),
            ),
            ("vacuums", self.vacuum.finished.load(Relaxed)),
            ("vacuum_pages", self.vacuum.pages.load(Relaxed)),
            ("unmetered_page_images", self.unmetered_images.load(Relaxed)),
            ("sync_requests", self.pool.files.requests.count()),
            ("wal_bytes", wal.bytes),
            ("wal_records", wal.records),
            ("wal_writes", wal.writes),
            ("wal_buffers_full", wal.buffers_full),
            ("wal_syncs", wal.syncs),
            ("wal_segments_created", wal.segments_created),
            ("wal_segments_recycled", wal.segments_recycled),
            ("wal_segments_removed", wal.segments_removed),
            ("clog_reads", clog.reads),
            ("clog_read_misses", clog.read_misses),
            ("clog_page_writes", clog.page_writes),
            ("clog_updates", clog.updates),
            ("clog_grouped_updates", clog.grouped_updates),
            ("subtrans_page_reads", clog.parent_page_reads),
            ("catalog_lookups", catalog.lookups),
            ("catalog_misses", catalog.misses),
            ("catalog_evictions", catalog.evictions),
            ("catalog_alterations", catalog.alterations),
            ("catalog_catch_ups", catalog.catch_ups),
            ("catalog_resets", catalog.resets),
        ])
    }

    /// The size at full scale of some relations of each table. One that started empty has grown less
    /// in a shrunk run, as a shrunk one has.
    fn bytes_of(&self, relations: impl Fn(&TableDescriptor) -> Vec<Relation>) -> u64 {
        let of_table = |table: &TableDescriptor| {
            let pages =
                relations(table).into_iter().map(|it| u64::from(self.pool.files.blocks(it)));
            let is_divided = table.is_shrunk || table.definition.rows.count == 0;
            pages.sum::<u64>() * if is_divided { self.config.shrink } else { 1 }
        };
        self.config.schema.tables().iter().map(of_table).sum::<u64>() * PAGE_SIZE as u64
    }

    /// PostgreSQL starts each index with a page that names its root. Sizes count it, to be comparable.
    fn metapage_bytes(&self) -> u64 {
        let indexes = self.config.schema.tables().iter().map(|table| table.indexes.len());
        (indexes.sum::<usize>() * PAGE_SIZE) as u64
    }

    pub fn schema(&self) -> &Schema {
        &self.config.schema
    }

    pub fn activity(&self) -> Activity {
        let (wal, pool) = (self.wal.counters(), &self.pool);
        let checkpoints = self.checkpoints.finished.load(Relaxed);
        Activity {
            wal_flushed: self.wal.flushed().0,
            wal_inserted: self.wal.inserted().0,
            checkpoints,
            vacuums: self.vacuum.finished.load(Relaxed),
            is_checkpointing: self.checkpoints.started.load(Relaxed) > checkpoints,
            segments_recycled: wal.segments_recycled,
            segments_created: wal.segments_created,
            pages_evicted: pool.evicted_dirty.load(Relaxed) + pool.cleaned.load(Relaxed),
        }
    }

    /// What the shared catalog cache holds.
    pub fn catalog_memory(&self) -> Memory {
        self.cache.memory()
    }

    /// Gives `take` every row with its table's place, and checks the indexes. It changes nothing, and
    /// no transaction may be running.
    pub fn read_rows(&self, mut take: impl FnMut(usize, VisibleRow<'_>)) -> io::Result<()> {
        let mut reading = Reading::new(self)?;
        let mut tables = self.config.schema.tables().iter().enumerate();
        tables.try_for_each(|(place, table)| reading.table(table, |row| take(place, row)))
    }

    /// Reads the retained WAL back, holds it to `receipts`, and returns the number of records.
    pub fn verify_wal(&self, receipts: &Receipts) -> io::Result<u64> {
        receipts.check(&self.wal, self.checkpoints.durable_redo())
    }

    /// Replays the whole WAL, compares the outcome with the tables, and returns the number of pages.
    pub fn verify_replay(&self) -> io::Result<u64> {
        replay_and_compare(self)
    }
}

//! One backend's private state. Its methods are in `access`, `btree`, `transaction` and `vacuum`.

use std::io;

use flushlab_clog::Xid;
use flushlab_platform::Platform;

use crate::access::{InsertTarget, Pruning};
use crate::btree::Match;
use crate::buffers::Pin;
use crate::catalog::{Query, Reader};
use crate::costs::EngineCosts;
use crate::database::Database;
use crate::redo::{ImageCounts, Logger, Receipts};
use crate::relation::PageId;
use crate::schema::Schema;
use crate::transaction::{Commits, Snapshot, Transaction};

pub struct Backend<'a, P: Platform> {
    pub(crate) database: &'a Database<P>,
    /// Its place in the process array.
    pub(crate) slot: usize,
    pub(crate) log: Logger<'a, P>,
    pub(crate) clog: flushlab_clog::Session<P>,
    pub catalog: Reader<'a, P>,
    pub(crate) transaction: Transaction,
    pub(crate) snapshot: Snapshot,
    /// By relation: the level that an index's root had when this backend last saw it.
    pub(crate) root_levels: Box<[u32]>,
    /// By table.
    pub(crate) targets: Box<[InsertTarget]>,
    pub(crate) scratch: Scratch,
    pub(crate) counts: Counts,
}

/// Buffers that are kept between their uses for their capacity.
#[derive(Default)]
pub(crate) struct Scratch {
    pub pruning: Pruning,
    pub matches: Vec<Match>,
    pub bytes: Vec<u8>,
}

impl<'a, P: Platform> Backend<'a, P> {
    pub fn new(database: &'a Database<P>, slot: usize) -> io::Result<Self> {
        let config = &database.config;
        Ok(Self {
            database,
            slot,
            log: Logger::new(database)?,
            clog: database.clog.session(slot),
            catalog: Reader::new(&database.cache, &config.catalog, slot, slot < config.backends),
            transaction: Transaction::default(),
            snapshot: Snapshot::new(),
            root_levels: config.schema.files().map(|_| 0).collect(),
            targets: config.schema.tables().iter().map(|_| InsertTarget::default()).collect(),
            scratch: Scratch::default(),
            counts: Counts::default(),
        })
    }

    /// One whose counts nobody takes. Its page images are among the database's counters instead.
    pub fn unmetered(database: &'a Database<P>, slot: usize) -> io::Result<Self> {
        let mut backend = Self::new(database, slot)?;
        backend.log.image_counter = Some(&database.unmetered_images);
        Ok(backend)
    }

    #[inline]
    pub fn schema(&self) -> &'a Schema {
        &self.database.config.schema
    }

    /// Starts as a new backend, if each transaction is to have one.
    pub fn begin_transaction(&mut self) {
        let config = &self.database.config;
        if config.catalog.reconnects() {
            let postmaster = self.database.postmaster.exclusive();
            P::compute(config.connection.fork);
            drop(postmaster);
            self.catalog.reconnect(config.connection.start);
        }
    }

    /// Locks the statement's relations, and decides on its catalog look-ups.
    #[inline]
    pub fn begin_statement(&mut self, query: Option<Query>) {
        if let Some(query) = query {
            self.lock_relations(query);
        }
        self.catalog.begin_statement(query);
    }

    /// The page images that it has logged since its counts were last taken.
    pub fn page_images(&self) -> u64 {
        self.log.images.count()
    }

    /// Returns what it has done, and counts from zero again.
    pub fn take_counts(&mut self) -> Counts {
        let images = std::mem::take(&mut self.log.images);
        Counts { images, ..std::mem::take(&mut self.counts) }
    }

    /// Ends the backend, and returns its account of what it logged.
    pub fn into_receipts(self) -> Receipts {
        self.log.receipts
    }

    pub(crate) fn costs(&self) -> &'a EngineCosts {
        &self.database.config.costs
    }

    pub(crate) fn pin(&mut self, id: PageId) -> io::Result<Pin<'a, P>> {
        self.database.pool.pin(id, &mut self.log.wal)
    }

    /// Whether no snapshot of anybody's takes `xid` as running.
    pub(crate) fn is_behind_horizon(&mut self, xid: Xid) -> bool {
        self.database.transactions.is_behind_horizon(xid, &mut self.snapshot)
    }
}

/// What a backend has done.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub commits: Commits,
    pub images: ImageCounts,
    pub hot_updates: u64,
    pub off_page_updates: u64,
    pub row_waits: u64,
    pub prunes: u64,
    pub index_entries: u64,
    pub index_splits: u64,
    /// Of transactions and of sub-transactions.
    pub aborts: u64,
    /// Relation locks that found no fast-path slot.
    pub shared_relation_locks: u64,
    /// Parents that were looked up in `pg_subtrans`.
    pub parent_lookups: u64,
    /// Records that were logged for hint bits.
    pub hint_records: u64,
}

impl Counts {
    pub fn named(self) -> [(&'static str, u64); 15] {
        [
            ("page_images", self.images.count()),
            ("heap_images", self.images.heap.count),
            ("heap_image_bytes", self.images.heap.bytes),
            ("index_images", self.images.index.count),
            ("index_image_bytes", self.images.index.bytes),
            ("hot_updates", self.hot_updates),
            ("off_page_updates", self.off_page_updates),
            ("row_waits", self.row_waits),
            ("prunes", self.prunes),
            ("index_entries", self.index_entries),
            ("index_splits", self.index_splits),
            ("aborts", self.aborts),
            ("shared_relation_locks", self.shared_relation_locks),
            ("parent_lookups", self.parent_lookups),
            ("hint_records", self.hint_records),
        ]
    }
}

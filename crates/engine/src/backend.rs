//! One backend's private state. Its methods are in `access` and `transaction`.

use std::io;

use flushlab_platform::Platform;

use crate::access::Target;
use crate::buffers::Pin;
use crate::catalog::Reader;
use crate::costs::EngineCosts;
use crate::database::Database;
use crate::measure::Counts;
use crate::redo::Logger;
use crate::relation::{PageId, Relation, Table};
use crate::transaction::{Snapshot, Transaction};

pub(crate) struct Backend<'a, P: Platform> {
    pub database: &'a Database<P>,
    /// Its place in the process array.
    pub slot: usize,
    pub log: Logger<'a, P>,
    pub clog: flushlab_clog::Session<P>,
    pub catalog: Reader<'a, P>,
    pub transaction: Transaction,
    pub snapshot: Snapshot,
    /// The root block of each table's index.
    pub roots: [u32; 3],
    pub targets: [Target; Relation::ALL.len()],
    /// Kept between prunings for its capacity.
    pub prune_edits: Vec<u8>,
    pub counts: Counts,
}

impl<'a, P: Platform> Backend<'a, P> {
    pub(crate) fn new(database: &'a Database<P>, slot: usize) -> io::Result<Self> {
        let roots = [Table::Accounts, Table::Tellers, Table::Branches];
        Ok(Self {
            database,
            slot,
            log: Logger::new(database)?,
            clog: database.clog.session(slot),
            catalog: Reader::new(&database.cache, &database.plan.catalog, slot),
            transaction: Transaction::default(),
            snapshot: Snapshot::new(),
            roots: roots.map(|table| database.plan.schema.root(table)),
            targets: Default::default(),
            prune_edits: Vec::new(),
            counts: Counts::default(),
        })
    }

    pub(crate) fn costs(&self) -> &'a EngineCosts {
        &self.database.plan.costs.engine
    }

    pub(crate) fn pin(&mut self, id: PageId) -> io::Result<Pin<'a, P>> {
        self.database.pool.pin(id, &mut self.log.wal)
    }

    pub(crate) fn take_snapshot(&mut self) {
        self.database.transactions.take_snapshot(self.slot, &mut self.snapshot);
    }

    pub(crate) fn release_snapshot(&mut self) {
        self.database.transactions.release_snapshot(self.slot);
    }
}

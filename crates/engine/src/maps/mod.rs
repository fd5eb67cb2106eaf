//! What the server keeps in memory about each table and index, beside their pages.
//!
//! None of it is needed for correctness, so after a crash it starts empty and vacuum fills it again.

mod free_space;
mod statistics;
mod visibility;

use std::collections::VecDeque;
use std::sync::atomic::AtomicI64;

use flushlab_clog::Xid;
use flushlab_platform::Platform;
use flushlab_sync::SpinLock;
pub(crate) use free_space::FreeSpaceMap;
pub(crate) use statistics::{Statistics, Tally};
use visibility::VisibilityMap;

use crate::schema::{IndexDescriptor, Schema, TableDescriptor};

pub(crate) struct Maps<P: Platform> {
    tables: Box<[TableMaps<P>]>,
    indexes: Box<[SpinLock<P, FreePages>]>,
    /// Each sequence's next value, or `i64::MIN` until it is first used. Its page's lock guards it.
    pub sequences: Box<[AtomicI64]>,
}

pub(crate) struct TableMaps<P: Platform> {
    pub free_space: SpinLock<P, FreeSpaceMap>,
    pub visibility: VisibilityMap,
    pub statistics: Statistics,
}

/// The pages that vacuum has taken out of an index.
#[derive(Default)]
pub(crate) struct FreePages {
    /// Each with the next xid at that time. A search with an older snapshot may still be on its way there.
    pub deleted: VecDeque<(u32, Xid)>,
    pub reusable: VecDeque<u32>,
}

impl<P: Platform> Maps<P> {
    /// `is_as_loaded` unless a crash has left the tables.
    pub(crate) fn new(schema: &Schema, is_as_loaded: bool) -> Self {
        let of_table = |(place, table): (usize, &TableDescriptor)| {
            let is_frozen = is_as_loaded && schema.wear().is_fresh(place);
            let visible_pages = if is_frozen { schema.initial_pages(table.relation) } else { 0 };
            TableMaps {
                free_space: SpinLock::new(FreeSpaceMap::default()),
                visibility: VisibilityMap::new(visible_pages),
                statistics: Statistics::new(schema.initial_rows(table)),
            }
        };
        let indexes = schema.tables().iter().flat_map(|table| &table.indexes);
        Self {
            tables: schema.tables().iter().enumerate().map(of_table).collect(),
            indexes: indexes.map(|_| SpinLock::new(FreePages::default())).collect(),
            sequences: (0..schema.sequence_count()).map(|_| AtomicI64::new(i64::MIN)).collect(),
        }
    }

    #[inline]
    pub(crate) fn of(&self, table: &TableDescriptor) -> &TableMaps<P> {
        &self.tables[table.relation.number()]
    }

    pub(crate) fn free_pages(&self, index: &IndexDescriptor) -> &SpinLock<P, FreePages> {
        &self.indexes[index.relation.number() - self.tables.len()]
    }
}

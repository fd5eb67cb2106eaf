//! The database's relations: their descriptors, and the pages that they start with.
//!
//! A table's initial page follows from its number, so a table of any size needs no loading. Rows of
//! varying length take one pass to find where each page starts, and an index on anything but a rising
//! integer is built in memory.

mod aging;
mod build;
mod descriptor;
mod initial_heap;
mod initial_index;
pub mod pgbench;

use std::sync::OnceLock;

pub use aging::Wear;
pub(crate) use build::build_sorted;
pub(crate) use descriptor::RelationFile;
pub use descriptor::{IndexDescriptor, TableDescriptor};
use flushlab_clog::Xid;
use flushlab_schema::{Sequence, Table};
use flushlab_wal::Lsn;
use initial_heap::InitialHeap;
use initial_index::InitialIndex;

use crate::page::{PAGE_SIZE, Page};
use crate::relation::{Kind, PageId, Relation};

/// What a schema is made from.
#[derive(Clone, Debug, Default)]
pub struct Definition {
    pub tables: Vec<Table>,
    pub sequences: Vec<Sequence>,
    /// The places of the tables that shrinking divides.
    pub shrunk: Vec<usize>,
    /// The places of those that statements only insert into, and that no rollback leaves dead rows in.
    pub unread: Vec<usize>,
    /// Whether indexes have posting lists.
    pub deduplicates: bool,
    pub wear: Wear,
}

/// Tables are numbered first, then their indexes, and then the sequences.
#[derive(Debug)]
pub struct Schema {
    tables: Vec<TableDescriptor>,
    sequences: Vec<Sequence>,
    files: Vec<RelationFile>,
    wear: Wear,
    initial: OnceLock<Result<Vec<Initial>, String>>,
    /// What went wrong with a row whose page was generated after the load.
    late_failure: OnceLock<String>,
}

#[derive(Debug)]
enum Initial {
    Heap(InitialHeap),
    Index(InitialIndex),
    Sequence(i64),
}

impl Schema {
    /// It passes over no rows.
    pub fn new(definition: Definition) -> Self {
        let (tables, files) = descriptor::describe(&definition);
        let Definition { sequences, wear, .. } = definition;
        let (initial, late_failure) = Default::default();
        Self { tables, sequences, files, wear, initial, late_failure }
    }

    pub(crate) fn plain(tables: Vec<Table>) -> Self {
        Self::new(Definition { tables, ..Definition::default() })
    }

    #[inline]
    pub fn table(&self, place: usize) -> &TableDescriptor {
        &self.tables[place]
    }

    pub fn tables(&self) -> &[TableDescriptor] {
        &self.tables
    }

    #[inline]
    pub(crate) fn file(&self, relation: Relation) -> &RelationFile {
        &self.files[relation.number()]
    }

    pub(crate) fn files(&self) -> impl ExactSizeIterator<Item = (Relation, &RelationFile)> {
        self.files.iter().enumerate().map(|(number, file)| (Relation(number as u32), file))
    }

    pub(crate) fn sequence(&self, place: usize) -> Relation {
        Relation((self.files.len() - self.sequences.len() + place) as u32)
    }

    pub(crate) fn sequence_count(&self) -> usize {
        self.sequences.len()
    }

    #[inline]
    pub fn wear(&self) -> &Wear {
        &self.wear
    }

    /// The first xid that the initial pages don't know.
    pub(crate) fn next_xid(&self) -> Xid {
        self.wear.next_xid()
    }

    /// The size of all relations once loaded. Where that takes a pass over the rows, it is a guess.
    pub fn initial_bytes(&self) -> u64 {
        let pages = self.tables.iter().map(|table| table.heap_pages + table.index_pages());
        pages.sum::<u64>() * PAGE_SIZE as u64
    }

    /// How many rows [`load`](Self::load) passes over, counting each index that it builds.
    pub fn rows_to_load(&self) -> u64 {
        self.tables.iter().map(TableDescriptor::rows_to_load).sum()
    }

    /// Lays the rows out on their pages, once. It fails if the set-up breaks a constraint or a limit.
    pub fn load(&self) -> Result<(), String> {
        self.initial.get_or_init(|| self.lay_out()).as_ref().map(drop).map_err(String::clone)?;
        self.late_failure.get().cloned().map_or(Ok(()), Err)
    }

    fn lay_out(&self) -> Result<Vec<Initial>, String> {
        let heaps = self.tables.iter().map(InitialHeap::new).collect::<Result<Vec<_>, _>>()?;
        let mut others = Vec::new();
        for (table, heap) in self.tables.iter().zip(&heaps) {
            for index in &table.indexes {
                others.push(Initial::Index(InitialIndex::new(table, index, heap)?));
            }
        }
        others.extend(self.sequences.iter().map(|sequence| Initial::Sequence(sequence.next)));
        Ok(heaps.into_iter().map(Initial::Heap).chain(others).collect())
    }

    fn initial(&self, relation: Relation) -> &Initial {
        let loaded = self.initial.get().and_then(|initial| initial.as_ref().ok());
        &loaded.expect("the schema is loaded")[relation.number()]
    }

    pub(crate) fn initial_pages(&self, relation: Relation) -> u32 {
        match self.initial(relation) {
            Initial::Heap(heap) => heap.pages(),
            Initial::Index(index) => index.pages(),
            Initial::Sequence(_) => 1,
        }
    }

    pub(crate) fn initial_rows(&self, table: &TableDescriptor) -> u64 {
        match self.initial(table.relation) {
            Initial::Heap(heap) => heap.rows(),
            _ => unreachable!("a table is a heap"),
        }
    }

    /// Fills `page` with its initial contents. Past the initial pages, those are zeros.
    pub(crate) fn generate(&self, id: PageId, page: &mut Page) {
        page.set_lsn(Lsn::ZERO);
        match self.initial(id.relation) {
            _ if id.block >= self.initial_pages(id.relation) => page.clear(),
            Initial::Heap(heap) => {
                let table = &self.tables[id.relation.number()];
                match heap.generate(table, id.block, page) {
                    Ok(()) => self.wear.apply(table, id.block, page),
                    Err(cause) => _ = self.late_failure.set(cause),
                }
            }
            Initial::Index(index) => index.generate(id.block, page),
            Initial::Sequence(next) => page.build_sequence(*next),
        }
    }

    /// Tells this schema's files from another's, in the control file.
    pub(crate) fn fingerprint(&self) -> u32 {
        let of_file = |crc, file: &RelationFile| {
            let kind = [u8::from(file.kind == Kind::Index), file.is_logged.into()];
            crc32c::crc32c_append(crc32c::crc32c_append(crc, file.name.as_bytes()), &kind)
        };
        let columns = self.tables.iter().flat_map(|table| &table.definition.columns);
        let widths = Vec::from_iter(columns.map(|column| column.kind.width().unwrap_or(0) as u8));
        self.files.iter().fold(crc32c::crc32c(&widths), of_file)
    }
}

#[cfg(test)]
mod tests;

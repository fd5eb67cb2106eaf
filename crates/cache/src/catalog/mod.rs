//! The catalog: the truth that the caches copy.
//!
//! It keeps each table's definition, and makes a row or a descriptor from that when it is asked.
//! Omitted: the catalog's own pages, with their buffer locks and their log, and transactional DDL.
//! A change is visible at once.

mod entry;
mod key;
mod sizes;

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

pub use entry::{Entry, Shape};
pub use key::{Key, Kind, TableId};

/// What built-in rows and indexes have for a shape.
const ONE_COLUMN: Shape = Shape::new(1, 0);

/// Tables, with their columns, indexes and partitions.
#[derive(Debug, Default)]
pub struct Catalog {
    tables: Vec<Table>,
}

#[derive(Debug)]
struct Table {
    shape: Shape,
    version: AtomicU32,
}

impl Catalog {
    /// Adds a table, and after it its partitions, which have the same columns and indexes.
    ///
    /// # Panics
    ///
    /// If it has no column.
    pub fn create_table(&mut self, shape: Shape) -> TableId {
        assert!(shape.columns > 0, "a table needs a column");
        let id = TableId(self.tables.len() as u32);
        let partitions = (0..shape.partitions).map(|_| shape.partitioned(0));
        let shapes = [shape].into_iter().chain(partitions);
        self.tables.extend(shapes.map(|shape| Table { shape, version: AtomicU32::new(0) }));
        id
    }

    /// A table's definition, if there is such a table.
    pub fn shape(&self, table: TableId) -> Option<Shape> {
        self.tables.get(table.0 as usize).map(|table| table.shape)
    }

    /// The keys of all that a statement on `table` can need of it, rows first.
    pub fn keys_of(&self, table: TableId) -> impl Iterator<Item = Key> + use<> {
        let Shape { columns, indexes, .. } = self.shape(table).unwrap_or_default();
        [Kind::SystemName, Kind::Name, Kind::Class]
            .into_iter()
            .chain((0..columns).map(Kind::Statistics))
            .chain((0..indexes).map(Kind::Index))
            .chain([Kind::Descriptor])
            .chain((0..indexes).map(Kind::IndexDescriptor))
            .map(move |kind| Key::new(table, kind))
    }

    /// How many keys all tables have together.
    pub fn key_count(&self) -> usize {
        (0..self.tables.len() as u32).map(|id| self.keys_of(TableId(id)).size_hint().0).sum()
    }

    /// What is true of `key` now. It takes no simulated time.
    pub fn entry(&self, key: Key) -> Entry {
        let Some((id, kind)) = key.parts() else {
            return Entry { key, version: 0, bytes: sizes::BUILT_IN, shape: ONE_COLUMN };
        };
        let version = self.version(id, kind);
        let shape = self.shape(id).and_then(|shape| match kind {
            Kind::SystemName => None,
            Kind::Name | Kind::Class | Kind::Descriptor => Some(shape),
            // Changes gather and drop the statistics in turn, so negative entries go stale too.
            Kind::Statistics(_) => (version % 2 == 1).then_some(shape),
            Kind::Index(index) | Kind::IndexDescriptor(index) => {
                (index < shape.indexes).then_some(ONE_COLUMN)
            }
        });
        Entry { key, version, bytes: sizes::entry(kind, shape), shape: shape.unwrap_or_default() }
    }

    /// Whether its table has not been altered since `entry` was read.
    pub fn is_current(&self, entry: &Entry) -> bool {
        entry.key.parts().is_none_or(|(table, kind)| self.version(table, kind) == entry.version)
    }

    pub(crate) fn alter(&self, table: TableId) -> u32 {
        self.tables[table.0 as usize].version.fetch_add(1, SeqCst).wrapping_add(1)
    }

    /// What does not exist in any version of a table is never altered, and needs no invalidation.
    fn version(&self, table: TableId, kind: Kind) -> u32 {
        let has = |table: &&Table| match kind {
            Kind::Statistics(column) => column < table.shape.columns,
            Kind::Index(index) | Kind::IndexDescriptor(index) => index < table.shape.indexes,
            _ => true,
        };
        self.tables.get(table.0 as usize).filter(has).map_or(0, |table| table.version.load(SeqCst))
    }
}

//! What a look-up finds.

use flushlab_platform::Bytes;

use super::Key;

/// A relation's definition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shape {
    /// Its columns.
    pub columns: u16,
    /// Its indexes, each on one column.
    pub indexes: u16,
    /// Its partitions, which are the tables that were created next.
    pub partitions: u32,
}

impl Shape {
    /// A table without partitions.
    pub const fn new(columns: u16, indexes: u16) -> Self {
        Self { columns, indexes, partitions: 0 }
    }

    /// Sets [`partitions`](Self::partitions).
    #[must_use]
    pub const fn partitioned(self, partitions: u32) -> Self {
        Self { partitions, ..self }
    }
}

/// What the catalog said about a key at one moment. It never changes: DDL makes a new one.
///
/// It is three words here, and is accounted at [the size](Self::size) that it has in PostgreSQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub(super) key: Key,
    pub(super) version: u32,
    pub(super) bytes: u32,
    pub(super) shape: Shape,
}

impl Entry {
    /// What was looked up.
    pub fn key(&self) -> Key {
        self.key
    }

    /// How often its table had been altered.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The definition of the relation that it belongs to. A negative entry has none: it records
    /// that there is no such row, which spares the next look-up the search.
    pub fn shape(&self) -> Option<Shape> {
        (self.shape.columns != 0).then_some(self.shape)
    }

    /// What it takes in PostgreSQL.
    pub fn size(&self) -> Bytes {
        Bytes(self.bytes.into())
    }

    /// For a design that keeps entries in atomic words.
    #[inline]
    pub fn to_words(self) -> [u64; 3] {
        let Shape { columns, indexes, partitions } = self.shape;
        [
            self.key.0,
            u64::from(self.version) << 32 | u64::from(self.bytes),
            u64::from(columns) << 48 | u64::from(indexes) << 32 | u64::from(partitions),
        ]
    }

    /// Undoes [`to_words`](Self::to_words).
    #[inline]
    pub fn from_words([key, header, shape]: [u64; 3]) -> Self {
        let shape =
            Shape::new((shape >> 48) as u16, (shape >> 32) as u16).partitioned(shape as u32);
        Self { key: Key(key), version: (header >> 32) as u32, bytes: header as u32, shape }
    }
}

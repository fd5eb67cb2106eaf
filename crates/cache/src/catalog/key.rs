//! What can be looked up.

/// A table of one [`Catalog`](crate::Catalog). They are numbered from 0 as they are created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableId(pub u32);

/// Which of a table's entries a [`Key`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Its name in the system's schema, which is searched first. It is never there.
    SystemName,
    /// Its row of `pg_class`, by name.
    Name,
    /// Its row of `pg_class`, by number.
    Class,
    /// A column's row of `pg_statistic`, if it has one.
    Statistics(u16),
    /// An index's row of `pg_index`.
    Index(u16),
    /// Its relation descriptor, which describes all its columns and partitions.
    Descriptor,
    /// An index's relation descriptor.
    IndexDescriptor(u16),
}

/// The name of one entry. It fits a word, as an invalidation message and a shared node need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub(crate) u64);

const BUILT_IN: u64 = 7;

impl Key {
    /// One of a table's entries.
    #[inline]
    pub fn new(table: TableId, kind: Kind) -> Self {
        let (tag, part) = match kind {
            Kind::SystemName => (0, 0),
            Kind::Name => (1, 0),
            Kind::Class => (2, 0),
            Kind::Statistics(column) => (3, column),
            Kind::Index(index) => (4, index),
            Kind::Descriptor => (5, 0),
            Kind::IndexDescriptor(index) => (6, index),
        };
        Self(tag << 48 | u64::from(part) << 32 | u64::from(table.0))
    }

    /// The row of a built-in type, operator or function. Those never change.
    #[inline]
    pub fn built_in(number: u32) -> Self {
        Self(BUILT_IN << 48 | u64::from(number))
    }

    /// What it was made from, unless it is built in.
    #[inline]
    pub fn parts(self) -> Option<(TableId, Kind)> {
        let part = (self.0 >> 32) as u16;
        let kind = match self.0 >> 48 {
            0 => Kind::SystemName,
            1 => Kind::Name,
            2 => Kind::Class,
            3 => Kind::Statistics(part),
            4 => Kind::Index(part),
            5 => Kind::Descriptor,
            6 => Kind::IndexDescriptor(part),
            _ => return None,
        };
        Some((TableId(self.0 as u32), kind))
    }

    /// Whether PostgreSQL keeps it in the relcache, and not in a catcache.
    #[inline]
    pub fn is_descriptor(self) -> bool {
        matches!(self.parts(), Some((_, Kind::Descriptor | Kind::IndexDescriptor(_))))
    }

    /// One of `buckets`, the same on every host.
    #[inline]
    pub fn bucket(self, buckets: usize) -> usize {
        let mixed = (self.0 ^ self.0 >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((u128::from(mixed) * buckets as u128) >> 64) as usize
    }
}

//! The number of a relation, and the address of a page.

/// One file of pages: a table, an index or a sequence. The [`Schema`](crate::Schema) numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Relation(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Heap,
    Index,
    Sequence,
}

impl Relation {
    #[inline]
    pub(crate) fn number(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub(crate) fn page(self, block: u32) -> PageId {
        PageId { relation: self, block }
    }
}

/// A page's address. The order is that of the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PageId {
    pub relation: Relation,
    pub block: u32,
}

impl PageId {
    #[inline]
    pub(crate) fn packed(self) -> u64 {
        u64::from(self.relation.0) << 32 | u64::from(self.block)
    }

    #[inline]
    pub(crate) fn unpack(packed: u64) -> Self {
        Relation((packed >> 32) as u32).page(packed as u32)
    }
}

/// Scatters keys over a lock's partitions. Unlike a library's hash, it is the same on every host.
#[inline]
pub(crate) fn partition_of(key: u64, partitions: usize) -> usize {
    let golden_ratio = 0x9e37_79b9_7f4a_7c15;
    (((key.wrapping_mul(golden_ratio) >> 32) * partitions as u64) >> 32) as usize
}

//! pgbench's relations, and the address of a page.

/// A table that has a primary key and a balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Table {
    Accounts,
    Tellers,
    Branches,
}

impl Table {
    pub(crate) fn balance_column(self) -> usize {
        if self == Self::Branches { 1 } else { 2 }
    }
}

/// One file of pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Relation {
    Heap(Table),
    Index(Table),
    History,
}

impl Relation {
    pub(crate) const ALL: [Self; 7] = [
        Self::Heap(Table::Accounts),
        Self::Heap(Table::Tellers),
        Self::Heap(Table::Branches),
        Self::Index(Table::Accounts),
        Self::Index(Table::Tellers),
        Self::Index(Table::Branches),
        Self::History,
    ];

    /// Its place in [`ALL`](Self::ALL), which is also its number in the log.
    #[inline]
    pub(crate) fn number(self) -> usize {
        match self {
            Self::Heap(table) => table as usize,
            Self::Index(table) => 3 + table as usize,
            Self::History => 6,
        }
    }

    #[inline]
    pub(crate) fn file_name(self) -> &'static str {
        let names = [
            "accounts",
            "tellers",
            "branches",
            "accounts_pkey",
            "tellers_pkey",
            "branches_pkey",
            "history",
        ];
        names[self.number()]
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
        (self.relation.number() as u64) << 32 | u64::from(self.block)
    }

    #[inline]
    pub(crate) fn unpack(packed: u64) -> Option<Self> {
        Relation::ALL.get((packed >> 32) as usize).map(|relation| relation.page(packed as u32))
    }
}

/// Scatters keys over a lock's partitions. Unlike a library's hash, it is the same on every host.
#[inline]
pub(crate) fn partition_of(key: u64, partitions: usize) -> usize {
    let golden_ratio = 0x9e37_79b9_7f4a_7c15;
    (((key.wrapping_mul(golden_ratio) >> 32) * partitions as u64) >> 32) as usize
}

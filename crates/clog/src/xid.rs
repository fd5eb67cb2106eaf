//! Transaction ids and what can become of them.

use std::fmt;

/// A transaction's id. Ids only grow: there is no wraparound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Xid(pub u32);

impl Xid {
    /// No transaction. It reads as aborted.
    pub const INVALID: Self = Self(0);
    /// A transaction older than all others. It reads as committed.
    pub const FROZEN: Self = Self(2);
    /// The first id that is assigned.
    pub const FIRST: Self = Self(3);

    /// Whether this is the first assigned id on a page that holds `per_page` of them.
    pub(crate) fn opens_page(self, per_page: u32) -> bool {
        self.0.is_multiple_of(per_page) || self == Self::FIRST
    }
}

impl fmt::Display for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What has become of a transaction. Two bits hold it, so there will never be a fifth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// It is running, or was when the system crashed.
    InProgress = 0,
    /// It committed.
    Committed = 1,
    /// It rolled back.
    Aborted = 2,
    /// A sub-transaction whose tree is being marked committed: it has its parent's status.
    SubCommitted = 3,
}

impl Status {
    /// The status in the lowest two bits.
    pub(crate) fn from_bits(bits: u64) -> Self {
        [Self::InProgress, Self::Committed, Self::Aborted, Self::SubCommitted][bits as usize & 3]
    }

    pub(crate) fn is_final(self) -> bool {
        matches!(self, Self::Committed | Self::Aborted)
    }
}

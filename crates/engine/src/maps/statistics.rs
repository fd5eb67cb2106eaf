//! The counts of a table's rows, from which autovacuum decides.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

/// What a transaction has done to one table.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub table: usize,
    pub inserted: i64,
    pub updated: i64,
    pub deleted: i64,
}

/// They only measure, so they cost no simulated time.
#[derive(Default)]
pub(crate) struct Statistics {
    pub live: AtomicI64,
    /// Dead versions and dead line pointers.
    pub dead: AtomicI64,
    pub inserted_since_vacuum: AtomicI64,
    /// The live rows when autovacuum last looked, which stand for the count of the last ANALYZE.
    pub counted: AtomicI64,
    /// Whether a worker is vacuuming the table.
    pub is_claimed: AtomicBool,
}

impl Statistics {
    pub(super) fn new(rows: u64) -> Self {
        let rows = || AtomicI64::new(rows as i64);
        Self { live: rows(), counted: rows(), ..Self::default() }
    }

    #[inline]
    pub(crate) fn add(&self, tally: Tally, has_committed: bool) {
        let Tally { inserted, updated, deleted, .. } = tally;
        let (live, dead) = match has_committed {
            true => (inserted - deleted, updated + deleted),
            false => (0, inserted + updated),
        };
        let changes =
            [(&self.live, live), (&self.dead, dead), (&self.inserted_since_vacuum, inserted)];
        for (count, change) in changes.into_iter().filter(|&(_, change)| change != 0) {
            count.fetch_add(change, Relaxed);
        }
    }
}

//! What the commit log has done.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What a commit log has done since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Look-ups of a status that got past the session's own cache.
    pub reads: u64,
    /// Those of them that did not find their page ready in a buffer.
    pub read_misses: u64,
    /// Pages of statuses read from their files.
    pub page_reads: u64,
    /// Pages of statuses written to their files.
    pub page_writes: u64,
    /// Changes to a page: one for each commit or abort, and more for a tree that spans pages.
    pub updates: u64,
    /// Those of them that a leader made for a sleeping follower.
    pub grouped_updates: u64,
    /// Pages of parents read from their files.
    pub parent_page_reads: u64,
    /// Pages of parents written to their files.
    pub parent_page_writes: u64,
}

impl Counters {
    /// What was done after the `earlier` reading of the same commit log.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            reads: self.reads - earlier.reads,
            read_misses: self.read_misses - earlier.read_misses,
            page_reads: self.page_reads - earlier.page_reads,
            page_writes: self.page_writes - earlier.page_writes,
            updates: self.updates - earlier.updates,
            grouped_updates: self.grouped_updates - earlier.grouped_updates,
            parent_page_reads: self.parent_page_reads - earlier.parent_page_reads,
            parent_page_writes: self.parent_page_writes - earlier.parent_page_writes,
        }
    }
}

/// One session's counts, apart from the others' so that counting adds no contention natively.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Tally {
    pub(crate) reads: Count,
    pub(crate) read_misses: Count,
    pub(crate) updates: Count,
    pub(crate) grouped_updates: Count,
}

/// Not one of the platform's atomics, so that counting costs no simulated time.
#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    pub(crate) fn add_one(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

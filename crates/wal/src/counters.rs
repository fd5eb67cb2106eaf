//! What the log has done.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What a log has done since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// How far the log has grown, headers and padding included.
    pub bytes: u64,
    /// Records inserted.
    pub records: u64,
    /// Runs of pages written from the ring. A mapped log makes none.
    pub writes: u64,
    /// Writes that an inserter had to make because the ring was full.
    pub buffers_full: u64,
    /// Times that the log was made durable, whichever call did it. New segments' syncs are not
    /// among them.
    pub syncs: u64,
    /// Segments made from nothing.
    pub segments_created: u64,
    /// Old segments renamed for reuse.
    pub segments_recycled: u64,
    /// Old segments removed.
    pub segments_removed: u64,
}

impl Counters {
    /// What was done after the `earlier` reading of the same log.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            bytes: self.bytes - earlier.bytes,
            records: self.records - earlier.records,
            writes: self.writes - earlier.writes,
            buffers_full: self.buffers_full - earlier.buffers_full,
            syncs: self.syncs - earlier.syncs,
            segments_created: self.segments_created - earlier.segments_created,
            segments_recycled: self.segments_recycled - earlier.segments_recycled,
            segments_removed: self.segments_removed - earlier.segments_removed,
        }
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) writes: Count,
    pub(crate) buffers_full: Count,
    pub(crate) syncs: Count,
    pub(crate) segments_created: Count,
    pub(crate) segments_recycled: Count,
    pub(crate) segments_removed: Count,
}

impl Tally {
    pub(crate) fn read(&self, bytes: u64, records: u64) -> Counters {
        Counters {
            bytes,
            records,
            writes: self.writes.get(),
            buffers_full: self.buffers_full.get(),
            syncs: self.syncs.get(),
            segments_created: self.segments_created.get(),
            segments_recycled: self.segments_recycled.get(),
            segments_removed: self.segments_removed.get(),
        }
    }
}

/// Not one of the platform's atomics, so that counting costs no simulated time.
#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    pub(crate) fn add_one(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    /// Cheaper, for a count that is raised only under one lock.
    #[inline]
    pub(crate) fn add_one_under_lock(&self) {
        self.0.store(self.get() + 1, Relaxed);
    }

    #[inline]
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

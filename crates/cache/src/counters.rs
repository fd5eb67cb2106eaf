//! What the caches have done, and what they hold.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flushlab_platform::Bytes;

/// What a [`Cache`](crate::Cache) has done since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Look-ups of rows and of descriptors.
    pub lookups: u64,
    /// Entries read from the catalog.
    pub misses: u64,
    /// Entries pushed out by `catalog.size_limit`.
    pub evictions: u64,
    /// Changes to a table's definition.
    pub alterations: u64,
    /// Signals to a session that had fallen behind with its invalidations.
    pub catch_ups: u64,
    /// Private caches that were emptied because they had missed invalidations.
    pub resets: u64,
}

/// What the caches would take in PostgreSQL at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// The entries in each slot's private cache, if it has one.
    pub private: Vec<Option<Bytes>>,
    /// The entries in the shared cache, if there is one, with those that wait to be reclaimed.
    pub shared: Option<Bytes>,
}

impl Memory {
    /// What a cache takes besides its entries: empty hash tables, and the descriptors of the
    /// catalog's own tables. Measured on a new backend of PostgreSQL 18.
    pub const EMPTY_CACHE: Bytes = Bytes(650_000);

    /// The entries of all caches.
    pub fn entries(&self) -> Bytes {
        Bytes(self.caches().map(|entries| entries.0).sum())
    }

    /// All caches, whole.
    pub fn total(&self) -> Bytes {
        self.entries() + Self::EMPTY_CACHE * self.caches().count() as u64
    }

    /// The largest cache, whole.
    pub fn largest(&self) -> Bytes {
        self.caches().max().map_or(Bytes::ZERO, |entries| entries + Self::EMPTY_CACHE)
    }

    fn caches(&self) -> impl Iterator<Item = Bytes> {
        self.private.iter().chain([&self.shared]).flatten().copied()
    }
}

/// One slot's counts, apart from the others' so that counting adds no contention natively.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Tally {
    pub(crate) lookups: Count,
    pub(crate) misses: Count,
    pub(crate) evictions: Count,
    pub(crate) resets: Count,
    /// One more than the private cache's bytes, or 0 if there is none.
    held: AtomicU64,
}

impl Tally {
    pub(crate) fn set_held(&self, bytes: Option<Bytes>) {
        self.held.store(bytes.map_or(0, |bytes| bytes.0 + 1), Relaxed);
    }

    pub(crate) fn held(&self) -> Option<Bytes> {
        self.held.load(Relaxed).checked_sub(1).map(Bytes)
    }
}

/// A count with one writer. It is not one of the platform's atomics, so it costs no simulated time.
#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    #[inline]
    pub(crate) fn add(&self, count: u64) {
        self.0.store(self.get() + count, Relaxed);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

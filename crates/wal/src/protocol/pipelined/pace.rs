//! What the leaders learn about the device and the load.
//!
//! These numbers only choose how to wait, so an update that overlapping leaders lose harms nothing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flushlab_platform::Nanos;

/// The flush time before any is known: that of a fast drive, which is a few steps from any other.
const FIRST_GUESS: Nanos = Nanos::micros(32);
/// A load that never gathers in time pays for one vain wait in this many flushes, and one more.
const MOST_SKIPS: u64 = 255;

#[derive(Default)]
pub(super) struct Pace {
    flush_nanos: AtomicU64,
    flushes: AtomicU64,
    expected_group: AtomicU64,
    /// How many chances to gather the last failure gave up, and how many of those are left.
    penalty: AtomicU64,
    skips: AtomicU64,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self { flush_nanos: AtomicU64::new(FIRST_GUESS.0), ..Self::default() }
    }

    #[inline]
    pub(super) fn flush_time(&self) -> Nanos {
        Nanos(self.flush_nanos.load(Relaxed))
    }

    /// The estimate moves by bounded steps, since a leader that loses its processor, or creates a
    /// segment, makes any device look slow.
    pub(super) fn observe_flush(&self, took: Nanos) {
        let old = self.flush_time().0;
        self.flush_nanos.store(took.0.clamp(old / 2, old + old / 2 + 1), Relaxed);
    }

    /// Returns how many were counted before.
    #[inline]
    pub(super) fn count_flush(&self) -> u64 {
        let before = self.flushes.load(Relaxed);
        self.flushes.store(before + 1, Relaxed);
        before
    }

    /// How many committers the last flush served or left waiting.
    #[inline]
    pub(super) fn expected_group(&self) -> u64 {
        self.expected_group.load(Relaxed)
    }

    #[inline]
    pub(super) fn expect_group(&self, size: u64) {
        self.expected_group.store(size, Relaxed);
    }

    /// Uses up one chance to gather, if a failure has left any to skip.
    pub(super) fn may_gather(&self) -> bool {
        let skips = self.skips.load(Relaxed);
        self.skips.store(skips.saturating_sub(1), Relaxed);
        skips == 0
    }

    /// Failures back off exponentially, and successes undo them one by one.
    pub(super) fn observe_gathering(&self, was_complete: bool) {
        let penalty = self.penalty.load(Relaxed);
        if was_complete {
            self.penalty.store(penalty / 2, Relaxed);
        } else {
            self.skips.store(penalty, Relaxed);
            self.penalty.store((2 * penalty + 1).min(MOST_SKIPS), Relaxed);
        }
    }
}

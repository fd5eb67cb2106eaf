//! Watching runs from another thread, and cancelling them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Progress is counted in this many parts of a run.
const PARTS: f64 = 1e6;

/// The progress of some runs, and the switch that cancels them. Clones share both.
#[derive(Clone, Debug, Default)]
pub struct Control {
    is_cancelled: Arc<AtomicBool>,
    all_runs: Arc<AtomicU64>,
    this_run: Arc<AtomicU64>,
}

impl Control {
    /// The handle for one more run, whose progress adds to that of the others.
    #[must_use]
    pub fn for_run(&self) -> Self {
        Self { this_run: Arc::default(), ..self.clone() }
    }

    /// Says that this share of the run, from 0 to 1, is done. Progress never goes back.
    pub fn report(&self, share: f64) {
        let parts = (share.min(1.0) * PARTS) as u64;
        let before = self.this_run.fetch_max(parts, Relaxed);
        self.all_runs.fetch_add(parts.saturating_sub(before), Relaxed);
    }

    /// How many runs are done, with the shares of those under way.
    pub fn runs_done(&self) -> f64 {
        self.all_runs.load(Relaxed) as f64 / PARTS
    }

    /// Stops the runs that are under way, and keeps further ones from starting.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }
}

//! Ends a run whose clients are stuck. The simulator finds sleepers that nobody wakes, but a client
//! that spins for ever looks busy to it.

use std::marker::PhantomData;

use flushlab_platform::{Nanos, Platform};

use crate::meters::{Observed, Reading, SteadyStretch};
use crate::schedule::Schedule;

/// How long all clients may go without ending a transaction, on the platform's clock.
pub(crate) const PATIENCE: Nanos = Nanos::seconds(10);

pub(crate) struct Watchdog<P> {
    /// The last reading that had more transactions than the one before it.
    last_progress: Option<Reading>,
    /// In an open loop, it may be that none is due.
    is_armed: bool,
    platform: PhantomData<P>,
}

impl<P> Watchdog<P> {
    pub(crate) fn new(schedule: &Schedule) -> Self {
        Self { last_progress: None, is_armed: schedule.rate.is_none(), platform: PhantomData }
    }
}

impl<P: Platform> Observed for Watchdog<P> {
    fn steady_stretch(&mut self, now: &Reading) -> Option<SteadyStretch> {
        let since = now.since(self.last_progress.get_or_insert_with(|| now.clone()));
        if since.counters["transactions"] > 0 {
            self.last_progress = Some(now.clone());
        } else if self.is_armed && since.time >= PATIENCE {
            halt_stuck::<P>();
        }
        None
    }
}

pub(crate) fn halt_stuck<P: Platform>() -> ! {
    P::halt(&format!(
        "no client has ended a transaction for {PATIENCE}; does one fail to release a lock, or wait \
         for a client that has returned?"
    ))
}

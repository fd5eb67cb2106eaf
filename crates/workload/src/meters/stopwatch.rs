//! Timing transactions as the client sees them.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use flushlab_engine::events;
use flushlab_platform::{Nanos, Platform, Semaphore};
use hdrhistogram::Histogram;

use super::{ByStage, Scoreboard, Stage};
use crate::arrivals::Arrivals;

/// The latencies of one thread's transactions.
pub struct Latencies {
    pub(super) histogram: Histogram<u64>,
    pub(super) longest: Nanos,
    pub(super) longest_lag: Nanos,
}

impl Default for Latencies {
    /// Two digits keep it small, since every client thread has its own.
    fn default() -> Self {
        Self {
            histogram: Histogram::new(2).expect("two digits are allowed"),
            longest: Nanos::ZERO,
            longest_lag: Nanos::ZERO,
        }
    }
}

/// The start of a transaction.
#[derive(Clone, Copy)]
pub struct Start {
    /// When it should have started. Its latency counts from then.
    pub due: Nanos,
    /// How much later it did.
    pub lag: Nanos,
}

impl Start {
    /// That of a transaction in a closed loop.
    pub fn now<P: Platform>() -> Self {
        Self { due: P::now(), lag: Nanos::ZERO }
    }
}

/// One thread's timing of its clients.
pub struct Stopwatch<P: Platform> {
    scoreboard: Arc<Scoreboard<P>>,
    index: usize,
    latencies: ByStage<Latencies>,
    is_running: bool,
}

impl<P: Platform> Stopwatch<P> {
    pub fn new(scoreboard: Arc<Scoreboard<P>>, index: usize) -> Self {
        Self { scoreboard, index, latencies: ByStage::default(), is_running: true }
    }

    /// Ends a client's transaction, if it had `started` one, and takes it off the client's `quota`
    /// if it counts. Returns whether there is to be another.
    pub fn lap(&mut self, started: Option<Start>, quota: &mut u64) -> bool {
        self.lap_for(1, started, quota)
    }

    /// The same for a transaction that stands for `count`, of which the others were not timed.
    pub(crate) fn lap_for(&mut self, count: u64, started: Option<Start>, quota: &mut u64) -> bool {
        let scoreboard = &*self.scoreboard;
        if scoreboard.control.is_cancelled() {
            P::halt("the run was cancelled");
        }
        let (now, stage) = (P::now(), scoreboard.stage());
        if let Some((Start { due, lag }, latencies)) = started.zip(self.latencies.get(stage)) {
            let (latency, tally) = (now - due, &scoreboard.tallies[self.index]);
            latencies.histogram.record_n(latency.0, count).expect("the histogram grows as needed");
            latencies.longest = latencies.longest.max(latency);
            latencies.longest_lag = latencies.longest_lag.max(lag);
            tally.transactions.fetch_add(count, Relaxed);
            tally.latency_sum.fetch_add(latency.0 * count, Relaxed);
            tally.lag_sum.fetch_add(lag.0, Relaxed);
            tally.last_lag.store(lag.0, Relaxed);
            scoreboard.recent.add_transactions(self.index, count, now, latency);
            *quota -= count;
            scoreboard.spend(count);
        }
        stage != Stage::Over && *quota > 0
    }

    /// Takes a transaction that failed off its client's `quota`, as pgbench does. It is not timed.
    pub fn count_failure(&mut self, quota: &mut u64) {
        *quota -= u64::from(self.latencies.get(self.scoreboard.stage()).is_some());
    }

    /// When the next transaction starts: at once in a closed loop, and else when it is due. `None`
    /// if the measurement ends first.
    pub fn await_arrival(&self, arrivals: Option<&mut Arrivals>) -> Option<Start> {
        let Some(arrivals) = arrivals else { return Some(Start::now::<P>()) };
        let due = arrivals.next_due::<P>();
        // The thread is as idle as a backend whose client has nothing to ask.
        P::waiting(events::CLIENT_READ, || self.sleep_until(due))
            .then(|| Start { due, lag: P::now() - due })
    }

    /// Whether the measurement has ended.
    pub fn is_over(&self) -> bool {
        self.scoreboard.stage() == Stage::Over
    }

    /// Sleeps until `due`. Returns `false` if the measurement ends first.
    fn sleep_until(&self, due: Nanos) -> bool {
        while !self.is_over() {
            match due.saturating_sub(P::now()) {
                Nanos::ZERO => return true,
                left => self.scoreboard.alarms[self.index].wait_timeout(left),
            };
        }
        false
    }

    /// Says that its clients have ended their last transactions.
    pub(crate) fn stop(&mut self) {
        if std::mem::take(&mut self.is_running) && self.scoreboard.running.fetch_sub(1, SeqCst) == 1
        {
            self.scoreboard.wake_observer();
        }
    }

    pub fn finish(mut self) -> ByStage<Latencies> {
        self.stop();
        self.latencies
    }
}

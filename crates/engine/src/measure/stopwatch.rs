//! Timing transactions as the client sees them.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use flushlab_platform::{Nanos, Platform, Semaphore};
use hdrhistogram::Histogram;

use super::{Board, ByStage, Stage};

pub(crate) struct Latencies {
    pub histogram: Histogram<u64>,
    pub longest: Nanos,
    pub longest_lag: Nanos,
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
pub(crate) struct Start {
    /// When it should have started. Its latency counts from then.
    pub due: Nanos,
    /// How much later it did.
    pub lag: Nanos,
}

/// One thread's timing of its clients.
pub(crate) struct Stopwatch<P: Platform> {
    board: Arc<Board<P>>,
    index: usize,
    latencies: ByStage<Latencies>,
}

impl<P: Platform> Stopwatch<P> {
    pub(crate) fn new(board: Arc<Board<P>>, index: usize) -> Self {
        Self { board, index, latencies: ByStage::default() }
    }

    /// Ends a client's transaction, if it had `started` one, and takes it off the client's `quota`
    /// if it counts. Returns whether there is to be another.
    pub(crate) fn lap(&mut self, started: Option<Start>, quota: &mut u64) -> bool {
        let (now, stage) = (P::now(), self.board.stage());
        if let Some((Start { due, lag }, latencies)) = started.zip(self.latencies.get(stage)) {
            let (latency, tally) = (now - due, &self.board.tallies[self.index]);
            latencies.histogram.record(latency.0).expect("the histogram grows as needed");
            latencies.longest = latencies.longest.max(latency);
            latencies.longest_lag = latencies.longest_lag.max(lag);
            tally.transactions.fetch_add(1, Relaxed);
            tally.latency_sum.fetch_add(latency.0, Relaxed);
            tally.lag_sum.fetch_add(lag.0, Relaxed);
            tally.last_lag.store(lag.0, Relaxed);
            self.board.recent.add_transaction(self.index, now, latency);
            *quota -= 1;
        }
        stage != Stage::Over && *quota > 0
    }

    pub(crate) fn is_over(&self) -> bool {
        self.board.stage() == Stage::Over
    }

    /// Sleeps until `due`. Returns `false` if the measurement ends first.
    pub(crate) fn sleep_until(&self, due: Nanos) -> bool {
        while !self.is_over() {
            match due.saturating_sub(P::now()) {
                Nanos::ZERO => return true,
                left => self.board.alarms[self.index].wait_timeout(left),
            };
        }
        false
    }

    pub(crate) fn finish(self) -> ByStage<Latencies> {
        if self.board.running.fetch_sub(1, SeqCst) == 1 {
            self.board.wake_observer();
        }
        self.latencies
    }
}

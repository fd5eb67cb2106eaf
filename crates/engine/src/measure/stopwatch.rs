//! Timing transactions as the client sees them.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use flushlab_platform::{Nanos, Platform};
use hdrhistogram::Histogram;

use super::{Board, ByStage, Stage};

pub(crate) struct Latencies {
    pub histogram: Histogram<u64>,
    pub sum: Nanos,
}

impl Default for Latencies {
    /// Two digits keep it small, since every client thread has its own.
    fn default() -> Self {
        Self { histogram: Histogram::new(2).expect("two digits are allowed"), sum: Nanos::ZERO }
    }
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
    /// if it counts. Returns the start of the next, unless there is to be none.
    pub(crate) fn lap(&mut self, started: Option<Nanos>, quota: &mut u64) -> Option<Nanos> {
        let (now, stage) = (P::now(), self.board.stage());
        if let Some((started, latencies)) = started.zip(self.latencies.get(stage)) {
            let (latency, tally) = (now - started, &self.board.tallies[self.index]);
            latencies.histogram.record(latency.0).expect("the histogram grows as needed");
            latencies.sum += latency;
            tally.transactions.fetch_add(1, Relaxed);
            tally.latency_sum.fetch_add(latency.0, Relaxed);
            *quota -= 1;
        }
        (stage != Stage::Over && *quota > 0).then_some(now)
    }

    pub(crate) fn finish(self) -> ByStage<Latencies> {
        if self.board.running.fetch_sub(1, SeqCst) == 1 {
            self.board.wake_observer();
        }
        self.latencies
    }
}

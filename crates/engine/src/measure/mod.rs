//! Measuring a run.
//!
//! Clients time their transactions, backends account for their own time, and the observer decides
//! when the measurement starts and ends. Each keeps the stages apart, since only at the end is it
//! known which of them count. What they share is plain atomics, which cost no simulated time.

mod meter;
mod observer;
mod report;
mod stopwatch;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use flushlab_platform::{Platform, Semaphore};
pub(crate) use meter::{Counts, Meter, Work};
pub(crate) use observer::observe;
pub use report::{Interval, Report, metrics};
pub(crate) use stopwatch::{Latencies, Stopwatch};

use crate::events;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Warmup,
    /// Measured, but left out if the run is extrapolated.
    Settling,
    Steady,
    Over,
}

/// One value for each measured stage.
#[derive(Default)]
pub(crate) struct ByStage<T> {
    settling: T,
    steady: T,
}

impl<T> ByStage<T> {
    fn get(&mut self, stage: Stage) -> Option<&mut T> {
        match stage {
            Stage::Settling => Some(&mut self.settling),
            Stage::Steady => Some(&mut self.steady),
            Stage::Warmup | Stage::Over => None,
        }
    }

    /// The stages that count.
    pub(crate) fn counted(self, extrapolated: bool) -> impl Iterator<Item = T> {
        (!extrapolated).then_some(self.settling).into_iter().chain([self.steady])
    }
}

/// What the measuring threads share.
pub(crate) struct Board<P: Platform> {
    stage: AtomicU8,
    /// One for each stopwatch.
    tallies: Box<[Tally]>,
    /// Stopwatches whose clients have not all finished.
    running: AtomicUsize,
    ready: P::Semaphore,
    start: P::Semaphore,
    /// Wakes the observer.
    news: P::Semaphore,
}

/// Aligned so that real threads don't share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Tally {
    transactions: AtomicU64,
    latency_sum: AtomicU64,
}

impl<P: Platform> Board<P> {
    pub(crate) fn new(stopwatches: usize) -> Self {
        Self {
            stage: AtomicU8::new(Stage::Warmup as u8),
            tallies: (0..stopwatches).map(|_| Tally::default()).collect(),
            running: AtomicUsize::new(stopwatches),
            ready: P::Semaphore::new(),
            start: P::Semaphore::new(),
            news: P::Semaphore::new(),
        }
    }

    /// Says that the calling thread is set up, and sleeps until all are.
    pub(crate) fn await_start(&self) {
        self.ready.post();
        P::waiting(events::IDLE, || self.start.wait());
    }

    pub(crate) fn wake_observer(&self) {
        self.news.post();
    }

    fn stage(&self) -> Stage {
        [Stage::Warmup, Stage::Settling, Stage::Steady, Stage::Over]
            [usize::from(self.stage.load(Relaxed))]
    }

    fn set_stage(&self, stage: Stage) {
        self.stage.store(stage as u8, SeqCst);
    }
}

//! Measuring a run.
//!
//! Clients time their transactions, backends account for their own time, and the observer decides
//! when the measurement starts and ends. Each keeps the stages apart, since only at the end is it
//! known how much each counts. What they share is plain atomics, which cost no simulated time.

mod buckets;
mod checkpoints;
mod commits;
mod gauges;
mod meter;
mod observer;
mod recent;
mod report;
mod series;
mod steady;
mod stopwatch;
mod warnings;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

pub use checkpoints::Checkpoint;
pub(crate) use checkpoints::CheckpointLog;
pub(crate) use commits::CommitStart;
use flushlab_platform::{Platform, Semaphore};
pub(crate) use meter::{Counts, Meter, Work};
pub(crate) use observer::observe;
use recent::Recent;
pub use report::{Report, metrics};
pub use series::Interval;
pub(crate) use stopwatch::{Latencies, Start, Stopwatch};

use crate::events;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Warmup,
    /// Measured, and stands only for itself.
    Settling,
    /// If the run is extrapolated, this stands for all the time after settling.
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

    /// Each stage with the number of times that it counts.
    fn weighted(self, steady_weight: f64) -> [(T, f64); 2] {
        [(self.settling, 1.0), (self.steady, steady_weight)]
    }
}

/// What the measuring threads share.
pub(crate) struct Board<P: Platform> {
    stage: AtomicU8,
    /// One for each stopwatch.
    tallies: Box<[Tally]>,
    /// What each stopwatch's thread sleeps on between transactions.
    alarms: Box<[P::Semaphore]>,
    recent: Recent,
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
    lag_sum: AtomicU64,
    last_lag: AtomicU64,
}

impl<P: Platform> Board<P> {
    pub(crate) fn new(stopwatches: usize) -> Self {
        Self {
            stage: AtomicU8::new(Stage::Warmup as u8),
            tallies: (0..stopwatches).map(|_| Tally::default()).collect(),
            alarms: (0..stopwatches).map(|_| P::Semaphore::new()).collect(),
            recent: Recent::default(),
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

    /// Is posted when an open loop's measurement ends, so that nobody waits out a schedule.
    pub(crate) fn alarm(&self, stopwatch: usize) -> P::Semaphore {
        self.alarms[stopwatch].clone()
    }

    fn wake_observer(&self) {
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

//! Measuring a run.
//!
//! Clients time their transactions, backends account for their own time, and the observer decides
//! when the measurement starts and ends. Each keeps the stages apart, since only at the end is it
//! known how much each counts. What they share is plain atomics, which cost no simulated time.

mod buckets;
mod gauges;
mod meter;
mod observer;
mod recent;
mod series;
mod stopwatch;
mod summary;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use flushlab_engine::events;
use flushlab_measure::Control;
use flushlab_platform::{Nanos, Platform, Semaphore};
pub use meter::{Meter, Work};
pub use observer::{Observation, Observed, Reading, SteadyStretch, observe};
use recent::Recent;
pub use stopwatch::{Latencies, Start, Stopwatch};
pub(crate) use summary::metrics;

use crate::schedule::Schedule;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Warmup,
    /// Measured, and stands only for itself.
    Settling,
    /// If the run is extrapolated, this stands for all the time after settling.
    Steady,
    Over,
}

/// One value for each measured stage.
#[derive(Default)]
pub struct ByStage<T> {
    pub(crate) settling: T,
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
    pub fn weighted(self, steady_weight: f64) -> [(T, f64); 2] {
        [(self.settling, 1.0), (self.steady, steady_weight)]
    }
}

/// What the measuring threads share.
pub struct Scoreboard<P: Platform> {
    schedule: Schedule,
    control: Control,
    stage: AtomicU8,
    /// When the measurement began and ended. Each is `u64::MAX` until then.
    window: [AtomicU64; 2],
    /// The transactions measured so far. They are summed here only for a schedule with a budget.
    spent: AtomicU64,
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

impl<P: Platform> Scoreboard<P> {
    /// For so many threads that time transactions.
    pub(crate) fn new(schedule: Schedule, stopwatches: usize, control: Control) -> Self {
        Self {
            schedule,
            control,
            spent: AtomicU64::new(0),
            window: [u64::MAX; 2].map(AtomicU64::new),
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
    pub fn await_start(&self) {
        self.await_release();
        self.report_running();
    }

    /// The first half of that, for a thread that needs a while to get going.
    pub(crate) fn await_release(&self) {
        self.ready.post();
        P::waiting(events::IDLE, || self.start.wait());
    }

    /// The second half. The warm-up may wait for it.
    pub(crate) fn report_running(&self) {
        if self.schedule.awaits_wakeups {
            self.ready.post();
        }
    }

    /// The run's timing.
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// Starts the stage that stands for the rest of an extrapolated run.
    pub fn begin_steady_stage(&self) {
        self.set_stage(Stage::Steady);
    }

    /// Starts a new checkpoint cycle at `now`. Returns the last one's mean latency in nanoseconds,
    /// as a function of an interval from its start.
    pub fn cut_cycle(&self, now: Nanos) -> impl Fn(Nanos, Nanos) -> Option<f64> + use<P> {
        self.recent.cut_cycle(now)
    }

    /// Is posted when an open loop's measurement ends, so that nobody waits out a schedule.
    pub fn alarm(&self, stopwatch: usize) -> P::Semaphore {
        self.alarms[stopwatch].clone()
    }

    /// Has the observer take a reading now.
    pub fn wake_observer(&self) {
        self.news.post();
    }

    /// Waits until every stopwatch has finished. Returns `false` if none does for so long.
    pub(crate) fn await_finish(&self, patience: Nanos) -> bool {
        loop {
            let running = self.running.load(SeqCst);
            if running == 0 {
                return true;
            }
            let has_news = P::waiting(events::IDLE, || self.news.wait_timeout(patience));
            if !has_news && self.running.load(SeqCst) == running {
                return false;
            }
        }
    }

    /// The share of the time between two moments that lies in the measurement.
    fn measured_share(&self, from: Nanos, to: Nanos) -> f64 {
        let [begin, end] = self.window.each_ref().map(|time| Nanos(time.load(SeqCst)));
        to.min(end).saturating_sub(from.max(begin)).0 as f64 / (to - from).0.max(1) as f64
    }

    /// Takes transactions off the budget, if there is one. A run with a budget may be too short for
    /// a sample, so its progress is reported here.
    fn spend(&self, count: u64) {
        let Some(budget) = self.schedule.budget else { return };
        let spent = self.spent.fetch_add(count, Relaxed) + count;
        self.control.report(spent as f64 / budget as f64);
        if spent == budget {
            self.wake_observer();
        }
    }

    fn is_budget_spent(&self) -> bool {
        self.schedule.budget.is_some_and(|budget| self.spent.load(Relaxed) >= budget)
    }

    fn stage(&self) -> Stage {
        [Stage::Warmup, Stage::Settling, Stage::Steady, Stage::Over]
            [usize::from(self.stage.load(Relaxed))]
    }

    fn set_stage(&self, stage: Stage) {
        self.stage.store(stage as u8, SeqCst);
    }
}

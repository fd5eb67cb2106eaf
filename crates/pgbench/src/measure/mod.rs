//! What is measured of a server, besides what every workload with clients has.

mod checkpoints;
mod steady;
mod summary;
mod warnings;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use checkpoints::CheckpointLog;
use flushlab_engine::{Backend, Counts, Database};
use flushlab_platform::{Nanos, Platform};
use flushlab_workload::meters::{
    ByStage, Meter, Observed, Reading, Scoreboard, SteadyStretch, Work,
};
use steady::SteadyState;
pub(crate) use summary::{metrics, summarise};

use crate::plan::Plan;

/// What the backends have done so far, for the time series. They are dealt among the counts of images, so that
/// few real threads write to one cache line.
#[derive(Default)]
pub(crate) struct Tallies {
    images: [Padded; 8],
    /// The transactions that a deadlock or a serialization failure has ended.
    failed: AtomicU64,
}

#[derive(Default)]
#[repr(align(128))]
struct Padded(AtomicU64);

/// One backend's meter.
pub(crate) struct BackendMeter<P: Platform> {
    meter: Meter<P, Counts>,
    tallies: Arc<Tallies>,
    shard: usize,
    /// How many of the stage's page images are in the tally.
    images_told: u64,
}

impl<P: Platform> BackendMeter<P> {
    pub(crate) fn new(
        scoreboard: &Arc<Scoreboard<P>>,
        tallies: &Arc<Tallies>,
        number: usize,
    ) -> Self {
        let meter = Meter::new(Arc::clone(scoreboard));
        Self {
            meter,
            tallies: Arc::clone(tallies),
            shard: number % tallies.images.len(),
            images_told: 0,
        }
    }

    pub(crate) fn end_transaction(&mut self, backend: &mut Backend<'_, P>, has_succeeded: bool) {
        if !has_succeeded {
            self.tallies.failed.fetch_add(1, Relaxed);
            return;
        }
        if let new @ 1.. = backend.page_images() - self.images_told {
            self.tallies.images[self.shard].0.fetch_add(new, Relaxed);
        }
        self.meter.end_transaction(|| backend.take_counts());
        self.images_told = backend.page_images();
    }

    pub(crate) fn finish(self, backend: &mut Backend<'_, P>) -> ByStage<Work<Counts>> {
        self.meter.finish(backend.take_counts())
    }
}

/// The server, as the observer sees it.
pub(crate) struct ServerObserved<'a, P: Platform> {
    pub plan: &'a Plan,
    pub database: &'a Database<P>,
    pub scoreboard: &'a Scoreboard<P>,
    pub tallies: &'a Tallies,
    pub steady_state: Option<SteadyState<'a>>,
}

impl<P: Platform> Observed for ServerObserved<'_, P> {
    fn counters(&self) -> BTreeMap<&'static str, u64> {
        let mut counters = self.database.counters();
        let images: u64 = self.tallies.images.iter().map(|count| count.0.load(Relaxed)).sum();
        counters.insert("page_images", images + counters["unmetered_page_images"]);
        counters.insert("failed_transactions", self.tallies.failed.load(Relaxed));
        counters
    }

    fn begin(&mut self, first: &Reading) {
        self.steady_state = SteadyState::new(self.plan, first);
    }

    fn next_reading(&self) -> Option<Nanos> {
        self.steady_state.as_ref()?.next_reading()
    }

    fn steady_stretch(&mut self, now: &Reading) -> Option<SteadyStretch> {
        self.steady_state.as_mut()?.enough(self.scoreboard, now)
    }
}

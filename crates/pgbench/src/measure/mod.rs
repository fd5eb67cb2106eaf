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

/// The page images logged so far, for the time series. Backends are dealt among its counts, so that
/// few real threads write to one cache line.
#[derive(Default)]
pub(crate) struct ImageTally([Padded; 8]);

#[derive(Default)]
#[repr(align(128))]
struct Padded(AtomicU64);

/// One backend's meter.
pub(crate) struct BackendMeter<P: Platform> {
    meter: Meter<P, Counts>,
    images: Arc<ImageTally>,
    shard: usize,
    /// How many of the stage's page images are in the tally.
    images_told: u64,
}

impl<P: Platform> BackendMeter<P> {
    pub(crate) fn new(
        scoreboard: &Arc<Scoreboard<P>>,
        images: &Arc<ImageTally>,
        number: usize,
    ) -> Self {
        let meter = Meter::new(Arc::clone(scoreboard));
        Self { meter, images: Arc::clone(images), shard: number % images.0.len(), images_told: 0 }
    }

    pub(crate) fn end_transaction(&mut self, backend: &mut Backend<'_, P>) {
        if let new @ 1.. = backend.page_images() - self.images_told {
            self.images.0[self.shard].0.fetch_add(new, Relaxed);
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
    pub images: &'a ImageTally,
    pub steady_state: Option<SteadyState<'a>>,
}

impl<P: Platform> Observed for ServerObserved<'_, P> {
    fn counters(&self) -> BTreeMap<&'static str, u64> {
        let mut counters = self.database.counters();
        counters
            .insert("page_images", self.images.0.iter().map(|count| count.0.load(Relaxed)).sum());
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

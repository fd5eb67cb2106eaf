//! Runs, each done once. All are probed, and a point's first repeat is traced too.

#![expect(clippy::disallowed_types, reason = "this lock is the host's, and no simulation takes it")]

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use flushlab_lab::{Capacity, PlannedRun, Store, measure};
use flushlab_measure::{
    Control, Measurement, Prepared, Refusal, RunError, RunResult, Source, Target,
};
use flushlab_settings::{Settings, Value};
use flushlab_sim::probe::{Extent, Findings, Span, Window};
use flushlab_targets::{Probed, SimTarget};
use indexmap::IndexMap;

use crate::limits;

/// How many transactions of each client a trace holds: enough for a timeline of two.
const TRACED: u64 = 6;

pub(crate) struct Simulations {
    pub target: Probed,
    pub store: Option<Store>,
    pub capacity: Capacity,
    /// By the run's name, with the one that was used last at the end.
    kept: Mutex<IndexMap<String, Arc<Outcome>>>,
}

/// What a run gave.
pub(crate) struct Outcome {
    pub result: RunResult,
    /// Only a first repeat has these, and not if it comes from the store.
    pub findings: Option<Findings>,
    /// How many transactions of each client came before its trace's window.
    window_after: Option<u64>,
}

impl Simulations {
    pub(crate) fn new(simulator: SimTarget, jobs: usize, store: Option<Store>) -> Self {
        let capacity = Capacity { jobs, memory: limits::PAGE_MEMORY };
        Self { target: Probed(simulator), store, capacity, kept: Mutex::default() }
    }

    /// The outcome of a run that has been done.
    pub(crate) fn saved(&self, run: &PlannedRun) -> Option<Arc<Outcome>> {
        let in_memory = self.kept().shift_remove(&run.name);
        let stored = || {
            let result = self.store.as_ref()?.find(run)?;
            Some(Arc::new(Outcome { result, findings: None, window_after: None }))
        };
        Some(self.keep(run, in_memory.or_else(stored)?))
    }

    /// Does a run. `None` if it was cancelled.
    pub(crate) fn run(&self, run: &PlannedRun, control: &Control) -> Option<Arc<Outcome>> {
        let window_after = (run.repeat == 1).then_some(Probed::TRANSACTIONS_BEFORE_TRACE);
        self.watch(run, window_after, control)
    }

    /// The outcome of a first repeat, with a trace if it can have one. It is run again if need be.
    pub(crate) fn traced(&self, run: &PlannedRun, control: &Control) -> Option<Arc<Outcome>> {
        let saved = self.saved(run).filter(|saved| saved.window_after.is_some());
        let outcome = saved.or_else(|| self.run(run, control))?;
        let has_trace = outcome.findings.as_ref().is_some_and(|findings| findings.trace.is_some());
        if has_trace || outcome.result.is_err() || outcome.window_after == Some(0) {
            return Some(outcome);
        }
        // The run ended before the window, so `flushlab trace` too would open that at once.
        self.watch(run, Some(0), control)
    }

    fn watch(
        &self,
        run: &PlannedRun,
        window_after: Option<u64>,
        control: &Control,
    ) -> Option<Arc<Outcome>> {
        let clients = run.settings.get("workload.clients").and_then(Value::as_number);
        let each = |count| Extent::Transactions(count * clients.unwrap_or(1.0) as u64);
        let window = window_after.map(|after| Window::new(each(after), each(TRACED)));
        let watched = Watched { target: &self.target, window, findings: OnceLock::new() };
        let result = measure(&watched, &run.settings, run.seed, control);
        if result == Err(RunError::Cancelled) {
            return None;
        }
        if let Some(store) = &self.store {
            // `flushlab run` may take it up, and its results tell nothing of resources.
            let mut plain = result.clone();
            plain.iter_mut().for_each(|measurement| measurement.resources.clear());
            // A run that is not saved is only done again.
            store.keep(run, plain).ok();
        }
        let findings = watched.findings.into_inner().flatten().filter(|_| window.is_some());
        Some(self.keep(run, Arc::new(Outcome { result, findings, window_after })))
    }

    fn keep(&self, run: &PlannedRun, outcome: Arc<Outcome>) -> Arc<Outcome> {
        let mut kept = self.kept();
        kept.insert(run.name.clone(), outcome.clone());
        let mut bytes = 0;
        let too_many = kept.values().rposition(|outcome| {
            bytes += outcome.bytes();
            bytes > limits::KEPT_BYTES
        });
        kept.drain(..too_many.map_or(0, |last| last + 1));
        outcome
    }

    fn kept(&self) -> MutexGuard<'_, IndexMap<String, Arc<Outcome>>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Outcome {
    /// Roughly how much memory it holds.
    fn bytes(&self) -> usize {
        const FIXED: usize = 16 << 10;
        const SAMPLE: usize = 2 << 10;
        let measured =
            |run: &Measurement| size_of_val(&run.latency_histogram[..]) + run.series.len() * SAMPLE;
        let trace = self.findings.as_ref().and_then(|findings| findings.trace.as_ref());
        FIXED
            + self.result.as_ref().map_or(0, measured)
            + trace.map_or(0, |trace| trace.spans.capacity() * size_of::<Span>())
    }
}

/// A target for one run, which keeps what the probe saw.
struct Watched<'a> {
    target: &'a Probed,
    window: Option<Window>,
    findings: OnceLock<Option<Findings>>,
}

impl Target for Watched<'_> {
    fn source(&self) -> Source {
        self.target.source()
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        self.target.prepare(settings)
    }

    fn run(&self, settings: &Settings, seed: u64, control: &Control) -> RunResult {
        let mut findings = None;
        let result = self.target.watch((settings, seed, control), self.window, &mut findings);
        self.findings.set(findings).ok();
        result
    }
}

//! Waking threads, switching between them, and sharing a processor.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};

use flushlab_platform::{Join, Nanos, Platform, Semaphore, ThreadSpec};

use super::{Bench, beside_busy, timed};
use crate::readings::Reading::{self, Number, Time};
use crate::readings::{Readings, mean, quantile};

pub(crate) const RELAY: Reading = Time("waking a thread of this processor, and switching to it");
pub(crate) const CALL: Reading = Time("the call that queues a thread on a busy core");
pub(crate) const IDLE_CALL: Reading = Time("the call that wakes a thread on an idle core");
pub(crate) const LATENCY: Reading = Time("from that call until the thread runs");
pub(crate) const SLICE: Reading = Time("a busy thread's turn on a shared processor");
pub(crate) const SIBLING: Reading = Number("computing beside a busy sibling, against alone");

/// Enough that a thread's stack and the kernel's records of it leave the nearest cache.
const CROWD: usize = 32;
/// Lets a processor whose threads have gone to sleep become idle.
const REST: Nanos = Nanos::micros(40);

pub(super) fn measure<P: Platform>(bench: &Bench) -> Readings {
    let mut readings = Readings::from([(RELAY, relay::<P>(bench))]);
    if let Some(place) = bench.other_core() {
        let (calls, latencies) = broadcast::<P>(bench, &place, 1, Nanos::ZERO);
        readings.extend([(IDLE_CALL, mean(&calls)), (LATENCY, mean(&latencies))]);
        // The first thread is still at work when most of the others are woken.
        let (calls, _) = broadcast::<P>(bench, &place, CROWD / 2, REST / 2);
        readings.insert(CALL, quantile(&calls, 0.25));
    }
    readings
}

pub(super) fn slices<P: Platform>(bench: &Bench) -> Readings {
    /// No interrupt takes this long, and no time slice is this short.
    const SHORTEST_SLICE: f64 = 200e3;
    let ((), mut steps) =
        beside_busy::<P, _>(bench.home(), || P::compute(bench.time.min(Nanos::millis(30))));
    steps.retain(|&step| step > SHORTEST_SLICE);
    let mut readings = Readings::from([(SLICE, quantile(&steps, 0.5))]);
    if let Some(place) = bench.sibling() {
        let copy = || super::processor::mixed_work::<P>(bench);
        readings.insert(SIBLING, {
            let (alone, bench) = (copy(), *bench);
            let sibling = P::spawn(place, move || super::processor::mixed_work::<P>(&bench));
            P::sleep(Nanos::micros(300));
            copy().midpoint(sibling.join()) / alone
        });
    }
    readings
}

/// Threads that sleep until they are told to take a step.
struct Sleepers<P: Platform> {
    alarms: Vec<P::Semaphore>,
    threads: Vec<P::Join<()>>,
    is_over: Arc<AtomicBool>,
}

impl<P: Platform> Sleepers<P> {
    /// `step` gets the thread's number, and all the alarms.
    fn start(
        place: &ThreadSpec,
        count: usize,
        step: impl Fn(usize, &[P::Semaphore]) + Clone + Send + 'static,
    ) -> Self {
        let alarms: Vec<_> = (0..count).map(|_| P::Semaphore::new()).collect();
        let is_over = Arc::new(AtomicBool::new(false));
        let start = |number: usize| {
            let (alarms, is_over, step) = (alarms.clone(), Arc::clone(&is_over), step.clone());
            P::spawn(place.clone(), move || {
                alarms[number].wait();
                while !is_over.load(Relaxed) {
                    step(number, &alarms);
                    alarms[number].wait();
                }
            })
        };
        let threads = (0..count).map(start).collect();
        P::sleep(Nanos::millis(1));
        Self { alarms, threads, is_over }
    }

    fn stop(self) {
        self.is_over.store(true, Relaxed);
        self.alarms.iter().for_each(Semaphore::post);
        self.threads.into_iter().for_each(Join::join);
    }
}

/// Each thread of one processor wakes the next, and sleeps.
fn relay<P: Platform>(bench: &Bench) -> f64 {
    let finish = P::Semaphore::new();
    let last = finish.clone();
    let runners = Sleepers::<P>::start(&bench.home(), CROWD - 1, move |number, alarms| {
        alarms.get(number + 1).unwrap_or(&last).post();
    });
    let lap = || {
        runners.alarms[0].post();
        finish.wait();
    };
    let laps: Vec<_> = bench.turns::<P>().map(|_| timed::<P>(lap)).collect();
    runners.stop();
    mean(&laps) / CROWD as f64
}

/// Wakes `count` threads at `place`, which each compute for `work`. Returns the time of each call, and
/// of each turn until its last thread ran.
fn broadcast<P: Platform>(
    bench: &Bench,
    place: &ThreadSpec,
    count: usize,
    work: Nanos,
) -> (Vec<f64>, Vec<f64>) {
    let (all_done, woke_at) = (P::Semaphore::new(), Arc::new(AtomicU64::new(0)));
    let (signal, stamp) = (all_done.clone(), Arc::clone(&woke_at));
    let done = Arc::new(AtomicU64::new(0));
    let sleepers = Sleepers::<P>::start(place, count, move |_, _| {
        stamp.store(P::now().0, Relaxed);
        P::compute(work);
        if (done.fetch_add(1, AcqRel) + 1).is_multiple_of(count as u64) {
            signal.post();
        }
    });
    let (mut calls, mut latencies) = (Vec::new(), Vec::new());
    for _ in bench.turns::<P>() {
        P::compute(REST);
        let start = P::now();
        calls.extend(sleepers.alarms.iter().map(|alarm| timed::<P>(|| alarm.post())));
        all_done.wait();
        latencies.push((woke_at.load(Relaxed) - start.0) as f64);
    }
    sleepers.stop();
    (calls, latencies)
}

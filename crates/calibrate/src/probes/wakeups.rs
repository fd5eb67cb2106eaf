//! Waking threads, switching between them, and sharing a processor.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};

use flushlab_platform::{Join, Nanos, Platform, Semaphore, ThreadSpec};

use super::{Bench, beside_busy, timed};
use crate::readings::Reading::{self, Number, Time};
use crate::readings::{Readings, mean, quantile};

pub(crate) const RELAY: Reading = Time("waking a thread of this processor, and switching to it");
pub(crate) const CALL: Reading = Time("the call that wakes a thread on a busy core");
pub(crate) const LOCAL_CALL: Reading = Time("the call that wakes a thread of this processor");
pub(crate) const BUSY_LATENCY: Reading = Time("until a thread that was woken on a busy core runs");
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
        let (idle_call, latency) = broadcast::<P>(bench, &place, 1);
        let ((calls, _), _) = beside_busy::<P, _>(place.clone(), || broadcast::<P>(bench, &place, CROWD));
        let ((_, busy), _) = beside_busy::<P, _>(place.clone(), || broadcast::<P>(bench, &place, 1));
        let (local, _) = broadcast::<P>(bench, &bench.home(), CROWD);
        readings.extend([(IDLE_CALL, idle_call), (LATENCY, latency), (CALL, calls / CROWD as f64), (BUSY_LATENCY, busy), (LOCAL_CALL, local/CROWD as f64)]);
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

/// Wakes `count` threads at `place`. Returns the time of the calls, and until the last thread ran.
fn broadcast<P: Platform>(bench: &Bench, place: &ThreadSpec, count: usize) -> (f64, f64) {
    let (all_awake, woke_at) = (P::Semaphore::new(), Arc::new(AtomicU64::new(0)));
    let (signal, stamp) = (all_awake.clone(), Arc::clone(&woke_at));
    let awake = Arc::new(AtomicU64::new(0));
    let sleepers = Sleepers::<P>::start(place, count, move |_, _| {
        if (awake.fetch_add(1, AcqRel) + 1).is_multiple_of(count as u64) {
            stamp.store(P::now().0, Relaxed);
            signal.post();
        }
    });
    let turn = |_| {
        P::compute(REST);
        let start = P::now();
        let calls = timed::<P>(|| sleepers.alarms.iter().for_each(Semaphore::post));
        all_awake.wait();
        (calls, (woke_at.load(Relaxed) - start.0) as f64)
    };
    let (calls, latencies): (Vec<_>, Vec<_>) = bench.turns::<P>().map(turn).unzip();
    sleepers.stop();
    (mean(&calls), mean(&latencies))
}

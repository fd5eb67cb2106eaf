//! Many threads on a few locks: exclusion holds and nobody is left asleep, on both platforms.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flushlab_native::{Native, NativeRun};
use flushlab_platform::{Join, Nanos, Semaphore, ThreadSpec, Threads, WaitClass, WaitEvent};
use flushlab_sim::{Machine, Sim, Simulation};
use flushlab_sync::{LwLock, ProgressLock, SpinLock};

const EVENT: WaitEvent = WaitEvent::new(WaitClass::LwLock, "Test");

struct Locks<P: Threads> {
    spin: SpinLock<P, u64>,
    /// Equal whenever the lock is not held exclusively.
    pair: LwLock<P, (u64, u64)>,
    progress: ProgressLock<P>,
    under_progress: AtomicU64,
}

/// One random use of a lock. Returns how much it added to the protected counts.
fn step<P: Threads>(locks: &Locks<P>) -> u64 {
    let dawdle = || P::compute(Nanos(P::random() % 400));
    let write = |pair: &mut (u64, u64)| {
        pair.0 += 1;
        dawdle();
        pair.1 += 1;
        1
    };
    let read = |pair: &(u64, u64)| {
        dawdle();
        assert_eq!(pair.0, pair.1);
        0
    };
    match P::random() % 8 {
        0 => write(&mut locks.pair.exclusive()),
        1 => read(&locks.pair.shared()),
        2 => locks.pair.try_exclusive().map_or(0, |mut pair| write(&mut pair)),
        3 => locks.pair.try_shared().map_or(0, |pair| read(&pair)),
        4 => locks.pair.exclusive_or_wait().map_or(0, |mut pair| write(&mut pair)),
        5 => {
            *locks.spin.lock() += 1;
            1
        }
        6 => {
            let guard = locks.progress.exclusive();
            let count = locks.under_progress.load(Relaxed);
            dawdle();
            locks.under_progress.store(count + 1, Relaxed);
            guard.advertise(count + 1);
            1
        }
        _ => {
            let advertised = locks.progress.wait_for_change(0).unwrap_or(0);
            assert!(advertised <= locks.under_progress.load(Relaxed));
            0
        }
    }
}

fn stress<P: Threads>(threads: usize, steps: usize) {
    let locks = Arc::new(Locks::<P> {
        spin: SpinLock::new(0),
        pair: LwLock::new(EVENT, (0, 0)),
        progress: ProgressLock::new(EVENT),
        under_progress: AtomicU64::new(0),
    });
    let start = |index| {
        let locks = Arc::clone(&locks);
        P::spawn(ThreadSpec::new(format!("thread {index}")), move || {
            let added: u64 = (0..steps).map(|_| step(&locks)).sum();
            assert!(!P::own_semaphore().wait_timeout(Nanos(1)), "a post was left over");
            added
        })
    };
    let handles: Vec<_> = (0..threads).map(start).collect();
    let added: u64 = handles.into_iter().map(Join::join).sum();
    let counted = *locks.spin.lock() + locks.pair.shared().0 + locks.under_progress.load(Relaxed);
    assert_eq!(counted, added);
}

#[test]
fn simulated_under_many_schedules() {
    for seed in 0..200 {
        let simulation = Simulation::new(Machine::default()).seed(seed).jitter(Nanos(500));
        let outcome = simulation.run(move |_| stress::<Sim>(2 + seed as usize % 40, 60));
        outcome.result.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}

#[test]
fn native() {
    NativeRun::new(&std::env::temp_dir()).run(|_| stress::<Native>(8, 30_000)).unwrap();
}

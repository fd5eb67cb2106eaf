//! However and whenever a world ends, every stack unwinds once.

use std::panic::catch_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use flushlab_platform::{
    Atomic, File, Join, MapOptions, Mapping, Nanos, Semaphore, ThreadSpec, Threads,
};
use flushlab_sim::{Sim, SimError};

use crate::bench::*;

const WORKERS: usize = 12;

struct OnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

fn on_drop<F: FnOnce()>(action: F) -> OnDrop<F> {
    OnDrop(Some(action))
}

/// Faults and syncs for ever, half of the time under `lock`, and uses the platform as it unwinds.
fn work(file: &OpenFile, lock: Signal, word: &Word) {
    let mapping = file.map(MapOptions::default()).unwrap();
    let _tidy = on_drop(|| {
        word.fetch_or(1, Relaxed);
        word.spin_while_set(1, 10);
        Sim::compute(SLICE * 3);
        Sim::sleep(SLICE);
        mapping.store(0, &[9; 8]);
        assert!(file.sync_data().is_err(), "a dead world reached its storage");
        Sim::spawn(ThreadSpec::new("late"), || panic!("a dead world ran a thread"));
    });
    loop {
        mapping.store(0, &[2; 8]);
        file.sync_data().unwrap();
        lock.wait();
        let _held = on_drop(|| lock.post());
        word.fetch_add(2, Relaxed);
        Sim::compute(Nanos::micros(30));
        write_page(file, 2 + Sim::random() % 8, 3);
    }
}

/// Ends a busy world by `end` at `time`, or by a power cut 10 ms later. Checks that each worker's
/// guard was dropped once, and that nothing which they held is left.
fn end_at(time: Nanos, end: fn()) -> Result<(), SimError> {
    let drops = Arc::new([const { AtomicUsize::new(0) }; WORKERS]);
    let theirs = Arc::clone(&drops);
    let simulation = simulation(&[]).seed(time.0).power_cut_at(time + Nanos::millis(10));
    let outcome = simulation.run(move |volumes| {
        let shared = Arc::new((preloaded(&volumes.wal, 2), Word::new(0)));
        let lock = Signal::new();
        lock.post();
        for number in 0..WORKERS {
            let (drops, shared) = (Arc::clone(&theirs), Arc::clone(&shared));
            let guard = on_drop(move || _ = drops[number].fetch_add(1, Relaxed));
            Sim::spawn(ThreadSpec::new("worker").own_process(true), move || {
                let _guard = guard;
                work(&shared.0, lock, &shared.1);
            });
        }
        Sim::sleep(time);
        lock.wait();
        let _held = on_drop(|| lock.post());
        end();
    });
    assert_eq!(drops.each_ref().map(|count| count.load(Relaxed)), [1; WORKERS], "at {time}");
    assert_eq!(Arc::strong_count(&drops), 1, "at {time}");
    outcome.result
}

fn panicked(reason: &str) -> Result<(), SimError> {
    Err(SimError::Panicked(reason.to_owned()))
}

fn halted(reason: &str) -> Result<(), SimError> {
    Err(SimError::Halted(reason.to_owned()))
}

#[test]
fn every_ending_at_every_moment_unwinds_each_stack_once() {
    for time in (0..25).map(|step| Nanos::micros(step * step * 3)) {
        assert_eq!(end_at(time, || ()), Ok(()));
        assert_eq!(end_at(time, || Sim::sleep(Nanos::seconds(1))), Err(SimError::PowerCut));
        assert_eq!(end_at(time, || Sim::halt("full")), halted("full"));
        assert_eq!(end_at(time, || on(1, 0, || Sim::halt("full"))), halted("full"));
        assert_eq!(end_at(time, || panic!("torn")), panicked("main panicked: torn"));
        assert_eq!(end_at(time, || on(1, 0, || panic!("torn"))), panicked("pinned panicked: torn"));
    }
}

#[test]
fn a_destructor_may_join_a_thread_that_returns_nothing() {
    let endings: [fn(); 3] =
        [|| Sim::sleep(Nanos::seconds(2)), || Sim::halt("full"), || panic!("torn")];
    let results = endings.map(|end| {
        let outcome = simulation(&[]).power_cut_at(Nanos::seconds(1)).run(move |_| {
            let thread = Sim::spawn(ThreadSpec::new("writer"), || Signal::new().wait());
            let _joiner = on_drop(|| thread.join());
            Sim::sleep(SLICE);
            end();
        });
        outcome.result
    });
    assert_eq!(results, [Err(SimError::PowerCut), halted("full"), panicked("main panicked: torn")]);
}

#[test]
fn catching_a_halt_does_not_revive_the_run() {
    let outcome = simulation(&[]).run(|_| on(1, 0, || drop(catch_unwind(|| Sim::halt("full")))));
    assert_eq!(outcome.result, panicked("pinned caught a panic, which ends the run"));
}

#[test]
fn a_file_that_outlives_its_world_reaches_no_other() {
    let stale = run(&[], |volumes| preloaded(&volumes.wal, 2));
    assert!(stale.size().is_err());
    let (stale_size, size) = run(&[], move |volumes| {
        let file = preloaded(&volumes.wal, 4);
        let stale_size = stale.size().ok();
        drop(stale);
        (stale_size, file.size().unwrap())
    });
    assert_eq!((stale_size, size), (None, 4 * PAGE));
}

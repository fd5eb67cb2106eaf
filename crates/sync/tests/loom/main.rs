//! The locks' memory orderings, which the sequentially consistent simulator cannot judge.
//!
//! Loom runs each model under every schedule with few preemptions. It fails if two accesses to a
//! cell are unordered, or if a wake-up is lost and everybody sleeps.

mod platform;

use std::rc::Rc;

use flushlab_platform::{Nanos, Semaphore, Threads, WaitClass, WaitEvent};
use flushlab_sync::{LwLock, ProgressLock, SpinLock};
use loom::cell::Cell;
use platform::Loom;

const EVENT: WaitEvent = WaitEvent::new(WaitClass::LwLock, "Test");

/// Runs `threads` side by side on a fresh state, then `finally`.
fn model<S: 'static>(preemptions: usize, new: fn() -> S, threads: &[fn(&S)], finally: fn(&S)) {
    let threads = threads.to_vec();
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || {
        let state = Rc::new(new());
        let start = |&body: &fn(&S)| {
            let state = Rc::clone(&state);
            loom::thread::spawn(move || {
                body(&state);
                Loom::own_semaphore()
            })
        };
        let handles: Vec<_> = threads.iter().map(start).collect();
        let semaphores: Vec<_> = handles.into_iter().map(|handle| handle.join().unwrap()).collect();
        let stray = semaphores.iter().any(|semaphore| semaphore.wait_timeout(Nanos::ZERO));
        assert!(!stray, "a post was left for the next lock to trip over");
        finally(&state);
    });
}

fn increment(cell: &Cell<u32>) {
    cell.set(cell.get() + 1);
}

type Counted = LwLock<Loom, Cell<u32>>;

fn counted() -> Counted {
    LwLock::new(EVENT, Cell::new(0))
}

fn write(lock: &Counted) {
    increment(&lock.exclusive());
}

fn read(lock: &Counted) {
    assert!(lock.shared().get() <= 1);
}

#[test]
fn a_spinlock_orders_its_holders() {
    let add: fn(&SpinLock<Loom, _>) = |lock| increment(&lock.lock());
    let new = || SpinLock::new(Cell::new(0));
    model(4, new, &[add, add], |lock| assert_eq!(lock.lock().get(), 2));
}

#[test]
fn two_writers_are_ordered_and_lose_no_wake_up() {
    let twice: fn(&Counted) = |lock| (0..2).for_each(|_| write(lock));
    model(3, counted, &[twice, write], |lock| assert_eq!(lock.shared().get(), 3));
}

#[test]
fn a_reader_is_ordered_with_a_writer() {
    model(4, counted, &[read, write], |lock| assert_eq!(lock.shared().get(), 1));
}

#[test]
fn waiting_without_acquiring_loses_no_wake_up() {
    let persist: fn(&Counted) = |lock| {
        let guard = std::iter::repeat_with(|| lock.exclusive_or_wait()).flatten().next();
        increment(&guard.unwrap());
    };
    model(3, counted, &[persist, write], |lock| assert_eq!(lock.shared().get(), 2));
}

/// The log's protocol: whoever sees the reservation must see the copies that it waits for.
#[test]
fn progress_and_release_publish_the_holders_work() {
    struct Log {
        lock: ProgressLock<Loom>,
        reserved: SpinLock<Loom, bool>,
        halves: [Cell<u32>; 2],
    }
    let new = || Log {
        lock: ProgressLock::new(EVENT),
        reserved: SpinLock::new(false),
        halves: [Cell::new(0), Cell::new(0)],
    };
    let insert: fn(&Log) = |log| {
        let guard = log.lock.exclusive();
        *log.reserved.lock() = true;
        increment(&log.halves[0]);
        guard.advertise(1);
        increment(&log.halves[1]);
    };
    let flush: fn(&Log) = |log| {
        if !*log.reserved.lock() {
            return;
        }
        let mut seen = 0;
        while let Some(progress) = log.lock.wait_for_change(seen) {
            assert_eq!(log.halves[0].get(), 1);
            seen = progress;
        }
        assert_eq!(log.halves[1].get(), 1);
    };
    model(3, new, &[insert, flush], |log| assert_eq!(log.lock.wait_for_change(7), None));
}

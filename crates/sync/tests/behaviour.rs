//! Who gets a lock, and when. Simulated time makes each scenario exact.

use std::sync::Arc;

use flushlab_platform::{Join, Nanos, ThreadSpec, Threads, WaitClass, WaitEvent};
use flushlab_sim::{Machine, Sim, SimError, Simulation};
use flushlab_sync::{LwLock, ProgressLock, SPIN_DELAY, SpinLock};

const EVENT: WaitEvent = WaitEvent::new(WaitClass::LwLock, "Test");
/// Far longer than a wake-up.
const TURN: Nanos = Nanos::millis(10);

type Lock = LwLock<Sim, ()>;

fn simulate<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> Result<T, SimError> {
    Simulation::new(Machine::default()).run(|_| body()).result
}

/// Starts a thread, and gives it the time to get as far as it can.
fn arrive<L: Send + Sync + 'static, T: Send + 'static>(
    lock: &Arc<L>,
    body: impl FnOnce(&L) -> T + Send + 'static,
) -> <Sim as Threads>::Join<T> {
    let lock = Arc::clone(lock);
    let handle = Sim::spawn(ThreadSpec::new("waiter"), move || body(&lock));
    Sim::sleep(Nanos::micros(200));
    handle
}

/// Queues writers (`x`), readers (`s`) and watchers (`w`) behind a holder, and returns the turn in
/// which each goes on. Writers and readers hold the lock for one turn.
fn turns(queue: &'static str) -> Vec<u64> {
    let scenario = move || {
        let lock = Arc::new(Lock::new(EVENT, ()));
        let holder = lock.exclusive();
        let hold = || (Sim::now(), Sim::sleep(TURN)).0;
        let wait = move |lock: &Lock, wish| match wish {
            'x' => (lock.exclusive(), hold()).1,
            's' => (lock.shared(), hold()).1,
            _ => (assert!(lock.exclusive_or_wait().is_none()), Sim::now()).1,
        };
        let waiters: Vec<_> =
            queue.chars().map(|wish| arrive(&lock, move |lock| wait(lock, wish))).collect();
        let released = Sim::now();
        drop(holder);
        waiters.into_iter().map(|waiter| (waiter.join() - released).0 / TURN.0).collect()
    };
    simulate(scenario).unwrap()
}

#[test]
fn writers_are_woken_one_at_a_time_in_order() {
    assert_eq!(turns("xxx"), [0, 1, 2]);
    assert_eq!(turns("xss"), [0, 1, 1]);
}

#[test]
fn a_reader_at_the_head_brings_all_readers_past_the_writers() {
    assert_eq!(turns("sxsxs"), [0, 1, 0, 2, 0]);
}

#[test]
fn watchers_all_wake_at_the_first_release() {
    assert_eq!(turns("xwxww"), [0, 0, 1, 0, 0]);
}

#[test]
fn readers_ignore_a_waiting_writer() {
    let scenario = || {
        let lock = Arc::new(Lock::new(EVENT, ()));
        let first = lock.shared();
        let writer = arrive(&lock, |lock| lock.exclusive().waited());
        let reader_waited = arrive(&lock, |lock| lock.shared().waited()).join();
        assert!(lock.try_exclusive().is_none() && lock.try_shared().is_some());
        drop(first);
        (reader_waited, writer.join())
    };
    assert_eq!(simulate(scenario).unwrap(), (false, true));
}

#[test]
fn a_waiter_who_is_overtaken_goes_to_the_back() {
    let scenario = || {
        let lock = Arc::new(LwLock::<Sim, _>::new(EVENT, String::new()));
        let holder = lock.exclusive();
        let waiters = ['a', 'b'].map(|name| arrive(&lock, move |lock| lock.exclusive().push(name)));
        drop(holder);
        let barger = lock.try_exclusive().expect("the lock is not handed to the woken waiter");
        Sim::sleep(TURN);
        drop(barger);
        waiters.into_iter().for_each(Join::join);
        lock.shared().clone()
    };
    assert_eq!(simulate(scenario).unwrap(), "ba");
}

#[test]
fn releases_wake_nobody_more_until_the_woken_thread_has_run() {
    let scenario = || {
        let lock = Arc::new(LwLock::<Sim, _>::new(EVENT, String::new()));
        let holder = lock.exclusive();
        let names = ['a', 'b', 'c'];
        let waiters = names.map(|name| arrive(&lock, move |lock| lock.exclusive().push(name)));
        drop(holder);
        // If this release woke `b`, then `b` too would lose to the next holder, and follow `c`.
        drop(lock.try_exclusive().unwrap());
        let barger = lock.try_exclusive().unwrap();
        Sim::sleep(TURN);
        drop(barger);
        waiters.into_iter().for_each(Join::join);
        lock.shared().clone()
    };
    assert_eq!(simulate(scenario).unwrap(), "bca");
}

#[test]
fn a_waiter_sleeps_under_the_locks_event_and_does_not_spin() {
    let scenario = || {
        let lock = Arc::new(Lock::new(EVENT, ()));
        let holder = lock.exclusive();
        let waiter = arrive(&lock, |lock| (drop(lock.exclusive()), Sim::usage()).1);
        Sim::sleep(TURN);
        drop(holder);
        waiter.join()
    };
    let usage = simulate(scenario).unwrap();
    assert!(usage.waited(EVENT) >= TURN && usage.cpu < TURN / 100, "{usage:?}");
}

#[test]
fn a_watcher_follows_the_holders_progress_to_its_release() {
    let scenario = || {
        let lock = Arc::new(ProgressLock::<Sim>::new(EVENT));
        let holder = lock.exclusive();
        let watcher = arrive(&lock, |lock| {
            std::iter::successors(Some(0), |&seen| lock.wait_for_change(seen)).collect::<Vec<_>>()
        });
        for progress in [5, 5, 9] {
            holder.advertise(progress);
            Sim::sleep(TURN);
        }
        drop(holder);
        let seen = watcher.join();
        let _next_holder = lock.exclusive();
        (seen, lock.wait_for_change(9))
    };
    assert_eq!(simulate(scenario).unwrap(), (vec![0, 5, 9], Some(0)));
}

/// How long a waiter sleeps for a spinlock that is held for `hold` after it arrives.
fn spin_delay(hold: Nanos) -> Nanos {
    let scenario = move || {
        let lock = Arc::new(SpinLock::<Sim, ()>::new(()));
        let (holder, shared) = (lock.lock(), Arc::clone(&lock));
        let arrival = Sim::now() + TURN;
        let wait_until = |moment: Nanos| Sim::compute(moment - Sim::now());
        let waiter = Sim::spawn(ThreadSpec::new("waiter"), move || {
            wait_until(arrival);
            drop(shared.lock());
            Sim::usage().waited(SPIN_DELAY)
        });
        wait_until(arrival + hold);
        drop(holder);
        waiter.join()
    };
    simulate(scenario).unwrap()
}

#[test]
fn a_spinner_outlasts_a_short_hold_and_oversleeps_a_longer_one() {
    assert_eq!(spin_delay(Nanos(300)), Nanos::ZERO);
    let one_sleep = spin_delay(Nanos::micros(100));
    assert!((Nanos::millis(1)..Nanos::micros(1500)).contains(&one_sleep), "{one_sleep}");
    // Sleeps of a constant 1 ms would overshoot by less than that.
    let grown = spin_delay(Nanos::millis(200));
    assert!((Nanos::millis(202)..Nanos::millis(400)).contains(&grown), "{grown}");
}

#[test]
fn a_stuck_spinlock_halts_the_run() {
    let scenario = || {
        let lock = Arc::new(SpinLock::<Sim, ()>::new(()));
        let _holder = lock.lock();
        arrive(&lock, |lock| drop(lock.lock())).join();
    };
    assert!(matches!(simulate(scenario), Err(SimError::Halted(why)) if why.contains("stuck")));
}

#[test]
fn a_deadlock_names_the_lock() {
    let scenario = || {
        let lock = Lock::new(EVENT, ());
        let _both = (lock.shared(), lock.exclusive());
    };
    assert!(matches!(simulate(scenario), Err(SimError::Stalled(why)) if why.contains("Test")));
}

#[test]
fn a_world_stopped_with_locks_held_unwinds_every_thread() {
    for seed in 0..100 {
        let witness = Arc::new(());
        let inside = Arc::clone(&witness);
        let simulation = Simulation::new(Machine::default()).seed(seed).jitter(Nanos(300));
        let outcome = simulation.power_cut_at(Nanos(300_000 + seed * 1_777)).run(move |_| {
            let outer = ProgressLock::<Sim>::new(EVENT);
            let locks = Arc::new((outer, Lock::new(EVENT, ()), SpinLock::<Sim, _>::new(inside)));
            let start = |index| {
                let locks = Arc::clone(&locks);
                Sim::spawn(ThreadSpec::new("holder"), move || {
                    loop {
                        let _outer = (index % 2 == 0).then(|| locks.0.exclusive());
                        let _inner = (locks.1.exclusive(), locks.2.lock());
                        Sim::compute(Nanos(500));
                    }
                })
            };
            (0..8).map(start).collect::<Vec<_>>().into_iter().for_each(Join::join);
        });
        assert!(matches!(outcome.result, Err(SimError::PowerCut)), "seed {seed}");
        assert_eq!(Arc::strong_count(&witness), 1, "seed {seed}: a stack was leaked");
    }
}

//! Sleeping and waking.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{A_WHILE, FOREVER, Runner, check, on_threads, spawn};
use crate::{Atomic, Join, Nanos, Platform, Semaphore};

pub(super) fn posts_are_counted_from_zero<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let semaphore = P::Semaphore::new();
        assert!(!semaphore.wait_timeout(Nanos::ZERO));
        (0..3).for_each(|_| semaphore.post());
        semaphore.wait();
        assert!(semaphore.wait_timeout(Nanos::ZERO));
        assert!(semaphore.wait_timeout(FOREVER));
        assert!(!semaphore.wait_timeout(Nanos::ZERO));
    });
}

pub(super) fn clones_are_one_semaphore<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let (semaphore, other) = (P::Semaphore::new(), P::Semaphore::new());
        let clone = semaphore.clone();
        assert!(semaphore.is(&clone) && !semaphore.is(&other));
        clone.post();
        assert!(!other.wait_timeout(Nanos::ZERO));
        assert!(semaphore.wait_timeout(Nanos::ZERO));
    });
}

pub(super) fn a_post_happens_before_its_wait<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let shared = Arc::new(([P::Semaphore::new(), P::Semaphore::new()], P::Atomic::new(0)));
        shared.0[0].post();
        on_threads::<P, _>(2, move |side| {
            let (turns, ball) = &*shared;
            for round in 0..500 {
                turns[side as usize].wait();
                assert_eq!(ball.fetch_add(1, Relaxed), 2 * round + side);
                turns[1 - side as usize].post();
            }
        });
    });
}

pub(super) fn a_post_wakes_one_sleeper<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let (gate, passed) = (P::Semaphore::new(), P::Semaphore::new());
        for _ in 0..3 {
            let (gate, passed) = (gate.clone(), passed.clone());
            spawn::<P, _>(move || {
                gate.wait();
                passed.post();
            });
        }
        for _ in 0..3 {
            assert!(!passed.wait_timeout(A_WHILE));
            gate.post();
            passed.wait();
        }
        assert!(!gate.wait_timeout(Nanos::ZERO));
    });
}

pub(super) fn a_timeout_passes_in_full_and_takes_nothing<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let (semaphore, start) = (P::Semaphore::new(), P::now());
        assert!(!semaphore.wait_timeout(A_WHILE));
        assert!(P::now() - start >= A_WHILE);
        semaphore.post();
        assert!(semaphore.wait_timeout(Nanos::ZERO));
    });
}

pub(super) fn a_post_ends_even_the_longest_timeout<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let semaphore = P::Semaphore::new();
        let theirs = semaphore.clone();
        let sleeper = spawn::<P, _>(move || theirs.wait_timeout(Nanos(u64::MAX)));
        P::sleep(A_WHILE);
        semaphore.post();
        assert!(sleeper.join());
    });
}

pub(super) fn timeouts_racing_with_posts_lose_none<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let semaphore = P::Semaphore::new();
        let theirs = semaphore.clone();
        let taken = on_threads::<P, _>(3, move |index| {
            let turn = |_: &u32| {
                let time = Nanos(P::random() % 20_000);
                if index > 0 {
                    return theirs.wait_timeout(time);
                }
                P::sleep(time);
                theirs.post();
                false
            };
            (0..500).filter(turn).count()
        });
        let left = (0..=500).take_while(|_| semaphore.wait_timeout(Nanos::ZERO)).count();
        assert_eq!(taken.iter().sum::<usize>() + left, 500);
    });
}

pub(super) fn each_thread_has_its_own<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let own = P::own_semaphore();
        assert!(own.is(&P::own_semaphore()));
        let waker = spawn::<P, _>(move || {
            assert!(!own.is(&P::own_semaphore()));
            own.post();
        });
        // Neither joining nor sleeping may use up a post that is meant for a lock.
        waker.join();
        P::sleep(A_WHILE);
        assert!(P::own_semaphore().wait_timeout(Nanos::ZERO));
        assert!(!P::own_semaphore().wait_timeout(Nanos::ZERO));
    });
}

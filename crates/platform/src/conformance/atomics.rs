//! Shared words.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::{A_WHILE, Runner, check, on_threads, spawn};
use crate::{Atomic, Join, Nanos, Platform};

pub(super) fn operations_return_the_old_value<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let word = P::Atomic::new(7);
        assert_eq!(word.load(Relaxed), 7);
        word.store(10, Release);
        assert_eq!(word.swap(12, AcqRel), 10);
        assert_eq!(word.fetch_add(3, AcqRel), 12);
        assert_eq!(word.fetch_sub(1, AcqRel), 15);
        assert_eq!(word.fetch_and(0b0111, AcqRel), 0b1110);
        assert_eq!(word.fetch_or(0b0011, AcqRel), 0b0110);
        assert_eq!(word.fetch_max(2, AcqRel), 7);
        assert_eq!(word.fetch_max(u64::MAX, AcqRel), 7);
        assert_eq!(word.load(Acquire), u64::MAX);
    });
}

pub(super) fn arithmetic_wraps<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let word = P::Atomic::new(0);
        word.fetch_sub(1, Relaxed);
        assert_eq!(word.fetch_add(2, Relaxed), u64::MAX);
        assert_eq!(word.load(Relaxed), 1);
    });
}

pub(super) fn compare_exchange_changes_only_a_match<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let word = P::Atomic::new(1);
        assert_eq!(word.compare_exchange(2, 3, AcqRel, Acquire), Err(1));
        assert_eq!(word.compare_exchange(1, 4, AcqRel, Acquire), Ok(1));
        assert_eq!(word.load(Relaxed), 4);
    });
}

pub(super) fn contended_additions_lose_nothing<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let word = Arc::new(P::Atomic::new(0));
        let take = move |_| (0..2_000).map(|_| word.fetch_add(1, Relaxed)).collect::<Vec<_>>();
        let mut tickets = on_threads::<P, _>(4, take).concat();
        tickets.sort_unstable();
        assert!(tickets.into_iter().eq(0..8_000));
    });
}

pub(super) fn a_lock_made_of_one_word_excludes<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let shared = Arc::new((P::Atomic::new(0), P::Atomic::new(0)));
        let theirs = Arc::clone(&shared);
        on_threads::<P, _>(4, move |_| {
            let (lock, counter) = &*theirs;
            for _ in 0..500 {
                while lock.compare_exchange(0, 1, Acquire, Relaxed).is_err() {
                    if lock.spin_while_set(1, 100) == 100 {
                        P::sleep(Nanos::micros(10));
                    }
                }
                let count = counter.load(Relaxed);
                P::compute(Nanos(200));
                counter.store(count + 1, Relaxed);
                lock.store(0, Release);
            }
        });
        assert_eq!(shared.1.load(Relaxed), 2_000);
    });
}

pub(super) fn spinning_heeds_the_mask_and_the_limit<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let word = P::Atomic::new(0b0100);
        assert_eq!(word.spin_while_set(0b1011, 5_000), 0);
        assert_eq!(word.spin_while_set(0b0110, 5_000), 5_000);
        assert_eq!(word.spin_while_set(0b0100, 0), 0);
    });
}

pub(super) fn spinning_ends_when_the_bits_clear<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let word = Arc::new(P::Atomic::new(0b11));
        let theirs = Arc::clone(&word);
        let clearer = spawn::<P, _>(move || {
            P::sleep(A_WHILE);
            theirs.fetch_and(0b10, Release);
        });
        while word.spin_while_set(0b01, u32::MAX) == u32::MAX {}
        assert_eq!(word.load(Acquire), 0b10);
        clearer.join();
    });
}

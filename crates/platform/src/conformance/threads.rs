//! Threads, time and randomness.

use std::collections::BTreeSet;

use super::{A_WHILE, Runner, check, on_threads, spawn};
use crate::{Footprint, Join, Nanos, Placement, Platform, Semaphore, ThreadSpec, Work};

/// A real processor's speed varies after calibration, so the cases ask for half of this.
const COMPUTING: Nanos = Nanos::millis(20);

pub(super) fn join_waits_for_the_result<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let start = P::now();
        let quick = spawn::<P, _>(|| "quick");
        let slow = spawn::<P, _>(|| {
            P::sleep(A_WHILE);
            spawn::<P, _>(|| "slow").join()
        });
        assert_eq!(slow.join(), "slow");
        assert!(P::now() - start >= A_WHILE);
        assert_eq!(quick.join(), "quick");
    });
}

pub(super) fn a_dropped_handle_leaves_the_thread_running<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let (request, reply) = (P::Semaphore::new(), P::Semaphore::new());
        let theirs = (request.clone(), reply.clone());
        drop(spawn::<P, _>(move || {
            theirs.0.wait();
            theirs.1.post();
        }));
        assert!(!reply.wait_timeout(A_WHILE));
        request.post();
        reply.wait();
    });
}

pub(super) fn threads_may_outnumber_processors<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let results = on_threads::<P, _>(200, |index| {
            P::compute(Nanos::micros(50));
            P::sleep(A_WHILE);
            index
        });
        assert!(results.into_iter().eq(0..200));
    });
}

pub(super) fn every_placement_runs<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let placements = [
            Placement::Anywhere,
            Placement::Sockets(vec![]),
            Placement::Sockets(vec![0]),
            Placement::Pinned { sockets: vec![], index: 1 },
            Placement::Pinned { sockets: vec![0], index: usize::MAX },
        ];
        for (index, placement) in placements.into_iter().enumerate() {
            let spec = ThreadSpec::new("placed").placed(placement).own_process(index % 2 == 0);
            assert_eq!(P::spawn(spec, move || index).join(), index);
        }
    });
}

pub(super) fn time_never_goes_back<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let footprint = P::Footprint::new();
        let mut times = vec![P::now()];
        for _ in 0..20 {
            footprint.read(2);
            footprint.write(1);
            for work in [Work::Copy(8192), Work::Checksum(64), Work::Cycles(0)] {
                P::charge(work);
                times.push(P::now());
            }
            times.push(spawn::<P, _>(P::now).join());
        }
        times.push(P::now());
        assert!(times.is_sorted(), "{times:?}");
    });
}

pub(super) fn sleep_lasts_and_gives_up_the_processor<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let duration = Nanos::millis(100);
        let (start, before) = (P::now(), P::usage());
        P::sleep(Nanos::ZERO);
        P::sleep(duration);
        assert!(P::now() - start >= duration);
        let cpu = P::usage().since(&before).cpu;
        assert!(cpu < duration / 2, "sleeping used {cpu}");
    });
}

pub(super) fn compute_uses_the_callers_processor_time<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let before = P::usage();
        let worker = spawn::<P, _>(|| {
            P::compute(COMPUTING * 4);
            P::usage().cpu
        });
        let (theirs, own) = (worker.join(), P::usage().since(&before).cpu);
        assert!(theirs >= COMPUTING * 2, "computing used {theirs}");
        assert!(own < theirs / 2, "joining used {own}");
    });
}

pub(super) fn compute_takes_longer_on_a_shared_processor<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let start = P::now();
        let spec = ThreadSpec::new("rival").placed(Placement::Pinned { sockets: vec![], index: 0 });
        let compute = || {
            P::compute(COMPUTING);
            P::usage().cpu
        };
        let rivals: Vec<_> = (0..6).map(|_| P::spawn(spec.clone(), compute)).collect();
        let used: Vec<_> = rivals.into_iter().map(Join::join).collect();
        assert!(used.iter().all(|cpu| *cpu >= COMPUTING / 2), "{used:?}");
        assert!(P::now() - start >= COMPUTING / 2 * 6);
    });
}

pub(super) fn the_seed_decides_each_threads_numbers<P: Platform>(runner: &impl Runner<P>) {
    let numbers = |seed| {
        let draw = || [P::random(), P::random()];
        let all = runner.run(seed, move |_| [on_threads::<P, _>(3, move |_| draw()), vec![draw()]]);
        all.unwrap().concat().concat()
    };
    assert_eq!(numbers(1), numbers(1));
    let distinct: BTreeSet<_> = numbers(1).into_iter().chain(numbers(2)).collect();
    assert_eq!(distinct.len(), 16);
}

//! Booking time to wait events.

use super::{A_WHILE, Runner, check, spawn};
use crate::{Join, Nanos, Platform, Usage, WaitClass, WaitEvent};

const LOCK: WaitEvent = WaitEvent::new(WaitClass::LwLock, "WalWrite");
/// The same name in another class is another event.
const WRITE: WaitEvent = WaitEvent::new(WaitClass::Io, "WalWrite");

fn booked(usage: &Usage) -> Nanos {
    usage.waits.iter().map(|wait| wait.total).sum()
}

pub(super) fn set_wait_returns_the_event_it_replaces<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        assert_eq!(P::set_wait(Some(LOCK)), None);
        assert_eq!(P::waiting(WRITE, || P::set_wait(Some(WRITE))), Some(WRITE));
        assert_eq!(P::set_wait(None), Some(LOCK));
        assert_eq!(P::set_wait(None), None);
    });
}

pub(super) fn time_goes_to_the_innermost_event<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let start = P::now();
        P::waiting(LOCK, || {
            P::waiting(WRITE, || P::sleep(A_WHILE * 2));
            P::sleep(A_WHILE);
        });
        let (elapsed, usage) = (P::now() - start, P::usage());
        assert!(usage.waited(LOCK) >= A_WHILE && usage.waited(WRITE) >= A_WHILE * 2, "{usage:?}");
        assert!(usage.waited(LOCK) + usage.waited(WRITE) <= elapsed, "{usage:?} in {elapsed}");
    });
}

pub(super) fn time_under_no_event_goes_to_cpu<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let (before, start) = (P::usage(), P::now());
        P::compute(A_WHILE);
        P::sleep(A_WHILE);
        let (elapsed, usage) = (P::now() - start, P::usage().since(&before));
        assert!(usage.waited(WaitEvent::CPU) >= elapsed, "{usage:?} in {elapsed}");
    });
}

pub(super) fn an_open_event_counts_up_to_the_reading<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        P::set_wait(Some(LOCK));
        P::sleep(A_WHILE);
        assert!(P::usage().waited(LOCK) >= A_WHILE);
        assert_eq!(P::set_wait(None), Some(LOCK));
    });
}

pub(super) fn every_nanosecond_is_booked_once<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        P::sleep(A_WHILE);
        let before_spawn = P::now();
        let worker = spawn::<P, _>(|| {
            let start = P::now();
            for event in [WRITE, LOCK, WRITE] {
                P::compute(Nanos::micros(100));
                P::waiting(event, || P::sleep(A_WHILE));
            }
            (P::now() - start, P::usage())
        });
        let (inside, usage) = worker.join();
        let outside = P::now() - before_spawn;
        assert!((inside..=outside).contains(&booked(&usage)), "{inside}, {outside}: {usage:?}");
        assert!(usage.waits.is_sorted_by(|a, b| a.event < b.event), "{usage:?}");
        assert!(usage.waits.iter().all(|wait| wait.run_queue <= wait.total), "{usage:?}");
    });
}

pub(super) fn each_thread_keeps_its_own_account<P: Platform>(runner: &impl Runner<P>) {
    check(runner, || {
        let worker = || {
            assert_eq!(P::set_wait(Some(WRITE)), None);
            P::sleep(A_WHILE);
            P::usage()
        };
        let theirs = P::waiting(LOCK, || spawn::<P, _>(worker).join());
        let own = P::usage();
        assert_eq!((own.waited(WRITE), theirs.waited(LOCK)), (Nanos::ZERO, Nanos::ZERO));
        assert!(own.waited(LOCK) >= A_WHILE, "the joiner booked {own:?}");
        assert!(theirs.waited(WRITE) >= A_WHILE, "the worker booked {theirs:?}");
    });
}

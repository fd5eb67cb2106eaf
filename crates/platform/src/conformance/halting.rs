//! Ending a run while its threads are busy.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{A_WHILE, FOREVER, Runner, create, spawn};
use crate::{Atomic, File, Join, Platform, Semaphore, Source, ThreadSpec};

/// Counts its own drop, if that happens in a halted run. The count is outside the platform.
struct Witness<P: Platform>(Arc<AtomicUsize>, PhantomData<P>);

impl<P: Platform> Drop for Witness<P> {
    fn drop(&mut self) {
        self.0.fetch_add(usize::from(P::is_halted()), Relaxed);
    }
}

/// Every way of being stuck.
fn predicaments<P: Platform>() -> [fn(&P::Directory); 7] {
    [
        |_| P::Semaphore::new().wait(),
        |_| assert!(!P::Semaphore::new().wait_timeout(FOREVER)),
        |_| P::sleep(FOREVER),
        |_| P::compute(FOREVER),
        |_| spawn::<P, _>(|| P::own_semaphore().wait()).join(),
        |_| {
            let held = P::Atomic::new(1);
            while held.spin_while_set(1, u32::MAX) > 0 {}
        },
        |folder| {
            let file = create(folder, "busy", b"").unwrap();
            loop {
                file.write_at(0, Source::Slice(b"again")).unwrap();
                file.sync_data().unwrap();
            }
        },
    ]
}

/// Calls `end` with a thread in each predicament, and checks that all of them unwind.
fn end_a_busy_run<P: Platform>(runner: &impl Runner<P>, end: fn()) -> Result<(), String> {
    let unwound = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&unwound);
    let result = runner.run(1, move |volumes| {
        let started = P::Semaphore::new();
        for get_stuck in predicaments::<P>() {
            let (count, folder, theirs) = (count.clone(), volumes.wal.clone(), started.clone());
            spawn::<P, _>(move || {
                let _witness = Witness::<P>(count, PhantomData);
                theirs.post();
                get_stuck(&folder);
                // A simulated thread may run ahead through its hour.
                P::own_semaphore().wait();
            });
            started.wait();
        }
        P::sleep(A_WHILE);
        assert!(!P::is_halted());
        end();
    });
    assert_eq!(unwound.load(Relaxed), predicaments::<P>().len(), "after {result:?}");
    result
}

#[track_caller]
fn assert_halted<T>(result: Result<T, String>, words: &[&str]) {
    let Err(reason) = result else { panic!("the run did not halt") };
    assert!(words.iter().all(|word| reason.contains(word)), "`{reason}` lacks one of {words:?}");
}

pub(super) fn the_end_of_the_run_unwinds_every_thread<P: Platform>(runner: &impl Runner<P>) {
    assert_eq!(end_a_busy_run(runner, || {}), Ok(()));
}

pub(super) fn halt_unwinds_every_thread<P: Platform>(runner: &impl Runner<P>) {
    assert_halted(end_a_busy_run(runner, || P::halt("the log is full")), &["the log is full"]);
}

pub(super) fn any_thread_may_halt<P: Platform>(runner: &impl Runner<P>) {
    let end = || spawn::<P, ()>(|| P::halt("the log is full")).join();
    assert_halted(end_a_busy_run(runner, end), &["the log is full"]);
}

pub(super) fn a_panic_halts_the_run<P: Platform>(runner: &impl Runner<P>) {
    assert_halted(end_a_busy_run(runner, || panic!("a torn page")), &["a torn page"]);
}

pub(super) fn a_panic_that_nobody_joins_is_named<P: Platform>(runner: &impl Runner<P>) {
    let end = || {
        let page = 7;
        P::spawn::<()>(ThreadSpec::new("checkpointer"), move || panic!("page {page} is torn"));
        P::own_semaphore().wait();
    };
    assert_halted(end_a_busy_run(runner, end), &["checkpointer", "page 7 is torn"]);
}

pub(super) fn a_thread_that_has_not_begun_is_dropped<P: Platform>(runner: &impl Runner<P>) {
    let held = Arc::new(());
    let theirs = Arc::clone(&held);
    let result = runner.run(1, move |_| {
        spawn::<P, _>(move || {
            P::own_semaphore().wait();
            drop(theirs);
        });
    });
    assert_eq!((result, Arc::strong_count(&held)), (Ok(()), 1));
}

/// Does in its destructor all that a lock guard might, and then counts itself.
struct BusyGuard<P: Platform>(P::File, Arc<AtomicUsize>);

impl<P: Platform> Drop for BusyGuard<P> {
    fn drop(&mut self) {
        let word = P::Atomic::new(1);
        word.fetch_or(2, Relaxed);
        word.spin_while_set(1, 10);
        P::own_semaphore().post();
        P::waiting(crate::WaitEvent::CPU, || P::sleep(A_WHILE));
        P::compute(A_WHILE);
        P::now();
        // Whether a halted run still reaches its files is not promised.
        let _ = self.0.write_at(0, Source::Slice(b"last words"));
        if !P::is_halted() {
            P::Semaphore::new().wait();
        }
        self.1.fetch_add(1, Relaxed);
    }
}

pub(super) fn destructors_may_use_the_platform<P: Platform>(runner: &impl Runner<P>) {
    let endings: [fn(); 2] = [|| P::halt("first cause"), || panic!("first cause")];
    for end in endings {
        let finished = Arc::new(AtomicUsize::new(0));
        let count = Arc::clone(&finished);
        let result = runner.run(1, move |volumes| {
            let guard =
                |name| BusyGuard::<P>(create(&volumes.wal, name, b"").unwrap(), count.clone());
            let (_own, theirs, main) = (guard("own"), guard("theirs"), P::own_semaphore());
            spawn::<P, _>(move || {
                let _guard = theirs;
                main.post();
                P::Semaphore::new().wait();
            });
            P::own_semaphore().wait();
            end();
        });
        assert_halted(result, &["first cause"]);
        assert_eq!(finished.load(Relaxed), 2);
    }
}

pub(super) fn the_next_run_starts_afresh<P: Platform>(runner: &impl Runner<P>) {
    assert_halted(runner.run::<()>(1, |_| P::halt("stop")), &["stop"]);
    assert_eq!(runner.run(1, |_| spawn::<P, _>(P::is_halted).join()), Ok(false));
}

//! Threads that outnumber the processors take turns.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_platform::{Atomic, Nanos, ThreadSpec, Threads};
use flushlab_sim::Sim;

use crate::bench::*;

#[test]
fn two_threads_alternate_and_book_the_wait() {
    let work = SLICE * 19 / 2;
    let usages = run(&[], move |_| {
        together([pinned(1, 0), pinned(1, 0)], move |_| {
            (timed(|| Sim::compute(work)), Sim::usage())
        })
    });
    let (took, usage) = &usages[0];
    let preempted = (SWITCH + SLICE + SWITCH) * 9;
    assert_eq!(*took, work + preempted);
    assert_eq!(usage.cpu, work + SWITCH * 10);
    let start_from_afar = WAKEUP - SAME_SOCKET + OTHER_SOCKET;
    assert_eq!(usage.waits[0].run_queue, start_from_afar + preempted);
}

#[test]
fn a_lone_thread_is_never_preempted() {
    assert_eq!(run(&[], |_| timed(|| Sim::compute(SLICE * 100))), SLICE * 100);
}

#[test]
fn an_overloaded_machine_stays_busy_and_fair() {
    let ends = run(&[], |_| {
        together(vec![ThreadSpec::new("worker"); 32], |_| {
            Sim::compute(SLICE * 19 / 2);
            Sim::now()
        })
    });
    // Four threads to a processor: nine whole rounds, and a half slice each in the last.
    let (first, last) = (*ends.iter().min().unwrap(), *ends.iter().max().unwrap());
    assert_within(first, SLICE * 73 / 2, SWITCH * 50);
    assert_within(last, SLICE * 38, SWITCH * 50);
}

/// How late a thread wakes from a long sleep, on a processor that another thread keeps busy.
fn lateness_beside_a_hog(scheduler: &str, granularity: &str) -> Nanos {
    let changes = [
        ("kernel.scheduler", scheduler),
        ("kernel.wakeup_granularity", granularity),
        ("kernel.time_slice", "50ms"),
    ];
    let nap = Nanos::millis(20);
    let times = run(&changes, move |_| {
        together([pinned(1, 0), pinned(1, 0)], move |number| {
            timed(|| if number == 0 { Sim::sleep(nap) } else { Sim::compute(Nanos::millis(200)) })
        })
    });
    assert!(times[1] > Nanos::millis(200), "the hog does all its work");
    times[0] - nap
}

#[test]
fn a_sleeper_takes_the_processor_if_it_is_far_enough_behind() {
    assert_within(lateness_beside_a_hog("cfs", "4ms"), INTERRUPT + SWITCH, Nanos::micros(5));
    assert_within(lateness_beside_a_hog("cfs", "1s"), Nanos::millis(30), Nanos::micros(20));
}

#[test]
fn under_eevdf_sleeping_earns_no_credit() {
    assert_within(lateness_beside_a_hog("eevdf", "4ms"), Nanos::millis(30), Nanos::micros(20));
}

/// When a spinner gets a lock that is held for a slice and a half.
fn lock_changes_hands(spinner: ThreadSpec) -> Nanos {
    let times = run(&[], |_| {
        let lock = Arc::new(Word::new(1));
        together([pinned(1, 0), spinner], move |number| {
            if number == 0 {
                Sim::compute(SLICE * 3 / 2);
                lock.store(0, Relaxed);
            } else {
                while lock.swap(1, Relaxed) == 1 {
                    lock.spin_while_set(1, 100);
                }
            }
            Sim::now()
        })
    });
    times[1]
}

#[test]
fn a_preempted_lock_holder_costs_the_spinner_a_slice() {
    assert_within(lock_changes_hands(pinned(1, 1)), SLICE * 3 / 2, Nanos::micros(20));
    assert_within(lock_changes_hands(pinned(1, 0)), SLICE * 5 / 2, Nanos::micros(20));
}

#[test]
fn a_thread_that_only_races_for_a_word_is_preempted_too() {
    let starts = run(&[], |_| {
        let word = Arc::new(Word::new(0));
        together([0, 1, 2, 0].map(|core| pinned(1, core)), move |_| {
            let start = Sim::now();
            while Sim::now() < SLICE * 5 {
                word.fetch_add(1, Relaxed);
            }
            start
        })
    });
    assert_within(starts[3] - starts[0], SLICE + SWITCH, SAME_SOCKET * 4);
}

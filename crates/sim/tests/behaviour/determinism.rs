//! One seed gives one result, and other seeds give others.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_platform::{Atomic, File, MapOptions, Mapping, Nanos, ThreadSpec, Threads, Usage};
use flushlab_sim::{Sim, Statistics};

use crate::bench::*;

/// More processes than processors draw tickets, fault and sync. Returns all that they saw.
fn busy_run(seed: u64) -> (Vec<(Vec<u64>, Usage)>, Statistics) {
    let changes = [("cpu.threads_per_core", "2"), ("DEVICE.latency_spread", "0.5")];
    let outcome = simulation(&changes).seed(seed).run(|volumes| {
        let (file, tickets) = (Arc::new(preloaded(&volumes.wal, 8)), Arc::new(Word::new(0)));
        together(vec![ThreadSpec::new("backend").own_process(true); 24], move |_| {
            let mapping = file.map(MapOptions::default()).unwrap();
            let step = |_| {
                Sim::compute(Nanos(Sim::random() % 500_000));
                let ticket = tickets.fetch_add(1, Relaxed);
                mapping.store(ticket as usize * 64, &ticket.to_le_bytes());
                mapping.sync(0..mapping.size()).unwrap();
                ticket
            };
            ((0..20).map(step).collect(), Sim::usage())
        })
    });
    (outcome.result.unwrap(), outcome.statistics)
}

#[test]
fn a_seed_repeats_exactly_on_any_host_thread() {
    let first = busy_run(7);
    assert_ne!(first, busy_run(8));
    assert_eq!(first, busy_run(7));
    assert_eq!(first, std::thread::spawn(|| busy_run(7)).join().unwrap());
}

#[test]
fn the_seed_reaches_the_devices() {
    let sync_time = |seed| {
        let outcome = simulation(&[("DEVICE.latency_spread", "0.5")]).seed(seed).run(|volumes| {
            let file = preloaded(&volumes.wal, 2);
            write_page(&file, 0, 2);
            timed(|| file.sync_data().unwrap())
        });
        outcome.result.unwrap()
    };
    assert_eq!((0..5).map(sync_time).collect::<BTreeSet<_>>().len(), 5);
}

#[test]
fn only_jitter_lets_seeds_reorder_a_race() {
    let orders = |jitter| {
        let order = |seed| {
            let outcome = simulation(&[]).seed(seed).jitter(jitter).run(|_| {
                let word = Arc::new(Word::new(0));
                together((1..4).map(|core| pinned(0, core)), move |_| {
                    resume_at(Nanos::millis(1));
                    word.fetch_add(1, Relaxed)
                })
            });
            outcome.result.unwrap()
        };
        (0..64).map(order).collect::<BTreeSet<_>>().len()
    };
    assert_eq!((orders(Nanos::ZERO), orders(Nanos(500))), (1, 6));
}

//! What readers cost one another, and that reclaimed nodes are used again.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use flushlab_cache::design::{Access, Context, Design, Handle, Setup, SharedLockFree, Store};
use flushlab_cache::{Designs, Entry, Key};
use flushlab_platform::{Join, Nanos, Placement, ThreadSpec, Threads};
use flushlab_sim::{Machine, Sim, Simulation};

use crate::{Fixture, SESSIONS, SHARED, alter, class};

/// The time that the slowest of some readers, each on its own core, takes for 2,000 hits on one entry.
fn time_of_hits(design: &str, readers: usize) -> Nanos {
    Fixture { warm: true, ..Fixture::new(design, "") }.simulate(move |cache| {
        let reader = |slot| {
            let (cache, placement) =
                (Arc::clone(&cache), Placement::Pinned { sockets: vec![], index: slot });
            Sim::spawn(ThreadSpec::new("reader").placed(placement), move || {
                let mut session = cache.connect(slot);
                session.search(class(0));
                Sim::sleep(Nanos::micros(100) - Sim::now());
                let start = Sim::now();
                (0..2000).for_each(|_| _ = session.search(class(0)));
                Sim::now() - start
            })
        };
        (0..readers).map(reader).collect::<Vec<_>>().into_iter().map(Join::join).max().unwrap()
    })
}

#[test]
fn lock_free_readers_never_take_a_line_from_one_another() {
    let alone = time_of_hits("shared-lock-free", 1);
    assert!(alone > Nanos::ZERO);
    assert_eq!(time_of_hits("shared-lock-free", SESSIONS), alone);
}

#[test]
fn readers_with_a_lock_queue_for_its_line() {
    for design in ["local-locked", "shared-rwlock", "shared-partitioned"] {
        assert!(time_of_hits(design, SESSIONS) > time_of_hits(design, 1) * 10, "{design}");
    }
}

#[test]
fn warm_private_hits_cause_no_event_and_take_no_time() {
    let run = |hits| {
        let statistics = Simulation::new(Machine::default())
            .run(move |_| {
                let cache = Fixture { warm: true, ..Fixture::new("local", "") }
                    .open::<Sim>(&Designs::built_in());
                let mut session = cache.connect(0);
                for table in 0..hits {
                    session.accept_invalidations();
                    session.search(class(table));
                }
            })
            .statistics;
        (statistics.events, statistics.elapsed)
    };
    assert_eq!(run(100), run(0));
}

#[test]
fn a_miss_loads_at_most_twice_though_ddl_outdates_every_load() {
    for design in SHARED {
        Fixture::new(design, "cpu_per_row=300us").simulate(|cache| {
            let altered = Arc::clone(&cache);
            let ddl = Sim::spawn(ThreadSpec::new("ddl"), move || {
                for _ in 0..100 {
                    Sim::sleep(Nanos::micros(100));
                    alter(&altered, 0);
                }
            });
            let mut session = cache.connect(0);
            assert!(session.search(class(0)).version() > 0);
            assert_eq!(cache.counters().misses, 2);
            ddl.join();
            assert_eq!(session.search(class(0)).version(), 100);
        });
    }
}

/// Watches the lock-free design's handles, which are its nodes' numbers.
struct Spy<T>(T, Arc<AtomicUsize>);

impl Design for Spy<()> {
    fn name(&self) -> &str {
        "spy"
    }

    fn open<P: Threads>(&self, setup: &Setup<'_>) -> Box<dyn Store> {
        Box::new(Spy(SharedLockFree.open::<P>(setup), Arc::clone(&self.1)))
    }
}

impl Store for Spy<Box<dyn Store>> {
    fn connect<'a>(&'a self, context: Context<'a>) -> Box<dyn Access + 'a> {
        Box::new(Spy(self.0.connect(context), Arc::clone(&self.1)))
    }

    fn invalidate(&self, keys: &[Key], catch_up: &dyn Fn(usize)) {
        self.0.invalidate(keys, catch_up);
    }
}

impl Access for Spy<Box<dyn Access + '_>> {
    fn pin(&mut self, key: Key) -> Handle {
        let handle = self.0.pin(key);
        self.1.store(handle.0, Relaxed);
        handle
    }

    fn read(&self, handle: Handle) -> Entry {
        self.0.read(handle)
    }

    fn unpin(&mut self, handle: Handle) {
        self.0.unpin(handle);
    }
}

#[test]
fn a_thousand_versions_live_in_a_few_nodes() {
    let (mut designs, latest) = (Designs::<Sim>::built_in(), Arc::new(AtomicUsize::new(0)));
    designs.register(Spy((), Arc::clone(&latest))).unwrap();
    let outcome = Simulation::new(Machine::default()).run(move |_| {
        let cache = Fixture::new("spy", "").open(&designs);
        let mut session = cache.connect(0);
        let node_of_next_version = |_| {
            assert_eq!(alter(&cache, 0), session.search(class(0)).version());
            latest.load(Relaxed)
        };
        (0..1000).map(node_of_next_version).collect::<BTreeSet<_>>().len()
    });
    assert!((2..=16).contains(&outcome.result.unwrap()));
}

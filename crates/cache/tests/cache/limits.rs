//! Eviction, pins, and getting memory back.

use flushlab_cache::{Cache, Key, Kind, Session, Shape, TableId};
use flushlab_sim::Sim;

use crate::{Fixture, LOCAL, SHARED, alter, class, designs};

const ROW: u64 = 536;
/// The shared designs let a batch of retired nodes gather, and epochs need a second batch.
const RETIRED: u64 = 16;

fn rows_held(cache: &Cache<Sim>) -> u64 {
    cache.memory().entries().0 / ROW
}

#[test]
fn a_limit_holds_and_the_clock_spares_a_hot_entry() {
    for (design, warm) in designs().flat_map(|design| [(design, false), (design, true)]) {
        let fixture = Fixture::new(design, "size_limit=5360B lock_partitions=1");
        let hot_misses = Fixture { warm, ..fixture }.simulate(move |cache| {
            let (mut session, mut hot_misses) = (cache.connect(0), 0);
            for table in 10..100 {
                let before = cache.counters().misses;
                session.search(class(0));
                hot_misses += cache.counters().misses - before;
                session.search(class(table));
                let retired = if LOCAL.contains(&design) { 0 } else { 2 * RETIRED };
                assert!(rows_held(&cache) <= 10 + retired, "{}", rows_held(&cache));
            }
            assert!(cache.counters().evictions >= 81);
            hot_misses
        });
        // Its readers leave no mark.
        assert_eq!(hot_misses > 1, design == "shared-lock-free", "{design}: {hot_misses}");
    }
}

/// One table, whose descriptor takes 1.1 MB.
fn partitioned(design: &str, settings: &str) -> Fixture {
    let shape = Shape::new(2, 0).partitioned(1000);
    Fixture { tables: 1, shape, ..Fixture::new(design, settings) }
}

#[test]
fn a_limit_that_all_fits_within_evicts_nothing_however_large_one_entry_is() {
    for (design, warm) in SHARED.into_iter().flat_map(|design| [(design, false), (design, true)]) {
        Fixture { warm, ..partitioned(design, "size_limit=4MB") }.simulate(move |cache| {
            let mut session = cache.connect(0);
            let keys = (0..=1000).flat_map(|table| cache.catalog().keys_of(TableId(table)));
            keys.for_each(|key| _ = session.search(key));
            let counters = cache.counters();
            assert_eq!((counters.evictions, counters.misses), (0, if warm { 6000 } else { 6006 }));
        });
    }
}

#[test]
fn a_large_entry_makes_room_in_all_partitions() {
    for design in SHARED {
        partitioned(design, "size_limit=1200000B").simulate(|cache| {
            let mut session = cache.connect(0);
            (0..1000).for_each(|table| _ = session.search(class(table)));
            let parent = session.search(Key::new(TableId(0), Kind::Descriptor));
            assert_eq!(cache.counters().evictions, 1000 - (1_200_000 - parent.size().0) / ROW);
        });
    }
}

#[test]
fn large_retired_entries_do_not_wait_for_a_batch() {
    for design in SHARED {
        partitioned(design, "").simulate(|cache| {
            let mut session = cache.connect(0);
            for _ in 0..20 {
                let size = session.pin(Key::new(TableId(0), Kind::Descriptor)).size();
                assert_eq!(cache.memory().entries(), size);
                alter(&cache, 0);
                session.unpin_all();
            }
        });
    }
}

#[test]
fn counted_pins_outweigh_the_limit() {
    for design in designs().filter(|&design| design != "shared-lock-free") {
        Fixture::new(design, "size_limit=1kB lock_partitions=1").simulate(|cache| {
            let mut session = cache.connect(0);
            (0..5).for_each(|table| _ = session.pin(class(table)));
            (5..50).chain(0..5).for_each(|table| _ = session.search(class(table)));
            assert_eq!(cache.counters().misses, 50);
        });
    }
}

#[test]
fn a_private_entry_that_is_invalidated_is_freed_with_its_last_pin() {
    Fixture::new("local", "").simulate(|cache| {
        let mut session = cache.connect(0);
        let old = session.pin(class(0));
        alter(&cache, 0);
        session.accept_invalidations();
        assert_eq!(session.search(class(0)).version(), 1);
        assert_eq!((session.pinned().next(), rows_held(&cache)), (Some(old), 2));
        session.unpin_all();
        assert_eq!(rows_held(&cache), 1);
    });
}

/// Replaces one entry again and again.
fn churn(cache: &Cache<Sim>, session: &mut Session<'_, Sim>) {
    for _ in 0..1000 {
        let version = alter(cache, 0);
        assert_eq!(session.search(class(0)).version(), version);
    }
}

#[test]
fn shared_nodes_are_reclaimed_but_never_under_a_reader() {
    for design in SHARED {
        Fixture::new(design, "").simulate(move |cache| {
            let [mut stalled, mut busy] = [0, 1].map(|slot| cache.connect(slot));
            let old = stalled.pin(class(0));
            churn(&cache, &mut busy);
            assert_eq!(stalled.pinned().next(), Some(old));
            // An epoch holds back all that came after it, and a count only its own node.
            assert_eq!(rows_held(&cache) > 1000, design == "shared-lock-free");

            drop(stalled);
            churn(&cache, &mut busy);
            assert!(rows_held(&cache) <= RETIRED, "{}", rows_held(&cache));
        });
    }
}

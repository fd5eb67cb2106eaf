//! The ring of the local designs: messages, catching up, and overflow.

use std::cell::RefCell;

use flushlab_cache::TableId;
use flushlab_platform::Bytes;

use crate::{Fixture, LOCAL, alter, class};

#[test]
fn a_change_is_seen_only_once_accepted_and_spares_other_tables() {
    for (design, warm) in LOCAL.into_iter().zip([true, false]) {
        Fixture { warm, ..Fixture::new(design, "") }.simulate(|cache| {
            let mut session = cache.connect(0);
            (0..2).for_each(|table| _ = session.search(class(table)));
            let misses = cache.counters().misses;
            alter(&cache, 0);
            assert_eq!(session.search(class(0)).version(), 0);
            session.accept_invalidations();
            assert_eq!([0, 1].map(|table| session.search(class(table)).version()), [1, 0]);
            assert_eq!(cache.counters().misses - misses, 1);
        });
    }
}

#[test]
fn a_full_ring_is_read_and_one_more_message_resets_the_cache() {
    // A change sends six messages.
    for (ring, resets) in [(96, 0), (95, 1)] {
        let fixture = Fixture { warm: true, ..Fixture::new("local", &format!("ring_size={ring}")) };
        fixture.simulate(move |cache| {
            let mut session = cache.connect(0);
            (0..16).for_each(|table| _ = alter(&cache, table));
            session.accept_invalidations();
            assert_eq!(cache.counters().resets, resets);
            assert_eq!(cache.memory().entries() == Bytes::ZERO, resets == 1);
            assert!((0..16).all(|table| session.search(class(table)).version() == 1));
        });
    }
}

#[test]
fn an_idle_session_that_heeds_the_signal_keeps_its_cache() {
    Fixture::new("local", "ring_size=256").simulate(|cache| {
        let [mut heeds, mut ignores] = [0, 1].map(|slot| cache.connect(slot));
        let signals = RefCell::new(Vec::new());
        let mut signalled_at = Vec::new();
        for change in 1..=100 {
            cache.alter(TableId(0), &|slot| signals.borrow_mut().push(slot));
            if signals.take().contains(&0) {
                signalled_at.push(change * 6);
                heeds.accept_invalidations();
            }
        }
        assert!(
            (129..=150).contains(&signalled_at[0]) && signalled_at.len() == 4,
            "{signalled_at:?}"
        );
        heeds.accept_invalidations();
        assert_eq!(cache.counters().resets, 0);
        ignores.accept_invalidations();
        assert_eq!(cache.counters().resets, 1);
    });
}

#[test]
fn the_generation_changes_when_an_entry_that_was_used_leaves() {
    Fixture { warm: true, ..Fixture::new("local", "") }.simulate(|cache| {
        let mut session = cache.connect(0);
        session.search(class(0));
        let mut generation_after = |table| {
            alter(&cache, table);
            session.accept_invalidations();
            session.generation().unwrap()
        };
        let [first, second, third] = [1, 2, 0].map(&mut generation_after);
        assert!(first == second && second != third);
    });
    for (design, settings) in [("local", "size_limit=1MB"), ("local-locked", "")] {
        let fixture = Fixture::new(design, settings);
        assert_eq!(fixture.simulate(|cache| cache.connect(0).generation()), None);
    }
}

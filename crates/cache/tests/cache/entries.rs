//! What is cached, and what it is accounted at.

use flushlab_cache::{Catalog, Key, Kind, Memory, Shape, TableId};
use flushlab_platform::Bytes;

use crate::{Fixture, LOCAL, alter, class, designs};

#[test]
fn sizes_follow_the_shape_as_in_postgres_15() {
    let measured = [((2, 0), 2675), ((22, 0), 9641), ((2, 1), 5920), ((2, 3), 12274)];
    for ((columns, indexes), measured) in measured {
        let mut catalog = Catalog::default();
        let table = catalog.create_table(Shape::new(columns, indexes));
        let bytes: u64 = catalog.keys_of(table).map(|key| catalog.entry(key).size().0).sum();
        assert!(bytes.abs_diff(measured) < measured / 50, "{bytes} against {measured}");
    }
}

#[test]
fn ddl_leaves_sizes_alone() {
    Fixture { shape: Shape::new(20, 2), ..Fixture::new("local", "") }.simulate(|cache| {
        let catalog = cache.catalog();
        let sizes = || catalog.keys_of(TableId(0)).map(|key| catalog.entry(key).size()).collect();
        let before: Vec<_> = sizes();
        alter(&cache, 0);
        assert_eq!(sizes(), before);
    });
}

#[test]
fn partitions_follow_their_parent_and_swell_its_descriptor() {
    let mut catalog = Catalog::default();
    let parent = catalog.create_table(Shape::new(2, 1).partitioned(100));
    assert_eq!(catalog.shape(TableId(100)), Some(Shape::new(2, 1)));
    assert_eq!(catalog.shape(TableId(101)), None);
    let size = |table| catalog.entry(Key::new(table, Kind::Descriptor)).size().0;
    assert_eq!(size(parent) - size(TableId(1)), 109_000);
}

#[test]
fn a_missing_row_is_searched_for_once_until_it_appears() {
    for design in designs() {
        Fixture::new(design, "").simulate(|cache| {
            let (mut session, key) = (cache.connect(0), Key::new(TableId(7), Kind::Statistics(1)));
            for key in [key, key, class(100), class(100)] {
                assert_eq!(session.search(key).shape(), None);
            }
            assert_eq!(cache.counters().misses, 2);
            alter(&cache, 7);
            session.accept_invalidations();
            assert_eq!(session.search(key).shape(), Some(Shape::new(2, 0)));
        });
    }
}

#[test]
fn private_caches_hold_a_copy_each_and_end_with_their_sessions() {
    for design in designs() {
        let copies = if LOCAL.contains(&design) { 3 } else { 1 };
        Fixture::new(design, "").simulate(move |cache| {
            let mut sessions = [0, 1, 2].map(|slot| cache.connect(slot));
            let size = sessions.each_mut().map(|session| session.search(class(0)).size())[0];
            assert_eq!(cache.counters().misses, copies);
            assert_eq!(cache.memory().total(), (size + Memory::EMPTY_CACHE) * copies);
            assert_eq!(cache.memory().largest(), size + Memory::EMPTY_CACHE);
            drop(sessions);
            assert_eq!(cache.memory().entries(), if copies == 1 { size } else { Bytes::ZERO });
        });
    }
}

#[test]
fn a_warm_start_holds_what_use_would_have_left_and_a_second_session_is_cold() {
    for design in designs() {
        let use_all = move |warm| {
            Fixture { warm, ..Fixture::new(design, "") }.simulate(|cache| {
                let mut session = cache.connect(0);
                let at_start = cache.memory();
                let keys = (0..100).flat_map(|table| cache.catalog().keys_of(TableId(table)));
                keys.for_each(|key| _ = session.search(key));
                let (at_end, misses) = (cache.memory(), cache.counters().misses);
                drop(session);
                cache.connect(0).search(class(0));
                (at_start, at_end, misses, cache.counters().misses - misses)
            })
        };
        let (cold, warm) = (use_all(false), use_all(true));
        assert_eq!((&warm.0, &warm.1), (&cold.1, &cold.1), "{design}");
        assert_eq!((cold.2, warm.2), (600, 0), "{design}");
        assert_eq!(warm.3, u64::from(LOCAL.contains(&design)), "{design}");
    }
}

//! Readers and DDL at work together, judged from outside the cache.
//!
//! The checker knows only which changes have been reported done. It never asks the catalog.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use flushlab_cache::{Cache, Counters, Designs, Entry, Key, Kind, Session, Shape, TableId};
use flushlab_platform::{Atomic, Join, Nanos, ThreadSpec, Threads};

use crate::Fixture;

const TABLES: usize = 3;
const READERS: usize = 3;
const WRITERS: usize = 2;
const SHAPE: Shape = Shape::new(1, 1);
const KINDS: [Kind; 7] = [
    Kind::SystemName,
    Kind::Name,
    Kind::Class,
    Kind::Statistics(0),
    Kind::Index(0),
    Kind::Descriptor,
    Kind::IndexDescriptor(0),
];

fn pick<P: Threads, T: Copy>(choices: &[T]) -> T {
    choices[P::random() as usize % choices.len()]
}

/// Runs with settings that the seed picks, and halts the platform at the first wrong entry. Threads
/// pause for up to `pause` between their steps.
pub(crate) fn exercise<P: Threads>(
    designs: &Designs<P>,
    design: &str,
    statements: usize,
    pause: Nanos,
) -> Counters {
    let settings = format!(
        "ring_size={} size_limit={} lock_partitions={} cpu_per_descriptor=2us",
        pick::<P, _>(&[16, 16, 32, 4096]),
        pick::<P, _>(&["0", "0", "3kB", "8kB"]),
        pick::<P, _>(&[1, 2, 4]),
    );
    let warm = pick::<P, _>(&[true, false]);
    let fixture =
        Fixture { tables: TABLES as u32, shape: SHAPE, warm, ..Fixture::new(design, &settings) };
    let checker = Arc::new(Checker {
        cache: fixture.open(designs),
        done: [0; TABLES].map(P::Atomic::new),
        pause,
    });
    let start = |slot: usize| {
        let checker = Arc::clone(&checker);
        P::spawn(ThreadSpec::new(format!("thread {slot}")), move || match slot {
            0..READERS => checker.read(slot, statements),
            _ => checker.alter(statements),
        })
    };
    (0..READERS + WRITERS).map(start).collect::<Vec<_>>().into_iter().for_each(Join::join);
    checker.cache.counters()
}

struct Checker<P: Threads> {
    cache: Arc<Cache<P>>,
    /// The latest version of each table whose change has returned. Reading it makes a simulated
    /// reader wait its turn, which private hits alone never would.
    done: [P::Atomic; TABLES],
    pause: Nanos,
}

impl<P: Threads> Checker<P> {
    fn alter(&self, changes: usize) {
        for _ in 0..changes {
            self.pause(4);
            let table = P::random() as usize % TABLES;
            let version = self.cache.alter(TableId(table as u32), &|_| ());
            self.done[table].fetch_max(version.into(), SeqCst);
        }
    }

    fn read(&self, slot: usize, statements: usize) {
        let mut session = self.cache.connect(slot);
        for _ in 0..statements {
            if P::random().is_multiple_of(16) {
                drop(session);
                self.pause(1);
                session = self.cache.connect(slot);
            }
            self.statement(&mut session);
        }
    }

    /// It accepts invalidations twice, the second time with entries pinned.
    fn statement(&self, session: &mut Session<'_, P>) {
        let mut pinned = Vec::new();
        for _ in 0..2 {
            let floors = self.done.each_ref().map(|version| version.load(SeqCst));
            session.accept_invalidations();
            for _ in 0..4 {
                let (table, kind) = (P::random() as usize % TABLES, pick::<P, _>(&KINDS));
                let (key, pins) = (Key::new(TableId(table as u32), kind), P::random() % 4 == 0);
                let entry = if pins { session.pin(key) } else { session.search(key) };
                pinned.extend(pins.then_some(entry));
                judge::<P>(entry, key, floors[table]);
            }
            self.pause(pick::<P, _>(&[0, 1, 1, 8]));
            if !session.pinned().eq(pinned.iter().copied()) {
                P::halt("a pinned entry has changed");
            }
        }
        session.unpin_all();
    }

    fn pause(&self, times: u64) {
        P::compute(Nanos(P::random() % (self.pause.0 * times + 1)));
    }
}

fn judge<P: Threads>(entry: Entry, key: Key, floor: u64) {
    let expected = match key.parts().unwrap().1 {
        Kind::SystemName => None,
        Kind::Statistics(_) => (entry.version() % 2 == 1).then_some(SHAPE),
        Kind::Index(_) | Kind::IndexDescriptor(_) => Some(Shape::new(1, 0)),
        _ => Some(SHAPE),
    };
    if entry.key() != key || entry.shape() != expected {
        P::halt(&format!("a wrong entry for {:?}: {entry:?}", key.parts()));
    }
    if u64::from(entry.version()) < floor {
        P::halt(&format!("a stale entry for {:?}: {entry:?}, after version {floor}", key.parts()));
    }
}

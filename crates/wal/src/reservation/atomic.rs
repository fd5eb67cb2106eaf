//! Reserving with one fetch-add, which cannot fail and leaves no lock to release.
//!
//! The addition tells an inserter where its record starts, but not where the previous one does.
//! Only the previous inserter knows that. So each inserter leaves its start in a hash table, under
//! its record's end, and then takes out the entry that is filed under its own start.
//!
//! Leaving comes before taking, so a wait is for one neighbour's next few instructions and never
//! for a chain of them. The entries lie on different cache lines, which move in parallel.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use flushlab_platform::{Atomic, Platform};

use crate::Setup;
use crate::log::Padded;
use crate::reservation::{Position, Reservation, Reserver, Tail};

/// Keys that no record ends at, since ends are positive multiples of 8.
const FREE: u64 = 0;
const BEING_FILLED: u64 = 1;
/// The table is kept sparse, so that few entries miss their first slot.
const SLOTS_PER_ENTRY: usize = 8;
/// After this many searches the previous inserter has probably lost its processor.
const SEARCHES_BEFORE_YIELDING: usize = 8;
/// 2^64 divided by the golden ratio, which scatters the ends of equally long records.
const FIBONACCI: u64 = 0x9E37_79B9_7F4A_7C15;

pub(crate) struct FetchAdd;

impl Reservation for FetchAdd {
    fn name(&self) -> &str {
        "atomic"
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>, tail: Tail) -> io::Result<Box<dyn Reserver>> {
        // An entry awaits either the holder of an insert lock, or the next record to come.
        let links = Links::new(setup.config.insert_locks + 1);
        links.leave(tail);
        Ok(Box::new(AtomicTail::<P> { end: Padded(P::Atomic::new(tail.end.0)), links }))
    }
}

struct AtomicTail<P: Platform> {
    end: Padded<P::Atomic>,
    links: Links<P>,
}

impl<P: Platform> Reserver for AtomicTail<P> {
    fn reserve(&self, _: usize, size: u64) -> Tail {
        let start = Position(self.end.fetch_add(size, Release));
        self.links.leave(Tail::new(start, start.after(size)));
        self.links.take(start)
    }

    fn end(&self) -> Position {
        Position(self.end.load(Acquire))
    }
}

/// A hash table with linear probing, from a record's end to its start. It is never full.
struct Links<P: Platform>(Box<[Padded<Slot<P>>]>);

struct Slot<P: Platform> {
    end: P::Atomic,
    /// It shares the key's cache line.
    start: AtomicU64,
}

impl<P: Platform> Links<P> {
    fn new(most_entries: usize) -> Self {
        let slot = |_| Padded(Slot { end: P::Atomic::new(FREE), start: AtomicU64::new(0) });
        Self((0..(most_entries * SLOTS_PER_ENTRY).next_power_of_two()).map(slot).collect())
    }

    fn leave(&self, tail: Tail) {
        let claim = |slot: &&Slot<P>| {
            slot.end.compare_exchange(FREE, BEING_FILLED, Acquire, Relaxed).is_ok()
        };
        let slot = self.probe(tail.end).find(claim).expect("a probe goes on for ever");
        slot.start.store(tail.last_record.0, Relaxed);
        slot.end.store(tail.end.0, Release);
    }

    /// A miss means that the entry is either not there yet or further along, so each search looks
    /// at one slot more than the last.
    fn take(&self, end: Position) -> Tail {
        let mut reach = 1;
        loop {
            let mut slots = self.probe(end).take(reach);
            if let Some(slot) = slots.find(|slot| slot.end.load(Acquire) == end.0) {
                let start = Position(slot.start.load(Relaxed));
                slot.end.store(FREE, Release);
                return Tail::new(start, end);
            }
            if reach >= SEARCHES_BEFORE_YIELDING {
                P::yield_now();
            }
            reach = self.0.len().min(reach + 1);
        }
    }

    /// The slots in which the entry for `end` may lie, the likeliest first.
    fn probe(&self, end: Position) -> impl Iterator<Item = &Slot<P>> {
        let home = end.0.wrapping_mul(FIBONACCI) >> (u64::BITS - self.0.len().ilog2());
        (home as usize..).map(|index| &*self.0[index & (self.0.len() - 1)])
    }
}

#[cfg(test)]
mod tests {
    use flushlab_native::Native;

    use super::*;

    #[test]
    fn entries_that_collide_are_found_in_any_order() {
        let links = Links::<Native>::new(4);
        let home = |end: &Position| links.probe(*end).next().map(std::ptr::from_ref);
        let ends = (1..).map(|words| Position(8 * words));
        let colliding = ends.filter(|end| home(end) == home(&Position(8))).take(4);
        let tails = Vec::from_iter(colliding.map(|end| Tail::new(Position(end.0 - 8), end)));
        tails.iter().for_each(|&tail| links.leave(tail));
        for index in [0, 3, 1, 2] {
            assert_eq!(links.take(tails[index].end), tails[index]);
        }
        assert!(links.0.iter().all(|slot| slot.end.load(Relaxed) == FREE));
    }
}

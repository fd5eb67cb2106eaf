//! The consolidation array of Aether (Johnson, Pandis, Stoica, Athanassoulis and Ailamaki, VLDB 2010).
//!
//! An inserter that finds the tail's lock taken goes to a slot of a small array instead, and adds
//! its size to the group there. The first to come leads the group: it waits for the lock, closes
//! the group, and reserves for all members at once. So no more threads wait for the lock than there
//! are slots, and the longer they wait, the larger their groups grow.
//!
//! Two things differ from the paper. A group's result goes to a mailbox that belongs to its leader's
//! insert lock, where Aether swaps in a fresh slot from a pool. And members do not release their
//! space together, since the insert locks already tell a flusher which copies are done.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use flushlab_platform::{Atomic, Platform};
use flushlab_settings::condition::above;
use flushlab_settings::{Key, Section, section};
use flushlab_sync::SpinLock;

use crate::Setup;
use crate::format::ALIGNMENT;
use crate::log::Padded;
use crate::reservation::{Position, Reservation, Reserver, Tail};

/// A slot without a group, or a mailbox without a result.
const EMPTY: u64 = 0;
/// A waiter offers its processor after this many pauses, since the leader may be waiting for it.
const PAUSES: u32 = 256;

section! {
    /// The array's own settings.
    pub(crate) struct Tuning in "wal.consolidated" {
        /// How many groups of inserters can form at once.
        slots: usize = "4", within "1" to "1024", when above("wal.insert_locks", "1");
    }
}

pub(crate) struct Consolidated;

impl Reservation for Consolidated {
    fn name(&self) -> &str {
        "consolidated"
    }

    fn keys(&self) -> Vec<Key> {
        Tuning::keys()
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>, tail: Tail) -> io::Result<Box<dyn Reserver>> {
        let slot = |_| Padded(P::Atomic::new(EMPTY));
        Ok(Box::new(Array::<P> {
            tail: Padded(SpinLock::new(tail)),
            slots: (0..Tuning::read(setup.settings).slots).map(slot).collect(),
            mailboxes: (0..setup.config.insert_locks).map(|_| Padded(Mailbox::new())).collect(),
        }))
    }
}

struct Array<P: Platform> {
    tail: Padded<SpinLock<P, Tail>>,
    /// Each holds an open [`Group`], or is empty.
    slots: Box<[Padded<P::Atomic>]>,
    /// One for each insert lock.
    mailboxes: Box<[Padded<Mailbox<P>>]>,
}

impl<P: Platform> Reserver for Array<P> {
    fn reserve(&self, lock: usize, size: u64) -> Tail {
        if let Some(mut tail) = self.tail.try_lock() {
            return tail.append(size);
        }
        if size > Group::LARGEST_RECORD {
            return self.tail.lock().append(size);
        }
        // This inserter may become a leader, and its followers must not find an earlier result.
        self.mailboxes[lock].wait_until_empty();
        let slot = &self.slots[lock % self.slots.len()];
        let join = |word| match Group::unpack(word) {
            None => Group::led_by(lock, size).pack(),
            Some(group) => group.joined_by(size).pack(),
        };
        match Group::unpack(slot.update(AcqRel, join)) {
            None => self.lead(slot),
            Some(ahead) => ahead.tail_from(self.mailboxes[ahead.leader].receive()),
        }
    }

    fn end(&self) -> Position {
        self.tail.lock().end
    }
}

impl<P: Platform> Array<P> {
    /// The leader's record is the group's first.
    fn lead(&self, slot: &P::Atomic) -> Tail {
        let mut tail = self.tail.lock();
        let group =
            Group::unpack(slot.swap(EMPTY, AcqRel)).expect("only its leader closes a group");
        let before = *tail;
        *tail = group.tail_from(before.end);
        drop(tail);
        if group.followers > 0 {
            self.mailboxes[group.leader].send(before.end, group.followers);
        }
        before
    }
}

/// The inserters that have met in a slot. It fits in a word, so that joining is one compare-and-swap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Group {
    /// The number of the leader's insert lock.
    leader: usize,
    followers: u64,
    /// Of all the members' records.
    size: u64,
    /// Of the last member's record, to which the next record links.
    last_size: u64,
}

impl Group {
    /// There are at most 1024 insert locks, and each member holds one.
    const COUNT_BITS: u32 = 10;
    /// Sizes are packed in words of 8 bytes.
    const SIZE_BITS: u32 = 22;
    /// Even the largest group of such records has a size that fits.
    const LARGEST_RECORD: u64 =
        ((1 << (Self::SIZE_BITS - Self::COUNT_BITS)) - 1) * ALIGNMENT as u64;

    fn led_by(leader: usize, size: u64) -> Self {
        Self { leader, followers: 0, size, last_size: size }
    }

    fn joined_by(self, size: u64) -> Self {
        Self { followers: self.followers + 1, size: self.size + size, last_size: size, ..self }
    }

    /// The tail after the members' records, if the first of them is at `start`.
    fn tail_from(self, start: Position) -> Tail {
        Tail::new(start.after(self.size - self.last_size), start.after(self.size))
    }

    fn pack(self) -> u64 {
        let half = |count: u64, size: u64| (count << Self::SIZE_BITS) | (size / ALIGNMENT as u64);
        half(self.leader as u64, self.size) << u32::BITS | half(self.followers, self.last_size)
    }

    fn unpack(word: u64) -> Option<Self> {
        let split = |half: u32| {
            let words = u64::from(half % (1 << Self::SIZE_BITS));
            (u64::from(half >> Self::SIZE_BITS), words * ALIGNMENT as u64)
        };
        let (leader, size) = split((word >> u32::BITS) as u32);
        let (followers, last_size) = split(word as u32);
        (word != EMPTY).then_some(Self { leader: leader as usize, followers, size, last_size })
    }
}

/// Where a leader tells its followers the start of the group's space.
struct Mailbox<P: Platform> {
    start: AtomicU64,
    /// How many followers have yet to read the start, which shares this word's cache line.
    unread: P::Atomic,
}

impl<P: Platform> Mailbox<P> {
    fn new() -> Self {
        Self { start: AtomicU64::new(0), unread: P::Atomic::new(EMPTY) }
    }

    fn send(&self, start: Position, followers: u64) {
        self.start.store(start.0, Relaxed);
        self.unread.store(followers, Release);
    }

    fn receive(&self) -> Position {
        self.wait_while(|unread| unread == EMPTY);
        let start = Position(self.start.load(Relaxed));
        self.unread.fetch_sub(1, Release);
        start
    }

    fn wait_until_empty(&self) {
        self.wait_while(|unread| unread != EMPTY);
    }

    fn wait_while(&self, keeps_waiting: impl Fn(u64) -> bool + Copy) {
        while keeps_waiting(self.unread.load(Acquire)) {
            if self.unread.spin_while(keeps_waiting, PAUSES) == PAUSES {
                P::yield_now();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_group_fits_in_a_word() {
        let first = Group::led_by(1023, Group::LARGEST_RECORD);
        let full = (1..1024).fold(first, |group, _| group.joined_by(Group::LARGEST_RECORD));
        for group in [Group::led_by(0, 24), first, full] {
            assert_eq!(Group::unpack(group.pack()), Some(group));
        }
    }
}

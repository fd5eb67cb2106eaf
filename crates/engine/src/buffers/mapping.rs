//! Which buffer holds a page.
//!
//! As in PostgreSQL, pages are hashed over 128 locks. The map itself is an array for each relation,
//! by block number, which costs the simulator's host fewer cache misses than a hash table does.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use flushlab_platform::{Platform, Work};
use flushlab_sync::{ExclusiveGuard, LwLock};

use super::PARTITIONS;
use crate::events;
use crate::relation::{PageId, partition_of};

/// A block number has 32 bits, which are split over three levels. Each part is made on first use.
type Level<T, const SIZE: usize> = [OnceLock<Box<T>>; SIZE];
type Blocks = Level<Level<[AtomicU32; LEAF], MIDDLE>, TOP>;

const LEAF: usize = 1 << 14;
const MIDDLE: usize = 1 << 10;
const TOP: usize = 1 << 8;

pub(super) struct Mapping<P: Platform> {
    locks: Box<[LwLock<P, ()>]>,
    /// Each entry is its buffer's number plus one, or 0. The page's lock orders every access.
    relations: Box<[Blocks]>,
    lookup_cycles: u32,
}

/// One page's entry, locked exclusively.
pub(super) struct Entry<'a, P: Platform> {
    value: &'a AtomicU32,
    _guard: ExclusiveGuard<'a, P, ()>,
}

impl<P: Platform> Mapping<P> {
    pub(super) fn new(relations: usize, lookup_cycles: u32) -> Self {
        Self {
            locks: (0..PARTITIONS).map(|_| LwLock::new(events::BUFFER_MAPPING, ())).collect(),
            relations: (0..relations).map(|_| [const { OnceLock::new() }; _]).collect(),
            lookup_cycles,
        }
    }

    /// Calls `pin` with the number of the page's buffer, while the page can't leave it.
    #[inline]
    pub(super) fn find<T>(&self, id: PageId, pin: impl FnOnce(usize) -> T) -> Option<T> {
        let _hold = self.lock(id).hold_shared();
        P::charge(Work::Cycles(self.lookup_cycles));
        self.glance(id).map(pin)
    }

    /// The page's buffer. Without the lock it is only a guess.
    #[inline]
    pub(super) fn glance(&self, id: PageId) -> Option<usize> {
        buffer_of(self.value(id))
    }

    pub(super) fn entry(&self, id: PageId) -> Entry<'_, P> {
        let guard = self.lock(id).exclusive();
        P::charge(Work::Cycles(self.lookup_cycles));
        Entry { value: self.value(id), _guard: guard }
    }

    #[inline]
    fn lock(&self, id: PageId) -> &LwLock<P, ()> {
        &self.locks[partition_of(id.packed(), PARTITIONS)]
    }

    #[inline]
    fn value(&self, id: PageId) -> &AtomicU32 {
        let (top, block) = (&self.relations[id.relation.number()], id.block as usize);
        let middle =
            top[block / LEAF / MIDDLE].get_or_init(|| Box::new([const { OnceLock::new() }; _]));
        let leaf = middle[block / LEAF % MIDDLE]
            .get_or_init(|| Box::new([const { AtomicU32::new(0) }; _]));
        &leaf[block % LEAF]
    }
}

impl<P: Platform> Entry<'_, P> {
    pub(super) fn buffer(&self) -> Option<usize> {
        buffer_of(self.value)
    }

    pub(super) fn set(&self, buffer: Option<usize>) {
        self.value.store(buffer.map_or(0, |index| index as u32 + 1), Relaxed);
    }
}

#[inline]
fn buffer_of(value: &AtomicU32) -> Option<usize> {
    (value.load(Relaxed) as usize).checked_sub(1)
}

//! Heavyweight locks: on transactions, on row versions and on extending a relation.
//!
//! Unlike a lightweight lock, one of these is handed to its waiters in order. There is no deadlock
//! detector, since every script takes its rows in one order.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use flushlab_clog::Xid;
use flushlab_platform::{Footprint, Platform, Semaphore, WaitEvent, Work};
use flushlab_sync::{ExclusiveGuard, LwLock};
use rustc_hash::FxHashMap;

use crate::events;
use crate::page::Slot;
use crate::relation::{PageId, Relation, partition_of};

const PARTITIONS: usize = 16;
/// Finding, adding or removing a lock and its holder in the shared hash tables.
const TABLE_WORK: Work = Work::Cycles(400);
const TABLE_LINES: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Tag {
    /// Held by a transaction until it ends. Those who want its rows wait for that.
    Transaction(Xid),
    /// The turn to wait for a version's holder.
    Version(PageId, Slot),
    Extend(Relation),
}

impl Tag {
    fn event(self) -> WaitEvent {
        match self {
            Self::Transaction(_) => events::TRANSACTION_ID,
            Self::Version(..) => events::TUPLE,
            Self::Extend(_) => events::EXTEND,
        }
    }

    fn key(self) -> u64 {
        match self {
            Self::Transaction(xid) => xid.0.into(),
            Self::Version(page, slot) => page.packed() | u64::from(slot) << 40,
            Self::Extend(relation) => !(relation.number() as u64),
        }
    }
}

/// The sleepers on each lock that is held.
type Held<P> = FxHashMap<Tag, VecDeque<<P as flushlab_platform::Threads>::Semaphore>>;

pub(crate) struct LockManager<P: Platform>(Vec<Partition<P>>);

type Partition<P> = (LwLock<P, Held<P>>, <P as flushlab_platform::Threads>::Footprint);

impl<P: Platform> LockManager<P> {
    pub(crate) fn new() -> Self {
        let partition =
            |_| (LwLock::new(events::LOCK_MANAGER, FxHashMap::default()), P::Footprint::new());
        Self((0..PARTITIONS).map(partition).collect())
    }

    /// Takes a lock, after all who asked before.
    pub(crate) fn acquire(&self, tag: Tag) {
        let mut held = self.partition(tag);
        match held.entry(tag) {
            Entry::Vacant(free) => _ = free.insert(VecDeque::new()),
            Entry::Occupied(mut taken) => {
                taken.get_mut().push_back(P::own_semaphore());
                drop(held);
                P::waiting(tag.event(), || P::own_semaphore().wait());
            }
        }
    }

    /// Hands a lock to its first waiter.
    pub(crate) fn release(&self, tag: Tag) {
        let mut held = self.partition(tag);
        match held.get_mut(&tag).expect("the lock is held").pop_front() {
            Some(next) => next.post(),
            None => _ = held.remove(&tag),
        }
    }

    /// Sleeps until a transaction has ended.
    pub(crate) fn wait_for(&self, xid: Xid) {
        let tag = Tag::Transaction(xid);
        let mut held = self.partition(tag);
        if let Some(sleepers) = held.get_mut(&tag) {
            sleepers.push_back(P::own_semaphore());
            drop(held);
            P::waiting(tag.event(), || P::own_semaphore().wait());
        }
    }

    /// Releases a transaction's own lock, and wakes all who wait for it.
    pub(crate) fn end(&self, xid: Xid) {
        let tag = Tag::Transaction(xid);
        let mut held = self.partition(tag);
        held.remove(&tag).expect("the lock is held").iter().for_each(Semaphore::post);
    }

    fn partition(&self, tag: Tag) -> ExclusiveGuard<'_, P, Held<P>> {
        let (lock, footprint) = &self.0[partition_of(tag.key(), PARTITIONS)];
        let guard = lock.exclusive();
        footprint.write(TABLE_LINES);
        P::charge(TABLE_WORK);
        guard
    }
}

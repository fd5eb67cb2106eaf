//! Heavyweight locks: on transactions, on row versions and on extending a relation.
//!
//! Unlike a lightweight lock, one of these is handed to its waiters in order. There is no deadlock
//! detector, since every script takes its rows in one order.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_clog::Xid;
use flushlab_platform::{Footprint, Platform, Semaphore, WaitEvent, Work};
use flushlab_sync::{ExclusiveGuard, LwLock};
use rustc_hash::FxHashMap;

use crate::costs::EngineCosts;
use crate::events;
use crate::page::Slot;
use crate::relation::{PageId, Relation, partition_of};

const PARTITIONS: usize = 16;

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

pub(crate) struct LockManager<P: Platform> {
    partitions: Vec<Partition<P>>,
    sleepers: AtomicU32,
    table_work: Work,
    table_lines: u32,
}

type Partition<P> = (LwLock<P, Held<P>>, <P as flushlab_platform::Threads>::Footprint);

impl<P: Platform> LockManager<P> {
    pub(crate) fn new(costs: &EngineCosts) -> Self {
        let partition =
            |_| (LwLock::new(events::LOCK_MANAGER, FxHashMap::default()), P::Footprint::new());
        Self {
            partitions: (0..PARTITIONS).map(partition).collect(),
            sleepers: AtomicU32::new(0),
            table_work: Work::Cycles(costs.lock_table_cycles),
            table_lines: costs.lock_table_lines,
        }
    }

    /// How many backends wait for a lock. Each has an xid, since it took that first.
    pub(crate) fn sleeper_count(&self) -> u32 {
        self.sleepers.load(Relaxed)
    }

    /// Takes a lock, after all who asked before.
    pub(crate) fn acquire(&self, tag: Tag) {
        let mut held = self.partition(tag);
        match held.entry(tag) {
            Entry::Vacant(free) => _ = free.insert(VecDeque::new()),
            Entry::Occupied(mut taken) => {
                taken.get_mut().push_back(P::own_semaphore());
                drop(held);
                self.sleep(tag);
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
            self.sleep(tag);
        }
    }

    /// Releases a transaction's own lock, and wakes all who wait for it.
    pub(crate) fn end(&self, xid: Xid) {
        let tag = Tag::Transaction(xid);
        let mut held = self.partition(tag);
        held.remove(&tag).expect("the lock is held").iter().for_each(Semaphore::post);
    }

    fn sleep(&self, tag: Tag) {
        self.sleepers.fetch_add(1, Relaxed);
        P::waiting(tag.event(), || P::own_semaphore().wait());
        self.sleepers.fetch_sub(1, Relaxed);
    }

    fn partition(&self, tag: Tag) -> ExclusiveGuard<'_, P, Held<P>> {
        let (lock, footprint) = &self.partitions[partition_of(tag.key(), PARTITIONS)];
        let guard = lock.exclusive();
        footprint.write(self.table_lines);
        P::charge(self.table_work);
        guard
    }
}

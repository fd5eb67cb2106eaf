//! The shared table of heavyweight locks: on transactions, row versions, relations and extension.
//!
//! Unlike a lightweight lock, one of these is granted to its waiters in order. Whoever has waited
//! `locks.deadlock_timeout` for a row follows the waiters from holder to holder, and gives up its own
//! transaction if that leads back to itself.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_clog::Xid;
use flushlab_platform::{Footprint, Platform, Semaphore, Threads, WaitEvent, Work};
use flushlab_settings::{Nanos, Section, SettingError, section};
use flushlab_sync::{ExclusiveGuard, LwLock};
use rustc_hash::FxHashMap;

use super::relation_locks::{GROUP_SIZE, RelationId};
use crate::conditions::{has_several_sessions, runs_statements, writes_tables};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::events;
use crate::page::Slot;
use crate::relation::{PageId, Relation, partition_of};

section! {
    pub(crate) struct LockConfig in "locks" {
        when runs_statements();
        /// How many parts the shared table of heavyweight locks has, each with a lock of its own.
        partitions: usize = "16", within "1" to "1024";
        /// How many locks on tables and indexes a backend can hold outside the shared table. The
        /// slots come in groups of 16, and each relation can use only one group.
        fast_path_slots: usize = "16", within "0" to "16384";
        /// How long a backend waits for a lock before it looks for a deadlock.
        deadlock_timeout: Nanos = "1s", within "1ms" to "1min", when writes_tables() & has_several_sessions();
    }
}

impl LockConfig {
    pub(crate) fn check(&self) -> std::result::Result<(), SettingError> {
        let slots = self.fast_path_slots;
        if slots.is_multiple_of(GROUP_SIZE) {
            return Ok(());
        }
        let above = slots.next_multiple_of(GROUP_SIZE);
        let cause =
            format!("{slots} is not a multiple of 16; use {} or {above}", above - GROUP_SIZE);
        Err(SettingError::new("locks.fast_path_slots", cause))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Tag {
    /// Held by a transaction until it ends. Those who want its rows wait for that.
    Transaction(Xid),
    /// The turn to wait for a version's holder.
    Version(PageId, Slot),
    Relation(RelationId),
    Extend(Relation),
}

impl Tag {
    fn event(self) -> WaitEvent {
        match self {
            Self::Transaction(_) => events::TRANSACTION_ID,
            Self::Version(..) => events::TUPLE,
            Self::Relation(_) => events::RELATION,
            Self::Extend(_) => events::EXTEND,
        }
    }

    fn key(self) -> u64 {
        match self {
            Self::Transaction(xid) => xid.0.into(),
            Self::Version(page, slot) => page.packed() | u64::from(slot) << 48,
            Self::Relation(relation) => relation.0.into(),
            Self::Extend(relation) => !(relation.number() as u64),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Shared,
    Exclusive,
}

/// A lock that somebody holds.
struct Lock<P: Platform> {
    mode: Mode,
    holders: u32,
    /// The backend that holds it exclusively, if it is one that a deadlock can involve.
    owner: Option<usize>,
    waiters: VecDeque<Request<P>>,
}

struct Request<P: Platform> {
    mode: Mode,
    backend: Option<usize>,
    semaphore: P::Semaphore,
}

impl<P: Platform> Lock<P> {
    /// Adds a holder, unless that conflicts with the present ones.
    fn grant(&mut self, mode: Mode, backend: Option<usize>) -> bool {
        let is_granted = self.holders == 0 || self.mode == Mode::Shared && mode == Mode::Shared;
        if is_granted {
            self.mode = mode;
            self.holders += 1;
            self.owner = backend.filter(|_| mode == Mode::Exclusive);
        }
        is_granted
    }

    fn grant_waiters(&mut self) {
        while let Some(&Request { mode, backend, .. }) = self.waiters.front()
            && self.grant(mode, backend)
        {
            self.waiters.pop_front().inspect(|waiter| waiter.semaphore.post());
        }
    }
}

type Table<P> = FxHashMap<Tag, Lock<P>>;
type Partition<P> = (LwLock<P, Table<P>>, <P as Threads>::Footprint);

pub(crate) struct LockManager<P: Platform> {
    partitions: Vec<Partition<P>>,
    /// What each backend sleeps on for a row. It takes lightweight locks to look for a deadlock, so
    /// its own semaphore won't do.
    latches: Vec<P::Semaphore>,
    deadlock_timeout: Nanos,
    blocked_writers: AtomicU32,
    table_work: Work,
    table_lines: u32,
}

impl<P: Platform> LockManager<P> {
    pub(crate) fn new(config: &Config) -> Self {
        let partition =
            |_| (LwLock::new(events::LOCK_MANAGER, FxHashMap::default()), P::Footprint::new());
        let LockConfig { partitions, deadlock_timeout, .. } = LockConfig::read(&config.settings);
        Self {
            partitions: (0..partitions).map(partition).collect(),
            latches: (0..config.slots()).map(|_| P::Semaphore::new()).collect(),
            deadlock_timeout,
            blocked_writers: AtomicU32::new(0),
            table_work: Work::Cycles(config.costs.lock_table_cycles),
            table_lines: config.costs.lock_table_lines,
        }
    }

    /// How many backends that have an xid wait for a lock.
    pub(crate) fn blocked_writers(&self) -> u32 {
        self.blocked_writers.load(Relaxed)
    }

    /// Takes a lock whose holders wait for no row, after all who asked before. Returns whether it had to wait.
    pub(crate) fn acquire(&self, tag: Tag, mode: Mode) -> bool {
        if self.request(tag, mode, None) {
            return false;
        }
        // Only tables that nobody writes are altered, so a waiter for one has no xid.
        let writers = u32::from(!matches!(tag, Tag::Relation(_)));
        self.blocked_writers.fetch_add(writers, Relaxed);
        P::waiting(tag.event(), || P::own_semaphore().wait());
        self.blocked_writers.fetch_sub(writers, Relaxed);
        true
    }

    /// Takes a lock on a transaction or a version for `backend`, unless that is a deadlock.
    pub(crate) fn acquire_watching(&self, backend: usize, tag: Tag, mode: Mode) -> Result<()> {
        if self.request(tag, mode, Some(backend)) {
            return Ok(());
        }
        let latch = &self.latches[backend];
        self.blocked_writers.fetch_add(1, Relaxed);
        let is_granted = P::waiting(tag.event(), || latch.wait_timeout(self.deadlock_timeout));
        let is_deadlock = !is_granted && self.leave_deadlock(backend, tag);
        if !is_granted && !is_deadlock {
            P::waiting(tag.event(), || latch.wait());
        }
        self.blocked_writers.fetch_sub(1, Relaxed);
        if is_deadlock { Err(Error::Conflict) } else { Ok(()) }
    }

    /// Returns whether the lock is granted. Otherwise the request is queued.
    fn request(&self, tag: Tag, mode: Mode, backend: Option<usize>) -> bool {
        let mut table = self.partition(tag);
        let free = || Lock { mode, holders: 0, owner: None, waiters: VecDeque::new() };
        let lock = table.entry(tag).or_insert_with(free);
        let is_granted = lock.waiters.is_empty() && lock.grant(mode, backend);
        if !is_granted {
            let semaphore =
                backend.map_or_else(P::own_semaphore, |slot| self.latches[slot].clone());
            lock.waiters.push_back(Request { mode, backend, semaphore });
        }
        is_granted
    }

    /// Withdraws the request of `backend` if it waits for itself in the end, and says whether it did.
    #[inline(never)]
    fn leave_deadlock(&self, backend: usize, tag: Tag) -> bool {
        let mut tables = Vec::from_iter(self.partitions.iter().map(|(lock, _)| lock.exclusive()));
        P::charge(self.table_work);
        let mut waits_for = vec![None; self.latches.len()];
        for lock in tables.iter().flat_map(|table| table.values()) {
            let waiters = lock.waiters.iter().filter_map(|request| request.backend);
            waiters.for_each(|waiter| waits_for[waiter] = lock.owner);
        }
        let holders = std::iter::successors(waits_for[backend], |&holder| waits_for[holder]);
        let is_deadlock = holders.take(waits_for.len()).any(|holder| holder == backend);
        if is_deadlock {
            let table = &mut tables[partition_of(tag.key(), self.partitions.len())];
            let lock = table.get_mut(&tag).expect("the lock is held");
            lock.waiters.retain(|request| request.backend != Some(backend));
            lock.grant_waiters();
        }
        is_deadlock
    }

    /// As in PostgreSQL, the releaser grants the lock and wakes its waiters under the partition's lock.
    pub(crate) fn release(&self, tag: Tag) {
        let mut table = self.partition(tag);
        let lock = table.get_mut(&tag).expect("the lock is held");
        lock.holders -= 1;
        lock.grant_waiters();
        if lock.holders == 0 {
            table.remove(&tag);
        }
    }

    /// Sleeps until a transaction has released its own lock.
    pub(crate) fn wait_for(&self, backend: usize, xid: Xid) -> Result<()> {
        self.acquire_watching(backend, Tag::Transaction(xid), Mode::Shared)?;
        self.release(Tag::Transaction(xid));
        Ok(())
    }

    pub(crate) fn waiter_count(&self, tag: Tag) -> u32 {
        self.partition(tag).get(&tag).map_or(0, |lock| lock.waiters.len() as u32)
    }

    fn partition(&self, tag: Tag) -> ExclusiveGuard<'_, P, Table<P>> {
        let (lock, footprint) = &self.partitions[partition_of(tag.key(), self.partitions.len())];
        let guard = lock.exclusive();
        footprint.write(self.table_lines);
        P::charge(self.table_work);
        guard
    }
}

//! Locks on tables and indexes, and the fast path that keeps most of them out of the shared table.
//!
//! Statements take weak locks, which never conflict with each other, so a backend notes them in
//! slots of its own. DDL takes a strong lock. It first closes the fast path for its relation, and
//! moves every backend's slot for that relation to the shared table, where it can wait for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use flushlab_cache::TableId;
use flushlab_platform::Platform;
use flushlab_settings::Section;
use flushlab_sync::{ExclusiveGuard, LwLock};

use super::locks::{LockConfig, LockManager, Mode, Tag};
use crate::config::Config;
use crate::events;
use crate::relation::partition_of;

pub(super) const GROUP_SIZE: usize = 16;
const STRONG_COUNTS: usize = 1024;
/// A table and its indexes take consecutive ids, from a multiple of this prime.
const IDS_PER_TABLE: u32 = 101;
const FREE: u32 = u32::MAX;

/// A table or an index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RelationId(pub(super) u32);

impl RelationId {
    pub(crate) fn table(table: TableId) -> Self {
        Self(table.0 * IDS_PER_TABLE)
    }

    pub(crate) fn index(table: TableId, index: u32) -> Self {
        Self(Self::table(table).0 + 1 + index)
    }
}

pub(crate) struct RelationLocks<P: Platform> {
    shared: Arc<LockManager<P>>,
    backends: Box<[FastPath<P>]>,
    /// How many strong locks are held or wanted on the relations that hash to each count. A backend
    /// reads a count under its own lock, which the strong locker takes after raising it.
    strong_counts: Box<[AtomicU32]>,
}

struct FastPath<P: Platform> {
    /// Without DDL only the owner would take it, and that cost is among the executor's instructions.
    lock: Option<LwLock<P, ()>>,
    slots: Box<[AtomicU32]>,
}

/// A weak lock, with the slot that it was put in, if one was free.
#[derive(Clone, Copy)]
pub(crate) struct WeakLock {
    pub relation: RelationId,
    pub slot: Option<usize>,
}

impl<P: Platform> RelationLocks<P> {
    pub(crate) fn new(config: &Config, shared: Arc<LockManager<P>>) -> Self {
        let slots = LockConfig::read(&config.settings).fast_path_slots;
        let backend = |_| FastPath {
            lock: config.catalog.has_strong_locks().then(|| LwLock::new(events::FAST_PATH, ())),
            slots: (0..slots).map(|_| AtomicU32::new(FREE)).collect(),
        };
        Self {
            shared,
            backends: (0..config.backends).map(backend).collect(),
            strong_counts: (0..STRONG_COUNTS).map(|_| AtomicU32::new(0)).collect(),
        }
    }

    pub(crate) fn acquire(&self, backend: usize, relation: RelationId) -> WeakLock {
        let own = &self.backends[backend];
        let guard = own.lock();
        let is_open = self.strong_count(relation).load(Relaxed) == 0;
        let slot = own.find(relation, FREE).filter(|_| is_open);
        if let Some(slot) = slot {
            own.slots[slot].store(relation.0, Relaxed);
        } else {
            drop(guard);
            self.shared.acquire(Tag::Relation(relation), Mode::Shared);
        }
        WeakLock { relation, slot }
    }

    pub(crate) fn release(&self, backend: usize, WeakLock { relation, slot }: WeakLock) {
        let own = &self.backends[backend];
        if let Some(slot) = slot.map(|slot| &own.slots[slot]) {
            let _guard = own.lock();
            // Otherwise a strong locker has moved it.
            if slot.load(Relaxed) == relation.0 {
                return slot.store(FREE, Relaxed);
            }
        }
        self.shared.release(Tag::Relation(relation));
    }

    /// Runs `body` under a strong lock. Only one session takes such locks, so moving a weak lock
    /// never has to wait.
    pub(crate) fn exclusively(&self, relation: RelationId, body: impl FnOnce()) {
        let tag = Tag::Relation(relation);
        self.strong_count(relation).fetch_add(1, Relaxed);
        for backend in &self.backends {
            let _guard = backend.lock();
            if let Some(slot) = backend.find(relation, relation.0) {
                self.shared.acquire(tag, Mode::Shared);
                backend.slots[slot].store(FREE, Relaxed);
            }
        }
        self.shared.acquire(tag, Mode::Exclusive);
        body();
        self.shared.release(tag);
        self.strong_count(relation).fetch_sub(1, Relaxed);
    }

    fn strong_count(&self, relation: RelationId) -> &AtomicU32 {
        &self.strong_counts[partition_of(relation.0.into(), STRONG_COUNTS)]
    }
}

impl<P: Platform> FastPath<P> {
    fn lock(&self) -> Option<ExclusiveGuard<'_, P, ()>> {
        self.lock.as_ref().map(LwLock::exclusive)
    }

    /// A slot of the relation's group that holds `content`.
    fn find(&self, relation: RelationId, content: u32) -> Option<usize> {
        let first = partition_of(relation.0.into(), self.slots.len() / GROUP_SIZE) * GROUP_SIZE;
        let group = self.slots.get(first..first + GROUP_SIZE)?;
        Some(first + group.iter().position(|slot| slot.load(Relaxed) == content)?)
    }
}

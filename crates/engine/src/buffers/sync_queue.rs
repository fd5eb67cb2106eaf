//! How the checkpointer learns which files to sync.
//!
//! Any other process that writes a page appends a request under `CheckpointerCommLock`, and the
//! checkpointer absorbs the queue from time to time. Its own writes bypass the queue.
//!
//! Omitted: files of 1 GiB. With one file for each relation, removing duplicates is taken to make
//! room in a full queue, so no backend ever has to sync a file itself.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};

use flushlab_platform::{Platform, Semaphore, Work};
use flushlab_sync::LwLock;

use crate::config::Config;
use crate::events;
use crate::page::PAGE_SIZE;
use crate::relation::Relation;

/// Who writes a page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Writer {
    Checkpointer,
    Other,
}

pub(crate) struct SyncQueue<P: Platform> {
    requests: LwLock<P, Vec<Relation>>,
    /// As many requests as the pool has buffers.
    capacity: usize,
    /// The checkpointer's own record: whether it must sync each relation.
    absorbed: Box<[AtomicBool]>,
    count: AtomicU64,
    alarm: P::Semaphore,
    lookup_cycles: u32,
}

impl<P: Platform> SyncQueue<P> {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            requests: LwLock::new(events::CHECKPOINTER_COMM, Vec::new()),
            capacity: config.buffers.size.0 as usize / PAGE_SIZE,
            absorbed: config.schema.files().map(|_| AtomicBool::new(false)).collect(),
            count: AtomicU64::new(0),
            alarm: P::Semaphore::new(),
            lookup_cycles: config.costs.lookup_cycles,
        }
    }

    /// What the checkpointer sleeps on. It is posted when the queue gets half full.
    pub(crate) fn alarm(&self) -> P::Semaphore {
        self.alarm.clone()
    }

    /// How many requests have been queued.
    pub(crate) fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    pub(super) fn request(&self, relation: Relation, writer: Writer) {
        if writer == Writer::Checkpointer {
            return self.remember(relation);
        }
        let mut requests = self.requests.exclusive();
        if requests.len() >= self.capacity {
            P::charge(Work::Cycles(self.lookup_cycles.saturating_mul(requests.len() as u32)));
            requests.sort_unstable();
            requests.dedup();
        }
        requests.push(relation);
        let is_half_full = requests.len() == self.capacity / 2;
        self.count.fetch_add(1, Relaxed);
        drop(requests);
        if is_half_full {
            self.alarm.post();
        }
    }

    pub(crate) fn absorb(&self) {
        let requests = std::mem::take(&mut *self.requests.exclusive());
        P::charge(Work::Cycles(self.lookup_cycles.saturating_mul(requests.len() as u32)));
        requests.into_iter().for_each(|relation| self.remember(relation));
    }

    /// The relations that were written since the last call.
    pub(super) fn take_all(&self) -> Vec<Relation> {
        self.absorb();
        let all = (0..self.absorbed.len() as u32).map(Relation);
        all.filter(|relation| self.absorbed[relation.number()].swap(false, AcqRel)).collect()
    }

    fn remember(&self, relation: Relation) {
        self.absorbed[relation.number()].swap(true, AcqRel);
    }
}

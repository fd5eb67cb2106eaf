//! The writers' side of a shared cache: adding, invalidating, evicting and reclaiming.
//!
//! A node is linked in a chain, then retired, and only once no reader can hold it, spare. The
//! design says when that is, through [`Readers`].

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flushlab_platform::{Bytes, Footprint, Threads, Work};
use flushlab_sync::LwLock;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::chains::{Chains, Node};
use crate::design::{Context, Setup};
use crate::{Entry, Key, events};

/// A partition tries to reclaim each time it has retired this many more nodes.
const RECLAIM_BATCH: usize = 8;
/// Buckets for the built-in rows, which the catalog does not count.
const EXTRA_BUCKETS: usize = 1024;
/// Allocating or freeing in shared memory, under the lock. Both are assumed.
const CHANGE_WORK: Work = Work::Cycles(200);
const CHANGE_LINES: u32 = 2;

/// What writers need to know of a design's readers.
pub(super) trait Readers<P: Threads> {
    /// Whether eviction should pass over `node` this time.
    fn want(&self, node: &Node<P>) -> bool;

    /// The stamp for a node that has just been unlinked.
    fn stamp(&self) -> u64;

    /// A test of whether all readers have left a node, retired before this call, with its stamp.
    fn have_left(&self) -> impl Fn(&Node<P>, u64) -> bool;
}

pub(super) struct Table<P: Threads, R> {
    pub(super) chains: Chains<P>,
    pub(super) readers: R,
    partitions: Box<[Partition<P>]>,
    partition_limit: u64,
    /// Of linked and retired nodes. It only measures.
    bytes: AtomicU64,
}

#[repr(align(128))]
struct Partition<P: Threads> {
    lock: LwLock<P, Nodes>,
    lines: P::Footprint,
}

/// One partition's nodes.
#[derive(Default)]
pub(super) struct Nodes {
    /// The face of the eviction clock. It is kept only under a size limit.
    linked: IndexSet<usize, FxBuildHasher>,
    hand: usize,
    linked_bytes: u64,
    /// With their stamps.
    retired: Vec<(usize, u64)>,
    newly_retired: usize,
    spare: Vec<usize>,
}

impl<P: Threads, R: Readers<P>> Table<P, R> {
    pub(super) fn new(setup: &Setup<'_>, partitions: usize, readers: R) -> Self {
        let limit = setup.config.byte_limit();
        let partition_limit = if limit == u64::MAX { limit } else { limit / partitions as u64 };
        let mut all: Vec<_> = (0..partitions).map(|_| Nodes::default()).collect();
        let mut seen = FxHashSet::default();
        let warm = setup.warm.iter().map(|&key| setup.catalog.entry(key)).filter(|entry| {
            let (nodes, number) = (&mut all[entry.key().bucket(partitions)], seen.len());
            let fits = nodes.linked_bytes + entry.size().0 <= partition_limit;
            let is_added = fits && seen.insert(entry.key());
            if is_added {
                nodes.linked_bytes += entry.size().0;
                if limit != u64::MAX {
                    nodes.linked.insert(number);
                }
            }
            is_added
        });
        // With a multiple of the partitions, each bucket lies in one of them.
        let buckets = (setup.catalog.key_count() + EXTRA_BUCKETS).next_multiple_of(partitions);
        let chains = Chains::new(buckets, warm);
        let bytes = AtomicU64::new(all.iter().map(|nodes| nodes.linked_bytes).sum());
        let partition = |nodes| Partition {
            lock: LwLock::new(events::CATALOG_CACHE, nodes),
            lines: P::Footprint::new(),
        };
        let partitions = all.into_iter().map(partition).collect();
        Self { chains, readers, partitions, partition_limit, bytes }
    }

    /// The lock under which the chain of `key` is changed.
    #[inline]
    pub(super) fn lock(&self, key: Key) -> &LwLock<P, Nodes> {
        &self.partition(key).lock
    }

    pub(super) fn bytes(&self) -> Bytes {
        Bytes(self.bytes.load(Relaxed))
    }

    /// Loads the entry that a search has missed, and returns its node. `pin` is called with that
    /// while the lock is still held.
    pub(super) fn add(&self, key: Key, context: &Context<'_>, pin: impl Fn(&Node<P>)) -> usize {
        loop {
            // Loading takes too long to do under the lock. Meanwhile another may add the entry, or
            // DDL may outdate it and find nothing to invalidate. DDL that comes after the check
            // has to wait for the lock, and then finds the entry.
            let entry = context.load::<P>(key);
            let mut nodes = self.lock(key).exclusive();
            let number = match self.chains.find(key) {
                Some(number) => number,
                None if context.catalog().is_current(&entry) => {
                    self.link(entry, &mut nodes, context)
                }
                None => continue,
            };
            pin(self.chains.node(number));
            return number;
        }
    }

    pub(super) fn invalidate(&self, keys: &[Key]) {
        for &key in keys {
            self.retire(key, &mut self.lock(key).exclusive());
        }
    }

    fn link(&self, entry: Entry, nodes: &mut Nodes, context: &Context<'_>) -> usize {
        let size = entry.size().0;
        while nodes.linked_bytes + size > self.partition_limit && self.evict(nodes) {
            context.count_eviction();
        }
        self.charge_change(entry.key());
        P::charge(Work::Copy(size as usize));
        let number = self.chains.insert(entry, nodes.spare.pop());
        if self.partition_limit != u64::MAX {
            nodes.linked.insert(number);
        }
        nodes.linked_bytes += size;
        self.bytes.fetch_add(size, Relaxed);
        number
    }

    /// Retires the next node that no reader wants. Returns `false` if they want all.
    fn evict(&self, nodes: &mut Nodes) -> bool {
        for _ in 0..2 * nodes.linked.len() {
            nodes.hand = (nodes.hand + 1) % nodes.linked.len();
            let node = self.chains.node(nodes.linked[nodes.hand]);
            if !self.readers.want(node) {
                self.retire(node.entry().key(), nodes);
                return true;
            }
        }
        false
    }

    fn retire(&self, key: Key, nodes: &mut Nodes) {
        let Some(number) = self.chains.unlink(key) else { return };
        self.charge_change(key);
        nodes.linked.swap_remove(&number);
        nodes.linked_bytes -= self.chains.node(number).entry().size().0;
        nodes.retired.push((number, self.readers.stamp()));
        nodes.newly_retired += 1;
        if nodes.newly_retired == RECLAIM_BATCH {
            self.reclaim(nodes);
        }
    }

    fn reclaim(&self, nodes: &mut Nodes) {
        let have_left = self.readers.have_left();
        let is_free = |&mut (number, stamp): &mut _| have_left(self.chains.node(number), stamp);
        for (number, _) in nodes.retired.extract_if(.., is_free) {
            self.bytes.fetch_sub(self.chains.node(number).entry().size().0, Relaxed);
            nodes.spare.push(number);
        }
        nodes.newly_retired = 0;
    }

    fn charge_change(&self, key: Key) {
        self.partition(key).lines.write(CHANGE_LINES);
        P::charge(CHANGE_WORK);
    }

    #[inline]
    fn partition(&self, key: Key) -> &Partition<P> {
        &self.partitions[key.bucket(self.partitions.len())]
    }
}

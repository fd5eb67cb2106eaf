//! The writers' side of a shared cache: adding, invalidating, evicting and reclaiming.
//!
//! A node is linked in a chain, then retired, and only once no reader can hold it, spare. The
//! design says when that is, through [`Readers`].

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flushlab_platform::{Bytes, Footprint, Threads, Work};
use flushlab_settings::Section;
use flushlab_sync::{LwLock, SharedHold};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Costs;
use super::chains::{Chains, Node};
use super::limit::Limit;
use crate::design::{Context, Setup};
use crate::{Entry, Key, events};

/// A partition tries to reclaim each time it has retired this many more nodes.
const RECLAIM_BATCH: usize = 8;
/// And at each change while its retired nodes take this much: one descriptor can take megabytes.
const RECLAIM_BYTES: u64 = 64 << 10;
/// Buckets for the built-in rows, which the catalog does not count.
const EXTRA_BUCKETS: usize = 1024;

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
    limit: Option<Limit<P>>,
    /// Of linked and retired nodes. It only measures.
    bytes: AtomicU64,
    costs: Costs,
}

#[repr(align(128))]
struct Partition<P: Threads> {
    lock: LwLock<P, Nodes>,
    lines: P::Footprint,
}

/// One partition's nodes.
#[derive(Default)]
struct Nodes {
    /// The face of the eviction clock. It is kept only under a size limit.
    linked: IndexSet<usize, FxBuildHasher>,
    hand: usize,
    /// With their stamps.
    retired: Vec<(usize, u64)>,
    retired_bytes: u64,
    newly_retired: usize,
    spare: Vec<usize>,
}

impl<P: Threads, R: Readers<P>> Table<P, R> {
    pub(super) fn new(setup: &Setup<'_>, partitions: usize, readers: R) -> Self {
        let most = setup.config.byte_limit();
        let is_limited = most != u64::MAX;
        let mut all: Vec<_> = (0..partitions).map(|_| Nodes::default()).collect();
        let (mut seen, mut bytes) = (FxHashSet::default(), 0);
        let warm = setup.warm.iter().map(|&key| setup.catalog.entry(key)).filter(|entry| {
            let is_added = bytes + entry.size().0 <= most && seen.insert(entry.key());
            if is_added {
                bytes += entry.size().0;
                if is_limited {
                    all[entry.key().bucket(partitions)].linked.insert(seen.len() - 1);
                }
            }
            is_added
        });
        // With a multiple of the partitions, each bucket lies in one of them.
        let buckets = (setup.catalog.key_count() + EXTRA_BUCKETS).next_multiple_of(partitions);
        let chains = Chains::new(buckets, warm);
        let limit = is_limited.then(|| Limit::new(most, bytes, seen.len()));
        let partition = |nodes| Partition {
            lock: LwLock::new(events::CATALOG_CACHE, nodes),
            lines: P::Footprint::new(),
        };
        let partitions = all.into_iter().map(partition).collect();
        Self {
            chains,
            readers,
            partitions,
            limit,
            bytes: AtomicU64::new(bytes),
            costs: Costs::read(setup.settings),
        }
    }

    /// Keeps the chain of `key` from being changed.
    #[inline]
    pub(super) fn hold(&self, key: Key) -> SharedHold<'_, P> {
        self.partition(key).lock.hold_shared()
    }

    pub(super) fn bytes(&self) -> Bytes {
        Bytes(self.bytes.load(Relaxed))
    }

    /// Loads the entry that a search has missed, and returns its node. `pin` is called with that
    /// while the lock is still held.
    pub(super) fn add(&self, key: Key, context: &Context<'_>, pin: impl Fn(&Node<P>)) -> usize {
        // Loading takes long, so it is first tried without the lock. Meanwhile another may add the
        // entry, or DDL may outdate it and find nothing to invalidate. DDL that comes after the
        // check has to wait for the lock, and then finds the entry.
        let entry = context.load::<P>(key);
        let mut nodes = self.partition(key).lock.exclusive();
        let number = self.chains.find(key).unwrap_or_else(|| {
            // Frequent DDL could outdate every try, so the second is made under the lock.
            let is_current = context.catalog().is_current(&entry);
            self.link(if is_current { entry } else { context.load::<P>(key) }, &mut nodes)
        });
        pin(self.chains.node(number));
        drop(nodes);
        self.trim(key, context);
        number
    }

    pub(super) fn invalidate(&self, keys: &[Key]) {
        for &key in keys {
            self.retire(key, &mut self.partition(key).lock.exclusive());
        }
    }

    fn link(&self, entry: Entry, nodes: &mut Nodes) -> usize {
        self.reclaim_if_due(nodes);
        let size = entry.size().0;
        self.charge_change(entry.key());
        P::charge(Work::Copy(size as usize));
        let number = self.chains.insert(entry, nodes.spare.pop());
        if let Some(limit) = &self.limit {
            nodes.linked.insert(number);
            limit.add(size);
        }
        self.bytes.fetch_add(size, Relaxed);
        number
    }

    /// Evicts until the cache is within its limit, or readers want all that is left. It goes round
    /// the partitions from that of the `added` key, and holds one lock at a time.
    fn trim(&self, added: Key, context: &Context<'_>) {
        let Some(limit) = &self.limit else { return };
        let count = self.partitions.len();
        let (mut at, mut fruitless) = (added.bucket(count), 0);
        while fruitless < 2 * count && limit.is_exceeded() {
            let mut nodes = self.partitions[at].lock.exclusive();
            // Those with fewer nodes than the mean are spared for a lap, so all clocks turn alike.
            let is_due = fruitless >= count || nodes.linked.len() * count >= limit.nodes();
            if is_due && limit.is_exceeded() && self.evict(&mut nodes, added) {
                context.count_eviction();
                fruitless = 0;
            } else {
                fruitless += 1;
            }
            at = (at + 1) % count;
        }
    }

    /// Retires the next node that is not `spared` and that no reader wants, if there is one.
    fn evict(&self, nodes: &mut Nodes, spared: Key) -> bool {
        for _ in 0..2 * nodes.linked.len() {
            nodes.hand = (nodes.hand + 1) % nodes.linked.len();
            let node = self.chains.node(nodes.linked[nodes.hand]);
            let key = node.entry().key();
            if key != spared && !self.readers.want(node) {
                self.retire(key, nodes);
                return true;
            }
        }
        false
    }

    fn retire(&self, key: Key, nodes: &mut Nodes) {
        let Some(number) = self.chains.unlink(key) else { return };
        self.charge_change(key);
        let size = self.chains.node(number).entry().size().0;
        if let Some(limit) = &self.limit {
            nodes.linked.swap_remove(&number);
            limit.remove(size);
        }
        nodes.retired.push((number, self.readers.stamp()));
        nodes.retired_bytes += size;
        nodes.newly_retired += 1;
        self.reclaim_if_due(nodes);
    }

    fn reclaim_if_due(&self, nodes: &mut Nodes) {
        if nodes.newly_retired < RECLAIM_BATCH && nodes.retired_bytes < RECLAIM_BYTES {
            return;
        }
        let have_left = self.readers.have_left();
        let is_free = |&mut (number, stamp): &mut _| have_left(self.chains.node(number), stamp);
        for (number, _) in nodes.retired.extract_if(.., is_free) {
            let size = self.chains.node(number).entry().size().0;
            self.bytes.fetch_sub(size, Relaxed);
            nodes.retired_bytes -= size;
            nodes.spare.push(number);
        }
        nodes.newly_retired = 0;
    }

    fn charge_change(&self, key: Key) {
        self.partition(key).lines.write(self.costs.change_lines);
        P::charge(Work::Cycles(self.costs.change_cycles));
    }

    #[inline]
    fn partition(&self, key: Key) -> &Partition<P> {
        &self.partitions[key.bucket(self.partitions.len())]
    }
}

//! A chained hash table that can be searched while it is changed.
//!
//! As in a segment of shared memory, nodes are named by number and never move. A node is filled
//! before one store links it in, and one store unlinks it and leaves its own link alone. So a
//! search always sees a whole chain, provided that no node is reused while the search can reach it.
//! Reusing one too early is no undefined behaviour, but gives the reader another key's entry.
//!
//! Changes to one bucket must take turns. The number of buckets is fixed.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use flushlab_platform::{Atomic, Threads};

use crate::{Entry, Key};

/// The link that ends a chain.
const END: u64 = u64::MAX;

pub(super) struct Chains<P: Threads> {
    buckets: Box<[P::Atomic]>,
    nodes: boxcar::Vec<Node<P>>,
}

#[repr(align(32))]
pub(super) struct Node<P: Threads> {
    next: P::Atomic,
    words: [AtomicU64; 3],
    /// How many readers hold it, if the design counts them.
    pub(super) pins: P::Atomic,
    /// Whether such a reader has come since eviction last passed it over.
    pub(super) used: AtomicBool,
}

impl<P: Threads> Node<P> {
    fn new(entry: Entry, next: u64) -> Self {
        Self {
            next: P::Atomic::new(next),
            words: entry.to_words().map(AtomicU64::new),
            pins: P::Atomic::new(0),
            used: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(super) fn entry(&self) -> Entry {
        Entry::from_words(self.words.each_ref().map(|word| word.load(Relaxed)))
    }
}

impl<P: Threads> Chains<P> {
    /// Node `n` gets the `n`th of the `entries`, whose keys must differ.
    pub(super) fn new(buckets: usize, entries: impl Iterator<Item = Entry>) -> Self {
        let (mut heads, nodes) = (vec![END; buckets], boxcar::Vec::new());
        for entry in entries {
            let head = &mut heads[entry.key().bucket(buckets)];
            *head = nodes.push(Node::new(entry, *head)) as u64;
        }
        Self { buckets: heads.into_iter().map(P::Atomic::new).collect(), nodes }
    }

    #[inline]
    pub(super) fn node(&self, number: usize) -> &Node<P> {
        &self.nodes[number]
    }

    #[inline]
    pub(super) fn find(&self, key: Key) -> Option<usize> {
        self.find_link(key).map(|(_, number)| number)
    }

    /// Links `entry` in, in the `spare` node if there is one, and returns its node.
    pub(super) fn insert(&self, entry: Entry, spare: Option<usize>) -> usize {
        let head = self.head(entry.key());
        let number = spare.unwrap_or_else(|| self.nodes.push(Node::new(entry, END)));
        let node = self.node(number);
        node.words
            .iter()
            .zip(entry.to_words())
            .for_each(|(word, value)| word.store(value, Relaxed));
        node.used.store(false, Relaxed);
        node.next.store(head.load(Relaxed), Relaxed);
        head.store(number as u64, SeqCst);
        number
    }

    /// Unlinks the node of `key`, and returns it. Searches under way may still reach it.
    pub(super) fn unlink(&self, key: Key) -> Option<usize> {
        let (link, number) = self.find_link(key)?;
        link.store(self.node(number).next.load(Relaxed), SeqCst);
        Some(number)
    }

    /// The node of `key`, after the link that leads to it.
    #[inline]
    fn find_link(&self, key: Key) -> Option<(&P::Atomic, usize)> {
        let mut link = self.head(key);
        loop {
            let number = Some(link.load(SeqCst)).filter(|&number| number != END)? as usize;
            let node = self.node(number);
            if node.entry().key() == key {
                return Some((link, number));
            }
            link = &node.next;
        }
    }

    #[inline]
    fn head(&self, key: Key) -> &P::Atomic {
        &self.buckets[key.bucket(self.buckets.len())]
    }
}

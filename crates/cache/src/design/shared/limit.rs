//! `catalog.size_limit` for a shared cache, which binds all its partitions together.
//!
//! A share for each would not do: one descriptor can be larger than a share of a limit that the
//! whole catalog fits within. Every change writes these totals, so they are kept only under a limit.

use std::sync::atomic::Ordering::Relaxed;

use flushlab_platform::{Atomic, Threads};

/// The limit, and the totals of linked nodes.
#[repr(align(128))]
pub(super) struct Limit<P: Threads> {
    most: u64,
    bytes: P::Atomic,
    nodes: P::Atomic,
}

impl<P: Threads> Limit<P> {
    pub(super) fn new(most: u64, bytes: u64, nodes: usize) -> Self {
        Self { most, bytes: P::Atomic::new(bytes), nodes: P::Atomic::new(nodes as u64) }
    }

    pub(super) fn add(&self, size: u64) {
        self.bytes.fetch_add(size, Relaxed);
        self.nodes.fetch_add(1, Relaxed);
    }

    pub(super) fn remove(&self, size: u64) {
        self.bytes.fetch_sub(size, Relaxed);
        self.nodes.fetch_sub(1, Relaxed);
    }

    pub(super) fn is_exceeded(&self) -> bool {
        self.bytes.load(Relaxed) > self.most
    }

    pub(super) fn nodes(&self) -> usize {
        self.nodes.load(Relaxed) as usize
    }
}

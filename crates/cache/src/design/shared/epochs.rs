//! Epochs: knowing that readers have left a node, though they never touch it.
//!
//! A reader announces the current epoch before it searches, and withdraws that when it holds no
//! more nodes. A writer stamps each node with the epoch after unlinking it. A reader that announced
//! a later epoch started after the unlinking, and so did one whose announcement the writer does not
//! see yet. Neither can reach the node. Both arguments need one order of all these operations and
//! those on the chains' links, which is why they are sequentially consistent.
//!
//! A reader that stalls holds back every node that is retired meanwhile.

use std::sync::atomic::Ordering::{Release, SeqCst};

use flushlab_platform::{Atomic, Threads};

use super::chains::Node;
use super::table::Readers;

/// Later than any epoch, so it holds nothing back.
const ABSENT: u64 = u64::MAX;

pub(super) struct Epochs<P: Threads> {
    current: OwnLine<P>,
    /// One for each session's slot.
    announced: Box<[OwnLine<P>]>,
}

#[repr(align(128))]
struct OwnLine<P: Threads>(P::Atomic);

impl<P: Threads> Epochs<P> {
    pub(super) fn new(readers: usize) -> Self {
        let announced = (0..readers).map(|_| OwnLine(P::Atomic::new(ABSENT))).collect();
        Self { current: OwnLine(P::Atomic::new(0)), announced }
    }

    #[inline]
    pub(super) fn enter(&self, slot: usize) {
        self.announced[slot].0.store(self.current.0.load(SeqCst), SeqCst);
    }

    #[inline]
    pub(super) fn leave(&self, slot: usize) {
        self.announced[slot].0.store(ABSENT, Release);
    }
}

impl<P: Threads> Readers<P> for Epochs<P> {
    /// Readers leave no mark, so entries are evicted in turn, however much they are used.
    fn want(&self, _: &Node<P>) -> bool {
        false
    }

    fn stamp(&self) -> u64 {
        self.current.0.load(SeqCst)
    }

    fn have_left(&self) -> impl Fn(&Node<P>, u64) -> bool {
        // Those who start from now on must not hold back what has been retired so far.
        self.current.0.fetch_add(1, SeqCst);
        let oldest = self.announced.iter().map(|epoch| epoch.0.load(SeqCst)).fold(ABSENT, u64::min);
        move |_, stamp| stamp < oldest
    }
}

//! The textbook spin locks, as Mellor-Crummey and Scott (1991) describe them. None ever sleeps.
//!
//! Only a client that finds the lock taken books a wait, since on real hardware booking takes longer
//! than a free lock does.

use std::ops::Deref;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use flushlab_platform::{Atomic, Platform};

use super::SPIN;

/// Keeps a value on cache lines of its own on real hardware, as the simulator does with every atomic.
#[repr(align(128))]
pub(super) struct Padded<T>(pub T);

impl<T> Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

type Word<P> = Padded<<P as flushlab_platform::Threads>::Atomic>;

fn word<P: Platform>() -> Word<P> {
    Padded(P::Atomic::new(0))
}

pub(super) trait Spinning<P: Platform>: Send + Sync + 'static {
    /// Takes the lock for the client of this number. Returns what `release` needs.
    fn acquire(&self, client: usize) -> u64;

    fn release(&self, token: u64);
}

/// Waiters swap again and again, so each attempt takes the line from the holder. With `tests_first`
/// they read a shared copy until the lock looks free, and then all swap at once.
pub(super) struct TestAndSet<P: Platform> {
    is_held: Word<P>,
    tests_first: bool,
}

impl<P: Platform> TestAndSet<P> {
    pub(super) fn new(tests_first: bool) -> Self {
        Self { is_held: word::<P>(), tests_first }
    }

    fn try_acquire(&self) -> bool {
        (!self.tests_first || self.is_held.load(Relaxed) == 0) && self.is_held.swap(1, Acquire) == 0
    }
}

impl<P: Platform> Spinning<P> for TestAndSet<P> {
    fn acquire(&self, _: usize) -> u64 {
        if !self.try_acquire() {
            P::waiting(SPIN, || {
                while !self.try_acquire() && !P::is_halted() {
                    if self.tests_first {
                        self.is_held.spin_while_equal(1, u32::MAX);
                    }
                }
            });
        }
        0
    }

    fn release(&self, _: u64) {
        self.is_held.store(0, Release);
    }
}

/// First come, first served. Each release sends the new number to every waiter.
pub(super) struct Ticket<P: Platform> {
    next: Word<P>,
    serving: Word<P>,
}

impl<P: Platform> Ticket<P> {
    pub(super) fn new() -> Self {
        Self { next: word::<P>(), serving: word::<P>() }
    }
}

impl<P: Platform> Spinning<P> for Ticket<P> {
    fn acquire(&self, _: usize) -> u64 {
        let ticket = self.next.fetch_add(1, Relaxed);
        let mut serving = self.serving.load(Acquire);
        if serving != ticket {
            P::waiting(SPIN, || {
                while serving != ticket && !P::is_halted() {
                    self.serving.spin_while_equal(serving, u32::MAX);
                    serving = self.serving.load(Acquire);
                }
            });
        }
        ticket
    }

    fn release(&self, ticket: u64) {
        self.serving.store(ticket + 1, Release);
    }
}

/// First come, first served. Each waiter spins on a word of its own, so a release disturbs only one.
pub(super) struct Mcs<P: Platform> {
    /// The last client in the queue. Here a client is its number plus one, and 0 is nobody.
    tail: Word<P>,
    nodes: Vec<Node<P>>,
}

struct Node<P: Platform> {
    next: Word<P>,
    must_wait: Word<P>,
}

impl<P: Platform> Mcs<P> {
    pub(super) fn new(clients: usize) -> Self {
        let node = |_| Node { next: word::<P>(), must_wait: word::<P>() };
        Self { tail: word::<P>(), nodes: (0..clients).map(node).collect() }
    }

    fn node(&self, client: u64) -> &Node<P> {
        &self.nodes[client as usize - 1]
    }
}

impl<P: Platform> Spinning<P> for Mcs<P> {
    fn acquire(&self, client: usize) -> u64 {
        let me = client as u64 + 1;
        let node = self.node(me);
        node.next.store(0, Relaxed);
        let predecessor = self.tail.swap(me, AcqRel);
        if predecessor != 0 {
            node.must_wait.store(1, Relaxed);
            self.node(predecessor).next.store(me, Release);
            P::waiting(SPIN, || await_change::<P>(&node.must_wait, 1));
        }
        me
    }

    fn release(&self, me: u64) {
        let next = &self.node(me).next;
        if next.load(Acquire) == 0 && self.tail.compare_exchange(me, 0, Release, Relaxed).is_ok() {
            return;
        }
        // A successor may have swapped the tail, and not yet linked itself in.
        match await_change::<P>(next, 0) {
            0 => {}
            successor => self.node(successor).must_wait.store(0, Release),
        }
    }
}

/// Returns the word's new value, or the `old` one if the run is halted first.
fn await_change<P: Platform>(word: &P::Atomic, old: u64) -> u64 {
    loop {
        let value = word.load(Acquire);
        if value != old || P::is_halted() {
            return value;
        }
        word.spin_while_equal(old, u32::MAX);
    }
}

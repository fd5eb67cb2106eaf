//! Waiting without sleeping, and without keeping the processor from a thread that has work.

use flushlab_platform::{Atomic, Nanos, Platform};

/// A spinner offers its processor after this many pauses, since the leader may be waiting for it.
const PAUSES: u32 = 64;
/// If such an offer takes longer than this, another thread has accepted it.
const LONGEST_IDLE_YIELD: Nanos = Nanos::micros(1);

/// One wait.
pub(super) struct Spinner {
    now: Nanos,
    deadline: Nanos,
    /// Whether no other thread wanted this processor when it was last offered.
    is_alone: bool,
}

impl Spinner {
    pub(super) fn new<P: Platform>(longest: Nanos) -> Self {
        let now = P::now();
        Self { now, deadline: now + longest, is_alone: false }
    }

    pub(super) fn has_time(&self) -> bool {
        self.now < self.deadline
    }

    /// Lets a moment pass, or less if `word` changes from `seen`.
    pub(super) fn watch<P: Platform>(&mut self, word: &P::Atomic, seen: u64) {
        if self.is_alone {
            let has_changed = word.spin_while_equal(seen, PAUSES) < PAUSES;
            self.now = P::now();
            if has_changed {
                return;
            }
        }
        P::yield_now();
        let before = std::mem::replace(&mut self.now, P::now());
        self.is_alone = self.now - before < LONGEST_IDLE_YIELD;
    }
}

/// Spins for this long, and touches nothing that is shared.
pub(super) fn pause<P: Platform>(duration: Nanos) {
    let (unshared, until) = (P::Atomic::new(0), P::now() + duration);
    while P::now() < until {
        unshared.spin_while_equal(0, PAUSES / 4);
    }
}

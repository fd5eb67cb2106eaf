//! Waiting for a bit to clear: spin for a while, then sleep for longer and longer.
//!
//! The constants are those of PostgreSQL's `s_lock.c`. It learns the spin count for each process;
//! here each lock learns its own, since real code has no thread-local state.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use flushlab_platform::{Atomic, Nanos, Threads, WaitClass, WaitEvent};

/// Sleeping because a spinlock, or a lock's wait list, stayed taken for the whole spin.
pub const SPIN_DELAY: WaitEvent = WaitEvent::new(WaitClass::Timeout, "SpinDelay");

const INITIAL_SPINS: u32 = 100;
const FEWEST_SPINS: u32 = 10;
const MOST_SPINS: u32 = 1_000;
const SPINS_GAINED: u32 = 100;
const SHORTEST_SLEEP: Nanos = Nanos::millis(1);
const LONGEST_SLEEP: Nanos = Nanos::seconds(1);
const SLEEPS_UNTIL_STUCK: u32 = 1_000;

/// One contended acquisition.
pub(crate) struct Backoff<'a> {
    learned: &'a SpinCount,
    spin_limit: u32,
    spins: u32,
    sleeps: u32,
    next_sleep: Nanos,
}

impl<'a> Backoff<'a> {
    pub(crate) fn new(learned: &'a SpinCount) -> Self {
        let spin_limit = learned.0.load(Relaxed);
        Self { learned, spin_limit, spins: 0, sleeps: 0, next_sleep: SHORTEST_SLEEP }
    }

    /// Returns once `bit` has been seen clear. It only reads, so waiters share the cache line.
    pub(crate) fn wait_until_clear<P: Threads>(&mut self, word: &P::Atomic, bit: u64) {
        loop {
            // Losing a race counts as a spin too, or a constant loser would never sleep.
            self.spins += word.spin_while_set(bit, self.spin_limit - self.spins).max(1);
            if self.spins < self.spin_limit {
                return;
            }
            self.sleep::<P>();
        }
    }

    /// Spinning that paid off is soon extended; spinning in vain is slowly cut back.
    pub(crate) fn finish(self) {
        let next =
            if self.sleeps == 0 { self.spin_limit + SPINS_GAINED } else { self.spin_limit - 1 };
        let next = next.clamp(FEWEST_SPINS, MOST_SPINS);
        if next != self.spin_limit {
            self.learned.0.store(next, Relaxed);
        }
    }

    fn sleep<P: Threads>(&mut self) {
        self.sleeps += 1;
        if self.sleeps > SLEEPS_UNTIL_STUCK {
            P::halt("a spinlock is stuck: it stayed taken through 1,000 sleeps");
        }
        P::waiting(SPIN_DELAY, || P::sleep(self.next_sleep));
        // A random factor between 1 and 2 keeps the sleepers from returning together.
        self.next_sleep += Nanos(P::random() % self.next_sleep.0);
        if self.next_sleep > LONGEST_SLEEP {
            self.next_sleep = SHORTEST_SLEEP;
        }
        self.spins = 0;
    }
}

/// How many pauses to spin before sleeping. It is a hint, so a lost update does no harm.
pub(crate) struct SpinCount(AtomicU32);

impl SpinCount {
    pub(crate) fn new() -> Self {
        Self(AtomicU32::new(INITIAL_SPINS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(learned: &SpinCount, acquisitions: u32, sleeps: u32) -> u32 {
        for _ in 0..acquisitions {
            Backoff { sleeps, ..Backoff::new(learned) }.finish();
        }
        learned.0.load(Relaxed)
    }

    #[test]
    fn the_spin_count_rises_fast_and_falls_slowly_within_its_limits() {
        let learned = SpinCount::new();
        assert_eq!(after(&learned, 1, 0), 200);
        assert_eq!(after(&learned, 1, 1), 199);
        assert_eq!(after(&learned, 20, 0), 1_000);
        assert_eq!(after(&learned, 2_000, 1), 10);
    }
}

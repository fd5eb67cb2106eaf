//! Waiting for a bit to clear: spin for a while, then sleep for longer and longer.
//!
//! The constants are those of PostgreSQL's `s_lock.c`. Each thread learns one spin count for all
//! locks. Omitted: the shared count that a new process starts from.

use flushlab_platform::{Atomic, Nanos, Threads, WaitClass, WaitEvent};

use crate::process::{set_spin_limit, spin_limit};

/// Sleeping because a spinlock, or a lock's wait list, stayed taken for the whole spin.
pub const SPIN_DELAY: WaitEvent = WaitEvent::new(WaitClass::Timeout, "SpinDelay");

const FEWEST_SPINS: u32 = 10;
const MOST_SPINS: u32 = 1_000;
const SPINS_GAINED: u32 = 100;
const SHORTEST_SLEEP: Nanos = Nanos::millis(1);
const LONGEST_SLEEP: Nanos = Nanos::seconds(1);
const SLEEPS_UNTIL_STUCK: u32 = 1_000;

/// One contended acquisition.
pub(crate) struct Backoff {
    spin_limit: u32,
    spins: u32,
    sleeps: u32,
    next_sleep: Nanos,
}

impl Backoff {
    pub(crate) fn new<P: Threads>() -> Self {
        Self { spin_limit: spin_limit::<P>(), spins: 0, sleeps: 0, next_sleep: SHORTEST_SLEEP }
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

    pub(crate) fn finish<P: Threads>(self) {
        set_spin_limit::<P>(learned(self.spin_limit, self.sleeps));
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

/// Spinning that paid off is soon extended; spinning in vain is slowly cut back.
fn learned(spin_limit: u32, sleeps: u32) -> u32 {
    let next = if sleeps == 0 { spin_limit + SPINS_GAINED } else { spin_limit - 1 };
    next.clamp(FEWEST_SPINS, MOST_SPINS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spin_count_rises_fast_and_falls_slowly_within_its_limits() {
        assert_eq!([100, 950].map(|spins| learned(spins, 0)), [200, 1_000]);
        assert_eq!([200, 10].map(|spins| learned(spins, 1)), [199, 10]);
    }
}

//! Whether an idle core has gone into its deepest idle state.
//!
//! Linux's governors choose the state when the core falls idle, from how long its last idle spells
//! were. So a core that usually sleeps long pays the deep exit even when it is woken early.
//!
//! Omitted: the states in between, which `wakeup_latency` stands for, and the next timer's part in the choice.

use flushlab_platform::Nanos;

#[derive(Clone, Debug)]
pub(super) struct IdleHistory {
    since: Nanos,
    /// A bit for each of the last eight spells: whether it lasted for the state's residency.
    were_long: u8,
}

impl IdleHistory {
    /// A core that has never worked.
    pub(super) const NEW: Self = Self { since: Nanos::ZERO, were_long: u8::MAX };

    /// When the present spell began.
    pub(super) fn since(&self) -> Nanos {
        self.since
    }

    #[inline]
    pub(super) fn enter(&mut self, now: Nanos) {
        self.since = now;
    }

    /// Ends a spell, and returns whether the core spent it in the deep state.
    #[inline]
    pub(super) fn leave(&mut self, now: Nanos, residency: Nanos) -> bool {
        let was_deep = self.were_long.count_ones() > 4;
        let is_long = now.saturating_sub(self.since) >= residency;
        self.were_long = self.were_long << 1 | u8::from(is_long);
        was_deep
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_state_follows_the_majority_of_recent_spells() {
        let (mut history, mut now) = (IdleHistory::NEW, Nanos::ZERO);
        let mut spells = |length, count| {
            let spell = |_| {
                history.enter(now);
                now += Nanos(length);
                history.leave(now, Nanos(100))
            };
            (0..count).map(spell).filter(|&was_deep| was_deep).count()
        };
        assert_eq!([spells(10, 20), spells(200, 20)], [4, 15]);
    }
}

//! How often a thread wakes another one than last time, by which Linux tells a pair of threads from
//! one that serves many.

use flushlab_platform::Nanos;

use crate::TaskId;

const HALF_LIFE: Nanos = Nanos::seconds(1);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Wakees {
    last: Option<TaskId>,
    flips: u32,
    next_decay: Nanos,
}

impl Wakees {
    #[inline]
    pub(crate) fn record(&mut self, wakee: TaskId, now: Nanos) {
        if now > self.next_decay {
            self.flips /= 2;
            self.next_decay = now + HALF_LIFE;
        }
        self.flips += u32::from(self.last.replace(wakee) != Some(wakee));
    }

    /// Whether one of two threads wakes so many more others than its partner does that they are
    /// better spread over the socket's `processors` than kept together.
    #[inline]
    pub(crate) fn is_wide(self, partner: Self, processors: u32) -> bool {
        let (fewer, more) = (self.flips.min(partner.flips), self.flips.max(partner.flips));
        fewer >= processors && more / processors >= fewer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(wakees: u32, wake_ups: u32) -> Wakees {
        let mut record = Wakees::default();
        (0..wake_ups).for_each(|turn| record.record(TaskId(turn % wakees), Nanos::ZERO));
        record
    }

    #[test]
    fn only_a_server_of_many_whose_partner_also_wakes_others_is_wide() {
        assert!(after(8, 800).is_wide(after(2, 100), 4));
        assert!(!after(8, 800).is_wide(after(1, 100), 4));
        assert!(!after(2, 100).is_wide(after(2, 100), 4));
    }
}

//! For how long each lock is held.

use std::collections::BTreeMap;

use flushlab_platform::{Nanos, WaitEvent};

use super::{Interval, LockUse};

/// Locks are numbered in the order of their first use, since addresses differ from run to run.
#[derive(Default)]
pub(super) struct Locks {
    numbers: BTreeMap<(u64, WaitEvent), usize>,
    all: Vec<Lock>,
}

struct Lock {
    used: LockUse,
    holders: u32,
    exclusive_holders: u32,
    /// Until when `used` counts.
    counted: Nanos,
}

impl Locks {
    pub(super) fn number(&mut self, id: u64, event: WaitEvent) -> usize {
        *self.numbers.entry((id, event)).or_insert_with(|| {
            let used = LockUse { event, peers: 1, held: Nanos::ZERO, exclusive: Nanos::ZERO };
            self.all.push(Lock { used, holders: 0, exclusive_holders: 0, counted: Nanos::ZERO });
            self.all.len() - 1
        })
    }

    /// Adds a holder, or with a `change` of -1 takes one away.
    pub(super) fn hold(
        &mut self,
        number: usize,
        shared: bool,
        change: i32,
        now: Nanos,
        measured: Interval,
    ) {
        let lock = &mut self.all[number];
        let time = measured.overlap(lock.counted, now);
        lock.used.held += time * u64::from(lock.holders > 0);
        lock.used.exclusive += time * u64::from(lock.exclusive_holders > 0);
        // One thread's clock may be a little ahead of the next one's.
        lock.counted = lock.counted.max(now);
        lock.holders = lock.holders.saturating_add_signed(change);
        if !shared {
            lock.exclusive_holders = lock.exclusive_holders.saturating_add_signed(change);
        }
    }

    pub(super) fn busiest(&self) -> Vec<LockUse> {
        let mut by_name = BTreeMap::<WaitEvent, LockUse>::new();
        for used in self.all.iter().map(|lock| lock.used).filter(|used| used.held != Nanos::ZERO) {
            let replace = |best: &mut LockUse| {
                *best = LockUse {
                    peers: best.peers + 1,
                    ..if used.held > best.held { used } else { *best }
                };
            };
            by_name.entry(used.event).and_modify(replace).or_insert(used);
        }
        by_name.into_values().collect()
    }
}

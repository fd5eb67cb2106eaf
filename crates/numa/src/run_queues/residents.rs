//! How much of a thread's working set a core's caches still hold.
//!
//! Each other thread that runs there evicts a fixed share of what is left, as random replacement
//! would. A thread that runs several times meanwhile counts once, since it loads nothing new.
//!
//! Omitted: working sets of different sizes.

use crate::TaskId;

/// With less than this share left, a thread counts as evicted.
const NEGLIGIBLE: f32 = 0.01;

#[derive(Clone, Debug, Default)]
pub(crate) struct Residents {
    /// The threads that have run on one core, the latest first.
    threads: Vec<TaskId>,
}

impl Residents {
    /// Records that `task` runs, and returns the share of its working set that was evicted.
    #[inline]
    pub(crate) fn admit(&mut self, task: TaskId, eviction_share: f32) -> f32 {
        let (mut left, mut displaced) = (1.0, task);
        for resident in &mut self.threads {
            displaced = std::mem::replace(resident, displaced);
            if displaced == task {
                return 1.0 - left;
            }
            left *= 1.0 - eviction_share;
        }
        if left >= NEGLIGIBLE {
            self.threads.push(displaced);
        }
        1.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evicted_after(others: &[u32], eviction_share: f32) -> f32 {
        let mut residents = Residents::default();
        for &task in [0].iter().chain(others) {
            residents.admit(TaskId(task), eviction_share);
        }
        residents.admit(TaskId(0), eviction_share)
    }

    #[test]
    fn each_other_thread_evicts_its_share_once() {
        assert_eq!(evicted_after(&[], 0.5), 0.0);
        assert_eq!(evicted_after(&[1, 1], 0.5), 0.5);
        assert_eq!(evicted_after(&[1, 2, 1, 2], 0.5), 0.75);
        assert_eq!(evicted_after(&Vec::from_iter(1..20), 0.5), 1.0);
        assert_eq!([evicted_after(&[], 1.0), evicted_after(&[1], 1.0)], [0.0, 1.0]);
    }
}

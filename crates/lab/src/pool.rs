//! Works through a list with as many threads as the processors and the memory allow.

#![expect(clippy::disallowed_types, reason = "this lock is the host's, and no simulation takes it")]

use std::sync::{Condvar, Mutex, PoisonError};
use std::{panic, thread};

/// As much as the main thread has, so that the number of jobs cannot matter.
const STACK_BYTES: usize = 8 << 20;

/// What simulated runs may take together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// Runs at once.
    pub jobs: usize,
    /// Bytes, by the runs' estimates. A run that needs more goes alone.
    pub memory: u64,
}

impl Capacity {
    /// So many jobs, in any amount of memory.
    pub fn new(jobs: usize) -> Self {
        Self { jobs, memory: u64::MAX }
    }

    /// Whether a run that needs `bytes` may start beside runs that hold `held`.
    pub(crate) fn admits(self, held: u64, bytes: u64) -> bool {
        held == 0 || held.saturating_add(bytes) <= self.memory
    }

    /// Maps `work` over `tasks`, which start in their order and keep it.
    pub fn map<T: Sync, R: Send>(
        self,
        tasks: &[T],
        bytes: impl Fn(&T) -> u64 + Sync,
        work: impl Fn(&T) -> R + Sync,
    ) -> Vec<R> {
        let queue = Queue::default();
        let worker = || {
            let mut done = Vec::new();
            while let Some(turn) = queue.take(self, |index| tasks.get(index).map(&bytes)) {
                done.push((turn.index, work(&tasks[turn.index])));
            }
            done
        };
        let mut done = thread::scope(|scope| {
            // If the system refuses a thread, the others do its part.
            let spawn =
                |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker);
            let helpers: Vec<_> = (1..self.jobs.min(tasks.len())).flat_map(spawn).collect();
            let mut done = worker();
            for helper in helpers {
                done.extend(helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
            }
            done
        });
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, result)| result).collect()
    }
}

/// Maps `work` over `tasks`, keeping their order.
pub fn in_parallel<T: Sync, R: Send>(
    jobs: usize,
    tasks: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    Capacity::new(jobs).map(tasks, |_| 0, work)
}

#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    next: usize,
    held: u64,
}

/// Gives its memory back when dropped, so that a panic leaves nobody waiting.
struct Turn<'a> {
    queue: &'a Queue,
    index: usize,
    bytes: u64,
}

impl Queue {
    /// Waits until the next task fits. No smaller one passes it, so it cannot starve.
    fn take(&self, capacity: Capacity, bytes: impl Fn(usize) -> Option<u64>) -> Option<Turn<'_>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let (index, bytes) = (state.next, bytes(state.next)?);
            if capacity.admits(state.held, bytes) {
                state.next = index + 1;
                state.held += bytes;
                return Some(Turn { queue: self, index, bytes });
            }
            state = self.freed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.queue.state.lock().unwrap_or_else(PoisonError::into_inner).held -= self.bytes;
        self.queue.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use super::*;

    #[test]
    fn tasks_share_the_memory_and_one_too_large_goes_alone() {
        let held = AtomicU64::new(0);
        let tasks = [4, 4, 4, 25, 4, 7, 3, 3, 3, 3];
        let seen = Capacity { jobs: 4, memory: 10 }.map(
            &tasks,
            |&bytes| bytes,
            |&bytes| {
                let together = held.fetch_add(bytes, SeqCst) + bytes;
                thread::sleep(std::time::Duration::from_millis(3));
                held.fetch_sub(bytes, SeqCst);
                (bytes, together)
            },
        );
        assert!(seen.iter().map(|(bytes, _)| bytes).eq(&tasks));
        assert!(seen.iter().all(|&(bytes, together)| together <= bytes.max(10)), "{seen:?}");
    }

    #[test]
    fn tasks_that_fit_run_at_once() {
        let all = Barrier::new(3);
        let leaders =
            Capacity { jobs: 3, memory: 9 }.map(&[3; 3], |&b| b, |_| all.wait().is_leader());
        assert_eq!(leaders.into_iter().filter(|leads| *leads).count(), 1);
    }
}

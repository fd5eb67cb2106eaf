//! When each thread next needs to run.
//!
//! A tournament tree, with a leaf for each thread and the earliest entry at the root. Unlike a heap,
//! it moves any entry with one branch-free walk up, which timeouts and interrupts need.

use flushlab_numa::TaskId;
use flushlab_platform::Nanos;

const TASK_BITS: u32 = 14;
pub(crate) const MOST_THREADS: usize = 1 << TASK_BITS;
/// About 13 days: what is left of 64 bits for the time.
pub(crate) const END_OF_TIME: Nanos = Nanos((1 << (64 - TASK_BITS)) - 2);

/// A time and a thread in one word, so that ties go to the thread that started first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn(u64);

impl Turn {
    pub(crate) const FIRST: Self = Self(0);
    pub(crate) const NEVER: Self = Self(u64::MAX);

    #[inline]
    pub(crate) fn new(time: Nanos, task: TaskId) -> Self {
        Self(time.min(END_OF_TIME).0 << TASK_BITS | u64::from(task.0))
    }

    pub(crate) fn time(self) -> Nanos {
        Nanos(self.0 >> TASK_BITS)
    }

    pub(crate) fn task(self) -> TaskId {
        TaskId(self.0 as u32 % MOST_THREADS as u32)
    }
}

pub(crate) struct Agenda {
    /// Node 1 is the root, node `n` has children `2n` and `2n + 1`, and the second half are leaves.
    nodes: Vec<Turn>,
}

impl Agenda {
    pub(crate) fn new() -> Self {
        Self { nodes: vec![Turn::NEVER; 4] }
    }

    /// Makes room for one more thread.
    pub(crate) fn add(&mut self, task: TaskId) {
        let leaves = self.nodes.len() / 2;
        if task.0 as usize >= leaves {
            let old = std::mem::replace(&mut self.nodes, vec![Turn::NEVER; leaves * 4]);
            (0..).zip(&old[leaves..]).for_each(|(task, &turn)| self.put(TaskId(task), turn));
        }
    }

    #[inline]
    pub(crate) fn earliest(&self) -> Turn {
        self.nodes[1]
    }

    #[inline]
    pub(crate) fn set(&mut self, task: TaskId, time: Nanos) {
        self.put(task, Turn::new(time, task));
    }

    #[inline]
    pub(crate) fn clear(&mut self, task: TaskId) {
        self.put(task, Turn::NEVER);
    }

    #[inline]
    fn put(&mut self, task: TaskId, mut turn: Turn) {
        let nodes = self.nodes.as_mut_slice();
        let mut node = nodes.len() / 2 + task.0 as usize;
        nodes[node] = turn;
        while node > 1 {
            turn = Turn(turn.0.min(nodes[node ^ 1].0));
            node /= 2;
            nodes[node] = turn;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_turns_by_time_and_then_by_thread() {
        let mut agenda = Agenda::new();
        for (task, time) in (0..).map(TaskId).zip([50, 20, 90, 20, 70]) {
            agenda.add(task);
            agenda.set(task, Nanos(time));
        }
        agenda.set(TaskId(2), Nanos(10));
        let order = std::iter::from_fn(|| {
            let turn = Some(agenda.earliest()).filter(|&turn| turn != Turn::NEVER)?;
            agenda.clear(turn.task());
            Some((turn.time().0, turn.task().0))
        });
        assert_eq!(order.collect::<Vec<_>>(), [(10, 2), (20, 1), (20, 3), (50, 0), (70, 4)]);
    }
}

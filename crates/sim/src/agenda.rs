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

    #[inline]
    pub(crate) fn time(self) -> Nanos {
        Nanos(self.0 >> TASK_BITS)
    }

    #[inline]
    pub(crate) fn task(self) -> TaskId {
        TaskId(self.0 as u32 % MOST_THREADS as u32)
    }
}

pub(crate) struct Agenda {
    /// Node 1 is the root, node `n` has children `2n` and `2n + 1`, and the second half are leaves.
    nodes: Vec<Turn>,
    /// Each thread's leaf.
    leaves: Vec<u32>,
    /// A turn that is not in its leaf yet. It takes over the leaf of the next turn to go, so that a
    /// switch of threads needs one walk and not two.
    held: Turn,
}

impl Agenda {
    pub(crate) fn new() -> Self {
        Self { nodes: vec![Turn::NEVER; 4], leaves: Vec::new(), held: Turn::NEVER }
    }

    /// Makes room for the next thread.
    pub(crate) fn add(&mut self) {
        let room = self.nodes.len() / 2;
        if self.leaves.len() == room {
            let old = std::mem::replace(&mut self.nodes, vec![Turn::NEVER; room * 4]);
            self.leaves.iter_mut().for_each(|leaf| *leaf += room as u32);
            (2 * room..).zip(&old[room..]).for_each(|(leaf, &turn)| self.put(leaf, turn));
        }
        self.leaves.push((self.nodes.len() / 2 + self.leaves.len()) as u32);
    }

    #[inline]
    pub(crate) fn earliest(&self) -> Turn {
        Turn(self.nodes[1].0.min(self.held.0))
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, task: TaskId, time: Nanos) {
        let (turn, leaf) = (Turn::new(time, task), self.leaves[task.0 as usize] as usize);
        let may_hold = self.held == Turn::NEVER || self.held.task() == task;
        if may_hold && self.nodes[leaf] == Turn::NEVER {
            self.held = turn;
        } else {
            self.put(leaf, turn);
        }
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self, task: TaskId) {
        let held = std::mem::replace(&mut self.held, Turn::NEVER);
        let leaf = self.leaves[task.0 as usize] as usize;
        if held != Turn::NEVER {
            if held.task() == task {
                return;
            }
            self.leaves.swap(task.0 as usize, held.task().0 as usize);
        }
        self.put(leaf, held);
    }

    #[inline]
    fn put(&mut self, mut node: usize, mut turn: Turn) {
        let nodes = self.nodes.as_mut_slice();
        // The length is a power of two, so this changes no index, but spares their checks.
        let Some(mask) = nodes.len().checked_sub(1) else { return };
        nodes[node & mask] = turn;
        while node > 1 {
            turn = Turn(turn.0.min(nodes[(node ^ 1) & mask].0));
            node /= 2;
            nodes[node & mask] = turn;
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
            agenda.add();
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

//! When each thread next needs to run.
//!
//! A tournament tree, with a leaf for each thread and the earliest entry at the root. Unlike a heap,
//! it moves any entry with one branch-free walk up, which timeouts and interrupts need.

#![allow(unsafe_code, reason = "bounds checks would be half of the walk, which every switch makes")]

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

    /// As `min`, which would compile to a branch.
    #[inline]
    pub(crate) fn earlier(self, other: Self) -> Self {
        Self(self.0.min(other.0))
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
    /// The earlier of that and the root.
    earliest: Turn,
}

impl Agenda {
    pub(crate) fn new() -> Self {
        Self {
            nodes: vec![Turn::NEVER; 4],
            leaves: Vec::new(),
            held: Turn::NEVER,
            earliest: Turn::NEVER,
        }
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
        self.earliest
    }

    /// Gives a turn to a thread that has none.
    #[inline(always)]
    pub(crate) fn insert(&mut self, turn: Turn) {
        if self.held == Turn::NEVER {
            self.held = turn;
            self.earliest = self.earliest.earlier(turn);
        } else {
            self.put(self.leaves[turn.task().0 as usize] as usize, turn);
        }
    }

    /// Gives a turn to a thread that may have one.
    pub(crate) fn set(&mut self, task: TaskId, time: Nanos) {
        self.clear(task);
        self.insert(Turn::new(time, task));
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self, task: TaskId) {
        let held = std::mem::replace(&mut self.held, Turn::NEVER);
        let leaf = self.leaves[task.0 as usize];
        if held != Turn::NEVER {
            if held.task() == task {
                self.earliest = self.nodes[1];
                return;
            }
            self.leaves[task.0 as usize] =
                std::mem::replace(&mut self.leaves[held.task().0 as usize], leaf);
        }
        self.put(leaf as usize, held);
    }

    #[inline(always)]
    fn put(&mut self, mut node: usize, mut turn: Turn) {
        let nodes = self.nodes.as_mut_slice();
        nodes[node] = turn;
        while node > 1 {
            // SAFETY: the length is even and `node` is below it, so its sibling and parent are too.
            unsafe {
                turn = turn.earlier(*nodes.get_unchecked(node ^ 1));
                node /= 2;
                *nodes.get_unchecked_mut(node) = turn;
            }
        }
        self.earliest = turn.earlier(self.held);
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

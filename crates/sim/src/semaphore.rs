//! Semaphores, which cost what futexes do: an atomic operation, and the kernel only to sleep or wake.

use std::collections::VecDeque;

use flushlab_numa::TaskId;
use flushlab_platform::sealed::Sealed;
use flushlab_platform::{Nanos, Semaphore};

use crate::scheduler::Pause;
use crate::world::{if_alive, with_world};

/// A handle to a simulated semaphore, which lives as long as its world.
#[derive(Clone, Copy, Debug)]
pub struct SimSemaphore(u32);

#[derive(Default)]
pub(crate) struct Semaphores(Vec<Counter>);

#[derive(Default)]
struct Counter {
    count: u64,
    sleepers: VecDeque<TaskId>,
}

impl Semaphores {
    pub(crate) fn create(&mut self) -> SimSemaphore {
        self.0.push(Counter::default());
        SimSemaphore(self.0.len() as u32 - 1)
    }

    /// Takes one of the count if there is any, and else lists `task` as a sleeper.
    #[inline]
    pub(crate) fn take_or_queue(&mut self, semaphore: SimSemaphore, task: TaskId) -> bool {
        let counter = self.get(semaphore);
        let is_free = counter.count > 0;
        if is_free {
            counter.count -= 1;
        } else {
            counter.sleepers.push_back(task);
        }
        is_free
    }

    fn get(&mut self, semaphore: SimSemaphore) -> &mut Counter {
        &mut self.0[semaphore.0 as usize]
    }
}

impl SimSemaphore {
    #[inline(always)]
    fn take(self, timeout: Option<Nanos>) -> bool {
        let taken = if_alive(|world| {
            world.pause(Pause::Wait { semaphore: self, timeout });
            if timeout.is_none() {
                return true;
            }
            // A post removes the sleeper that it is for, so one still listed has timed out.
            let mut scheduler = world.scheduler();
            let task = scheduler.current;
            let sleepers = &mut scheduler.semaphores.get(self).sleepers;
            let position = sleepers.iter().position(|&sleeper| sleeper == task);
            position.and_then(|position| sleepers.remove(position)).is_none()
        });
        taken.unwrap_or(false)
    }
}

impl Sealed for SimSemaphore {}

impl Semaphore for SimSemaphore {
    fn new() -> Self {
        with_world(|world| world.scheduler().semaphores.create())
    }

    fn post(&self) {
        if_alive(|world| {
            let scheduler = &mut *world.settle();
            let counter = scheduler.semaphores.get(*self);
            match counter.sleepers.pop_front() {
                Some(sleeper) => scheduler.wake_other(sleeper),
                None => counter.count += 1,
            }
            let atomic = scheduler.machine.cpu.atomic;
            scheduler.me().clock += atomic;
        });
    }

    fn wait(&self) {
        self.take(None);
    }

    fn wait_timeout(&self, timeout: Nanos) -> bool {
        self.take(Some(timeout))
    }

    #[inline]
    fn is(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

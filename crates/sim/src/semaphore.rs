//! Semaphores, which cost what futexes do: an atomic operation, and the kernel only to sleep or wake.

use std::collections::VecDeque;

use flushlab_numa::TaskId;
use flushlab_platform::sealed::Sealed;
use flushlab_platform::{Nanos, Semaphore};

use crate::scheduler::{Pause, Scheduler};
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

impl Scheduler {
    #[inline(never)]
    fn post(&mut self, semaphore: SimSemaphore, is_synchronous: bool) {
        let counter = self.semaphores.get(semaphore);
        match counter.sleepers.pop_front() {
            Some(sleeper) => self.wake_other(sleeper, is_synchronous),
            None => counter.count += 1,
        }
        let atomic = self.machine.cpu.atomic;
        self.me().clock += atomic;
    }

    /// A post removes the sleeper that it is for, so one still listed has timed out.
    fn was_posted(&mut self, semaphore: SimSemaphore) -> bool {
        let sleepers = &mut self.semaphores.get(semaphore).sleepers;
        let position = sleepers.iter().position(|&sleeper| sleeper == self.current);
        position.and_then(|position| sleepers.remove(position)).is_none()
    }
}

impl Sealed for SimSemaphore {}

impl Semaphore for SimSemaphore {
    fn new() -> Self {
        with_world(|world| world.scheduler().semaphores.create())
    }

    #[inline(always)]
    fn post(&self) {
        if_alive(
            #[inline(always)]
            |world| world.settle().post(*self, false),
        );
    }

    #[inline(always)]
    fn post_synchronously(&self) {
        if_alive(
            #[inline(always)]
            |world| world.settle().post(*self, true),
        );
    }

    #[inline(always)]
    fn wait(&self) {
        if_alive(
            #[inline(always)]
            |world| world.pause(Pause::Wait { semaphore: *self, timeout: None }),
        );
    }

    fn wait_timeout(&self, timeout: Nanos) -> bool {
        let taken = if_alive(|world| {
            world.pause(Pause::Wait { semaphore: *self, timeout: Some(timeout) });
            world.scheduler().was_posted(*self)
        });
        taken.unwrap_or(false)
    }

    #[inline]
    fn is(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

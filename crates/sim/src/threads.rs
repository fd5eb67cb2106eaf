//! Time, computing and threads on the simulated machine.

use std::any::Any;
use std::sync::mpsc::{Receiver, sync_channel};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{
    Join, Layers, Mark, Nanos, Semaphore, ThreadSpec, Threads, Usage, WaitEvent, Work,
};
use rand::Rng;

use crate::Sim;
use crate::atomic::{SimAtomic, SimFootprint};
use crate::scheduler::Pause;
use crate::semaphore::SimSemaphore;
use crate::world::{World, if_alive, with_world};

impl Sealed for Sim {}

impl Threads for Sim {
    type Atomic = SimAtomic;
    type Semaphore = SimSemaphore;
    type Footprint = SimFootprint;
    type Join<T: Send + 'static> = SimJoin<T>;

    #[inline]
    fn now() -> Nanos {
        with_world(|world| world.scheduler().me().clock)
    }

    #[inline(always)]
    fn sleep(duration: Nanos) {
        if_alive(
            #[inline(always)]
            |world| world.pause(Pause::Sleep(duration)),
        );
    }

    fn use_exact_timers(exact: bool) {
        if_alive(|world| {
            let scheduler = &mut *world.scheduler();
            scheduler.me().timer_slack =
                scheduler.machine.scheduler.timer_slack * u64::from(!exact);
        });
    }

    fn socket() -> u32 {
        with_world(|world| world.scheduler().me().cpu.socket())
    }

    fn yield_now() {
        if_alive(|world| {
            let mut scheduler = world.scheduler();
            let call = scheduler.machine.storage.cache.system_call;
            scheduler.run(call);
            let (task, now) = (scheduler.current, scheduler.me().clock);
            scheduler.cut_slice(task, now);
            drop(scheduler);
            world.settle();
        });
    }

    fn compute(duration: Nanos) {
        if_alive(|world| compute(world, duration));
    }

    fn charge(work: Work) {
        if_alive(|world| {
            let mut scheduler = world.scheduler();
            let cycle = scheduler.cycle();
            let duration = scheduler.work_costs.of(work, cycle);
            match work {
                Work::ColdCopy(bytes) => scheduler.copy_cold(bytes, duration),
                _ => scheduler.run(duration),
            }
        });
    }

    fn spawn<T: Send + 'static>(
        spec: ThreadSpec,
        body: impl FnOnce() -> T + Send + 'static,
    ) -> SimJoin<T> {
        let (sender, result) = sync_channel(1);
        let done = SimSemaphore::new();
        if_alive(|world| {
            let now = world.settle().me().clock;
            let started = world.start(spec, now, move || {
                // It fails only if the handle was dropped, and then nobody wants the result.
                drop(sender.try_send(body()));
                done.post();
            });
            started.unwrap_or_else(|reason| world.halt(reason));
        });
        SimJoin { result, done }
    }

    #[inline]
    fn own_semaphore() -> SimSemaphore {
        with_world(|world| world.scheduler().me().own_semaphore)
    }

    fn own_word() -> u32 {
        with_world(|world| world.scheduler().me().own_word)
    }

    fn set_own_word(word: u32) {
        with_world(|world| world.scheduler().me().own_word = word);
    }

    fn random() -> u64 {
        with_world(|world| world.scheduler().me().random.next_u64())
    }

    fn set_wait(event: Option<WaitEvent>) -> Option<WaitEvent> {
        if_alive(|world| {
            let mut scheduler = world.scheduler();
            let (task, now) = (scheduler.current, scheduler.me().clock);
            if let Some(watcher) = &mut scheduler.watcher {
                std::hint::cold_path();
                watcher.set_wait(task, event, now);
            }
            scheduler.me().ledger.switch(event, now)
        })?
    }

    #[inline]
    fn mark(mark: Mark) {
        crate::probe::mark(mark);
    }

    #[inline]
    fn prefetch(address: usize) {
        crate::prefetch::prefetch(address);
    }

    fn usage() -> Usage {
        if_alive(|world| world.scheduler().usage()).unwrap_or_default()
    }

    fn layers() -> Option<Layers> {
        if_alive(|world| {
            let mut scheduler = world.scheduler();
            let me = scheduler.me();
            me.layers.read(me.clock)
        })
    }

    fn halt(reason: &str) -> ! {
        if_alive(|world| drop(world.settle()));
        with_world(|world| world.halt(reason.to_owned()))
    }

    #[inline]
    fn is_halted() -> bool {
        if_alive(World::is_dying).unwrap_or(true)
    }
}

/// Computes a slice at a time. The machine's load is looked at when each piece starts.
fn compute(world: &World, mut left: Nanos) {
    while left != Nanos::ZERO && !world.dead.get() {
        let mut scheduler = world.scheduler();
        let me = scheduler.me();
        let rest_of_slice = me.slice_end.saturating_sub(me.clock);
        let slowdown = scheduler.stretch(left.min(rest_of_slice));
        // Half of the slice at most, or a thread that is always preempted would never finish.
        let warm_up = scheduler.warm_up().min(rest_of_slice / 2);
        let me = scheduler.me();
        me.clock += warm_up;
        let end = me.clock + left.scaled(slowdown);
        if end <= me.slice_end {
            me.clock = end;
            return;
        }
        left = left.saturating_sub(me.slice_end.saturating_sub(me.clock).scaled(1.0 / slowdown));
        me.clock = me.clock.max(me.slice_end);
        drop(scheduler);
        world.settle();
    }
}

/// A simulated thread's handle.
#[derive(Debug)]
pub struct SimJoin<T> {
    result: Receiver<T>,
    done: SimSemaphore,
}

impl<T> Sealed for SimJoin<T> {}

impl<T: Send + 'static> Join<T> for SimJoin<T> {
    fn join(self) -> T {
        if_alive(|world| {
            world.scheduler().me().joining = true;
            self.done.wait();
            world.scheduler().me().joining = false;
        });
        let result = self.result.try_recv().ok().or_else(nothing);
        result.expect("a destructor joined a thread for its result after the run had halted")
    }
}

/// The one result that is known though its thread will never finish: `()`. A destructor that joins
/// in a dead world can't be made to wait, and a panic there aborts the process.
fn nothing<T: 'static>() -> Option<T> {
    let unit: Box<dyn Any> = Box::new(());
    unit.downcast().ok().map(|unit| *unit)
}

//! The scheduler, as the storage model sees it.

use flushlab_numa::TaskId;
use flushlab_platform::{
    Layer, Layers, Mark, Nanos, Placement, ThreadSpec, Threads, WaitClass, WaitEvent, Work,
};
use flushlab_storage::{FaultKind, Host, KernelThread, ProcessId, WaiterId, Word};

use crate::Sim;
use crate::world::with_world;

/// Set for a kernel thread's whole life. No profile shows it, and no report of a stall.
pub(crate) const KERNEL_THREAD: WaitEvent = WaitEvent::new(WaitClass::Activity, "KernelThread");

/// No word lies at this address, so whoever spins on it is left alone until its deadline.
const NO_WORD: usize = 0;
/// No word lies at an odd address either.
fn address_of(word: Word) -> usize {
    match word {
        Word::Submissions => 1,
        Word::Turn(waiter) => 3 + 4 * waiter.0 as usize,
        Word::Completions(ring) => 5 + 4 * ring.0 as usize,
    }
}

pub(crate) enum SimHost {}

impl Host for SimHost {
    fn now() -> Nanos {
        Sim::now()
    }

    fn settle() {
        with_world(|world| drop(world.settle()));
    }

    fn run(duration: Nanos) {
        with_world(|world| world.scheduler().run(duration));
    }

    fn stall(duration: Nanos) {
        with_world(|world| world.scheduler().me().clock += duration);
    }

    fn copy(bytes: usize) {
        Sim::charge(Work::Copy(bytes));
    }

    fn cold_copy(bytes: usize) {
        Sim::charge(Work::ColdCopy(bytes));
    }

    fn memory_latency() -> Nanos {
        with_world(|world| world.scheduler().machine.memory.local_latency)
    }

    fn checksum(bytes: usize) {
        Sim::charge(Work::Checksum(bytes));
    }

    fn sleep_until(time: Nanos) {
        if time > Sim::now() {
            with_world(|world| world.block(Some(time)));
        }
    }

    fn await_device(done: Nanos, socket: u32) {
        if done <= Sim::now() {
            return Self::settle();
        }
        with_world(|world| {
            let mut scheduler = world.settle();
            let (now, here) = (scheduler.me().clock, scheduler.me().cpu.socket());
            // The doorbell travels to the device's socket, and the completion back.
            let travel = scheduler.coherence.transfer(here, socket) * 2;
            let handled = done + travel + scheduler.machine.scheduler.interrupt;
            drop(scheduler);
            if handled > now {
                let outer = Self::book(Some(Layer::Device));
                world.block(Some(handled));
                world.scheduler().me().layers.switch(Some(Layer::Wakeup), now.max(done + travel));
                Self::book(outer);
            }
        });
    }

    fn poll_device(done: Nanos, socket: u32) {
        if done <= Sim::now() {
            return Self::settle();
        }
        let outer = Self::book(Some(Layer::Device));
        with_world(|world| {
            let mut scheduler = world.settle();
            let here = scheduler.me().cpu.socket();
            let seen = done + scheduler.coherence.transfer(here, socket) * 2;
            while scheduler.me().clock < seen && !world.dead.get() {
                // At the end of each slice, others get their turn on the processor.
                let slice_end = scheduler.me().slice_end;
                scheduler.start_spinning(NO_WORD, seen.min(slice_end));
                drop(scheduler);
                world.switch();
                scheduler = world.settle();
            }
        });
        Self::book(outer);
    }

    #[inline]
    fn book(layer: Option<Layer>) -> Option<Layer> {
        with_world(|world| {
            let mut scheduler = world.scheduler();
            let me = scheduler.me();
            me.layers.switch(layer, me.clock)
        })
    }

    fn layers() -> Layers {
        Sim::layers().unwrap_or_default()
    }

    fn rebook(mut waited: Nanos, spent: &Layers) {
        with_world(|world| {
            let mut scheduler = world.scheduler();
            let booked = &mut scheduler.me().layers.booked;
            for &layer in Layer::ALL {
                let moved = spent[layer].min(waited);
                waited -= moved;
                booked[Layer::Wakeup] -= moved;
                booked[layer] += moved;
            }
        });
    }

    fn cpu_time() -> Nanos {
        with_world(|world| world.scheduler().me().cpu_so_far())
    }

    fn socket() -> u32 {
        with_world(|world| world.scheduler().me().cpu.socket())
    }

    fn round_trip(socket: u32) -> Nanos {
        let here = Self::socket();
        with_world(|world| world.scheduler().coherence.transfer(here, socket) * 2)
    }

    fn interrupt() -> Nanos {
        with_world(|world| world.scheduler().machine.scheduler.interrupt)
    }

    fn spin(word: Word, deadline: Nanos) {
        with_world(|world| {
            let slice_end = world.scheduler().me().slice_end;
            world.scheduler().start_spinning(address_of(word), deadline.min(slice_end));
            world.switch();
            drop(world.settle());
        });
    }

    fn alert(word: Word) {
        with_world(|world| world.scheduler().alert_spinners(address_of(word)));
    }

    fn waiter() -> WaiterId {
        with_world(|world| WaiterId(world.scheduler().current.0))
    }

    fn block() {
        with_world(|world| world.block(None));
    }

    fn wake(waiter: WaiterId) {
        with_world(|world| world.scheduler().wake_other(TaskId(waiter.0), false));
    }

    fn spawn(thread: KernelThread, socket: u32) -> WaiterId {
        let spec = ThreadSpec::new("kernel").placed(Placement::Sockets(vec![socket]));
        let body = move || {
            Sim::set_wait(Some(KERNEL_THREAD));
            with_world(|world| world.storage.serve(thread))
        };
        with_world(|world| {
            let added = world.add(spec.own_process(true).shares_data(false), Sim::now(), body);
            WaiterId(added.unwrap_or_else(|reason| world.halt(reason)).0)
        })
    }

    fn wake_at(waiter: WaiterId, time: Nanos) {
        with_world(|world| world.scheduler().set_timer(TaskId(waiter.0), time));
    }

    fn process() -> ProcessId {
        with_world(|world| world.scheduler().me().process)
    }

    fn shoot_down(process: ProcessId) -> u64 {
        with_world(|world| world.scheduler().shoot_down(process))
    }

    fn count_fault(kind: FaultKind) {
        with_world(|world| match kind {
            FaultKind::Minor => world.scheduler().me().minor_faults += 1,
            FaultKind::Major => world.scheduler().me().major_faults += 1,
        });
    }

    fn set_wait(event: Option<WaitEvent>) -> Option<WaitEvent> {
        Sim::set_wait(event)
    }

    fn mark(mark: Mark) {
        Sim::mark(mark);
    }

    fn uniform() -> f64 {
        with_world(|world| world.scheduler().uniform())
    }
}

//! What the storage model needs from the machine that it runs on.

use flushlab_platform::{Layer, Layers, Mark, Nanos, WaitEvent};

use crate::{KernelThread, RingId};

/// An address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProcessId(pub u32);

/// A thread that can be woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaiterId(pub u32);

/// Something in the kernel's memory that a thread can spin on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// A thread's place in the queue for free pages.
    Turn(WaiterId),
    /// The tails of all submission queues that the poller serves.
    Submissions,
    /// The tail of one ring's completion queue.
    Completions(RingId),
}

/// How `getrusage` would count a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// It needed no I/O.
    Minor,
    /// It read from a device.
    Major,
}

/// The calling thread, its processor and its clock.
///
/// A thread's clock runs ahead of the others' while it keeps to itself. It must [`settle`](Self::settle)
/// before it looks at shared state.
pub trait Host: 'static {
    /// The thread's clock.
    fn now() -> Nanos;
    /// Lets every earlier thread run first.
    fn settle();
    /// Computes in the kernel. It lets no other thread run.
    fn run(duration: Nanos);
    /// Waits for memory or a device on the processor, which a busy SMT sibling does not lengthen. It
    /// lets no other thread run.
    fn stall(duration: Nanos);
    /// Copies bytes. It lets no other thread run.
    fn copy(bytes: usize);
    /// Copies bytes that no cache holds. It lets no other thread run.
    fn cold_copy(bytes: usize);
    /// How long one miss to memory takes.
    fn memory_latency() -> Nanos;
    /// Checksums bytes. It lets no other thread run.
    fn checksum(bytes: usize);
    /// Sleeps until `time`, if that is still to come. The caller is settled, and so it returns.
    fn sleep_until(time: Nanos);
    /// Sleeps until a device on `socket` interrupts at `done`, if that is still to come. Returns settled.
    fn await_device(done: Nanos, socket: u32);
    /// Spins until it sees that a device on `socket` has finished at `done`. No interrupt is taken,
    /// and the processor is busy meanwhile. The time is the device's. Returns settled.
    fn poll_device(done: Nanos, socket: u32);
    /// Books the thread's time to `layer`, and returns the layer that it replaces.
    fn book(layer: Option<Layer>) -> Option<Layer>;
    /// As [`run`](Self::run), with the time booked to `layer`.
    #[inline]
    fn run_in(layer: Layer, duration: Nanos) {
        let outer = Self::book(Some(layer));
        Self::run(duration);
        Self::book(outer);
    }
    /// The thread's time by layer.
    fn layers() -> Layers;
    /// Moves at most `waited` of the thread's time from waking to where another spent it on its behalf.
    fn rebook(waited: Nanos, spent: &Layers);
    /// The thread's time on a processor.
    fn cpu_time() -> Nanos;
    /// The socket that the thread runs on.
    fn socket() -> u32;
    /// How long a signal takes to a device on `socket`, and back.
    fn round_trip(socket: u32) -> Nanos;
    /// How long an interrupt takes.
    fn interrupt() -> Nanos;
    /// Spins until `word` is alerted, or for a while, and until `deadline` at most. The caller is
    /// settled, and so it returns.
    fn spin(word: Word, deadline: Nanos);
    /// Ends the spin of all who watch `word`. The caller is settled, and no other thread runs.
    fn alert(word: Word);
    /// The thread's name for [`wake`](Self::wake).
    fn waiter() -> WaiterId;
    /// Sleeps until woken. The caller is settled, and so it returns.
    fn block();
    /// Wakes a blocked thread. The caller is settled, and no other thread runs.
    fn wake(waiter: WaiterId);
    /// Adds a blocked thread on `socket`, which calls [`Storage::serve`](crate::Storage::serve)
    /// once it is woken. It costs nothing, and no other thread runs.
    fn spawn(thread: KernelThread, socket: u32) -> WaiterId;
    /// Sets or moves the timer of an idle kernel thread. It costs nothing, and no other thread runs.
    fn wake_at(waiter: WaiterId, time: Nanos);
    /// The thread's address space.
    fn process() -> ProcessId;
    /// Flushes a TLB entry on every other processor that is running `process`, and waits for them.
    /// Returns how many there were. It lets no other thread run.
    fn shoot_down(process: ProcessId) -> u64;
    /// Counts a fault against the thread.
    fn count_fault(kind: FaultKind);
    /// Books the thread's time to `event`, and returns the event that it replaces.
    fn set_wait(event: Option<WaitEvent>) -> Option<WaitEvent>;
    /// Tells whoever watches the run. It costs nothing, and no other thread runs.
    fn mark(mark: Mark);
    /// A seeded number, above 0 and at most 1.
    fn uniform() -> f64;
}

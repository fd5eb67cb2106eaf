//! Threads, time, atomics and sleeping: all that a lock needs.

use std::sync::atomic::Ordering;

use crate::sealed::Sealed;
use crate::{Layers, Mark, Nanos, ThreadSpec, Usage, WaitEvent};

/// The processors and memory of a machine. Every function concerns the calling thread.
pub trait Threads: Sealed + Sized + Send + Sync + 'static {
    /// A shared 64-bit word.
    type Atomic: Atomic;
    /// A counting semaphore.
    type Semaphore: Semaphore;
    /// The cache behaviour of data that a lock protects.
    type Footprint: Footprint;
    /// A handle for waiting until a thread ends.
    type Join<T: Send + 'static>: Join<T>;

    /// The time since an arbitrary start. It never goes back.
    fn now() -> Nanos;

    /// Gives up the processor for at least `duration`.
    fn sleep(duration: Nanos);

    /// Says whether this thread's sleeps and timeouts end on time from now on, without the kernel's
    /// timer slack. That suits those which stand for something else, such as a packet's journey or a
    /// shrunk interval. Only the simulator can comply.
    #[inline]
    fn use_exact_timers(_exact: bool) {}

    /// Lets a thread that is waiting for this processor go first, if there is one (`sched_yield`).
    fn yield_now();

    /// The socket that this thread is on, counted from 0. Unless it is pinned, it may move at any time.
    fn socket() -> u32;

    /// Occupies the processor with work that takes a lone thread `duration` at the base clock.
    /// It stands for computing that is not implemented, such as the SQL executor.
    fn compute(duration: Nanos);

    /// Declares work that the caller really does. The simulator charges for it; a real machine
    /// has already paid.
    fn charge(work: Work);

    /// Starts a thread. A panic in it halts the whole run.
    fn spawn<T: Send + 'static>(
        spec: ThreadSpec,
        body: impl FnOnce() -> T + Send + 'static,
    ) -> Self::Join<T>;

    /// The semaphore on which this thread sleeps for locks. A thread waits for one lock at a time,
    /// so all locks share it, and each must pair every post with exactly one wait.
    fn own_semaphore() -> Self::Semaphore;

    /// A word in which the locks keep what PostgreSQL's keep for each process. It starts as 0.
    #[doc(hidden)]
    fn own_word() -> u32;

    /// Replaces [`own_word`](Self::own_word).
    #[doc(hidden)]
    fn set_own_word(word: u32);

    /// The next number from this thread's seeded generator.
    fn random() -> u64;

    /// Books this thread's time to `event` from now on, and returns the event that it replaces.
    fn set_wait(event: Option<WaitEvent>) -> Option<WaitEvent>;

    /// Runs `body` with this thread's time booked to `event`.
    #[inline]
    fn waiting<T>(event: WaitEvent, body: impl FnOnce() -> T) -> T {
        let outer = Self::set_wait(Some(event));
        let result = body();
        Self::set_wait(outer);
        result
    }

    /// What this thread has used since it started.
    fn usage() -> Usage;

    /// This thread's time in I/O since it started, by layer. Only the simulator can tell.
    #[inline]
    fn layers() -> Option<Layers> {
        None
    }

    /// Tells whoever watches the run what this thread has just done. Only the simulator listens.
    #[inline]
    fn mark(_mark: Mark) {}

    /// Asks the simulator's host for the cache line at an address. It changes no result, and real
    /// hardware is left to miss as PostgreSQL would.
    #[doc(hidden)]
    #[inline]
    fn prefetch(_address: usize) {}

    /// Ends the whole run as failed. Every thread unwinds, this one first.
    fn halt(reason: &str) -> !;

    /// Whether the run is over and its threads are unwinding. A destructor that would wait for
    /// another thread must check this and return, since that thread may never run again.
    fn is_halted() -> bool;
}

/// A shared 64-bit word with the methods of [`std::sync::atomic::AtomicU64`].
///
/// The simulator is sequentially consistent. It gives each word a cache line of its own, except
/// those of an [`array`](Self::array).
#[allow(missing_docs, reason = "the methods are the standard library's")]
pub trait Atomic: Sealed + Send + Sync + 'static {
    fn new(value: u64) -> Self;

    /// Adjacent words that all start as `value`. Every eight of them share a cache line.
    fn array(len: usize, value: u64) -> Box<[Self]>
    where
        Self: Sized,
    {
        (0..len).map(|_| Self::new(value)).collect()
    }

    fn load(&self, order: Ordering) -> u64;
    fn store(&self, value: u64, order: Ordering);
    fn swap(&self, value: u64, order: Ordering) -> u64;
    fn fetch_add(&self, value: u64, order: Ordering) -> u64;
    fn fetch_sub(&self, value: u64, order: Ordering) -> u64;
    fn fetch_and(&self, value: u64, order: Ordering) -> u64;
    fn fetch_or(&self, value: u64, order: Ordering) -> u64;
    fn fetch_max(&self, value: u64, order: Ordering) -> u64;
    fn compare_exchange(
        &self,
        current: u64,
        new: u64,
        success: Ordering,
        failure: Ordering,
    ) -> Result<u64, u64>;

    /// Loads the word and swaps in what `change` makes of it, again until nobody has come between
    /// the two. Returns the value that was replaced.
    #[inline]
    fn update(&self, order: Ordering, change: impl Fn(u64) -> u64) -> u64 {
        let mut value = self.load(Ordering::Relaxed);
        loop {
            match self.compare_exchange(value, change(value), order, Ordering::Relaxed) {
                Ok(_) => return value,
                Err(current) => value = current,
            }
        }
    }

    /// Spins with the processor's pause instruction while any bit of `mask` is set, at most
    /// `limit` times, and returns the number of pauses. The loads are relaxed.
    ///
    /// It is a primitive so that the simulator can skip the iterations in which nothing changes.
    #[inline]
    fn spin_while_set(&self, mask: u64, limit: u32) -> u32 {
        self.spin_while(|value| value & mask != 0, limit)
    }

    /// The same while the word has this `value`.
    #[inline]
    fn spin_while_equal(&self, value: u64, limit: u32) -> u32 {
        self.spin_while(|found| found == value, limit)
    }

    /// The same while `keeps_waiting` holds for the word's value. It may depend on nothing else.
    fn spin_while(&self, keeps_waiting: impl Fn(u64) -> bool, limit: u32) -> u32;
}

/// A counting semaphore. Clones are handles to the same one. A post happens before the wait that
/// takes it.
pub trait Semaphore: Sealed + Clone + Send + Sync + 'static {
    /// A semaphore with a count of zero.
    fn new() -> Self;
    /// Adds one to the count, or wakes one sleeper.
    fn post(&self);
    /// As [`post`](Self::post), by a thread that is about to sleep, as a write to a socket is taken
    /// to be. The scheduler may then move the sleeper to the caller's processor.
    #[inline]
    fn post_synchronously(&self) {
        self.post();
    }

    /// Takes one from the count, sleeping while it is zero.
    fn wait(&self);
    /// As [`wait`](Self::wait), but returns `false` if `timeout` passes first.
    fn wait_timeout(&self, timeout: Nanos) -> bool;
    /// Whether both are handles to one semaphore.
    fn is(&self, other: &Self) -> bool;
}

/// Stands for plain shared data, so that the simulator can charge for its cache misses. Natively
/// it is empty and its methods do nothing.
pub trait Footprint: Sealed + Send + Sync + 'static {
    /// Data that no cache holds yet.
    fn new() -> Self;
    /// Declares that the caller reads `lines` cache lines of the data.
    fn read(&self, lines: u32);
    /// Declares that the caller changes `lines` cache lines of the data.
    fn write(&self, lines: u32);
}

/// A running thread. Dropping the handle leaves the thread running.
pub trait Join<T>: Sealed + Send + 'static {
    /// Sleeps until the thread ends, and returns its result.
    fn join(self) -> T;
}

/// Work that the caller really does, by its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Work {
    /// Copying or zeroing this many bytes.
    Copy(usize),
    /// Copying this many bytes between places in memory that no cache holds.
    ColdCopy(usize),
    /// CRC-32C over this many bytes.
    Checksum(usize),
    /// This many cycles of plain instructions on cached data, such as the steps of a scan.
    Cycles(u32),
    /// Compressing. Reading costs little beside the search that each item of the output takes.
    Compress {
        /// By what.
        compressor: Compressor,
        /// The bytes read.
        input: usize,
        /// The bytes written, whether or not they are kept.
        output: usize,
    },
}

/// A way to [compress](Work::Compress).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compressor {
    /// PostgreSQL's own.
    Pglz,
    /// LZ4's fast mode.
    Lz4,
    /// Zstandard at level 3.
    Zstd,
}

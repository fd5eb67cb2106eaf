//! Just enough of `Threads` over loom to run the locks.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{
    Atomic, Footprint, Join, Nanos, Semaphore, ThreadSpec, Threads, Usage, WaitEvent, Work,
};
use loom::sync::atomic::AtomicU64;
use loom::sync::{Condvar, Mutex};

pub(crate) struct Loom;

impl Sealed for Loom {}

impl Threads for Loom {
    type Atomic = Word;
    type Semaphore = Counter;
    type Footprint = Loom;
    type Join<T: Send + 'static> = Handle<T>;

    fn now() -> Nanos {
        Nanos::ZERO
    }

    fn sleep(_: Nanos) {
        loom::thread::yield_now();
    }

    fn socket() -> u32 {
        0
    }

    fn yield_now() {
        loom::thread::yield_now();
    }

    fn compute(_: Nanos) {}

    fn charge(_: Work) {}

    fn spawn<T: Send + 'static>(
        _: ThreadSpec,
        _: impl FnOnce() -> T + Send + 'static,
    ) -> Handle<T> {
        unreachable!("the models start their threads through loom")
    }

    fn own_semaphore() -> Counter {
        loom::thread_local!(static OWN: Counter = Counter::new());
        OWN.with(Counter::clone)
    }

    fn own_word() -> u32 {
        0
    }

    fn set_own_word(_: u32) {}

    fn random() -> u64 {
        0
    }

    fn set_wait(_: Option<WaitEvent>) -> Option<WaitEvent> {
        None
    }

    fn usage() -> Usage {
        Usage::default()
    }

    fn halt(reason: &str) -> ! {
        panic!("{reason}")
    }

    fn is_halted() -> bool {
        false
    }
}

impl Footprint for Loom {
    fn new() -> Self {
        Self
    }

    fn read(&self, _: u32) {}

    fn write(&self, _: u32) {}
}

pub(crate) struct Handle<T>(T);

impl<T> Sealed for Handle<T> {}

impl<T: Send + 'static> Join<T> for Handle<T> {
    fn join(self) -> T {
        self.0
    }
}

pub(crate) struct Word(AtomicU64);

impl Sealed for Word {}

macro_rules! forward {
    ($($method:ident),*) => {$(
        fn $method(&self, value: u64, order: Ordering) -> u64 {
            self.0.$method(value, order)
        }
    )*};
}

impl Atomic for Word {
    forward!(swap, fetch_add, fetch_sub, fetch_and, fetch_or, fetch_max);

    fn new(value: u64) -> Self {
        Self(AtomicU64::new(value))
    }

    fn load(&self, order: Ordering) -> u64 {
        self.0.load(order)
    }

    /// Loom does not order a plain store after another thread's earlier swap, as the memory model
    /// does, and would let a spinner see that swap for ever.
    fn store(&self, value: u64, order: Ordering) {
        self.0.swap(value, order);
    }

    fn compare_exchange(
        &self,
        current: u64,
        new: u64,
        success: Ordering,
        failure: Ordering,
    ) -> Result<u64, u64> {
        self.0.compare_exchange(current, new, success, failure)
    }

    fn spin_while(&self, keeps_waiting: impl Fn(u64) -> bool, _: u32) -> u32 {
        while keeps_waiting(self.0.load(Ordering::Relaxed)) {
            loom::thread::yield_now();
        }
        0
    }
}

#[derive(Clone)]
pub(crate) struct Counter(Arc<(Mutex<u32>, Condvar)>);

impl Sealed for Counter {}

impl Semaphore for Counter {
    fn new() -> Self {
        Self(Arc::new((Mutex::new(0), Condvar::new())))
    }

    fn post(&self) {
        *self.0.0.lock().unwrap() += 1;
        self.0.1.notify_one();
    }

    fn wait(&self) {
        let mut count = self.0.0.lock().unwrap();
        while *count == 0 {
            count = self.0.1.wait(count).unwrap();
        }
        *count -= 1;
    }

    /// Loom has no clock, so every timeout has passed already.
    fn wait_timeout(&self, _: Nanos) -> bool {
        let mut count = self.0.0.lock().unwrap();
        count.checked_sub(1).map(|rest| *count = rest).is_some()
    }

    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

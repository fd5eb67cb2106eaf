//! A counting semaphore whose sleepers a halt can wake.
//!
//! Sleepers park, which on Linux is one futex wait, and a post that finds one is one futex wake.
//! Otherwise neither side enters the kernel. A POSIX semaphore costs the same, but only a post or a
//! signal could get a thread out of it.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{Nanos, Semaphore};

use crate::context::{self, Context};
use crate::lock;

/// The semaphore of [`Native`](crate::Native). Sleepers wake in the order in which they came.
#[derive(Clone, Debug)]
pub struct NativeSemaphore(Arc<Mutex<State>>);

/// There are sleepers only while the count is zero.
#[derive(Debug, Default)]
struct State {
    count: u64,
    sleepers: VecDeque<Arc<Sleeper>>,
}

/// A thread's entry for a semaphore's queue.
#[derive(Debug)]
pub(crate) struct Sleeper {
    thread: Thread,
    /// Set, under the semaphore's lock, by the post that takes the entry off the queue.
    posted: AtomicBool,
}

impl Sleeper {
    pub(crate) fn current() -> Self {
        Self { thread: thread::current(), posted: AtomicBool::new(false) }
    }
}

impl NativeSemaphore {
    fn take(&self, timeout: Option<Nanos>) -> bool {
        let taken = Context::with(|context| {
            let sleeper = &context.sleeper;
            let mut state = lock(&self.0);
            if state.count > 0 {
                state.count -= 1;
                return true;
            }
            sleeper.posted.store(false, Relaxed);
            state.sleepers.push_back(Arc::clone(sleeper));
            drop(state);

            let is_posted = || sleeper.posted.load(Acquire);
            context.park_until(timeout, is_posted);
            if !is_posted() {
                lock(&self.0).sleepers.retain(|other| !Arc::ptr_eq(other, sleeper));
            }
            // A post may have come between the timeout and the lock.
            is_posted()
        });
        context::unwind_if_halted();
        taken
    }
}

impl Sealed for NativeSemaphore {}

impl Semaphore for NativeSemaphore {
    fn new() -> Self {
        Self(Arc::default())
    }

    fn post(&self) {
        // A guard that a panic drops must not hand half-changed data to a thread that runs on.
        if thread::panicking() {
            context::unwind_if_halted();
        }
        let mut state = lock(&self.0);
        let Some(sleeper) = state.sleepers.pop_front() else {
            state.count += 1;
            return;
        };
        sleeper.posted.store(true, Release);
        drop(state);
        sleeper.thread.unpark();
    }

    fn wait(&self) {
        self.take(None);
    }

    fn wait_timeout(&self, timeout: Nanos) -> bool {
        self.take(Some(timeout))
    }

    #[inline]
    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

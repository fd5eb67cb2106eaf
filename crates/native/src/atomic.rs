//! Shared words, which are the standard library's.

use std::sync::atomic::{AtomicU64, Ordering};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{Atomic, Footprint};

use crate::context;

/// Some tens of microseconds of spinning.
const PAUSES_PER_HALT_CHECK: u32 = 1024;

/// The shared word of [`Native`](crate::Native).
#[derive(Debug)]
#[repr(transparent)]
pub struct NativeAtomic(AtomicU64);

macro_rules! forward {
    ($($method:ident),*) => {$(
        #[inline]
        fn $method(&self, value: u64, order: Ordering) -> u64 {
            self.0.$method(value, order)
        }
    )*};
}

impl Sealed for NativeAtomic {}

impl Atomic for NativeAtomic {
    #[inline]
    fn new(value: u64) -> Self {
        Self(AtomicU64::new(value))
    }

    #[inline]
    fn load(&self, order: Ordering) -> u64 {
        self.0.load(order)
    }

    #[inline]
    fn store(&self, value: u64, order: Ordering) {
        self.0.store(value, order);
    }

    forward!(swap, fetch_add, fetch_sub, fetch_and, fetch_or, fetch_max);

    #[inline]
    fn compare_exchange(
        &self,
        current: u64,
        new: u64,
        success: Ordering,
        failure: Ordering,
    ) -> Result<u64, u64> {
        self.0.compare_exchange(current, new, success, failure)
    }

    #[inline]
    fn spin_while(&self, keeps_waiting: impl Fn(u64) -> bool, limit: u32) -> u32 {
        let mut pauses = 0;
        while pauses < limit && keeps_waiting(self.0.load(Ordering::Relaxed)) {
            if pauses.is_multiple_of(PAUSES_PER_HALT_CHECK) && context::unwind_if_halted() {
                return limit;
            }
            std::hint::spin_loop();
            pauses += 1;
        }
        pauses
    }
}

/// The footprint of [`Native`](crate::Native), which is empty: real caches need no telling.
#[derive(Debug)]
#[non_exhaustive]
pub struct NativeFootprint;

impl Sealed for NativeFootprint {}

impl Footprint for NativeFootprint {
    #[inline]
    fn new() -> Self {
        Self
    }

    #[inline]
    fn read(&self, _: u32) {}

    #[inline]
    fn write(&self, _: u32) {}
}

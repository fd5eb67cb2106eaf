//! Shared words and shared data, each with a cache line's state.

use std::sync::atomic::{AtomicU64, Ordering, Ordering::Relaxed};

use flushlab_numa::{Access, Line};
use flushlab_platform::sealed::Sealed;
use flushlab_platform::{Atomic, Footprint, Nanos};

use crate::prefetch::prefetch;
use crate::world::if_alive;

/// A load or a store that hits. It must take some time, or a loop of them would stop the clock.
const PLAIN_ACCESS: Nanos = Nanos(1);

/// A simulated shared word. Operations take effect in the order in which they are issued.
#[derive(Debug)]
#[repr(align(32))]
pub struct SimAtomic {
    /// Atomic only to be `Sync`: one host thread uses it.
    value: AtomicU64,
    line: Line,
}

impl SimAtomic {
    /// Waits for this thread's turn, and charges it for getting the line.
    #[inline]
    fn access(&self, access: Access, locked: bool) {
        self.try_access(access, locked, None);
    }

    /// As [`access`](Self::access), for a compare-and-swap if it `expects` a value.
    ///
    /// A core that fails a compare-and-swap has the line, and its retry follows within nanoseconds.
    /// So the failure's stall is owed, not paid, and the retry takes the same place in the line's queue.
    fn try_access(&self, access: Access, locked: bool, expects: Option<u64>) {
        if_alive(|world| {
            prefetch(self.address());
            let mut owed = Nanos::ZERO;
            let failed_swap = world.scheduler().me().failed_swap.take();
            if let Some((address, stall)) = failed_swap {
                owed = stall;
                if expects.is_none() || address != self.address() {
                    world.scheduler().me().clock += std::mem::take(&mut owed);
                }
            }
            let scheduler = &mut *world.settle();
            if access == Access::Write && !scheduler.spinners.is_empty() {
                scheduler.alert_spinners(self.address());
            }
            let me = &mut scheduler.threads[scheduler.current.0 as usize];
            let transfer = scheduler.coherence.access_word(&self.line, me.cpu, access, me.clock);
            let own_work = if locked { scheduler.machine.cpu.atomic } else { Nanos::ZERO };
            let stall = (transfer.max(owed) + own_work).max(PLAIN_ACCESS);
            if owed == Nanos::ZERO && expects.is_some_and(|value| value != self.value.load(Relaxed))
            {
                me.failed_swap = Some((self.address(), stall));
            } else {
                me.clock += stall;
            }
        });
    }

    #[inline]
    fn update(&self, change: impl FnOnce(u64) -> u64) -> u64 {
        self.access(Access::Write, true);
        let old = self.value.load(Relaxed);
        self.value.store(change(old), Relaxed);
        old
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl Sealed for SimAtomic {}

impl Atomic for SimAtomic {
    fn new(value: u64) -> Self {
        Self { value: AtomicU64::new(value), line: Line::default() }
    }

    #[inline]
    fn load(&self, _: Ordering) -> u64 {
        self.access(Access::Read, false);
        self.value.load(Relaxed)
    }

    #[inline]
    fn store(&self, value: u64, order: Ordering) {
        self.access(Access::Write, order == Ordering::SeqCst);
        self.value.store(value, Relaxed);
    }

    #[inline]
    fn swap(&self, value: u64, _: Ordering) -> u64 {
        self.update(|_| value)
    }

    #[inline]
    fn fetch_add(&self, value: u64, _: Ordering) -> u64 {
        self.update(|old| old.wrapping_add(value))
    }

    #[inline]
    fn fetch_sub(&self, value: u64, _: Ordering) -> u64 {
        self.update(|old| old.wrapping_sub(value))
    }

    #[inline]
    fn fetch_and(&self, value: u64, _: Ordering) -> u64 {
        self.update(|old| old & value)
    }

    #[inline]
    fn fetch_or(&self, value: u64, _: Ordering) -> u64 {
        self.update(|old| old | value)
    }

    #[inline]
    fn fetch_max(&self, value: u64, _: Ordering) -> u64 {
        self.update(|old| old.max(value))
    }

    /// A failure takes the line too, as on x86.
    #[inline]
    fn compare_exchange(
        &self,
        current: u64,
        new: u64,
        _: Ordering,
        _: Ordering,
    ) -> Result<u64, u64> {
        self.try_access(Access::Write, true, Some(current));
        let old = self.value.load(Relaxed);
        if old != current {
            return Err(old);
        }
        self.value.store(new, Relaxed);
        Ok(old)
    }

    /// A spinner rereads its own copy of the line, which nobody notices, so it is woken only when
    /// a write takes that copy away.
    fn spin_while(&self, keeps_waiting: impl Fn(u64) -> bool, limit: u32) -> u32 {
        let mut pauses = 0;
        while pauses < limit && keeps_waiting(self.load(Relaxed)) {
            let paused = if_alive(|world| {
                let mut scheduler = world.scheduler();
                let (start, pause) = (scheduler.me().clock, scheduler.machine.cpu.pause);
                let deadline = start + pause * u64::from(limit - pauses);
                let slice_end = scheduler.me().slice_end.max(start + pause);
                scheduler.start_spinning(self.address(), deadline.min(slice_end));
                drop(scheduler);
                world.switch();
                (world.scheduler().me().clock - start).0 / pause.0
            });
            pauses += paused.unwrap_or(u64::MAX).clamp(1, u64::from(limit - pauses)) as u32;
        }
        pauses
    }
}

/// Simulated plain data.
#[derive(Debug)]
pub struct SimFootprint(Line);

impl SimFootprint {
    fn access(&self, lines: u32, access: Access) {
        if_alive(|world| {
            let scheduler = &mut *world.scheduler();
            let me = &mut scheduler.threads[scheduler.current.0 as usize];
            me.clock += scheduler.coherence.access_data(&self.0, lines, me.cpu, access, me.clock);
        });
    }
}

impl Sealed for SimFootprint {}

impl Footprint for SimFootprint {
    fn new() -> Self {
        Self(Line::default())
    }

    #[inline]
    fn read(&self, lines: u32) {
        self.access(lines, Access::Read);
    }

    #[inline]
    fn write(&self, lines: u32) {
        self.access(lines, Access::Write);
    }
}

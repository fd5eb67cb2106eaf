//! Shared words and shared data, each with a cache line's state.

use std::cell::RefMut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering, Ordering::Relaxed};

use flushlab_numa::{Access, Line};
use flushlab_platform::sealed::Sealed;
use flushlab_platform::{Atomic, Footprint, Nanos};

use crate::scheduler::Scheduler;
use crate::world::{World, if_alive};

/// A load or a store that hits. It must take some time, or a loop of them would stop the clock.
const PLAIN_ACCESS: Nanos = Nanos(1);
const WORDS_PER_LINE: usize = 8;

/// A simulated shared word. Operations take effect in the order in which they are issued.
#[derive(Debug)]
#[repr(C)]
pub struct SimAtomic {
    /// Atomic only to be `Sync`: one host thread uses it.
    value: AtomicU64,
    /// The line that it shares with its neighbours in an array, which then replaces its own.
    shared_line: Option<Arc<Line>>,
    own_line: Line,
}

/// What an operation needs of its line.
#[derive(Clone, Copy)]
struct Step {
    access: Access,
    /// Whether the instruction has the `lock` prefix.
    is_locked: bool,
}

impl Step {
    const LOAD: Self = Self { access: Access::Read, is_locked: false };
    const STORE: Self = Self { access: Access::Write, is_locked: false };
    const LOCKED: Self = Self { access: Access::Write, is_locked: true };
}

/// Each of these is compiled once, with its step's branches gone, and called from the real code.
impl SimAtomic {
    fn simulate_load(&self) {
        if_alive(|world| self.take_step(&mut await_turn(world), Step::LOAD));
    }

    fn simulate_store(&self) {
        if_alive(|world| self.take_step(&mut await_turn(world), Step::STORE));
    }

    fn simulate_locked(&self) {
        if_alive(|world| self.take_step(&mut await_turn(world), Step::LOCKED));
    }

    /// The load of an update, and its swap too if no other thread can come between them. Returns
    /// whether it did both.
    fn simulate_update(&self) -> bool {
        let both = if_alive(|world| {
            let scheduler = &mut *await_turn(world);
            self.take_step(scheduler, Step::LOAD);
            let may_swap = scheduler.may_go_on();
            if may_swap {
                self.take_step(scheduler, Step::LOCKED);
            }
            may_swap
        });
        both.unwrap_or(true)
    }

    /// A core that fails a compare-and-swap has the line, and its retry follows within nanoseconds.
    /// So the failure's stall is owed, not paid, and the retry takes the same place in the line's queue.
    fn simulate_swap(&self, expected: u64) {
        if_alive(|world| {
            let is_retry = |&mut (address, _): &mut _| address == self.address();
            let retried = world.scheduler().me().failed_swap.take_if(is_retry);
            let owed = retried.map_or(Nanos::ZERO, |(_, stall)| stall);
            let scheduler = &mut *await_turn(world);
            let stall = self.stall(scheduler, Step::LOCKED, owed);
            if owed == Nanos::ZERO && expected != self.value.load(Relaxed) {
                scheduler.owe(self.address(), stall);
            } else {
                scheduler.me().clock += stall;
            }
        });
    }
}

/// Settles the current thread, which first pays any stall that it owes.
#[inline(always)]
fn await_turn(world: &World) -> RefMut<'_, Scheduler> {
    let mut scheduler = world.scheduler();
    if scheduler.may_go_on() {
        return scheduler;
    }
    let me = scheduler.me();
    if let Some((_, stall)) = me.failed_swap {
        std::hint::cold_path();
        me.failed_swap = None;
        me.clock += stall;
    }
    world.await_turn(scheduler)
}

impl SimAtomic {
    #[inline(always)]
    fn take_step(&self, scheduler: &mut Scheduler, step: Step) {
        let stall = self.stall(scheduler, step, Nanos::ZERO);
        scheduler.me().clock += stall;
    }

    /// Gives the current thread the line. Returns how long that takes, and at least what is `owed`.
    #[inline(always)]
    fn stall(&self, scheduler: &mut Scheduler, step: Step, owed: Nanos) -> Nanos {
        let (line, is_write) = (self.line(), step.access == Access::Write);
        let address = std::ptr::from_ref(line).addr();
        if is_write && line.is_watched() {
            std::hint::cold_path();
            line.set_watched(false);
            scheduler.alert_spinners(address);
        }
        let own_work = if step.is_locked { scheduler.machine.cpu.atomic } else { Nanos::ZERO };
        let me = scheduler.threads.current();
        let stall = scheduler.coherence.access_word(line, me.cpu, step.access, me.clock);
        (stall.max(owed) + own_work).max(PLAIN_ACCESS)
    }

    #[inline(always)]
    fn line(&self) -> &Line {
        self.shared_line.as_deref().unwrap_or(&self.own_line)
    }

    #[inline]
    fn modify(&self, change: impl FnOnce(u64) -> u64) -> u64 {
        self.simulate_locked();
        let old = self.value.load(Relaxed);
        self.value.store(change(old), Relaxed);
        old
    }

    #[inline]
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl Sealed for SimAtomic {}

impl Atomic for SimAtomic {
    #[inline]
    fn new(value: u64) -> Self {
        Self { value: AtomicU64::new(value), shared_line: None, own_line: Line::default() }
    }

    fn array(len: usize, value: u64) -> Box<[Self]> {
        let mut words: Box<[Self]> = (0..len).map(|_| Self::new(value)).collect();
        if if_alive(|world| world.scheduler().machine.cpu.false_sharing).unwrap_or(true) {
            for neighbours in words.chunks_mut(WORDS_PER_LINE) {
                let line = Arc::new(Line::default());
                neighbours.iter_mut().for_each(|word| word.shared_line = Some(Arc::clone(&line)));
            }
        }
        words
    }

    #[inline]
    fn load(&self, _: Ordering) -> u64 {
        self.simulate_load();
        self.value.load(Relaxed)
    }

    #[inline]
    fn store(&self, value: u64, order: Ordering) {
        if order == Ordering::SeqCst {
            self.simulate_locked();
        } else {
            self.simulate_store();
        }
        self.value.store(value, Relaxed);
    }

    #[inline]
    fn swap(&self, value: u64, _: Ordering) -> u64 {
        self.modify(|_| value)
    }

    #[inline]
    fn fetch_add(&self, value: u64, _: Ordering) -> u64 {
        self.modify(|old| old.wrapping_add(value))
    }

    #[inline]
    fn fetch_sub(&self, value: u64, _: Ordering) -> u64 {
        self.modify(|old| old.wrapping_sub(value))
    }

    #[inline]
    fn fetch_and(&self, value: u64, _: Ordering) -> u64 {
        self.modify(|old| old & value)
    }

    #[inline]
    fn fetch_or(&self, value: u64, _: Ordering) -> u64 {
        self.modify(|old| old | value)
    }

    #[inline]
    fn fetch_max(&self, value: u64, _: Ordering) -> u64 {
        self.modify(|old| old.max(value))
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
        self.simulate_swap(current);
        let old = self.value.load(Relaxed);
        if old != current {
            return Err(old);
        }
        self.value.store(new, Relaxed);
        Ok(old)
    }

    #[inline]
    fn update(&self, _: Ordering, change: impl Fn(u64) -> u64) -> u64 {
        let mut has_swapped = self.simulate_update();
        let mut old = self.value.load(Relaxed);
        while !has_swapped {
            self.simulate_swap(old);
            let found = self.value.load(Relaxed);
            has_swapped = std::mem::replace(&mut old, found) == found;
        }
        self.value.store(change(old), Relaxed);
        old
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
                self.line().set_watched(true);
                let address = std::ptr::from_ref(self.line()).addr();
                scheduler.start_spinning(address, deadline.min(slice_end));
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
    #[inline(always)]
    fn access(&self, world: &World, lines: u32, access: Access) {
        let scheduler = &mut *world.scheduler();
        let me = scheduler.threads.current();
        me.clock += scheduler.coherence.access_data(&self.0, lines, me.cpu, access, me.clock);
    }
}

impl Sealed for SimFootprint {}

impl Footprint for SimFootprint {
    #[inline]
    fn new() -> Self {
        Self(Line::default())
    }

    fn read(&self, lines: u32) {
        if_alive(|world| self.access(world, lines, Access::Read));
    }

    fn write(&self, lines: u32) {
        if_alive(|world| self.access(world, lines, Access::Write));
    }
}

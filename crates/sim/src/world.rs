//! One running simulation: how platform calls find it, and switching between its coroutines.

#![allow(
    unsafe_code,
    reason = "platform calls take no context, so they reach the world by pointer"
)]

use std::cell::{Cell, RefCell, RefMut};
use std::ptr::null;

use corosensei::{Coroutine, Yielder};
use flushlab_numa::TaskId;
use flushlab_platform::{Nanos, ThreadSpec};
use flushlab_storage::Storage;

use crate::host::SimHost;
use crate::scheduler::{Pause, Scheduler};
use crate::stack::StaggeredStack;

thread_local! {
    static WORLD: Cell<*const World> = const { Cell::new(null()) };
}

pub(crate) type Fiber = Coroutine<(), (), (), StaggeredStack>;

pub(crate) struct World {
    /// Tells this world's handles from those of an earlier one.
    pub id: u64,
    pub storage: Storage<SimHost>,
    /// Threads that have been started, until the run loop takes them over.
    pub newborn: RefCell<Vec<Fiber>>,
    /// Once set, no platform call switches threads or touches storage.
    pub dead: Cell<bool>,
    /// Never borrowed across a switch.
    scheduler: RefCell<Scheduler>,
    /// The running coroutine's way back to the run loop.
    yielder: Cell<*const Yielder<(), ()>>,
}

/// The payload with which a halting thread unwinds.
pub(crate) struct Halt(pub String);

/// Calls `body` with the world that this host thread is running, unless it has died or there is none.
#[inline(always)]
pub(crate) fn if_alive<T>(body: impl FnOnce(&World) -> T) -> Option<T> {
    // SAFETY: the pointer is set only while `World::enter` borrows the world. Coroutines, which keep
    // this reference across switches, are all unwound before `enter` returns.
    let world = unsafe { WORLD.get().as_ref() }?;
    if world.dead.get() { None } else { Some(body(world)) }
}

/// As [`if_alive`], for calls that have no meaning outside a simulation.
#[inline(always)]
pub(crate) fn with_world<T>(body: impl FnOnce(&World) -> T) -> T {
    // SAFETY: as in `if_alive`.
    body(unsafe { WORLD.get().as_ref() }.expect("`Sim` works only inside `Simulation::run`"))
}

impl World {
    pub(crate) fn new(id: u64, scheduler: Scheduler, storage: Storage<SimHost>) -> Self {
        Self {
            id,
            storage,
            newborn: RefCell::default(),
            dead: Cell::new(false),
            scheduler: RefCell::new(scheduler),
            yielder: Cell::new(null()),
        }
    }

    /// Makes this the host thread's world while `body` runs the coroutines that it is lent.
    /// Afterwards the world is dead and every stack has been unwound.
    pub(crate) fn enter<T>(&self, body: impl FnOnce(&mut Vec<Option<Fiber>>) -> T) -> T {
        struct Entered<'a>(&'a World, Vec<Option<Fiber>>);

        impl Drop for Entered<'_> {
            fn drop(&mut self) {
                self.0.dead.set(true);
                self.1.clear();
                drop(self.0.newborn.take());
                WORLD.set(null());
            }
        }

        assert!(WORLD.get().is_null(), "a simulation cannot run inside another");
        WORLD.set(self);
        body(&mut Entered(self, Vec::new()).1)
    }

    #[inline]
    pub(crate) fn scheduler(&self) -> RefMut<'_, Scheduler> {
        self.scheduler.borrow_mut()
    }

    /// Starts a thread at `now`.
    pub(crate) fn start(
        &self,
        spec: ThreadSpec,
        now: Nanos,
        body: impl FnOnce() + 'static,
    ) -> Result<(), String> {
        let task = self.add(spec, now, body)?;
        self.scheduler().run_queues.count_as_load(task);
        self.scheduler().start(task, now);
        Ok(())
    }

    /// Adds a thread that is blocked from `now`.
    pub(crate) fn add(
        &self,
        spec: ThreadSpec,
        now: Nanos,
        body: impl FnOnce() + 'static,
    ) -> Result<TaskId, String> {
        let stack = StaggeredStack::new(self.scheduler().threads.len());
        let stack =
            stack.map_err(|error| format!("no memory for the stack of {}: {error}", spec.name))?;
        let task = self.scheduler().add(spec, now)?;
        // A coroutine can capture at most 1 KiB.
        let body: Box<dyn FnOnce()> = Box::new(body);
        self.newborn.borrow_mut().push(Coroutine::with_stack(stack, move |yielder, ()| {
            with_world(|world| {
                world.yielder.set(yielder);
                body();
                world.settle();
                world.scheduler().exit();
            });
        }));
        Ok(task)
    }

    /// Lets every earlier thread run, so that the current one may touch shared state.
    #[inline(always)]
    pub(crate) fn settle(&self) -> RefMut<'_, Scheduler> {
        let mut scheduler = self.scheduler();
        if scheduler.may_go_on() { scheduler } else { self.await_turn(scheduler) }
    }

    /// Settles a thread that has passed its horizon.
    ///
    /// After a switch the host mispredicts each return, so this has no frame of its own.
    #[inline(always)]
    pub(crate) fn await_turn<'a>(
        &'a self,
        mut scheduler: RefMut<'a, Scheduler>,
    ) -> RefMut<'a, Scheduler> {
        scheduler.begin_event();
        // Asking again after a switch is what ends the time slice of a thread that always yields.
        while scheduler.must_yield() {
            drop(scheduler);
            self.switch();
            scheduler = self.scheduler();
            if scheduler.is_within_horizon() || self.dead.get() {
                return scheduler;
            }
        }
        scheduler.look_ahead();
        scheduler
    }

    /// Returns when the pause is over.
    #[inline(always)]
    pub(crate) fn pause(&self, pause: Pause) {
        let goes_on = self.scheduler().pause(pause);
        if !goes_on {
            self.switch();
        }
    }

    /// Sleeps until woken or until `deadline`. The caller is settled, and so it returns.
    #[inline(always)]
    pub(crate) fn block(&self, deadline: Option<Nanos>) {
        self.scheduler().block(deadline);
        self.switch();
    }

    /// Returns to the run loop, and comes back when the current thread is the earliest.
    #[inline(always)]
    pub(crate) fn switch(&self) {
        if self.is_dying() {
            return;
        }
        let yielder = self.yielder.get();
        {
            let (scheduler, on_stack) = (&mut *self.scheduler(), 0u8);
            scheduler.me().stack_top = (&raw const on_stack).addr();
        }
        // SAFETY: only coroutines call this. Each sets the pointer to its own yielder, which lives
        // as long as it does, when it starts and whenever it is resumed.
        unsafe { &*yielder }.suspend(());
        self.yielder.set(yielder);
    }

    /// Whether the world is dead, as it is from the moment that a thread panics: a coroutine that
    /// was suspended halfway through unwinding could not be unwound again.
    #[inline]
    pub(crate) fn is_dying(&self) -> bool {
        if std::thread::panicking() {
            self.dead.set(true);
        }
        self.dead.get()
    }

    /// Kills the world and unwinds the current thread.
    pub(crate) fn halt(&self, reason: String) -> ! {
        self.dead.set(true);
        std::panic::resume_unwind(Box::new(Halt(reason)))
    }
}

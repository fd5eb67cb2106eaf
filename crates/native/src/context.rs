//! What the platform keeps for each thread, and how a thread sleeps and unwinds.

use std::cell::{Cell, OnceCell, RefCell};
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use flushlab_platform::{Ledger, Nanos, Semaphore, Usage, WaitEvent};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use crate::semaphore::Sleeper;
use crate::team::{Ending, Team};
use crate::{NativeSemaphore, os};

/// One thread's state.
pub(crate) struct Context {
    /// The threads of its run, if it is in one.
    pub(crate) team: Option<Arc<Team>>,
    pub(crate) semaphore: NativeSemaphore,
    pub(crate) sleeper: Arc<Sleeper>,
    pub(crate) word: Cell<u32>,
    generator: RefCell<Xoshiro256PlusPlus>,
    ledger: RefCell<Ledger>,
    /// The kernel's counts when the ledger was opened, so that both cover the same time.
    used_before: Usage,
}

thread_local! {
    static CONTEXT: OnceCell<Context> = const { OnceCell::new() };
    /// Whether the thread's waits go into its ledger. Until then, only the event is kept.
    static IS_TIMED: Cell<bool> = const { Cell::new(false) };
    static UNTIMED_EVENT: Cell<Option<WaitEvent>> = const { Cell::new(None) };
}

impl Context {
    /// Sets up a thread that the platform has just started.
    pub(crate) fn install(team: Option<Arc<Team>>, seed: u64) {
        CONTEXT.with(|cell| {
            cell.get_or_init(|| Self::new(team, seed));
        });
    }

    /// Lends the caller's context. A thread that somebody else started gets one on first use.
    #[inline]
    pub(crate) fn with<T>(body: impl FnOnce(&Self) -> T) -> T {
        static NEXT_SEED: AtomicU64 = AtomicU64::new(0);
        CONTEXT.with(|cell| {
            body(cell.get_or_init(|| Self::new(None, NEXT_SEED.fetch_add(1, Relaxed))))
        })
    }

    #[cold]
    fn new(team: Option<Arc<Team>>, seed: u64) -> Self {
        let now = clock();
        IS_TIMED.set(team.is_some());
        Self {
            team,
            semaphore: NativeSemaphore::new(),
            sleeper: Arc::new(Sleeper::current()),
            word: Cell::new(0),
            generator: RefCell::new(Xoshiro256PlusPlus::seed_from_u64(seed)),
            ledger: RefCell::new(Ledger::new(now)),
            used_before: os::thread_usage(),
        }
    }

    pub(crate) fn random(&self) -> u64 {
        self.generator.borrow_mut().next_u64()
    }

    fn book(&self, event: Option<WaitEvent>) -> Option<WaitEvent> {
        self.ledger.borrow_mut().switch(event, clock())
    }

    pub(crate) fn usage(&self) -> Usage {
        if !IS_TIMED.replace(true) {
            self.book(UNTIMED_EVENT.get());
        }
        let mut usage = os::thread_usage().since(&self.used_before);
        usage.waits = self.ledger.borrow_mut().usage(clock()).waits;
        usage
    }

    /// Whether the run is over. If this thread is panicking it ends the run here, without waiting
    /// for the panic to reach the top of the stack, so that its destructors never block.
    #[inline]
    pub(crate) fn is_halted(&self) -> bool {
        let Some(team) = &self.team else { return false };
        if thread::panicking() && !team.is_halted() {
            team.stop(Ending::Panicking(thread::current()));
        }
        team.is_halted()
    }

    /// Sleeps until `is_done`, the timeout or a halt. Whoever makes `is_done` true must then unpark
    /// this thread. Every sleep goes through here, so a halt need only unpark each thread once.
    pub(crate) fn park_until(&self, timeout: Option<Nanos>, is_done: impl Fn() -> bool) {
        let deadline = timeout.map(|timeout| Nanos(clock().0.saturating_add(timeout.0)));
        while !is_done() && !self.is_halted() {
            match deadline.map(|deadline| deadline.saturating_sub(clock())) {
                None => thread::park(),
                Some(Nanos::ZERO) => return,
                Some(left) => thread::park_timeout(Duration::from_nanos(left.0)),
            }
        }
    }
}

/// Books the caller's time to `event` from now on, and returns the event that it replaces.
#[inline]
pub(crate) fn set_wait(event: Option<WaitEvent>) -> Option<WaitEvent> {
    if IS_TIMED.get() { set_timed_wait(event) } else { UNTIMED_EVENT.replace(event) }
}

#[inline(never)]
fn set_timed_wait(event: Option<WaitEvent>) -> Option<WaitEvent> {
    Context::with(|context| context.book(event))
}

/// The time since the process first asked.
#[inline]
pub(crate) fn clock() -> Nanos {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    Nanos(START.elapsed().as_nanos() as u64)
}

/// Whether the caller's run is over. Every lock's release asks, so the usual answer takes one load.
#[inline]
pub(crate) fn is_halted() -> bool {
    (Team::any_is_halted() || thread::panicking()) && is_own_run_halted()
}

#[cold]
fn is_own_run_halted() -> bool {
    Context::with(Context::is_halted)
}

/// Unwinds the caller if its run is over. A caller that is unwinding already gets `true` instead,
/// and must not wait for anything.
#[inline]
pub(crate) fn unwind_if_halted() -> bool {
    let halted = is_halted();
    if halted && !thread::panicking() {
        unwind();
    }
    halted
}

/// Tells the caller's run, if it is in one, that a call was refused for lack of space.
pub(crate) fn note_full_disk() {
    if let Some(team) = Context::with(|context| context.team.clone()) {
        team.found_disk_full.store(true, Relaxed);
    }
}

/// Ends the caller's run for `reason`, unless it is over already, and never returns.
pub(crate) fn halt(reason: &str) -> ! {
    let Some(team) = Context::with(|context| context.team.clone()) else { panic!("{reason}") };
    if !Context::with(Context::is_halted) {
        team.stop(Ending::Halted(reason.to_owned()));
    }
    if !thread::panicking() {
        unwind();
    }
    // A destructor got here. Unwinding out of it would abort the process and leave the scratch
    // folder behind, so the run goes on without this thread.
    team.abandon_caller();
    loop {
        thread::park();
    }
}

/// Unlike a panic, this prints nothing.
#[cold]
fn unwind() -> ! {
    resume_unwind(Box::new("the run is over"))
}

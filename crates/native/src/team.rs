//! The threads of one run, and how they are stopped together.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::thread::{self, JoinHandle, Thread};

use crate::{Pinning, lock};

/// The threads of one run.
#[derive(Default)]
pub(crate) struct Team {
    halted: Flag,
    state: Mutex<State>,
    emptied: Condvar,
    pub(crate) pinning: Mutex<Pinning>,
    pub(crate) found_disk_full: AtomicBool,
}

/// Every thread keeps reading this, so it shares no cache line with anything that is written.
#[derive(Default)]
#[repr(align(128))]
struct Flag(AtomicBool);

#[derive(Default)]
struct State {
    ending: Option<Ending>,
    running: Vec<JoinHandle<()>>,
    exiting: Vec<JoinHandle<()>>,
}

/// Why a run ended. The first cause stands, since later ones tend to follow from it.
#[derive(Clone)]
pub(crate) enum Ending {
    Finished,
    Halted(String),
    /// This thread is unwinding from a panic, whose message is known only once it is caught.
    Panicking(Thread),
    Panicked(String),
    Interrupted,
}

struct Registry {
    interrupted: bool,
    teams: Vec<Weak<Team>>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { interrupted: false, teams: Vec::new() });

/// The teams that are halted, and still exist.
static HALTED_TEAMS: AtomicUsize = AtomicUsize::new(0);

/// Halts every run in this process, and makes later ones refuse to start. Each one removes its
/// folder and returns [`Interrupted`](crate::NativeError::Interrupted).
///
/// It takes locks, so call it from a thread that handles Ctrl-C and not from a signal handler.
pub fn interrupt() {
    let mut registry = lock(&REGISTRY);
    registry.interrupted = true;
    for team in registry.teams.iter().filter_map(Weak::upgrade) {
        team.stop(Ending::Interrupted);
    }
}

impl Team {
    /// A team with no threads yet, or `None` after [`interrupt`].
    pub(crate) fn register() -> Option<Arc<Self>> {
        let mut registry = lock(&REGISTRY);
        registry.teams.retain(|team| team.strong_count() > 0);
        (!registry.interrupted).then(|| {
            let team = Arc::default();
            registry.teams.push(Arc::downgrade(&team));
            team
        })
    }

    #[inline]
    pub(crate) fn is_halted(&self) -> bool {
        self.halted.0.load(Acquire)
    }

    #[inline]
    pub(crate) fn any_is_halted() -> bool {
        HALTED_TEAMS.load(Acquire) != 0
    }

    /// Ends the run and wakes its threads.
    #[cold]
    pub(crate) fn stop(&self, ending: Ending) {
        let mut state = lock(&self.state);
        match (&state.ending, &ending) {
            (None, _) => {}
            (Some(Ending::Panicking(first)), Ending::Halted(_) | Ending::Panicked(_))
                if first.id() == thread::current().id() => {}
            _ => return,
        }
        if state.ending.replace(ending).is_none() {
            HALTED_TEAMS.fetch_add(1, Release);
        }
        self.halted.0.store(true, Release);
        state.running.iter().for_each(|handle| handle.thread().unpark());
    }

    /// Starts a member. `body` must not unwind.
    pub(crate) fn start(
        self: &Arc<Self>,
        builder: thread::Builder,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let team = Arc::clone(self);
        // Held until the thread is listed, so that neither a halt nor its own exit misses it.
        let mut state = lock(&self.state);
        state.exiting.retain(|handle| !handle.is_finished());
        state.running.push(builder.spawn(move || {
            body();
            team.remove_caller(|state, handle| state.exiting.push(handle));
        })?);
        Ok(())
    }

    /// Lets the run end without the calling thread, which will never exit.
    pub(crate) fn abandon_caller(&self) {
        self.remove_caller(|_, handle| drop(handle));
    }

    fn remove_caller(&self, dispose: impl FnOnce(&mut State, JoinHandle<()>)) {
        let caller = thread::current().id();
        let mut state = lock(&self.state);
        if let Some(at) = state.running.iter().position(|handle| handle.thread().id() == caller) {
            let handle = state.running.swap_remove(at);
            dispose(&mut state, handle);
        }
        if state.running.is_empty() {
            self.emptied.notify_all();
        }
    }

    /// Waits until every member has exited, and returns why the run ended.
    pub(crate) fn join(&self) -> Ending {
        let state = self.emptied.wait_while(lock(&self.state), |state| !state.running.is_empty());
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        let (exiting, ending) = (std::mem::take(&mut state.exiting), state.ending.clone());
        drop(state);
        for handle in exiting {
            handle.join().expect("a member catches its own panics");
        }
        ending.expect("the first thread stops the run as it exits")
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        HALTED_TEAMS.fetch_sub(self.is_halted().into(), Release);
    }
}

//! Starting and joining threads.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{Join, Semaphore, ThreadSpec};

use crate::context::{self, Context};
use crate::team::{Ending, Team};
use crate::topology::Topology;
use crate::{NativeSemaphore, lock};

/// A running thread of [`Native`](crate::Native).
pub struct NativeJoin<T>(Arc<Outcome<T>>);

struct Outcome<T> {
    /// Stays empty if the thread was halted.
    result: Mutex<Option<thread::Result<T>>>,
    ended: NativeSemaphore,
}

impl<T> NativeJoin<T> {
    /// The result of a thread that has ended, unless it was halted.
    pub(crate) fn take(self) -> Option<T> {
        let result = lock(&self.0.result).take()?;
        Some(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl<T> Sealed for NativeJoin<T> {}

impl<T: Send + 'static> Join<T> for NativeJoin<T> {
    fn join(self) -> T {
        self.0.ended.wait();
        self.take().unwrap_or_else(|| context::halt("joined a thread whose run is over"))
    }
}

impl<T> fmt::Debug for NativeJoin<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NativeJoin").finish_non_exhaustive()
    }
}

/// Starts a thread in `team`, or outside any run. An error is the reason why the host refused.
pub(crate) fn start<T: Send + 'static>(
    team: Option<Arc<Team>>,
    seed: u64,
    spec: ThreadSpec,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<NativeJoin<T>, String> {
    let outcome = Arc::new(Outcome { result: Mutex::new(None), ended: NativeSemaphore::new() });
    let handle = NativeJoin(Arc::clone(&outcome));
    let (topology, own_team, placement) = (Topology::get(), team.clone(), spec.placement);
    let main = move || {
        let pinning = topology.place_caller(&placement);
        if let Some(team) = &own_team {
            lock(&team.pinning).add(pinning);
        }
        Context::install(own_team.clone(), seed);
        match own_team {
            Some(team) => run_member(&team, outcome, body),
            None => {
                let result = catch_unwind(AssertUnwindSafe(body));
                *lock(&outcome.result) = Some(result);
                outcome.ended.post();
            }
        }
    };
    // The kernel's thread names are C strings.
    let builder = thread::Builder::new().name(spec.name.replace('\0', " "));
    let started = match &team {
        Some(team) => team.start(builder, main),
        None => builder.spawn(main).map(drop),
    };
    started.map_err(|cause| format!("cannot start thread `{}`: {cause}", spec.name))?;
    Ok(handle)
}

fn run_member<T>(team: &Team, outcome: Arc<Outcome<T>>, body: impl FnOnce() -> T) {
    let ended = outcome.ended.clone();
    // A result that nobody waits for is dropped in here too, since its destructor may unwind.
    let caught = catch_unwind(AssertUnwindSafe(move || {
        context::unwind_if_halted();
        let result = body();
        *lock(&outcome.result) = Some(Ok(result));
        drop(outcome);
    }));
    if let Err(panic) = caught {
        // If it was a halt that unwound the thread, the run has its reason and keeps it.
        team.stop(Ending::Panicked(describe_panic(&thread::current(), Some(&*panic))));
    }
    ended.post();
}

pub(crate) fn describe_panic(thread: &Thread, panic: Option<&(dyn Any + Send)>) -> String {
    let name = thread.name().unwrap_or_default();
    let message = panic.and_then(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        formatted.or_else(|| panic.downcast_ref::<&str>().copied())
    });
    match message {
        Some(message) => format!("thread `{name}` panicked: {message}"),
        None => format!("thread `{name}` panicked"),
    }
}

//! The platform's entry points.

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{Nanos, Platform, ThreadSpec, Threads, Usage, WaitEvent, Work};

use crate::context::{self, Context};
use crate::topology::Topology;
use crate::{
    NativeAtomic, NativeDirectory, NativeFile, NativeFootprint, NativeJoin, NativeMapping,
    NativePersistent, NativeRing, NativeSemaphore, compute, spawn,
};

/// This host.
///
/// A thread of a halted run unwinds when it next sleeps, waits, spins, computes, reads the clock,
/// starts or joins a thread, or calls the filesystem. Plain atomic operations check nothing, so a
/// loop made of those alone cannot be stopped.
///
/// Outside a [`NativeRun`](crate::NativeRun) there is no run to halt: `halt` is an ordinary panic,
/// and a thread's panic passes to whoever joins it. Such a thread's waits are timed only from its
/// first call of `usage`, since a library's user should not pay for clock readings that nobody wants.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Native;

impl Sealed for Native {}

impl Platform for Native {
    type Directory = NativeDirectory;
    type File = NativeFile;
    type Mapping = NativeMapping;
    type Ring = NativeRing;
    type Persistent = NativePersistent;

    fn page_size() -> usize {
        rustix::param::page_size()
    }
}

impl Threads for Native {
    type Atomic = NativeAtomic;
    type Semaphore = NativeSemaphore;
    type Footprint = NativeFootprint;
    type Join<T: Send + 'static> = NativeJoin<T>;

    #[inline]
    fn now() -> Nanos {
        context::unwind_if_halted();
        context::clock()
    }

    fn sleep(duration: Nanos) {
        Context::with(|context| context.park_until(Some(duration), || false));
        context::unwind_if_halted();
    }

    fn socket() -> u32 {
        Topology::get().callers_socket()
    }

    fn yield_now() {
        std::thread::yield_now();
        context::unwind_if_halted();
    }

    fn compute(duration: Nanos) {
        compute::burn(duration);
    }

    #[inline]
    fn charge(_: Work) {}

    fn spawn<T: Send + 'static>(
        spec: ThreadSpec,
        body: impl FnOnce() -> T + Send + 'static,
    ) -> NativeJoin<T> {
        context::unwind_if_halted();
        let (team, seed) = Context::with(|parent| (parent.team.clone(), parent.random()));
        spawn::start(team, seed, spec, body).unwrap_or_else(|reason| Self::halt(&reason))
    }

    fn own_semaphore() -> NativeSemaphore {
        Context::with(|context| context.semaphore.clone())
    }

    fn own_word() -> u32 {
        Context::with(|context| context.word.get())
    }

    fn set_own_word(word: u32) {
        Context::with(|context| context.word.set(word));
    }

    fn random() -> u64 {
        Context::with(Context::random)
    }

    #[inline]
    fn set_wait(event: Option<WaitEvent>) -> Option<WaitEvent> {
        context::set_wait(event)
    }

    fn usage() -> Usage {
        Context::with(Context::usage)
    }

    fn halt(reason: &str) -> ! {
        context::halt(reason)
    }

    #[inline]
    fn is_halted() -> bool {
        context::is_halted()
    }
}

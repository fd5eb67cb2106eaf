//! One simulated thread's clock, state and accounts.

use flushlab_numa::Cpu;
use flushlab_platform::{Ledger, Nanos};
use flushlab_storage::ProcessId;
use rand::rngs::Xoshiro256PlusPlus;

use super::computing::Locality;
use crate::layers::LayerLedger;
use crate::semaphore::SimSemaphore;

/// The fields that every operation needs come first.
#[repr(C, align(64))]
pub(crate) struct Thread {
    pub clock: Nanos,
    /// When it must next offer its processor to others.
    pub slice_end: Nanos,
    /// Where it runs, or last ran.
    pub cpu: Cpu,
    pub state: State,
    /// The word on which its last atomic operation, a compare-and-swap, failed, and the stall that
    /// it still owes for that.
    pub failed_swap: Option<(usize, Nanos)>,
    /// What it is to do at its next turn, before its code goes on.
    pub pause: Option<Pause>,
    /// Where its stack was when it last stopped.
    pub stack_top: usize,
    pub locality: Locality,
    /// How late its timers are.
    pub timer_slack: Nanos,
    pub process: ProcessId,
    /// When its present state began.
    pub since: Nanos,
    /// Work that it was in the middle of when it lost its processor.
    pub(super) unfinished: Nanos,
    /// Time on a processor before `since`.
    pub(super) cpu_time: Nanos,
    pub ledger: Ledger,
    pub layers: LayerLedger,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub random: Xoshiro256PlusPlus,
    pub own_semaphore: SimSemaphore,
    pub own_word: u32,
    pub name: String,
    /// Whether it waits for another thread to end, which may rightly take long.
    pub joining: bool,
}

impl Thread {
    /// Its time on a processor. It is running.
    pub(crate) fn cpu_so_far(&self) -> Nanos {
        self.cpu_time + (self.clock - self.since)
    }

    /// Its time on a processor up to `now`, in any state.
    pub(crate) fn cpu_until(&self, now: Nanos) -> Nanos {
        match self.state {
            State::Running | State::Spinning => self.cpu_time + now.saturating_sub(self.since),
            _ => self.cpu_time,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// On a processor, and busy until its clock.
    Running,
    /// On a processor, watching a word until its turn on the agenda.
    Spinning,
    /// Waiting for a processor.
    Queued,
    /// Asleep until woken.
    Blocked,
    /// Asleep until woken, or until its turn on the agenda.
    Sleeping,
    Done,
}

/// A call that may put a thread to sleep. The scheduler makes it on the thread's behalf, which spares
/// a switch to the thread and straight back.
#[derive(Clone, Copy)]
pub(crate) enum Pause {
    Sleep(Nanos),
    Wait { semaphore: SimSemaphore, timeout: Option<Nanos> },
}

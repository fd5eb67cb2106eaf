//! Watching a run from outside: how busy its processors, locks and devices are, and a trace.
//!
//! A probe only reads clocks. It draws no random number and settles no thread, so a watched run is
//! the same run. Without one, each hook is a test of one pointer.

mod locks;
mod trace;
mod watcher;

use flushlab_platform::{Nanos, WaitEvent};
pub use flushlab_storage::Request;
pub use trace::{Activity, Extent, Span, Trace, Window};
pub(crate) use watcher::{Watcher, mark};

/// What to record. The default is how busy everything is, without a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Probe {
    /// The part of the run to trace.
    pub window: Option<Window>,
    /// Whether to halt the run once that is over.
    pub stops: bool,
}

/// What a probe saw between the [marks](flushlab_platform::Mark) of the measurement.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Findings {
    /// How long the measurement was.
    pub elapsed: Nanos,
    /// Every thread, in the order in which they were started.
    pub threads: Vec<ThreadUse>,
    /// The busy time of each hardware thread, by its number, up to the last that ran anything.
    pub cpus: Vec<Nanos>,
    /// The busiest lock of each name.
    pub locks: Vec<LockUse>,
    /// The data device, then the log's if it has its own: the demand on each of [`Request::LIMITS`].
    pub devices: Vec<[Nanos; Request::LIMITS.len()]>,
    /// Whether the probe halted the run, as it was asked to.
    pub stopped: bool,
    /// The window, unless the run ended before it.
    pub trace: Option<Trace>,
}

/// One thread's use of processors.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadUse {
    /// Its name.
    pub name: String,
    /// Its time on a processor.
    pub busy: Nanos,
    /// Its time ready to run while no processor had been found for it.
    pub queued: Nanos,
    /// A bit for each socket that it ran on.
    pub sockets: u32,
}

impl ThreadUse {
    /// Its name without its number.
    pub fn role(&self) -> &str {
        self.name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end()
    }
}

/// What people call a device, by its index among `count`.
pub fn device_name(index: usize, count: usize) -> &'static str {
    match (index, count) {
        (_, 1) => "Shared device",
        (0, _) => "Data device",
        _ => "Log device",
    }
}

/// How much one lock was held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LockUse {
    /// Its name. A row has the class `Lock`, and its table's name.
    pub event: WaitEvent,
    /// How many locks of that name were taken.
    pub peers: u64,
    /// The time during which anybody held it.
    pub held: Nanos,
    /// The part of that during which somebody held it alone.
    pub exclusive: Nanos,
}

/// A stretch of time whose ends may be still to come.
#[derive(Clone, Copy)]
struct Interval {
    start: Nanos,
    end: Nanos,
}

impl Interval {
    const NEVER: Nanos = Nanos(u64::MAX);
    const UNOPENED: Self = Self { start: Self::NEVER, end: Self::NEVER };

    /// How much of the time between two moments lies in it.
    fn overlap(self, from: Nanos, to: Nanos) -> Nanos {
        to.min(self.end).saturating_sub(from.max(self.start))
    }
}

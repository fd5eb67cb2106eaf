//! Booking each thread's time to a cause, under PostgreSQL's wait-event names.

use std::fmt;

use crate::Nanos;

/// What a thread is waiting for. PostgreSQL reuses names between classes, so both identify it.
///
/// Declare one as a constant: `const WAL_SYNC: WaitEvent = WaitEvent::new(WaitClass::Io, "WalSync");`
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WaitEvent {
    class: WaitClass,
    name: &'static str,
}

impl WaitEvent {
    /// Time under no other event: running, or ready to run.
    pub const CPU: Self = Self::new(WaitClass::Cpu, "CPU");

    /// Names an event.
    pub const fn new(class: WaitClass, name: &'static str) -> Self {
        Self { class, name }
    }

    /// PostgreSQL's `wait_event_type`.
    pub const fn class(self) -> WaitClass {
        self.class
    }

    /// PostgreSQL's `wait_event`.
    pub const fn name(self) -> &'static str {
        self.name
    }
}

impl WaitEvent {
    /// Compares addresses for speed. Equal names at two addresses are merged by [`Ledger::usage`].
    #[inline]
    fn is(self, other: Self) -> bool {
        std::ptr::eq(self.name, other.name) && self.class == other.class
    }
}

impl fmt::Display for WaitEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.class.name(), self.name)
    }
}

/// PostgreSQL's wait-event types, and three for time that it cannot see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum WaitClass {
    /// No wait: PostgreSQL shows a blank.
    Cpu,
    /// Inside the kernel's fault handler: PostgreSQL shows a blank. Simulated runs only.
    Kernel,
    /// A lightweight lock.
    LwLock,
    /// A heavyweight lock, such as on a transaction or a row.
    Lock,
    /// A file operation.
    Io,
    /// Another server process.
    Ipc,
    /// The other end of a connection.
    Client,
    /// A timer.
    Timeout,
    /// A background process with nothing to do.
    Activity,
    /// Spinning for a lock of a workload's own. PostgreSQL has no such type.
    Spin,
}

impl WaitClass {
    /// PostgreSQL's spelling.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::Kernel => "Kernel",
            Self::LwLock => "LWLock",
            Self::Lock => "Lock",
            Self::Io => "IO",
            Self::Ipc => "IPC",
            Self::Client => "Client",
            Self::Timeout => "Timeout",
            Self::Activity => "Activity",
            Self::Spin => "Spin",
        }
    }
}

/// The time booked to one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaitTime {
    /// The cause.
    pub event: WaitEvent,
    /// All time during which the event was set, as sampling would show it.
    pub total: Nanos,
    /// The part of it spent ready to run but without a processor. A real machine leaves it zero.
    pub run_queue: Nanos,
}

/// What a thread, or several together, has used.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Time on a processor, in user space or in the kernel.
    pub cpu: Nanos,
    /// Page faults that needed no I/O.
    pub minor_faults: u64,
    /// Page faults that read from a device.
    pub major_faults: u64,
    /// Every nanosecond of the thread's life by cause, sorted by event.
    pub waits: Vec<WaitTime>,
}

impl Usage {
    /// What was used after the `earlier` reading of the same thread.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let mut rest = self.clone();
        rest.cpu -= earlier.cpu;
        rest.minor_faults -= earlier.minor_faults;
        rest.major_faults -= earlier.major_faults;
        for wait in &earlier.waits {
            let entry = rest.entry(wait.event);
            entry.total -= wait.total;
            entry.run_queue -= wait.run_queue;
        }
        rest
    }

    /// Adds another thread's usage.
    pub fn add(&mut self, other: &Self) {
        self.cpu += other.cpu;
        self.minor_faults += other.minor_faults;
        self.major_faults += other.major_faults;
        other.waits.iter().for_each(|wait| self.add_wait(wait));
    }

    /// The time booked to `event`.
    pub fn waited(&self, event: WaitEvent) -> Nanos {
        self.waits.iter().find(|wait| wait.event == event).map_or(Nanos::ZERO, |wait| wait.total)
    }

    fn add_wait(&mut self, wait: &WaitTime) {
        let entry = self.entry(wait.event);
        entry.total += wait.total;
        entry.run_queue += wait.run_queue;
    }

    fn entry(&mut self, event: WaitEvent) -> &mut WaitTime {
        let index =
            self.waits.binary_search_by_key(&event, |wait| wait.event).unwrap_or_else(|at| {
                self.waits
                    .insert(at, WaitTime { event, total: Nanos::ZERO, run_queue: Nanos::ZERO });
                at
            });
        &mut self.waits[index]
    }
}

/// One thread's account of its time. Both platforms keep one for each thread.
#[doc(hidden)]
#[derive(Debug)]
pub struct Ledger {
    /// The first entry is [`WaitEvent::CPU`].
    entries: Vec<WaitTime>,
    current: usize,
    since: Nanos,
    /// By a hash of its name's address: where an event was found last.
    guesses: [u8; 32],
}

impl Ledger {
    pub fn new(now: Nanos) -> Self {
        let cpu = WaitTime { event: WaitEvent::CPU, total: Nanos::ZERO, run_queue: Nanos::ZERO };
        Self { entries: vec![cpu], current: 0, since: now, guesses: [0; _] }
    }

    #[inline]
    pub fn current(&self) -> Option<WaitEvent> {
        (self.current != 0).then(|| self.entries[self.current].event)
    }

    /// Closes the current event at `now`, opens `event`, and returns the closed one.
    #[inline]
    pub fn switch(&mut self, event: Option<WaitEvent>, now: Nanos) -> Option<WaitEvent> {
        let outer = self.current();
        self.entries[self.current].total += now - self.since;
        self.since = now;
        self.current = event.map_or(0, |event| self.index_of(event));
        outer
    }

    /// Marks `time` of the current event as spent in a run queue.
    #[inline]
    pub fn add_run_queue(&mut self, time: Nanos) {
        self.entries[self.current].run_queue += time;
    }

    /// A usage that holds the waits up to `now`, and nothing else.
    pub fn usage(&mut self, now: Nanos) -> Usage {
        self.switch(self.current(), now);
        let mut usage = Usage::default();
        self.entries.iter().for_each(|wait| usage.add_wait(wait));
        usage
    }

    #[inline]
    fn index_of(&mut self, event: WaitEvent) -> usize {
        let hash = event.name.as_ptr().addr() % self.guesses.len();
        let guess = usize::from(self.guesses[hash]);
        if self.entries[guess].event.is(event) {
            return guess;
        }
        let index = self.search(event);
        self.guesses[hash] = index as u8;
        index
    }

    fn search(&mut self, event: WaitEvent) -> usize {
        self.entries.iter().position(|entry| entry.event.is(event)).unwrap_or_else(|| {
            self.entries.push(WaitTime { event, total: Nanos::ZERO, run_queue: Nanos::ZERO });
            self.entries.len() - 1
        })
    }
}

//! Everything that happens in one window of a run.

use flushlab_platform::{Nanos, WaitEvent};

use super::{Interval, Request};

/// Where a trace starts and ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Window {
    after: Extent,
    length: Extent,
}

impl Window {
    /// A trace that would have more spans than this ends early.
    pub const MOST_SPANS: usize = 1_000_000;

    /// Starts `after` the start of the measurement. It ends with the measurement at the latest.
    pub fn new(after: Extent, length: Extent) -> Self {
        Self { after, length }
    }
}

/// A part of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extent {
    /// So much simulated time.
    Time(Nanos),
    /// Until so many transactions have ended, which is at least one.
    Transactions(u64),
}

/// The spans of a window, cut to fit it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trace {
    /// When it starts, from the start of the measurement.
    pub start: Nanos,
    /// How long it is.
    pub length: Nanos,
    /// Whether it ended early, at [`Window::MOST_SPANS`].
    pub is_full: bool,
    /// By their start, and the longest first.
    pub spans: Vec<Span>,
}

/// One activity, timed from the start of the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// The thread's index among [`Findings::threads`](super::Findings::threads), or for I/O, the device's.
    pub actor: usize,
    /// When it starts.
    pub from: Nanos,
    /// When it ends. That is the window's end only if it goes on.
    pub to: Nanos,
    /// What it is.
    pub activity: Activity,
}

/// What a thread or a device does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// From a transaction's first statement to its last reply.
    Transaction,
    /// Booked to a wait event. Page faults are among these.
    Waiting(WaitEvent),
    /// Ready to run, and not running yet.
    Ready,
    /// On a hardware thread.
    Running {
        /// Counted over the whole machine.
        cpu: u32,
        /// Its socket.
        socket: u32,
    },
    /// Holding a lock.
    Holding {
        /// Its name, as in [`LockUse`](super::LockUse).
        event: WaitEvent,
        /// Tells it from all other locks.
        lock: usize,
        /// Whether others may hold it too.
        shared: bool,
    },
    /// Having a request in flight.
    Io(Request),
}

pub(super) struct Recorder {
    window: Window,
    open: Interval,
    /// Since the measurement began, or since the window did.
    transactions: u64,
    trace: Trace,
}

impl Recorder {
    pub(super) fn new(window: Window) -> Self {
        Self { window, open: Interval::UNOPENED, transactions: 0, trace: Trace::default() }
    }

    pub(super) fn begin_measurement(&mut self, now: Nanos) {
        if let Extent::Time(time) = self.window.after {
            self.open_at(Nanos(now.0.saturating_add(time.0)));
        }
    }

    /// Counts a measured transaction, and returns whether the window is over.
    pub(super) fn end_transaction(&mut self, now: Nanos) -> bool {
        let is_open = self.open.start != Interval::NEVER;
        self.transactions += u64::from(!is_open || now >= self.open.start);
        let next = if is_open { self.window.length } else { self.window.after };
        if matches!(next, Extent::Transactions(count) if self.transactions >= count.max(1)) {
            if is_open { self.close_at(now + Nanos(1)) } else { self.open_at(now) }
        }
        now >= self.open.end
    }

    fn open_at(&mut self, start: Nanos) {
        self.open.start = start;
        self.transactions = 0;
        if let Extent::Time(length) = self.window.length {
            self.open.end = Nanos(start.0.saturating_add(length.0));
        }
    }

    pub(super) fn close_at(&mut self, end: Nanos) {
        self.open.end = self.open.end.min(end);
    }

    pub(super) fn add(&mut self, actor: usize, from: Nanos, to: Nanos, activity: Activity) {
        if self.open.overlap(from, to) == Nanos::ZERO {
            return;
        }
        self.trace.spans.push(Span { actor, from, to, activity });
        // A request's end is still to come, so only a thread's span tells the time.
        if self.trace.spans.len() >= Window::MOST_SPANS && !matches!(activity, Activity::Io(_)) {
            self.trace.is_full |= to < self.open.end;
            self.close_at(to);
        }
    }

    pub(super) fn finish(self, measured: Interval) -> Option<Trace> {
        let (open, mut trace) = (self.open, self.trace);
        trace.length = (open.end > open.start).then(|| open.end - open.start)?;
        trace.start = open.start.saturating_sub(measured.start);
        trace.spans.retain(|span| open.overlap(span.from, span.to) != Nanos::ZERO);
        for time in trace.spans.iter_mut().flat_map(|span| [&mut span.from, &mut span.to]) {
            *time = (*time).clamp(open.start, open.end) - open.start;
        }
        let is_inner = |span: &Span| span.activity != Activity::Transaction;
        trace.spans.sort_by_key(|span| (span.from, std::cmp::Reverse(span.to), is_inner(span)));
        Some(trace)
    }
}

//! What a thread is started with: its name, its place, and the data that its computing stands for.

use crate::Bytes;

/// How to start a thread.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadSpec {
    /// The name that errors call it by.
    pub name: String,
    /// Where it may run.
    pub placement: Placement,
    /// Whether it stands for a process, with a page table of its own. Otherwise it shares its
    /// parent's. A real machine always runs a thread, which gets a process's faults by making
    /// mappings of its own.
    pub own_process: bool,
    /// Whether its [computing](crate::Threads::compute) works on the data that the others share. The more
    /// sockets such threads are on, the more of their cache misses are remote.
    pub shares_data: bool,
    /// What that computing touches. Without one, it never misses in the caches.
    pub working_set: Option<WorkingSet>,
}

impl ThreadSpec {
    /// A thread of the caller's process that may run anywhere.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            placement: Placement::Anywhere,
            own_process: false,
            shares_data: true,
            working_set: None,
        }
    }

    /// Sets [`placement`](Self::placement).
    #[must_use]
    pub fn placed(self, placement: Placement) -> Self {
        Self { placement, ..self }
    }

    /// Sets [`own_process`](Self::own_process).
    #[must_use]
    pub fn own_process(self, own_process: bool) -> Self {
        Self { own_process, ..self }
    }

    /// Sets [`shares_data`](Self::shares_data).
    #[must_use]
    pub fn shares_data(self, shares_data: bool) -> Self {
        Self { shares_data, ..self }
    }

    /// Sets [`working_set`](Self::working_set).
    #[must_use]
    pub fn working_set(self, working_set: Option<WorkingSet>) -> Self {
        Self { working_set, ..self }
    }
}

/// Where a thread may run. An empty list of sockets means all of them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// On any processor.
    Anywhere,
    /// On any processor of these sockets, as under `numactl --cpunodebind`.
    Sockets(Vec<u32>),
    /// On one processor of these sockets.
    Pinned {
        /// The sockets to choose from.
        sockets: Vec<u32>,
        /// Which of their processors, counting whole cores before SMT siblings, and wrapping.
        index: usize,
    },
}

/// The memory that a thread's [computing](crate::Threads::compute) would touch, from which the
/// simulator works out its misses in the caches and the TLB. Sizes are those of the full-scale run.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WorkingSet {
    /// Its own data, to which it keeps returning.
    pub private: Bytes,
    /// The part of that which it touches between two sleeps.
    pub burst: Bytes,
    /// The share of its computing in which it already waits for the last-level cache. An SMT sibling
    /// does not lengthen that.
    pub stalled_share: f64,
    /// The data that it shares with the other threads, and reaches into at random.
    pub shared: Bytes,
    /// The cache lines of the shared data that a microsecond of computing touches.
    pub shared_lines_per_micro: f64,
    /// The pages that those lines lie in.
    pub shared_pages_per_micro: f64,
}

impl WorkingSet {
    /// That of a thread which touches no shared data.
    pub fn private(private: Bytes, burst: Bytes) -> Self {
        Self {
            private,
            burst,
            stalled_share: 0.0,
            shared: Bytes::ZERO,
            shared_lines_per_micro: 0.0,
            shared_pages_per_micro: 0.0,
        }
    }

    /// Sets [`stalled_share`](Self::stalled_share).
    #[must_use]
    pub fn stalled(self, stalled_share: f64) -> Self {
        Self { stalled_share, ..self }
    }

    /// Adds the shared data.
    #[must_use]
    pub fn shared(self, shared: Bytes, lines_per_micro: f64, pages_per_micro: f64) -> Self {
        Self {
            shared,
            shared_lines_per_micro: lines_per_micro,
            shared_pages_per_micro: pages_per_micro,
            ..self
        }
    }
}

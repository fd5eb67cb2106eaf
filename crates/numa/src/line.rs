//! One cache line's state.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

use flushlab_platform::Nanos;

/// It starts in no cache.
///
/// The fields are atomic only so that real code may hold a line in a `Sync` type. One host thread
/// uses them.
#[derive(Debug, Default)]
pub struct Line {
    /// The holders' core numbers, modulo 64.
    cores: AtomicU64,
    /// The end of the last transfer, or the last hit if that is later.
    busy_until: AtomicU64,
    /// The holders' sockets. Empty until the first touch.
    sockets: AtomicU32,
    home: AtomicU8,
    is_modified: AtomicBool,
    is_watched: AtomicBool,
}

/// The cores that have a copy of a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Holders {
    pub cores: u64,
    pub sockets: u32,
}

impl Line {
    /// Notes that a thread spins on the line, or that none does any more.
    #[inline]
    pub fn set_watched(&self, is_watched: bool) {
        self.is_watched.store(is_watched, Relaxed);
    }

    /// Whether a thread may be spinning on the line.
    #[inline]
    pub fn is_watched(&self) -> bool {
        self.is_watched.load(Relaxed)
    }

    #[inline]
    pub(crate) fn holders(&self) -> Holders {
        Holders { cores: self.cores.load(Relaxed), sockets: self.sockets.load(Relaxed) }
    }

    #[inline]
    pub(crate) fn set_holders(&self, holders: Holders) {
        self.cores.store(holders.cores, Relaxed);
        self.sockets.store(holders.sockets, Relaxed);
    }

    #[inline]
    pub(crate) fn busy_until(&self) -> Nanos {
        Nanos(self.busy_until.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set_busy_until(&self, time: Nanos) {
        self.busy_until.store(time.0, Relaxed);
    }

    /// The socket that has its memory.
    #[inline]
    pub(crate) fn home(&self) -> u8 {
        self.home.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_home(&self, socket: u8) {
        self.home.store(socket, Relaxed);
    }

    #[inline]
    pub(crate) fn is_modified(&self) -> bool {
        self.is_modified.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_modified(&self, is_modified: bool) {
        self.is_modified.store(is_modified, Relaxed);
    }
}

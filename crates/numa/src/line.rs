//! One cache line: who holds it, and how much threads have lately contended for it.
//!
//! The second part never enters a cost. It tells the simulator which lines are so quiet that a
//! thread may use them without waiting for earlier threads.

use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

use flushlab_platform::Nanos;

/// A line that passes between processors within this time may well be contended.
const CLOSE_CALL: Nanos = Nanos::micros(50);
/// After so many accesses that commute, the next ones are taken to commute as well.
const COMMUTING_STREAK: u8 = 64;
/// A line is busy while its transfers take more than one part in so many of the time.
const BUSY_SHARE: u64 = 4;
const BACKLOG_UNIT: u64 = 64;
const BUSY_BACKLOG: u8 = 128;

const HOME: u8 = 0x1f;
const MODIFIED: u8 = 0x20;
/// Which of its core's hardware threads used it last, modulo 2.
const ODD_SIBLING: u8 = 0x40;
const WATCHED: u8 = 0x80;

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
    flags: AtomicU8,
    /// Counts accesses down from the last close call.
    wariness: AtomicU8,
    /// The accesses since the last one that did not commute.
    streak: AtomicU8,
    /// A leaky bucket of transfer times, which fills while the line is busy.
    backlog: AtomicU8,
}

/// The cores that have a copy of a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Holders {
    pub cores: u64,
    pub sockets: u32,
}

/// What one operation on a line met.
pub(crate) struct Visit {
    pub commutes: bool,
    pub is_odd_sibling: bool,
    pub missed: bool,
    /// For how long the line had been left alone.
    pub idle: Nanos,
    pub transfers: Nanos,
}

impl Line {
    /// Whether the order of an access among those of nearly the same time is unlikely to matter.
    /// Either processors seldom meet on the line, or they only count themselves in and out of it.
    #[inline]
    pub fn is_quiet(&self, commutes: bool) -> bool {
        let only_commutes = (self.streak.load(Relaxed) >= COMMUTING_STREAK)
            & (self.backlog.load(Relaxed) < BUSY_BACKLOG);
        (self.wariness.load(Relaxed) == 0) | commutes & only_commutes
    }

    /// Notes that a thread spins on the line, or that none does any more.
    #[inline]
    pub fn set_watched(&self, is_watched: bool) {
        self.set_flags(WATCHED, if is_watched { WATCHED } else { 0 });
    }

    /// Whether a thread may be spinning on the line.
    #[inline]
    pub fn is_watched(&self) -> bool {
        self.flags.load(Relaxed) & WATCHED != 0
    }

    #[inline(always)]
    pub(crate) fn note(&self, Visit { commutes, is_odd_sibling, missed, idle, transfers }: Visit) {
        let sibling = if is_odd_sibling { ODD_SIBLING } else { 0 };
        let has_moved = missed | (self.flags.load(Relaxed) & ODD_SIBLING != sibling);
        self.set_flags(ODD_SIBLING, sibling);
        let wariness = self.wariness.load(Relaxed).saturating_sub(1);
        let is_close_call = has_moved & (idle < CLOSE_CALL);
        self.wariness.store(if is_close_call { u8::MAX } else { wariness }, Relaxed);

        let streak = if commutes { self.streak.load(Relaxed).saturating_add(1) } else { 0 };
        self.streak.store(streak, Relaxed);
        let backlog = u64::from(self.backlog.load(Relaxed)) * BACKLOG_UNIT;
        let backlog = backlog.saturating_sub(idle.0) + (BUSY_SHARE - 1) * transfers.0;
        let rounded = (backlog + BACKLOG_UNIT / 2) / BACKLOG_UNIT;
        self.backlog.store(rounded.min(u8::MAX.into()) as u8, Relaxed);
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
        self.flags.load(Relaxed) & HOME
    }

    #[inline]
    pub(crate) fn set_home(&self, socket: u8) {
        self.set_flags(HOME, socket);
    }

    #[inline]
    pub(crate) fn is_modified(&self) -> bool {
        self.flags.load(Relaxed) & MODIFIED != 0
    }

    #[inline]
    pub(crate) fn set_modified(&self, is_modified: bool) {
        self.set_flags(MODIFIED, if is_modified { MODIFIED } else { 0 });
    }

    #[inline]
    fn set_flags(&self, mask: u8, flags: u8) {
        self.flags.store(self.flags.load(Relaxed) & !mask | flags, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A line after 300 transfers of 100 ns, each after it was left alone for `idle`.
    fn after(idle: Nanos, commutes: bool) -> Line {
        let line = Line::default();
        for _ in 0..300 {
            let transfers = Nanos(100);
            line.note(Visit { commutes, is_odd_sibling: false, missed: true, idle, transfers });
        }
        line
    }

    #[test]
    fn is_quiet_only_where_the_order_is_unlikely_to_matter() {
        let quiet = |line: Line| [false, true].map(|commutes| line.is_quiet(commutes));
        assert_eq!(quiet(after(Nanos::millis(1), false)), [true, true]);
        assert_eq!(quiet(after(Nanos::micros(5), false)), [false, false]);
        assert_eq!(quiet(after(Nanos::micros(5), true)), [false, true]);
        assert_eq!(quiet(after(Nanos(150), true)), [false, false]);
    }
}

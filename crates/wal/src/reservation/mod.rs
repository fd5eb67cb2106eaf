//! Reservations: how inserters agree on whose record goes where. This is the log's one serial step.
//!
//! Implement [`Reservation`] and pass it to
//! [`Strategies::register_reservation`](crate::Strategies::register_reservation). An inserter has to
//! learn two things: where its record starts, and where the record before it starts, since each
//! header links back. All reservations write the same format, so any can continue another's log.

mod atomic;
mod consolidated;
mod spinlock;

use std::io;

pub(crate) use atomic::FetchAdd;
pub(crate) use consolidated::Consolidated;
use flushlab_platform::Platform;
use flushlab_settings::{Key, SettingError, Settings};
pub(crate) use spinlock::Spinlock;

use crate::Setup;
pub use crate::lsn::Position;

/// A value of `wal.reservation`.
pub trait Reservation: Send + Sync + 'static {
    /// What users call it.
    fn name(&self) -> &str;

    /// Its own keys. An outside crate puts them under `ext.NAME`.
    fn keys(&self) -> Vec<Key> {
        Vec::new()
    }

    /// Refuses settings that it cannot run with. It is asked only when it is the chosen reservation.
    fn check(&self, _settings: &Settings) -> Result<(), SettingError> {
        Ok(())
    }

    /// Makes the state that the sessions share, for a log that was opened with this `tail`.
    fn open<P: Platform>(&self, setup: &Setup<'_, P>, tail: Tail) -> io::Result<Box<dyn Reserver>>;
}

/// A reservation at work on one log. The log trusts it: a gap, an overlap or a wrong link loses
/// every later record, which the crash test will show.
pub trait Reserver: Send + Sync {
    /// Appends a record of `size` bytes, a multiple of 8, and returns the tail as it was before.
    ///
    /// The caller holds the insert lock with the number `lock`, so no two calls at once have the
    /// same one. It may wait for other calls of `reserve`, but for nothing else in the log.
    fn reserve(&self, lock: usize, size: u64) -> Tail;

    /// The end of all the space that has been reserved. Whatever an inserter did before it reserved
    /// any of that space must then be visible, as after acquiring a lock that it released.
    fn end(&self) -> Position;
}

/// The end of the reserved space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tail {
    /// Where the next record will start.
    pub end: Position,
    /// Where the last record starts, or [`Position::ZERO`] if there is none.
    pub last_record: Position,
}

impl Tail {
    /// The tail after a record that reaches from `last_record` to `end`.
    #[inline]
    pub fn new(last_record: Position, end: Position) -> Self {
        Self { end, last_record }
    }

    /// Moves past a record of `size` bytes, and returns the tail as it was before.
    #[inline]
    pub fn append(&mut self, size: u64) -> Self {
        std::mem::replace(self, Self::new(self.end, self.end.after(size)))
    }
}

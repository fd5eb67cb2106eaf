//! Moments that only the running code knows of, told to whoever watches the run.

use crate::WaitEvent;

/// Something that the calling thread has just done. Telling it takes no time and changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mark {
    /// It has taken a lock.
    Acquired {
        /// Tells the lock from all others, as its address does.
        lock: u64,
        /// What those who wait for the lock are booked to.
        event: WaitEvent,
        /// Whether others may hold it too.
        shared: bool,
    },
    /// It has released the lock of this number.
    Released(u64),
    /// Its transaction has locked the row of this table and key.
    RowLocked(&'static str, u32),
    /// Its transaction has let go of all its rows.
    RowsReleased,
    /// It starts on a transaction.
    TransactionBegins,
    /// It has ended one.
    TransactionEnds,
    /// The warm-up is over.
    MeasurementBegins,
    /// What follows is not measured.
    MeasurementEnds,
}

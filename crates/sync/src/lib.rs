//! Spinlocks and lightweight locks that behave as PostgreSQL's do.
//!
//! The locks make the same atomic operations, sleeps and wake-ups as PostgreSQL's, so on the
//! simulator their contention emerges from cache-line transfers and run queues. They are built on
//! [`Threads`](flushlab_platform::Threads) alone, and know no cost and no user.
//!
//! | Lock | When it is taken | For |
//! |---|---|---|
//! | [`SpinLock`] | spins, then sleeps 1 ms or more | a few instructions |
//! | [`LwLock`] | queues and sleeps, without spinning | anything longer, shared or exclusive |
//! | [`ProgressLock`] | as `LwLock` | work that others wait for only up to a point |
//!
//! No lock is re-entrant. A panic halts the whole run, so a guard that is dropped by a panic or
//! after a halt leaves its lock held: it waits for nobody, and nobody sees half-changed data.

#![forbid(unsafe_code)]

mod backoff;
mod group;
mod lwlock;
mod process;
mod progress;
mod raw;
mod spinlock;
mod wait_list;

pub use backoff::SPIN_DELAY;
pub use group::{Batch, Group, Joined, Leader};
pub use lwlock::{ExclusiveGuard, LwLock, SharedGuard, SharedHold};
pub use process::search_wait_lists;
pub use progress::{ProgressGuard, ProgressLock};
pub use spinlock::{SpinGuard, SpinLock};

/// Whether the run is ending, so that a guard must leave its lock alone.
#[inline]
fn is_unwinding<P: flushlab_platform::Threads>() -> bool {
    std::thread::panicking() || P::is_halted()
}

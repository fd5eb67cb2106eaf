//! One cache for all backends.
//!
//! The three designs share their hash table and their way of changing it, under a partition's lock.
//! They differ in how a reader keeps an entry from being freed under it:
//!
//! | Design | A reader | It writes |
//! |---|---|---|
//! | `shared-rwlock` | shares the one lock, and counts itself in the entry | the lock and the entry |
//! | `shared-partitioned` | the same, with a lock for each partition | the same |
//! | `shared-lock-free` | announces the epoch in which it started | a line of its own |
//!
//! DDL removes entries itself, so no message is sent.

mod chains;
mod counted;
mod epochs;
mod limit;
mod lock_free;
mod table;

pub use counted::{SharedPartitioned, SharedRwLock};
use flushlab_settings::condition::on;
use flushlab_settings::section;
pub use lock_free::SharedLockFree;

use crate::config::COSTS;

section! {
    struct Partitions in "catalog" {
        /// For `shared-partitioned`, and the writers of `shared-lock-free`: how many locks the cache
        /// has.
        lock_partitions: usize = "128", within "1" to "65536";
    }
}

section! {
    struct Costs in "cost.catalog" {
        when on(["sim"]);

        /// The cycles to allocate or free an entry in shared memory, under its partition's lock.
        change_cycles: u32 = COSTS, within "0" to "100000";
        /// The cache lines that this writes.
        change_lines: u32 = COSTS, within "0" to "128";
    }
}

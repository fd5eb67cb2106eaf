//! The page cache, which also stands for ZFS's ARC: how bytes enter it, grow dirty, and leave.

pub(crate) mod cold;
pub(crate) mod dirty;
pub(crate) mod eviction;
pub(crate) mod faults;
mod flusher;
pub(crate) mod read_ahead;
mod read_write;
pub(crate) mod reclaim;
mod writeback;

//! The `wal.*` keys.

use flushlab_settings::condition::{above, is, is_not};
use flushlab_settings::{Bytes, Condition, Nanos, SettingError, section};

use crate::PAGE_SIZE;

section! {
    /// How the log is written. [`Strategies::keys`](crate::Strategies::keys) lists these keys with
    /// the registered strategies' names and own keys.
    pub struct Config in "wal" {
        /// How the log reaches its device.
        io: String = "fdatasync";
        /// How committers share flushes: `group` is PostgreSQL's way, and with `serial` each
        /// flushes only as far as its own record.
        commit_protocol: String = "group";
        /// How long a group's leader sleeps before its flush, so that more commits join it.
        commit_delay: Nanos = "0", within "0" to "100ms", when may_delay();
        /// How many other transactions must be active for the commit delay to apply.
        commit_siblings: u32 = "5", within "0" to "1000",
            when may_delay() & above(".commit_delay", "0");
        /// How inserters reserve space: `spinlock` is PostgreSQL's way, `atomic` is one fetch-add,
        /// and with `consolidated` those who meet reserve as a group.
        reservation: String = "spinlock";
        /// How many backends can copy records into the log at once.
        insert_locks: usize = "8", within "1" to "1024";
        /// The size of the buffer ring. `auto` is 1/32 of the buffer pool, between 64 KiB and one
        /// segment. A mapped log has no ring.
        buffers: Option<Bytes> = "auto", within "32KiB" to "1GiB", when has_ring();
        /// Whether old segments are renamed for reuse. Otherwise they are removed.
        recycle: bool = "on", when is_not(".io", ["userspace-nvme"]);
        /// Whether new segments are filled with zeros. Otherwise they are sparse.
        init_zero: bool = "on", when is_not(".io", ["userspace-nvme"]);
        /// Whether a commit waits until its record is durable.
        synchronous_commit: bool = "on";
        /// Whether anything is ever synced. Without it a power cut can corrupt the database.
        fsync: bool = "on";
        /// The size of a segment: a power of two.
        segment_size: Bytes = "16MiB", within "64KiB" to "1GiB";
        /// How long the WAL writer sleeps between rounds, and so how often it syncs.
        writer_delay: Nanos = "200ms", within "10us" to "10s";
        /// How much unsynced log makes the WAL writer sync early. With 0 it syncs in every round.
        writer_flush_after: Bytes = "1MiB", within "0" to "1GiB";
        /// Whether an asynchronous commit wakes the WAL writer for each complete page. Otherwise
        /// it does so only once `wal.writer_flush_after` is unflushed.
        writer_wakes_each_page: bool = "on";
        /// Whether the flushed position is an atomic. Otherwise it is read under a spinlock.
        atomic_positions: bool = "off";
        /// Whether an insert lock's progress is an atomic. Otherwise every release and every look
        /// at it takes the lock of the wait list.
        atomic_insert_progress: bool = "off";
        /// Whether the WAL remembers how far all insertions have finished, so that most flushers
        /// need not visit the insert locks.
        remember_insertions: bool = "off";
        /// The size of each write that fills a new segment with zeros: a power of two.
        zero_write_size: Bytes = "8KiB", within "4KiB" to "1MiB",
            when is_not(".io", ["userspace-nvme"]) & is(".init_zero", ["on"]);
        /// Whether a segment's file is also synced before and after it is renamed, as PostgreSQL
        /// does. The directory is synced either way, which is all that durability needs here.
        sync_around_rename: bool = "off",
            when is_not(".io", ["userspace-nvme"]) & is(".fsync", ["on"]);
    }
}

fn may_delay() -> Condition {
    is("wal.commit_protocol", ["group"]) & is("wal.fsync", ["on"])
}

fn has_ring() -> Condition {
    is_not("wal.io", ["mmap", "pmem"]) | is("wal.io", ["pmem"]) & is("wal.pmem.design", ["copy"])
}

impl Config {
    /// Refuses what the keys' own limits let through.
    pub(crate) fn check(&self) -> Result<(), SettingError> {
        let sizes = [
            ("wal.segment_size", self.segment_size),
            ("wal.zero_write_size", self.zero_write_size),
        ];
        if let Some((key, size)) = sizes.into_iter().find(|(_, size)| !size.0.is_power_of_two()) {
            let above = Bytes(size.0.next_power_of_two());
            let cause = format!("{size} is not a power of two; use {} or {above}", above / 2);
            return Err(SettingError::new(key, cause));
        }
        Ok(())
    }

    /// What `wal.buffers` resolves to beside a buffer pool of this size.
    pub fn ring_size(&self, buffer_pool: Bytes) -> Bytes {
        let automatic = || (buffer_pool / 32).min(self.segment_size).max(Bytes::kib(64));
        self.buffers.unwrap_or_else(automatic)
    }

    pub(crate) fn ring_pages(&self, buffer_pool: Bytes) -> usize {
        self.ring_size(buffer_pool).0 as usize / PAGE_SIZE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_automatic_ring_follows_the_buffer_pool_between_its_limits() {
        let pages = |pool| Config::default().ring_pages(Bytes::mib(pool));
        assert_eq!([pages(1), pages(128), pages(32 << 10)], [8, 512, 2048]);
    }
}

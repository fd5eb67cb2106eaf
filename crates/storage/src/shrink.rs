//! The same storage, for a run whose tables and durations are divided.

use flushlab_platform::{Bytes, Nanos};

use crate::pages::{PAGE, size_of_pages};
use crate::{
    DeviceConfig, FilesystemConfig, FilesystemKind, Host, Storage, StorageConfig, filesystems,
};

/// A commit's cost is not divided, so commits stay this far apart, and this many device writes.
const SHORTEST_COMMIT_INTERVAL: Nanos = Nanos::millis(10);
const WRITES_BETWEEN_COMMITS: u64 = 50;
/// A journal's commits write no data, so keeping them further apart loses nothing.
const WRITES_BETWEEN_JOURNAL_COMMITS: u64 = 300;
/// About what the kernel adds to a small write and a sync.
const KERNEL_IN_SYNC: Nanos = Nanos::micros(20);
const SHORTEST_FLUSHER_INTERVAL: Nanos = Nanos::millis(1);
/// Writes and records are not divided. With room for fewer, writers are throttled by single ones.
const SMALLEST_DIRTY_LIMIT: Bytes = Bytes::mib(1);
const RECORDS_IN_DIRTY_LIMIT: u64 = 16;
/// A few of a log's segments, which are not divided either.
const SMALLEST_CAPACITY: Bytes = Bytes::mib(128);

/// How a shrunk run relates to the full one, for the effects that dividing a key can't keep right.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    pub shrink: u64,
    /// The interval between periodic commits, as a part of the full run's.
    pub commit_interval: f64,
}

impl Scale {
    pub(crate) const FULL: Self = Self { shrink: 1, commit_interval: 1.0 };
}

impl<H: Host> Storage<H> {
    /// On ZFS: the dirty data that starts a transaction group, on a machine with this much `memory`.
    pub fn group_size(config: &StorageConfig, memory: Bytes) -> Option<Bytes> {
        let (_, thresholds) =
            filesystems::of_kind::<H>(config.filesystem.kind).cache(config, memory, memory);
        (config.filesystem.kind == FilesystemKind::Zfs)
            .then(|| size_of_pages(thresholds.background))
    }

    /// The most dirty data on a machine with this much `memory`.
    pub fn dirty_limit(config: &StorageConfig, memory: Bytes) -> Bytes {
        filesystems::of_kind::<H>(config.filesystem.kind).cache(config, memory, memory).1.limit()
    }

    /// The strongest shrink that leaves a machine with this much `memory` behaving as it does, and
    /// what a stronger one would do.
    pub fn strongest_shrink(config: &StorageConfig, memory: Bytes) -> (u64, String) {
        let kind = filesystems::of_kind::<H>(config.filesystem.kind);
        let record = Bytes(kind.policy(&config.filesystem).record_pages * PAGE as u64);
        let least = SMALLEST_DIRTY_LIMIT.max(record * RECORDS_IN_DIRTY_LIMIT);
        let key = match config.filesystem.kind {
            FilesystemKind::Zfs => "hardware.filesystem.arc_size or hardware.memory.size",
            _ if config.cache.dirty_bytes != Bytes::ZERO => "hardware.kernel.dirty_bytes",
            _ => "hardware.kernel.dirty_ratio of hardware.memory.size",
        };
        let dirty = (
            Self::dirty_limit(config, memory).0 / least.0,
            format!("{key} would leave less than {least} for dirty data"),
        );
        let full = config.capacity().map(|capacity| {
            let cause = format!("a device's capacity would fall below {SMALLEST_CAPACITY}");
            (capacity.0 / SMALLEST_CAPACITY.0, cause)
        });
        full.filter(|full| full.0 < dirty.0).unwrap_or(dirty)
    }
}

impl StorageConfig {
    /// The smaller of the devices' capacities, if either can fill up.
    pub fn capacity(&self) -> Option<Bytes> {
        self.devices().filter_map(|device| device.capacity).min()
    }

    /// The longer of the devices' times for a small, durable write.
    pub fn slowest_write(&self) -> Nanos {
        self.devices().map(DeviceConfig::durable_write).max().unwrap_or_default()
    }

    /// About how long a small write and a sync take on `device`, through the filesystem.
    pub fn expected_sync(&self, device: &DeviceConfig) -> Nanos {
        match self.filesystem.kind {
            // The data, the log tree and the superblock are written one after another.
            FilesystemKind::Btrfs => {
                let FilesystemConfig { tree_node, extent_update, log_tree_sync, .. } =
                    self.filesystem;
                (device.durable_write() + KERNEL_IN_SYNC + tree_node + extent_update) * 3
                    + log_tree_sync
            }
            _ => device.durable_write() + KERNEL_IN_SYNC,
        }
    }

    /// How often a copy-on-write filesystem commits, and so writes its data.
    pub fn periodic_commit(&self) -> Option<Nanos> {
        let copies = matches!(self.filesystem.kind, FilesystemKind::Btrfs | FilesystemKind::Zfs);
        copies.then(|| self.filesystem.interval())
    }

    fn shortest_commit(&self) -> Nanos {
        let writes = match self.periodic_commit() {
            Some(_) => WRITES_BETWEEN_COMMITS,
            None => WRITES_BETWEEN_JOURNAL_COMMITS,
        };
        SHORTEST_COMMIT_INTERVAL.max(self.slowest_write() * writes)
    }

    fn devices(&self) -> impl Iterator<Item = &DeviceConfig> {
        std::iter::once(&self.data_device).chain(&self.wal_device)
    }

    /// Divides intervals, thresholds, caches and capacities by `shrink`, and no cost.
    #[must_use]
    pub fn shrunk(mut self, shrink: u64) -> Self {
        // Rounded up, since 0 switches some of them off.
        let size = |size: Bytes| Bytes(size.0.div_ceil(shrink));
        let time = |time: Nanos, least: Nanos| (time / shrink).max(least.min(time));

        let shortest_commit = self.shortest_commit();
        for device in [Some(&mut self.data_device), self.wal_device.as_mut()].into_iter().flatten()
        {
            device.capacity = device.capacity.map(size);
            device.write_cache = size(device.write_cache);
        }
        let Self { cache, filesystem, scale, .. } = &mut self;
        cache.dirty_bytes = size(cache.dirty_bytes);
        cache.dirty_background_bytes = size(cache.dirty_background_bytes);
        cache.dirty_expiry = cache.dirty_expiry / shrink;
        cache.flusher_interval = time(cache.flusher_interval, SHORTEST_FLUSHER_INTERVAL);
        cache.flusher_turn = cache.flusher_turn / shrink;
        let interval = time(filesystem.interval(), shortest_commit);
        scale.shrink *= shrink;
        scale.commit_interval *= interval.as_seconds() / filesystem.interval().as_seconds();
        filesystem.commit_interval = Some(interval);
        filesystem.arc_size = filesystem.arc_size.map(size);
        self
    }
}

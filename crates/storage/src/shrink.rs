//! The same storage, for a run whose tables and durations are divided.

use flushlab_platform::{Bytes, Nanos};

use crate::pages::PAGE;
use crate::{DeviceConfig, FilesystemKind, Host, Storage, StorageConfig, filesystems};

/// A commit's cost is not divided, so commits stay this far apart, and this many device writes.
const SHORTEST_COMMIT_INTERVAL: Nanos = Nanos::millis(10);
const WRITES_BETWEEN_COMMITS: u64 = 50;
const SHORTEST_FLUSHER_INTERVAL: Nanos = Nanos::millis(1);
/// Writes and records are not divided. With room for fewer, writers are throttled by single ones.
const SMALLEST_DIRTY_LIMIT: Bytes = Bytes::mib(1);
const RECORDS_IN_DIRTY_LIMIT: u64 = 16;
/// A few of a log's segments, which are not divided either.
const SMALLEST_CAPACITY: Bytes = Bytes::mib(128);

impl<H: Host> Storage<H> {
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
            kind.cache(config, memory, memory).1.limit().0 / least.0,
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

    /// Whether `shrink` leaves the commits that write a copying filesystem's data far too rare.
    pub fn shrinking_delays_commits(&self, shrink: u64) -> bool {
        let interval = self.filesystem.interval();
        matches!(self.filesystem.kind, FilesystemKind::Btrfs | FilesystemKind::Zfs)
            && self.shortest_commit().min(interval) > interval * 2 / shrink
    }

    fn shortest_commit(&self) -> Nanos {
        SHORTEST_COMMIT_INTERVAL.max(self.slowest_write() * WRITES_BETWEEN_COMMITS)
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
        let Self { cache, filesystem, .. } = &mut self;
        cache.dirty_bytes = size(cache.dirty_bytes);
        cache.dirty_background_bytes = size(cache.dirty_background_bytes);
        cache.dirty_expiry = cache.dirty_expiry / shrink;
        cache.flusher_interval = time(cache.flusher_interval, SHORTEST_FLUSHER_INTERVAL);
        filesystem.commit_interval = Some(time(filesystem.interval(), shortest_commit));
        filesystem.arc_size = filesystem.arc_size.map(size);
        self
    }
}

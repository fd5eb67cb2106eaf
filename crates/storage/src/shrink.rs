//! The same storage, for a run whose tables and durations are divided.

use flushlab_platform::{Bytes, Nanos};

use crate::StorageConfig;

/// A commit's cost is not divided, so commits stay this far apart, and this many device writes.
const SHORTEST_COMMIT_INTERVAL: Nanos = Nanos::millis(10);
const WRITES_BETWEEN_COMMITS: u64 = 50;
const SHORTEST_FLUSHER_INTERVAL: Nanos = Nanos::millis(1);

impl StorageConfig {
    /// Divides intervals, thresholds, caches and capacities by `shrink`, and no cost.
    #[must_use]
    pub fn shrunk(mut self, shrink: u64) -> Self {
        // Rounded up, since 0 switches some of them off.
        let size = |size: Bytes| Bytes(size.0.div_ceil(shrink));
        let time = |time: Nanos, least: Nanos| (time / shrink).max(least.min(time));

        let mut shortest_commit = SHORTEST_COMMIT_INTERVAL;
        for device in [Some(&mut self.data_device), self.wal_device.as_mut()].into_iter().flatten()
        {
            device.capacity = device.capacity.map(size);
            device.write_cache = size(device.write_cache);
            shortest_commit = shortest_commit.max(device.durable_write() * WRITES_BETWEEN_COMMITS);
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

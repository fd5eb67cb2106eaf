//! The machine file's keys for the page cache, the filesystem and the devices.

use flushlab_settings::condition::{above, is, is_not};
use flushlab_settings::{
    Bytes, Condition, CostFile, Key, Nanos, Section, SettingError, Settings, choice, section,
};

use crate::device::allowance_used;
use crate::shrink::Scale;
use crate::{NvmeConfig, PAGE};

pub(crate) static COSTS: CostFile = CostFile::new(include_str!("../costs.toml"));

const DATA_DEVICE: &str = "hardware.data_device";
const WAL_DEVICE: &str = "hardware.wal_device";

/// Everything that the storage model reads from a machine file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StorageConfig {
    /// The page cache and its faults.
    pub cache: CacheConfig,
    /// The filesystem on each device.
    pub filesystem: FilesystemConfig,
    /// The device under the tables.
    pub data_device: DeviceConfig,
    /// The device under the log, unless it shares the tables'.
    pub wal_device: Option<DeviceConfig>,
    /// That device as a user-space driver sees it.
    pub nvme: NvmeConfig,
    pub(crate) scale: Scale,
}

impl StorageConfig {
    /// The keys of all parts.
    pub fn keys() -> Vec<Key> {
        let devices = [DATA_DEVICE, WAL_DEVICE].map(device_keys);
        [CacheConfig::keys(), FilesystemConfig::keys(), devices.concat(), NvmeConfig::keys()]
            .concat()
    }

    /// Reads the values and checks them against a machine of `sockets` sockets.
    pub fn read(settings: &Settings, sockets: u32) -> Result<Self, SettingError> {
        let cache = CacheConfig::read(settings);
        let filesystem = FilesystemConfig::read(settings);
        for (key, size) in [
            ("hardware.kernel.folio_size", cache.folio_size),
            ("hardware.filesystem.record_size", filesystem.record_size),
        ] {
            if !size.0.is_power_of_two() {
                return Err(SettingError::new(key, format!("{size} is not a power of two")));
            }
        }
        let device = |prefix| {
            let device = DeviceConfig::read_under(prefix, settings);
            if !device.atomic_write.0.is_power_of_two() {
                let cause = format!("{} is not a power of two", device.atomic_write);
                return Err(SettingError::new(format!("{prefix}.atomic_write"), cause));
            }
            if !device.stripe_size.0.is_multiple_of(PAGE as u64) {
                let cause = format!("{} is not a multiple of 4KiB", device.stripe_size);
                return Err(SettingError::new(format!("{prefix}.stripe_size"), cause));
            }
            if device.persistent_memory && device.volatile_cache {
                let cause = "persistent memory has none; turn one of the two off";
                return Err(SettingError::new(format!("{prefix}.volatile_cache"), cause));
            }
            if (Bytes(1)..Bytes::kib(1)).contains(&device.bandwidth_limit) {
                let cause = format!("{} is below 1KiB; 0 is no limit", device.bandwidth_limit);
                return Err(SettingError::new(format!("{prefix}.bandwidth_limit"), cause));
            }
            if device.socket < sockets {
                return Ok(device);
            }
            let cause = format!(
                "there is no socket {}: they count from 0 to {}",
                device.socket,
                sockets - 1
            );
            Err(SettingError::new(format!("{prefix}.socket"), cause))
        };
        let (mut data_device, wal_device) = (device(DATA_DEVICE)?, device(WAL_DEVICE)?);
        let is_shared = wal_device.model == "shared";
        if is_shared {
            data_device.capacity =
                data_device.capacity.into_iter().chain(wal_device.capacity).min();
        }
        let nvme = NvmeConfig::read(settings).checked()?;
        Ok(Self {
            cache,
            filesystem,
            nvme,
            scale: Scale::FULL,
            data_device,
            wal_device: (!is_shared).then_some(wal_device),
        })
    }
}

fn device_keys(prefix: &str) -> Vec<Key> {
    let model = format!("{WAL_DEVICE}.model");
    let by_role = |key: Key| {
        let condition = match (prefix, &key.name()[prefix.len()..]) {
            // Only the log's device is ever polled, or sent commands.
            (DATA_DEVICE, ".polled_queues" | ".nvme") => is(&model, ["shared"]),
            (DATA_DEVICE, _) | (_, ".model" | ".capacity") => Condition::ALWAYS,
            _ => is_not(&model, ["shared"]),
        };
        key.only_when(condition)
    };
    DeviceConfig::keys_under(prefix).into_iter().map(by_role).collect()
}

/// ZFS has a cache, thresholds and writeback of its own.
fn uses_flusher() -> Condition {
    is_not("hardware.filesystem.kind", ["zfs"])
}

section! {
    /// The page cache, mappings and the block layer.
    pub struct CacheConfig in "hardware.kernel" {
        /// Entering and leaving the kernel.
        system_call: Nanos = COSTS, within "0" to "1ms";
        /// The page cache's unit of locking, mapping and dirtying through a mapping.
        folio_size: Bytes = COSTS, within "4KiB" to "2MiB";
        /// A store's fault on a page that is mapped read-only, from trap to return, uncontended.
        /// With 0 a store's fault is free, and does not queue for the page's lock either.
        write_protect_fault: Nanos = COSTS, within "0" to "1ms";
        /// The part of a write-protect fault during which it holds the page's lock.
        page_lock_share: f64 = COSTS, within "0" to "1", when above(".write_protect_fault", "0");
        /// What a store's fault adds, under the page's lock, when the page is not mapped yet, as a
        /// part of `write_protect_fault`.
        first_store_extra: f64 = COSTS, within "0" to "10",
            when above(".write_protect_fault", "0");
        /// A load's fault on a cached page, without the entries that it sets.
        read_fault: Nanos = COSTS, within "0" to "1ms";
        /// Setting, clearing or visiting one page-table entry.
        page_table_entry: Nanos = COSTS, within "0" to "1ms";
        /// Write-protecting a folio of a mapped file, without its entries: finding the mappings, and
        /// flushing the processor's own TLB.
        write_protect_call: Nanos = COSTS, within "0" to "1ms";
        /// How much of the cached neighbourhood a load's fault maps.
        fault_around: Bytes = COSTS, within "4KiB" to "2MiB";
        /// How much a fault on an uncached page reads.
        read_around: Bytes = COSTS, within "4KiB" to "64MiB";
        /// How far the kernel reads ahead of a sequential reader, at most. 0 is not at all.
        read_ahead: Bytes = COSTS, within "0" to "64MiB";
        /// Making or removing a mapping, without its entries.
        mapping_call: Nanos = COSTS, within "0" to "10ms";
        /// Finding or adding one page for a read or a write, without the copy.
        cache_page: Nanos = COSTS, within "0" to "1ms";
        /// What a write adds for each page that is not cached yet: finding memory, and reserving a block.
        new_cache_page: Nanos = COSTS, within "0" to "1ms";
        /// Whether a cached page that was not copied a moment ago comes from memory, and not from
        /// the processor's caches.
        cold_copies: bool = "on";
        /// The cache misses, one after another, in finding such a page.
        cold_page_misses: u64 = COSTS, within "0" to "100", when is(".cold_copies", ["on"]);
        /// How long adding or evicting a page holds the lock on its file's index. With 0 nobody
        /// waits for that lock.
        index_lock: Nanos = COSTS, within "0" to "1ms";
        /// Evicting one page from a full cache. kswapd does it, or whoever needs a page if kswapd
        /// is behind. With 0 it is free.
        reclaim_page: Nanos = COSTS, within "0" to "1ms";
        /// The cache misses in reaching a mapped page's entry in one page table, which reclaim has to do.
        reverse_map_misses: u64 = COSTS, within "0" to "100", when above(".reclaim_page", "0");
        /// Whether only one thread at a time evicts mapped pages, while the others spin. It stands
        /// for the locks that all reclaimers of one file need.
        serial_reclaim: bool = "on", when above(".reclaim_page", "0");
        /// Starting the writeback of a file that has dirty pages, without the pages and requests.
        writeback_call: Nanos = COSTS, within "0" to "10ms";
        /// Cleaning one dirty page and adding it to a request.
        writeback_page: Nanos = COSTS, within "0" to "1ms";
        /// Passing one request through the block layer and the driver.
        block_request: Nanos = COSTS, within "0" to "1ms";
        /// Pinning the first page of a direct request's buffer and releasing it, unless the buffer is
        /// registered. Each further page costs a `page_table_entry`.
        pin_buffer: Nanos = COSTS, within "0" to "1ms";
        /// Taking one request from an io_uring, and posting its completion.
        ring_request: Nanos = COSTS, within "0" to "1ms";
        /// How long io_uring's polling thread spins without work before it sleeps.
        ring_poller_idle: Nanos = COSTS, within "0" to "1min";
        /// How much persistent memory one fault maps, at the cost of `write_protect_fault`.
        dax_page_size: Bytes = COSTS, within "4KiB" to "1GiB";
        /// Issuing the write-back of one cache line of persistent memory, without the wait for it.
        line_write_back: Nanos = COSTS, within "0" to "1ms";
        /// The step of file timestamps. Writes within one step leave the inode clean.
        timer_tick: Nanos = COSTS, within "1ns" to "1s";
        /// The most dirty data, in percent of the memory that the buffer pool leaves. Writers are
        /// slowed from midway between the background threshold and this. ZFS has limits of its own.
        dirty_ratio: f64 = COSTS, within "0" to "100",
            when uses_flusher() & is(".dirty_bytes", ["0"]);
        /// The same limit as a size. Unless it is 0, it replaces `dirty_ratio`.
        dirty_bytes: Bytes = COSTS, within "0" to "1024TiB", when uses_flusher();
        /// The dirty data above which the flusher writes, in percent as `dirty_ratio`.
        dirty_background_ratio: f64 = COSTS, within "0" to "100",
            when uses_flusher() & is(".dirty_background_bytes", ["0"]);
        /// The same threshold as a size. Unless it is 0, it replaces `dirty_background_ratio`.
        dirty_background_bytes: Bytes = COSTS, within "0" to "1024TiB", when uses_flusher();
        /// How long a file stays dirty before the flusher writes all of it.
        dirty_expiry: Nanos = COSTS, within "0" to "1d", when uses_flusher();
        /// How often the flusher looks for such files.
        flusher_interval: Nanos = COSTS, within "1ms" to "1d", when uses_flusher();
        /// The flusher's turn at one file, as time at the device's rate. A turn is at most an eighth
        /// of the dirty limit. With 0 it is 4 MiB at most.
        flusher_turn: Nanos = COSTS, within "0" to "1min", when uses_flusher();
        /// Whether pages on their way to a device still count as dirty when writers are slowed.
        throttle_counts_writeback: bool = "on";
        /// Whether the flusher and `sync_file_range` skip a dirty page whose last write is still in
        /// flight. Otherwise they wait for it, as a sync does.
        skip_busy_pages: bool = "on", when uses_flusher();
    }
}

section! {
    /// The filesystem, on both devices.
    pub struct FilesystemConfig in "hardware.filesystem" {
        /// Which filesystem.
        kind: FilesystemKind = "ext4";
        /// The filesystem's own computing in a sync, without pages and requests.
        sync_call: Nanos = COSTS, within "0" to "10ms";
        /// Its own computing in a read or a write that skips the page cache, without pages and
        /// requests. A raw device has 0.
        direct_call: Nanos = COSTS, within "0" to "10ms", when is_not(".kind", ["zfs"]);
        /// Opening, creating, renaming or removing a file.
        name_call: Nanos = COSTS, within "0" to "10ms";
        /// Computing in one journal commit, with the hand-over to the journal's thread and back.
        journal_commit: Nanos = COSTS, within "0" to "100ms",
            when is_not(".kind", ["ext4"]) | is(".journal", ["on"]);
        /// ext4 and XFS: what a sync adds if it gives pages their first blocks: choosing them, and
        /// the hand-over to a worker that marks them as written.
        new_blocks_sync: Nanos = COSTS, within "0" to "1s", when is(".kind", ["ext4", "xfs"]);
        /// How long changes wait for a commit that nobody asks for; on ZFS, for a transaction
        /// group. `auto` is 5 s on ext4 and ZFS, and 30 s on XFS and btrfs.
        commit_interval: Option<Nanos> = "auto", within "1ms" to "1d";
        /// ext4: whether blocks are chosen at writeback. Otherwise each write chooses them.
        delayed_allocation: bool = "on", when is(".kind", ["ext4"]);
        /// ext4: choosing one block, without delayed allocation.
        block_allocation: Nanos = COSTS, within "0" to "1ms",
            when is(".kind", ["ext4"]) & is(".delayed_allocation", ["off"]);
        /// ext4: whether it has a journal.
        journal: bool = "on", when is(".kind", ["ext4"]);
        /// ext4: whether new blocks are unwritten extents until their data has arrived, so that no
        /// commit waits for that data. It needs delayed allocation.
        dioread_nolock: bool = "on", when is(".kind", ["ext4"]) & is(".delayed_allocation", ["on"]);
        /// ext4: whether a write that changes a file's timestamp waits while a commit is writing the
        /// block with that inode.
        writers_wait_for_commit: bool = "on", when is(".kind", ["ext4"]) & is(".journal", ["on"]);
        /// ext4: whether syncing a directory commits every file's changes, even if no name changed.
        directory_sync_commits: bool = "on", when is(".kind", ["ext4"]) & is(".journal", ["on"]);
        /// btrfs and ZFS: computing to give one request its new place and record that.
        extent_update: Nanos = COSTS, within "0" to "10ms", when is(".kind", ["btrfs", "zfs"]);
        /// btrfs: giving one tree node a new block and checking it, without the copy and the checksum.
        tree_node: Nanos = COSTS, within "0" to "10ms", when is(".kind", ["btrfs"]);
        /// btrfs: whether a sync's completed writes pass through kernel workers, at a wake-up each.
        completion_workers: bool = "on", when is(".kind", ["btrfs"]);
        /// btrfs: further computing in one sync of the log tree, besides its extents and nodes.
        log_tree_sync: Nanos = COSTS, within "0" to "100ms", when is(".kind", ["btrfs"]);
        /// btrfs: how many times each tree node is written. 2 is the DUP profile.
        metadata_copies: u64 = "2", within "1" to "4", when is(".kind", ["btrfs"]);
        /// ZFS: the unit in which files are read, cached and rewritten. A power of two.
        record_size: Bytes = COSTS, within "4KiB" to "16MiB", when is(".kind", ["zfs"]);
        /// ZFS: the size of its cache. `auto` is half of memory. It gets no more than the buffer
        /// pool leaves.
        arc_size: Option<Bytes> = "auto", within "1MiB" to "1024TiB", when is(".kind", ["zfs"]);
    }
}

choice! {
    /// The modelled filesystems.
    pub enum FilesystemKind {
        /// Overwrites in place, with a journal in ordered mode.
        Ext4 = "ext4",
        /// Overwrites in place, with a log and unwritten extents.
        Xfs = "xfs",
        /// Copies on write, with a log tree for syncs.
        Btrfs = "btrfs",
        /// Copies whole records on write, with an intent log for syncs.
        Zfs = "zfs",
    }
}

impl FilesystemConfig {
    /// What `commit_interval` resolves to.
    pub(crate) fn interval(&self) -> Nanos {
        self.commit_interval.unwrap_or(Nanos::seconds(match self.kind {
            FilesystemKind::Ext4 | FilesystemKind::Zfs => 5,
            FilesystemKind::Xfs | FilesystemKind::Btrfs => 30,
        }))
    }
}

section! {
    /// One device.
    pub struct DeviceConfig in "hardware.data_device" {
        /// The device file that supplies the other keys: a bundled name or a path. For the log's
        /// device, `shared` puts the log on the data device.
        model: String = "optane-ssd";
        /// Whether it is an NVMe drive, which the user-space driver and passthrough need.
        nvme: bool = "on";
        /// The socket that the device is attached to.
        socket: u32 = "0", within "0" to "31", when above("hardware.cpu.sockets", "1");
        /// How many equal drives or modules it is striped over, as in RAID 0 or interleaved persistent
        /// memory. All keys but `capacity` describe one of them.
        members: u32 = "1", within "1" to "256";
        /// How much lies on one member before the next follows: a multiple of 4 KiB.
        stripe_size: Bytes = COSTS, within "4KiB" to "1GiB", when above(".members", "1");
        /// How much its files may hold. `auto` never fills. A shared device has the smaller of the
        /// two capacities.
        capacity: Option<Bytes> = "auto", within "4KiB" to "1024TiB";
        /// A read's time in the device, without the transfer.
        read_latency: Nanos = COSTS, within "0" to "10s";
        /// A write's time in the device, without the transfer.
        write_latency: Nanos = COSTS, within "0" to "10s";
        /// Whether completed writes are lost in a power cut until a flush.
        volatile_cache: bool = "off";
        /// The most that a power cut leaves whole of a write. A power of two.
        atomic_write: Bytes = COSTS, within "8B" to "4KiB";
        /// Flushing the volatile cache. Without one, no flush reaches the device.
        flush_latency: Nanos = COSTS, within "0" to "10s", when is(".volatile_cache", ["on"]);
        /// How long a flush keeps the device from starting any other request, as when one thread of
        /// a hypervisor serves them all. With 0, writes go on beside it.
        flush_occupancy: Nanos = COSTS, within "0" to "10s", when is(".volatile_cache", ["on"]);
        /// Whether the kernel can send it a write that bypasses the volatile cache (forced unit
        /// access). Otherwise a flush follows such a write.
        fua: bool = "off", when is(".volatile_cache", ["on"]);
        /// What forced unit access adds to a write, in multiples of `flush_latency`.
        fua_cost: f64 = COSTS, within "0" to "100", when is(".volatile_cache", ["on"]);
        /// Whether a page must not change while it is written, as under RAID 5 or integrity checksums.
        stable_writes: bool = "off";
        /// The part of each latency that is drawn from an exponential distribution. The mean stays.
        latency_spread: f64 = COSTS, within "0" to "1";
        /// Bytes read in a second.
        read_bandwidth: Bytes = COSTS, within "1KiB" to "1TiB";
        /// Bytes written in a second.
        write_bandwidth: Bytes = COSTS, within "1KiB" to "1TiB";
        /// Requests that the device works on at once. The rest queue.
        parallelism: u32 = "7", within "1" to "1024";
        /// The largest request. Longer runs of pages are split.
        largest_request: Bytes = COSTS, within "4KiB" to "64MiB";
        /// Writes that the kernel lets be in flight before bulk writeback has to wait.
        queue_depth: usize = "128", within "1" to "65536";
        /// Moving a disk's head and waiting for the platter. 0 for a device that has neither.
        seek_latency: Nanos = COSTS, within "0" to "1s";
        /// A protected cache, or an area of fast flash, that takes writes faster than the medium does.
        /// 0 is one that never fills.
        write_cache: Bytes = COSTS, within "0" to "1TiB";
        /// Bytes that leave `write_cache` for the medium in a second.
        drain_bandwidth: Bytes = COSTS, within "1KiB" to "1TiB", when above(".write_cache", "0");
        /// How many times longer the medium works on a small write that does not follow its file's
        /// last one: the data sheet's sequential write rate over its random one. 1 is no longer.
        write_amplification: f64 = COSTS, within "1" to "100";
        /// How long writing keeps a die of flash from serving a read. With 0, no read waits for that.
        program_time: Nanos = COSTS, within "0" to "1s";
        /// How long the device now and then starts no request at all. With 0 it never stalls.
        stall_time: Nanos = COSTS, within "0" to "10s";
        /// The mean of the bytes written between two stalls.
        stall_every: Bytes = COSTS, within "4KiB" to "1024TiB", when above(".stall_time", "0");
        /// The most reads, writes and flushes in a second. The rest wait. 0 is no limit.
        iops_limit: u64 = "0", within "0" to "100000000";
        /// The most bytes read and written in a second. The rest wait. 0 is no limit.
        bandwidth_limit: Bytes = COSTS, within "0" to "1TiB";
        /// The period whose allowance under those two limits may be spent at once. With 0, requests
        /// are spaced evenly. Shrinking does not divide it.
        throttle_window: Nanos = COSTS, within "0" to "10s",
            when above(".iops_limit", "0") | above(".bandwidth_limit", "0");
        /// Whether the kernel can poll it for completions, as an NVMe drive with `poll_queues`.
        polled_queues: bool = "on";
        /// Whether it is on the memory bus, where processors make the transfers. ext4 and XFS then
        /// use DAX, and more than `parallelism` writers at one module waste its bandwidth.
        persistent_memory: bool = "off";
        /// Persistent memory: the unit in which the medium is read and written.
        media_block: Bytes = COSTS, within "64B" to "4KiB", when is(".persistent_memory", ["on"]);
        /// Persistent memory: what a module takes in ahead of its medium, before stores stall.
        line_buffer: Bytes = COSTS, within "0" to "1MiB", when is(".persistent_memory", ["on"]);
        /// Persistent memory: the bytes that one core sends in a second with non-temporal stores.
        stream_bandwidth: Bytes = COSTS, within "1MiB" to "10TiB",
            when is(".persistent_memory", ["on"]);
        /// Persistent memory: `write_latency` for a line that is written back from a cache.
        write_back_latency: Nanos = COSTS, within "0" to "10s",
            when is(".persistent_memory", ["on"]);
        /// Persistent memory: how many times longer a write's transfer takes from another socket.
        remote_slowdown: f64 = COSTS, within "1" to "100",
            when is(".persistent_memory", ["on"]) & above("hardware.cpu.sockets", "1");
    }
}

impl DeviceConfig {
    /// A small write to an idle device, with its flush.
    pub fn durable_write(&self) -> Nanos {
        let flush = if self.volatile_cache { self.flush_latency } else { Nanos::ZERO };
        let requests = 1 + u64::from(self.volatile_cache);
        let throttled = allowance_used(self, Bytes(PAGE as u64)) * requests;
        (self.write_latency + self.seek_latency + flush).max(throttled)
    }
}

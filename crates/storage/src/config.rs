//! The machine file's keys for the page cache, the filesystem and the devices.

use flushlab_settings::{Bytes, Key, Nanos, Section, SettingError, Settings, choice, section};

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
}

impl StorageConfig {
    /// The keys of all parts.
    pub fn keys() -> Vec<Key> {
        let devices = [DATA_DEVICE, WAL_DEVICE].map(DeviceConfig::keys_under);
        [CacheConfig::keys(), FilesystemConfig::keys(), devices.concat()].concat()
    }

    /// Reads the values and checks them against a machine of `sockets` sockets.
    pub fn read(settings: &Settings, sockets: u32) -> Result<Self, SettingError> {
        let cache = CacheConfig::read(settings);
        if !cache.folio_size.0.is_power_of_two() {
            let cause = format!("{} is not a power of two", cache.folio_size);
            return Err(SettingError::new("hardware.kernel.folio_size", cause));
        }
        let device = |prefix| {
            let device = DeviceConfig::read_under(prefix, settings);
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
        Ok(Self {
            cache,
            filesystem: FilesystemConfig::read(settings),
            data_device: device(DATA_DEVICE)?,
            wal_device: Some(device(WAL_DEVICE)?).filter(|device| device.model != "shared"),
        })
    }
}

section! {
    /// The page cache, mappings and the block layer.
    pub struct CacheConfig in "hardware.kernel" {
        /// Entering and leaving the kernel.
        system_call: Nanos = "250ns", within "0" to "1ms";
        /// The page cache's unit of locking, mapping and dirtying through a mapping.
        folio_size: Bytes = "4KiB", within "4KiB" to "2MiB";
        /// A store's fault on a page that is mapped read-only, from trap to return, uncontended.
        /// With 0 a store's fault is free, and does not queue for the page's lock either.
        write_protect_fault: Nanos = "3us", within "0" to "1ms";
        /// The part of a write-protect fault during which it holds the page's lock.
        page_lock_share: f64 = "0.6", within "0" to "1";
        /// What a store's fault adds, under the page's lock, when the page is not mapped yet, as a
        /// part of `write_protect_fault`.
        first_store_extra: f64 = "0.17", within "0" to "10";
        /// A load's fault on a cached page, without the entries that it sets.
        read_fault: Nanos = "700ns", within "0" to "1ms";
        /// Setting, clearing or visiting one page-table entry.
        page_table_entry: Nanos = "40ns", within "0" to "1ms";
        /// How much of the cached neighbourhood a load's fault maps.
        fault_around: Bytes = "64KiB", within "4KiB" to "2MiB";
        /// How much a fault on an uncached page reads.
        read_around: Bytes = "128KiB", within "4KiB" to "64MiB";
        /// Making or removing a mapping, without its entries.
        mapping_call: Nanos = "3us", within "0" to "10ms";
        /// Finding or adding one page for a read or a write, without the copy.
        cache_page: Nanos = "600ns", within "0" to "1ms";
        /// Cleaning one dirty page and adding it to a request.
        writeback_page: Nanos = "800ns", within "0" to "1ms";
        /// Passing one request through the block layer and the driver.
        block_request: Nanos = "3us", within "0" to "1ms";
        /// The step of file timestamps. Writes within one step leave the inode clean.
        timer_tick: Nanos = "4ms", within "1ns" to "1s";
    }
}

section! {
    /// The filesystem, on both devices.
    pub struct FilesystemConfig in "hardware.filesystem" {
        /// Which filesystem.
        kind: FilesystemKind = "ext4";
        /// The filesystem's own computing in a sync, without pages and requests.
        sync_call: Nanos = "4us", within "0" to "10ms";
        /// Opening, creating, renaming or removing a file.
        name_call: Nanos = "10us", within "0" to "10ms";
        /// Computing in one journal commit, with the hand-over to the journal's thread and back.
        journal_commit: Nanos = "20us", within "0" to "100ms";
    }
}

choice! {
    /// The modelled filesystems.
    pub enum FilesystemKind {
        /// With its journal in ordered mode, and delayed allocation.
        Ext4 = "ext4",
    }
}

section! {
    /// One block device.
    pub struct DeviceConfig in "hardware.data_device" {
        /// The device file that supplies the other keys: a bundled name or a path. For the log's
        /// device, `shared` puts the log on the data device.
        model: String = "optane-ssd";
        /// The socket that the device is attached to.
        socket: u32 = "0", within "0" to "31";
        /// A read's time in the device, without the transfer.
        read_latency: Nanos = "7us", within "0" to "10s";
        /// A write's time in the device, without the transfer.
        write_latency: Nanos = "9us", within "0" to "10s";
        /// Whether completed writes are lost in a power cut until a flush.
        volatile_cache: bool = "off";
        /// Flushing the volatile cache. Without one, no flush reaches the device.
        flush_latency: Nanos = "0", within "0" to "10s";
        /// The part of each latency that is drawn from an exponential distribution. The mean stays.
        latency_spread: f64 = "0.1", within "0" to "1";
        /// Bytes read in a second.
        read_bandwidth: Bytes = "2GiB", within "1KiB" to "1TiB";
        /// Bytes written in a second.
        write_bandwidth: Bytes = "2GiB", within "1KiB" to "1TiB";
        /// Requests that the device works on at once. The rest queue.
        parallelism: u32 = "7", within "1" to "1024";
        /// The largest request. Longer runs of pages are split.
        largest_request: Bytes = "128KiB", within "4KiB" to "64MiB";
    }
}

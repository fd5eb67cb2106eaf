//! A model of Linux's storage stack: the page cache, shared mappings, ext4, and devices.
//!
//! It moves real bytes, and keeps apart what is cached, what a device has accepted and what would
//! survive a power cut. Its calls block as the kernel's do. Time, sleeping and processes are left
//! to a [`Host`], which the simulator provides. Its constants come from the machine file.
//!
//! Omitted: the background flusher and dirty throttling (pages are written when somebody syncs or
//! asks for writeback), full devices, and I/O errors.

#![forbid(unsafe_code)]

mod config;
mod device;
mod disks;
mod eviction;
mod ext4;
mod faults;
mod folder;
mod host;
mod inode;
mod locks;
mod pages;
mod read_write;
mod writeback;

use std::cell::{RefCell, RefMut};
use std::marker::PhantomData;

pub use config::{CacheConfig, DeviceConfig, FilesystemConfig, FilesystemKind, StorageConfig};
pub use device::DeviceCounters;
pub use disks::Disks;
pub use faults::MappingId;
use flushlab_platform::{Bytes, Load};
pub use folder::Volume;
pub use host::{FaultKind, Host, ProcessId, WaiterId};
pub use inode::InodeId;

/// The storage stack of one simulated machine.
pub struct Storage<H> {
    cache: CacheConfig,
    filesystem: FilesystemConfig,
    /// Borrowed only between calls to the host, any of which may run other threads.
    state: RefCell<State>,
    host: PhantomData<H>,
}

struct State {
    /// The data device, then the log's unless it shares that one. Each holds one filesystem.
    devices: Vec<device::Device>,
    journals: Vec<ext4::Journal>,
    folders: [folder::Folder; 2],
    inodes: inode::Inodes,
    mappings: faults::Mappings,
    locks: locks::Locks,
    residents: eviction::Residents,
}

impl<H: Host> Storage<H> {
    /// Boots with an empty page cache of `cache_size`, on what `disks` hold.
    pub fn new(config: &StorageConfig, cache_size: Bytes, disks: Disks) -> Self {
        let configs = [Some(&config.data_device), config.wal_device.as_ref()];
        let devices: Vec<_> = configs.into_iter().flatten().map(device::Device::new).collect();
        let mut state = State {
            journals: devices.iter().map(|_| ext4::Journal::default()).collect(),
            folders: [folder::Folder::on(0), folder::Folder::on(devices.len() - 1)],
            devices,
            inodes: inode::Inodes::default(),
            mappings: faults::Mappings::default(),
            locks: locks::Locks::default(),
            residents: eviction::Residents::new(cache_size),
        };
        state.mount(disks);
        Self {
            cache: config.cache.clone(),
            filesystem: config.filesystem.clone(),
            state: RefCell::new(state),
            host: PhantomData,
        }
    }

    /// What the device under `volume` has done so far.
    pub fn device_counters(&self, volume: Volume) -> DeviceCounters {
        let state = self.state();
        state.devices[state.folders[volume as usize].device].counters
    }

    /// The dirty bytes, and the work of the device under `volume`. It takes no time.
    pub fn gauges(&self, volume: Volume) -> Load {
        let state = self.state();
        let device = &state.devices[state.folders[volume as usize].device];
        let mut load = Load::default();
        load.dirty = Some(Bytes(state.inodes.dirty_pages() * pages::PAGE as u64));
        load.bytes_read = Some(Bytes(device.counters.bytes_read));
        load.bytes_written = Some(Bytes(device.counters.bytes_written));
        load.flushes = Some(device.counters.flushes);
        load.busy = Some(device.busy(H::now()));
        load
    }

    fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    /// Enters the kernel. Afterwards no other thread is earlier, so shared state is current.
    fn system_call(&self) {
        H::run(self.cache.system_call);
        H::settle();
    }

    fn folio_pages(&self) -> u64 {
        self.cache.folio_size.0 / pages::PAGE as u64
    }
}

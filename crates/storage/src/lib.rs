//! A model of Linux's storage stack: the page cache, shared mappings, four filesystems, and devices.
//!
//! It moves real bytes, and keeps apart what is cached, what a device has accepted and what would
//! survive a power cut. Its calls block as the kernel's do. Time, sleeping and processes are left
//! to a [`Host`], which the simulator provides. Its constants come from the machine file.

#![forbid(unsafe_code)]

mod bypass;
mod cache;
mod config;
mod device;
mod disks;
mod failures;
mod filesystems;
mod folder;
mod host;
mod inode;
mod kernel_threads;
mod locks;
mod nvme;
mod pages;
mod requests;
mod shrink;
mod space;
mod tearing;
mod watch;

use std::cell::{RefCell, RefMut};

pub use bypass::chain::{Chain, Transfer};
pub use bypass::persistent::DaxMapping;
pub use bypass::ring::{RingId, RingSetup};
pub use cache::faults::MappingId;
pub use config::{CacheConfig, DeviceConfig, FilesystemConfig, FilesystemKind, StorageConfig};
pub use device::DeviceCounters;
pub use disks::Disks;
pub use failures::{ErrorSequence, Fault, FaultHistory};
use flushlab_platform::{Bytes, Layer, Load, Nanos};
pub use folder::Volume;
pub use host::{FaultKind, Host, ProcessId, WaiterId, Word};
pub use inode::InodeId;
pub use kernel_threads::KernelThread;
pub use nvme::NvmeConfig;
pub use pages::PAGE;
pub use tearing::Chance;
pub use watch::Request;

use crate::cache::dirty::{Backlog, Thresholds};
use crate::filesystems::{Filesystem, Journal, Policy};

/// The storage stack of one simulated machine.
pub struct Storage<H> {
    cache: CacheConfig,
    filesystem: FilesystemConfig,
    kind: Box<dyn Filesystem<H>>,
    policy: Policy,
    thresholds: Thresholds,
    scale: shrink::Scale,
    /// Borrowed only between calls to the host, any of which may run other threads.
    state: RefCell<State>,
}

struct State {
    /// The data device, then the log's unless it shares that one.
    devices: Vec<device::Device>,
    /// The filesystem on each.
    mounts: Vec<Mount>,
    folders: [folder::Folder; 2],
    inodes: inode::Inodes,
    mappings: cache::faults::Mappings,
    locks: locks::Locks,
    nvme: nvme::Nvme,
    residents: cache::eviction::Residents,
    copy_clock: cache::cold::CopyClock,
    rings: bypass::ring::Rings,
    ring_threads: bypass::ring_threads::RingThreads,
    cores: bypass::persistent::Cores,
    tlb_shootdowns: u64,
}

#[derive(Default)]
struct Mount {
    journal: Journal,
    backlog: Backlog,
    space: space::Space,
    threads: kernel_threads::Threads,
}

impl<H: Host> Storage<H> {
    /// Boots on what `disks` hold, with an empty cache. Programs leave `spare` of `memory` to it.
    pub fn new(config: &StorageConfig, memory: Bytes, spare: Bytes, disks: Disks) -> Self {
        let configs = [Some(&config.data_device), config.wal_device.as_ref()];
        let devices: Vec<_> = configs.into_iter().flatten().map(device::Device::new).collect();
        let kind = filesystems::of_kind(config.filesystem.kind);
        let (cache_size, thresholds) = kind.cache(config, memory, spare);
        let mut state = State {
            mounts: devices.iter().map(|_| Mount::default()).collect(),
            folders: [folder::Folder::on(0), folder::Folder::on(devices.len() - 1)],
            devices,
            inodes: inode::Inodes::default(),
            mappings: cache::faults::Mappings::default(),
            locks: locks::Locks::default(),
            nvme: nvme::Nvme::new(config),
            residents: cache::eviction::Residents::new(cache_size),
            copy_clock: Default::default(),
            rings: Default::default(),
            ring_threads: Default::default(),
            cores: Default::default(),
            tlb_shootdowns: 0,
        };
        state.mount(disks);
        Self {
            cache: config.cache.clone(),
            filesystem: config.filesystem.clone(),
            policy: kind.policy(&config.filesystem),
            kind,
            thresholds,
            scale: config.scale,
            state: RefCell::new(state),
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
        load.dirty = Some(Bytes(state.dirty_pages() * pages::PAGE as u64));
        load.bytes_read = Some(Bytes(device.counters.bytes_read));
        load.bytes_written = Some(Bytes(device.counters.bytes_written));
        load.flushes = Some(device.counters.flushes);
        load.busy = Some(device.busy(H::now()));
        load.ring_cpu = Some(state.ring_threads.cpu);
        load.tlb_shootdowns = Some(state.tlb_shootdowns);
        load
    }

    /// The sum, over the devices, of the time up to `now` in which each had a request in flight.
    pub fn busy_time(&self, now: Nanos) -> Nanos {
        Nanos(self.state().devices.iter().map(|device| device.busy(now).0).sum())
    }

    fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    /// Enters the kernel. Afterwards no other thread is earlier, so shared state is current.
    fn system_call(&self) {
        H::run_in(Layer::SystemCall, self.cache.system_call);
        H::settle();
    }

    /// Computes for long, so that the thread may lose its processor meanwhile. Returns settled.
    fn compute(&self, mut left: Nanos) {
        while left != Nanos::ZERO {
            let piece = left.min(Nanos::micros(500));
            H::run(piece);
            H::settle();
            left -= piece;
        }
    }

    fn device_of(&self, id: InodeId) -> usize {
        self.state().inodes[id].device
    }

    fn socket_of(&self, device: usize) -> u32 {
        self.state().devices[device].config.socket
    }

    fn folio_pages(&self) -> u64 {
        self.cache.folio_size.0 / pages::PAGE as u64
    }
}

//! One device through VFIO: its registers mapped, and an IOMMU between it and our memory.

#![allow(unsafe_code, reason = "ioctls, and memory-mapped registers")]

use std::ffi::{CString, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::ptr::{from_mut, without_provenance_mut};
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Mutex};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{Nanos, PciAddress, PciController, SharedBytes};
use memmap2::{MmapOptions, MmapRaw};

use super::PciBus;
use crate::context::{clock, unwind_if_halted};
use crate::lock;

/// VFIO's ioctls, as offsets from its first.
const SET_IOMMU: u32 = 2;
const GROUP_SET_CONTAINER: u32 = 4;
const GROUP_GET_DEVICE: u32 = 6;
const DEVICE_GET_REGION: u32 = 8;
const MAP_DMA: u32 = 13;

const TYPE_1_V2_IOMMU: usize = 3;
const READ_AND_WRITE: u32 = 3;
const REGISTER_REGION: u32 = 0;
const CONFIGURATION_REGION: u32 = 7;

/// PCI's command register, and its bits for memory access, transfers and no legacy interrupt.
const COMMAND: u64 = 4;
const MEMORY_SPACE: u16 = 1 << 1;
const BUS_MASTER: u16 = 1 << 2;
const NO_INTERRUPT: u16 = 1 << 10;

/// Above the 32-bit addresses, some of which are reserved for interrupts.
const FIRST_ADDRESS: u64 = 1 << 32;
const SPINS_BETWEEN_CLOCKS: u32 = 64;

/// The fields drop in order: closing the device stops its transfers, and only then is memory freed.
struct VfioController {
    registers: MmapRaw,
    _device: File,
    _group: File,
    container: File,
    shared: Mutex<Vec<Arc<SharedBytes>>>,
    bus: PciBus,
    owner: u64,
}

#[repr(C)]
#[derive(Default)]
struct Region {
    own_size: u32,
    flags: u32,
    index: u32,
    capabilities: u32,
    size: u64,
    offset: u64,
}

#[repr(C)]
struct DmaMap {
    own_size: u32,
    flags: u32,
    ours: u64,
    devices: u64,
    size: u64,
}

pub(super) fn take(
    bus: PciBus,
    address: PciAddress,
    group: &Path,
    owner: u64,
) -> io::Result<Box<dyn PciController>> {
    let failed = |action: &'static str| {
        move |error: io::Error| {
            let cause = format!("cannot {action} of the NVMe controller at {address}: {error}");
            io::Error::new(error.kind(), cause)
        }
    };
    let open = |path: &Path| File::options().read(true).write(true).open(path);
    let container =
        open(&group.with_file_name("vfio")).map_err(failed("open the VFIO container"))?;
    // The kernel lets only one program at a time open a group, and none while it uses a member.
    let group = open(group).map_err(failed("open the IOMMU group"))?;
    // SAFETY: this ioctl reads one descriptor.
    unsafe { ioctl(&group, GROUP_SET_CONTAINER, from_mut(&mut container.as_raw_fd()).cast()) }
        .map_err(failed("attach the IOMMU group"))?;
    // SAFETY: this one takes a number in place of a pointer.
    unsafe { ioctl(&container, SET_IOMMU, without_provenance_mut(TYPE_1_V2_IOMMU)) }
        .map_err(failed("set up the IOMMU"))?;
    let name = CString::new(address.to_string())?;
    // SAFETY: this one reads a C string, and returns a new descriptor that nothing else owns.
    let device = unsafe {
        let descriptor = ioctl(&group, GROUP_GET_DEVICE, name.as_ptr().cast_mut().cast());
        File::from_raw_fd(descriptor.map_err(failed("open the device"))?)
    };
    allow_transfers(&device).map_err(failed("enable the transfers"))?;
    let registers = map_registers(&device).map_err(failed("map the registers"))?;
    let shared = Mutex::default();
    Ok(Box::new(VfioController {
        registers,
        _device: device,
        _group: group,
        container,
        shared,
        bus,
        owner,
    }))
}

fn allow_transfers(device: &File) -> io::Result<()> {
    let (place, mut command) = (region(device, CONFIGURATION_REGION)?.offset + COMMAND, [0; 2]);
    device.read_exact_at(&mut command, place)?;
    let command = u16::from_le_bytes(command) | MEMORY_SPACE | BUS_MASTER | NO_INTERRUPT;
    device.write_all_at(&command.to_le_bytes(), place)
}

fn map_registers(device: &File) -> io::Result<MmapRaw> {
    let Region { offset, size, .. } = region(device, REGISTER_REGION)?;
    MmapOptions::new().offset(offset).len(size as usize).map_raw(device)
}

fn region(device: &File, index: u32) -> io::Result<Region> {
    let mut region = Region { own_size: size_of::<Region>() as u32, index, ..Region::default() };
    // SAFETY: this ioctl fills in a `Region`, and no more than its stated size.
    unsafe { ioctl(device, DEVICE_GET_REGION, from_mut(&mut region).cast()) }?;
    Ok(region)
}

/// # Safety
///
/// `argument` must be what this ioctl takes.
unsafe fn ioctl(file: &File, number: u32, argument: *mut c_void) -> io::Result<c_int> {
    // SAFETY: the caller vouches for the argument.
    let result =
        unsafe { libc::ioctl(file.as_raw_fd(), libc::_IO(b';'.into(), 100 + number), argument) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Orders accesses to memory and to registers, as the device sees them.
#[inline]
fn barrier() {
    // A fence between threads does not reach as far as devices there.
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a barrier changes no state.
    unsafe {
        std::arch::asm!("dmb osh", options(nostack, preserves_flags));
    }
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}

impl VfioController {
    fn register(&self, offset: usize) -> Option<*mut u32> {
        let exists = offset.is_multiple_of(4) && offset < self.registers.len();
        exists.then(|| self.registers.as_mut_ptr().wrapping_add(offset).cast())
    }
}

impl Sealed for VfioController {}

impl PciController for VfioController {
    fn read_register(&self, offset: usize) -> u32 {
        // SAFETY: the pointer is aligned and within the mapping, which lives as long as `self`.
        self.register(offset).map_or(u32::MAX, |it| u32::from_le(unsafe { it.read_volatile() }))
    }

    fn write_register(&self, offset: usize, value: u32) {
        if let Some(register) = self.register(offset) {
            barrier();
            // SAFETY: as for a read. Whatever the device does then, the IOMMU lets it reach only
            // shared memory, which is all atomic words.
            unsafe { register.write_volatile(value.to_le()) };
        }
    }

    /// VFIO pins and maps whole pages of the host, whatever the device's own page size.
    fn page_size(&self) -> usize {
        rustix::param::page_size()
    }

    fn share(&self, memory: &Arc<SharedBytes>) -> io::Result<u64> {
        let mut shared = lock(&self.shared);
        let mut map = DmaMap {
            own_size: size_of::<DmaMap>() as u32,
            flags: READ_AND_WRITE,
            ours: memory.words(0..memory.size()).as_ptr().expose_provenance() as u64,
            devices: FIRST_ADDRESS + shared.iter().map(|memory| memory.size() as u64).sum::<u64>(),
            size: memory.size() as u64,
        };
        // SAFETY: this ioctl reads a `DmaMap`. The memory is kept below until the container closes.
        unsafe { ioctl(&self.container, MAP_DMA, from_mut(&mut map).cast()) }.map_err(|error| {
            let cause = format!(
                "cannot lock memory for the NVMe controller: {error}; raise `ulimit -l` or lower \
                 wal.nvme.queues"
            );
            io::Error::new(error.kind(), cause)
        })?;
        shared.push(Arc::clone(memory));
        Ok(map.devices)
    }

    fn poll(
        &self,
        memory: &SharedBytes,
        offset: usize,
        mask: u64,
        wanted: u64,
        deadline: Nanos,
    ) -> bool {
        let word = &memory.words(offset..offset + 8)[0];
        let mut is_late = false;
        loop {
            // A thread that lost its processor past the deadline still gets these looks.
            for _ in 0..SPINS_BETWEEN_CLOCKS {
                if word.load(Acquire) & mask == wanted {
                    barrier();
                    return true;
                }
                std::hint::spin_loop();
            }
            if is_late || unwind_if_halted() {
                return false;
            }
            is_late = clock() >= deadline;
        }
    }

    fn owner(&self) -> u64 {
        self.owner
    }

    fn kernel_drives(&self, serial_number: &str) -> io::Result<bool> {
        self.bus.kernel_drives(serial_number)
    }
}

//! The calls that only Linux has.

use crate::direct::REFUSED;

#[path = "btrfs.rs"]
pub(crate) mod btrfs;

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use rustix::fs::{Advice, AtFlags, StatxFlags, fadvise, fstatfs, statx};
use rustix::mm::MapFlags;
use rustix::thread::{CpuSet, sched_setaffinity};

use super::unsupported;

pub(crate) const O_DIRECT: Option<i32> = Some(libc::O_DIRECT);
/// With plain `MAP_SHARED`, the kernel may ignore `MAP_SYNC`.
pub(crate) const SYNCHRONOUS_MAPPING: Option<MapFlags> =
    Some(MapFlags::SHARED_VALIDATE.union(MapFlags::SYNC));

/// For a filesystem that does not report its alignment. It is a multiple of any usual one.
const SAFE_ALIGNMENT: usize = 4096;
const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58f6;
const ZFS: u32 = 0x2fc1_2fc1;

pub(crate) fn current_processor() -> usize {
    rustix::thread::sched_getcpu()
}

/// Pins the caller to one processor, and says whether that worked.
pub(crate) fn pin_to(processor: usize) -> bool {
    core_affinity::set_for_current(core_affinity::CoreId { id: processor })
}

/// Keeps the caller on `processors`, and says whether that worked.
pub(crate) fn restrict_to(processors: &[usize]) -> bool {
    let mut mask = CpuSet::new();
    processors.iter().for_each(|processor| mask.set(*processor));
    sched_setaffinity(None, &mask).is_ok()
}

/// The caller's minor and major faults.
pub(super) fn thread_faults() -> (u64, u64) {
    // SAFETY: `rusage` is all integers, so zeros are a value of it, and the kernel writes only there.
    let (status, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage), usage)
    };
    assert_eq!(status, 0, "getrusage failed: {}", io::Error::last_os_error());
    (usage.ru_minflt as u64, usage.ru_majflt as u64)
}

pub(crate) fn start_writeback(file: &File, offset: u64, length: u64) -> io::Result<()> {
    // The kernel refuses a range that ends past the largest offset.
    let offset = offset.min(i64::MAX as u64) as i64;
    let length = length.min((i64::MAX - offset) as u64) as i64;
    // SAFETY: the call takes no pointer, and the descriptor is open while `file` is borrowed.
    let status = unsafe {
        libc::sync_file_range(file.as_raw_fd(), offset, length, libc::SYNC_FILE_RANGE_WRITE)
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub(crate) fn drop_cache(file: &File) -> io::Result<()> {
    Ok(fadvise(file, 0, None, Advice::DontNeed)?)
}

/// The multiples of direct I/O's offsets and of its addresses.
pub(crate) fn direct_alignment(file: &File) -> io::Result<(usize, usize)> {
    let status = statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN).ok();
    let reported = (status.filter(|status| status.stx_mask & StatxFlags::DIOALIGN.bits() != 0))
        .map(|status| (status.stx_dio_offset_align as usize, status.stx_dio_mem_align as usize));
    match (fstatfs(file)?.f_type as u32, reported) {
        (TMPFS | RAMFS, _) => Err(unsupported(
            "it is on tmpfs or ramfs, where no device lies behind the page cache; use a folder on \
             a real device",
        )),
        // Older ZFS takes the flag and ignores it.
        (_, Some((0, _))) | (ZFS, None) => Err(unsupported(REFUSED)),
        (_, reported) => Ok(reported.unwrap_or((SAFE_ALIGNMENT, SAFE_ALIGNMENT))),
    }
}

//! Whether btrfs really writes directly.
//!
//! It accepts `O_DIRECT` on any file, but uses the page cache to overwrite a compressed extent, and
//! in some kernels for any data that it checksums. No call reports that, and distributions backport
//! such changes, so it is tried on a file.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use memmap2::{Mmap, MmapMut};
use rustix::fs::{IFlags, OFlags, fcntl_setfl, fstatfs, ioctl_getflags, ioctl_setflags};

const BTRFS: u32 = 0x9123_683e;
/// Large enough for btrfs to compress, with any page size.
const TRIAL_SIZE: usize = 128 << 10;

/// Whether the file is on btrfs and lacks `chattr +C`, which rules out checksums and compression.
pub(crate) fn is_copied_on_write(file: &File) -> io::Result<bool> {
    Ok(fstatfs(file)?.f_type as u32 == BTRFS && !ioctl_getflags(file)?.contains(IFlags::NOCOW))
}

/// Tries a copy-on-write file without a name, which is filled with zeros as a segment is.
pub(crate) fn buffers_direct_writes(folder: &Path) -> io::Result<bool> {
    let file = tempfile::tempfile_in(folder)?;
    // The folder may have been exempted after the file in question was created.
    ioctl_setflags(&file, ioctl_getflags(&file)? - IFlags::NOCOW)?;
    let zeros = MmapMut::map_anon(TRIAL_SIZE)?;
    file.write_all_at(&zeros, 0)?;
    file.sync_data()?;
    // That fallback comes only after the cache has been emptied, so the write below would miss it.
    if is_first_extent_compressed(&file)? {
        return Ok(true);
    }

    // A direct write evicts the cached page, even a mapped one. The fallback evicts only unmapped ones.
    // SAFETY: no other process has the file, and this one only overwrites its zeros with zeros.
    let mapping = unsafe { Mmap::map(&file) }?;
    std::hint::black_box(mapping[0]);
    fcntl_setfl(&file, OFlags::DIRECT)?;
    file.write_all_at(&zeros, 0)?;
    is_first_page_cached(&mapping)
}

/// The kernel's `struct fiemap`, with room for one `struct fiemap_extent`.
#[repr(C)]
#[derive(Default)]
struct ExtentMap {
    start: u64,
    length: u64,
    flags: u32,
    extents_found: u32,
    extents_wanted: u32,
    reserved: u32,
    /// Its logical and physical start, its length, and two reserved words.
    extent_place: [u64; 5],
    extent_flags: u32,
    extent_reserved: [u32; 3],
}

fn is_first_extent_compressed(file: &File) -> io::Result<bool> {
    /// `FS_IOC_FIEMAP`. Its number holds the size of the structure without any extent.
    const MAP_EXTENTS: libc::Ioctl = libc::_IOWR::<[u64; 4]>(b'f' as u32, 11);
    const ENCODED: u32 = 8;

    let mut map =
        ExtentMap { length: TRIAL_SIZE as u64, extents_wanted: 1, ..ExtentMap::default() };
    // SAFETY: the kernel writes the header and at most the one extent that is asked for.
    let status = unsafe { libc::ioctl(file.as_raw_fd(), MAP_EXTENTS, &raw mut map) };
    if status == 0 { Ok(map.extent_flags & ENCODED != 0) } else { Err(io::Error::last_os_error()) }
}

fn is_first_page_cached(mapping: &Mmap) -> io::Result<bool> {
    let mut residency = 0;
    // SAFETY: the range lies in one mapped page, so the kernel writes one byte.
    let status =
        unsafe { libc::mincore(mapping.as_ptr().cast_mut().cast(), 1, &raw mut residency) };
    if status == 0 { Ok(residency & 1 == 1) } else { Err(io::Error::last_os_error()) }
}

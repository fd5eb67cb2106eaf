//! What other systems do in place of Linux's calls. The crate's documentation lists the effects.

use std::fs::File;
use std::io;

use rustix::mm::MapFlags;

pub(crate) const O_DIRECT: Option<i32> = None;
pub(crate) const SYNCHRONOUS_MAPPING: Option<MapFlags> = None;

/// Such a host is taken to have one socket, so any processor will do.
pub(crate) fn current_processor() -> usize {
    0
}

/// macOS takes affinity as a hint at most, which must not pass for pinning.
pub(crate) fn pin_to(_: usize) -> bool {
    false
}

pub(crate) fn restrict_to(_: &[usize]) -> bool {
    false
}

/// Faults are counted only for the whole process.
pub(super) fn thread_faults() -> (u64, u64) {
    (0, 0)
}

pub(crate) fn start_writeback(_: &File, _: u64, _: u64) -> io::Result<()> {
    Ok(())
}

pub(crate) fn drop_cache(_: &File) -> io::Result<()> {
    Ok(())
}

pub(crate) fn direct_alignment(_: &File) -> io::Result<(usize, usize)> {
    Err(super::unsupported("O_DIRECT needs Linux"))
}

/// Only Linux has btrfs.
pub(crate) mod btrfs {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub(crate) fn is_copied_on_write(_: &File) -> io::Result<bool> {
        Ok(false)
    }

    pub(crate) fn buffers_direct_writes(_: &Path) -> io::Result<bool> {
        Ok(false)
    }
}

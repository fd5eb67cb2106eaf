//! Direct I/O: whether a filesystem really does it, and at what alignment.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use memmap2::MmapMut;

use crate::os;

pub(crate) const REFUSED: &str =
    "its filesystem does no direct I/O; use a folder on ext4, XFS or btrfs, without data=journal";

/// The multiples that direct I/O on one file must keep to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alignment {
    /// Of offsets and lengths.
    pub block: usize,
    /// Of addresses.
    pub memory: usize,
}

impl Alignment {
    /// Refuses filesystems that accept `O_DIRECT` and then cache all the same.
    pub(crate) fn of(file: &File) -> io::Result<Self> {
        let (block, memory) = os::direct_alignment(file)?;
        Ok(Self { block, memory })
    }

    /// Some filesystems would fall back on the page cache, and not fail.
    pub(crate) fn check(self, offset: u64, size: usize) -> io::Result<()> {
        if (offset | size as u64).is_multiple_of(self.block as u64) {
            return Ok(());
        }
        let cause = format!("{size} bytes at {offset} are not whole blocks of {}", self.block);
        Err(io::Error::new(io::ErrorKind::InvalidInput, cause))
    }

    /// Reads the blocks around any range, and returns how many of its bytes the file has.
    pub(crate) fn read(self, file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let lead = (offset % self.block as u64) as usize;
        let mut blocks = MmapMut::map_anon((lead + buffer.len()).next_multiple_of(self.block))?;
        let mut filled = 0;
        // Only the end of the file stops a read within a block.
        while filled < blocks.len() && filled.is_multiple_of(self.block) {
            match file.read_at(&mut blocks[filled..], offset - lead as u64 + filled as u64)? {
                0 => break,
                count => filled += count,
            }
        }
        let count = filled.saturating_sub(lead).min(buffer.len());
        buffer[..count].copy_from_slice(&blocks[lead..][..count]);
        Ok(count)
    }
}

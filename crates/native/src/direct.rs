//! Direct I/O: whether a filesystem really does it, and at what alignment.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use flushlab_platform::Source;
use memmap2::MmapMut;

use crate::os;

pub(crate) const REFUSED: &str =
    "its filesystem does no direct I/O; use a folder on XFS, or on ext4 without data=journal";
const BUFFERED_BY_BTRFS: &str = "btrfs passes direct writes through the page cache here, because it \
    checksums or compresses them; use a folder that `chattr +C` has exempted, or ext4 or XFS";

/// A thread keeps its staging buffer up to this size. Mapping a new one costs page faults.
const LARGEST_KEPT_BUFFER: usize = 1 << 20;

thread_local! {
    static STAGING: Cell<Option<MmapMut>> = const { Cell::new(None) };
}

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
    pub(crate) fn of(file: &File, trial: &DirectTrial) -> io::Result<Self> {
        let (block, memory) = os::direct_alignment(file)?;
        if os::btrfs::is_copied_on_write(file)? && trial.is_buffered()? {
            return Err(os::unsupported(BUFFERED_BY_BTRFS));
        }
        Ok(Self { block, memory })
    }

    /// Lends `write` the source's bytes at an aligned address, where no other thread can change them.
    ///
    /// btrfs, RAID 5 and drives with integrity metadata checksum a direct write before the device
    /// reads it. A byte that changed in between would leave the whole block unreadable.
    pub(crate) fn with_stable_bytes(
        self,
        source: &Source<'_>,
        write: impl FnOnce(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        if let Source::Slice(bytes) = source
            && bytes.as_ptr().addr().is_multiple_of(self.memory)
        {
            return write(bytes);
        }
        with_staging(source.size(), |buffer| {
            source.copy_to(0, buffer);
            write(buffer)
        })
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
        let is_aligned = buffer.as_ptr().addr().is_multiple_of(self.memory)
            && (offset | buffer.len() as u64).is_multiple_of(self.block as u64);
        if is_aligned {
            return self.read_blocks(file, offset, buffer);
        }
        let lead = (offset % self.block as u64) as usize;
        with_staging((lead + buffer.len()).next_multiple_of(self.block), |blocks| {
            let filled = self.read_blocks(file, offset - lead as u64, blocks)?;
            let count = filled.saturating_sub(lead).min(buffer.len());
            buffer[..count].copy_from_slice(&blocks[lead..][..count]);
            Ok(count)
        })
    }

    fn read_blocks(self, file: &File, offset: u64, blocks: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        // Only the end of the file stops a read within a block.
        while filled < blocks.len() && filled.is_multiple_of(self.block) {
            match file.read_at(&mut blocks[filled..], offset + filled as u64)? {
                0 => break,
                count => filled += count,
            }
        }
        Ok(filled)
    }
}

/// Lends `size` bytes of the thread's staging buffer, which starts a page.
fn with_staging<T>(size: usize, call: impl FnOnce(&mut [u8]) -> io::Result<T>) -> io::Result<T> {
    let mut buffer = match STAGING.take() {
        Some(buffer) if buffer.len() >= size => buffer,
        _ => MmapMut::map_anon(size.next_power_of_two())?,
    };
    let result = call(&mut buffer[..size]);
    STAGING.set((buffer.len() <= LARGEST_KEPT_BUFFER).then_some(buffer));
    result
}

/// Finds out, once for a folder on btrfs, what becomes of direct writes to its copy-on-write files.
#[derive(Debug)]
pub(crate) struct DirectTrial {
    folder: PathBuf,
    is_buffered: OnceLock<bool>,
}

impl DirectTrial {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), is_buffered: OnceLock::new() }
    }

    fn is_buffered(&self) -> io::Result<bool> {
        if let Some(&known) = self.is_buffered.get() {
            return Ok(known);
        }
        let found = os::btrfs::buffers_direct_writes(&self.folder)?;
        Ok(*self.is_buffered.get_or_init(|| found))
    }
}

#[cfg(test)]
mod tests {
    use flushlab_platform::SharedBytes;

    use super::*;

    #[test]
    fn the_kernel_never_gets_bytes_that_an_inserter_can_change() {
        let alignment = Alignment { block: 512, memory: 512 };
        // The buffer is made, reused, outgrown, and made again.
        for size in [8192, 512, 2 * LARGEST_KEPT_BUFFER, 4096] {
            let ring = SharedBytes::new(size);
            ring.store(0, &vec![1; size]);
            let write = |bytes: &[u8]| {
                ring.store(size - 8, &[2; 8]);
                assert!(bytes == vec![1; size]);
                assert!(bytes.as_ptr().addr().is_multiple_of(alignment.memory));
                Ok(())
            };
            alignment.with_stable_bytes(&Source::Shared(&ring, 0..size), write).unwrap();
        }
    }
}

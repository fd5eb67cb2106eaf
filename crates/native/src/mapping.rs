//! Real shared mappings.

#![allow(unsafe_code, reason = "mapped memory is reached through a pointer")]

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, io};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{Advice, MapOptions, Mapping};
use memmap2::{MmapOptions, MmapRaw};

use crate::bus_error::FaultGuard;
use crate::file::attempt;
use crate::os;

pub(crate) const WORD: usize = size_of::<AtomicU64>();

/// A shared mapping of [`Native`](crate::Native).
#[derive(Debug)]
pub struct NativeMapping {
    memory: MmapRaw,
    guard: FaultGuard,
    /// Kept where `msync` stops at the drive's cache, which the file must then flush.
    flusher: Option<fs::File>,
}

impl NativeMapping {
    pub(crate) fn new(
        file: &fs::File,
        path: &Path,
        size: usize,
        options: MapOptions,
    ) -> io::Result<Self> {
        let mut how = MmapOptions::new();
        if options.populate {
            os::require_linux("MAP_POPULATE")?;
            how.populate();
        }
        let flusher = if os::IS_LINUX { None } else { Some(file.try_clone()?) };
        let memory = how.len(size).map_raw(file)?;
        match options.advice {
            Advice::Random => memory.advise(memmap2::Advice::Random)?,
            Advice::Sequential => memory.advise(memmap2::Advice::Sequential)?,
            _ => {}
        }
        // SAFETY: `self` owns both, and reaches the memory only through `words`.
        let guard = unsafe { FaultGuard::new(memory.as_mut_ptr(), size, path) };
        Ok(Self { memory, guard, flusher })
    }

    #[inline]
    fn words(&self, offset: usize, length: usize) -> &[AtomicU64] {
        check_words(offset, length, self.size());
        // SAFETY: the mapping is page-aligned, writable and lives as long as `self`, and the range
        // lies within it. This process touches it only as atomic words, of which any bits are valid.
        unsafe {
            let first = self.memory.as_mut_ptr().add(offset).cast::<AtomicU64>();
            std::slice::from_raw_parts(first, length / WORD)
        }
    }
}

#[inline]
pub(crate) fn check_words(offset: usize, length: usize, size: usize) {
    assert!(
        (offset | length).is_multiple_of(WORD) && offset <= size && length <= size - offset,
        "{length} bytes at {offset} are not whole words within a mapping of {size} bytes"
    );
}

impl Sealed for NativeMapping {}

impl Mapping for NativeMapping {
    #[inline]
    fn size(&self) -> usize {
        self.memory.len()
    }

    #[inline]
    fn load(&self, offset: usize, buffer: &mut [u8]) {
        let words = self.words(offset, buffer.len());
        self.guard.access(|| {
            for (word, chunk) in words.iter().zip(buffer.as_chunks_mut::<WORD>().0) {
                *chunk = word.load(Relaxed).to_ne_bytes();
            }
        });
    }

    #[inline]
    fn store(&self, offset: usize, bytes: &[u8]) {
        let words = self.words(offset, bytes.len());
        self.guard.access(|| {
            for (word, chunk) in words.iter().zip(bytes.as_chunks::<WORD>().0) {
                word.store(u64::from_ne_bytes(*chunk), Relaxed);
            }
        });
    }

    #[inline]
    fn check(&self) -> io::Result<()> {
        self.guard.check()
    }

    fn sync(&self, range: Range<usize>) -> io::Result<()> {
        if range.is_empty() {
            return self.check();
        }
        attempt("sync the mapping of", self.guard.path(), || {
            if range.end > self.size() {
                let cause = format!("{range:?} runs past its {} bytes", self.size());
                return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
            }
            self.memory.flush_range(range.start, range.len())?;
            self.flusher.as_ref().map_or(Ok(()), fs::File::sync_data)
        })?;
        // Only now, since another thread's fault may have broken the mapping during the call.
        self.check()
    }
}

//! Real persistent memory.

#![allow(unsafe_code, reason = "mapped memory is reached through a pointer")]

#[cfg_attr(target_arch = "x86_64", path = "x86.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "other.rs")]
mod processor;

use std::ops::Range;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, io};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{PersistentMemory, PersistentOptions, Source};
use processor::Instructions;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use crate::bus_error::FaultGuard;
use crate::mapping::{WORD, check_words};
use crate::os;

const NO_DAX: &str = "it is not on persistent memory; use ext4 or XFS on /dev/pmemN, mounted with \
    `-o dax`, or set wal.pmem.emulate or workload.io.emulate, which is not durable";

/// A mapping of persistent memory of [`Native`](crate::Native).
#[derive(Debug)]
pub struct NativePersistent {
    words: NonNull<[AtomicU64]>,
    guard: FaultGuard,
    instructions: Instructions,
    is_durable: bool,
}

// SAFETY: the pointer owns a mapping, which any thread may use and remove.
unsafe impl Send for NativePersistent {}
// SAFETY: the mapping is touched only as atomic words.
unsafe impl Sync for NativePersistent {}

impl NativePersistent {
    pub(crate) fn new(
        file: &fs::File,
        path: &Path,
        size: usize,
        options: PersistentOptions,
    ) -> io::Result<Self> {
        let instructions = Instructions::choose(options.instruction)?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so no memory in use is replaced.
        let map = |flags| unsafe { mmap(std::ptr::null_mut(), size, access, flags, file, 0) };
        let synchronous = match os::SYNCHRONOUS_MAPPING.map(map) {
            None | Some(Err(rustix::io::Errno::OPNOTSUPP | rustix::io::Errno::INVAL)) => None,
            Some(mapped) => Some(mapped?),
        };
        let start = match synchronous {
            Some(start) => start,
            None if options.emulate => map(MapFlags::SHARED)?,
            None => return Err(os::unsupported(NO_DAX)),
        };
        // SAFETY: `self` owns both, and reaches the memory only through `words`.
        let guard = unsafe { FaultGuard::new(start.cast(), size, path) };
        let start = NonNull::new(start.cast()).expect("a mapping is not at address 0");
        let words = NonNull::slice_from_raw_parts(start, size / WORD);
        Ok(Self { words, guard, instructions, is_durable: synchronous.is_some() })
    }

    #[inline]
    fn words(&self, offset: usize, length: usize) -> &[AtomicU64] {
        check_words(offset, length, self.size());
        // SAFETY: the mapping is page-aligned and lives as long as `self`, and any bits are a word.
        let all = unsafe { self.words.as_ref() };
        &all[offset / WORD..][..length / WORD]
    }

    #[inline]
    fn copy_in(&self, offset: usize, source: Source<'_>, put: impl Fn(&AtomicU64, u64)) {
        let words = self.words(offset, source.size()).iter();
        self.guard.access(|| match source {
            Source::Slice(bytes) => (words.zip(bytes.as_chunks::<WORD>().0))
                .for_each(|(word, chunk)| put(word, u64::from_ne_bytes(*chunk))),
            Source::Shared(shared, range) => (words.zip(shared.words(range)))
                .for_each(|(word, from)| put(word, from.load(Relaxed))),
            _ => unreachable!("unknown kind of source"),
        });
    }
}

impl Sealed for NativePersistent {}

impl PersistentMemory for NativePersistent {
    #[inline]
    fn size(&self) -> usize {
        self.words.len() * WORD
    }

    fn load(&self, offset: usize, buffer: &mut [u8]) {
        let words = self.words(offset, buffer.len());
        self.guard.access(|| {
            for (word, chunk) in words.iter().zip(buffer.as_chunks_mut::<WORD>().0) {
                *chunk = word.load(Relaxed).to_ne_bytes();
            }
        });
    }

    #[inline]
    fn store(&self, offset: usize, source: Source<'_>) {
        self.copy_in(offset, source, |word, value| word.store(value, Relaxed));
    }

    #[inline]
    fn stream(&self, offset: usize, source: Source<'_>) {
        self.copy_in(offset, source, |word, value| self.instructions.stream(word, value));
    }

    #[inline]
    fn write_back(&self, range: Range<usize>) {
        let words = self.words(range.start, range.len());
        self.guard.access(|| self.instructions.write_back(words));
    }

    #[inline]
    fn fence(&self) {
        self.instructions.fence();
    }

    #[inline]
    fn check(&self) -> io::Result<()> {
        self.guard.check()
    }

    fn is_durable(&self) -> bool {
        self.is_durable
    }
}

impl Drop for NativePersistent {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows it any more.
        let unmapped = unsafe { munmap(self.words.as_ptr().cast(), self.size()) };
        debug_assert!(unmapped.is_ok());
    }
}

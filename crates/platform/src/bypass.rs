//! Ways around parts of the kernel: io_uring, and persistent memory.
//!
//! What a machine can't do is [`Unsupported`](io::ErrorKind::Unsupported), with the reason and the
//! remedy. Nothing else is ever done in its place.

use std::io;
use std::ops::Range;

use crate::Source;
use crate::sealed::Sealed;

/// One thread's io_uring, with a buffer that is registered with the kernel.
///
/// Each call submits one chain of requests and waits for all of it.
pub trait IoRing: Sealed + Send + 'static {
    /// The files that it writes.
    type File;

    /// Copies bytes into the buffer. It panics if they don't fit.
    fn stage(&mut self, offset: usize, source: Source<'_>);

    /// Writes a part of the buffer at `offset`, and returns how many bytes were taken. With
    /// `then_sync`, an `fdatasync` is linked to the write. **A short write cancels it.**
    fn write(
        &mut self,
        file: &Self::File,
        offset: u64,
        part: Range<usize>,
        then_sync: bool,
    ) -> io::Result<usize>;

    /// An `fdatasync` alone.
    fn sync_data(&mut self, file: &Self::File) -> io::Result<()>;
}

/// How to set up an [`IoRing`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RingOptions {
    /// The size of its buffer, a multiple of 4 KiB.
    pub buffer_size: usize,
    /// A kernel thread polls for submissions (`SQPOLL`). All such rings share one.
    pub poll_submissions: bool,
    /// The device is polled, and does not interrupt (`IOPOLL`). Such a ring takes only direct
    /// files, and no sync.
    pub poll_completions: bool,
}

impl RingOptions {
    /// A ring that polls for nothing.
    pub fn new(buffer_size: usize) -> Self {
        Self { buffer_size, poll_submissions: false, poll_completions: false }
    }

    /// Sets [`poll_submissions`](Self::poll_submissions).
    #[must_use]
    pub fn poll_submissions(self, poll_submissions: bool) -> Self {
        Self { poll_submissions, ..self }
    }

    /// Sets [`poll_completions`](Self::poll_completions).
    #[must_use]
    pub fn poll_completions(self, poll_completions: bool) -> Self {
        Self { poll_completions, ..self }
    }
}

/// A `MAP_SYNC` mapping of a file on persistent memory. Dropping it unmaps it.
///
/// Bytes are durable once a thread has streamed them, or written their lines back, and **that same
/// thread** has then called [`fence`](Self::fence). Until then a power cut keeps any of their words.
/// As with a [`Mapping`](crate::Mapping), offsets and lengths are whole words within the mapping.
pub trait PersistentMemory: Sealed + Send + Sync + 'static {
    /// The size in bytes.
    fn size(&self) -> usize;
    /// Copies bytes out.
    fn load(&self, offset: usize, buffer: &mut [u8]);
    /// Copies bytes in, through the processor's caches.
    fn store(&self, offset: usize, source: Source<'_>);
    /// Copies bytes in with non-temporal stores, which go past the caches.
    fn stream(&self, offset: usize, source: Source<'_>);
    /// Starts writing back the cache lines that a range touches, whoever stored to them.
    fn write_back(&self, range: Range<usize>);
    /// Waits for all that this thread has streamed or written back, in any mapping (`sfence`).
    fn fence(&self);
    /// As [`Mapping::check`](crate::Mapping::check). Nothing is durable unless this succeeds after
    /// the fence.
    fn check(&self) -> io::Result<()>;
    /// Whether the file is really on persistent memory. If not, a fence makes nothing durable.
    fn is_durable(&self) -> bool;
}

/// How to map [`PersistentMemory`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PersistentOptions {
    /// Map a file without DAX too, and run the same instructions on the page cache.
    pub emulate: bool,
    /// What writes a line back. `None` is the best that the processor has.
    pub instruction: Option<LineFlush>,
}

impl PersistentOptions {
    /// Sets [`emulate`](Self::emulate).
    #[must_use]
    pub fn emulate(self, emulate: bool) -> Self {
        Self { emulate, ..self }
    }

    /// Sets [`instruction`](Self::instruction).
    #[must_use]
    pub fn instruction(self, instruction: Option<LineFlush>) -> Self {
        Self { instruction, ..self }
    }
}

/// An instruction that writes a cache line back, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LineFlush {
    /// It may keep the line in the cache.
    Clwb,
    /// It evicts the line.
    Clflushopt,
    /// It evicts the line, and waits for the one before.
    Clflush,
}

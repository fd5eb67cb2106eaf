//! A real io_uring that runs one chain at a time.
//!
//! The caller sleeps in the kernel for its completions, even under `SQPOLL`. Spinning for them in
//! user space can stall each write for a timer tick, on the processor that takes the interrupts.

#![allow(unsafe_code, reason = "the kernel is handed a buffer by its address")]

use std::ops::Range;
use std::path::Path;
use std::{fmt, io};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{IoRing, RingOptions, Source};
use io_uring::types::{Fd, FsyncFlags};
use io_uring::{opcode, squeue};
use memmap2::MmapMut;

use super::setup::{LONGEST_CHAIN, Ring};
use crate::NativeFile;

/// An io_uring of [`Native`](crate::Native).
pub struct NativeRing {
    /// Gone after a call that may have left requests in flight.
    ring: Option<Ring>,
    buffer: MmapMut,
}

impl NativeRing {
    pub(crate) fn new(folder: &Path, options: RingOptions) -> io::Result<Self> {
        let ring = Ring::new(folder, 1, options.poll_submissions, options.poll_completions)?;
        let mut buffer = MmapMut::map_anon(options.buffer_size)?;
        // SAFETY: the buffer is a mapping, which does not move, and is dropped after the ring.
        unsafe { ring.register(buffer.as_mut_ptr(), buffer.len())? };
        Ok(Self { ring: Some(ring), buffer })
    }

    /// Submits a chain, and returns each request's count.
    fn run(&mut self, chain: &[squeue::Entry]) -> io::Result<[io::Result<usize>; LONGEST_CHAIN]> {
        let mut ring = self.ring.take().ok_or_else(|| io::Error::other("its ring has failed"))?;
        let queues = &mut ring.queues;
        // SAFETY: a request names only the registered buffer, whose pages the kernel has pinned,
        // and a file that is open until this call has seen it complete or has closed the ring.
        unsafe { queues.submission().push_multiple(chain) }
            .expect("at most one chain is left in the queue");
        while queues.completion().len() < chain.len() {
            match queues.submit_and_wait(chain.len()) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        let mut results = [0; LONGEST_CHAIN];
        queues.completion().for_each(|entry| results[entry.user_data() as usize] = entry.result());
        let counts = results.map(|result| ring.count(result));
        self.ring = Some(ring);
        Ok(counts)
    }

    fn sync_request(&self, file: &NativeFile) -> io::Result<squeue::Entry> {
        if self.ring.as_ref().is_some_and(|ring| ring.polls_completions) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a polled ring takes no sync"));
        }
        Ok(opcode::Fsync::new(Fd(file.descriptor())).flags(FsyncFlags::DATASYNC).build())
    }
}

impl Sealed for NativeRing {}

impl IoRing for NativeRing {
    type File = NativeFile;

    fn stage(&mut self, offset: usize, source: Source<'_>) {
        // After a failed call the kernel may still be reading the buffer, and no write can follow.
        if self.ring.is_some() {
            source.copy_to(0, &mut self.buffer[offset..offset + source.size()]);
        }
    }

    fn write(
        &mut self,
        file: &NativeFile,
        offset: u64,
        part: Range<usize>,
        then_sync: bool,
    ) -> io::Result<usize> {
        file.attempt("write", || {
            file.check_alignment(offset, part.len())?;
            let (start, size) = (self.buffer[part.clone()].as_ptr(), part.len());
            let write = opcode::WriteFixed::new(Fd(file.descriptor()), start, size as u32, 0);
            let write = write.offset(offset).build();
            let [written, synced] = if then_sync {
                let sync = self.sync_request(file)?.user_data(1);
                self.run(&[write.flags(squeue::Flags::IO_LINK), sync])?
            } else {
                self.run(&[write])?
            };
            let written = written?;
            if written == size {
                synced?;
            }
            Ok(written)
        })
    }

    fn sync_data(&mut self, file: &NativeFile) -> io::Result<()> {
        file.attempt("sync", || {
            let [synced, _] = self.run(&[self.sync_request(file)?])?;
            synced.map(drop)
        })
    }
}

impl fmt::Debug for NativeRing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NativeRing").field("buffer", &self.buffer).finish_non_exhaustive()
    }
}

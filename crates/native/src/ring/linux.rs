//! A real io_uring.
//!
//! The caller sleeps in the kernel for its completions, even under `SQPOLL`. Spinning for them in
//! user space can stall each write for a timer tick, on the processor that takes the interrupts.

#![allow(unsafe_code, reason = "the kernel is handed a buffer by its address")]

use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::{fmt, fs, io};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{IoRing, RingOptions, Source};
use io_uring::types::{Fd, FsyncFlags};
use io_uring::{IoUring, opcode, squeue};
use memmap2::MmapMut;
use rustix::fs::{major, minor};

use super::helpers;
use crate::host::read;
use crate::os::unsupported;
use crate::{NativeFile, lock};

/// A write and its sync.
const LONGEST_CHAIN: usize = 2;
/// A polling thread may complete a chain before it gives the chain's slots back.
const QUEUE_SIZE: u32 = 2 * LONGEST_CHAIN as u32;
const NO_POLLING: &str = "IOPOLL is refused, because the device has no polled queues; use an NVMe \
    drive with the kernel parameter nvme.poll_queues=N, or do without polling";

/// An idle ring that owns the one polling thread, for as long as another ring is attached to it.
static POLLER: Mutex<Weak<IoUring>> = Mutex::new(Weak::new());

/// An io_uring of [`Native`](crate::Native).
pub struct NativeRing {
    /// Gone after a call that may have left requests in flight.
    ring: Option<IoUring>,
    buffer: MmapMut,
    polls_completions: bool,
    _poller: Option<Arc<IoUring>>,
}

impl NativeRing {
    pub(crate) fn new(folder: &Path, options: RingOptions) -> io::Result<Self> {
        let mut builder = IoUring::builder();
        let poller = options.poll_submissions.then(poller).transpose()?;
        if let Some(poller) = &poller {
            builder.setup_sqpoll(0).setup_attach_wq(poller.as_raw_fd());
        }
        if options.poll_completions {
            builder.setup_iopoll();
        }
        let ring: IoUring = builder.build(QUEUE_SIZE).map_err(explain_setup)?;
        // Some kernels accept such a ring on any device, and then take interrupts after all.
        if options.poll_completions && !can_be_polled(folder) {
            return Err(unsupported(NO_POLLING));
        }
        let mut buffer = MmapMut::map_anon(options.buffer_size)?;
        let whole = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        // SAFETY: the buffer is a mapping, which does not move, and is dropped after the ring.
        unsafe { ring.submitter().register_buffers(&[whole]) }.map_err(explain_setup)?;
        helpers::start_watching();
        let polls_completions = options.poll_completions;
        Ok(Self { ring: Some(ring), buffer, polls_completions, _poller: poller })
    }

    /// Submits a chain, and returns each request's result, which is a count or a negated error.
    fn run(&mut self, chain: &[squeue::Entry]) -> io::Result<[i32; LONGEST_CHAIN]> {
        let mut ring = self.ring.take().ok_or_else(|| io::Error::other("its ring has failed"))?;
        // SAFETY: a request names only the registered buffer, whose pages the kernel has pinned,
        // and a file that is open until this call has seen it complete or has closed the ring.
        unsafe { ring.submission().push_multiple(chain) }
            .expect("at most one chain is left in the queue");
        while ring.completion().len() < chain.len() {
            match ring.submit_and_wait(chain.len()) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        let mut results = [0; LONGEST_CHAIN];
        ring.completion().for_each(|entry| results[entry.user_data() as usize] = entry.result());
        self.ring = Some(ring);
        Ok(results)
    }

    fn count(&self, result: i32) -> io::Result<usize> {
        usize::try_from(result).map_err(|_| match -result {
            libc::EOPNOTSUPP if self.polls_completions => unsupported(NO_POLLING),
            code => io::Error::from_raw_os_error(code),
        })
    }

    fn sync_request(&self, file: &NativeFile) -> io::Result<squeue::Entry> {
        if self.polls_completions {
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
            let written = self.count(written)?;
            if written == size {
                self.count(synced)?;
            }
            Ok(written)
        })
    }

    fn sync_data(&mut self, file: &NativeFile) -> io::Result<()> {
        file.attempt("sync", || {
            let [synced, _] = self.run(&[self.sync_request(file)?])?;
            self.count(synced).map(drop)
        })
    }
}

impl Drop for NativeRing {
    fn drop(&mut self) {
        helpers::look_before_they_end();
    }
}

impl fmt::Debug for NativeRing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NativeRing").field("buffer", &self.buffer).finish_non_exhaustive()
    }
}

fn poller() -> io::Result<Arc<IoUring>> {
    let mut known = lock(&POLLER);
    if let Some(poller) = known.upgrade() {
        return Ok(poller);
    }
    // With 0 it sleeps after the kernel's default time without work, which is a second.
    let poller = Arc::new(IoUring::builder().setup_sqpoll(0).build(1).map_err(explain_setup)?);
    *known = Arc::downgrade(&poller);
    Ok(poller)
}

fn explain_setup(error: io::Error) -> io::Error {
    let disabled = read("/proc/sys/kernel/io_uring_disabled");
    match error.raw_os_error() {
        Some(libc::EPERM | libc::EACCES) if matches!(disabled.trim(), "1" | "2") => unsupported(
            "io_uring is switched off; as root, run `sysctl kernel.io_uring_disabled=0`",
        ),
        Some(libc::EPERM | libc::EACCES) => unsupported(
            "io_uring is blocked, as by Docker's default seccomp profile; allow io_uring_setup, \
             io_uring_enter and io_uring_register. Before Linux 5.13, SQPOLL needs privileges too",
        ),
        Some(libc::ENOSYS | libc::EINVAL) => unsupported(
            "this kernel has no io_uring, or an old one, or a sandbox hides it; use Linux 5.13 or \
             later, built with CONFIG_IO_URING",
        ),
        Some(libc::ENOMEM) => unsupported(
            "io_uring may lock no more memory; raise `ulimit -l`, or use fewer or smaller buffers",
        ),
        _ => error,
    }
}

/// A filesystem that is not on one block device is left to refuse for itself.
fn can_be_polled(folder: &Path) -> bool {
    let Ok(device) = fs::metadata(folder).map(|folder| folder.dev()) else { return true };
    let device = format!("/sys/dev/block/{}:{}", major(device), minor(device));
    ["queue", "../queue"]
        .iter()
        .all(|queue| read(format!("{device}/{queue}/io_poll")).trim() != "0")
}

//! Setting an io_uring up, and saying why the kernel refuses to.

#![allow(unsafe_code, reason = "the kernel is handed a buffer by its address")]

use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::{fs, io};

use io_uring::IoUring;
use rustix::fs::{major, minor};

use super::helpers;
use crate::host::read;
use crate::lock;
use crate::os::unsupported;

/// A write and its sync.
pub(super) const LONGEST_CHAIN: usize = 2;
const NO_POLLING: &str = "IOPOLL is refused, because the device has no polled queues; use an NVMe \
    drive with the kernel parameter nvme.poll_queues=N, or do without polling";

/// An idle ring that owns the one polling thread, for as long as another ring is attached to it.
static POLLER: Mutex<Weak<IoUring>> = Mutex::new(Weak::new());

pub(super) struct Ring {
    pub queues: IoUring,
    pub polls_completions: bool,
    _poller: Option<Arc<IoUring>>,
}

impl Ring {
    /// A ring for `depth` chains at once, on the device that `path` is on.
    pub(super) fn new(
        path: &Path,
        depth: usize,
        polls_submissions: bool,
        polls_completions: bool,
    ) -> io::Result<Self> {
        let mut builder = IoUring::builder();
        let poller = polls_submissions.then(poller).transpose()?;
        if let Some(poller) = &poller {
            builder.setup_sqpoll(0).setup_attach_wq(poller.as_raw_fd());
        }
        if polls_completions {
            builder.setup_iopoll();
        }
        // A polling thread may complete a chain before it gives the chain's entries back.
        let queues = builder.build((2 * LONGEST_CHAIN * depth) as u32).map_err(explain_setup)?;
        // Some kernels accept such a ring on any device, and then take interrupts after all.
        if polls_completions && !can_be_polled(path) {
            return Err(unsupported(NO_POLLING));
        }
        helpers::start_watching();
        Ok(Self { queues, polls_completions, _poller: poller })
    }

    /// Registers buffer 0.
    ///
    /// # Safety
    ///
    /// The memory must stay mapped for as long as requests may name it.
    pub(super) unsafe fn register(&self, start: *mut u8, size: usize) -> io::Result<()> {
        let whole = libc::iovec { iov_base: start.cast(), iov_len: size };
        // SAFETY: the caller's promise.
        unsafe { self.queues.submitter().register_buffers(&[whole]) }.map_err(explain_setup)
    }

    /// A completion's result, which is a count or a negated error.
    pub(super) fn count(&self, result: i32) -> io::Result<usize> {
        usize::try_from(result).map_err(|_| match -result {
            libc::EOPNOTSUPP if self.polls_completions => unsupported(NO_POLLING),
            code => io::Error::from_raw_os_error(code),
        })
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        helpers::look_before_they_end();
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
fn can_be_polled(path: &Path) -> bool {
    let Ok(device) = fs::metadata(path).map(|status| status.dev()) else { return true };
    let device = format!("/sys/dev/block/{}:{}", major(device), minor(device));
    ["queue", "../queue"]
        .iter()
        .all(|queue| read(format!("{device}/{queue}/io_poll")).trim() != "0")
}

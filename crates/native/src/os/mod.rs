//! The system calls that the standard library lacks. Those that only Linux has are in one file.

#![allow(unsafe_code, reason = "system calls")]

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod system;

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use flushlab_platform::{Nanos, Usage};
#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
use libc::pwrite;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};
pub(crate) use system::{
    O_DIRECT, SYNCHRONOUS_MAPPING, btrfs, current_processor, direct_alignment, drop_cache, pin_to,
    restrict_to, start_writeback,
};

pub(crate) const IS_LINUX: bool = cfg!(target_os = "linux");

/// Refuses what only Linux does, rather than do something else in its place.
pub(crate) fn require_linux(what: &str) -> io::Result<()> {
    if IS_LINUX {
        return Ok(());
    }
    Err(unsupported(format!("{what} needs Linux")))
}

/// The text gives the reason, and then the remedy.
pub(crate) fn unsupported(text: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, text.into())
}

/// The caller's processor time and faults.
pub(crate) fn thread_usage() -> Usage {
    // `getrusage` has the time too, but only as of the last scheduler tick.
    let time = clock_gettime(ClockId::ThreadCPUTime);
    let mut usage = Usage::default();
    usage.cpu = Nanos::seconds(time.tv_sec as u64) + Nanos(time.tv_nsec as u64);
    (usage.minor_faults, usage.major_faults) = system::thread_faults();
    usage
}

/// One `pwrite` of the `bytes` of some memory, which may be words that other threads are changing.
pub(crate) fn write_at<T>(
    file: &File,
    memory: &[T],
    bytes: std::ops::Range<usize>,
    offset: u64,
) -> io::Result<usize> {
    assert!(bytes.start <= bytes.end && bytes.end <= size_of_val(memory));
    let start = memory.as_ptr().cast::<libc::c_void>().wrapping_byte_add(bytes.start);
    let offset = offset.try_into().map_err(|_| io::ErrorKind::InvalidInput)?;
    // SAFETY: the range lies within `memory`, which outlives the call. Only the kernel reads it, so
    // no Rust reference to bytes that change is ever made.
    let written = unsafe { pwrite(file.as_raw_fd(), start, bytes.len(), offset) };
    usize::try_from(written).map_err(|_| io::Error::last_os_error())
}

/// The C library's is a cancellation point, whose two atomic instructions show in a write to tmpfs.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
unsafe fn pwrite(file: i32, start: *const libc::c_void, size: usize, offset: i64) -> i64 {
    // SAFETY: the caller's, as for the C library's function.
    unsafe { libc::syscall(libc::SYS_pwrite64, i64::from(file), start, size, offset) }
}

/// Raises the soft limit on open files as far as the host lets it, and returns it. `None` is no limit.
pub(crate) fn raise_open_file_limit() -> Option<u64> {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    // If this is refused, the limit that is read back says so.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current
}

//! flushlab's platform on the real operating system.
//!
//! [`Native`] turns each call of [`Platform`](flushlab_platform::Platform) into an atomic
//! instruction or a system call. [`NativeRun`] gives code a fresh folder, and stops its threads and
//! removes the folder however it ends. [`Host`] describes the machine. What to run, and whether it
//! fits, is left to the caller.
//!
//! ```
//! use flushlab_native::{Native, NativeRun};
//! use flushlab_platform::{Directory, File, Join, OpenOptions, Source, ThreadSpec, Threads};
//!
//! let size = NativeRun::new(&std::env::temp_dir()).run(|volumes| {
//!     let writer = Native::spawn(ThreadSpec::new("writer"), move || {
//!         let file = volumes.wal.open("log", OpenOptions::default().create(true))?;
//!         file.write_at(0, Source::Slice(b"commit"))?;
//!         file.sync_data()?;
//!         file.size()
//!     });
//!     writer.join()
//! })??;
//! assert_eq!(size, 6);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The platform also works on ordinary threads outside a run, with [`NativeDirectory::open`].
//!
//! The first mapping installs a handler for `SIGBUS`, which turns a refused page fault in one of
//! this crate's mappings into an error. Any other `SIGBUS` goes to the handler that was there before.
//!
//! # Other systems than Linux
//!
//! `O_DSYNC`, `O_DIRECT`, `MAP_POPULATE`, `MAP_SYNC` and io_uring are
//! [`Unsupported`](std::io::ErrorKind::Unsupported). The hints
//! `start_writeback` and `drop_cache` do nothing, so a preloaded file may stay cached. Placements
//! fail, as [`Pinning`] records, and faults are not counted, as [`Host::counts_faults`] says.

#![allow(
    clippy::disallowed_types,
    clippy::disallowed_methods,
    reason = "this crate is where the host's clock and locks come in"
)]

mod atomic;
mod bus_error;
mod cgroup;
mod compute;
mod context;
mod direct;
mod directory;
mod file;
mod heap;
mod host;
mod load;
mod mapping;
mod os;
mod others;
mod pci;
mod persistent;
mod platform;
mod ring;
mod run;
mod semaphore;
mod spawn;
mod team;
mod topology;

pub use atomic::{NativeAtomic, NativeFootprint};
pub use cgroup::CpuQuota;
pub use directory::NativeDirectory;
pub use file::NativeFile;
pub use heap::release_free_memory;
pub use host::Host;
pub use mapping::NativeMapping;
pub use others::{LoadWatch, OtherLoad};
pub use pci::PciBus;
pub use persistent::NativePersistent;
pub use platform::Native;
pub use ring::NativeRing;
pub use run::{NativeError, NativeRun};
pub use semaphore::NativeSemaphore;
pub use spawn::NativeJoin;
pub use team::interrupt;
pub use topology::Pinning;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock in this crate guards a half-made change, so poison says nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

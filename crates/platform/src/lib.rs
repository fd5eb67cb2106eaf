//! The one interface between flushlab's storage code and the machine under it.
//!
//! Locks, the log and the engine are ordinary blocking Rust, generic over [`Platform`]. The native
//! platform turns each call into an atomic instruction or a system call. The simulator charges it
//! simulated time instead. The code above cannot tell which one it is on.
//!
//! This crate holds the traits, the units, and the [`conformance`] suite that both platforms pass.
//! It models nothing and calls no operating system.

#![forbid(unsafe_code)]

mod bypass;
mod bytes;
#[doc(hidden)]
pub mod conformance;
mod files;
mod layers;
mod marks;
mod pci;
mod queue;
mod thread_spec;
mod threads;
mod units;
mod waits;

pub use bypass::{IoRing, LineFlush, PersistentMemory, PersistentOptions, RingOptions};
pub use bytes::{SharedBytes, Source};
pub use files::{Advice, Directory, File, Fill, Load, MapOptions, Mapping, OpenOptions, Volumes};
pub use layers::{Layer, Layers};
pub use marks::Mark;
pub use pci::{PciAddress, PciController};
pub use queue::{IoQueue, QueueOptions, Request};
pub use thread_spec::{Placement, ThreadSpec, WorkingSet};
pub use threads::{Atomic, Compressor, Footprint, Join, Semaphore, Threads, Work};
pub use units::{Bytes, Nanos, UnitError};
pub use waits::{Ledger, Usage, WaitClass, WaitEvent, WaitTime};

/// A machine: threads, time and memory from [`Threads`], and files.
pub trait Platform: Threads {
    /// A folder of files.
    type Directory: Directory<File = Self::File, Ring = Self::Ring>;
    /// An open file.
    type File: File<Mapping = Self::Mapping, Persistent = Self::Persistent>;
    /// A shared mapping of a file.
    type Mapping: Mapping;
    /// An io_uring.
    type Ring: IoRing<File = Self::File>;
    /// A mapping of a file on persistent memory.
    type Persistent: PersistentMemory;

    /// The size of the kernel's memory pages: a power of two, and at least 4 KiB.
    fn page_size() -> usize;
}

/// Only flushlab's own platforms implement the traits, so that methods can be added to them.
#[doc(hidden)]
pub mod sealed {
    pub trait Sealed {}
}

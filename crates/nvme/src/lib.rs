//! A polled NVMe driver for one namespace, in user space.
//!
//! It puts commands in queues in shared memory, rings a doorbell register, and spins until the
//! controller posts their completions. No system call, interrupt or wake-up is involved. It sees only
//! a [`PciController`](flushlab_platform::PciController), so the same code drives the simulator's
//! model and, through VFIO, a real device.
//!
//! ```
//! use flushlab_nvme::{Durability, Namespace, Options};
//! use flushlab_platform::Directory;
//! use flushlab_sim::{Machine, Sim, Simulation};
//!
//! let outcome = Simulation::new(Machine::default()).run(|volumes| {
//!     let namespace = Namespace::<Sim>::open(volumes.wal.controller(None)?, &Options::default())?;
//!     namespace.write(0, 4096, Durability::Forced, |_, piece| piece.fill(7))?;
//!     let mut block = [0; 4096];
//!     namespace.read(0, &mut block).map(|()| block[4095])
//! });
//! assert_eq!(outcome.result.unwrap().unwrap(), 7);
//! ```
//!
//! Left out: interrupts, scatter-gather lists, metadata, zones, and recovery after a time-out.

#![forbid(unsafe_code)]

mod buffers;
mod command;
mod controller;
mod deep_queue;
mod identify;
mod namespace;
mod queue;
mod status;

pub use deep_queue::DeepQueue;
use flushlab_platform::{Nanos, WaitClass, WaitEvent};
pub use namespace::{Durability, Namespace};

/// Waiting for a queue pair, because more threads have commands than there are pairs.
pub const QUEUE_LOCK: WaitEvent = WaitEvent::new(WaitClass::LwLock, "NvmeQueue");

/// The memory page size that the controller is set to.
const PAGE: usize = 4096;

/// How to open a [`Namespace`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The namespace's number. The default is 1.
    pub namespace: u32,
    /// How many I/O queue pairs to ask for. The controller may grant fewer. The default is 8.
    pub queues: u16,
    /// How many further pairs to ask for, for [`Namespace::open_queue`]. The default is 0.
    pub deep_queues: u16,
    /// How long a command may take. The default is 30 s.
    pub timeout: Nanos,
}

impl Default for Options {
    fn default() -> Self {
        Self { namespace: 1, queues: 8, deep_queues: 0, timeout: Nanos::seconds(30) }
    }
}

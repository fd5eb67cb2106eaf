//! A model of a NUMA machine's processors and memory.
//!
//! | Question | Answered by |
//! |---|---|
//! | How far apart are two processors? | [`Topology`] |
//! | Which thread runs where? | [`RunQueues`] |
//! | How fast does a core run now? | [`Turbo`] |
//! | What does an access to one shared line cost? | [`Coherence`] |
//! | How often does a working set miss in the caches and the TLB? | [`Caches`] |
//! | What does a miss cost under the present load? | [`Memory`] |
//!
//! It keeps no clock and runs no thread: the simulator does that. Its constants come from the machine file.

#![forbid(unsafe_code)]

mod caches;
mod coherence;
mod config;
mod line;
mod memory;
mod run_queues;
mod topology;
mod turbo;

pub use caches::{Caches, Misses};
pub use coherence::{Access, Coherence};
pub use config::{
    CpuConfig, Interconnect, MemoryConfig, MemoryPlacement, NetworkConfig, SchedulerConfig,
    SchedulerKind,
};
pub use line::Line;
pub use memory::Memory;
pub use run_queues::{Affinity, Dispatch, RunQueues, TaskId, Waker, Woken};
pub use topology::{Cpu, Topology};
pub use turbo::Turbo;

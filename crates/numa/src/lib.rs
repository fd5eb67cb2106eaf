//! A model of a NUMA machine's processors and memory.
//!
//! It answers four questions: how far apart two processors are ([`Topology`]), what an access to
//! a cache line costs ([`Coherence`]), how much loaded links add to that ([`Traffic`]), and which
//! thread runs where ([`RunQueues`]). It keeps no clock and runs no thread: the simulator does that.
//! Its constants come from the machine file.

#![forbid(unsafe_code)]

mod coherence;
mod config;
mod core_set;
mod fair_queue;
mod line;
mod residents;
mod run_queues;
mod topology;
mod traffic;
mod wakees;

pub use coherence::{Access, Coherence};
pub use config::{
    CpuConfig, Interconnect, MemoryConfig, MemoryPlacement, NetworkConfig, SchedulerConfig,
    SchedulerKind,
};
pub use line::Line;
pub use run_queues::{Affinity, Dispatch, RunQueues, TaskId, Waker, Woken};
pub use topology::{Cpu, Topology};
pub use traffic::{Slowdown, Traffic};

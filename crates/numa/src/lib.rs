//! A model of a NUMA machine's processors and memory.
//!
//! It answers three questions: how far apart two processors are ([`Topology`]), what an access to
//! a cache line costs ([`Coherence`]), and which thread runs where ([`RunQueues`]). It keeps no
//! clock and runs no thread: the simulator does that. Its constants come from the machine file.

#![forbid(unsafe_code)]

mod coherence;
mod config;
mod run_queues;
mod topology;

pub use coherence::{Access, Coherence, Line};
pub use config::{CpuConfig, Interconnect, MemoryConfig, SchedulerConfig};
pub use run_queues::{Affinity, Dispatch, RunQueues, TaskId};
pub use topology::{Cpu, Topology};

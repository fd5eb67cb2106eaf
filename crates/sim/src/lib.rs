//! The deterministic simulator: [`Platform`](flushlab_platform::Platform) over the NUMA and storage models.
//!
//! Each simulated thread is a coroutine with a clock of its own. It runs ahead freely while it keeps
//! to itself, and before it touches shared state it lets every earlier thread run. So shared
//! operations happen in the order of simulated time, and one seed gives one result. Time is charged
//! from the [`Machine`], never from the host's clock.
//!
//! ```
//! use flushlab_platform::{Nanos, Threads};
//! use flushlab_sim::{Machine, Sim, Simulation};
//!
//! let outcome = Simulation::new(Machine::default()).run(|_volumes| {
//!     Sim::sleep(Nanos::seconds(3600));
//!     Sim::now()
//! });
//! assert!(outcome.result.unwrap() >= Nanos::seconds(3600));
//! ```

mod agenda;
mod atomic;

mod files;
mod host;
mod layers;
mod machine;
mod pci;
mod persistent;
mod prefetch;
pub mod probe;
mod ring;
mod scheduler;
mod semaphore;
mod simulation;
mod stack;
mod stall;
mod threads;
mod work;
mod world;

pub use flushlab_storage::{DeviceCounters, Disks, Fault, FaultHistory, Volume};
pub use machine::Machine;
pub use simulation::{Outcome, SimError, Simulation, Statistics};

/// The simulated platform. Its functions work only inside [`Simulation::run`].
#[derive(Debug)]
pub enum Sim {}

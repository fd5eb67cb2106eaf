//! Running the points of a study, and keeping what they give.
//!
//! A target accepts a study's points, which makes a [`Plan`]. A [`Sweep`] carries a plan out and saves
//! each run as it ends: on this host, in shards, or on Slurm. That gives [`Results`]. A [`Folder`]
//! replaces flushlab's own files and nobody else's. This crate prints nothing, and judges nothing.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod folder;
mod order;
mod plan;
mod pool;
mod results;
mod runner;
mod shares;
mod slurm;
mod sweep;

pub use flushlab_measure::Record;
pub use folder::{Folder, MACHINE_FILE, RESULTS, SIDES, VALIDATION_FILE};
pub use plan::{Plan, SHRINK, SharedShrinks, pinned, settings_of};
pub use pool::{Capacity, in_parallel};
pub use results::Results;
pub use runner::{PlannedRun, measure};
pub use shares::Shares;
pub use slurm::{
    ArrayError, ArrayOptions, ArrayWatcher, Jobs, MOST_TASKS, Slurm, check_sbatch_argument,
    run_on_slurm,
};
pub use sweep::{Session, Shard, Store, Sweep, merge};

//! A persistence simulator and research harness: real WAL code on simulated and real machines.
//!
//! This crate is the `flushlab` command, and the front door for a crate that adds a workload or a
//! strategy of its own. Such a crate registers it and hands over to [`main`], and its binary then has the
//! whole command line:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     let registry = flushlab::Registry::standard();
//!     // registry.register_workload(MyLock), registry.register_wal_path(MyPath), and so on.
//!     flushlab::main(registry)
//! }
//! ```
//!
//! The repository's `examples/own-stack` and `examples/own-wal-path` are complete ones.

#![forbid(unsafe_code)]

mod bundled;
mod cli;

pub use cli::main;
pub use flushlab_targets::Registry;
pub use {
    flushlab_cache as cache, flushlab_clog as clog, flushlab_platform as platform,
    flushlab_settings as settings, flushlab_sync as sync, flushlab_wal as wal,
};

/// What a workload of one's own is written with.
pub mod workload {
    pub use flushlab_engine::Strategies;
    pub use flushlab_measure::{Measurement, Prepared, Refusal, Warning};
    pub use flushlab_workload::{
        Client, Clock, Context, Hardware, LockTiming, Storage, Workload, prepare_clients,
    };
}

/// Compiles the manual's example.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/workloads.md")]
struct Manual;

//! A persistence simulator and research harness: real WAL code on simulated and real machines.
//!
//! This crate is the `flushlab` command, and the front door for a crate that adds a strategy of its
//! own. Such a crate registers the strategy and hands over to [`main`], and its binary then has the
//! whole command line:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     let registry = flushlab::Registry::standard();
//!     // registry.register_wal_path(MyPath), and so on.
//!     flushlab::main(registry)
//! }
//! ```
//!
//! The repository's `examples/own-wal-path` is a complete one.

#![forbid(unsafe_code)]

mod bundled;
mod cli;
mod hardware_uses;
mod registry;
mod targets;
mod trace;

pub use cli::main;
pub use registry::Registry;
pub use {
    flushlab_cache as cache, flushlab_clog as clog, flushlab_platform as platform,
    flushlab_settings as settings, flushlab_sync as sync, flushlab_wal as wal,
};

//! A persistence simulator and research harness: real WAL code on simulated and real machines.

mod bundled;
mod cli;

pub use cli::main;

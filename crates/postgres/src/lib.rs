//! Real PostgreSQL: running experiments on it, and reading what its tools print.
//!
//! [`Postgres`] is a [`Target`](flushlab_lab::Target). Each run gets a private cluster and real
//! pgbench. [`Import`] turns the output of runs made elsewhere into results. This crate links
//! nothing of PostgreSQL's, and knows nothing of flushlab's engine but the names of its keys.

#![forbid(unsafe_code)]
#![allow(
    clippy::disallowed_types,
    clippy::disallowed_methods,
    reason = "a real server runs by the host's clock"
)]

mod import;
mod lines;
mod pgbench;
mod server;

pub use import::{Import, ImportOptions};
pub use server::{Postgres, interrupt};

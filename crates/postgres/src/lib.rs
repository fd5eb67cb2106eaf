//! Running a point on real PostgreSQL.
//!
//! [`Postgres`] is a [`Target`](flushlab_measure::Target). Each run gets a private cluster and real
//! pgbench. This crate links nothing of PostgreSQL's, and knows nothing of flushlab's engine but the
//! names of its keys.

#![forbid(unsafe_code)]
#![allow(
    clippy::disallowed_types,
    clippy::disallowed_methods,
    reason = "a real server runs by the host's clock"
)]

mod background;
mod benchmark;
mod build;
mod cluster;
mod home;
mod install;
mod keys;
mod load;
mod loopback;
mod measure;
mod mentions;
mod observer;
mod parameters;
mod process;
mod recipe;
mod scripts;
mod target;
mod version;
mod wal_files;

pub use measure::METRICS;
pub use target::Postgres;

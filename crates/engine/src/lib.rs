//! A small transactional engine under pgbench's workloads.
//!
//! It does for real what decides the cost of a commit in PostgreSQL: a buffer pool of 8 KiB heap and
//! index pages, row versions and their pruning, snapshots, row locks held across the flush, redo
//! records with compressed full-page images, and checkpoints. It has no SQL: the executor is a stated amount of
//! computing. Clients are threads too, and every statement costs both sides a sleep and a wake-up.
//!
//! [`Plan`] checks the settings and shrinks a long run, and [`run`] carries it out on any platform.
//! A [`Server`] is the same database without the measuring, for those who crash and recover it.
//! The engine knows no machine and no experiment.

#![forbid(unsafe_code)]

mod access;
mod backend;
mod buffers;
mod catalog;
mod checkpointer;
pub mod conditions;
mod config;
mod costs;
mod database;
mod events;
mod measure;
mod page;
mod plan;
mod recovery;
mod redo;
mod relation;
mod run;
mod schema;
mod server;
mod strategies;
mod transaction;
mod workload;

pub use measure::{Checkpoint, Interval, Report, metrics};
pub use plan::{Clock, DeviceSpeed, PeriodicCommit, Plan, Room};
pub use recovery::Recovery;
pub use redo::CompressionTrial;
#[cfg(fuzzing)]
pub use redo::fuzzing;
pub use run::run;
pub use server::{Activity, Balance, Client, Contents, Server, Transfer};
pub use strategies::Strategies;

//! A small transactional database with pgbench's tables.
//!
//! It does for real what decides the cost of a commit in PostgreSQL: a buffer pool of 8 KiB heap and
//! index pages, row versions and their pruning, snapshots, row locks held across the flush, redo
//! records with compressed full-page images, checkpoints and recovery. It has no SQL.
//!
//! A [`Database`] starts no thread and measures nothing. Its caller gives each [`Backend`] and each
//! background process a thread. The engine knows no machine and no experiment.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod access;
mod backend;
mod buffers;
mod catalog;
mod checkpointer;
pub mod conditions;
mod config;
mod contents;
mod costs;
mod database;
pub mod events;
mod page;
mod recovery;
mod redo;
mod relation;
mod schema;
mod server;
mod strategies;
mod transaction;
mod vacuum;
pub mod version;

pub use backend::{Backend, Counts};
pub use catalog::{CatalogConfig, Query, Statements, Verb};
pub use checkpointer::CheckpointEvent;
pub use config::{Buffers, Checkpoint, Config, Connection, Images, TableState, Tables, Verify};
pub use contents::{Balance, Contents, Transfer};
pub use costs::EngineCosts;
pub use database::Database;
pub use page::PAGE_SIZE;
pub use recovery::{Recovery, recover};
pub use redo::{CompressionTrial, Receipts};
pub use relation::{Relation, Table};
pub use schema::Schema;
pub use server::Activity;
pub use strategies::Strategies;
pub use transaction::{commit_means, commit_metrics};

#[cfg(fuzzing)]
pub use redo::fuzzing;

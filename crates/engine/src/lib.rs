//! A small transactional database.
//!
//! It does for real what decides the cost of a commit in PostgreSQL: a buffer pool of 8 KiB heap and
//! B-tree pages, row versions with their pruning and vacuum, snapshots, row locks held across the
//! flush, redo records with compressed full-page images, checkpoints and recovery. It has no SQL.
//!
//! A [`Database`] starts no thread and measures nothing. Its caller gives each [`Backend`] and each
//! background process a thread. The engine knows no machine and no experiment.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod access;
mod backend;
mod btree;
mod buffers;
mod catalog;
mod checkpointer;
pub mod conditions;
mod config;
mod contents;
mod costs;
mod database;
mod error;
pub mod events;
mod maps;
mod page;
mod recovery;
mod redo;
mod relation;
mod row;
mod schema;
mod server;
mod strategies;
mod transaction;
mod vacuum;
pub mod version;

pub use access::{Found, Scan, Visit, Waiting};
pub use backend::{Backend, Counts};
pub use btree::BtreeConfig;
pub use catalog::{CatalogConfig, Query, Statements, Verb};
pub use checkpointer::CheckpointEvent;
pub use config::{Buffers, Checkpoint, Config, Connection, Images, TableState, Tables, Verify};
pub use contents::VisibleRow;
pub use costs::EngineCosts;
pub use database::Database;
pub use error::{Error, Result};
pub use page::PAGE_SIZE;
pub use recovery::{Recovery, recover};
pub use redo::{CompressionTrial, Receipts};
pub use row::{Format, Row};
pub use schema::{Definition, IndexDescriptor, Schema, TableDescriptor, Wear, pgbench};
pub use server::Activity;
pub use strategies::Strategies;
pub use transaction::{commit_means, commit_metrics};

#[cfg(fuzzing)]
pub use redo::fuzzing;

//! pgbench's language and a subset of SQL, compiled once to short lists of operations.
//!
//! There is no planner: a statement names its rows by an indexed key or range, or it is refused.
//! This crate knows no page, no platform and no file system.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod catalog;
mod compile;
mod error;
mod expr;
pub mod limits;
mod partitioning;
mod pgbench;
mod program;
mod setup;
mod shrink;
mod sql;
mod variables;

pub use compile::compile;
pub use error::{Error, Role};
pub use expr::{Expr, Failure, START_TIME, Scope};
pub use partitioning::Partitioning;
pub use program::*;

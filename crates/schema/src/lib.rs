//! Values, tables and indexes: what a set-up file declares, and what the engine stores.
//!
//! This crate knows neither SQL nor pages.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod rows;
mod table;
mod value;

pub use rows::{Fill, Function, Rows};
pub use table::{Column, Index, Sequence, Table, VacuumOptions};
pub use value::{Type, Value};

/// The most columns of a table, and of an index.
pub const MOST_COLUMNS: usize = 64;
pub const MOST_KEY_COLUMNS: usize = 4;
/// The most bytes of a row with its header. PostgreSQL compresses a longer one, or moves its values
/// out of line.
pub const LONGEST_ROW: usize = 2032;
/// The most bytes of an index's key. PostgreSQL compresses a longer one.
pub const LONGEST_KEY: usize = 500;

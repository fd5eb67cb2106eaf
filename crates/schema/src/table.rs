//! A table's descriptor.

use crate::{Rows, Type};

/// A table that stores rows: an ordinary one, or one partition.
#[derive(Clone, Debug)]
pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    pub indexes: Vec<Index>,
    /// The percentage of a page that inserts may fill.
    pub fill_factor: u8,
    pub is_logged: bool,
    pub vacuum: VacuumOptions,
    /// What it holds when a run starts.
    pub rows: Rows,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: Type,
    pub is_nullable: bool,
}

/// A B-tree, in ascending order with nulls last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index {
    pub name: String,
    /// Places in the table's columns.
    pub columns: Vec<usize>,
    pub is_unique: bool,
    /// The percentage of a leaf that a build fills, and a split of the last leaf.
    pub fill_factor: u8,
    /// Whether it was there before the rows, and so grew by splits instead of being built.
    pub precedes_rows: bool,
}

/// A table's own storage parameters for autovacuum, which win over the server's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct VacuumOptions {
    pub is_disabled: bool,
    pub threshold: Option<u64>,
    pub scale_factor: Option<f64>,
    pub insert_threshold: Option<i64>,
    pub insert_scale_factor: Option<f64>,
}

/// The counter of a serial column. It rises by one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sequence {
    pub name: String,
    /// The first value that the set-up has not used.
    pub next: i64,
    pub is_logged: bool,
}

//! What statements do to tables: finding a row by its key, locking and updating it, and inserting.

mod btree;
mod fetch;
mod insert;
mod prune;
mod update;

pub(crate) use insert::InsertTarget;

//! What statements do to tables: finding rows, locking and changing them, and inserting.

mod claim;
mod insert;
mod prune;
mod range;
mod scan;
mod sequence;
mod update;

pub use claim::Waiting;
pub(crate) use insert::InsertTarget;
pub(crate) use prune::Pruning;
pub use range::Scan;
pub use scan::{Found, Visit};

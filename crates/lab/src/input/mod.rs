//! Reading files: finding them, parsing them with places kept, and checking names and values.

mod files;
mod machine;
mod node;
pub(crate) mod parameters;
mod vocabulary;

pub(crate) use files::{BUNDLED, File, Files, Shelf, read_text};
pub(crate) use machine::{Machine, Machines};
pub(crate) use node::{Entry, Fields, Node};
pub(crate) use vocabulary::{Assignment, MACHINE, REPEATS, Vocabulary};

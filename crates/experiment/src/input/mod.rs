//! Reading files: finding them, parsing them with places kept, and checking names and values.

mod files;
mod machine;
mod node;
pub(crate) mod parameters;
mod text_files;
mod vocabulary;

pub use files::FileKind;
pub(crate) use files::Files;
pub use machine::Machine;
pub(crate) use machine::{Component, Machines};
pub use node::{Entry, Fields, Node};
pub(crate) use vocabulary::PROCESSOR;
pub use vocabulary::{Assignment, MACHINE, REPEATS, Vocabulary};

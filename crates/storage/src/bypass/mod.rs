//! The ways around the page cache, around system calls, and around the kernel.

pub(crate) mod chain;
pub(crate) mod direct;
pub(crate) mod persistent;
pub(crate) mod ring;
pub(crate) mod ring_threads;

use std::io::{Error, ErrorKind};

/// The text gives the reason, and then the remedy.
fn unsupported(text: &str) -> Error {
    Error::new(ErrorKind::Unsupported, text)
}

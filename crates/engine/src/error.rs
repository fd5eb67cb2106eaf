//! Why a statement failed.

use std::io;

#[derive(Debug)]
pub enum Error {
    /// The server can't go on.
    Io(io::Error),
    /// A deadlock, or under REPEATABLE READ a concurrent change. The transaction must roll back, and
    /// may succeed another time.
    Conflict,
    /// The statement itself is at fault, as with a duplicate key.
    Refused(Box<str>),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn refused(cause: impl Into<Box<str>>) -> Self {
        Self::Refused(cause.into())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

//! A page of statuses that is not as it was written.

use std::error::Error;
use std::{fmt, io};

/// Statuses that were durable, and can no longer be read.
///
/// It travels inside an [`io::Error`], from which [`Damage::of`] takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damage {
    /// The file that holds them.
    pub file: String,
    /// The offset of the first word that fails its checksum, or that the file lacks.
    pub offset: u64,
}

impl Damage {
    /// The damage that `error` reports, if it reports any.
    pub fn of(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }
}

impl Error for Damage {}

impl From<Damage> for io::Error {
    fn from(damage: Damage) -> Self {
        Self::new(io::ErrorKind::InvalidData, damage)
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, offset } = self;
        write!(f, "{file}: the statuses at offset {offset} are missing or fail their checksum")
    }
}

//! Where and why the log can't be read on.

use std::error::Error;
use std::{fmt, io};

use crate::path::Segments;
use crate::{FORMAT_VERSION, Lsn};

/// A part of the log that was durable, and can no longer be read.
///
/// It travels inside an [`io::Error`], from which [`Damage::of`] takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damage {
    /// The start of the bad record, page or segment.
    pub lsn: Lsn,
    /// The file or device that holds `lsn`, and the offset in it, if the path can tell.
    pub location: Option<(String, u64)>,
    /// What is wrong there.
    pub cause: Cause,
    /// The end of the last record before it. [`Wal::salvage`](crate::Wal::salvage) keeps the log up
    /// to here.
    pub intact_until: Lsn,
}

/// What is wrong with a part of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// A segment is not there.
    MissingSegment,
    /// A segment ends before its full size.
    ShortSegment,
    /// A segment starts with zeros.
    BlankSegment,
    /// A page's header fails its checksum, or belongs to another place or another log.
    PageHeader,
    /// A page's header names this newer version, though its checksum is that of a known one.
    PageVersion(u16),
    /// A record's length is impossible, or disagrees with what follows it.
    RecordLength,
    /// A record fails its checksum.
    RecordChecksum,
    /// A record passes its checksum, but its link, its durability mark or its padding is wrong.
    RecordFraming,
}

impl Damage {
    /// The damage that `error` reports, if it reports any.
    pub fn of(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }

    pub(crate) fn new(flaw: Flaw, intact_until: Lsn, segments: &dyn Segments) -> Self {
        Self { lsn: flaw.at, location: segments.locate(flaw.at), cause: flaw.cause, intact_until }
    }
}

impl Error for Damage {}

impl From<Damage> for io::Error {
    fn from(damage: Damage) -> Self {
        match damage.cause {
            Cause::PageVersion(_) => Self::new(io::ErrorKind::Unsupported, damage),
            _ => Self::new(io::ErrorKind::InvalidData, damage),
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the log is damaged at {}", self.lsn)?;
        if let Some((name, offset)) = &self.location {
            write!(f, " ({name}, offset {offset})")?;
        }
        write!(
            f,
            ": {}; restore it from a copy, or have Wal::salvage keep the records before {} and set \
             the rest aside",
            self.cause, self.intact_until
        )
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingSegment => write!(f, "the segment is missing"),
            Self::ShortSegment => write!(f, "the segment is cut short"),
            Self::BlankSegment => write!(f, "the segment starts with zeros"),
            Self::PageHeader => write!(f, "the page's header is not valid"),
            Self::PageVersion(version) => write!(
                f,
                "the page's header names format version {version}, but has the checksum of a \
                 version up to {FORMAT_VERSION}"
            ),
            Self::RecordLength => write!(f, "the record's length is not valid"),
            Self::RecordChecksum => write!(f, "the record fails its checksum"),
            Self::RecordFraming => write!(f, "the record's link, mark or padding is not valid"),
        }
    }
}

/// Bytes that are not the next record. Every log ends with some, so a flaw is damage only if the
/// log was durable there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flaw {
    pub(crate) cause: Cause,
    pub(crate) at: Lsn,
    /// Some wrong byte lies before this place.
    pub(crate) until: Lsn,
}

/// Why a read gave no record.
pub(crate) enum ReadError {
    Flaw(Flaw),
    Io(io::Error),
}

impl From<Flaw> for ReadError {
    fn from(flaw: Flaw) -> Self {
        Self::Flaw(flaw)
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

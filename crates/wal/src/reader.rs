//! Reading records back.

use std::io;

use flushlab_platform::Platform;
use flushlab_settings::Settings;

use crate::cursor::Cursor;
use crate::damage::{Flaw, ReadError};
use crate::survey::Survey;
use crate::{Lsn, Setup, Span, Strategies};

/// Reads a log's records in order.
pub struct Reader<P: Platform> {
    cursor: Cursor<P>,
    /// The end of a record up to which the log has been read before, so it can't end any earlier.
    checked: Lsn,
    /// How far the log is known to be flushed. That may be inside a record.
    flushed: Lsn,
}

/// A record that has passed every check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record<'a> {
    /// Where it lies.
    pub span: Span,
    /// As it was inserted.
    pub kind: u8,
    /// As it was inserted.
    pub xid: u32,
    /// The inserted parts, joined.
    pub body: &'a [u8],
}

impl<P: Platform> Reader<P> {
    /// Reads the log in `directory` without changing it, from the record that starts at `from`, or
    /// from the oldest one. The settings give the path and the segment size.
    ///
    /// It first checks the whole log, and fails with a [`Damage`](crate::Damage) as
    /// [`Wal::open`](crate::Wal::open) does. A newer format or another segment size is an error too.
    pub fn open(
        strategies: &Strategies<P>,
        directory: P::Directory,
        settings: &Settings,
        from: Option<Lsn>,
    ) -> io::Result<Self> {
        Self::open_durable(strategies, directory, settings, from, Lsn::ZERO)
    }

    /// As [`open`](Self::open), for a caller who knows that the record which ends at `durable` was
    /// flushed. A log that stops before it is damaged, even if that was its last flush.
    pub fn open_durable(
        strategies: &Strategies<P>,
        directory: P::Directory,
        settings: &Settings,
        from: Option<Lsn>,
        durable: Lsn,
    ) -> io::Result<Self> {
        let setup = Setup::new(directory, settings);
        let medium = strategies.open_path(&setup)?;
        let checked = Survey::check_live(&setup, &medium, durable)?;
        let cursor = Cursor::new(medium.segments, setup.geometry(), from)?;
        Ok(Self::new(cursor, checked, Lsn::ZERO))
    }

    /// The next record, or `None` at the end of the log.
    pub fn next_record(&mut self) -> io::Result<Option<Record<'_>>> {
        match self.cursor.step() {
            Ok(()) => Ok(self.cursor.record()),
            Err(ReadError::Flaw(flaw)) if self.is_premature(flaw) => {
                self.cursor.check_retained()?;
                Err(self.cursor.damage(flaw).into())
            }
            Err(ReadError::Flaw(_)) => Ok(None),
            Err(ReadError::Io(error)) => Err(error),
        }
    }

    /// The end of the last record read, or where reading starts.
    pub fn end(&self) -> Lsn {
        self.cursor.end
    }

    pub(crate) fn new(cursor: Cursor<P>, checked: Lsn, flushed: Lsn) -> Self {
        Self { cursor, checked, flushed }
    }

    fn is_premature(&self, flaw: Flaw) -> bool {
        self.cursor.is_between_records()
            && (self.cursor.end < self.checked || flaw.until <= self.flushed)
    }
}

//! Stepping from record to record, up to the first bytes that are not the next one.

use std::io;
use std::sync::Arc;

use crc32c::crc32c;
use flushlab_platform::{Platform, Work};

use crate::damage::{Flaw, ReadError};
use crate::format::{ALIGNMENT, Format, Link, RECORD_HEADER, RecordHeader, field};
use crate::lsn::Geometry;
use crate::pages::Pages;
use crate::path::Segments;
use crate::{Cause, Damage, Lsn, Record, Span, mark};

pub(crate) struct Cursor<P> {
    pub(crate) pages: Pages<P>,
    /// The start of the oldest segment.
    pub(crate) oldest: Lsn,
    /// `None` until the oldest page has been read, which a new log does not have.
    pub(crate) format: Option<Format>,
    /// The end of the last record read, or where reading starts.
    pub(crate) end: Lsn,
    /// The start of the last record read.
    pub(crate) previous: Option<Lsn>,
    /// Whether reading started at a place that the caller chose.
    has_sought: bool,
    record: Vec<u8>,
}

impl<P: Platform> Cursor<P> {
    /// Starts at the record at `from`, or at the oldest one.
    pub(crate) fn new(
        segments: Arc<dyn Segments>,
        geometry: Geometry,
        from: Option<Lsn>,
    ) -> io::Result<Self> {
        let oldest = segments.oldest()?.unwrap_or(geometry.log_start());
        let from = from.map(|from| checked_start(from, oldest)).transpose()?;
        let mut cursor = Self {
            pages: Pages::new(segments, geometry),
            oldest,
            format: None,
            end: from.map_or(oldest, |from| geometry.before_header(from)),
            previous: None,
            has_sought: from.is_some(),
            record: Vec::new(),
        };
        match cursor.learn_format() {
            Err(ReadError::Io(error)) => return Err(error),
            // The first step will meet the flaw again, unless the log has been written by then.
            Err(ReadError::Flaw(_)) => cursor.pages.forget(),
            Ok(_) => {}
        }
        Ok(cursor)
    }

    /// Moves past the next record, which [`record`](Self::record) then returns.
    pub(crate) fn step(&mut self) -> Result<(), ReadError> {
        // A live log may have grown by the next call.
        let span = self.read_record().inspect_err(|_| self.pages.forget())?;
        self.previous = Some(span.start);
        self.end = span.end;
        Ok(())
    }

    /// Steps past all records, and returns the flaw that ends them.
    pub(crate) fn run_to_end(&mut self) -> io::Result<Flaw> {
        loop {
            match self.step() {
                Ok(()) => {}
                Err(ReadError::Flaw(flaw)) => return Ok(flaw),
                Err(ReadError::Io(error)) => return Err(error),
            }
        }
    }

    /// The record that the last step moved past. That step must have succeeded.
    pub(crate) fn record(&self) -> Option<Record<'_>> {
        let span = Span { start: self.previous?, end: self.end };
        let header = RecordHeader::decode(&self.record)?;
        let body = &self.record[RECORD_HEADER..header.length as usize];
        Some(Record { span, kind: header.kind, xid: header.xid, body })
    }

    /// Whether the cursor is known to stand at the start of a record, or at the log's end.
    pub(crate) fn is_between_records(&self) -> bool {
        !self.has_sought || self.previous.is_some()
    }

    /// Fails if a checkpoint has given up the place where the cursor stands.
    pub(crate) fn check_retained(&self) -> io::Result<()> {
        let oldest = self.pages.segments.oldest()?.unwrap_or(self.oldest);
        checked_start(self.end, oldest).map(drop)
    }

    /// Describes a flaw that the cursor has met in a durable part of the log.
    pub(crate) fn damage(&self, flaw: Flaw) -> Damage {
        Damage::new(flaw, self.end, &*self.pages.segments)
    }

    fn learn_format(&mut self) -> Result<Format, ReadError> {
        if let Some(format) = self.format {
            return Ok(format);
        }
        let format = self.pages.format(self.oldest)?;
        if !self.has_sought {
            // The oldest segment may begin with the rest of a record whose start is gone.
            let (continued, _) = self.pages.payload(format, self.oldest)?;
            self.end = self.pages.walk(format, self.oldest, continued, continued, |_| ())?;
        }
        Ok(*self.format.insert(format))
    }

    fn read_record(&mut self) -> Result<Span, ReadError> {
        let format = self.learn_format()?;
        let geometry = format.geometry;
        let start = geometry.past_header(self.end);
        let flaw = |cause, until| Flaw { cause, at: start, until };
        let (_, payload) = self.pages.payload(format, self.end)?;
        let size = RecordHeader::padded_length(payload)
            .ok_or(flaw(Cause::RecordLength, start.after(ALIGNMENT)))?;

        // The buffer grows only with pages that agree on the length, so a bad one costs nothing.
        let record = &mut self.record;
        record.clear();
        let keep = |piece: &[u8]| record.extend_from_slice(piece);
        let end = self.pages.walk(format, self.end, 0, size, keep)?;
        let header = RecordHeader::decode(record).ok_or(flaw(Cause::RecordChecksum, end))?;

        let (body, padding) =
            record[RECORD_HEADER..].split_at(header.length as usize - RECORD_HEADER);
        P::charge(Work::Copy(size));
        P::charge(Work::Checksum(body.len() + Format::CHECKSUMMED_AFTER_BODY));
        if header.checksum != format.record_checksum(crc32c(body), &header, start) {
            return Err(flaw(Cause::RecordChecksum, end).into());
        }
        let is_linked = self.previous.is_none_or(|it| header.previous.leads_to(geometry, it));
        let place = mark::place(geometry, start);
        let is_marked = matches!(header.previous, Link::Whole(_))
            || mark::decode(geometry, place, field(record, mark::OFFSET)).is_some();
        if !(is_linked && is_marked && padding.iter().all(|&byte| byte == 0)) {
            return Err(flaw(Cause::RecordFraming, end).into());
        }
        Ok(Span { start, end })
    }
}

fn checked_start(from: Lsn, oldest: Lsn) -> io::Result<Lsn> {
    if from < oldest {
        let cause = format!("the log at {from} is gone: it now starts at {oldest}");
        return Err(io::Error::new(io::ErrorKind::NotFound, cause));
    }
    if from >= Lsn::LIMIT || !from.page_offset().is_multiple_of(ALIGNMENT) {
        let cause = format!("no record can start at {from}");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
    }
    Ok(from)
}

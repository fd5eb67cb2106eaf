//! Reading records back, and so finding where the log ends.
//!
//! Nothing marks the end. It is wherever the bytes first fail to be the next record: zeros, a page
//! from a segment's earlier life, or a record that a power cut tore.

use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use crc32c::crc32c;
use flushlab_platform::{Platform, Work};
use flushlab_settings::Settings;

use crate::format::{ALIGNMENT, Format, LONG_PAGE_HEADER, PAGE_SIZE, RECORD_HEADER, RecordHeader};
use crate::lsn::Geometry;
use crate::path::Segments;
use crate::{Lsn, Setup, Span, Strategies, events};

/// The smallest segment, so that an aligned read never crosses one.
const READ_SIZE: usize = 64 << 10;

/// Reads a log's records in order.
pub struct Reader<P: Platform> {
    pages: Pages<P>,
    geometry: Geometry,
    /// `None` while nothing has been written.
    format: Option<Format>,
    end: Lsn,
    previous: Option<Lsn>,
    record: Vec<u8>,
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
    /// A log of a newer format or another segment size is an error, and so is one whose oldest page
    /// is damaged: none of them may pass for an empty log.
    pub fn open(
        strategies: &Strategies<P>,
        directory: P::Directory,
        settings: &Settings,
        from: Option<Lsn>,
    ) -> io::Result<Self> {
        let setup = Setup::new(directory, settings);
        let medium = strategies.open_path(&setup)?;
        Self::new(medium.segments, setup.geometry(), from)
    }

    /// The next record, or `None` at the end of the log.
    pub fn next_record(&mut self) -> io::Result<Option<Record<'_>>> {
        let Some((header, span)) = self.read_record()? else {
            // A live log may have grown by the next call.
            self.pages.forget();
            return Ok(None);
        };
        (self.previous, self.end) = (Some(span.start), span.end);
        let body = &self.record[RECORD_HEADER..header.length as usize];
        Ok(Some(Record { span, kind: header.kind, xid: header.xid, body }))
    }

    /// The end of the last record read, or where reading starts.
    pub fn end(&self) -> Lsn {
        self.end
    }

    pub(crate) fn new(
        segments: Arc<dyn Segments>,
        geometry: Geometry,
        from: Option<Lsn>,
    ) -> io::Result<Self> {
        let oldest = segments.oldest()?.unwrap_or(geometry.log_start());
        let mut pages = Pages::new(segments);
        let format = pages.format(geometry, oldest)?;
        let mut reader =
            Self { pages, geometry, format, end: oldest, previous: None, record: Vec::new() };
        match from {
            Some(from) => reader.end = geometry.before_header(checked_start(from, oldest)?),
            None => reader.skip_continuation()?,
        }
        Ok(reader)
    }

    pub(crate) fn format(&self) -> Option<Format> {
        self.format
    }

    /// The oldest segment may begin with the rest of a record whose start is gone.
    fn skip_continuation(&mut self) -> io::Result<()> {
        let Some(format) = self.format else { return Ok(()) };
        let Some((continued, _)) = self.pages.payload(format, self.end)? else { return Ok(()) };
        if let Some(end) = self.pages.walk(format, self.end, continued, continued, |_| ())? {
            self.end = end;
        }
        Ok(())
    }

    fn read_record(&mut self) -> io::Result<Option<(RecordHeader, Span)>> {
        if self.format.is_none() {
            self.format = self.pages.format(self.geometry, self.geometry.log_start())?;
        }
        let Some(format) = self.format else { return Ok(None) };
        let start = format.geometry.past_header(self.end);
        let Some((_, payload)) = self.pages.payload(format, self.end)? else { return Ok(None) };
        let Some(size) = RecordHeader::padded_length(payload) else { return Ok(None) };

        // The buffer grows only with pages that agree on the length, so a bad one costs nothing.
        let record = &mut self.record;
        record.clear();
        let keep = |piece: &[u8]| record.extend_from_slice(piece);
        let Some(end) = self.pages.walk(format, self.end, 0, size, keep)? else { return Ok(None) };
        let Some(header) = RecordHeader::decode(record) else { return Ok(None) };

        let body = &record[RECORD_HEADER..header.length as usize];
        P::charge(Work::Copy(size));
        P::charge(Work::Checksum(body.len() + Format::CHECKSUMMED_AFTER_BODY));
        let intact = header.checksum == format.record_checksum(crc32c(body), &header, start);
        let stamp = |at| format.geometry.stamp(at);
        let linked = self.previous.is_none_or(|previous| stamp(header.previous) == stamp(previous));
        Ok((intact && linked).then_some((header, Span { start, end })))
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

/// The log's pages, read several at a time.
struct Pages<P> {
    segments: Arc<dyn Segments>,
    buffer: Vec<u8>,
    held: Range<Lsn>,
    platform: PhantomData<P>,
}

impl<P: Platform> Pages<P> {
    fn new(segments: Arc<dyn Segments>) -> Self {
        let (buffer, held) = (vec![0; READ_SIZE], Lsn::ZERO..Lsn::ZERO);
        Self { segments, buffer, held, platform: PhantomData }
    }

    /// Learns the format from the oldest page. Only a new log's first page may be blank.
    fn format(&mut self, geometry: Geometry, oldest: Lsn) -> io::Result<Option<Format>> {
        let blank = [0; LONG_PAGE_HEADER];
        let header = self.page(oldest)?.map_or(&blank[..], |page| &page[..LONG_PAGE_HEADER]);
        if header == blank && oldest == geometry.log_start() {
            self.forget();
            return Ok(None);
        }
        Format::of_segment(geometry, oldest, header).map(Some)
    }

    /// Hands `size` bytes from `at` to `take`, and returns their end. Returns `None` unless every
    /// page header on the way agrees. If `at` starts a page, that page must continue `continued`.
    fn walk(
        &mut self,
        format: Format,
        mut at: Lsn,
        mut continued: usize,
        mut size: usize,
        mut take: impl FnMut(&[u8]),
    ) -> io::Result<Option<Lsn>> {
        while size > 0 {
            let Some((stated, payload)) = self.payload(format, at)? else { return Ok(None) };
            if at.page_offset() == 0 && stated != continued {
                return Ok(None);
            }
            let piece = &payload[..size.min(payload.len())];
            take(piece);
            at = format.geometry.past_header(at).after(piece.len());
            size -= piece.len();
            continued = size;
        }
        Ok(Some(at))
    }

    /// If the page that holds `at` is valid: what it continues, and its payload from `at` on.
    fn payload(&mut self, format: Format, at: Lsn) -> io::Result<Option<(usize, &[u8])>> {
        let Some(page) = self.page(at.page_start())? else { return Ok(None) };
        let payload = &page[format.geometry.past_header(at).page_offset()..];
        Ok(format.check_page(at.page_start(), page)?.map(|continued| (continued, payload)))
    }

    fn page(&mut self, start: Lsn) -> io::Result<Option<&[u8]>> {
        if !self.held.contains(&start) {
            self.forget();
            let buffer = &mut self.buffer[..READ_SIZE - (start.0 % READ_SIZE as u64) as usize];
            let size = P::waiting(events::READ, || self.segments.read(start, buffer))?;
            self.held = start..start.after(size).page_start();
        }
        let offset = (start - self.held.start).0 as usize;
        Ok(self.held.contains(&start).then(|| &self.buffer[offset..offset + PAGE_SIZE]))
    }

    fn forget(&mut self) {
        self.held = Lsn::ZERO..Lsn::ZERO;
    }
}

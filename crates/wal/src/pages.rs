//! The log's pages, read several at a time.

use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use flushlab_platform::Platform;

use crate::damage::{Flaw, ReadError};
use crate::format::{Format, PAGE_SIZE};
use crate::lsn::Geometry;
use crate::path::Segments;
use crate::{Cause, Lsn, events};

/// The smallest segment, so that an aligned read never crosses one.
pub(crate) const READ_SIZE: usize = 64 << 10;

pub(crate) struct Pages<P> {
    pub(crate) segments: Arc<dyn Segments>,
    pub(crate) geometry: Geometry,
    buffer: Vec<u8>,
    held: Range<Lsn>,
    platform: PhantomData<P>,
}

impl<P: Platform> Pages<P> {
    pub(crate) fn new(segments: Arc<dyn Segments>, geometry: Geometry) -> Self {
        let buffer = vec![0; READ_SIZE];
        Self { segments, geometry, buffer, held: Lsn::ZERO..Lsn::ZERO, platform: PhantomData }
    }

    /// Learns the format from the first page of a segment.
    pub(crate) fn format(&mut self, start: Lsn) -> Result<Format, ReadError> {
        Format::of_segment(self.geometry, start, self.required(start)?)
    }

    /// Hands `size` bytes from `from` to `take`, and returns their end. Every page header on the way
    /// must agree. If `from` starts a page, that page must continue `continued`.
    pub(crate) fn walk(
        &mut self,
        format: Format,
        from: Lsn,
        mut continued: usize,
        mut size: usize,
        mut take: impl FnMut(&[u8]),
    ) -> Result<Lsn, ReadError> {
        let mut at = from;
        while size > 0 {
            let payload_start = format.geometry.past_header(at);
            let (stated, payload) = self.payload(format, at)?;
            if at.page_offset() == 0 && stated != continued {
                let record = format.geometry.past_header(from);
                let flaw = Flaw { cause: Cause::RecordLength, at: record, until: payload_start };
                return Err(flaw.into());
            }
            let piece = &payload[..size.min(payload.len())];
            take(piece);
            at = payload_start.after(piece.len());
            size -= piece.len();
            continued = size;
        }
        Ok(at)
    }

    /// What the page that holds `at` continues, and its payload from `at` on.
    pub(crate) fn payload(&mut self, format: Format, at: Lsn) -> Result<(usize, &[u8]), ReadError> {
        let page = self.required(at.page_start())?;
        let continued = format.check_page(at.page_start(), page)?;
        Ok((continued, &page[format.geometry.past_header(at).page_offset()..]))
    }

    /// The page at `start`, unchecked, or `None` where the medium holds no whole page.
    pub(crate) fn page(&mut self, start: Lsn) -> io::Result<Option<&[u8]>> {
        if !self.held.contains(&start) {
            self.forget();
            let buffer = &mut self.buffer[..READ_SIZE - (start.0 % READ_SIZE as u64) as usize];
            let size = P::waiting(events::READ, || self.segments.read(start, buffer))?;
            self.held = start..start.after(size).page_start();
        }
        let offset = (start - self.held.start).0 as usize;
        Ok(self.held.contains(&start).then(|| &self.buffer[offset..offset + PAGE_SIZE]))
    }

    /// Makes the next read go to the medium.
    pub(crate) fn forget(&mut self) {
        self.held = Lsn::ZERO..Lsn::ZERO;
    }

    fn required(&mut self, start: Lsn) -> Result<&[u8], ReadError> {
        let until = self.geometry.past_header(start);
        self.page(start)?.ok_or(Flaw { cause: Cause::ShortSegment, at: start, until }.into())
    }
}

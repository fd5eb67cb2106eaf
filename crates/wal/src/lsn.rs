//! Places in the log, and the arithmetic of pages and segments.

use std::fmt;
use std::ops::{Add, Sub};

use flushlab_platform::Bytes;

use crate::format::{LONG_PAGE_HEADER, PAGE_SIZE, SHORT_PAGE_HEADER};
use crate::planted::{Bug, Planted};

const PAGE: u64 = PAGE_SIZE as u64;
const PAYLOAD_PER_PAGE: u64 = PAGE - SHORT_PAGE_HEADER as u64;
/// How much less payload a segment's first page has.
const LONG_HEADER_EXTRA: u64 = (LONG_PAGE_HEADER - SHORT_PAGE_HEADER) as u64;

/// A log sequence number: a byte offset into the endless log. It prints as PostgreSQL's does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lsn(pub u64);

impl Lsn {
    /// Before every record: the log starts in segment 1.
    pub const ZERO: Self = Self(0);
    /// No log gets this far, so arithmetic below it cannot overflow.
    pub(crate) const LIMIT: Self = Self(1 << 62);

    #[inline]
    pub(crate) fn page_offset(self) -> usize {
        (self.0 % PAGE) as usize
    }

    #[inline]
    pub(crate) fn page_start(self) -> Self {
        Self(self.0 - self.0 % PAGE)
    }

    /// The first page boundary at or after this place.
    #[inline]
    pub(crate) fn page_ceiling(self) -> Self {
        Self(self.0.next_multiple_of(PAGE))
    }

    #[inline]
    pub(crate) fn after(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u64)
    }
}

impl Add<Bytes> for Lsn {
    type Output = Self;

    #[inline]
    fn add(self, distance: Bytes) -> Self {
        Self(self.0 + distance.0)
    }
}

/// The distance from an earlier place, or zero from a later one.
impl Sub for Lsn {
    type Output = Bytes;

    #[inline]
    fn sub(self, earlier: Self) -> Bytes {
        Bytes(self.0.saturating_sub(earlier.0))
    }
}

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:08X}", self.0 >> 32, self.0 as u32)
    }
}

/// Where a record lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// Its first byte: the place to read it from.
    pub start: Lsn,
    /// Just past its padding: the place to flush to, and to stamp on the pages that it changes.
    pub end: Lsn,
}

/// A count of the log's bytes without its page headers, so that reserving space is one addition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position(pub u64);

impl Position {
    /// Before every record: the log starts in segment 1.
    pub const ZERO: Self = Self(0);

    /// The position that lies this many bytes further on.
    #[inline]
    #[must_use]
    pub fn after(self, bytes: u64) -> Self {
        Self(self.0 + bytes)
    }
}

/// The arithmetic that depends on the segment size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    shift: u32,
    payload_per_segment: u64,
    planted: Planted,
}

impl Geometry {
    pub(crate) const FIRST_SEGMENT: u64 = 1;

    /// `segment_size` is a power of two.
    pub(crate) fn new(segment_size: Bytes) -> Self {
        let payload_per_segment = segment_size.0 / PAGE * PAYLOAD_PER_PAGE - LONG_HEADER_EXTRA;
        Self { shift: segment_size.0.ilog2(), payload_per_segment, planted: Planted::default() }
    }

    pub(crate) fn with(self, planted: Planted) -> Self {
        Self { planted, ..self }
    }

    /// A place as headers and checksums name it. It differs in each life of a segment.
    #[inline]
    pub(crate) fn stamp(self, at: Lsn) -> u64 {
        if self.planted.is(Bug::StaleRecord) { 0 } else { at.0 }
    }

    pub(crate) fn segment_size(self) -> Bytes {
        Bytes(1 << self.shift)
    }

    pub(crate) fn log_start(self) -> Lsn {
        self.segment_start(Self::FIRST_SEGMENT)
    }

    #[inline]
    pub(crate) fn segment_of(self, at: Lsn) -> u64 {
        at.0 >> self.shift
    }

    #[inline]
    pub(crate) fn segment_start(self, segment: u64) -> Lsn {
        Lsn(segment << self.shift)
    }

    /// The end of the segment that holds the byte at `at`.
    #[inline]
    pub(crate) fn segment_end(self, at: Lsn) -> Lsn {
        self.segment_start(self.segment_of(at) + 1)
    }

    #[inline]
    pub(crate) fn segment_offset(self, at: Lsn) -> u64 {
        at.0 & ((1 << self.shift) - 1)
    }

    /// The size of the header of the page that holds `at`.
    #[inline]
    pub(crate) fn header_size(self, at: Lsn) -> usize {
        if self.segment_offset(at) < PAGE { LONG_PAGE_HEADER } else { SHORT_PAGE_HEADER }
    }

    /// Where a record at `position` starts: at a page boundary, after the header.
    #[inline]
    pub(crate) fn start_at(self, position: Position) -> Lsn {
        let segment = self.segment_start(position.0 / self.payload_per_segment);
        let payload = position.0 % self.payload_per_segment + LONG_HEADER_EXTRA;
        let page = segment + Bytes(payload / PAYLOAD_PER_PAGE * PAGE);
        page.after(SHORT_PAGE_HEADER) + Bytes(payload % PAYLOAD_PER_PAGE)
    }

    /// Where a record that ends at `position` ends: at a page boundary, before the header.
    #[inline]
    pub(crate) fn end_at(self, position: Position) -> Lsn {
        self.before_header(self.start_at(position))
    }

    /// Where a record of `size` bytes ends, if it starts at `start`.
    #[inline]
    pub(crate) fn record_end(self, start: Lsn, size: usize) -> Lsn {
        if start.page_offset() + size <= PAGE_SIZE {
            return start.after(size);
        }
        self.end_at(self.position_of(start).after(size as u64))
    }

    /// Moves a place in a page's header, or just after it, back to the page's start.
    #[inline]
    pub(crate) fn before_header(self, at: Lsn) -> Lsn {
        if at.page_offset() <= self.header_size(at) { at.page_start() } else { at }
    }

    /// Moves a page's start to its first byte of payload.
    #[inline]
    pub(crate) fn past_header(self, at: Lsn) -> Lsn {
        at.max(at.page_start().after(self.header_size(at)))
    }

    pub(crate) fn position_of(self, at: Lsn) -> Position {
        let offset = self.segment_offset(self.past_header(at));
        let headers = (offset / PAGE + 1) * SHORT_PAGE_HEADER as u64 + LONG_HEADER_EXTRA;
        Position(self.segment_of(at) * self.payload_per_segment + offset - headers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_number_exactly_the_bytes_outside_headers() {
        let geometry = Geometry::new(Bytes::kib(64));
        let (mut position, mut end) = (Position(0), Lsn(0));
        for at in (0..3 << 16).step_by(8).map(Lsn) {
            let header = if at.0 % (1 << 16) < 8192 { 40 } else { 24 };
            assert_eq!(geometry.position_of(at), position);
            if at.0 % 8192 >= header {
                assert_eq!((geometry.start_at(position), geometry.end_at(position)), (at, end));
                position = Position(position.0 + 8);
                end = at.after(8);
            }
        }
    }

    #[test]
    fn prints_in_two_halves() {
        assert_eq!(Lsn(0x2_0100_0028).to_string(), "2/01000028");
    }
}

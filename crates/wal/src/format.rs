//! The bytes of page headers and record headers. Numbers are little-endian.

use std::io;

use crc32c::{crc32c, crc32c_append};
use flushlab_platform::Bytes;

use crate::damage::{Flaw, ReadError};
use crate::lsn::Geometry;
use crate::{Cause, Lsn};

/// The version of the stored format that this crate writes, and the newest that it reads.
pub const FORMAT_VERSION: u16 = 2;
/// The size of a log page in bytes.
pub const PAGE_SIZE: usize = 8192;
/// The most bytes that a record's body can have.
pub const LONGEST_BODY: usize = (1 << 30) - RECORD_HEADER;

pub(crate) const SHORT_PAGE_HEADER: usize = 24;
/// On a segment's first page.
pub(crate) const LONG_PAGE_HEADER: usize = 40;
pub(crate) const RECORD_HEADER: usize = 24;
pub(crate) const ALIGNMENT: usize = 8;

pub(crate) const MAGIC: [u8; 4] = *b"FLOG";
/// The first word of every page header. A new segment is given it at once, so that a segment which
/// starts with anything else is known to be damaged.
pub(crate) const SIGNATURE: [u8; 8] = *b"FLOG\x02\0\0\0";

/// A random number that tells one log from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity(pub(crate) u64);

/// All that is needed to write or check one log's headers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    pub(crate) geometry: Geometry,
    pub(crate) identity: Identity,
}

impl Format {
    /// Learns the identity from the page at `start`, which begins a segment.
    pub(crate) fn of_segment(
        geometry: Geometry,
        start: Lsn,
        page: &[u8],
    ) -> Result<Self, ReadError> {
        let format = Self { geometry, identity: Identity(u64::from_le_bytes(field(page, 24))) };
        let segment_size = Bytes(u32::from_le_bytes(field(page, 32)).into());
        let intact = u32::from_le_bytes(field(page, 20)) == page_checksum(&field(page, 0));
        if intact && newer_version(page).is_none() && segment_size != geometry.segment_size() {
            let wanted = geometry.segment_size();
            let cause =
                format!("the log has segments of {segment_size}, but wal.segment_size is {wanted}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause).into());
        }
        format.check_page(start, page).map(|_| format)
    }

    /// The header of the page at `start`, whose payload begins with the last `continued` bytes of
    /// a record. Only the first [`Geometry::header_size`] bytes are stored.
    pub(crate) fn page_header(self, start: Lsn, continued: usize) -> [u8; LONG_PAGE_HEADER] {
        self.page_header_in(FORMAT_VERSION, start, continued)
    }

    fn page_header_in(self, version: u16, start: Lsn, continued: usize) -> [u8; LONG_PAGE_HEADER] {
        let mut header = [0; LONG_PAGE_HEADER];
        header[0..4].copy_from_slice(&MAGIC);
        header[4..6].copy_from_slice(&version.to_le_bytes());
        header[8..16].copy_from_slice(&self.geometry.stamp(start).to_le_bytes());
        header[16..20].copy_from_slice(&(continued as u32).to_le_bytes());
        header[24..32].copy_from_slice(&self.identity.0.to_le_bytes());
        header[32..36].copy_from_slice(&(self.geometry.segment_size().0 as u32).to_le_bytes());
        header[36..40].copy_from_slice(&(PAGE_SIZE as u32).to_le_bytes());
        let checksum = page_checksum(&header);
        header[20..24].copy_from_slice(&checksum.to_le_bytes());
        header
    }

    /// How many bytes of a record the page continues, if it belongs at `start`. A recycled page
    /// fails because it names its old place.
    pub(crate) fn check_page(self, start: Lsn, page: &[u8]) -> Result<usize, ReadError> {
        let continued = u32::from_le_bytes(field(page, 16)) as usize;
        let size = self.geometry.header_size(start);
        let flaw = |cause| Err(Flaw { cause, at: start, until: start.after(size) }.into());
        let Some(version) = claimed_version(self.geometry, start, page) else {
            return flaw(Cause::PageHeader);
        };
        let has_rest_of =
            |version| page[6..size] == self.page_header_in(version, start, continued)[6..size];
        match newer_version(page) {
            None if has_rest_of(version) && continued.is_multiple_of(ALIGNMENT) => Ok(continued),
            None => flaw(Cause::PageHeader),
            Some(newer) if (1..=FORMAT_VERSION).any(has_rest_of) => flaw(Cause::PageVersion(newer)),
            Some(newer) => {
                let cause = format!(
                    "the log page at {start} has format version {newer}, but this flushlab reads \
                     only up to {FORMAT_VERSION}; use a newer flushlab"
                );
                Err(io::Error::new(io::ErrorKind::Unsupported, cause).into())
            }
        }
    }

    /// Completes the checksum of a record at `start`, given that of its body.
    ///
    /// The record's place and the log's identity are mixed in, though not stored. So the bytes are
    /// a valid record nowhere else, which matters in a mapped log: nobody zeroes its pages, and
    /// old records follow the last new one directly.
    #[inline]
    pub(crate) fn record_checksum(self, body: u32, header: &RecordHeader, start: Lsn) -> u32 {
        let mut covered = [0; Self::CHECKSUMMED_AFTER_BODY];
        covered[..20].copy_from_slice(&header.encode()[..20]);
        covered[20..28].copy_from_slice(&self.geometry.stamp(start).to_le_bytes());
        covered[28..].copy_from_slice(&self.identity.0.to_le_bytes());
        crc32c_append(body, &covered)
    }

    pub(crate) const CHECKSUMMED_AFTER_BODY: usize = 36;
}

fn page_checksum(header: &[u8; LONG_PAGE_HEADER]) -> u32 {
    crc32c_append(crc32c(&header[..20]), &header[24..])
}

/// The version of a page that says it lies at `start`, whatever the rest of its header holds. Every
/// version keeps the magic, the version and the page's LSN where they are.
pub(crate) fn claimed_version(geometry: Geometry, start: Lsn, page: &[u8]) -> Option<u16> {
    let is_in_place = u64::from_le_bytes(field(page, 8)) == geometry.stamp(start);
    (page[..4] == MAGIC && is_in_place).then(|| u16::from_le_bytes(field(page, 4)))
}

fn newer_version(page: &[u8]) -> Option<u16> {
    let version = u16::from_le_bytes(field(page, 4));
    (page[..4] == MAGIC && version > FORMAT_VERSION).then_some(version)
}

/// A record's header, without its [durability mark](crate::mark).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RecordHeader {
    /// Of the header and the body, without padding.
    pub(crate) length: u32,
    pub(crate) xid: u32,
    pub(crate) previous: Link,
    pub(crate) kind: u8,
    pub(crate) checksum: u32,
}

/// How a record names the one before it. A continued log has both kinds, even on one page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    /// Version 1: the whole LSN, where version 2 has the mark.
    Whole(Lsn),
    /// Version 2: bits 3 to 18 of the LSN.
    Short(u16),
}

impl Link {
    #[inline]
    pub(crate) fn to(geometry: Geometry, previous: Lsn) -> Self {
        Self::Short((geometry.stamp(previous) / ALIGNMENT as u64) as u16)
    }

    pub(crate) fn leads_to(self, geometry: Geometry, previous: Lsn) -> bool {
        self == Self::Whole(previous) || self == Self::to(geometry, previous)
    }
}

impl RecordHeader {
    /// The byte that tells a record's version. Version 1 has zero there.
    pub(crate) const VERSION_OFFSET: usize = 17;
    pub(crate) const MARKED: u8 = 2;

    /// The mark is left as zeros, which is how the checksum takes it.
    #[inline]
    pub(crate) fn encode(&self) -> [u8; RECORD_HEADER] {
        let mut bytes = [0; RECORD_HEADER];
        bytes[0..4].copy_from_slice(&self.length.to_le_bytes());
        bytes[4..8].copy_from_slice(&self.xid.to_le_bytes());
        bytes[16] = self.kind;
        match self.previous {
            Link::Whole(lsn) => bytes[8..16].copy_from_slice(&lsn.0.to_le_bytes()),
            Link::Short(bits) => {
                bytes[Self::VERSION_OFFSET] = Self::MARKED;
                bytes[18..20].copy_from_slice(&bits.to_le_bytes());
            }
        }
        bytes[20..24].copy_from_slice(&self.checksum.to_le_bytes());
        bytes
    }

    /// Returns `None` for bytes that no record starts with.
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let previous = match field(bytes, Self::VERSION_OFFSET) {
            [0, 0, 0] => Link::Whole(Lsn(u64::from_le_bytes(field(bytes, 8)))),
            [Self::MARKED, low, high] => Link::Short(u16::from_le_bytes([low, high])),
            _ => return None,
        };
        Self::padded_length(bytes).map(|_| Self {
            length: u32::from_le_bytes(field(bytes, 0)),
            xid: u32::from_le_bytes(field(bytes, 4)),
            previous,
            kind: bytes[16],
            checksum: u32::from_le_bytes(field(bytes, 20)),
        })
    }

    /// The room that a record takes, from its first word, which never crosses a page.
    #[inline]
    pub(crate) fn padded_length(bytes: &[u8]) -> Option<usize> {
        let length = u32::from_le_bytes(field(bytes, 0)) as usize;
        let possible = (RECORD_HEADER..=RECORD_HEADER + LONGEST_BODY).contains(&length);
        possible.then(|| length.next_multiple_of(ALIGNMENT))
    }
}

pub(crate) fn field<const SIZE: usize>(bytes: &[u8], offset: usize) -> [u8; SIZE] {
    std::array::from_fn(|index| bytes[offset + index])
}

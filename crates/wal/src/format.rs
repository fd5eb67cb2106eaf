//! The bytes of page headers and record headers. Numbers are little-endian.

use std::io;

use crc32c::{crc32c, crc32c_append};
use flushlab_platform::Bytes;

use crate::Lsn;
use crate::lsn::Geometry;

/// The version of the stored format that this crate writes, and the newest that it reads.
pub const FORMAT_VERSION: u16 = 1;
/// The size of a log page in bytes.
pub const PAGE_SIZE: usize = 8192;
/// The most bytes that a record's body can have.
pub const LONGEST_BODY: usize = (1 << 30) - RECORD_HEADER;

pub(crate) const SHORT_PAGE_HEADER: usize = 24;
/// On a segment's first page.
pub(crate) const LONG_PAGE_HEADER: usize = 40;
pub(crate) const RECORD_HEADER: usize = 24;
pub(crate) const ALIGNMENT: usize = 8;

const MAGIC: [u8; 4] = *b"FLOG";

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
    /// Learns the identity from the page at `start`, which begins a segment and is known to be log.
    pub(crate) fn of_segment(geometry: Geometry, start: Lsn, page: &[u8]) -> io::Result<Self> {
        refuse_newer(start, page)?;
        let format = Self { geometry, identity: Identity(u64::from_le_bytes(field(page, 24))) };
        let segment_size = Bytes(u32::from_le_bytes(field(page, 32)).into());
        let intact = u32::from_le_bytes(field(page, 20)) == page_checksum(&field(page, 0));
        let cause = if intact && segment_size != geometry.segment_size() {
            let wanted = geometry.segment_size();
            format!("the log has segments of {segment_size}, but wal.segment_size is {wanted}")
        } else if format.check_page(start, page)?.is_none() {
            format!("the log's oldest page, at {start}, is damaged or is not a flushlab log")
        } else {
            return Ok(format);
        };
        Err(io::Error::new(io::ErrorKind::InvalidData, cause))
    }

    /// The header of the page at `start`, whose payload begins with the last `continued` bytes of
    /// a record. Only the first [`Geometry::header_size`] bytes are stored.
    pub(crate) fn page_header(self, start: Lsn, continued: usize) -> [u8; LONG_PAGE_HEADER] {
        let mut header = [0; LONG_PAGE_HEADER];
        header[0..4].copy_from_slice(&MAGIC);
        header[4..6].copy_from_slice(&FORMAT_VERSION.to_le_bytes());
        header[8..16].copy_from_slice(&self.geometry.stamp(start).to_le_bytes());
        header[16..20].copy_from_slice(&(continued as u32).to_le_bytes());
        header[24..32].copy_from_slice(&self.identity.0.to_le_bytes());
        header[32..36].copy_from_slice(&(self.geometry.segment_size().0 as u32).to_le_bytes());
        header[36..40].copy_from_slice(&(PAGE_SIZE as u32).to_le_bytes());
        let checksum = page_checksum(&header);
        header[20..24].copy_from_slice(&checksum.to_le_bytes());
        header
    }

    /// How many bytes of a record the page continues, or `None` if it does not belong at `start`.
    /// A recycled page fails because it names its old place.
    pub(crate) fn check_page(self, start: Lsn, page: &[u8]) -> io::Result<Option<usize>> {
        refuse_newer(start, page)?;
        let continued = u32::from_le_bytes(field(page, 16)) as usize;
        let size = self.geometry.header_size(start);
        let intact = page[..size] == self.page_header(start, continued)[..size];
        Ok((intact && continued.is_multiple_of(ALIGNMENT)).then_some(continued))
    }

    /// Completes the checksum of a record at `start`, given that of its body.
    ///
    /// The record's place and the log's identity are mixed in, though not stored. So the bytes are
    /// a valid record nowhere else, which matters in a mapped log: nobody zeroes its pages, and
    /// old records follow the last new one directly.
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

/// Every version keeps the magic and the version where they are.
fn refuse_newer(start: Lsn, page: &[u8]) -> io::Result<()> {
    let version = u16::from_le_bytes(field(page, 4));
    if page[..4] == MAGIC && version > FORMAT_VERSION {
        let cause = format!(
            "the log page at {start} has format version {version}, but this flushlab reads only \
             up to {FORMAT_VERSION}; use a newer flushlab"
        );
        return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RecordHeader {
    /// Of the header and the body, without padding.
    pub(crate) length: u32,
    pub(crate) xid: u32,
    pub(crate) previous: Lsn,
    pub(crate) kind: u8,
    pub(crate) checksum: u32,
}

impl RecordHeader {
    pub(crate) fn encode(&self) -> [u8; RECORD_HEADER] {
        let mut bytes = [0; RECORD_HEADER];
        bytes[0..4].copy_from_slice(&self.length.to_le_bytes());
        bytes[4..8].copy_from_slice(&self.xid.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.previous.0.to_le_bytes());
        bytes[16] = self.kind;
        bytes[20..24].copy_from_slice(&self.checksum.to_le_bytes());
        bytes
    }

    /// Returns `None` for bytes that no record starts with.
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let header = Self {
            length: u32::from_le_bytes(field(bytes, 0)),
            xid: u32::from_le_bytes(field(bytes, 4)),
            previous: Lsn(u64::from_le_bytes(field(bytes, 8))),
            kind: bytes[16],
            checksum: u32::from_le_bytes(field(bytes, 20)),
        };
        (Self::padded_length(bytes).is_some() && bytes[17..20] == [0; 3]).then_some(header)
    }

    /// The room that a record takes, from its first word, which never crosses a page.
    pub(crate) fn padded_length(bytes: &[u8]) -> Option<usize> {
        let length = u32::from_le_bytes(field(bytes, 0)) as usize;
        let possible = (RECORD_HEADER..=RECORD_HEADER + LONGEST_BODY).contains(&length);
        possible.then(|| length.next_multiple_of(ALIGNMENT))
    }
}

fn field<const SIZE: usize>(bytes: &[u8], offset: usize) -> [u8; SIZE] {
    std::array::from_fn(|index| bytes[offset + index])
}

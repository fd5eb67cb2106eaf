//! Arithmetic between bytes and pages.

use std::ops::Range;

/// The kernel's page size, and the filesystem's block size.
pub(crate) const PAGE: usize = 4096;

/// The aligned window of `size` pages around `page`, cut off at `limit`.
pub(crate) fn window(page: u64, size: u64, limit: u64) -> Range<u64> {
    let first = page / size * size;
    first..(first + size).min(limit)
}

/// The pages that a range of bytes touches.
pub(crate) fn pages_of(bytes: Range<u64>) -> Range<u64> {
    let first = bytes.start / PAGE as u64;
    if bytes.is_empty() { first..first } else { first..bytes.end.div_ceil(PAGE as u64) }
}

/// Splits `len` bytes at `offset` at page boundaries: each piece's page, its bytes within that
/// page, and its bytes within the whole.
pub(crate) fn pieces(offset: u64, len: usize) -> impl Iterator<Item = Piece> {
    pages_of(offset..offset + len as u64).map(move |page| {
        let start = (page * PAGE as u64).max(offset);
        let end = ((page + 1) * PAGE as u64).min(offset + len as u64);
        let within = (start % PAGE as u64) as usize;
        Piece {
            page,
            in_page: within..within + (end - start) as usize,
            in_whole: (start - offset) as usize..(end - offset) as usize,
        }
    })
}

pub(crate) struct Piece {
    pub page: u64,
    pub in_page: Range<usize>,
    pub in_whole: Range<usize>,
}

//! A full-page image: the page without its hole, compressed if that makes it smaller.
//!
//! Its header has the size of PostgreSQL's.
//!
//! | Bytes | Field |
//! |---|---|
//! | 2 | the stored length |
//! | 2 | where the hole starts |
//! | 1 | the compressor, and whether the next field is there |
//! | 2 | if it is compressed and has a hole: the hole's length |
//! | | the stored bytes |

use std::ops::Range;

use flushlab_platform::{Compressor, Work};

use super::codec::{Decoder, Encode};
use super::compression::{Attempt, LONGEST_OUTPUT, compress, decompress};
use crate::page::{PAGE_SIZE, Page};

/// An image names its compressor by its place here.
pub(super) const COMPRESSORS: [Option<Compressor>; 4] =
    [None, Some(Compressor::Pglz), Some(Compressor::Lz4), Some(Compressor::Zstd)];
const HAS_HOLE_LENGTH: u8 = 0x80;
const HOLE_LENGTH: usize = 2;

/// An image, as it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Image<'a> {
    hole: Range<usize>,
    compressor: Option<Compressor>,
    pub stored: &'a [u8],
}

/// Makes images, in buffers that it keeps.
pub(super) struct Imager {
    compressor: Option<Compressor>,
    plain: Box<[u8; PAGE_SIZE]>,
    compressed: Box<[u8; LONGEST_OUTPUT]>,
}

impl Imager {
    pub(super) fn new(compressor: Option<Compressor>) -> Self {
        Self { compressor, plain: Box::new([0; _]), compressed: Box::new([0; _]) }
    }

    /// The page's image, and the compressing that it took. That is spent even if it saved nothing.
    pub(super) fn take(&mut self, page: &Page) -> (Image<'_>, Option<Work>) {
        let hole = page.hole();
        page.read(0, &mut self.plain[..]);
        self.plain.copy_within(hole.end.., hole.start);
        let plain = &self.plain[..PAGE_SIZE - hole.len()];
        let mut image = Image { hole, compressor: None, stored: plain };
        let Some(compressor) = self.compressor else { return (image, None) };

        let attempt = compress(compressor, plain, &mut self.compressed);
        let extra_header = if image.hole.is_empty() { 0 } else { HOLE_LENGTH };
        if let Attempt::Finished(size) = attempt
            && size + extra_header < plain.len()
        {
            image.compressor = Some(compressor);
            image.stored = &self.compressed[..size];
        }
        (image, Some(Work::Compress { compressor, input: plain.len(), output: attempt.written() }))
    }
}

impl<'a> Image<'a> {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let code = COMPRESSORS.iter().position(|&known| known == self.compressor);
        let code = code.expect("every compressor has a code") as u8;
        out.u16(self.stored.len() as u16).u16(self.hole.start as u16);
        if self.compressor.is_some() && !self.hole.is_empty() {
            out.put(&[code | HAS_HOLE_LENGTH]).u16(self.hole.len() as u16);
        } else {
            out.put(&[code]);
        }
        out.put(self.stored);
    }

    pub(super) fn decode(input: &mut Decoder<'a>) -> Option<Self> {
        let (length, hole_start) = (usize::from(input.u16()?), usize::from(input.u16()?));
        let info = input.u8()?;
        let compressor = *COMPRESSORS.get(usize::from(info & !HAS_HOLE_LENGTH))?;
        let hole_length = match (compressor, info & HAS_HOLE_LENGTH != 0) {
            (None, false) => PAGE_SIZE.checked_sub(length)?,
            (None, true) => return None,
            (Some(_), false) => 0,
            (Some(_), true) => input.u16()?.into(),
        };
        let hole = hole_start..hole_start + hole_length;
        (hole.end <= PAGE_SIZE).then_some(Self { hole, compressor, stored: input.take(length)? })
    }

    /// The page, with zeros in its hole, or `None` if the stored bytes don't decompress to one.
    pub(super) fn restore(&self) -> Option<[u8; PAGE_SIZE]> {
        let (mut bytes, length) = ([0; PAGE_SIZE], PAGE_SIZE - self.hole.len());
        match self.compressor {
            Some(compressor) => decompress(compressor, self.stored, &mut bytes[..length])?,
            None => bytes[..length].copy_from_slice(self.stored),
        }
        bytes.copy_within(self.hole.start..length, self.hole.end);
        bytes[self.hole.clone()].fill(0);
        Some(bytes)
    }
}

#[cfg(test)]
mod tests;

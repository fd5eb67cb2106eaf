//! Memory that one thread may copy out while others fill it.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const WORD: usize = 8;
const ALIGNMENT: usize = 4096;

/// Zeroed, aligned memory made of atomic words.
///
/// A flusher reads a log page while inserters fill its tail, so lending a `&[u8]` would be
/// undefined. Bytes are copied in and out instead, in whole words: offsets and lengths are
/// multiples of 8, and anything else panics. The copies are relaxed; order them with a lock.
#[derive(Debug)]
pub struct SharedBytes {
    allocation: Box<[AtomicU64]>,
    aligned: Range<usize>,
}

impl SharedBytes {
    /// Allocates `size` bytes, at a multiple of 4 KiB.
    pub fn new(size: usize) -> Self {
        Self::aligned(size, ALIGNMENT)
    }

    /// Allocates `size` bytes, at a multiple of `alignment`.
    ///
    /// # Panics
    /// Unless `alignment` is a power of two, and at least 8.
    pub fn aligned(size: usize, alignment: usize) -> Self {
        assert!(alignment.is_power_of_two() && alignment >= WORD);
        let words = words_of(0..size).end;
        let allocation: Box<[_]> =
            (0..words + alignment / WORD).map(|_| AtomicU64::new(0)).collect();
        let first = allocation.as_ptr().addr().wrapping_neg() % alignment / WORD;
        Self { allocation, aligned: first..first + words }
    }

    /// The size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.aligned.len() * WORD
    }

    /// Copies `bytes` in at `offset`.
    #[inline]
    pub fn store(&self, offset: usize, bytes: &[u8]) {
        let words = self.words(offset..offset + bytes.len());
        for (word, chunk) in words.iter().zip(bytes.as_chunks::<WORD>().0) {
            word.store(u64::from_ne_bytes(*chunk), Relaxed);
        }
    }

    /// Fills `buffer` from `offset`.
    #[inline]
    pub fn load(&self, offset: usize, buffer: &mut [u8]) {
        let words = self.words(offset..offset + buffer.len());
        for (word, chunk) in words.iter().zip(buffer.as_chunks_mut::<WORD>().0) {
            *chunk = word.load(Relaxed).to_ne_bytes();
        }
    }

    /// Zeroes a range of bytes.
    pub fn zero(&self, range: Range<usize>) {
        for word in self.words(range) {
            word.store(0, Relaxed);
        }
    }

    /// The words behind a range of bytes, for handing to the kernel.
    #[inline]
    pub fn words(&self, range: Range<usize>) -> &[AtomicU64] {
        &self.allocation[self.aligned.clone()][words_of(range)]
    }
}

#[inline]
fn words_of(bytes: Range<usize>) -> Range<usize> {
    assert!(
        (bytes.start | bytes.end).is_multiple_of(WORD),
        "shared bytes are copied in whole words, not {bytes:?}"
    );
    bytes.start / WORD..bytes.end / WORD
}

/// The bytes that a write takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Source<'a> {
    /// Bytes that nobody changes meanwhile.
    Slice(&'a [u8]),
    /// A range of shared bytes. Words that change meanwhile are written old or new.
    Shared(&'a SharedBytes, Range<usize>),
}

impl Source<'_> {
    /// The size in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Slice(bytes) => bytes.len(),
            Self::Shared(_, range) => range.len(),
        }
    }

    /// Some of the bytes.
    #[must_use]
    pub fn part(&self, part: Range<usize>) -> Self {
        assert!(part.end <= self.size(), "the part runs past the source");
        match self {
            Self::Slice(bytes) => Self::Slice(&bytes[part]),
            Self::Shared(shared, range) => {
                Self::Shared(shared, range.start + part.start..range.start + part.end)
            }
        }
    }

    /// Fills `buffer` from `offset` bytes into the source. Neither need be aligned.
    pub fn copy_to(&self, offset: usize, buffer: &mut [u8]) {
        match self {
            Self::Slice(bytes) => buffer.copy_from_slice(&bytes[offset..offset + buffer.len()]),
            Self::Shared(shared, range) => {
                let (start, end) = (range.start + offset, range.start + offset + buffer.len());
                assert!(end <= range.end, "the copy runs past the source");
                if (start | end).is_multiple_of(WORD) {
                    return shared.load(start, buffer);
                }
                let first = start / WORD * WORD;
                let mut whole = vec![0; end.next_multiple_of(WORD) - first];
                shared.load(first, &mut whole);
                buffer.copy_from_slice(&whole[start - first..end - first]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_page_aligned_and_copies_any_part_out() {
        let shared = SharedBytes::new(64);
        assert_eq!(shared.words(0..64).as_ptr().addr() % ALIGNMENT, 0);
        shared.store(8, b"0123456789abcdef");
        let mut part = [0; 7];
        Source::Shared(&shared, 8..24).copy_to(5, &mut part);
        assert_eq!(&part, b"56789ab");
    }

    #[test]
    #[should_panic(expected = "whole words")]
    fn refuses_part_of_a_word() {
        SharedBytes::new(64).store(4, &[0; 8]);
    }
}

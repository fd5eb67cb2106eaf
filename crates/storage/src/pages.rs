//! Arithmetic between bytes and pages, and sets of pages.

use std::collections::BTreeMap;
use std::ops::Range;

use flushlab_platform::Bytes;

/// The kernel's page size, and the filesystem's block size.
pub const PAGE: usize = 4096;

/// The aligned window of `size` pages around `page`, cut off at `limit`.
pub(crate) fn window(page: u64, size: u64, limit: u64) -> Range<u64> {
    let first = page / size * size;
    first..(first + size).min(limit)
}

/// The aligned windows of `size` pages that `pages` touch, cut off at `limit` but not within `pages`.
pub(crate) fn widen(pages: Range<u64>, size: u64, limit: u64) -> Range<u64> {
    if size == 1 || pages.is_empty() {
        return pages;
    }
    pages.start / size * size..pages.end.next_multiple_of(size).min(limit.max(pages.end))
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

pub(crate) fn size_of_pages(count: u64) -> Bytes {
    Bytes(count * PAGE as u64)
}

/// Some of a file's pages, as a sparse bitmap.
#[derive(Default)]
pub(crate) struct PageSet {
    /// No word is zero.
    words: BTreeMap<u64, u64>,
    len: u64,
}

impl PageSet {
    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn contains(&self, page: u64) -> bool {
        self.words.get(&(page / 64)).is_some_and(|word| word >> (page % 64) & 1 == 1)
    }

    /// Returns whether the page is new to the set.
    pub(crate) fn insert(&mut self, page: u64) -> bool {
        let (word, bit) = (self.words.entry(page / 64).or_default(), 1 << (page % 64));
        let is_new = *word & bit == 0;
        *word |= bit;
        self.len += u64::from(is_new);
        is_new
    }

    /// Returns whether the page was in the set.
    pub(crate) fn remove(&mut self, page: u64) -> bool {
        let bit = 1 << (page % 64);
        let Some(word) = self.words.get_mut(&(page / 64)).filter(|word| **word & bit != 0) else {
            return false;
        };
        *word &= !bit;
        if *word == 0 {
            self.words.remove(&(page / 64));
        }
        self.len -= 1;
        true
    }

    /// The pages from `first` on, in order.
    pub(crate) fn from(&self, first: u64) -> impl Iterator<Item = u64> {
        let pages = self.words.range(first / 64..).flat_map(|(&index, &word)| {
            let rests =
                std::iter::successors(Some(word), |w| Some(w & (w - 1)).filter(|&w| w != 0));
            rests.map(move |rest| index * 64 + u64::from(rest.trailing_zeros()))
        });
        pages.skip_while(move |&page| page < first)
    }

    pub(crate) fn intersect(&mut self, other: &Self) {
        self.words.retain(|index, word| {
            *word &= other.words.get(index).unwrap_or(&0);
            *word != 0
        });
        self.len = self.words.values().map(|word| u64::from(word.count_ones())).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_keeps_order_and_count_across_words() {
        let (mut set, mut other) = (PageSet::default(), PageSet::default());
        assert_eq!(
            [700, 63, 64, 3, 63].map(|page| set.insert(page)),
            [true, true, true, true, false]
        );
        assert_eq!([64, 64, 4].map(|page| set.remove(page)), [true, false, false]);
        assert_eq!((set.from(4).collect::<Vec<_>>(), set.len()), (vec![63, 700], 3));
        other.insert(700);
        set.intersect(&other);
        assert_eq!((set.from(0).collect::<Vec<_>>(), set.len()), (vec![700], 1));
    }
}

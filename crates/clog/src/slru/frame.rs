//! The contents of one buffer.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flushlab_platform::{Footprint, Platform, Work};

pub(crate) const PAGE_SIZE: usize = 8192;
const WORD_SIZE: usize = 8;
const WORDS_PER_PAGE: usize = PAGE_SIZE / WORD_SIZE;
const WORDS_PER_LINE: usize = 8;

/// A page as little-endian words, and perhaps an LSN for each word that is kept in memory only.
///
/// The words are atomic because a page is written out while others change it. They are not the
/// platform's atomics, which would each have a cache line of their own. Every page that comes into
/// a buffer gets a new frame, so its lines start out in nobody's cache.
pub(crate) struct Frame<P: Platform> {
    words: Words<P>,
    lsns: Words<P>,
}

impl<P: Platform> Frame<P> {
    pub(super) fn zeroed(has_lsns: bool) -> Self {
        Self { words: Words::zeroed(WORDS_PER_PAGE), lsns: Self::no_lsns_yet(has_lsns) }
    }

    /// The read that produced `bytes` has been charged for the copy.
    pub(super) fn from_bytes(bytes: &[u8], has_lsns: bool) -> Self {
        let words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        Self { words: Words::new(words), lsns: Self::no_lsns_yet(has_lsns) }
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let words = self.words.values.iter().map(|word| word.load(Relaxed).to_le_bytes());
        words.collect::<Vec<_>>().into_flattened()
    }

    pub(crate) fn word(&self, index: usize) -> &AtomicU64 {
        self.words.read(index)
    }

    pub(crate) fn word_to_change(&self, index: usize) -> &AtomicU64 {
        self.words.write(index)
    }

    pub(crate) fn lsn(&self, index: usize) -> &AtomicU64 {
        self.lsns.read(index)
    }

    pub(crate) fn lsn_to_change(&self, index: usize) -> &AtomicU64 {
        self.lsns.write(index)
    }

    pub(crate) fn zero_from(&self, index: usize) {
        P::charge(Work::Copy((WORDS_PER_PAGE - index) * WORD_SIZE));
        self.words.values[index..].iter().for_each(|word| word.store(0, Relaxed));
    }

    /// How far the write-ahead log must be durable before this page is written.
    pub(super) fn latest_lsn(&self) -> Option<u64> {
        P::charge(Work::Cycles(self.lsns.values.len() as u32));
        self.lsns.values.iter().map(|lsn| lsn.load(Relaxed)).max().filter(|&lsn| lsn != 0)
    }

    fn no_lsns_yet(has_lsns: bool) -> Words<P> {
        Words::zeroed(if has_lsns { WORDS_PER_PAGE } else { 0 })
    }
}

/// Words that declare each access to their cache line.
struct Words<P: Platform> {
    values: Box<[AtomicU64]>,
    lines: Box<[P::Footprint]>,
}

impl<P: Platform> Words<P> {
    fn new(values: impl Iterator<Item = u64>) -> Self {
        let values: Box<[_]> = values.map(AtomicU64::new).collect();
        let lines = (0..values.len() / WORDS_PER_LINE).map(|_| P::Footprint::new()).collect();
        Self { values, lines }
    }

    fn zeroed(count: usize) -> Self {
        P::charge(Work::Copy(count * WORD_SIZE));
        Self::new(std::iter::repeat_n(0, count))
    }

    fn read(&self, index: usize) -> &AtomicU64 {
        self.lines[index / WORDS_PER_LINE].read(1);
        &self.values[index]
    }

    fn write(&self, index: usize) -> &AtomicU64 {
        self.lines[index / WORDS_PER_LINE].write(1);
        &self.values[index]
    }
}

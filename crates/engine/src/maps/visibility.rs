//! A bit for each of a table's pages, which is set only while every snapshot sees all its versions.
//!
//! It mirrors the flag on the page, which is what the log records, and changes under the page's lock.
//! Vacuum skips such pages, and so does a scan that needs only an index's columns.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

const WORDS: usize = 1 << 14;
const BLOCKS_PER_CHUNK: usize = 64 * WORDS;
/// Pages beyond these 8 TiB are never all-visible.
const CHUNKS: usize = 1024;

pub(crate) struct VisibilityMap {
    /// So many pages started all-visible.
    initial: u32,
    /// A bit for each page that is not as it started. Each chunk is made on first use.
    flipped: Box<[OnceLock<Box<[AtomicU64]>>]>,
}

impl VisibilityMap {
    pub(super) fn new(initial: u32) -> Self {
        Self { initial, flipped: (0..CHUNKS).map(|_| OnceLock::new()).collect() }
    }

    #[inline]
    pub(crate) fn has(&self, block: u32) -> bool {
        let Some(chunk) = self.flipped.get(block as usize / BLOCKS_PER_CHUNK) else { return false };
        let word = chunk.get().map_or(0, |words| words[block as usize / 64 % WORDS].load(Acquire));
        (block < self.initial) != (word >> (block % 64) & 1 == 1)
    }

    /// The caller holds the page's lock exclusively.
    pub(crate) fn set(&self, block: u32, is_all_visible: bool) {
        if self.has(block) != is_all_visible
            && let Some(chunk) = self.flipped.get(block as usize / BLOCKS_PER_CHUNK)
        {
            let words = chunk.get_or_init(|| (0..WORDS).map(|_| AtomicU64::new(0)).collect());
            words[block as usize / 64 % WORDS].fetch_xor(1 << (block % 64), AcqRel);
        }
    }
}
